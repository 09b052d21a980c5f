"""The engine: one owner's databases in a sandboxed DuckDB. This code runs only in the engine's child process."""
