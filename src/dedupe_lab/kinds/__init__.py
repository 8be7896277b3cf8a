"""What each kind of record holds, what is embedded, and how two records compare."""
