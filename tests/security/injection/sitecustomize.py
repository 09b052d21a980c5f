"""Makes one of an engine's calls to DuckDB fail. Python runs this file at start-up if its folder is on PYTHONPATH.

A test writes the file `fault` in the owner's folder: the calls to let pass, the calls to fail, the kind of fault, and
whether it comes before or after DuckDB has done the work.
"""

import os
from contextlib import closing, suppress
from functools import partial
from types import SimpleNamespace

import duckdb

from server.engine.duck import connection

ERRORS = {
    "failure": lambda: duckdb.IOException("IO Error: injected"),
    "interrupt": lambda: duckdb.InterruptException("INTERRUPT Error: injected"),
    "memory": lambda: duckdb.OutOfMemoryException("Out of Memory Error: injected"),
    "death": lambda: os._exit(1),
}


def _due_fault():
    with suppress(FileNotFoundError, ValueError), open("fault", "r+") as file:
        passes, failures, kind, moment = file.read().split()
        passes, failures = int(passes) - 1, int(failures)
        file.seek(0)
        file.write(f"{passes:4} {failures} {kind} {moment}")
        if -failures <= passes < 0:
            return kind, moment
    return None, None


def _call(function, *arguments, **options):
    kind, moment = _due_fault()
    if moment == "before":
        raise ERRORS[kind]()
    result = function(*(each.real if isinstance(each, _Faulty) else each for each in arguments), **options)
    if moment == "after":
        raise ERRORS[kind]()
    return result


class _Faulty:
    def __init__(self, real):
        self.real = real

    def __getattr__(self, name):
        found = getattr(self.real, name)
        return found if name in ("close", "interrupt") else partial(_call, found)


def _init(self, instance, real_init=connection.Connection.__init__):
    real_init(self, SimpleNamespace(cursor=lambda: _Faulty(instance.cursor())))


def _batches(self, reader, sql, real_batches=connection.Connection._batches):
    batches = real_batches(self, reader, sql)
    with closing(batches):
        yield next(batches)
        while True:
            with self.errors(sql):
                batch = _call(next, batches, None)
            if batch is None:
                return
            yield batch


connection.Connection.__init__ = _init
connection.Connection._batches = _batches
connection._seam = _Faulty(connection._seam)
