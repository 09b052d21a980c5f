"""PostgreSQL's SQL, translated to DuckDB's. Text goes in and text comes out; no name is resolved here."""
