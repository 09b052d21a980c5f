"""The checks of what a share's rules do, and of what gets round a filter."""

from collections.abc import Collection, Iterator
from dataclasses import replace

from policy.authoring.share_scripts import name_as_pattern, set_pattern
from policy.enforce.patterns import IncludePattern
from policy.enforce.rules import Matcher
from policy.lint.changes import hidden_finding, open_tables, personal_filters
from policy.lint.finding import Finding
from policy.lint.survey import Body, Survey
from policy.sql.definitions import Key, label_of
from policy.sql.duckdb_trees import Node, conjuncts, is_a, kind, shape, walk
from policy.sql.quoting import fold


def doubts(survey: Survey) -> Iterator[Finding]:
    """Reports what the share hides though no pattern and no HIDE rule says so."""
    for key, hidden in survey.exposure.hidden.items():
        relation = survey.source.definitions.relations_by_key[key]
        if hidden.cause in ("unfit_rule", "view_over_share"):
            yield hidden_finding(label_of(relation), hidden, "warning")
        elif hidden.cause in ("renamed_table", "unreached_table"):  # It has no fix, since opening it may be a leak.
            yield hidden_finding(label_of(relation), hidden, "info")
    for ruling in survey.rulings.values():
        for name, hidden in ruling.hidden.items():
            if hidden.cause in ("unfit_rule", "conflicting_masks"):
                yield hidden_finding(f"{label_of(ruling.relation)}.{name}", hidden, "warning")


def partly_filtered(survey: Survey) -> Iterator[Finding]:
    """Finds a table that a closed share shows only because of a filter which is the same for everyone."""
    exposure, personal = survey.exposure, personal_filters(survey.exposure)
    for key in open_tables(exposure) if personal else ():
        ruling = exposure.rulings.get(key)
        if ruling and ruling.filters and not exposure.rules.opening(table := ruling.relation):
            label, rule = label_of(table), ruling.filters[0][0]
            cause = f"rule {rule.name} reaches it, and rule {personal[0]} does not"
            message = f"every reader gets the same rows of {label}: {cause}"
            fix = set_pattern(
                survey.share_name, [*exposure.policy.exclude_pattern, name_as_pattern(*key)], "EXCLUDE_PATTERN"
            )
            yield Finding("warning", "partly_filtered", label, message, fix)


def raw_columns(survey: Survey, uncovered: Collection[str]) -> Iterator[Finding]:
    """Finds a column that shows raw though it has lost its rule, or though its namesake has a tag that it lacks."""
    exposure, source = survey.exposure, survey.source.definitions.relations_by_key
    tag_rules = [rule for rule in exposure.policy.rules if rule.tag is not None and rule.action != "FILTER"]
    tagged = {
        (fold(column.name), column.type): f"{label_of(relation)}.{column.name} has #{matcher.rule.tag}"
        for matcher in map(Matcher, tag_rules)
        for relation in reversed(survey.source.definitions.relations)
        for column in matcher.columns(relation)
    }
    for key in exposure.visible.relations_by_key.keys() - exposure.secure_views.keys() if tagged or uncovered else ():
        relation, ruling = source[key], survey.rulings.get(key)
        for column in relation.columns:
            if ruling and (column.name in ruling.masks or column.name in ruling.hidden):
                continue
            label = f"{label_of(relation)}.{column.name}"
            if label in uncovered:
                message = f"{label} has shown raw since a commit took it out of a rule's reach; a save accepts that"
                yield Finding("warning", "uncovered_column", label, message)
            elif relation.kind == "table" and (namesake := tagged.get((fold(column.name), column.type))):
                yield Finding("warning", "untagged_column", label, f"{label} shows raw, while {namesake}")


def stale_rules(survey: Survey) -> Iterator[Finding]:
    source = survey.source.definitions.relations_by_key
    relations = [survey.rulings[key].relation if key in survey.rulings else each for key, each in source.items()]
    for rule in survey.exposure.policy.rules:
        if rule.tag is not None and not any(map(Matcher(rule).columns, relations)):
            message = f"rule {rule.name} matches nothing yet: no column has #{rule.tag} in its comment"
            yield Finding("warning", "stale_rule", rule.name, message)
        for pattern in rule.patterns:
            if rule.action == "OPEN":
                tables = IncludePattern((pattern,))
                is_matched = any(tables.includes(relation.schema, relation.name) for relation in relations)
            else:
                is_matched = any(map(Matcher(replace(rule, patterns=(pattern,))).columns, relations))
            if not is_matched:
                in_main = " (a table with no schema is in main)" * (pattern.count(".") == (rule.action != "OPEN"))
                message = f"the pattern {pattern} of rule {rule.name} matches nothing yet{in_main}"
                yield Finding("warning", "stale_rule", rule.name, message)


def bypassed_filters(survey: Survey) -> Iterator[Finding]:
    """Finds a secure view that shows rows of a table without the conditions with which the share filters that table."""
    for body in survey.bodies:
        shown = {table for output in body.lineage.outputs for table, _ in output.sources} | body.lineage.main_tables
        tests = [_plain(part) for node in walk(body.tree) if node.get("where_clause") for part in _conditions(node)]
        for key in sorted(shown):
            for other in _filters_of(survey, key):
                is_repeated = all(_plain(part) in tests for part in _conditions(other.tree))
                if other is not body and not (is_repeated and body.lineage.is_filtered):
                    table = label_of(survey.source.definitions.relations_by_key[key])
                    message = f"{body.title} reads {table} without the row filter of {other.title}"
                    yield Finding("warning", "filter_bypassed", body.label, message)


def rules_passed_over(survey: Survey) -> Iterator[Finding]:
    """Finds a column that a rule masks or hides, and that a secure view hands out."""
    matchers = [Matcher(rule) for rule in survey.exposure.policy.rules if rule.action in ("MASK", "HIDE")]
    for body in survey.bodies:
        for key in sorted({table for table, _ in body.raw}):
            table = survey.source.definitions.relations_by_key[key]
            for rule, column in ((m.rule, column) for m in matchers for column in m.columns(table)):
                if (key, fold(column.name)) in body.raw:
                    label = f"{label_of(table)}.{column.name}"
                    message = f"rule {rule.name} hides or masks {label}, and {body.label} hands it out"
                    yield Finding("warning", "column_exposed_elsewhere", label, message)


def _filters_of(survey: Survey, key: Key) -> Iterator[Body]:
    yield from (b for b in survey.bodies if b.key == key and b.lineage.is_filtered and key in b.lineage.main_tables)
    table = survey.source.definitions.relations_by_key[key]
    for rule in (rule for rule in survey.exposure.policy.rules if rule.action == "FILTER"):
        yield from filter(None, (survey.rule_body(rule, table, column) for column in Matcher(rule).columns(table)))


def _conditions(query: Node) -> list[Node]:
    return conjuncts(query["where_clause"]) if kind(query) == "SELECT_NODE" and query["where_clause"] else []


def _plain(condition: Node) -> object:
    """Returns a form of a condition that does not depend on the aliases of its tables."""
    copy = shape(condition)
    for node in walk(copy):
        if is_a(node, "COLUMN_REF"):
            node["column_names"] = [fold(node["column_names"][-1])]
    return copy
