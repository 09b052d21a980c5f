"""Puts an alias without quotes in lower case. pgAdmin selects `attnum AS OID`, and reads the column `oid`."""

from sqlglot import exp

from policy.sql.quoting import fold


def fold_aliases(tree: exp.Expr) -> None:
    for item in tree.find_all(exp.Alias):
        if isinstance(name := item.args.get("alias"), exp.Identifier) and not name.quoted:
            name.set("this", fold(name.name))
