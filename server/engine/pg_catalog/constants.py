"""What the macros know about the connection. Each is a literal, so that DuckDB folds the calls that use it."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

import duckdb

from policy.sql.quoting import quote_literal
from server.engine.pg_catalog import ddl
from server.engine.pg_catalog.database import role_oid
from server.engine.pg_catalog.inputs import Fact, TableInputs
from server.engine.pg_catalog.schemas import TYPES_BY_NAME
from server.pgtypes.mapping import TYPNAMES


@dataclass(frozen=True)
class Constant:
    needs: tuple[Fact, ...]
    build: Callable[[TableInputs], str]
    """Returns the value as an SQL expression."""


def _list(texts: Iterable[str]) -> str:
    return f"[{', '.join(map(quote_literal, texts))}]::VARCHAR[]"


def _map(texts: Mapping[str, str]) -> str:
    return f"map({_list(texts)}, {_list(texts.values())})"


def _version(inputs: TableInputs) -> str:
    announced = inputs.settings.get("server_version", "15.0").split()[0]
    return quote_literal(f"PostgreSQL {announced} (duckshare, DuckDB {duckdb.__version__})")


CONSTANTS: Mapping[str, Constant] = {
    "user_name": Constant((Fact.USER,), lambda inputs: quote_literal(inputs.user_name)),
    "user_oid": Constant((Fact.USER,), lambda inputs: str(role_oid(inputs.user_name))),
    "process_id": Constant((Fact.PROCESS,), lambda inputs: f"{inputs.process_id}::INTEGER"),
    "start_time": Constant((Fact.START,), lambda inputs: f"to_timestamp({inputs.start_time})"),
    "database_name": Constant((Fact.CURRENT,), lambda inputs: quote_literal(inputs.current_name)),
    "is_writable": Constant((Fact.CURRENT,), lambda inputs: str(not inputs.current.is_share)),
    "path": Constant((Fact.CURRENT, Fact.PATH), lambda inputs: _list(inputs.search_path)),
    "settings": Constant((Fact.SETTINGS,), lambda inputs: _map({k.lower(): v for k, v in inputs.settings.items()})),
    "version_text": Constant((Fact.SETTINGS,), _version),
    "quoted_words": Constant((), lambda _: _list(sorted(ddl.QUOTED_WORDS))),
    "plain_types": Constant(
        (), lambda _: _map({kind: TYPES_BY_NAME[name].sql_name for kind, name in TYPNAMES.items()})
    ),
}
