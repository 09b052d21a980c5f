"""Gives each expression its type in PostgreSQL, and the SQL with which DuckDB finds PostgreSQL's value."""
