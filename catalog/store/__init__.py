"""The catalog store's transactions, on SQLite or PostgreSQL."""
