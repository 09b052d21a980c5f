"""Writes share statements, for an owner to read and to run again."""

import re
from collections.abc import Sequence

from catalog.records import Grant, SecureView, Share
from policy.definitions import DEFAULT_SCHEMA
from policy.quoting import quote_identifier, quote_literal

# Words that one of our own statements would take for a keyword in a name's place.
_KEYWORDS = ("as", "from", "if", "replaces", "role", "user", "with")


def create_or_alter(share: Share, database_name: str) -> str:
    options = [f"ACCESS {share.access}", f"VISIBILITY {share.visibility}", f"UPDATE {share.update}"]
    if share.include_pattern is not None:
        options.append(f"INCLUDE_PATTERN {quote_literal(', '.join(share.include_pattern))}")
    views = ",\n".join(f"    {_secure_view(view)}" for view in share.secure_views)
    head = f"CREATE OR ALTER SHARE {_name(share.name)} FROM {_name(database_name)} ({', '.join(options)})"
    return f"{head}\nWITH\n{views}" if views else head


def grant_read(share_name: str, grant: Grant) -> str:
    return f"GRANT READ ON SHARE {_name(share_name)} TO {grant.grantee_type.upper()} {_name(grant.grantee_name)}"


def set_pattern(share_name: str, patterns: Sequence[str]) -> str:
    return f"ALTER SHARE {_name(share_name)} SET INCLUDE_PATTERN {quote_literal(', '.join(patterns))}"


def replace_secure_view(share_name: str, view: SecureView) -> str:
    return f"ALTER SHARE {_name(share_name)} ADD OR REPLACE {_secure_view(view)}"


def name_as_pattern(schema: str, name: str) -> str:
    return f"{_name(schema)}.{_name(name)}"


def _secure_view(view: SecureView) -> str:
    name = _name(view.name) if view.schema == DEFAULT_SCHEMA else f"{_name(view.schema)}.{_name(view.name)}"
    body = view.sql + "\n" * ("--" in view.sql.rpartition("\n")[2])  # Or a last comment would swallow the bracket.
    return f"SECURE VIEW {'REPLACES ' * view.replaces}{name} AS ({body})"


def _name(name: str) -> str:
    is_plain = re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name) and name.lower() not in _KEYWORDS
    return name if is_plain else quote_identifier(name)
