"""The operators and functions that take a regular expression."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from policy.postgres.regex_input import Regex, read_regex, similar_as_regex
from policy.postgres.trees import refusal
from policy.postgres.typed.types import BOOL, INT4, TEXT
from policy.postgres.typed.values import Builder, Call, Value, fill, string

_TEXTS = TEXT.with_dimensions(1)
_CONSTANT_HINT = "Write it as a literal or a parameter."
# A pattern from a column cannot be rewritten, so it may hold only what both sides read alike.
_FROM_COLUMN = (
    r"CASE WHEN regexp_matches($1, '\\[^dD[:punct:]]|\[[:.=]|\(\?[^:]|^\*')"
    """ THEN error('the regular expression "' || $1 || '" must be a constant here') ELSE '(?sFLAGS)' || $1 END"""
)
_ONLY_ASCII = (
    r"CASE WHEN regexp_matches($1, '[^\PL\x00-\x7f]')"
    " THEN error('the edge of a word can be found only in ASCII text') ELSE $1 END"
)


@dataclass(frozen=True)
class _Search:
    string: Value
    pattern: Value
    regex: Regex | None
    """It is None for a pattern that only the rows tell."""
    is_global: bool

    def group_count(self, name: str) -> int:
        if self.regex is None and not self.pattern.parameter and not self.pattern.is_null:
            raise refusal(f"{name} with a pattern from a column", _CONSTANT_HINT)
        return self.regex.group_count if self.regex else 0

    def refuse_empty_matches(self, name: str) -> None:
        """After a match, PostgreSQL and RE2 differ on whether an empty one may follow."""
        if self.regex and self.regex.may_be_empty:
            raise refusal(f"{name} with a pattern that can match an empty string", "Write + in place of *.")


def _search(arguments: Sequence[Value], more_flags: str = "") -> _Search:
    text, pattern, *flags = arguments
    known = flags[0].known_text() if flags else ""
    if known is None and not flags[0].parameter:
        raise refusal("a regular expression's flags from a column", _CONSTANT_HINT)
    letters, source = (known or "") + more_flags, pattern.known_text()
    if source is None:
        if set(letters) - set("gi"):
            raise refusal("these flags with a pattern from a column", _CONSTANT_HINT)
        checked = fill(_FROM_COLUMN.replace("FLAGS", "i" * ("i" in letters)), TEXT, pattern)
        return _Search(text, Value(checked.node, TEXT, None, pattern.is_null, pattern.parameter), None, "g" in letters)
    regex = read_regex(source, letters)
    text = fill(_ONLY_ASCII, TEXT, text) if regex.has_word_edge else text
    return _Search(text, string(regex.pattern), regex, regex.is_global)


def _matches(call: Call) -> Value:
    """Serves `~` and its kin, and `regexp_like`."""
    text, pattern, *flags = call.arguments
    if re.search(r"\\[mMyY]", source := pattern.known_text() or "") and not re.search(r"[^ -^`-~]|\[:|\\[uUx]", source):
        # To such a pattern, an underscore is what any other letter is: a part of a word that it does not name.
        text = fill(r"regexp_replace($1, '[^\PL\x00-\x7f]', '_', 'g')", TEXT, text)
    search = _search([text, pattern, *flags], "i" * call.name.endswith("*"))
    return fill("NOT " * call.name.startswith("!") + "regexp_matches($1, $2)", BOOL, search.string, search.pattern)


def _similar(call: Call) -> Value:
    """Serves SIMILAR TO, and `substring` with such a pattern."""
    text, *parts = call.arguments
    known = [part.known_text() for part in parts] + ["\\"]
    negation = "NOT " * call.name.startswith("NOT")
    if known[0] is None or known[1] is None:
        if call.name == "substring":
            raise refusal("substring with a SIMILAR pattern from a column", _CONSTANT_HINT)
        regex = fill(f"similar_to_escape({'$1, $2' if parts[1:] else '$1'})", TEXT, *parts)
        return fill(f"{negation}regexp_matches($1, $2)", BOOL, text, regex)
    pattern = similar_as_regex(known[0], known[1])
    if call.name == "substring":
        before, mark, after = pattern.partition("){1,1}?(")  # The part before the mark matches as little as it can.
        lazy = re.sub(r"(?<!\\)([*+])(?!\?)", r"\1?", before) if mark else before
        return _first(Call(call.name, [text, string(lazy + mark + after)], call.aggregate))
    search = _search([text, string(pattern)])
    return fill(f"{negation}regexp_matches($1, $2)", BOOL, search.string, search.pattern)


def _first(call: Call) -> Value:
    """Serves `substring`, which gives the first group if there is one, and `regexp_substr`."""
    search = _search(call.arguments)
    if search.regex is None and call.name == "substring":
        return fill("postgres_substring_by_pattern($1, $2)", TEXT, search.string, search.pattern)
    group = min(1, search.group_count(call.name)) if call.name == "substring" else 0
    return fill(f"regexp_extract_all($1, $2, {group})[1]", TEXT, search.string, search.pattern)


def _groups(call: Call) -> Value:
    """Serves `regexp_match`, and `regexp_matches`, which gives a row for each match."""
    search = _search(call.arguments)
    groups = range(1, search.group_count(call.name) + 1) or [0]
    match = "[" + ", ".join(f'regexp_extract_all($1, $2, {group})["n$"]' for group in groups) + "]"
    count = "len(regexp_extract_all($1, $2))"
    if search.is_global:
        search.refuse_empty_matches(call.name)
    text = (
        f'list_transform(generate_series(1, {count if search.is_global else f"sign({count})"}), lambda "n$": {match})'
    )
    matches = fill(text, TEXT.with_dimensions(2), search.string, search.pattern)
    return matches if call.name == "regexp_matches" else fill("$1[1]", _TEXTS, matches)


def _count(call: Call) -> Value:
    search = _search(call.arguments)
    search.refuse_empty_matches(call.name)
    return fill("CAST(len(regexp_extract_all($1, $2)) AS INTEGER)", INT4, search.string, search.pattern)


def _replace(call: Call) -> Value:
    text, pattern, replacement, *flags = call.arguments
    search, known = _search([text, pattern, *flags]), replacement.known_text()
    if search.is_global and known != "":
        search.refuse_empty_matches("a global regexp_replace")

    def escape(match: re.Match[str]) -> str:
        if match[1] and match[1] in "123456789":
            return match[0] if search.regex is None or int(match[1]) <= search.regex.group_count else ""
        return {"&": "\\0", "\\": "\\\\"}.get(match[1], "\\" + match[0])

    if known is None:
        problem = "error('a replacement with a backslash must be a constant here')"
        replacement = fill(f"CASE WHEN contains($1, '\\') THEN {problem} ELSE $1 END", TEXT, replacement)
    else:
        replacement = string(re.sub(r"\\(.?)", escape, known, flags=re.DOTALL))
    options = ", 'g'" * search.is_global
    return fill(f"regexp_replace($1, $2, $3{options})", TEXT, search.string, search.pattern, replacement)


def _split(call: Call) -> Value:
    search = _search(call.arguments)
    if search.regex is None:
        search.group_count(call.name)
    elif search.regex.pattern:
        search.refuse_empty_matches(call.name)
    text = "CASE WHEN $2 IS NOT NULL THEN regexp_split_to_array($1, $2) END"
    return fill(text, _TEXTS, search.string, search.pattern)


BUILDERS: Mapping[str, Builder] = {
    "matches": _matches,
    "similar": _similar,
    "first_match": _first,
    "groups": _groups,
    "count_matches": _count,
    "replace_matches": _replace,
    "split": _split,
}
