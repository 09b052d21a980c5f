"""The DuckDB that the encoder asks for what only DuckDB knows."""

from functools import cache

import duckdb


@cache
def scratch_database() -> duckdb.DuckDBPyConnection:
    """Returns a DuckDB that has no data and runs only fixed expressions. It is cached, as opening one is slow."""
    return duckdb.connect(
        config={
            "enable_external_access": False,
            "autoload_known_extensions": False,
            "autoinstall_known_extensions": False,
            "python_enable_replacements": False,
            "threads": 1,
            "lock_configuration": True,
        }
    )
