"""Sends one step to several connections at once, and records all that each answers."""

import itertools
import re
from dataclasses import dataclass, field
from enum import Enum, auto

from psycopg import pq

# A share's internal catalog is named after the share's id, which is random. Only such texts and timings may differ.
_CATALOG = re.compile(rb"duckshare\$[0-9a-f]{32}")
_ANY_CATALOG = b"duckshare$" + b"0" * 32
# A saved view calls the share by a hash of that id.
_SAVED_SHARE = re.compile(rb"md:shared:[0-9a-f]{8}")
_TIMINGS = b"Execution Time: "

LINKED_URL = "<the URL of a share of everything>"
"""Each server has a URL of its own, which a step names by this stand-in."""


class Way(Enum):
    SIMPLE = auto()
    EXTENDED = auto()
    """Parse, Bind, Describe of the portal, and Execute."""
    DESCRIBE = auto()
    """Parse, and Describe of the statement."""
    EXECUTE = auto()
    """Runs the statement that was last described."""
    DESCRIBE_PORTAL = auto()
    """The step's text is the name of a cursor."""


@dataclass(frozen=True)
class Step:
    sql: str
    way: Way = Way.SIMPLE
    parameters: tuple = ()
    is_ordered: bool = False
    is_plain: bool = False
    """True if embedded DuckDB can run it too."""
    shows: object = None
    """The source whose columns the answer has."""
    is_binary: bool = False
    stands_for: str | None = None
    """The query that gives the same rows, if the step reads a saved view."""

    def __str__(self):
        return f"{self.way.name}: {self.sql} {self.parameters or ''}"


@dataclass
class Answer:
    errors: list = field(default_factory=list)
    notices: list = field(default_factory=list)
    tags: list = field(default_factory=list)
    parameter_types: list = field(default_factory=list)
    columns: list = field(default_factory=list)
    status: int = 0
    rows: list = field(default_factory=list)


class Line:
    """A reader's connection. Its answers name the share's catalog by a stand-in, which its steps may use in turn."""

    def __init__(self, connection, linked_url=""):
        self.connection, self._linked_url = connection, linked_url
        self._pq, self._catalog = connection.pgconn, _ANY_CATALOG

    def send(self, step):
        sql = step.sql.replace(LINKED_URL, self._linked_url).encode().replace(_ANY_CATALOG, self._catalog)
        parameters = [value and value.encode() for value in step.parameters]
        match step.way:
            case Way.SIMPLE:
                self._pq.send_query(sql)
            case Way.EXTENDED:
                self._pq.send_query_params(sql, parameters, result_format=step.is_binary)
            case Way.EXECUTE:
                self._pq.send_query_prepared(b"", parameters)
            case Way.DESCRIBE_PORTAL:
                self._pq.send_describe_portal(sql)
            case Way.DESCRIBE:
                self._pq.enter_pipeline_mode()
                self._pq.send_prepare(b"", sql)
                self._pq.send_describe_prepared(b"")
                self._pq.pipeline_sync()
        while self._pq.flush():
            pass

    def receive(self, step):
        answer = Answer()
        for result in self._results():
            self._record(result, answer)
        answer.rows = arranged(_without_timings(answer.rows, step), step)
        answer.notices = [self._normal(notice.encode()).decode() for notice in self.connection.notices]
        answer.status = self._pq.transaction_status
        self.connection.notices.clear()
        return answer

    def _results(self):
        while self._pq.pipeline_status:
            result = self._pq.get_result()
            if result is not None and result.status == pq.ExecStatus.PIPELINE_SYNC:
                self._pq.exit_pipeline_mode()
            elif result is not None:
                yield result
            elif self._pq.status == pq.ConnStatus.BAD:
                raise ConnectionError("the server closed the connection")
        yield from iter(self._pq.get_result, None)

    def _record(self, result, answer):
        normal = self._normal
        while result.status == pq.ExecStatus.COPY_OUT and (data := self._pq.get_copy_data(0))[0] >= 0:
            answer.rows.append(normal(bytes(data[1])))
        if result.status == pq.ExecStatus.FATAL_ERROR:
            fields = {name.name: result.error_field(name) for name in pq.DiagnosticField}
            answer.errors.append({name: normal(value) for name, value in fields.items() if value is not None})
        answer.tags.append(result.command_status)
        answer.parameter_types += [result.param_type(number) for number in range(result.nparams)]
        columns = range(0 if result.status == pq.ExecStatus.COPY_OUT else result.nfields)
        about = (result.ftype, result.fmod, result.fsize, result.ftable, result.ftablecol)
        answer.columns += [[normal(result.fname(column)), *(read(column) for read in about)] for column in columns]
        value = result.get_value
        answer.rows += [tuple([normal(value(row, column)) for column in columns]) for row in range(result.ntuples)]

    def _normal(self, text):
        if text and b"md:" in text:
            text = _SAVED_SHARE.sub(b"md:shared:00000000", text)
        if text and len(text) >= len(_ANY_CATALOG) and (found := _CATALOG.search(text)):
            if found[0] != _ANY_CATALOG:
                self._catalog = found[0]
            return _CATALOG.sub(_ANY_CATALOG, text)
        return text


def ask(lines, step):
    """Returns each line's answer. The servers work at the same time."""
    for line in lines:
        line.send(step)
    return [line.receive(step) for line in lines]


def _without_timings(rows, step):
    """EXPLAIN ANALYZE ends with how the statement ran: its time, where its slices came from, and DuckDB's operators."""
    if not step.sql.startswith("EXPLAIN"):
        return rows
    return list(itertools.takewhile(lambda row: not row[0].startswith(_TIMINGS), rows))


def arranged(rows, step):
    return rows if step.is_ordered else sorted(rows, key=repr)
