"""Normalization, masks and word-level comparison of texts."""
