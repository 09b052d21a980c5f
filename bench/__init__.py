"""Measures duckshare against PostgreSQL and embedded DuckDB. `make bench` runs it."""
