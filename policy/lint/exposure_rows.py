"""SHOW EXPOSURE: how each column of the source shows through a share, and which rule did what."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Literal

from policy.enforce.identity import Identity
from policy.lint.identity_tests import IdentityTests
from policy.lint.role_folding import for_roles, truth_of, with_answers
from policy.lint.scopes import SourceColumn
from policy.lint.survey import Body, Survey
from policy.sql.definitions import Column, Key, Relation, key_of
from policy.sql.quoting import fold


@dataclass(frozen=True)
class ExposedColumn:
    schema_name: str
    table_name: str
    column_name: str
    exposure: Literal["visible", "masked", "hidden"]
    relations: list[str]
    """The share's tables and views through which it shows."""
    rows_filtered: bool | None
    rules: list[str]
    reason: str | None


@dataclass(frozen=True)
class _Route:
    label: str
    is_raw: bool
    is_filtered: bool


def exposure_rows(survey: Survey, roles: Collection[str] | None = None) -> Iterator[ExposedColumn]:
    """With `roles`, it is for a reader who holds just those. What the data or an attribute decides stays undecided."""
    bodies = survey.everything_shown
    if roles is not None:
        bodies = tuple(survey.with_tree(body, for_roles(body.tree, roles)) for body in bodies)
    return _rows(survey, ((body, frozenset()) for body in bodies), is_for_reader=roles is not None)


def reader_exposure_rows(survey: Survey, identities: Iterable[Identity]) -> list[list[ExposedColumn]]:
    """Returns the rows for each reader. A column is visible if the data decides whether a value is masked.

    Readers for whom the policy's tests come out alike share one list.
    """
    tests = IdentityTests(survey.maker, survey.source.definitions)
    marked = [(body, tests.mark(body.tree)) for body in survey.everything_shown]
    every_test = frozenset().union(*(keys for _, keys in marked))

    @cache
    def traced(position: int, answers: frozenset[tuple[str, bool]]) -> tuple[Body, frozenset[SourceColumn]]:
        body = marked[position][0]
        undecided = frozenset().union(*(output.sources for output in body.lineage.outputs))
        return survey.audited(body, with_answers(body.tree, dict(answers))), undecided

    @cache
    def rows(answers: frozenset[tuple[str, bool]]) -> list[ExposedColumn]:
        bodies = (traced(at, frozenset(a for a in answers if a[0] in keys)) for at, (_, keys) in enumerate(marked))
        return list(_rows(survey, bodies, is_for_reader=True))

    return [rows(frozenset(tests.answers(every_test, identity).items())) for identity in identities]


def _rows(
    survey: Survey, bodies: Iterable[tuple[Body, frozenset[SourceColumn]]], is_for_reader: bool
) -> Iterator[ExposedColumn]:
    """Each body comes with columns that count as masked in it, unless they are raw."""
    routes: defaultdict[SourceColumn, list[_Route]] = defaultdict(list)
    without_rows: set[Key] = set()
    for body, also_masked in bodies:
        if is_for_reader and body.tree.get("where_clause") and truth_of(body.tree["where_clause"]) is False:
            without_rows.add(body.key)
            continue
        masked = frozenset() if survey.exposure.is_raw(body.key) else body.masked | also_masked
        for shown in masked.union(*(output.sources for output in body.lineage.outputs)):
            routes[shown].append(_Route(body.label, shown in body.raw, body.lineage.is_filtered))
    for table in (relation for relation in survey.source.definitions.relations if relation.kind == "table"):
        key = key_of(table.schema, table.name)
        for column in () if survey.skips(key) else table.columns:
            found = routes.get((key, fold(column.name)), [])
            widest = [route for route in found if route.is_raw] or found
            rules, reasons = _explanation(survey, key, table, column)
            yield ExposedColumn(
                table.schema,
                table.name,
                column.name,
                "hidden" if not found else "visible" if widest[0].is_raw else "masked",
                sorted(route.label for route in found),
                all(route.is_filtered for route in widest) if found else None,
                list(dict.fromkeys(rules)),
                "; ".join([*reasons, *["no row passes for these roles"] * (key in without_rows)]) or None,
            )


def _explanation(survey: Survey, key: Key, table: Relation, column: Column) -> tuple[list[str], list[str]]:
    ruling = survey.rulings.get(key)
    if hidden := survey.exposure.hidden.get(key):
        return list(hidden.rules), [f"the table is hidden: {hidden.reason}"]
    if key in survey.exposure.secure_views:
        return [], ["a secure view replaces the table"]
    if ruling and (hidden := ruling.hidden.get(column.name)):
        return list(hidden.rules), [hidden.reason]
    deeds = [(rule.name, f"filters the rows by {by.name}") for rule, by in (ruling.filters if ruling else ())]
    deeds = deeds or [(name, "opens the table") for name in survey.exposure.rules.opening(table)]
    if ruling and (mask := ruling.masks.get(column.name)):
        deeds.append((mask.name, "masks it"))
    return [name for name, _ in deeds], [f"rule {name} {deed}" for name, deed in deeds]
