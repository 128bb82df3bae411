"""What a user can say about how a table is written. Each option settles one kind of ambiguity."""

from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from .dates import DateOrder
from .numbers import Notation
from .table import Table

SEPARATORS = {"tab": "\t", "semicolon": ";", "pipe": "|", "comma": ",", "space": " "}


def _spelt_out(words: dict[str, str]) -> BeforeValidator:
    """Also take the mark itself, which is awkward in a URL."""
    return BeforeValidator(lambda value: next((w for w, mark in words.items() if mark == value), value))


class Spelling(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    decimal: Annotated[Literal["point", "comma"], _spelt_out({"point": ".", "comma": ","})] | None = Field(
        None, description="The decimal mark, for numbers such as 1,234 that have two readings."
    )
    date_order: DateOrder | None = Field(
        None, description="The order of day, month and year, for dates such as 01/02/2024."
    )

    def apply(self, table: Table) -> None:
        table.date_order = self.date_order
        if self.decimal:
            table.notation = Notation.of("." if self.decimal == "point" else ",", stated=True)


class CsvOptions(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    header: bool | None = Field(None, description="CSV: whether the first row names the columns.")
    separator: (
        Annotated[Literal["comma", "semicolon", "tab", "pipe", "space"], _spelt_out(SEPARATORS)] | None
    ) = Field(None, description="CSV: what separates the cells. All but `space` are recognised without it.")
    skip_rows: int | None = Field(None, ge=0, le=10_000, description="CSV: the lines above the table.")
