"""Trusted: SQL text, DuckDB's syntax trees, and the definitions of a database."""
