"""What only a bound plan can tell of a body, read from `json_serialize_plan` before any optimizer has run."""

from policy.sql.duckdb_trees import Node, children, walk

_INTEGERS = ("TINYINT", "SMALLINT", "INTEGER", "BIGINT", "HUGEINT")
_ZONED_FUNCTIONS = ("age", "current_date", "current_localtime", "current_localtimestamp", "today")
_ZONELESS_FUNCTIONS = ("now", "get_current_timestamp", "transaction_timestamp", "min", "max", "count", "first")
_ABOVE_THE_FILTERS = ("PROJECTION", "AGGREGATE_AND_GROUP_BY", "DISTINCT", "ORDER_BY", "UNION", "WINDOW", "UNNEST")


def casts_hidden_rows(plan: Node) -> bool:
    """Whether a cast that may fail runs outside TRY, at or below the last filter."""
    if "type" not in plan:
        return any(map(casts_hidden_rows, plan["plans"]))
    if plan["type"].removeprefix("LOGICAL_") in _ABOVE_THE_FILTERS:
        return any(map(casts_hidden_rows, plan["children"]))
    return _has_unguarded_cast(plan)


def depends_on_time_zone(plan: Node) -> bool:
    """Errs towards yes. Passing on a TIMESTAMPTZ, or comparing two, is the same in every zone."""
    for node in walk(plan):
        if "qname" not in node or "expression_class" not in node or node["type"].startswith("COMPARE_"):
            continue
        name = node["qname"]["path"][-1]
        types = (part.get("return_type", part) for part in (node, *node["children"]))
        if name in _ZONED_FUNCTIONS or (name not in _ZONELESS_FUNCTIONS and any(map(_is_zoned, types))):
            return True
    return False


def collations(plan: Node) -> list[str | None]:
    """Of each result column of a plain SELECT. DuckDB leaves them out of a type's text."""
    node = plan["plans"][0]
    while node["type"] != "LOGICAL_PROJECTION":
        node = node["children"][0]
    return [(item["return_type"].get("type_info") or {}).get("collation") or None for item in node["expressions"]]


def _is_zoned(logical_type: Node) -> bool:
    """A VARIANT may hold a TIMESTAMPTZ."""
    return any(word in str(part.get("id")) for part in walk(logical_type) for word in ("TIME ZONE", "TZ", "VARIANT"))


def _has_unguarded_cast(node: Node) -> bool:
    if node.get("type") == "OPERATOR_TRY":
        return False
    if node.get("type") == "OPERATOR_CAST" and not node["function_data"]["try_cast"]:
        operand = node["children"][0]
        reads_rows = any("_REF" in part.get("expression_class", "") for part in walk(operand))
        if reads_rows and not _always_fits(operand.get("return_type", {"id": None}), node["return_type"]):
            return True
    return any(map(_has_unguarded_cast, children(node)))


def _always_fits(source: Node, target: Node) -> bool:
    old, new = source["id"], target["id"]
    if source == target or (new == "VARCHAR" and not (target.get("type_info") or {}).get("alias")):
        return True
    if new == "DOUBLE":
        return old in (*_INTEGERS, "FLOAT", "DECIMAL")
    return old in _INTEGERS and new in _INTEGERS and _INTEGERS.index(old) <= _INTEGERS.index(new)
