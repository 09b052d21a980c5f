"""Records what a compilation looked up in a source's definitions, so that it is repeated only if an answer changes."""

from collections.abc import Iterator, Mapping
from typing import Any

from policy.sql.definitions import Definitions

_INDEXES = ("schemas_by_name", "relations_by_key", "macros_by_key", "types_by_key")


class Lookups:
    """A name that was not found counts too, since a new object of that name could change what the body means."""

    def __init__(self, source: Definitions) -> None:
        self._answers: dict[str, dict[Any, object]] = {name: {} for name in _INDEXES}
        self.definitions = Definitions()
        """Stands in for `source`. It lists nothing, so a lookup is the only way to depend on it."""
        vars(self.definitions).update({name: _Index(getattr(source, name), self._answers[name]) for name in _INDEXES})

    def close(self) -> None:
        """Lets go of the source, which may be large."""
        del self.definitions

    def hold_in(self, now: Definitions) -> bool:
        pairs = ((getattr(now, name), answers) for name, answers in self._answers.items())
        return all(index.get(key) == answer for index, answers in pairs for key, answer in answers.items())


class _Index(Mapping[Any, Any]):
    def __init__(self, index: Mapping[Any, Any], answers: dict[Any, object]) -> None:
        self._index, self._answers = index, answers

    def __getitem__(self, key: Any) -> Any:
        self._answers[key] = self._index.get(key)
        return self._index[key]

    def __iter__(self) -> Iterator[Any]:
        raise NotImplementedError("a listing would depend on every definition")

    def __len__(self) -> int:
        raise NotImplementedError("a count would depend on every definition")
