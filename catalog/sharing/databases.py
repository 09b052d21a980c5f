"""Databases: who owns each, and which file holds it."""

from sqlalchemy import delete, insert, update

from catalog.errors import SqlState, StatementError
from catalog.names import check_name, name_key
from catalog.records import Database, new_id, now
from catalog.repository import Repository, subjects_of_share
from catalog.schema import databases
from catalog.sharing.shares import Shares


class Databases(Repository):
    def get(self, database_id: str) -> Database | None:
        return next(iter(self._where(id=database_id)), None)

    def find(self, owner_id: str, name: str) -> Database | None:
        return next(iter(self._where(owner_id=owner_id, name_key=name_key(name))), None)

    def owned_by(self, owner_id: str) -> list[Database]:
        return self._where(owner_id=owner_id)

    def all(self) -> list[Database]:
        return self._where()

    def create(self, owner_id: str, name: str, file_name: str) -> Database:
        check_name("database", name)
        if self.find(owner_id, name):
            raise StatementError(SqlState.DUPLICATE_DATABASE, f'database "{name}" already exists')
        database = Database(new_id(), owner_id, name, file_name, now())
        self._connection.execute(insert(databases).values(**vars(database), name_key=name_key(name)))
        return database

    def set_file(self, database_id: str, file_name: str) -> Database:
        self._note_shares(database_id)
        self._connection.execute(update(databases).where(databases.c.id == database_id).values(file_name=file_name))
        return self._require(database_id)

    def move(self, database_id: str, owner_id: str) -> Database:
        """Gives the database to a new owner, with its shares, their URLs and their grants. Files keep their names."""
        database = self._require(database_id)
        if database.owner_id == owner_id:
            return database
        self.check_move(database, owner_id)
        self._note_shares(database_id)
        self._connection.execute(update(databases).where(databases.c.id == database_id).values(owner_id=owner_id))
        return self._require(database_id)

    def check_move(self, database: Database, owner_id: str) -> None:
        if self.find(owner_id, database.name):
            raise StatementError(
                SqlState.DUPLICATE_DATABASE, f'the new owner already has a database named "{database.name}"'
            )
        shares = Shares(self._connection)
        taken = {name_key(share.name) for share in shares.owned_by(owner_id)}
        for share in shares.of_database(database.id):
            if name_key(share.name) in taken:
                raise StatementError(
                    SqlState.DUPLICATE_OBJECT, f'the new owner already has a share named "{share.name}"'
                )

    def drop(self, database_id: str) -> None:
        """Drops the database with its shares and their grants."""
        self._note_shares(database_id)
        self._connection.execute(delete(databases).where(databases.c.id == database_id))

    def _note_shares(self, database_id: str) -> None:
        for share in Shares(self._connection).of_database(database_id):
            self.noted.subjects.update(subjects_of_share(share.id))

    def _require(self, database_id: str) -> Database:
        database = self.get(database_id)
        if database is None:
            raise StatementError(SqlState.INVALID_CATALOG_NAME, "the database has been dropped")
        return database

    def _where(self, **values: str) -> list[Database]:
        rows = self._rows(databases, **values)
        return [
            Database(row.id, row.owner_id, row.name, row.file_name, row.created_at)
            for row in sorted(rows, key=lambda row: (row.name_key, row.created_at))
        ]
