"""Rewrites a regular expression of PostgreSQL's for RE2, which DuckDB uses, or refuses it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from catalog.errors import SqlState, StatementError
from policy.postgres.trees import refusal

_ALPHA = r"\pL\p{Nl}"
_SPACE = r"\s\v\x{85}\x{1680}\x{2000}-\x{2006}\x{2008}-\x{200a}\x{2028}\x{2029}\x{205f}\x{3000}"
# RE2's own classes have only ASCII.
_CLASSES: Mapping[str, str] = {
    "alpha": _ALPHA,
    "alnum": _ALPHA + r"\p{Nd}",
    "word": _ALPHA + r"\p{Nd}_",
    "upper": r"\p{Lu}",
    "lower": r"\p{Ll}",
    "space": _SPACE,
    "punct": r"\pP\pS\pM\x{a0}",
    **{name: f"[:{name}:]" for name in ("digit", "xdigit", "blank", "ascii")},
}
_CLASS_ESCAPES = {"d": "digit", "s": "space", "w": "word"}
_CHARACTERS = {"a": "\a", "b": "\b", "B": "\\", "e": "\x1b", "f": "\f", "n": "\n", "r": "\r", "t": "\t", "v": "\v"}
_ANCHORS = {"A": r"\A", "Z": r"\z", "y": r"\b", "Y": r"\B"}
_ESCAPE = r"\\(?:u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|x[0-9a-fA-F]+|.)"
_TOKEN = re.compile(
    rf"{_ESCAPE}|\[\^?\]?(?:\[:\w+:\]|\\.|[^\]\\])*+\]?|\(\?<?.|(?:[*+?]|\{{\d+(?:,\d*)?\}})\??|.", re.S
)
_IN_BRACKETS = re.compile(rf"\[[:.=][^\]]*\]?|{_ESCAPE}|.", re.DOTALL)
_PLAIN_CHOICE = re.compile(r"(?:^|(?<=\()|(?<=\(\?:))(?<!\\\()[\w ]+(?:\|[\w ]+)+(?=\)|$)")


@dataclass(frozen=True)
class Regex:
    pattern: str
    group_count: int
    is_global: bool
    may_be_empty: bool
    has_word_edge: bool
    """RE2 finds a word's edge only among ASCII letters."""


def read_regex(pattern: str, flags: str = "") -> Regex:
    if embedded := re.match(r"\(\?([a-z]+)\)", pattern):
        pattern, flags = pattern[embedded.end() :], flags + embedded[1]
    if unknown := set(flags) - set("cgimnqs"):
        raise refusal(f'the regular expression option "{min(unknown)}"')
    by_line = max(map(flags.rfind, "mn")) > flags.rfind("s")
    ignores_case = flags.rfind("i") > flags.rfind("c")
    if "q" in flags or pattern.startswith("***="):
        pattern = re.sub(r"[^\w\s]", r"\\\g<0>", pattern if "q" in flags else pattern[4:], flags=re.ASCII)
    # PostgreSQL takes the longest alternative that matches, and RE2 the first.
    pattern = _PLAIN_CHOICE.sub(lambda choice: "|".join(sorted(choice[0].split("|"), key=len)[::-1]), pattern)
    tokens = _TOKEN.findall(pattern)
    parts = [_token(token, tokens, at, by_line, ignores_case) for at, token in enumerate(tokens)]
    options = "i" * ignores_case + ("m" if by_line else "s" * ("." in tokens))
    return Regex(
        f"(?{options})" * bool(options) + "".join(parts),
        tokens.count("("),
        "g" in flags,
        _may_be_empty(tokens),
        not {r"\b", r"\B"}.isdisjoint(parts),
    )


def _token(token: str, tokens: list[str], at: int, by_line: bool, ignores_case: bool) -> str:
    if token.startswith("(?") and token != "(?:":
        raise refusal("looking ahead or behind in a regular expression")
    if token.startswith("[") and token.endswith("]"):
        is_negated = token[1] == "^"
        inside = (_in_brackets(part, ignores_case) for part in _IN_BRACKETS.findall(token[1 + is_negated : -1]))
        return "[" + "^" * is_negated + "".join(inside) + r"\n" * (is_negated and by_line) + "]"
    if not token.startswith("\\") or len(token) == 1:
        return token
    if token[1].lower() in _CLASS_ESCAPES:
        return f"[{'^' * token[1].isupper()}{_CLASSES[_CLASS_ESCAPES[token[1].lower()]]}]"
    beside = tokens[at + 1 : at + 3] if token == r"\m" else tokens[at - 1 : at] if token == r"\M" else []
    if beside and (beside[0].isalnum() or beside[0] in (r"\w", r"\d")) and "".join(beside[1:]) not in ("*", "?"):
        return r"\b"
    return _ANCHORS.get(token[1:]) or _character(token)


def _in_brackets(part: str, ignores_case: bool) -> str:
    name = part[2:-2] if part.startswith("[:") else _CLASS_ESCAPES.get(part[1:], "")
    if name in _CLASSES:
        return _CLASSES["alpha" if ignores_case and name in ("upper", "lower") else name]
    if len(part) > 1 and part[0] == "[":
        raise refusal(f"{part} in a regular expression")
    return _character(part) if len(part) > 1 else part if part not in "[]" else f"\\{part}"


def _character(escape: str) -> str:
    if escape[1] in "uUx" and len(escape) > 2:
        return rf"\x{{{escape[2:]}}}"
    if escape[1] not in _CHARACTERS and escape[1].isascii() and escape[1].isalnum():
        raise refusal(f"{escape} in a regular expression")
    return rf"\x{{{ord(_CHARACTERS.get(escape[1], escape[1])):x}}}"


def _may_be_empty(tokens: list[str]) -> bool:
    """Returns whether the expression can match no characters at all."""
    # For each open group, this holds its alternatives so far, and for each of those whether each atom can be empty.
    groups: list[list[list[bool]]] = [[[]]]
    for token in tokens:
        atoms = groups[-1][-1]
        if token in ("(", "(?:"):
            groups.append([[]])
        elif token == ")" and len(groups) > 1:
            closed = groups.pop()
            groups[-1][-1].append(any(map(all, closed)))
        elif token == "|":
            groups[-1].append([])
        elif re.match(r"[*+?]|\{\d", token):
            if not atoms:
                message = "invalid regular expression: quantifier operand invalid"
                raise StatementError(SqlState.INVALID_PARAMETER_VALUE, message)
            atoms[-1] |= re.match(r"[*?]|\{0+\D", token) is not None
        else:
            atoms.append(re.fullmatch(r"[$^]|\\[AZmMyY]", token) is not None)
    return any(map(all, groups[0]))


def similar_as_regex(pattern: str, escape: str) -> str:
    """Returns the regular expression that a pattern of SIMILAR TO stands for. An escaped `"` marks a part of it."""
    if len(escape) > 1:
        raise StatementError(SqlState.INVALID_PARAMETER_VALUE, "invalid escape string")
    marks = iter(["){1,1}?(", "){1,1}(?:"])
    plain = {"%": ".*", "_": ".", "(": "(?:", **{each: f"\\{each}" for each in ".^$\\"}}

    def token(match: re.Match[str]) -> str:
        if escape and match[0][0] == escape:
            return next(marks, "(?") if match[0][1:] == '"' else f"\\{match[0][1:]}" * (len(match[0]) > 1)
        return plain.get(match[0], match[0])

    escaped = f"{re.escape(escape)}.?|" if escape else ""
    return "^(?:" + re.sub(rf"{escaped}\[\^?\]?(?:\[:\w+:\]|[^\]])*+\]?|.", token, pattern, flags=re.DOTALL) + ")$"
