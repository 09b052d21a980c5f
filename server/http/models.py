"""The bodies that several of the API's routes share."""

from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from policy.statements.accounts import Grantee


def check_text(text: str) -> str:
    """Refuses the characters that the wire's framing rules out, and JSON does not."""
    if "\0" in text or text != text.encode(errors="replace").decode():
        raise ValueError("text cannot hold a NUL character or half of a surrogate pair")
    return text


Text = Annotated[str, AfterValidator(check_text)]
Name = Annotated[str, Field(min_length=1), AfterValidator(check_text)]


class Body(BaseModel):
    """A mistyped field must not pass for one that was left out: it may be a filter."""

    model_config = ConfigDict(frozen=True, extra="forbid")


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
