"""The rules for the types and columns that only PostgreSQL's system tables have."""
