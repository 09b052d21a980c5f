"""The `duckshare` command."""
