"""A TDS 7.4 server for tests, which keeps its data in PostgreSQL. README.md has the map."""
