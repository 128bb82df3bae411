"""Columns of free text: sentences, dirty labels such as job titles, and anything that hardly ever repeats."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...core.dtypes import Floats
from ...core.ensemble import UNSEEN
from ...core.features.terms import documents_of
from ...core.inputs import Documents
from ..columns import Cell, Column, Distinct, distinct
from ..spelling import category_text
from ..table import Table
from .base import Feature, Typed, Untyped
from .categorical import Categorical

_FEW_VALUES = 20  # So few are categories, however they are written.
_LONGEST_CATEGORY = 1000  # Characters.
_MOST_KEPT, _LONGEST_KEPT = 10_000, 100  # The texts that are stored as categories too.
_IDS = 0.8  # Where this share of the rows have a value of their own, the values identify them.
_SAMPLE = 1000
_WORD = re.compile(r"[\u0e00-\u109f\u1780-\u17ff\u2e80-\ua4cf]{1,2}|[^\W\d_]{2,}")  # Or two Asian characters.


@dataclass(frozen=True)
class Text(Categorical):
    """The core learns from its terms. Only short texts that recur are kept, as its categories."""

    type = "text"

    @classmethod
    def from_leftovers(cls, untyped: Untyped) -> Typed | None:
        return cls.fit(untyped) if cls._suits(untyped) else None

    @staticmethod
    def _suits(untyped: Untyped) -> bool:
        """Whether a column would lose much, or store much, by being taken as categories."""
        cells = untyped.distinct
        texts = [cell for cell in cells.cells if isinstance(cell, str) and cell.strip()]
        if max(map(len, texts), default=0) > _LONGEST_CATEGORY:
            return True
        if len(texts) <= _FEW_VALUES:
            return False
        if untyped.declared == "category":
            return _share_alone(untyped) >= _IDS
        ordered = sorted(texts)  # So that the order of the rows has no say.
        n_words = np.mean([len(_WORD.findall(text)) for text in ordered[:: len(texts) // _SAMPLE + 1]])
        # The share of rows with a value of their own is the chance that a new row has an unseen one.
        unseen = _share_alone(untyped)
        return bool(n_words >= 5 or unseen >= 0.5 or (n_words >= 1.5 and unseen >= 0.01))

    @classmethod
    def fit(cls, untyped: Untyped) -> Typed:
        if _share_alone(untyped) >= _IDS:  # The few values that recur are no categories, and may be personal.
            feature = cls(untyped.name, ())
            return Typed(feature, feature._codes_of(untyped.distinct))
        every, codes = Categorical.fit(untyped)
        assert isinstance(every, Categorical)
        counts = np.bincount(codes[codes >= 0].astype(np.int64), minlength=_MOST_KEPT)[:_MOST_KEPT]
        recurring = every.categories[: int((counts > 1).sum())]
        kept = tuple(text for text in recurring if len(text) <= _LONGEST_KEPT)
        null_level = every.null_level if every.null_level in ("", *kept) else None
        feature = cls(untyped.name, kept, null_level)
        return Typed(feature, feature._codes_of(untyped.distinct))

    def read(self, column: Column, table: Table, warnings: list[str]) -> Floats:
        return self._codes_of(distinct(column))

    def _codes_of(self, cells: Distinct) -> Floats:
        codes, unseen = self.codes, float(UNSEEN)
        return cells.spread([codes.get(category_text(cell), unseen) for cell in cells.cells])

    def read_cell(self, cell: Cell) -> float:
        try:
            return super().read_cell(cell)
        except KeyError:
            return float(UNSEEN)

    def documents(self, column: Column) -> Documents:
        cells = distinct(column)
        return documents_of([category_text(cell) or "" for cell in cells.cells], cells.index)

    def describe(self) -> dict[str, Any]:
        return Feature.describe(self)


def _share_alone(untyped: Untyped) -> float:
    """Of the rows that have a value, the share whose value no other row has."""
    counts = untyped.distinct.counts[untyped.filled]
    return float((counts == 1).sum() / max(1, counts.sum()))
