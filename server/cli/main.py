"""The `duckshare` command. Every engine process imports this module again, so it loads nothing until it is called."""

import sys


def main() -> None:
    from catalog.errors import DuckshareError, SetupError
    from server.cli.app import app
    from server.cli.terminal import visible

    try:
        app(prog_name="duckshare")
    except SetupError as error:
        sys.exit(visible(f"duckshare: {error}"))
    except DuckshareError as error:
        sys.exit(visible(f"duckshare: {error.message}" + (f". {error.hint}" if error.hint else "")))
