"""The catalog: our record of accounts, roles, databases, shares and grants, in SQLite or PostgreSQL."""
