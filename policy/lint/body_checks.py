"""The checks of one secure view's text."""

from collections.abc import Collection, Iterator
from dataclasses import replace

from policy.authoring.share_scripts import replace_secure_view
from policy.lint.finding import Finding
from policy.lint.scopes import Output
from policy.lint.survey import Body, Survey
from policy.sql.duckdb_trees import Node, called_name, children, expression, is_a, walk
from policy.sql.quoting import fold, quote_identifier

_HASHES = ("hash", "md5", "md5_number", "md5_number_lower", "md5_number_upper", "sha1", "sha256")
_PARTIAL_FUNCTIONS = frozenset(
    (
        *("chr", "decode", "error", "from_base64", "from_hex", "from_json_strict", "json_transform_strict", "ln"),
        *("log", "log10", "log2", "make_date", "make_timestamp", "sqrt", "strptime", "unhex", "url_decode"),
    )
)
_JOINERS = ("||", "concat", "concat_ws", "format", "printf", *_HASHES)
_TEXT_TYPES = ("varchar", "text", "string", "bpchar", "char")
_WIDE_TYPES = ("bigint", "hugeint", "double", "date", "timestamp", "timestamptz", "boolean")
_ROLE_FUNCTIONS = ("is_role_in_session", "session_roles")


def select_star(survey: Survey, body: Body) -> Iterator[Finding]:
    written = survey.maker.parse(body.view.sql)
    if not any(is_a(part, "STAR") for item in _outermost_items(written) for part in _outside_subqueries(item)):
        return
    fix = None
    if len(items := written.get("select_list", ())) == 1 and not (
        items[0].get("replace_list", True) or items[0]["rename_list"]
    ):
        table = [items[0]["relation_name"]] if items[0]["relation_name"] else []
        written["select_list"] = [expression(survey.maker, quote_identifier(*table, c)) for c in body.view.columns]
        fix = replace_secure_view(survey.share_name, replace(body.view, sql=survey.maker.render(written)))
    message = f"{body.label} selects *, so saving it again will share every column that was added meanwhile"
    yield Finding("warning", "select_star", body.label, message, fix)


def negated_role(body: Body) -> Iterator[Finding]:
    if _negates_a_role(body.tree, is_negated=False):
        message = f"{body.subject} tests for the lack of a role, which a new user or a mistyped role passes"
        yield Finding("warning", "negated_role", body.label, message)


def unknown_roles(body: Body, roles: Collection[str]) -> Iterator[Finding]:
    for node in walk(body.tree):
        arguments = [argument["expression"] for argument in node.get("arguments", ())]
        ignores_case = called_name(node) == "is_role_in_session"
        if ignores_case or any(called_name(argument) == "session_roles" for argument in arguments):
            for name in (name for argument in arguments for name in _strings_in(argument)):
                if (name.lower() if ignores_case else name) not in roles:
                    message = f'{body.subject} tests for the role "{name}", which does not exist'
                    yield Finding("warning", "unknown_role", body.label, message)


def weak_masks(survey: Survey, body: Body) -> Iterator[Finding]:
    outputs = {fold(output.name): output for output in body.lineage.outputs}
    masks = [(i["alias"], i) for i in _outermost_items(body.tree)]
    masks += [(e["key"], e["value"]) for _, item in masks if is_a(item, "STAR") for e in item["replace_list"]]
    for name, mask in masks:
        if (output := outputs.get(fold(name))) is None or not output.sources:
            continue
        label = body.label if body.is_rule else f"{body.label}.{name}"
        mask_of = f"the mask of {body.subject if body.is_rule else label}"
        if cause := _way_to_fail(mask, _reads_text(survey, output)):
            message = f"{mask_of} uses {cause}, so one bad value fails each query that reads it; use TRY()"
            yield Finding("warning", "fallible_mask", label, message)
        if any(called_name(part) in _HASHES and not _is_salted(part) for part in walk(mask)):
            message = f"{mask_of} is a hash with no secret in it, so a reader can test guesses against it"
            yield Finding("warning", "guessable_mask", label, message)


def _outermost_items(query: Node) -> Iterator[Node]:
    yield from query.get("select_list", ())
    for operand in query.get("children", ()):
        yield from _outermost_items(operand)


def _outside_subqueries(node: Node) -> Iterator[Node]:
    yield node
    for child in () if is_a(node, "SUBQUERY") else children(node):
        yield from _outside_subqueries(child)


def _negates_a_role(node: Node, is_negated: bool) -> bool:
    if called_name(node) in _ROLE_FUNCTIONS:
        return is_negated
    flips = node.get("type") in ("OPERATOR_NOT", "COMPARE_NOT_IN")
    if is_a(node, "COMPARISON"):
        truths = [part["literal"].get("text") for side in children(node) for part in _constants_in(side)]
        is_unequal = node["type"] in ("COMPARE_NOTEQUAL", "COMPARE_DISTINCT_FROM")
        flips = is_unequal != any(str(truth).lower() in ("f", "false") for truth in truths)
    return any(_negates_a_role(child, is_negated != flips) for child in children(node))


def _constants_in(node: Node) -> list[Node]:
    return _constants_in(node["child"]) if is_a(node, "CAST") else [node] if is_a(node, "CONSTANT") else []


def _strings_in(node: Node) -> list[str]:
    if called_name(node) == "list_value":
        return [name for argument in node["arguments"] for name in _strings_in(argument["expression"])]
    return [constant["literal"]["text"] for constant in _constants_in(node) if constant["literal"]["kind"] == "STRING"]


def _reads_text(survey: Survey, output: Output) -> bool:
    relations = survey.source.definitions.relations_by_key
    types = (c.type for table, name in output.sources for c in relations[table].columns if fold(c.name) == name)
    return any(column_type.startswith(("VARCHAR", "JSON")) for column_type in types)


def _way_to_fail(node: Node, reads_text: bool) -> str | None:
    if node.get("type") == "OPERATOR_TRY" or not any(is_a(part, "COLUMN_REF") for part in walk(node)):
        return None
    if is_a(node, "CAST") and not node["try_cast"]:
        target = fold(node["type_expr"]["type_name"])
        if target not in _TEXT_TYPES and (reads_text or target not in _WIDE_TYPES):
            return f"a cast to {target.upper()}"
    if (name := called_name(node)) in _PARTIAL_FUNCTIONS:
        return f"{name}()"
    return next(filter(None, (_way_to_fail(child, reads_text) for child in children(node))), None)


def _is_salted(call: Node) -> bool:
    """Returns whether a hash has a secret: a subquery, or a joined literal that is too long to be a separator."""
    parts = list(walk(call))
    joined = (
        argument["expression"] for part in parts if called_name(part) in _JOINERS for argument in part["arguments"]
    )
    has_secret = any(len(text) > 3 for operand in joined for text in _strings_in(operand))
    return has_secret or any(is_a(part, "SUBQUERY") for part in parts)
