r"""In PostgreSQL's regular expressions a dot matches a newline, `\y` is a word's edge, and `\&` is the whole match."""

import re

from sqlglot import exp

from policy.postgres.trees import called_name

_TAKING_PATTERNS = frozenset(
    {"regexp_replace", "regexp_like", "regexp_count", "regexp_substr", "regexp_split_to_array", "regexp_split_to_table"}
)
_ESCAPE = re.compile(r"\\.", re.DOTALL)
_IN_PATTERNS = {r"\y": r"\b", r"\Y": r"\B", r"\Z": r"\z"}


def read_regexes(tree: exp.Expr) -> None:
    for match in tree.find_all(exp.RegexpLike, exp.RegexpILike):
        _read_pattern(match.expression)
    for node in tree.find_all(exp.Anonymous):
        name, arguments = called_name(node), node.expressions
        if name in _TAKING_PATTERNS and len(arguments) > 1:
            _read_pattern(arguments[1])
        if name == "regexp_replace" and len(arguments) > 2 and arguments[2].is_string:
            arguments[2].set("this", _ESCAPE.sub(lambda escape: escape[0].replace("&", "0"), arguments[2].name))


def _read_pattern(pattern: exp.Expr) -> None:
    if pattern.is_string:
        text = _ESCAPE.sub(lambda escape: _IN_PATTERNS.get(escape[0], escape[0]), pattern.name)
        pattern.set("this", f"(?s){text}" if "." in _ESCAPE.sub("", text) else text)
