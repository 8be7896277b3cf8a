@kiosk
Feature: Self-service kiosk
  Members borrow and return items without queuing at the desk.

  Background:
    Given the kiosk at "Central" is online

  @smoke
  Scenario: Borrow a book at the kiosk
    Given I have scanned my library card
    When I place "Dune" on the reader
    Then "Dune" is added to my loans
    And its security tag is deactivated

  Scenario: Borrow a stack of items
    Given I have scanned my library card
    When I place these items on the reader:
      | title   | format |
      | Emma    | Book   |
      | Arrival | DVD    |
    Then the screen lists 2 new loans

  Scenario: Receipt choice
    Given I have finished borrowing
    When I answer "yes" to "Print a receipt?"
    Then the printer produces 1 receipt

  Scenario: Receipt declined
    Given I have finished borrowing
    When I answer "no" to "Print a receipt?"
    Then the printer produces 0 receipts

  Scenario: Kiosk forgets an absent member
    Given I have scanned my library card
    When I do not touch the screen for 60 seconds
    Then the kiosk returns to the welcome screen
