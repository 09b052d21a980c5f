"""Tells from words alone which secure views a change of definitions can affect. It may find too many, but misses none.

That takes no parsing, so an owner's DDL costs little more for having hundreds of secure views.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from catalog.records import Policy
from policy.enforce import functions
from policy.lint.objects import Defined, ObjectKey
from policy.sql.definitions import Definitions, Key, Relation
from policy.sql.quoting import fold
from policy.sql.tokenizer import StatementText, TokenKind

ANYTHING = ""
"""This stands for a name that can matter without being written, and counts as mentioned everywhere."""

RELATIONS = " "
"""This is among the names of a statement that may add, change or remove a table or a view. No text mentions it."""

_WORD = re.compile(r"\w+")
_KINDS = ("table", "view", "macro", "function", "index", "sequence", "type", "schema", "trigger")


class Mentions:
    def __init__(self, definitions: Definitions) -> None:
        self._texts: defaultdict[str, list[str]] = defaultdict(list)
        for relation in definitions.relations:
            generated = (column.default or "" for column in relation.columns if column.is_generated)
            self._texts[_key(relation.name)] += (relation.query or "", *generated)
        for macro in definitions.macros:
            self._texts[_key(macro.name)] += (macro.definition, *(f"{p.type} {p.default}" for p in macro.parameters))

    def reached_from(self, sql: str) -> frozenset[str]:
        """Returns the words of a text, and of each definition that it may name, and so on."""
        found, waiting = {ANYTHING}, [sql, *self._texts.get(ANYTHING, ())]
        while waiting:
            new = set(_WORD.findall(fold(waiting.pop()))) - found
            found |= new
            waiting += (text for word in new for text in self._texts.get(word, ()))
        return frozenset(found)

    def is_read_by_a_mask(self, table: Key, policies: Iterable[Policy]) -> bool:
        """Such a table's values can show in any other relation that has the mask."""
        masks = (rule.expression or "" for policy in policies for rule in policy.rules if rule.action == "MASK")
        return is_mentioned(table[1], self.reached_from(" ".join(masks)))

    def texts_reached_from(self, sql: str) -> list[str]:
        """Returns the text of each definition that `reached_from` reads."""
        return [text for word in self.reached_from(sql) for text in self._texts.get(word, ())]


def is_mentioned(name: str, words: frozenset[str]) -> bool:
    """`words` are what `Mentions.reached_from` gave."""
    return _key(name) in words


def names_defined_by(statement: StatementText) -> frozenset[str]:
    """Returns the names of what a CREATE, an ALTER or a DROP can change."""
    tokens = statement.tokens
    words = [fold(token.value) for token in tokens]
    if words[0] != "create":
        names = (token.value for token in tokens if token.kind in (TokenKind.WORD, TokenKind.QUOTED_NAME))
        return frozenset({RELATIONS, *map(_key, names)}) | ({ANYTHING} if "cascade" in words else set())
    kind_at = next((index for index, word in enumerate(words) if word in _KINDS), len(words))
    at = kind_at + (4 if words[kind_at + 1 : kind_at + 4] == ["if", "not", "exists"] else 1)
    while words[at + 1 : at + 2] == ["."]:
        at += 2
    if at >= len(words):
        return frozenset({ANYTHING})
    if words[kind_at] in ("macro", "function"):
        return frozenset({_macro_key(words[at])})
    return frozenset({_key(words[at]), *[RELATIONS] * (words[kind_at] in ("table", "view"))})


def bearing_on(table: Key, policies: Sequence[Policy], objects: Sequence[tuple[ObjectKey, Defined]]) -> set[ObjectKey]:
    """Returns the objects that can affect how the table shows. `objects` may have several versions of each."""
    relations = tuple(each for _, each in objects if isinstance(each, Relation))
    macros = tuple(macro for _, each in objects if isinstance(each, tuple) for macro in each)
    mentions, name = Mentions(Definitions(relations=relations, macros=macros)), _key(table[1])
    if mentions.is_read_by_a_mask(table, policies):
        return {key for key, _ in objects}
    texts = [f"{view.name} {view.sql}" for policy in policies for view in policy.secure_views]
    texts += (rule.expression or "" for policy in policies for rule in policy.rules)
    views = {relation.name for relation in relations if relation.kind == "view"}
    texts += (view for view in views if name in mentions.reached_from(view))
    words = mentions.reached_from(" ".join([name, *texts]))
    words |= mentions.reached_from(" ".join(old for r in relations if _key(r.name) in words for old in r.former_names))
    return {key for key, _ in objects if key[0] in ("schema", "type") or _object_key(key) in words}


def names_changed(old: Definitions, new: Definitions) -> frozenset[str]:
    relations = _differing(old.relations_by_key, new.relations_by_key)
    others = (*relations, *_differing(old.types_by_key, new.types_by_key))
    macros = _differing(old.macros_by_key, new.macros_by_key)
    schemas = old.schemas_by_name.keys() ^ new.schemas_by_name.keys()
    return frozenset((*map(_key, (*others, *schemas)), *map(_macro_key, macros)))


def _differing(old: Mapping[tuple[str, str], object], new: Mapping[tuple[str, str], object]) -> Iterable[str]:
    return [key[1] for key in old.keys() | new.keys() if old.get(key) != new.get(key)]


def _object_key(key: ObjectKey) -> str:
    return _macro_key(key[2]) if key[0] == "macro" else _key(key[2])


def _key(name: str) -> str:
    return match[0] if (match := _WORD.search(fold(name))) else ANYTHING


def _macro_key(name: str) -> str:
    """Syntax such as EXTRACT calls a built-in without naming it, and a macro can take a built-in's name."""
    return ANYTHING if fold(name) in functions.ALLOWED else _key(name)
