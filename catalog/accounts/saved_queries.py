"""The queries that users keep for the console's worksheet. Each lookup names the user, so none finds another's."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import ColumnElement, delete, func, insert, select

from catalog.errors import SqlState, StatementError
from catalog.names import check_new_name, name_key
from catalog.records import new_id, now
from catalog.repository import Repository
from catalog.schema import saved_queries

# Any reader can save queries, and all of a user's come in one reply. Together these keep that to 13 MB.
MAX_SAVED_QUERIES_PER_USER = 200
MAX_SAVED_SQL_BYTES = 65_536


@dataclass(frozen=True)
class SavedQuery:
    id: str
    name: str
    database: str
    sql: str
    updated_at: datetime


class SavedQueries(Repository):
    def of_user(self, user_id: str) -> list[SavedQuery]:
        rows = sorted(self._rows(saved_queries, user_id=user_id), key=lambda row: row.name_key)
        return [SavedQuery(row.id, row.name, row.database, row.sql, row.updated_at) for row in rows]

    def create(self, user_id: str, name: str, database: str, sql: str) -> SavedQuery:
        if self._count(saved_queries.c.user_id == user_id) >= MAX_SAVED_QUERIES_PER_USER:
            message = f"a user cannot have more than {MAX_SAVED_QUERIES_PER_USER} saved queries"
            raise StatementError(SqlState.PROGRAM_LIMIT_EXCEEDED, message, "Delete one that you no longer need.")
        return self._insert(user_id, SavedQuery(new_id(), name, database, sql, now()))

    def replace(self, user_id: str, query_id: str, name: str, database: str, sql: str) -> SavedQuery:
        self.drop(user_id, query_id)
        return self._insert(user_id, SavedQuery(query_id, name, database, sql, now()))

    def drop(self, user_id: str, query_id: str) -> None:
        dropping = delete(saved_queries).where(saved_queries.c.user_id == user_id, saved_queries.c.id == query_id)
        if not self._connection.execute(dropping).rowcount:
            raise StatementError(SqlState.UNDEFINED_OBJECT, "the saved query does not exist")

    def _insert(self, user_id: str, query: SavedQuery) -> SavedQuery:
        check_new_name("query", query.name)
        if len(query.sql.encode()) > MAX_SAVED_SQL_BYTES:
            message = f"a saved query cannot be longer than {MAX_SAVED_SQL_BYTES} bytes"
            raise StatementError(SqlState.PROGRAM_LIMIT_EXCEEDED, message)
        key = name_key(query.name)
        if self._count(saved_queries.c.user_id == user_id, saved_queries.c.name_key == key):
            raise StatementError(SqlState.DUPLICATE_OBJECT, f'saved query "{query.name}" already exists')
        self._connection.execute(insert(saved_queries).values(**vars(query), user_id=user_id, name_key=key))
        return query

    def _count(self, *conditions: ColumnElement[bool]) -> int:
        return self._connection.execute(select(func.count()).where(*conditions)).scalar_one()
