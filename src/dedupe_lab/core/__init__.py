"""The product's words as types, and what every other package needs: errors, settings, logs, tables and files."""
