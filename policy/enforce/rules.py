"""What a share's rules do to one table or view. Wherever there is doubt, the column or the table is hidden."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, Protocol

from catalog.errors import SqlState, StatementError
from catalog.records import Rule
from policy.enforce.patterns import ColumnPattern, IncludePattern
from policy.sql.definitions import Column, Definitions, Relation, key_of
from policy.sql.quoting import fold

_TAG_NAME = r"\w+(?:-\w+)*"
_TAG = re.compile(f"#({_TAG_NAME})")
_SPACED_TAG = re.compile(f" ?{_TAG.pattern}")

Cause = Literal[
    "rule",
    "unfit_rule",
    "conflicting_masks",
    "generated",
    "unreached_table",
    "renamed_table",
    "view_over_share",
    "pattern",
]


@dataclass(frozen=True)
class Hidden:
    """Why a table, a view or a column is hidden. Only the share's owner is told."""

    cause: Cause
    reason: str
    rules: tuple[str, ...] = ()


@dataclass(frozen=True)
class Unfit:
    reason: str


class Fits(Protocol):
    """Answers the questions about one source that need DuckDB."""

    def fit(self, rule: Rule, relation: Relation, column: Column) -> str | Unfit:
        """Returns the type that readers get from the rule's expression on this column, or why it does not apply."""

    def tables_named(self, view: Relation) -> Sequence[tuple[str, ...]]:
        """Returns the names in a view's FROM clauses, as they are written."""


@dataclass(frozen=True)
class Ruling:
    """A table or a view as its rules leave it."""

    relation: Relation
    filters: tuple[tuple[Rule, Column], ...]
    masks: Mapping[str, Rule]
    hidden: Mapping[str, Hidden]
    """Like `masks`, this is by the column's name."""
    columns: tuple[Column, ...]
    """The columns that readers get. A masked one has no comment."""


# A column that no rule touches passes through like this mask, which turns its enums into text.
_UNMASKED = Rule("", "MASK", expression="value")


class Matcher:
    """Finds the columns that one FILTER, MASK or HIDE rule matches."""

    def __init__(self, rule: Rule) -> None:
        self.rule, self.pattern = rule, ColumnPattern(rule.patterns)
        self.is_exact = rule.tag is None and self.pattern.is_exact

    def names(self, relation: Relation) -> bool:
        return key_of(relation.schema, relation.name) in self.pattern.exact_tables

    def columns(self, relation: Relation, name: str | None = None) -> list[Column]:
        """With a `name`, it matches as if the relation were called that.

        A view shows its tables as ruled, so a pattern that would match both must not be applied twice. Only a pattern
        that names the view matches it, or a tag that was put on the view's own column.
        """
        if (tag := self.rule.tag) is not None:
            return [c for c in relation.columns if c.comment and tag.lower() in _TAG.findall(c.comment.lower())]
        key = key_of(relation.schema, name or relation.name)
        return self.pattern.matching(key, relation.columns, only_if_named=relation.kind == "view")


class Rules:
    def __init__(self, rules: Sequence[Rule], source: Definitions) -> None:
        self._macro_names = {fold(macro.name) for macro in source.macros}
        self._matchers = [Matcher(rule) for rule in rules if rule.action != "OPEN"]
        self._opening = [(rule.name, IncludePattern(rule.patterns)) for rule in rules if rule.action == "OPEN"]
        self._tags = {rule.tag.lower() for rule in rules if rule.tag}
        self.closing = tuple(m.rule.name for m in self._matchers if m.rule.action == "FILTER" and not m.is_exact)
        """The rules that close the share: with any, a table that nothing reaches is hidden."""

    def without_tags(self, comment: str | None) -> str | None:
        """Returns a column's comment as readers get it. A tag that a rule names is a part of the policy."""
        if not (comment and self._tags):
            return comment
        rest = _SPACED_TAG.sub(lambda tag: "" if tag[1].lower() in self._tags else tag[0], comment)
        return comment if rest == comment else rest.strip() or None

    def opening(self, relation: Relation, exactly: bool = False) -> tuple[str, ...]:
        """Returns the names of the OPEN rules that match the relation."""
        test = IncludePattern.names_exactly if exactly else IncludePattern.includes
        return tuple(name for name, pattern in self._opening if test(pattern, relation.schema, relation.name))

    def lost_since(self, former_name: str, relation: Relation) -> tuple[str, ...]:
        """Returns the rules that would match more of the relation if it still had a former name."""
        pairs = ((m.rule, m.columns(relation, former_name), m.columns(relation)) for m in self._matchers)
        lost = [rule.name for rule, then, now in pairs if not set(then) <= set(now)]
        former = Relation(relation.schema, former_name, relation.kind)
        naming = (m for m in self._matchers if m.names(former))
        return tuple(dict.fromkeys([*lost, *(m.rule.name for m in naming if not m.columns(relation))]))

    def apply(self, relation: Relation, fits: Fits) -> Ruling | Hidden | None:
        """Returns None if no rule restricts the relation."""
        filters: list[tuple[Rule, Column]] = []
        masks: dict[str, list[Rule]] = {}
        hidden: dict[str, Hidden] = {}
        is_named_view = False
        for matcher in self._matchers:
            rule, columns = matcher.rule, matcher.columns(relation)
            if rule.tag is not None and not relation.columns:  # DuckDB lists none for a view that it cannot bind.
                return Hidden(
                    "unfit_rule", f"its columns, and so their tags for rule {rule.name}, are unknown", (rule.name,)
                )
            if matcher.names(relation):
                # A column that is dropped or renamed must not lift its filter.
                if rule.action == "FILTER" and (missing := matcher.pattern.unmatched_in(relation)):
                    return Hidden("unfit_rule", f"rule {rule.name} filters by {missing}, which it lacks", (rule.name,))
                # DuckDB's list of a view's columns can be out of date, so the share catalog applies the rules again.
                is_named_view |= relation.kind == "view"
            for column in columns:
                if rule.action == "HIDE":
                    hidden[column.name] = Hidden("rule", f"rule {rule.name} hides it", (rule.name,))
                elif rule.action == "MASK":
                    masks.setdefault(column.name, []).append(rule)
                elif isinstance(outcome := fits.fit(rule, relation, column), Unfit):
                    return _unfit(rule, column, outcome)
                else:
                    filters.append((rule, column))
        if not (filters or masks or hidden or is_named_view):
            return None
        hidden = dict(self._generated_from(relation, {*masks, *hidden})) | hidden
        ruling = _ruling(relation, filters, masks, hidden, fits)
        if isinstance(ruling, Hidden):
            return ruling
        columns = [replace(c, comment=self.without_tags(c.comment)) if c.comment else c for c in ruling.columns]
        return replace(ruling, columns=tuple(columns))

    def _generated_from(self, relation: Relation, protected: set[str]) -> Iterator[tuple[str, Hidden]]:
        """Finds the generated columns that could hand out a masked or hidden one. A macro could read anything."""
        pending = {c.name: fold(c.default or "") for c in relation.columns if c.is_generated}
        names = [*map(fold, protected), *self._macro_names] if pending else []
        for name in names:
            written = re.compile(rf"(?<!\w){re.escape(name.replace(chr(34), chr(34) * 2))}(?!\w)")
            for column in [c for c, text in pending.items() if c not in protected and written.search(text)]:
                del pending[column]
                names.append(fold(column))
                yield column, Hidden("generated", f"it is generated from {name}, whose values may be withheld")


def parse_tag(text: str) -> str:
    if not re.fullmatch(_TAG_NAME, name := text.strip().removeprefix("#")):
        hint = "A tag is one word of letters, digits, _ and -, written as #name in a column's comment."
        raise StatementError(SqlState.INVALID_PARAMETER_VALUE, f"invalid TAG '{text}'", hint)
    return name


def _ruling(
    relation: Relation,
    filters: Sequence[tuple[Rule, Column]],
    masks: Mapping[str, Sequence[Rule]],
    hidden: Mapping[str, Hidden],
    fits: Fits,
) -> Ruling | Hidden:
    shown, withheld = [], dict(hidden)
    for column in (column for column in relation.columns if column.name not in hidden):
        outcome = _shown_type(relation, column, masks.get(column.name, ()), fits)
        if isinstance(outcome, Hidden):
            withheld[column.name] = outcome
        else:
            shown.append(Column(column.name, outcome, comment=None if column.name in masks else column.comment))
    if not shown:
        rules = tuple(dict.fromkeys(name for each in withheld.values() for name in each.rules))
        unfit = next((each for each in withheld.values() if each.cause == "unfit_rule"), None)
        return unfit or Hidden("rule", "all of its columns are hidden", rules)
    applied = {name: rules[0] for name, rules in masks.items() if name not in withheld}
    return Ruling(relation, tuple(filters), applied, withheld, tuple(shown))


def _shown_type(relation: Relation, column: Column, masks: Sequence[Rule], fits: Fits) -> str | Hidden:
    if len(masks) > 1:
        names = tuple(rule.name for rule in masks)
        return Hidden("conflicting_masks", f"the rules {' and '.join(names)} each mask it", names)
    if not masks and "ENUM(" not in column.type:
        return column.type
    rule = masks[0] if masks else _UNMASKED
    outcome = fits.fit(rule, relation, column)
    return _unfit(rule, column, outcome) if isinstance(outcome, Unfit) else outcome


def _unfit(rule: Rule, column: Column, unfit: Unfit) -> Hidden:
    reason = f"rule {rule.name} does not fit the column {column.name} ({column.type}): {unfit.reason}"
    return Hidden("unfit_rule", reason, (rule.name,))
