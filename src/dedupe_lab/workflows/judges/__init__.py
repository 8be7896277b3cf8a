"""The judges that users bring: a Python function, or a language model."""
