"""Fits an adapter to labels."""
