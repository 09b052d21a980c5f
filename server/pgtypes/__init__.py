"""Every DuckDB type on the Postgres wire, in text and binary, as result and as parameter."""
