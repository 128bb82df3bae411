"""What a model knows about its columns, and how it turns any table into the core's matrix.

The matrix has one column a feature, in order: a number, a category's code, or a date's seconds since 1970.
The calendar parts of the dates follow.
"""

import math
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np

from ..core.dtypes import Floats, Ints
from ..core.ensemble import UNSEEN
from ..errors import InvalidData, quote
from .columns import FEW, BadCell, Cell, Column, distinct
from .dates import DATE_ORDERS, Order, Part, calendar_parts, plain_date, read_dates
from .numbers import PLAIN, Mark, Notation, plain_number, read_numbers
from .spelling import category_text, counted, listing, suggestion
from .table import Table

SHOWN_CATEGORIES = 100
_MOST_WARNINGS = 10
ZERO = 1.0000000180025095e-35  # LightGBM's bound for "zero".
_REMEMBERED = {None: PLAIN, ".": Notation.of("."), ",": Notation(",")}


@dataclass(frozen=True)
class Feature:
    name: str
    type: Literal["numeric", "categorical", "datetime"] = "numeric"
    categories: tuple[str, ...] = ()  # In the spelling of `category_text`. The position is the code.
    parts: tuple[Part, ...] = ()
    date_order: Order | None = None  # How the fitted table wrote its dates and numbers, where it mattered.
    decimal: Mark | None = None
    empty: bool = False  # It had no values to tell its type by, so it takes any.
    zero_is_missing: bool = False  # A rule of some imported models.

    def describe(self) -> dict[str, Any]:
        description: dict[str, Any] = {"name": self.name, "type": self.type, "categories": None}
        if self.type == "categorical":
            shown = list(self.categories[:SHOWN_CATEGORIES])
            description |= {"categories": shown, "n_categories": len(self.categories)}
        return description

    @cached_property
    def codes(self) -> dict[str | None, float]:
        codes: dict[str | None, float] = {text: float(code) for code, text in enumerate(self.categories)}
        if codes.keys() <= {"true", "false"}:
            codes |= {digit: codes[word] for digit, word in (("1", "true"), ("0", "false")) if word in codes}
        return codes | {None: math.nan}

    def code(self, cell: Cell) -> float:
        """The code of a known category."""
        if isinstance(cell, list | dict):
            raise TypeError(cell)
        return self.codes[category_text(cell)]

    def read(self, column: Column, table: Table, warnings: list[str]) -> Floats:
        if self.empty:
            return np.full(len(column), np.nan)
        if self.type == "numeric":
            fitted = _REMEMBERED[self.decimal]
            return read_numbers(column, table.notation or fitted, fitted).values
        if self.type == "datetime":
            order = "hms" if self.date_order == "hms" else table.date_order or self.date_order
            return read_dates(column, (order,) if order else DATE_ORDERS).values
        cells, codes = distinct(column), self.codes
        texts = [cell if cell in codes else category_text(cell) for cell in cells.cells]
        values = cells.spread([codes.get(text, UNSEEN) for text in texts])
        if unseen := dict.fromkeys(text for text in texts if text not in codes):
            warnings.append(
                f"Column {quote(self.name)} has unseen categories in "
                f"{counted(int((values == UNSEEN).sum()), 'row')}: {listing(unseen)}."
            )
        return values


@dataclass(frozen=True)
class RowLayout:
    """Where the features stand in rows that have no names and hold other columns too."""

    width: int
    positions: tuple[int, ...]


@dataclass(frozen=True)
class Schema:
    features: tuple[Feature, ...]
    named: bool = True  # False when the names are only `default_name`s.
    layouts: tuple[RowLayout, ...] = ()

    @cached_property
    def names(self) -> list[str]:
        return [feature.name for feature in self.features]

    @cached_property
    def column_names(self) -> list[str]:
        """A name for each column of the matrix."""
        return self.names + [f"{f.name}.{part}" for f in self.features for part in f.parts]

    @cached_property
    def players(self) -> Ints:
        """For each column of the matrix, the feature that it comes from."""
        derived = [index for index, feature in enumerate(self.features) for _ in feature.parts]
        return np.array([*range(len(self.features)), *derived], np.int64)

    @cached_property
    def levels(self) -> Ints:
        """For each column of the matrix, its number of categories; 0 for a numeric one."""
        return np.array([len(feature.categories) for feature in self.features], np.int64)[self.players]

    def encode(self, table: Table, reserved: Collection[int] = ()) -> tuple[Floats, list[str]]:
        """The matrix for a table, and warnings about it. `reserved` columns hold its target and weights."""
        warnings = list(table.warnings)
        positions = self._match(table, reserved, warnings)
        X = self._read_plainly(table, positions)
        if X is None:
            X = self.blank(table.n_rows)
            for index, (feature, position) in enumerate(zip(self.features, positions, strict=True)):
                try:
                    X[:, index] = feature.read(table.column(position), table, warnings)
                except BadCell as error:
                    raise table.blame(error, position) from None
        return self.complete(X), shorten(warnings)

    def blank(self, n_rows: int) -> Floats:
        return np.empty((n_rows, len(self.players)), order="F")

    def complete(self, X: Floats) -> Floats:
        """Work out what follows from the features' own columns."""
        end = len(self.features)
        for index, feature in self._derived:
            values = X[:, index]
            if feature.zero_is_missing:
                values[np.abs(values) <= ZERO] = np.nan
            if feature.parts:
                start, end = end, end + len(feature.parts)
                X[:, start:end] = calendar_parts(values, feature.parts).T
        return X

    @cached_property
    def _derived(self) -> list[tuple[int, Feature]]:
        return [(index, f) for index, f in enumerate(self.features) if f.parts or f.zero_is_missing]

    @cached_property
    def _is_plain(self) -> bool:
        return not self._derived and all(feature.type == "numeric" for feature in self.features)

    @cached_property
    def _cell_readers(self) -> list[Callable[[Cell], float]]:
        """For each feature, a reader that raises at any cell that needs its column to be understood."""

        def reader(feature: Feature) -> Callable[[Cell], float]:
            if feature.type == "categorical":
                return feature.code
            if feature.type == "datetime":
                return _missing_only if feature.date_order == "hms" else plain_date
            return _no_text if feature.decimal == "," else plain_number

        return [reader(feature) for feature in self.features]

    def _read_plainly(self, table: Table, positions: Sequence[int]) -> Floats | None:
        """Short cuts for the commonest requests: numbers for a numeric model, and a few ordinary rows."""
        if table.matrix is not None and self._is_plain:
            return table.matrix if positions == range(table.width) else table.matrix.take(positions, axis=1)
        if table.rows is None or table.n_rows > FEW or "." not in (table.notation or PLAIN).decimal:
            return None
        readers, spare = self._cell_readers, [math.nan] * (len(self.players) - len(positions))
        with suppress(ValueError, TypeError, KeyError, OverflowError):
            return np.array(
                [
                    [read(row[at]) for read, at in zip(readers, positions, strict=True)] + spare
                    for row in table.rows
                ]
            )
        return None

    def _match(self, table: Table, reserved: Collection[int], warnings: list[str]) -> Sequence[int]:
        """The position of each feature in the table."""
        if table.names is None:
            return self._match_by_order(table, reserved)
        if table.names == self.names and not table.gaps:
            return range(table.width)
        found = [table.find(name) for name in self.names]
        if not self.named and table.format != "json" and found.count(None) == len(found):
            warnings.append("The model's columns have no names, so the table's were taken in their order.")
            return self._match_by_order(table, {*reserved, *table.saved_index})
        positions = [position for position in found if position is not None]
        if len(set(positions)) < len(found):
            raise self._absent(table, found)
        for position in table.gaps.keys() & positions:
            raise InvalidData(
                f"The record in {table.place(table.gaps[position])} lacks the model's column "
                f"{quote(table.labels[position])}. Send null for a missing value."
            )
        return positions

    def _match_by_order(self, table: Table, ignored: Collection[int]) -> Sequence[int]:
        others = [k for k in range(table.width) if k not in ignored] if ignored else range(table.width)
        width = len(others)
        if width == len(self.features):
            return others
        for layout in self.layouts:
            if layout.width == table.width and set(layout.positions).isdisjoint(ignored):
                return layout.positions
            if layout.width == width:
                return [others[position] for position in layout.positions]
        one_line = table.format == "csv" and table.n_rows == 1
        raise InvalidData(
            f"The rows have {counted(width, 'column')}, but the model takes {len(self.features):,}: "
            f"{listing(self.names, 8)}.{' With curl, send a file with --data-binary, not -d.' * one_line}"
        )

    def _absent(self, table: Table, found: list[int | None]) -> InvalidData:
        exact, used = set(table.labels), set(found)
        shared = len(used - {None}) < len(found) - found.count(None)  # One column is close to two names.
        absent = [
            n for n, at in zip(self.names, found, strict=True) if at is None or (shared and n not in exact)
        ]
        spare = [label for position, label in enumerate(table.labels) if position not in used]
        advice = suggestion(absent[0], spare).replace("Did you mean", "Is it misspelt as")
        if not self.named:
            advice = " The model was fitted without column names: send rows of cells, in the fitted order."
        return InvalidData(
            f"The table lacks the model's column{'s' * (len(absent) > 1)} {listing(absent)}."
            f"{advice or ' Send null for a missing value.'}"
        )


def _no_text(cell: Cell) -> float:
    return _missing_only(cell) if isinstance(cell, str) else plain_number(cell)


def _missing_only(cell: Cell) -> float:
    if cell is not None:
        raise ValueError(cell)
    return math.nan


def shorten(warnings: list[str]) -> list[str]:
    """A wide table must not bring a warning a column."""
    if len(warnings) <= _MOST_WARNINGS:
        return warnings
    return [
        *warnings[:_MOST_WARNINGS],
        f"{counted(len(warnings) - _MOST_WARNINGS, 'more warning')} left out.",
    ]
