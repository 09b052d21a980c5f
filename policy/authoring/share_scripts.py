"""Writes share statements, for an owner to read and to run again."""

import re
from collections.abc import Sequence
from dataclasses import replace

from catalog.records import Grant, Policy, Rule, SecureView, Share
from policy.enforce.patterns import MAX_PATTERN_CHARS
from policy.sql.definitions import DEFAULT_SCHEMA
from policy.sql.quoting import quote_identifier, quote_literal
from policy.statements.shares import CreateShare, SecureViewClause

# Our own statements would take these words for keywords where a name is expected.
_KEYWORDS = ("as", "from", "if", "replaces", "role", "user", "with")


def create_or_alter(share: Share, database_name: str) -> str:
    views = tuple(SecureViewClause(view.schema, view.name, view.replaces, view.sql) for view in share.secure_views)
    options = (share.access, share.visibility, share.update, share.include_pattern)
    statement = CreateShare(share.name, database_name, False, False, *options, views)
    return write_create_or_alter(replace(statement, exclude_pattern=share.exclude_pattern, rules=share.rules))


def write_create_or_alter(share: CreateShare) -> str:
    """Writes the statement. `share` must have its name, database, access, visibility and update mode set."""
    assert share.name is not None and share.database is not None
    options = [f"ACCESS {share.access}", f"VISIBILITY {share.visibility}", f"UPDATE {share.update}"]
    if share.include_pattern is not None:
        options.append(f"INCLUDE_PATTERN {_pattern_list(share.include_pattern)}")
    if share.exclude_pattern:
        options.append(f"EXCLUDE_PATTERN {_pattern_list(share.exclude_pattern)}")
    if share.if_version is not None:
        options.append(f"IF_VERSION {quote_literal(share.if_version)}")
    clauses = [*map(write_rule, share.rules), *map(_secure_view, share.secure_views)]
    clauses += (f"KEEP SECURE VIEW {_view_name(*view)}" for view in share.kept_views)
    head = f"CREATE OR ALTER SHARE {write_name(share.name)} FROM {write_name(share.database)} ({', '.join(options)})"
    return f"{head}\nWITH\n    " + ",\n    ".join(clauses) if clauses else head


def policy_clauses(policy: Policy) -> list[str]:
    """Returns each of the policy's lists of patterns, rules and secure views as it is written in a statement."""
    lists = {"INCLUDE_PATTERN": policy.include_pattern, "EXCLUDE_PATTERN": policy.exclude_pattern or None}
    views = (SecureViewClause(view.schema, view.name, view.replaces, view.sql) for view in policy.secure_views)
    options = (f"{option} {_pattern_list(patterns)}" for option, patterns in lists.items() if patterns is not None)
    return [*options, *map(write_rule, policy.rules), *map(_secure_view, views)]


def write_rule(rule: Rule) -> str:
    listed = f"{'TABLES' if rule.action == 'OPEN' else 'COLUMNS'} {_pattern_list(rule.patterns)}"
    target = listed if rule.tag is None else f"TAG {quote_literal(rule.tag)}"
    using = "" if rule.expression is None else f" USING {_bracketed(rule.expression)}"
    return f"RULE {write_name(rule.name)} {rule.action} {target}{using}"


def grant_read(share_name: str, grant: Grant) -> str:
    return (
        f"GRANT READ ON SHARE {write_name(share_name)} TO {grant.grantee_type.upper()} {write_name(grant.grantee_name)}"
    )


def set_pattern(share_name: str, patterns: Sequence[str], option: str = "INCLUDE_PATTERN") -> str:
    return f"ALTER SHARE {write_name(share_name)} SET {option} {_pattern_list(patterns)}"


def replace_secure_view(share_name: str, view: SecureView) -> str:
    clause = SecureViewClause(view.schema, view.name, view.replaces, view.sql)
    return f"ALTER SHARE {write_name(share_name)} ADD OR REPLACE {_secure_view(clause)}"


def name_as_pattern(schema: str, name: str) -> str:
    return f"{write_name(schema)}.{write_name(name)}"


def schema_as_pattern(schema: str) -> str:
    return f"{write_name(schema)}.*"


def _pattern_list(patterns: Sequence[str]) -> str:
    """Joins the patterns, without spaces if those would take the list over the length limit."""
    spaced = ", ".join(patterns)
    return quote_literal(spaced if len(spaced) <= MAX_PATTERN_CHARS else ",".join(patterns))


def _secure_view(view: SecureViewClause) -> str:
    return f"SECURE VIEW {'REPLACES ' * view.replaces}{_view_name(view.schema, view.name)} AS {_bracketed(view.body)}"


def _bracketed(sql: str) -> str:
    ending = "\n" * ("--" in sql.rpartition("\n")[2])  # A final comment would swallow the bracket.
    return f"({sql}{ending})"


def _view_name(schema: str, name: str) -> str:
    return write_name(name) if schema == DEFAULT_SCHEMA else f"{write_name(schema)}.{write_name(name)}"


def write_name(name: str) -> str:
    is_plain = re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name) and name.lower() not in _KEYWORDS
    return name if is_plain else quote_identifier(name)
