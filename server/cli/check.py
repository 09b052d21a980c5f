"""`duckshare check`."""

from collections.abc import Sequence

import psycopg

from catalog.errors import SetupError
from policy.sql.quoting import quote_identifier
from server.cli.connection import connect, one_line
from server.cli.terminal import visible


def run_check(url: str | None, shares: Sequence[str], ignored: Sequence[str]) -> bool:
    """Returns whether all the shares are sound. With no names given, it checks all of the user's own."""
    if malformed := next((entry for entry in ignored if ":" not in entry), None):
        raise SetupError(f"--ignore takes code:object, such as select_star:main.orders, and not {malformed}")
    skipped, fault_count = {entry.lower() for entry in ignored}, 0
    try:
        with connect(url) as connection:
            names = shares or [row[0] for row in connection.execute("LIST SHARES")]
            if not names:
                raise SetupError("this user owns no share, so there is nothing to check")
            for name in names:
                findings = connection.execute(f"CHECK SHARE {quote_identifier(name)}".encode())
                for severity, code, subject, message, fix in findings:
                    if f"{code}:{subject}".lower() not in skipped:
                        fault_count += severity != "info"
                        print(visible(f"{name}: {severity} {code}:{subject}: {message}"))
                        if fix:
                            print(visible(f"    fix: {fix}"))
    except psycopg.Error as error:
        raise SetupError(one_line(error)) from None
    print(f"Checked {len(names)} share{'s' * (len(names) != 1)}: {fault_count or 'nothing'} to mend.")
    return not fault_count
