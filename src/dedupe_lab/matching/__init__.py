"""Policies, the deduplicator and search. Opens no file and knows no kind by name."""
