"""What a user can say about how a table is written. Each option settles one kind of ambiguity."""

from collections.abc import Collection
from typing import Annotated, Literal, NamedTuple

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, StrictStr

from .dates import DateOrder
from .numbers import Notation
from .table import Table

SEPARATORS = {"tab": "\t", "semicolon": ";", "pipe": "|", "comma": ",", "space": " "}


def _spelt_out(words: dict[str, str]) -> BeforeValidator:
    """Also take the mark itself, which is awkward in a URL."""
    return BeforeValidator(lambda value: next((w for w, mark in words.items() if mark == value), value))


def _as_texts(value: object) -> object:
    """A marker may come alone, and may be a number such as -999."""
    values = [value] if isinstance(value, str | int | float) else value
    return [str(v) if type(v) in (int, float) else v for v in values] if isinstance(values, list) else values


class Spelling(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    decimal: Annotated[Literal["point", "comma"], _spelt_out({"point": ".", "comma": ","})] | None = Field(
        None, description="The decimal mark, for numbers such as 1,234 that have two readings."
    )
    date_order: DateOrder | None = Field(
        None, description="The order of day, month and year, for dates such as 01/02/2024."
    )
    missing: Annotated[list[StrictStr], BeforeValidator(_as_texts), Field(max_length=100)] | None = Field(
        None, description="More cell texts that mean missing, such as -999."
    )

    def apply(self, table: Table) -> None:
        parts = (part.strip() for text in self.missing or () for part in text.split(","))
        table.missing = tuple(dict.fromkeys(filter(None, parts)))
        table.date_order = self.date_order
        if self.decimal:
            table.notation = Notation.of("." if self.decimal == "point" else ",", stated=True)


class FileOptions(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    header: bool | None = Field(None, description="CSV, workbook: whether the first row names the columns.")
    separator: (
        Annotated[Literal["comma", "semicolon", "tab", "pipe", "space"], _spelt_out(SEPARATORS)] | None
    ) = Field(None, description="CSV: what separates the cells. All but `space` are recognised without it.")
    skip_rows: int | None = Field(
        None, ge=0, le=10_000, description="CSV, workbook: the lines above the table."
    )
    encoding: str | None = Field(
        None, max_length=40, description="CSV: the character set, such as windows-1250, if it is not UTF-8."
    )
    sheet: str | None = Field(
        None,
        max_length=200,
        description="Workbook: the sheet's name, or its position from 0. Left out, the first with a table.",
    )


NO_OPTIONS = FileOptions.model_validate({})


class Reading(NamedTuple):
    """What a reader knows besides the file."""

    options: FileOptions = NO_OPTIONS
    inherited: FileOptions = NO_OPTIONS  # The last fit's. Each counts unless the file plainly differs.
    expected: Collection[str] | None = ()  # The names that the request relies on; None if columns have none.
    every_row: bool = False  # A prediction answers each row, so none may be left out.
