"""One class for each notebook: the calls that its cells make."""
