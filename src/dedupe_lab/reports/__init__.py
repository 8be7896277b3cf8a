"""Notebook runs and HTML pages."""
