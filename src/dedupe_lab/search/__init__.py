"""Ranking, filters, and the index that holds a source's records ready for search."""
