"""What the macros know about the connection. Each is a literal, so that DuckDB folds the calls that use it."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

import duckdb

from policy.sql.quoting import quote_literal
from server.engine.pg_catalog import ddl
from server.engine.pg_catalog.database import role_oid
from server.engine.pg_catalog.inputs import Fact, Scene
from server.engine.pg_catalog.schemas import TYPES_BY_NAME
from server.pgtypes.mapping import TYPNAMES


@dataclass(frozen=True)
class Constant:
    needs: tuple[Fact, ...]
    build: Callable[[Scene], str]
    """Gives an SQL expression."""


def _list(texts: Iterable[str]) -> str:
    return f"[{', '.join(map(quote_literal, texts))}]::VARCHAR[]"


def _map(texts: Mapping[str, str]) -> str:
    return f"map({_list(texts)}, {_list(texts.values())})"


def _version(scene: Scene) -> str:
    announced = scene.settings.get("server_version", "15.0").split()[0]
    return quote_literal(f"PostgreSQL {announced} (duckshare, DuckDB {duckdb.__version__})")


CONSTANTS: Mapping[str, Constant] = {
    "user_name": Constant((Fact.USER,), lambda scene: quote_literal(scene.user_name)),
    "user_oid": Constant((Fact.USER,), lambda scene: str(role_oid(scene.user_name))),
    "process_id": Constant((Fact.PROCESS,), lambda scene: f"{scene.process_id}::INTEGER"),
    "database_name": Constant((Fact.CURRENT,), lambda scene: quote_literal(scene.current_name)),
    "is_writable": Constant((Fact.CURRENT,), lambda scene: str(not scene.current.is_share)),
    "path": Constant((Fact.CURRENT, Fact.PATH), lambda scene: _list(scene.search_path)),
    "settings": Constant((Fact.SETTINGS,), lambda scene: _map({k.lower(): v for k, v in scene.settings.items()})),
    "version_text": Constant((Fact.SETTINGS,), _version),
    "quoted_words": Constant((), lambda _: _list(sorted(ddl.QUOTED_WORDS))),
    "plain_types": Constant(
        (), lambda _: _map({kind: TYPES_BY_NAME[name].sql_name for kind, name in TYPNAMES.items()})
    ),
}
