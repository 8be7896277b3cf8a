"""The public functions and the handles that they return."""
