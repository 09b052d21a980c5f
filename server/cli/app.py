"""The commands and their arguments. Each imports its own code: loading the server takes over a second."""

import signal

import typer

from server.cli.flags import load_settings, with_setting_flags
from server.cli.signals import catch_signals

app = typer.Typer(
    help="Share DuckDB databases over the Postgres wire, with row filters, hidden columns and masks.",
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,  # They can show local variables, and those hold passwords.
)


@app.callback()
def _group() -> None:
    pass


@app.command()
@with_setting_flags()
def serve(**flags: object) -> None:
    """Run the server until Ctrl-C or SIGTERM.

    On an empty folder it creates the user admin, with the password in DUCKSHARE_ADMIN_PASSWORD, or else a generated
    one, which it prints once.
    """
    settings = load_settings(flags)
    wait_for_stop = catch_signals(signal.SIGINT, signal.SIGTERM)
    from server.cli.serve import announce, start_node

    with start_node(settings) as node:
        announce(node)
        wait_for_stop()
