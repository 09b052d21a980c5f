"""Wraps DuckDB's connections, results, parameters and errors in our own types."""
