"""Transactions on the catalog, in SQLite or PostgreSQL."""
