"""Reuse of diagnoses for CI failures."""
