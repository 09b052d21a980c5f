"""A `serial` column becomes an integer whose default comes from a sequence."""

from collections.abc import Iterator
from itertools import count

from sqlglot import exp

from policy.postgres.surroundings import Surroundings
from policy.postgres.trees import WRITTEN, written_type
from policy.sql.quoting import quote_identifier, quote_literal

_SERIALS = {
    **dict.fromkeys(("smallserial", "serial2"), "SMALLINT"),
    **dict.fromkeys(("serial", "serial4"), "INTEGER"),
    **dict.fromkeys(("bigserial", "serial8"), "BIGINT"),
}
SERIAL_TYPES = frozenset(_SERIALS)


def number_rows(tree: exp.Expr, surroundings: Surroundings) -> Iterator[str]:
    """Yields the statements that make the sequences."""
    if not isinstance(tree, exp.Create) or not isinstance(tree.this, exp.Schema) or tree.kind != "TABLE":
        return
    *qualifier, table = path = tuple(part.name for part in tree.this.this.parts)
    is_temporary = tree.find(exp.TemporaryProperty) is not None
    for column in tree.this.expressions:
        if isinstance(column, exp.ColumnDef) and column.kind and (kind := _SERIALS.get(written_type(column.kind))):
            column.kind.meta[WRITTEN] = kind
            if is_temporary or not tree.args.get("exists") or surroundings.columns(path) is None:
                # DuckDB keeps a sequence when its table is dropped, so the plain name may be taken.
                names = ((*qualifier, f"{table}_{column.name}_seq{number or ''}") for number in count())
                name = quote_identifier(*next(each for each in names if not surroundings.has_sequence(each)))
                column.kind.meta[WRITTEN] += f" NOT NULL DEFAULT nextval({quote_literal(name)})"
                yield f"CREATE {'TEMP ' * is_temporary}SEQUENCE {name}"
