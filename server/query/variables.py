"""What `SET` and `SHOW` reach. Each name is interpreted here; none is passed on to DuckDB."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from catalog.errors import SqlState, StatementError
from catalog.names import lower_case
from policy.enforce.identity import Acting
from policy.sql.quoting import fold, quote_identifier
from server.ipc.quantities import read_quantity
from server.ipc.variables import DEFAULTS, VARIABLES, style_of
from server.pgtypes.codec import Style
from server.query.variable_values import read_value

# Tools keep a few labels of their own, such as `myapp.user`. Nothing reads them here but SHOW and current_setting.
_MAX_CUSTOM_NAMES = 100
_MAX_VALUE_CHARS = 4096

TRANSACTION_MODES = ("transaction_isolation", "transaction_read_only", "transaction_deferrable")
ATTRIBUTE_PREFIX = "duckshare.attribute."
_ROLES = ("session_authorization", "role")
_LISTS = ("datestyle", "search_path")
# The client is told of these at the start, and whenever one changes.
_REPORTED = """application_name client_encoding DateStyle default_transaction_read_only in_hot_standby integer_datetimes
    IntervalStyle is_superuser server_encoding server_version session_authorization standard_conforming_strings
    TimeZone"""
_REPORTED_KEYS = {name: fold(name) for name in _REPORTED.split()}
_DEFAULTS = {key: variable.default for key, variable in VARIABLES.items()}


class _Unset(str):
    """A custom setting that has been reset shows as empty, but is no attribute with an empty value."""


@dataclass(frozen=True)
class VariableValues:
    session: Mapping[str, str]
    local: Mapping[str, str]


class Variables:
    def __init__(self, user_name: str, initial: Mapping[str, str]) -> None:
        """`initial` is what RESET goes back to."""
        self._initial, self._user_name = {"session_authorization": user_name}, user_name
        self._acting: tuple[VariableValues | None, Acting] = (None, Acting())
        self.state = VariableValues({}, {})
        """The state is replaced and never changed in place, so that a transaction can put an earlier one back."""
        for name, value in initial.items():
            self._initial[fold(name)] = self._read(name, value)

    def __contains__(self, name: str) -> bool:
        return any(fold(name) in values for values in (_DEFAULTS, self._initial, self.state.session, self.state.local))

    def __getitem__(self, name: str) -> str:
        key = fold(name)
        if key in TRANSACTION_MODES and key not in self.state.local:
            key = f"default_{key}"
        for values in (self.state.local, self.state.session, self._initial, _DEFAULTS):
            if key in values:
                return values[key]
        raise unrecognized(name)

    @property
    def acting(self) -> Acting:
        """Returns whom the settings ask to act for. So a switch ends, and is undone, exactly as any setting is."""
        if self._acting[0] is not self.state:
            name = next((self[key] for key in reversed(_ROLES) if self[key] != "none"), self._user_name)
            attributes = {
                lower_case(key.removeprefix(ATTRIBUTE_PREFIX)): value
                for key, value in self._by_key().items()
                if key.startswith(ATTRIBUTE_PREFIX) and not isinstance(value, _Unset)
            }
            other = None if fold(name) == fold(self._user_name) else name
            self._acting = self.state, Acting(other, tuple(sorted(attributes.items())))
        return self._acting[1]

    @property
    def style(self) -> Style:
        return style_of(self.given())

    def spelling(self, name: str) -> str:
        return VARIABLES[fold(name)].name if fold(name) in VARIABLES else fold(name)

    def given(self) -> dict[str, str]:
        """Returns the settings that may not have their default. It is short, since engines are sent every change."""
        values = self._by_key() | {mode: self[mode] for mode in TRANSACTION_MODES}
        return {self.spelling(key): str(values[key]) for key in sorted(values)}

    def all(self) -> dict[str, str]:
        return dict(sorted({**DEFAULTS, **self.given()}.items(), key=lambda item: fold(item[0])))

    def reported(self) -> dict[str, str]:
        return {name: self[key] for name, key in _REPORTED_KEYS.items()}

    def set(self, name: str, values: Sequence[str] | None, local: bool = False) -> None:
        """Runs a SET. With None for `values`, the variable goes back to its default."""
        if values and len(values) > 1 and fold(name) not in _LISTS:
            raise StatementError(SqlState.INVALID_PARAMETER_VALUE, f"SET {name} takes only one argument")
        join = _joined_schemas if fold(name) == "search_path" else ", ".join
        self.assign(name, None if values is None else join(values), local)

    def assign(self, name: str, text: str | None, local: bool) -> None:
        """`text` is the whole value, as SHOW would print it."""
        key, value = fold(name), self._read(name, text)
        if text is None:
            initial = self._initial.get(key, _DEFAULTS.get(key, _Unset()))
            value = self[f"default_{key}"] if key in TRANSACTION_MODES else initial
        if key == "session_authorization":
            self.assign("role", "none", local)
        if key.startswith("default_transaction_"):
            self._keep_modes()
        if local or key in TRANSACTION_MODES:
            self.state = VariableValues(self.state.session, {**self.state.local, key: value})
        else:
            rest = {other: kept for other, kept in self.state.local.items() if other != key}
            self.state = VariableValues({**self.state.session, key: value}, rest)

    def reset_all(self, roles_too: bool = False) -> None:
        """As in PostgreSQL, RESET ALL leaves the role as it is, and DISCARD ALL does not."""
        session, local = (
            {key: value for key, value in values.items() if key in _ROLES and not roles_too}
            for values in (self.state.session, self.state.local)
        )
        self.state = VariableValues(session, local | {mode: self[mode] for mode in TRANSACTION_MODES})

    def end_transaction(self) -> None:
        if self.state.local:
            self.state = VariableValues(self.state.session, {})

    def _by_key(self) -> dict[str, str]:
        return {**self._initial, **self.state.session, **self.state.local}

    def _keep_modes(self) -> None:
        """Pins the current transaction's modes, since a new default applies only to later transactions."""
        modes = {key: self[key] for key in TRANSACTION_MODES}
        self.state = VariableValues(self.state.session, {**self.state.local, **modes})

    def _read(self, name: str, value: str | None) -> str:
        variable = VARIABLES.get(fold(name))
        if variable is None and "." not in name:
            raise unrecognized(name)
        if variable is not None and variable.is_fixed:
            raise StatementError(SqlState.CANT_CHANGE_RUNTIME_PARAM, f'parameter "{variable.name}" cannot be changed')
        is_crowded = name not in self and len(self._by_key().keys() - VARIABLES.keys()) >= _MAX_CUSTOM_NAMES
        if is_crowded or len(name) + len(value or "") > _MAX_VALUE_CHARS:
            raise StatementError(SqlState.PROGRAM_LIMIT_EXCEEDED, "too many settings, or too long a value")
        if value is None or variable is None:
            return value or ""
        is_own = variable.name == "session_authorization" and fold(value) in ("none", fold(self._user_name))
        return self._user_name if is_own else read_value(variable, value, self[name])


def milliseconds(duration: str) -> int:
    return round(read_quantity(duration, "ms"))


def _joined_schemas(values: Sequence[str]) -> str:
    """DuckDB's users write the whole list in one string, and PostgreSQL's write one value a schema."""
    if len(values) == 1 and "," in values[0]:
        return values[0]
    return ", ".join(v if re.fullmatch(r"[a-z_][a-z0-9_]*", v) else quote_identifier(v) for v in values if v)


def asks_for_rights(name: str, value: str | None) -> bool:
    """Whether setting this takes a grant. Going back never does."""
    is_role = fold(name) in _ROLES and fold(value or "") != "none"
    return value is not None and (is_role or fold(name).startswith(ATTRIBUTE_PREFIX))


def unrecognized(name: str) -> StatementError:
    return StatementError(SqlState.UNDEFINED_OBJECT, f'unrecognized configuration parameter "{name}"')
