"""What Maria may read of a state, worked out from the documented meaning of rules with none of the server's code."""

from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import lru_cache

from policy.sql.quoting import quote_identifier
from tests.security.twin.ruled.meanings import FAILING, MARIAS_ROWS, NARROWING
from tests.security.twin.ruled.states import Table, View, through

SCHEMAS = ("main", "mart", "policy", "staging", "vault")


class Undecided(Exception):
    """What the state gives depends on how its rules are spelled, or it cannot be built."""


@dataclass(frozen=True)
class Shown:
    """A relation as Maria gets it. Its columns' contents and its filters are expressions over the source."""

    columns: tuple
    """A view has none if it fails for readers."""
    source: str = ""
    filters: frozenset = frozenset()
    has_hidden_rows: bool = False
    fails: bool = False
    is_restricted: bool = False
    """Readers can tell this, since a restricted relation has no constraints or definition."""
    definition: str | None = None

    @property
    def query(self):
        items = ", ".join(f"{column.content} AS {quote_identifier(column.name)}" for column in self.columns)
        return f"SELECT {items} FROM {self.source} WHERE {' AND '.join(sorted(self.filters)) or 'true'}"


def permitted(state):
    """Returns the visible schemas, and each visible relation by its key."""
    if any(not _can_be_made(state, each) for each in state.relations if isinstance(each, View)):
        raise Undecided
    shown = {view.key: Shown(view.columns, view.source, is_restricted=True) for view in state.secure_views}
    for relation in sorted(state.relations, key=state.depth_of):
        if relation.key not in shown and _is_in_scope(state, relation) and not _has_left_protection(state, relation):
            outcome = _table(state, relation) if isinstance(relation, Table) else _view(state, relation, shown)
            shown |= {relation.key: outcome} if outcome else {}
    return {schema for schema, _ in shown} | {name for name in SCHEMAS if _shows_empty_schema(state, name)}, shown


def matched(rule, relation, columns):
    """A view's column is matched only by its own tag, or by a pattern that names the view."""
    if rule.tag:
        return [column for column in columns if f"#{rule.tag}" in (column.comment or "").lower().split()]
    is_view = isinstance(relation, View)
    return [column for column in columns if _reaches(rule.patterns, relation.key, is_view, column.name)]


@lru_cache(100_000)
def _reaches(patterns, key, is_view, name):
    tables = [table for *table, column in patterns if _glob(column, name)]
    return any(_names(table, key) if is_view else not table or _matches(table, key) for table in tables)


def _table(state, table):
    whole = Shown(table.columns, table.source, has_hidden_rows=table.has_hidden_rows)
    shown = _restricted(state, table, whole)
    is_opened = any(_matches(pattern, table.key) for pattern in _open_patterns(state))
    return shown if shown and (shown.filters or is_opened or not _is_closed(state)) else None


def _view(state, view, shown):
    under = shown.get(view.reads)
    if under is None and _is_closed(state):
        return None
    columns = through(view, under.columns) if under else ()
    rules = [rule for rule in _column_rules(state) if matched(rule, view, state.columns_of(view)) or _named(rule, view)]
    if not columns or len(columns) < len(view.selects):
        if rules:
            raise Undecided
        return Shown((), definition=view.query)
    # Whether a statement needs a mask that fails is left open, unless it needs every value.
    if under.fails and (rules or view.selects):
        raise Undecided
    if any(rule.action == "FILTER" and rule.meaning != NARROWING for rule in rules):
        raise Undecided
    return _restricted(state, view, replace(under, columns=columns, is_restricted=bool(rules), definition=view.query))


def _restricted(state, relation, shown):
    filters, masks, hidden = set(shown.filters), {}, set()
    for rule in _column_rules(state):
        columns = matched(rule, relation, shown.columns)
        if rule.action == "FILTER" and _named(rule, relation) and not columns:
            return None
        for column in columns:
            if rule.action == "HIDE":
                hidden.add(column)
            elif rule.action == "MASK":
                masks.setdefault(column, []).append(rule.meaning)
            elif not _fits(rule.meaning, relation, column, shown.columns):
                return None
            else:
                filters.add(rule.meaning.plain.replace("value", column.content))
    if not filters <= {MARIAS_ROWS, NARROWING.plain.replace("value", "id")}:
        raise Undecided
    columns, fails = [], shown.fails
    for column in (column for column in shown.columns if column not in hidden):
        match masks.get(column):
            case None:
                columns.append(replace(column, comment=_without_tags(state, column.comment)))
            case [mask] if _fits(mask, relation, column, shown.columns):
                content = mask.plain.replace("value", f"({column.content})")
                columns.append(replace(column, content=content, type=mask.gives, comment=None))
                fails |= mask == FAILING
    is_restricted = shown.is_restricted or bool(masks or hidden or filters != shown.filters)
    outcome = replace(shown, columns=tuple(columns), filters=frozenset(filters), fails=fails)
    return replace(outcome, is_restricted=is_restricted) if columns else None


def _without_tags(state, comment):
    tags = {f"#{rule.tag}" for rule in state.rules if rule.tag}
    return " ".join(word for word in (comment or "").split() if word.lower() not in tags) or None


def _fits(meaning, relation, column, columns):
    if meaning.only_on not in (None, (relation.name, column.name)):
        raise Undecided
    needed = [each.content for each in columns if each.name == meaning.needs]
    if column.type in meaning.misfits or (meaning.needs and not needed):
        return False
    if column.type not in meaning.fits or needed not in ([], [meaning.needs]):
        raise Undecided
    return True


def _has_left_protection(state, relation):
    """Whether a secure view or a rule held more of it under a former name."""
    if not relation.former_names or any(_names(pattern, relation.key) for pattern in _open_patterns(state)):
        return False
    columns = state.columns_of(relation)
    for former in (replace(relation, name=name) for name in relation.former_names):
        if any(view.key == former.key for view in state.secure_views):
            return True
        for rule in _column_rules(state):
            then, now = matched(rule, former, columns), matched(rule, relation, columns)
            if set(then) - set(now) or (rule.action == "FILTER" and _named(rule, former) and not now):
                return True
    return False


def _is_closed(state):
    filters = [rule for rule in state.rules if rule.action == "FILTER"]
    return any(rule.tag or any(len(each) == 1 or "*" in "".join(each) for each in rule.patterns) for rule in filters)


def _is_in_scope(state, relation):
    is_included = state.include is None or any(_matches(pattern, relation.key) for pattern in state.include)
    return is_included and not any(_matches(pattern, relation.key) for pattern in state.exclude)


def _shows_empty_schema(state, name):
    is_named = (name, "*") in (state.include or ()) or (state.include is None and not _is_closed(state))
    return is_named and not any(len(each) == 2 and each[1] == "*" and _glob(each[0], name) for each in state.exclude)


def _can_be_made(state, view):
    under = state.find(view.reads)
    if under is None or (isinstance(under, View) and not _can_be_made(state, under)):
        return False
    names = {column.name for column in state.columns_of(under)}
    return set(view.selects) <= names and set(dict(view.comments)) <= set(view.selects or names)


def _column_rules(state):
    return [rule for rule in state.rules if rule.action != "OPEN"]


def _open_patterns(state):
    return [pattern for rule in state.rules if rule.action == "OPEN" for pattern in rule.patterns]


def _named(rule, relation):
    return any(_names(pattern[:-1], relation.key) for pattern in rule.patterns)


def _names(pattern, key):
    return ("main", *pattern)[-2:] == key


def _matches(pattern, key):
    return all(map(_glob, ("main", *pattern)[-2:], key))


def _glob(glob, name):
    return fnmatchcase(name.lower(), glob.lower())
