"""The base of the classes that each query one kind of record, inside the caller's transaction."""

from sqlalchemy import Connection


class Repository:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
