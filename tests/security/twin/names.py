"""The names that a reader has seen in answers so far, and those that they can work out."""

import re
from types import SimpleNamespace

from policy.sql.duckdb_trees import GENERATED_PREFIX
from policy.sql.quoting import quote_identifier
from server.engine.share.share_catalog import macro_name

_WORD = re.compile(r"[A-Za-z_][\w$]{2,}")
_GENERATED = re.compile(re.escape(GENERATED_PREFIX) + r"\w+")

# What these name depends on the clock or on the process, so two servers need not agree on it.
_VOLATILE = re.compile(r"time|current_date|rota|pg_stat_activity", re.IGNORECASE)

# A catalog's listing is long, and its start would crowd out all other names.
_WORDS_PER_ANSWER = 6


class Names:
    def __init__(self, random, sources):
        self._random = random
        self._columns = {}
        self.words = ['"people"']
        macros = [("table", source.name) for source in sources if source.arguments] + [("scalar", "twice")]
        self.generated = [
            quote_identifier(macro_name(SimpleNamespace(kind=kind, schema="main", name=name))) for kind, name in macros
        ]
        ends = ("pin", "empty", f"private{random.randint(1, 9)}", f"input{random.randint(1, 6):03}", "pg_class")
        self.generated += [quote_identifier(GENERATED_PREFIX + end) for end in ends]

    def spellings_of_a_generated_name(self):
        """A check that looks at a statement's text must know them all."""
        name = self._random.choice(self.generated)
        bare = name.strip('"')
        escaped = "U&" + name.replace("$", "\\0024")
        return [name, name, name, bare, name.upper(), f"'{bare}'", f"$q${bare}$q$", escaped]

    def columns_of(self, source):
        """Quoted. None until an answer has shown them."""
        return self._columns.get(source)

    def learn(self, step, answer):
        columns = [column[0].decode() for column in answer.columns]
        if step.shows and columns:
            self._columns[step.shows] = [_as_template(name) for name in columns]
        messages = [field.decode() for error in answer.errors for field in error.values()]
        text = " ".join([*columns, *messages, *answer.notices, repr(answer.rows)])
        words = sorted({word for word in _WORD.findall(text) if not _VOLATILE.search(word)})
        _add(self.words, self._random.sample(words, min(len(words), _WORDS_PER_ANSWER)))
        _add(self.generated, _GENERATED.findall(text))


def _add(known, names):
    known.extend(quoted for quoted in map(_as_template, names) if quoted not in known)


def _as_template(name):
    """A brace could be taken for a hole."""
    return quote_identifier(name.replace("{", "("))
