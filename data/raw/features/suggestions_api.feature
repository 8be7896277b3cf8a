@api
Feature: Purchase suggestions API

  Background:
    Given the API is running

  Scenario: Suggest a title
    Given I have a "member" token
    When I POST to "/v1/suggestions":
      """json
      {"title": "The Peregrine", "author": "J. A. Baker"}
      """
    Then the response status is 201

  Scenario: Suggestion without a title
    Given I have a "member" token
    When I POST to "/v1/suggestions":
      """json
      {"author": "J. A. Baker"}
      """
    Then the response status is 422

  Rule: Only buyers decide on suggestions

    Background:
      Given suggestion 9 is pending

    Scenario: Buyer approves a suggestion
      Given I have a "buyer" token
      When I POST to "/v1/suggestions/9/approval"
      Then the response status is 200

    @permissions
    Scenario: Member tries to approve a suggestion
      Given I have a "member" token
      When I POST to "/v1/suggestions/9/approval"
      Then the response status is 403

    Scenario: List pending suggestions
      Given I have a "buyer" token
      When I GET "/v1/suggestions?status=pending"
      Then the body includes suggestion 9
