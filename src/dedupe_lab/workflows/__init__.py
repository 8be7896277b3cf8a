"""The jobs a user runs: ingest, review, correct, search and reuse."""
