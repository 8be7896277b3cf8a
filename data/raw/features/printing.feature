@printing
Feature: Public printing

  Background:
    Given I am signed in at a public computer

  Rule: Jobs are priced by the page

    Scenario Outline: Price of a print job
      When I print <pages> pages in "<mode>"
      Then the job costs <price>

      Examples:
        | pages | mode            | price |
        | 1     | black and white | 0.10  |
        | 12    | black and white | 1.20  |
        | 4     | colour          | 2.00  |

    Scenario: Cancelled job is free
      Given I have a job waiting in the print queue
      When I cancel the job
      Then my print credit is unchanged

  Rule: Jobs are paid from print credit

    @smoke
    Scenario: Release a job with enough credit
      Given my print credit is 1.00
      When I release a job costing 1.00
      Then the job is printed

    Scenario: Release a job without enough credit
      Given my print credit is 0.99
      When I release a job costing 1.00
      Then the job is not printed

    Scenario: Top up print credit with a voucher
      Given my print credit is 0.00
      When I redeem a print voucher worth 5.00
      Then my print credit is 5.00
