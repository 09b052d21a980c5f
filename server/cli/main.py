"""The `duckshare` command. Every engine process imports this module again, so it loads nothing until it is called."""

import sys


def main() -> None:
    from catalog.errors import SetupError
    from server.cli.app import app

    try:
        app(prog_name="duckshare")
    except SetupError as error:
        sys.exit(f"duckshare: {error}")
