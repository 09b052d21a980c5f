"""Finds the queries and the expressions in each kind of statement, and the table whose types a write's values take."""

from collections.abc import Sequence
from dataclasses import replace

from sqlglot import exp

from policy.postgres.trees import clause, written_type
from policy.postgres.typed.conversions import convert
from policy.postgres.typed.outputs import Outputs, convert_column
from policy.postgres.typed.queries import Queries
from policy.postgres.typed.scopes import Scope, Source
from policy.postgres.typed.types import FLOATS, OPAQUE, UNKNOWN, Type, of_written
from policy.postgres.typed.values import Value
from policy.sql.quoting import fold


class Statements(Queries):
    def translate(self, tree: exp.Expr) -> None:
        if isinstance(tree, exp.Create) and isinstance(tree.this, exp.Schema) and not tree.expression:
            self._define(tree.this.expressions, Scope(columns=[]))
        elif isinstance(tree, exp.Alter) and isinstance(tree.this, exp.Table):
            self._define(tree.args.get("actions") or [], Scope(columns=self.table_columns(tree.this, Scope())))
        elif isinstance(tree, exp.Create | exp.Copy | exp.Describe | exp.Summarize):
            # A macro's parameters hide columns, and the options of these statements are no expressions.
            skipped = ("properties", "params", "files", "credentials")
            self.expressions(Scope(columns=None)).inside(tree, *skipped)
        elif isinstance(tree, exp.Query | exp.Values | exp.Pivot | exp.DML):
            self.outputs(tree, Scope())

    def outputs(self, query: exp.Expr, outer: Scope, unifies: bool = True) -> Outputs:
        """A write counts as a query, since it can stand in WITH. Its columns are those of RETURNING."""
        if not isinstance(query, exp.Insert | exp.Update | exp.Delete | exp.Merge):
            return super().outputs(query, outer, unifies)
        scope = Scope(self.with_ctes(query, outer))
        if isinstance(query, exp.Insert):
            self._insert(query, scope)
        else:
            others = query.args.get("using") or (query.args.get("from_") or exp.From()).this or []
            for source in (query.this, *(others if isinstance(others, list) else [others])):
                self.add_source(source, scope)
        for part in list(query.iter_expressions()):
            if part.arg_key not in ("this", "expression", "using", "from_", "with_", "returning"):
                self._assign_or_read(part, scope)
        return self.items(query.args["returning"], scope) if query.args.get("returning") else None

    def _insert(self, insert: exp.Insert, scope: Scope) -> None:
        target = insert.this
        table = target.this if isinstance(target, exp.Schema) else target
        names = [each.name for each in target.expressions] if target is not table else table.alias_column_names
        outputs = self.outputs(insert.expression, Scope(scope.outer), unifies=False) if insert.expression else None
        scope.columns = self.table_columns(table, Scope())
        scope.sources = [Source(table.alias_or_name, scope.columns), Source("excluded", scope.columns)]
        names = [name for name, _ in outputs or ()] if insert.args.get("by_name") else names
        for (_, values), kind in zip(outputs or (), _target_types(scope, names), strict=False):
            convert_column([value for value in values if _needs_conversion(value, kind)], kind)

    def _assign_or_read(self, part: exp.Expr, scope: Scope) -> None:
        if isinstance(part, exp.OnConflict | exp.Whens | exp.When | exp.Update):
            for child in list(part.iter_expressions()):
                self._assign_or_read(child, scope)
        elif isinstance(part, exp.PropertyEQ | exp.EQ | exp.Insert) and part.expression:
            self._assign(part, scope)
        else:
            self.expressions(scope).value(part)

    def _assign(self, part: exp.Expr, scope: Scope) -> None:
        """Serves `a = 1`, `(a, b) = (1, 2)`, and the INSERT of a MERGE."""
        is_list = isinstance(part, exp.Insert) or isinstance(part.this, exp.Tuple)
        targets = (part.this.expressions if part.this else []) if is_list else [part.this]
        value = self.expressions(scope).value(part.expression)
        values = value.items if is_list and value.items is not None else [value]
        for each, kind in zip(values, _target_types(scope, [target.name for target in targets]), strict=False):
            _store(each, kind)

    def _define(self, parts: Sequence[exp.Expr], scope: Scope) -> None:
        """Serves the columns and constraints of CREATE TABLE, and the actions of ALTER TABLE."""
        columns = [(part.name, _column_type(part.kind)) for part in parts if isinstance(part, exp.ColumnDef)]
        scope.columns = None if scope.columns is None else [*scope.columns, *columns]
        expressions = self.expressions(scope)
        for part in list(parts):
            defaults = [each.this for each in part.find_all(exp.DefaultColumnConstraint)]
            if isinstance(part, exp.AlterColumn) and (new_type := part.args.get("dtype")):
                self._retype(part, _column_type(new_type), scope)
            elif isinstance(part, exp.ColumnDef | exp.AlterColumn):
                for default in filter(None, (*defaults, part.args.get("default"))):
                    _store(expressions.value(default), scope.type_of("", part.name) or OPAQUE)
                others = part.args.get("constraints") or ()
                expressions.values([each for each in others if not each.find(exp.DefaultColumnConstraint)])
            else:
                expressions.value(part)

    def _retype(self, action: exp.AlterColumn, kind: Type, scope: Scope) -> None:
        if using := action.args.get("using"):
            return _store(self.expressions(scope).value(using), kind)
        old = Value(exp.column(action.name, quoted=True), scope.type_of("", action.name) or OPAQUE)
        if _needs_conversion(old, kind):
            action.set("dtype", clause("$1 USING $2", action.args["dtype"], convert(old, kind).node))
        return None


def _column_type(written: exp.Expr | None) -> Type:
    kind = of_written(written_type(written))
    if kind.name == "bpchar" or (kind.name == "numeric" and not kind.digits):
        return OPAQUE
    return kind if kind.name == "numeric" else replace(kind, digits=None)


def _target_types(scope: Scope, names: Sequence[str]) -> list[Type]:
    """Returns the types of these columns of the table that is written to, or of all if none is named."""
    types = {fold(name): kind for name, kind in scope.sources[0].columns or ()}
    return [types.get(fold(name), OPAQUE) for name in names] or list(types.values())


def _store(value: Value, kind: Type) -> None:
    if _needs_conversion(value, kind):
        convert(value, kind).place()


def _needs_conversion(value: Value, kind: Type) -> bool:
    """Returns whether DuckDB would store another value in a column of this type than PostgreSQL does."""
    if kind.name in ("opaque", "record"):
        return False
    if value.type == UNKNOWN:
        return value.text is not None and not kind.is_a("text") and not (kind.is_stand_in and kind.name != "timestamp")
    is_text = kind.is_a("text") and not value.type.is_a("text", "int2", "int4", "int8", "opaque", "record")
    return is_text or (kind.is_a("numeric") and value.type.is_a(*FLOATS) and not kind.is_stand_in)
