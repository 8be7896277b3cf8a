"""The stages that decide: parsing, twins, candidates, judges and grouping. `pipeline` runs them in order."""
