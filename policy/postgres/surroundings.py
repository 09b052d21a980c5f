"""What the translator may ask about the session that a statement runs in. These answers say that nothing is known."""

from policy.sql.definitions import Column


class Surroundings:
    def columns(self, path: tuple[str, ...]) -> tuple[Column, ...] | None:
        """Returns the columns of a table or a view, as the user sees them."""
        return None

    def lacks_schema(self, path: tuple[str, ...]) -> bool:
        return False

    def has_sequence(self, path: tuple[str, ...]) -> bool:
        return False

    def defined(self, names: frozenset[str]) -> frozenset[str]:
        """Returns those of the names that are the user's own macros or types, which no rule touches."""
        return frozenset()

    def setting(self, name: str) -> str | None:
        return None

    def parameter_type(self, number: int) -> str | None:
        """Returns DuckDB's name for the type that the client declared."""
        return None

    def parameter_digits(self, parameter: tuple[int, bool]) -> str | None:
        """Takes a number and whether it is an array's, and returns a DECIMAL type that holds its value exactly."""
        return None

    def parameter_text(self, number: int) -> str | None:
        """Returns the value of a text parameter. It is None before Bind, and for NULL."""
        return None
