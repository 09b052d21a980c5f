"""Applies a statement's actions to a share's secure views, all or nothing, within the limits."""

from collections.abc import Sequence

from catalog.errors import SqlState, StatementError
from catalog.records import SecureView
from policy.sql.definitions import key_of
from policy.sql.duckdb_trees import GENERATED_PREFIX
from policy.statements.shares import AddSecureView, DropSecureView

# These are MotherDuck's limits, so that a share that works there works here.
MAX_SECURE_VIEWS = 100
MAX_BODY_BYTES = 256 * 1024
MAX_TOTAL_BYTES = 4 * 1024 * 1024


def apply_actions(
    views: Sequence[SecureView], actions: Sequence[AddSecureView | DropSecureView]
) -> tuple[tuple[SecureView, ...], tuple[SecureView, ...]]:
    """Returns the views that stay as they are, and the new ones, which are yet to be checked against the source."""
    kept = {key_of(view.schema, view.name): view for view in views}
    added: dict[tuple[str, str], SecureView] = {}
    for action in actions:
        target = action.view if isinstance(action, AddSecureView) else action
        key, label = key_of(target.schema, target.name), f'"{target.schema}.{target.name}"'
        existed = (kept.pop(key, None) or added.pop(key, None)) is not None
        if isinstance(action, DropSecureView):
            if not (existed or action.if_exists):
                raise _missing(target.schema, target.name)
            continue
        if existed and not action.or_replace:
            message = f"A secure view named {label} already exists on this share"
            raise StatementError(SqlState.DUPLICATE_OBJECT, message, "ADD OR REPLACE changes its definition.")
        if key[1].startswith(GENERATED_PREFIX):
            raise StatementError(SqlState.RESERVED_NAME, f"the name {label} is reserved")
        added[key] = SecureView(action.view.schema, action.view.name, action.view.body, action.view.replaces, ())
    _check_limits([*kept.values(), *added.values()])
    return tuple(kept.values()), tuple(added.values())


def views_to_keep(views: Sequence[SecureView], names: Sequence[tuple[str, str]]) -> list[SecureView]:
    by_key = {key_of(view.schema, view.name): view for view in views}
    for schema, name in names:
        if key_of(schema, name) not in by_key:
            raise _missing(schema, name)
    return [by_key[key_of(schema, name)] for schema, name in names]


def _missing(schema: str, name: str) -> StatementError:
    return StatementError(SqlState.UNDEFINED_OBJECT, f'Secure view "{schema}.{name}" does not exist on this share')


def _check_limits(views: Sequence[SecureView]) -> None:
    if len(views) > MAX_SECURE_VIEWS:
        raise _too_much(f"A share can have up to {MAX_SECURE_VIEWS} secure views, and this one would have {len(views)}")
    for view in views:
        if len(view.sql.encode()) > MAX_BODY_BYTES:
            raise _too_much(f'The SQL of secure view "{view.name}" is too long: the limit is 256 KiB')
    if sum(len(view.sql.encode()) for view in views) > MAX_TOTAL_BYTES:
        raise _too_much("The share's secure views are too long in total: the limit is 4 MiB")


def _too_much(message: str) -> StatementError:
    return StatementError(SqlState.PROGRAM_LIMIT_EXCEEDED, message)
