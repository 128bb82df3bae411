"""Columns of categories: whatever no other type claims."""

import math
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from ...core.dtypes import Floats
from ...core.ensemble import UNSEEN
from ...core.graph import Graph
from ...errors import quote
from ..columns import Cell, Column, distinct
from ..spelling import category_text, counted, listing
from ..table import Table
from .base import Feature, Typed, Untyped

SHOWN_CATEGORIES = 100
# What databases and data frames write for null, and read as null. The surest come first.
_NULLS = ("\\N", "NULL", "null", "<NA>", "#N/A", "NaN", "nan", "N/A", "n/a", "NA", "?", "None")
_BYTES_PER_CATEGORY = 120  # Its places in the tuple and in the table of codes, beyond its text.


@dataclass(frozen=True)
class Categorical(Feature):
    type = "categorical"
    categories: tuple[str, ...]  # In the spelling of `category_text`. The position is the code.
    # The one level that null shares with the unseen `_NULLS`: a category, or "" for missing. None for none.
    null_level: str | None = None

    def __post_init__(self) -> None:
        if len(set(self.categories)) < len(self.categories):
            raise ValueError("a category is listed twice")
        if self.null_level and self.null_level not in self.categories:
            raise ValueError("the level of null is no category")

    @classmethod
    def fit(cls, untyped: Untyped) -> Typed:
        """Any column as categories, commonest first."""
        feature = cls._of(untyped, count_categories(untyped))
        return Typed(feature, untyped.distinct.spread([feature.codes[text] for text in untyped.texts]))

    @classmethod
    def _of(cls, untyped: Untyped, counts: Mapping[str, int]) -> Self:
        categories = tuple(sorted(sorted(counts), key=counts.__getitem__, reverse=True))
        nulls = (text for text in _NULLS if text in counts)
        return cls(untyped.name, categories, "" if None in untyped.texts else next(nulls, None))

    @cached_property
    def codes(self) -> dict[str | None, float]:
        codes: dict[str | None, float] = {text: float(code) for code, text in enumerate(self.categories)}
        if codes.keys() <= {"true", "false"}:
            codes |= {digit: codes[word] for digit, word in (("1", "true"), ("0", "false")) if word in codes}
        null = codes[self.null_level] if self.null_level else math.nan
        for text in _NULLS if self.null_level is not None else ():
            codes.setdefault(text, null)
        return codes | dict.fromkeys([None, *map(category_text, self.missing)], null)

    def read(self, column: Column, table: Table, warnings: list[str]) -> Floats:
        cells, codes = distinct(column), self.codes
        texts = [cell if cell in codes else category_text(cell) for cell in cells.cells]
        values = cells.spread([codes.get(text, UNSEEN) for text in texts])
        if unseen := dict.fromkeys(text for text in texts if text not in codes):
            warnings.append(
                f"Column {quote(self.name)} has unseen categories in "
                f"{counted(int((values == UNSEEN).sum()), 'row')}: {listing(unseen)}."
            )
        return values

    def read_cell(self, cell: Cell) -> float:
        if isinstance(cell, list | dict):
            raise TypeError(cell)
        return self.codes[category_text(cell)]

    @property
    def n_levels(self) -> int:
        return len(self.categories)

    @property
    def nbytes(self) -> int:
        return super().nbytes + sum(sys.getsizeof(text) + _BYTES_PER_CATEGORY for text in self.categories)

    def describe(self) -> dict[str, Any]:
        shown = list(self.categories[:SHOWN_CATEGORIES])
        return super().describe() | {"categories": shown, "n_categories": self.n_levels}

    def show(self, value: float) -> str:
        return self.categories[int(value)]

    def export(self, graph: Graph) -> str:
        """An empty text is missing. Python's spellings of floats and booleans count too."""
        codes = {text or "": code for text, code in self.codes.items()}
        for text, code in list(codes.items()):
            for spelling in (f"{text}.0", text.title(), text.upper()):
                if category_text(spelling) == text:
                    codes.setdefault(spelling, code)
        return graph.op(
            "LabelEncoder",
            graph.input(self.name, object),
            keys_strings=list(codes),
            values_tensor=np.array(list(codes.values())),
            default_tensor=np.array([UNSEEN], np.float64),
        )


def count_categories(untyped: Untyped) -> dict[str, int]:
    """How many rows each category has."""
    counts: dict[str, int] = {}
    for text, count in zip(untyped.texts, untyped.distinct.counts.tolist(), strict=True):
        if text is not None:
            counts[text] = counts.get(text, 0) + count
    return counts
