"""Engines: one sandboxed DuckDB process for each owner."""
