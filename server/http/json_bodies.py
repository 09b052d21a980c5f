"""Bounds the work of parsing a request's JSON, which is done on the one thread that serves all HTTP connections."""

import json
import re
from itertools import islice

from catalog.errors import SqlState, StatementError

# The cheapest value to send, `[]`, takes about a microsecond and 64 bytes to parse.
_MAX_VALUES = 500_000
_START_OF_VALUE = re.compile(r'"[^"]*"?|[\[{]|[\w.+-]+')


def require_few_values(body: bytes) -> None:
    """Counts values and the names of fields, without building them. A body that is not JSON is left to the parser."""
    if len(body) <= _MAX_VALUES:
        return
    text = body.decode(json.detect_encoding(body), errors="replace").replace("\\\\", "").replace('\\"', "")
    if next(islice(_START_OF_VALUE.finditer(text), _MAX_VALUES, None), None):
        message = f"the request has more than {_MAX_VALUES:,} values and names"
        raise StatementError(SqlState.PROGRAM_LIMIT_EXCEEDED, message, "Send a long list of params as one string.")
