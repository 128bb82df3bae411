"""Columns of free text: sentences, dirty labels such as job titles, and anything that hardly ever repeats."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...core.dtypes import Floats
from ...core.ensemble import UNSEEN
from ...core.features.terms import documents_of
from ...core.inputs import Documents
from ..columns import Cell, Column, distinct
from ..spelling import category_texts
from ..table import Table
from .base import Feature, Typed, Untyped
from .categorical import Categorical, count_categories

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
        texts = [text for text in untyped.texts if text]
        if max(map(len, texts), default=0) > _LONGEST_CATEGORY:
            return True
        if len(texts) <= _FEW_VALUES:
            return False
        # The share of rows with a value of their own is the chance that a new row has an unseen one.
        unseen = _share_alone(untyped)
        if untyped.declared == "category":
            return unseen >= _IDS
        if unseen >= 0.5:
            return True
        ordered = sorted(texts)  # So that the order of the rows has no say.
        n_words = np.mean([len(_WORD.findall(text)) for text in ordered[:: len(texts) // _SAMPLE + 1]])
        return bool(n_words >= 5 or (n_words >= 1.5 and unseen >= 0.01))

    @classmethod
    def fit(cls, untyped: Untyped) -> Typed:
        if _share_alone(untyped) >= _IDS:  # The few values that recur are no categories, and may be personal.
            feature = cls(untyped.name, ())
        else:
            recurring = {text: count for text, count in count_categories(untyped).items() if count > 1}
            commonest = cls._of(untyped, recurring).categories[:_MOST_KEPT]
            feature = cls._of(untyped, {t: recurring[t] for t in commonest if len(t) <= _LONGEST_KEPT})
        return Typed(feature, untyped.distinct.spread(feature._codes_of(untyped.texts)))

    def read(self, column: Column, table: Table, warnings: list[str]) -> Floats:
        cells = distinct(column)
        return cells.spread(self._codes_of(category_texts(cells)))

    def _codes_of(self, texts: list[str | None]) -> list[float]:
        codes, unseen = self.codes, float(UNSEEN)
        return [codes.get(text, unseen) for text in texts]

    def read_cell(self, cell: Cell) -> float:
        try:
            return super().read_cell(cell)
        except KeyError:
            return float(UNSEEN)

    def documents(self, column: Column) -> Documents:
        cells = distinct(column)
        return documents_of([text or "" for text in category_texts(cells)], cells.index)

    def describe(self) -> dict[str, Any]:
        return Feature.describe(self)


def _share_alone(untyped: Untyped) -> float:
    """Of the rows that have a value, the share whose value no other row has."""
    counts = untyped.distinct.counts[untyped.filled]
    return float((counts == 1).sum() / max(1, counts.sum()))
