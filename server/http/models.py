"""The bodies that several of the API's routes share."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, GetCoreSchemaHandler, model_validator

from policy.statements.accounts import Grantee


def check_text(text: str) -> str:
    """Refuses the characters that the wire's framing rules out, and JSON does not."""
    if "\0" in text or text != text.encode(errors="replace").decode():
        raise ValueError("text cannot hold a NUL character or half of a surrogate pair")
    return text


Text = Annotated[str, AfterValidator(check_text)]
Name = Annotated[str, Field(min_length=1), AfterValidator(check_text)]


def _fail_fast(schema: object) -> None:
    """Does what pydantic's `FailFast` does, to every list and dict of a model, so that none can be forgotten."""
    if isinstance(schema, dict) and schema.get("type") in ("list", "dict"):
        schema["fail_fast"] = True
    for part in schema.values() if isinstance(schema, dict) else schema if isinstance(schema, list) else ():
        _fail_fast(part)


class Body(BaseModel):
    """A mistyped field must not pass for one that was left out: it may be a filter.

    Each fault that is found takes a kilobyte, so checks stop at one unknown field, and at a list's first bad item.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _with_one_unknown_field(cls, given: object) -> object:
        if not isinstance(given, dict) or len(given) <= len(known := cls.model_fields):
            return given
        first_unknown = next(name for name in given if name not in known)
        return {name: given[name] for name in (*known, first_unknown) if name in given}

    @classmethod
    def __get_pydantic_core_schema__(cls, source: type[BaseModel], handler: GetCoreSchemaHandler) -> Any:
        _fail_fast(schema := handler(source))
        return schema


class Record(BaseModel):
    """A model that is made from a listing's row, which may have more columns."""

    model_config = ConfigDict(frozen=True)


class Problem(Body):
    detail: str
    sqlstate: str | None = Field(default=None, description="The code that the same refusal has on the wire.")
    hint: str | None = None
    position: int | None = Field(default=None, description="In a query's `sql`, the character at fault, from 1.")


class Done(Body):
    notices: list[str]


class Account(Body):
    type: Literal["user", "role"] = Field(description="Whether it is a user or a role.")
    name: Name = Field(description="The user's or the role's name.")

    @property
    def grantee(self) -> Grantee:
        return Grantee("USER" if self.type == "user" else "ROLE", self.name)


class TableName(Body):
    schema_name: Name = Field(description="Such as `main`.")
    table_name: Name = Field(description="A table's or a view's name.")


class ColumnInfo(Body):
    name: str
    type: str
    comment: str | None


class Rows(Body):
    columns: list[str]
    is_number: list[bool]
    rows: list[list[str | None]] = Field(description="Up to 100, as text. A value is cut at 500 characters.")
