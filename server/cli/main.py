"""The `duckshare` command. Every engine process imports this module again, so it loads the commands only when run."""

import io
import os
import signal
import sys

from catalog.errors import DuckshareError, SetupError
from server.base.hide_pandas import hide_pandas
from server.cli.terminal import visible


def main() -> None:
    hide_pandas()
    # We use no linear algebra, for which NumPy would start a spinning thread on each core.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A value may hold what the terminal's encoding lacks.
    try:
        from server.cli.app import app

        app(prog_name="duckshare")
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    except (SetupError, OSError) as error:
        sys.exit(visible(f"duckshare: {error}"))
    except DuckshareError as error:
        sys.exit(visible(f"duckshare: {error.message}" + (f". {error.hint}" if error.hint else "")))
