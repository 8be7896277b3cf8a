"""Encoders, and the cache in front of them."""
