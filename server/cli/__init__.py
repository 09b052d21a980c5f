"""The `duckshare` command. `serve` and `demo` become the front process; the others are clients or work on a folder."""
