"""Text from the server, made safe to show. A value or a name may hold escapes that a terminal would obey."""

import re
import sys

# Control characters but the newline, and the marks that reorder or break a line.
_UNSAFE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def visible(text: str) -> str:
    return _UNSAFE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def complain(text: str) -> None:
    sys.stdout.flush()
    print(visible(text), file=sys.stderr)


def report(severity: str | None, message: str | None, detail: str | None, hint: str | None, place: str = "") -> None:
    lines = (f"{severity}: {message}", place, detail and f"DETAIL: {detail}", hint and f"HINT: {hint}")
    complain("\n".join(filter(None, lines)))
