"""Which failures of a CI run are new, and which are known."""
