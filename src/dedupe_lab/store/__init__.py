"""Records, decisions and suggestions in DuckDB or PostgreSQL."""
