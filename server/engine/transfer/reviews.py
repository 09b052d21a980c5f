"""Works out what a change of databases and policies would do to each share, before any of it is committed."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from catalog.errors import SqlState, StatementError
from catalog.records import Policy, SecureView
from policy.authoring.macro_scripts import used_by, write_overloads
from policy.authoring.policy_files import at_line
from policy.authoring.reports import ReportRow, Roles, Sight, edit, gains_and_losses
from policy.lint.changes import after_new_policy, open_tables
from policy.lint.check import check_share, in_order
from policy.lint.finding import Finding
from policy.lint.sights import sights_of
from policy.secure_views.compiler import Source
from policy.sql.definitions import Definitions, Key, Relation, key_of, label_of
from policy.sql.quoting import fold
from server.engine.connections import Connections
from server.engine.engine import Engine
from server.engine.transfer.swap_guards import examine, new_fault, refusal
from server.ipc.policy_requests import ChangeDatabases, ShareDraft, ShareReview

_KEPT_VIEW_HINT = "Change its text to fit. Until then it keeps the columns that it was saved with."


@dataclass
class Reviewer:
    request: ChangeDatabases
    changed: Mapping[str, Source]
    """Each database that changes, as it will be, by its id."""
    engine: Engine
    connections: Connections
    _problems: list[str] = field(default_factory=list)

    def review(self) -> tuple[tuple[ShareReview, ...], tuple[ReportRow, ...]]:
        """Raises whatever refuses the change. Returns each share's review, and the edits that concern no share."""
        reviews = tuple(map(self._review, self.request.shares))
        if self._problems and self.request.new_file:
            hint = "Change the share, first or with a POLICY, use KEEP SCHEMA for what the build lacks, or add FORCE."
            raise refusal(f'replacing "{self.request.new_file.name}"', self._problems, hint)
        reported = {row.object for review in reviews for row in review.edits}
        return reviews, tuple(row for row in self._file_edits() if row.object not in reported)

    def _review(self, draft: ShareDraft) -> ShareReview:
        self.connections.check_interrupt()
        checks, old = self.engine.policy_checks, self._present(draft.database_id)
        new, file = self.changed.get(draft.database_id, old), self.request.new_file
        is_swapped = file is not None and file.database_id == draft.database_id
        is_forced = is_swapped and file is not None and file.force
        policy = self._checked(draft, new)
        for line, view in draft.kept_views if new is not old and not is_forced else ():
            if cause := new_fault(view, old, new, self.engine):
                with at_line(line):
                    raise StatementError(SqlState.DEPENDENT_OBJECTS_STILL_EXIST, cause, _KEPT_VIEW_HINT)
        review = ShareReview(policy)
        if draft.before and policy.restricts and new is not old:
            found = examine(draft.name, policy, old, new, self.engine, draft.before if draft.is_in_file else None)
            self._problems += found.problems if is_swapped and not is_forced else ()
            first_review = found.raw_before if draft.before.reviewed_tables is None else None
            review = replace(review, data_findings=found.findings, first_review=first_review)
        then = self._snapshot(draft.snapshot_file, old) if draft.snapshot_file else old
        edits = _edits_under(draft.name, policy, old if draft.keeps_snapshot else then, new)
        review = replace(review, edits=tuple(edits))
        if policy != draft.before:
            after = checks.expose(policy, new)
            findings = after_new_policy(checks.expose(draft.before, old), after) if draft.before else []
            stored = replace(policy, reviewed_tables=open_tables(after) if policy.restricts else None)
            review = replace(review, policy=stored, findings=tuple(findings))
        if draft.keeps_snapshot and draft.is_in_file:
            waiting = (row.object for row in _edits_under(draft.name, policy, then, new))
            message = "readers get the snapshot's text of the {}, until UPDATE SHARE publishes the new one"
            unpublished = (Finding("warning", "unpublished_edit", each, message.format(each)) for each in waiting)
            review = replace(review, findings=(*review.findings, *unpublished))
        return self._surveyed(draft, review, then, then if draft.keeps_snapshot else new)

    def _surveyed(self, draft: ShareDraft, review: ShareReview, then: Source, now: Source) -> ShareReview:
        """Adds what takes the share's catalog to find. `then` and `now` are what it reads before and after."""
        is_same = review.policy == draft.before and then is now
        readers = [reader for reader in draft.readers if not is_same or reader.before != reader.after]
        if not (readers or draft.is_in_file):
            return review
        with self.engine.policy_checks.surveying_apart(draft.name, review.policy, now) as survey:
            findings = in_order(
                [*review.findings, *check_share(survey, self.request.roles)] if draft.is_in_file else ()
            )
            after = sights_of(survey, {r.after for r in readers} | {r.before for r in readers if is_same})
        before: Mapping[Roles | None, Sight] = after
        if readers and not is_same:
            with self.engine.policy_checks.surveying_apart(draft.name, draft.before or Policy(()), then) as survey:
                before = sights_of(survey, {reader.before for reader in readers})
        told = {(finding.code, finding.object) for finding in review.data_findings}
        return replace(
            review,
            findings=tuple(finding for finding in findings if (finding.code, finding.object) not in told),
            gains_and_losses=tuple(gains_and_losses(draft.name, readers, before, after)),
        )

    def _checked(self, draft: ShareDraft, source: Source) -> Policy:
        checked: dict[Key, SecureView] = {}
        for line, added in draft.additions:
            with at_line(line), _in_owners_terms(source):
                checked |= {key_of(v.schema, v.name): v for v in self.engine.policy_checks.check_on(source, added)}
        views = tuple(checked.get(key_of(view.schema, view.name), view) for view in draft.after.secure_views)
        return replace(draft.after, secure_views=views)

    def _present(self, database_id: str) -> Source:
        """Returns the database as it is. One that is new, or that is replaced by force and cannot be read, is empty."""
        file = self.request.new_file
        if file is None or file.database_id != database_id:
            return self.engine.sources.live(database_id).source
        try:
            if file.replaces:
                return self.engine.sources.live(database_id).source
        except StatementError as error:
            if not file.force and any(d.after.restricts and d.database_id == database_id for d in self.request.shares):
                raise StatementError(error.sqlstate, error.message, "Add FORCE to replace it all the same.") from None
        return replace(self.changed[database_id], definitions=Definitions())

    def _snapshot(self, file_name: str, live: Source) -> Source:
        return self.engine.sources.snapshot(file_name, lambda: live.database_name).source

    def _file_edits(self) -> Iterator[ReportRow]:
        for database_id, definitions in self.request.definitions.items():
            old, new = self._present(database_id), self.changed.get(database_id)
            for each in definitions if new else ():
                assert new
                if each.name is not None:
                    yield from _macro_edit(None, key_of(each.schema, each.name), old, new)
                elif fold(each.schema) not in old.definitions.schemas_by_name:
                    yield ReportRow(None, None, "added", f"schema {new.database_name}.{each.schema}")


@contextmanager
def _in_owners_terms(source: Source) -> Iterator[None]:
    """A new file is attached under a generated name."""
    try:
        yield
    except StatementError as error:
        raise replace(error, message=error.message.replace(source.catalog, source.database_name)) from None


def _edits_under(share_name: str, policy: Policy, old: Source, new: Source) -> Iterator[ReportRow]:
    """Finds the macros and views under a policy whose text changes. They are as much a part of it as its own text."""
    if old is new or not policy.restricts:
        return
    used = [each for source in (new, old) for each in used_by([policy], source.definitions)]
    for key in dict.fromkeys(key_of(each[0].schema, each[0].name) for each in used if not isinstance(each, Relation)):
        yield from _macro_edit(share_name, key, old, new)
    for key in dict.fromkeys(key_of(each.schema, each.name) for each in used if isinstance(each, Relation)):
        before, after = (source.definitions.relations_by_key.get(key) for source in (old, new))
        if before and after and before.query and after.query and before.query != after.query:
            yield edit(share_name, f"view {new.database_name}.{label_of(after)}", before.query, after.query)


def _macro_edit(share_name: str | None, key: Key, old: Source, new: Source) -> Iterator[ReportRow]:
    before, after = (source.definitions.macros_by_key.get(key, ()) for source in (old, new))
    texts = write_overloads(before) or None, write_overloads(after) or None
    if texts[0] != texts[1]:
        yield edit(share_name, f"macro {new.database_name}.{label_of((after or before)[0])}", *texts)
