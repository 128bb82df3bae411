"""What a model knows about its columns, and how it turns any table into the core's matrix.

The matrix has one column for each feature, in order: a number, a category's code, or a date's seconds.
"""

import struct
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np

from ..core.dtypes import Floats, Ints
from ..core.features import Derived
from ..core.inputs import Inputs, Texts
from ..errors import InvalidData, quote
from . import markers
from .columns import FEW, BadCell, Cell, Column, as_floats
from .numbers import PLAIN
from .spelling import category_text, counted, listing, suggestion
from .table import Table
from .types import Exposure, Feature, Numeric, Text

_MOST_WARNINGS = 10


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
    def levels(self) -> Ints:
        """For each feature, its number of categories; 0 for one that gives numbers."""
        return np.array([feature.n_levels for feature in self.features], np.int64)

    @cached_property
    def exposure(self) -> int | None:
        return next((k for k, feature in enumerate(self.features) if isinstance(feature, Exposure)), None)

    def derive(self, X: Floats) -> tuple[Derived, ...]:
        """The further columns that the features offer, given the training matrix."""
        deriving = ((k, f) for k, f in enumerate(self.features) if type(f).derive is not Feature.derive)
        return tuple(each for k, feature in deriving for each in feature.derive(k, X[:, k]))

    def encode(self, table: Table, reserved: Collection[int] = ()) -> tuple[Inputs, list[str]]:
        """A table as the core takes it, and warnings. `reserved` columns hold its target and weights."""
        warnings = list(table.warnings)
        positions = self._match(table, reserved, warnings)
        X = self._read_plainly(table, positions)
        if X is None:
            X = self.blank(table.n_rows)
            for index, (feature, position) in enumerate(zip(self.features, positions, strict=True)):
                try:
                    X[:, index] = read_column(feature, table.column(position), table, warnings)
                except BadCell as error:
                    raise table.blame(error, position) from None
        return Inputs(X, self.texts(table, positions)), shorten(warnings)

    def texts(self, table: Table, positions: Sequence[int]) -> Texts:
        """The terms of the text features, given each feature's position in the table."""
        return {
            k: f.documents(markers.without(table.column(positions[k]), f.missing + table.missing))
            for k, f in self.text_features.items()
        }

    @cached_property
    def text_features(self) -> dict[int, Text]:
        return {index: feature for index, feature in enumerate(self.features) if isinstance(feature, Text)}

    def blank(self, n_rows: int) -> Floats:
        return np.empty((n_rows, len(self.features)), order="F")

    @cached_property
    def is_plain(self) -> bool:
        are_bare = (isinstance(f, Numeric) and not (f.zero_is_missing or f.missing) for f in self.features)
        return self.exposure is None and all(are_bare)

    @cached_property
    def _cell_readers(self) -> list[Callable[[Cell], float]]:
        return list(map(_cell_reader, self.features))

    def _read_plainly(self, table: Table, positions: Sequence[int]) -> Floats | None:
        """Short cuts for the commonest requests: numbers for a numeric model, and a few ordinary rows."""
        if table.missing:
            return None
        if table.matrix is not None and self.is_plain:
            return table.matrix if positions == range(table.width) else table.matrix.take(positions, axis=1)
        if table.rows is None or table.n_rows > FEW or "." not in (table.notation or PLAIN).decimal:
            return None
        if self.is_plain and positions == range(table.width):
            with suppress(OverflowError, struct.error):
                return as_floats([*chain(*table.rows)]).reshape(-1, table.width)
        readers = self._cell_readers
        with suppress(ValueError, TypeError, KeyError, OverflowError):
            return np.array(
                [[read(row[at]) for read, at in zip(readers, positions, strict=True)] for row in table.rows]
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
                f"{quote(table.labels[position])}.{self._advice_on([table.labels[position]])}"
            )
        return positions

    def _match_by_order(self, table: Table, ignored: Collection[int]) -> Sequence[int]:
        others = [k for k in range(table.width) if k not in ignored] if ignored else range(table.width)
        width = len(others)
        if width == len(self.features):
            return others
        for layout in self.layouts:
            if layout.width == table.width and set(layout.positions).isdisjoint(ignored):
                self._check_one_layout(table, layout)
                return layout.positions
            if layout.width == width:
                return [others[position] for position in layout.positions]
        one_line = table.format == "csv" and table.n_rows == 1
        raise InvalidData(
            f"The rows have {counted(width, 'column')}, but the model takes {len(self.features):,}: "
            f"{listing(self.names, 8)}.",
            "With curl, send a file with --data-binary, not -d." * one_line,
        )

    def _check_one_layout(self, table: Table, layout: RowLayout) -> None:
        """Fitted on id,a,b,y without id, a row of three cells may be id,a,b or a,b,y."""
        whole, spare = self.layouts[0], layout.width - len(self.features)
        if spare > whole.width - layout.width:
            return
        shifts = (min(spare, a - b) for a, b in zip(whole.positions, layout.positions, strict=True))
        rival = tuple(index + shift for index, shift in enumerate(shifts))
        if rival == layout.positions:
            return
        with suppress(BadCell):  # Then the cells do not suit the rival.
            for feature, position in zip(self.features, rival, strict=True):
                read_column(feature, table.column(position), table, [])
            raise InvalidData(
                f"Rows of {layout.width:,} cells may lack the target, or the columns that the fit left out. "
                f"Name the columns, or send only these {len(self.features):,}: {listing(self.names, 8)}."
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
            f"{advice or self._advice_on(absent)}"
        )

    def _advice_on(self, absent: Collection[str]) -> str:
        if self.exposure is not None and self.names[self.exposure] in absent:
            return " Every row needs its exposure. Send 1 to get a rate."
        return " A column may be empty, or null, but it must be there."


def read_column(feature: Feature, column: Column, table: Table, warnings: list[str]) -> Floats:
    """A later table's column, less what the fit or this request calls missing."""
    missing = feature.missing + table.missing
    return feature.less(missing, feature.read(markers.without(column, missing), table, warnings))


def _cell_reader(feature: Feature) -> Callable[[Cell], float]:
    if not feature.missing:
        return feature.read_cell
    known = markers.spellings(feature.missing)
    numbers = markers.as_numbers(feature.missing) if isinstance(feature, Numeric) else ()

    def read(cell: Cell) -> float:
        value = feature.read_cell(None if category_text(cell) in known else cell)
        return np.nan if value in numbers else value

    return read


def shorten(warnings: list[str]) -> list[str]:
    """A wide table must not bring a warning a column."""
    if len(warnings) <= _MOST_WARNINGS:
        return warnings
    return [
        *warnings[:_MOST_WARNINGS],
        f"{counted(len(warnings) - _MOST_WARNINGS, 'more warning')} left out.",
    ]
