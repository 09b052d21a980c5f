"""Keeps pandas out of the server. Arrow and DuckDB import it wherever it is installed, just to recognise its types."""

import sys


class _NoPandas:
    @staticmethod
    def find_spec(name: str, *_: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError("duckshare does not use pandas", name=name)


def hide_pandas() -> None:
    sys.meta_path.insert(0, _NoPandas)
