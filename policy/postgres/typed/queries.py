"""Walks a statement's queries, and keeps track of the columns that each of its expressions can name."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from sqlglot import exp

from policy.postgres.surroundings import Surroundings
from policy.postgres.trees import called_name, clause, copied, refusal
from policy.postgres.typed.expressions import Expressions
from policy.postgres.typed.outputs import Outputs, columns_of, convert_column, unified, united
from policy.postgres.typed.scopes import Columns, Scope, Source, find_column
from policy.postgres.typed.types import (
    INT8,
    MAX_DIGITS,
    OPAQUE,
    ROUNDED,
    TEXT,
    Type,
    common_type,
    numeric,
    of_stored,
)
from policy.postgres.typed.values import Value
from policy.sql.quoting import fold, quote_identifier

_TABLE_FUNCTIONS = {"json_each": "json", "jsonb_each": "json", "json_each_text": "text", "jsonb_each_text": "text"}


@dataclass(frozen=True)
class Queries:
    surroundings: Surroundings

    def expressions(self, scope: Scope) -> Expressions:
        return Expressions(scope, self.surroundings, self.outputs)

    def columns(self, query: exp.Expr, outer: Scope) -> Columns:
        return columns_of(self.outputs(query, outer))

    def outputs(self, query: exp.Expr, outer: Scope, unifies: bool = True) -> Outputs:
        """Translates a query. If `unifies` is false, the caller gives each column of a VALUES or a UNION its type."""
        scope = self.with_ctes(query, outer)
        if isinstance(query, exp.Select):
            return self._select(query, scope)
        if isinstance(query, exp.SetOperation):
            sides = (
                self.outputs(side, scope, not isinstance(side, exp.SetOperation))
                for side in (query.this, query.expression)
            )
            outputs = united(*sides)
            outputs = None if query.args.get("by_name") else outputs
        elif isinstance(query, exp.Values):
            rows = [self.expressions(scope).values(row.expressions or [row]) for row in query.expressions]
            outputs = [(f"column{at}", list(values)) for at, values in enumerate(zip(*rows, strict=False), 1)]
        elif isinstance(query, exp.Subquery | exp.Paren):
            outputs = self.outputs(query.this, scope, unifies)
        else:
            self.expressions(Scope(scope, columns=None)).inside(query, "with_")
            return None
        if outputs and unifies and not isinstance(query, exp.Subquery | exp.Paren):
            outputs = [(name, unified(values)) for name, values in outputs]
        skipped = ("this", "expression", "expressions", "with_", "alias", "joins")
        self.expressions(Scope(scope, columns=columns_of(outputs))).inside(query, *skipped)
        return outputs

    def with_ctes(self, query: exp.Expr, outer: Scope) -> Scope:
        scope, ctes = Scope(outer), query.args.get("with_")
        for cte in ctes.expressions if ctes else ():
            body = cte.this.unnest()
            later = [each.alias for each in ctes.expressions[(cte.index or 0) + 1 :]] if ctes and ctes.recursive else []
            if any(_reads(body, name) for name in later):  # DuckDB would read a table of that name.
                raise refusal("reading a later query of WITH RECURSIVE", "Put that query first.")
            if cte.alias != fold(cte.alias) and self.surroundings.columns((cte.alias,)):
                raise refusal(f'the name "{cte.alias}" for a query, which differs only in case from a table\'s,')
            if ctes and ctes.recursive and isinstance(body, exp.Union) and _reads(body.expression, cte.alias):
                self._recursive(cte, body, scope)
            else:
                scope.ctes[fold(cte.alias)] = _renamed(self.columns(cte.this, scope), cte)
        return scope

    def _recursive(self, cte: exp.CTE, body: exp.Union, scope: Scope) -> None:
        """DuckDB gives each column the type of its first rows, so a `numeric` there needs room for the later ones."""
        name = fold(cte.alias)
        first = self.outputs(body.this, scope)
        columns = columns_of(first)
        scope.ctes[name] = _renamed(columns, cte)
        if first and columns and any(kind.is_a("numeric") for _, kind in columns):
            later = self.columns(copied(body.expression), scope) or columns
            for at, ((each, kind), (_, then)) in enumerate(zip(columns, later, strict=False)):
                if kind.is_a("numeric"):
                    wide = ROUNDED if then.places > kind.places else numeric(MAX_DIGITS, kind.places, kind.is_rounded)
                    columns[at] = (each, convert_column(first[at][1], wide)[0].type)
            scope.ctes[name] = _renamed(columns, cte)
        self.outputs(body.expression, scope)

    def _select(self, select: exp.Select, scope: Scope) -> Outputs:
        aliased = [item for item in select.expressions if isinstance(item, exp.Alias)]
        scope.aliases = {fold(item.alias) for item in aliased}
        if source := select.args.get("from_"):
            self.add_source(source.this, scope)
        self._join_all(select, scope)
        expressions = self.expressions(scope)
        outputs = self.items(select, scope)
        for key in (ordered.this for ordered in (select.args.get("order") or exp.Order()).expressions):
            if isinstance(key, exp.Column) and not key.table:
                find_column([(item.alias, OPAQUE) for item in aliased], key.name)  # It may refuse the name.
        for child in list(select.iter_expressions()):
            if child.arg_key in ("where", "having"):
                expressions.condition(child.this)
            elif child.arg_key not in ("expressions", "from_", "joins", "with_"):
                expressions.value(child)
        return outputs

    def items(self, select: exp.Expr, scope: Scope) -> Outputs:
        parts = [self._item(item, scope) for item in list(select.expressions)]
        return None if None in parts else [column for part in parts for column in part or ()]

    def _item(self, item: exp.Expr, scope: Scope) -> Outputs:
        star = item.this if isinstance(item, exp.Column) else item
        if isinstance(star, exp.Star) and not any(star.args.values()):
            source = scope.source(item.text("table")) if star is not item else None
            columns = _merged_first(star, scope) if star is item else source.columns if source else None
            if source and source.has_ordinality and columns:  # DuckDB takes such a table's name for ambiguous here.
                item.replace(clause(", ".join(quote_identifier(source.name, name) for name, _ in columns)))
            table = source.name if source else None
            values = (Value(exp.column(name, table, quoted=True), kind, star=item) for name, kind in columns or ())
            return None if columns is None else [(value.node.name, [value]) for value in values]
        name = item.alias_or_name if isinstance(item, exp.Alias | exp.Column) else "?column?"
        value = self.expressions(scope).value(item.this if isinstance(item, exp.Alias) else item)
        calls = {called_name(call) for call in item.find_all(exp.Anonymous)}
        may_expand = item.is_star or item.find(exp.Columns) or "columns" in calls
        return None if may_expand or ("unnest" in calls and value.type == OPAQUE) else [(name, [value])]

    def add_source(self, source: exp.Expr, scope: Scope) -> None:
        """Adds a table, a subquery or a function of a FROM clause to the scope."""
        if isinstance(source, exp.Subquery) and _is_join(source):
            inner = Scope(scope)
            self.add_source(source.this, inner)
            scope.merged = inner.merged
            columns = _renamed(inner.columns, source)
            scope.sources += [Source(source.alias, columns)] if source.alias else inner.sources
        else:
            columns = _renamed(self._source_columns(source, scope), source)
            scope.sources.append(
                Source(
                    source.alias_or_name or getattr(source.this, "alias", ""),
                    columns,
                    bool(source.args.get("ordinality")),
                )
            )
        if source.args.get("pivots"):
            columns, scope.sources[-1] = None, Source(scope.sources[-1].name, None)
            self.expressions(Scope(scope, columns=None)).values(source.args["pivots"])
        scope.columns = None if None in (columns, scope.columns) else [*(scope.columns or ()), *(columns or ())]
        self._join_all(source, scope)

    def _source_columns(self, source: exp.Expr, scope: Scope) -> Columns:
        inner = source.this
        if isinstance(source, exp.Lateral) and isinstance(inner, exp.Query):
            return _renamed(self.columns(inner, scope), inner)
        if not isinstance(source, exp.Table | exp.Lateral):
            return self.columns(source, scope)
        if inner is None:
            raise refusal("ROWS FROM", "Write unnest(a, b), or join the functions WITH ORDINALITY.")
        if isinstance(inner, exp.Identifier):
            return self.table_columns(source, scope)
        name, value = called_name(inner), self.expressions(scope).value(inner)
        if name in _TABLE_FUNCTIONS:
            columns = [("key", TEXT), ("value", Type(_TABLE_FUNCTIONS[name]))]
        elif value.type == OPAQUE:
            return None
        else:
            columns = [(name, value.type)]
        return [*columns, ("ordinality", INT8)] if source.args.get("ordinality") else columns

    def table_columns(self, table: exp.Expr, scope: Scope) -> Columns:
        path = tuple(part.name for part in table.parts)  # type: ignore[attr-defined]
        for each in scope.outwards() if len(path) == 1 else ():
            if fold(path[0]) in each.ctes:
                return each.ctes[fold(path[0])]
        columns = self.surroundings.columns(path)
        return None if columns is None else [(column.name, of_stored(column.type)) for column in columns]

    def _join_all(self, holder: exp.Expr, scope: Scope) -> None:
        for join in holder.args.get("joins") or ():
            before, count = scope.columns, len(scope.sources)
            self.add_source(join.this, scope)
            for at, source in enumerate(scope.sources):
                if join.side in ("FULL", "RIGHT" if at < count else "LEFT"):
                    scope.sources[at] = replace(source, may_be_missing=True)
            if before is not None and scope.columns is not None:
                _join(join, scope, before, scope.columns[len(before) :])
            if condition := join.args.get("on"):
                self.expressions(scope).condition(condition)


def _reads(query: exp.Expr, name: str) -> bool:
    return any(fold(table.name) == fold(name) and not table.db for table in query.find_all(exp.Table))


def _is_join(source: exp.Expr) -> bool:
    """Returns whether parentheses in FROM hold a join, and not a query."""
    inner = source.this
    return isinstance(inner, exp.Table) or (
        isinstance(inner, exp.Subquery) and (bool(inner.args.get("joins")) or _is_join(inner))
    )


def _renamed(columns: Columns, source: exp.Expr) -> Columns:
    names = source.alias_column_names
    return columns and [(names[at] if at < len(names) else name, kind) for at, (name, kind) in enumerate(columns)]


def _join(join: exp.Join, scope: Scope, left: Sequence[tuple[str, Type]], right: Sequence[tuple[str, Type]]) -> None:
    others = {fold(name): kind for name, kind in right}
    merged = [fold(column.name) for column in join.args.get("using") or ()]
    merged += [fold(name) for name, _ in left if fold(name) in others and join.method == "NATURAL"]
    scope.merged = list(dict.fromkeys([*merged, *scope.merged]))
    scope.has_commas |= not any(value for key, value in join.args.items() if key != "this")
    scope.columns = [
        (n, _merged(join, kind, others.get(fold(n), kind)) if fold(n) in merged else kind) for n, kind in left
    ]
    if join.kind not in ("SEMI", "ANTI"):
        scope.columns += [(name, kind) for name, kind in right if fold(name) not in merged]


def _merged_first(star: exp.Star, scope: Scope) -> Columns:
    """PostgreSQL's `*` starts with the columns that USING merges. DuckDB leaves them where the left side has them."""
    names, columns = scope.merged, scope.columns or ()
    if [fold(name) for name, _ in columns[: len(names)]] == names or scope.columns is None:
        return scope.columns
    if scope.has_commas:
        raise refusal("* over a join with USING and a comma", "Name the columns.")
    quoted = ", ".join(map(quote_identifier, names))
    star.replace(clause(f"{quoted}, * EXCLUDE ({quoted})"))
    return sorted(columns, key=lambda column: names.index(fold(column[0])) if fold(column[0]) in names else len(names))


def _merged(join: exp.Join, left: Type, right: Type) -> Type:
    names = {left.name, right.name}
    # For a FULL JOIN, DuckDB would drop places to keep 38 digits.
    is_too_wide = max(left.whole_digits, right.whole_digits) + max(left.places, right.places) > MAX_DIGITS
    is_unlike = "float4" in names or (join.side == "FULL" and "numeric" in names and is_too_wide)
    if "bpchar" in names or (is_unlike and left != right and OPAQUE not in (left, right)):
        raise refusal(f"USING on a {left.name} and a {right.name}", "Write the condition with ON.")
    return left if left == right else replace(common_type([left, right]), is_stand_in=True)
