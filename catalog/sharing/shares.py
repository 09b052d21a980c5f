"""Shares and their policies. A method that returns a `Share` loads its policy; a `ShareSummary` has none."""

from collections.abc import Collection
from dataclasses import asdict
from datetime import datetime

from sqlalchemy import ColumnElement, Executable, bindparam, delete, insert, select, true, update

from catalog.errors import SqlState, StatementError
from catalog.names import check_name, name_key
from catalog.records import (
    Access,
    Database,
    Policy,
    Rule,
    SecureView,
    Share,
    ShareSummary,
    Update,
    Visibility,
    new_id,
    now,
)
from catalog.repository import Repository, subjects_of_share
from catalog.schema import databases, mirrors, share_rules, shares, users
from catalog.schema import secure_views as views

_NO_POLICY = Policy()
_SUMMARIES = select(*(column for column in shares.columns if column.name != "reviewed_tables"))
_SUMMARY = _SUMMARIES.where(shares.c.id == bindparam("share_id"))


class Shares(Repository):
    def get(self, share_id: str) -> Share | None:
        return self._whole(shares.c.id == share_id)

    def policy_at(self, share_id: str, policy_version: int) -> Policy | None:
        """Returns None if that version has been replaced, or the share dropped."""
        share = self.get(share_id)
        return share.policy if share and share.policy_version == policy_version else None

    def find(self, owner_id: str, name: str) -> Share | None:
        return self._whole((shares.c.owner_id == owner_id) & (shares.c.name_key == name_key(name)))

    def by_token(self, token: str) -> Share | None:
        return self._whole(shares.c.token == token)

    def summary(self, share_id: str) -> ShareSummary | None:
        """Returns enough of a share to tell whether a copy that was loaded earlier is still current."""
        return next(iter(self._found(_SUMMARY, share_id=share_id)), None)

    def named(self, name: str) -> list[ShareSummary]:
        """Returns the shares of that name, whoever owns them."""
        return self._where(shares.c.name_key == name_key(name))

    def qualified(self, name: str) -> list[ShareSummary]:
        """Returns the shares that `owner.share` can mean. Either name may have dots of its own."""
        splits = ((name[:index], name[index + 1 :]) for index, char in enumerate(name[:256]) if char == ".")
        found = []
        for owner, rest in splits:
            owner_id = select(users.c.id).where(users.c.name_key == name_key(owner)).scalar_subquery()
            found += self._where((shares.c.owner_id == owner_id) & (shares.c.name_key == name_key(rest)))
        return found

    def shared_databases(self, owner_id: str) -> frozenset[str]:
        """Returns the ids of the owner's databases that have a share."""
        query = select(shares.c.database_id).where(shares.c.owner_id == owner_id).distinct()
        return frozenset(self._connection.scalars(query))

    def owned_by(self, owner_id: str) -> list[ShareSummary]:
        return self._where(shares.c.owner_id == owner_id)

    def of_database(self, database_id: str) -> list[ShareSummary]:
        return self._where(shares.c.database_id == database_id)

    def all(self) -> list[ShareSummary]:
        return self._where(true())

    def restricting(self, owner_id: str) -> frozenset[str]:
        """Returns the ids of the owner's shares that have secure views or rules."""
        queries = (select(t.c.share_id).join(shares).where(shares.c.owner_id == owner_id) for t in (views, share_rules))
        return frozenset(share_id for query in queries for share_id in self._connection.scalars(query))

    def create(
        self,
        database: Database,
        name: str,
        *,
        access: Access = "RESTRICTED",
        visibility: Visibility = "DISCOVERABLE",
        update: Update = "AUTOMATIC",
        policy: Policy = _NO_POLICY,
        snapshot_file: str | None = None,
    ) -> Share:
        check_name("share", name)
        owner_id = self._connection.scalar(select(databases.c.owner_id).where(databases.c.id == database.id))
        if owner_id != database.owner_id:
            raise StatementError(SqlState.INVALID_CATALOG_NAME, f'database "{database.name}" does not exist')
        if self._where((shares.c.owner_id == database.owner_id) & (shares.c.name_key == name_key(name))):
            raise StatementError(SqlState.DUPLICATE_OBJECT, f'share "{name}" already exists')
        share_id, created_at = new_id(), now()
        self.noted.subjects.update(subjects_of_share(share_id))
        self._connection.execute(
            insert(shares).values(
                id=share_id,
                owner_id=database.owner_id,
                database_id=database.id,
                name=name,
                name_key=name_key(name),
                token=new_id(),
                access=access,
                # Listing an unrestricted share would give its URL, and so its data, to everyone.
                visibility="HIDDEN" if access == "UNRESTRICTED" else visibility,
                update_mode=update,
                **_columns_of(policy),
                snapshot_file=snapshot_file,
                snapshot_as_of=self._data_as_of(database.id) if snapshot_file else None,
                policy_version=1,
                created_at=created_at,
                updated_at=created_at,
            )
        )
        self._insert_policy(share_id, policy)
        return self._require(share_id)

    def set_policy(self, share_id: str, policy: Policy) -> Share:
        """Replaces the whole policy, and increments `policy_version`."""
        self._update(share_id, **_columns_of(policy), policy_version=shares.c.policy_version + 1)
        for table in (views, share_rules):
            self._connection.execute(delete(table).where(table.c.share_id == share_id))
        self._insert_policy(share_id, policy)
        return self._require(share_id)

    def set_first_review(self, share_id: str, tables: Collection[tuple[str, str]]) -> None:
        """Records the reviewed tables of a share that was saved without them."""
        unreviewed = (shares.c.id == share_id) & shares.c.reviewed_tables.is_(None)
        self._connection.execute(update(shares).where(unreviewed).values(reviewed_tables=sorted(tables)))

    def touch(self, share_id: str) -> None:
        """Records that the share's data has been replaced."""
        self._update(share_id)

    def snapshot_as_of(self, share_id: str) -> datetime | None:
        """Returns the time whose data a manual share shows. It is unknown for a snapshot of an earlier release."""
        as_of: datetime | None = self._connection.scalar(select(shares.c.snapshot_as_of).where(shares.c.id == share_id))
        return as_of

    def set_snapshot_file(self, share_id: str, snapshot_file: str) -> Share:
        self._update(share_id, **self._snapshot_columns(share_id, snapshot_file))
        return self._require(share_id)

    def set_options(
        self, share_id: str, access: Access, visibility: Visibility, update: Update, snapshot_file: str | None
    ) -> None:
        visibility = "HIDDEN" if access == "UNRESTRICTED" else visibility
        snapshot = self._snapshot_columns(share_id, snapshot_file)
        self._update(share_id, access=access, visibility=visibility, update_mode=update, **snapshot)

    def rotate_token(self, share_id: str) -> Share:
        self._update(share_id, token=new_id())
        return self._require(share_id)

    def drop(self, share_id: str) -> None:
        """Drops the share with its grants."""
        self.noted.subjects.update(subjects_of_share(share_id))
        self._connection.execute(delete(shares).where(shares.c.id == share_id))

    def _snapshot_columns(self, share_id: str, snapshot_file: str | None) -> dict[str, object]:
        share = self.summary(share_id)
        if share is None or share.snapshot_file == snapshot_file:
            return {}
        as_of = self._data_as_of(share.database_id) if snapshot_file else None
        return {"snapshot_file": snapshot_file, "snapshot_as_of": as_of}

    def _data_as_of(self, database_id: str) -> datetime:
        """A mirror's data is as old as its latest refresh."""
        refreshed = select(mirrors.c.data_as_of).where(mirrors.c.database_id == database_id)
        return self._connection.scalar(refreshed) or now()

    def _update(self, share_id: str, **values: object) -> None:
        self.noted.subjects.update(subjects_of_share(share_id))
        change = update(shares).where(shares.c.id == share_id).values(**values, updated_at=now())
        if not self._connection.execute(change).rowcount:
            raise _dropped()

    def _insert_policy(self, share_id: str, policy: Policy) -> None:
        for position, rule in enumerate(policy.rules):
            self._connection.execute(insert(share_rules).values(share_id=share_id, position=position, **asdict(rule)))
        for position, view in enumerate(policy.secure_views):
            self._connection.execute(
                insert(views).values(
                    share_id=share_id,
                    position=position,
                    schema_name=view.schema,
                    name=view.name,
                    body=view.sql,
                    replaces=view.replaces,
                    column_names=view.columns,
                )
            )

    def _require(self, share_id: str) -> Share:
        share = self.get(share_id)
        if share is None:
            raise _dropped()
        return share

    def _whole(self, condition: ColumnElement[bool]) -> Share | None:
        summary = next(iter(self._where(condition)), None)
        if summary is None:
            return None
        rows = self._connection.execute(select(views).where(views.c.share_id == summary.id).order_by(views.c.position))
        found = tuple(SecureView(r.schema_name, r.name, r.body, r.replaces, tuple(r.column_names)) for r in rows)
        rows = self._connection.execute(
            select(share_rules).where(share_rules.c.share_id == summary.id).order_by(share_rules.c.position)
        )
        rules = tuple(Rule(row.name, row.action, tuple(row.patterns), row.tag, row.expression) for row in rows)
        listed = self._connection.scalar(select(shares.c.reviewed_tables).where(shares.c.id == summary.id))
        reviewed = None if listed is None else frozenset(map(tuple, listed))
        return Share(**vars(summary), secure_views=found, rules=rules, reviewed_tables=reviewed)

    def _where(self, condition: ColumnElement[bool]) -> list[ShareSummary]:
        return self._found(_SUMMARIES.where(condition))

    def _found(self, query: Executable, **values: str) -> list[ShareSummary]:
        rows = self._connection.execute(query, values)
        return [
            ShareSummary(
                id=row.id,
                owner_id=row.owner_id,
                database_id=row.database_id,
                name=row.name,
                token=row.token,
                access=row.access,
                visibility=row.visibility,
                update=row.update_mode,
                include_pattern=None if row.include_pattern is None else tuple(row.include_pattern),
                exclude_pattern=tuple(row.exclude_pattern),
                snapshot_file=row.snapshot_file,
                policy_version=row.policy_version,
                created_at=row.created_at,
                updated_at=row.updated_at,
            )
            for row in sorted(rows, key=lambda row: (row.name_key, row.created_at))
        ]


def _columns_of(policy: Policy) -> dict[str, object]:
    return {
        "include_pattern": policy.include_pattern,
        "exclude_pattern": policy.exclude_pattern,
        "reviewed_tables": None if policy.reviewed_tables is None else sorted(policy.reviewed_tables),
    }


def _dropped() -> StatementError:
    return StatementError(SqlState.UNDEFINED_OBJECT, "the share has been dropped")
