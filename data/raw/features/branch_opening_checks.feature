@smoke
Feature: Branch opening checks
  Run each morning before the doors open.

  Scenario: Borrow a book at the kiosk
    Given the kiosk at "Central" is online
    And I have scanned my library card
    When I place "Persuasion" on the reader
    Then "Persuasion" is added to my loans
    And its security tag is deactivated

  Scenario: A voucher adds money for printing
    Given I am signed in at a public computer
    And I have no print credit
    When I enter the code of a 5.00 print voucher
    Then my print credit shows 5.00

  Scenario: Gate alarm sounds for an item that is not on loan
    Given "Emma" is not on loan
    When "Emma" passes through the security gate
    Then the alarm sounds

  Scenario: Gate alarm stays silent for an item on loan
    Given "Emma" is on loan
    When "Emma" passes through the security gate
    Then the alarm does not sound

  Scenario: Foyer screen shows today's events
    Given "Story Time" takes place today at 10:30
    When the foyer screen starts
    Then it lists "Story Time" at 10:30
