"""Conversations, message by message, in files.

A line is one message of the client's: its name, its options as JSON, and its SQL. A line that starts with `<` is all
that the server has answered since the last such line. `##` starts a conversation, and says what it shows.
"""

import json
import struct
from itertools import groupby, pairwise

from server.pgtypes.mapping import PG_TYPES_BY_NAME, PG_TYPES_BY_OID
from tests.support import raw_client
from tests.support.raw_client import RawClient, fields_of, framed, string
from tests.support.type_samples import data_rows

# More rows than this in a run are given as their count and the last one.
_ROWS_SHOWN = 4
_WORDS = {"1": "parsed", "2": "bound", "3": "closed", "n": "no data", "s": "suspended", "I": "empty", "c": "copy done"}


def conversations(path):
    for part in path.read_text().split("## ")[1:]:
        title, *lines = part.strip().splitlines()
        yield title, lines


def log_in(endpoint):
    client = RawClient(endpoint.port)
    client.socket.settimeout(60)
    if not endpoint.is_postgres:
        client.authenticate(endpoint.user, endpoint.password, database=endpoint.database)
    else:
        client.send(raw_client.startup(user=endpoint.user, database=endpoint.database)).until("Z")
    return client


def replay(endpoint, lines):
    """Returns the same lines, with this server's answers."""
    client, seen = log_in(endpoint), []
    with client.socket:
        for line in lines:
            if line.startswith("<"):
                answers = client.until("sCTnE" if seen[-1] == "Flush" else "Z")
                seen.append("< " + "; ".join(_summary(answers, with_positions=" at " in line)))
            else:
                client.send(_message(line))
                seen.append(line)
    return seen


def _message(line):
    name, _, rest = line.partition(" ")
    options, end = json.JSONDecoder().raw_decode(rest) if rest.startswith("{") else ({}, 0)
    sql = rest[end:].strip()
    match name:
        case "Query":
            return raw_client.query(sql)
        case "Parse":
            oids = [PG_TYPES_BY_NAME[kind].oid if kind else 0 for kind in options.get("types", ())]
            return raw_client.parse(sql, options.get("name", ""), oids)
        case "Bind":
            read = bytes.fromhex if options.get("formats") else str.encode
            values = [None if value is None else read(value) for value in options.pop("values", ())]
            return raw_client.bind(values, **options)
        case "Execute":
            return raw_client.execute(**options)
        case "Describe" | "Close":
            kind = b"S" if "statement" in options else b"P"
            return framed(name[0].encode(), kind + string(next(iter(options.values()), "")))
        case "Prepare":
            return raw_client.parse(sql) + raw_client.describe(kind=b"S") + raw_client.SYNC
        case "Run":
            return raw_client.parse(sql) + _message(f"Bind {json.dumps(options)}") + raw_client.execute()
    return {"Sync": raw_client.SYNC, "Flush": raw_client.FLUSH}[name]


def _summary(messages, with_positions):
    # PostgreSQL describes the columns before it meets an error in the first row, and duckshare does not.
    messages = [one for one, after in pairwise([*messages, "."]) if (one[0], after[0]) != ("T", "E")]
    for code, run in groupby(messages, lambda message: message[0]):
        words = [_word(code, body, with_positions) for _, body in run]
        yield from [f"{len(words)} rows to {words[-1]}"] if code in "Dd" and len(words) > _ROWS_SHOWN else words


def _word(code, body, with_positions):
    match code:
        case "T":
            return f"columns({', '.join(_columns(body))})"
        case "t":
            oids = struct.unpack_from(f"!{len(body) // 4}I", body, 2)
            return f"parameters({', '.join(PG_TYPES_BY_OID[oid].typname for oid in oids)})"
        case "D":
            return f"({'|'.join(map(_cell, data_rows(framed(b'D', body))[0]))})"
        case "d":
            return repr(body)[1:]
        case "C" | "S":
            return body[:-1].decode().replace("\0", "=")
        case "E" | "N":
            fields = fields_of(body)
            return f"{fields['S']} {fields['C']}" + (f" at {fields['P']}" if with_positions and "P" in fields else "")
        case "H":
            return f"copy out {body.hex()}"
        case "Z":
            return f"ready {body.decode()}"
    return _WORDS[code]


def _columns(body):
    rest = body[2:]
    while rest:
        name, _, rest = rest.partition(b"\0")
        *_, oid, _, _, is_binary = struct.unpack_from("!IhIhih", rest)
        yield f"{name.decode()} {PG_TYPES_BY_OID[oid].typname}{' binary' * is_binary}"
        rest = rest[18:]


def _cell(data):
    if data is None:
        return "null"
    text = data.decode(errors="replace")
    return text if text.isprintable() and "\N{REPLACEMENT CHARACTER}" not in text else f"0x{data.hex()}"
