"""The bodies in which the share editor's routes take and give a policy."""

from dataclasses import asdict
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from catalog import records
from catalog.records import Access, RuleAction, Update, Visibility
from policy.authoring.table_rules import ColumnRule, Setting, TableRules
from policy.sql.definitions import Named, key_of
from policy.sql.quoting import fold
from server.http.models import Body, Name, TableName, Text


class ColumnSettings(Body):
    name: Name = Field(description="The column's name.")
    setting: Setting = Field(default="visible", description="Whether readers get it as it is, masked, or not at all.")
    mask: Text = Field(default="", description="For `custom`: one SQL expression.")


def _each_column_once(columns: list[ColumnSettings]) -> list[ColumnSettings]:
    if len({fold(column.name) for column in columns}) < len(columns):
        raise ValueError("a column is given twice")
    return columns


class TableSettings(TableName):
    row_filter: Text | None = Field(description="The body of a WHERE clause, or null for all rows.")
    columns: Annotated[list[ColumnSettings], AfterValidator(_each_column_once)] = Field(
        description="A column that is left out is hidden."
    )

    @classmethod
    def of(cls, table: Named, rules: TableRules) -> Self:
        columns = [ColumnSettings(name=name, **asdict(rule)) for name, rule in rules.columns.items()]
        return cls(schema_name=table.schema, table_name=table.name, row_filter=rules.row_filter, columns=columns)

    @property
    def rules(self) -> TableRules:
        return TableRules(self.row_filter, {c.name: ColumnRule(c.setting, c.mask) for c in self.columns})


class Rule(Body):
    name: Text = Field(description="Its name in the share.")
    action: RuleAction = Field(description="What it does to the columns or the tables that it matches.")
    patterns: list[Text] = Field(default=[], description="Of columns or, for `OPEN`, of tables. Each may be a list.")
    tag: Text | None = Field(default=None, description="In place of patterns.")
    expression: Text | None = Field(default=None, description="For `FILTER` and `MASK`: what follows `USING`.")

    @model_validator(mode="after")
    def _suits_its_action(self) -> Self:
        if self.tag is not None and (self.patterns or self.action == "OPEN"):
            raise ValueError("a tag takes the place of patterns, and OPEN takes no tag")
        if (self.expression is None) == (self.action in ("FILTER", "MASK")):
            raise ValueError("FILTER and MASK take an expression, and HIDE and OPEN take none")
        return self

    @property
    def as_typed(self) -> records.Rule:
        return records.Rule(self.name, self.action, tuple(self.patterns), self.tag, self.expression)


class Options(Body):
    database: Name = Field(description="The owner's database that is shared.")
    access: Access = Field(
        default="RESTRICTED",
        description="Who may read it: grantees alone, also all but guests, or also any user with its URL.",
    )
    visibility: Visibility = Field(default="DISCOVERABLE", description="Whether it is listed to those who may read it.")
    update: Update = Field(
        default="AUTOMATIC",
        description="Whether it follows the database, or shows a snapshot until it is published again.",
    )
    include_pattern: list[Text] | None = Field(description="Null includes everything, and an empty list nothing.")


def _each_table_once(tables: list[TableSettings]) -> list[TableSettings]:
    if len({key_of(table.schema_name, table.table_name) for table in tables}) < len(tables):
        raise ValueError("a table is given twice")
    return tables


class ShareEdit(Options):
    version: Name | None = Field(description="The saved share's, which must still be current. Null for a new share.")
    exclude_pattern: list[Text] | None = Field(default=None, description="If it is left out, the stored one stays.")
    rules: list[Rule] | None = Field(
        default=None,
        description="All the rules but those that hold settings. If it is left out, the stored ones stay.",
    )
    tables: Annotated[list[TableSettings], AfterValidator(_each_table_once)] = Field(
        default=[],
        description="Each is shared, under these settings. Those of a view, or of a table in a share with rules, become"
        " rules that name it. The others become secure views.",
    )
    drop: list[TableName] = Field(
        default=[], description="Tables whose secure view or settings are removed. All others stay as they are."
    )
