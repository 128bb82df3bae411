"""Rows as the core takes them: a matrix, and beside it the words of any text columns."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from types import MappingProxyType
from typing import NamedTuple, Self

import numpy as np

from .dtypes import Floats, Indices, Ints


@dataclass(frozen=True, eq=False)
class Documents:
    """A column of texts. Each distinct text is held once, as its words with a space after each."""

    characters: Indices  # Code points, for all the texts end to end.
    starts: Ints  # (texts + 1,) into `characters`.
    rows: Ints  # (rows,): each row's text. Equal texts have equal numbers.

    def take(self, rows: Indices | slice) -> Self:
        return replace(self, rows=self.rows[rows])

    def followed_by(self, other: "Documents") -> "Documents":
        return Documents(
            np.concatenate([self.characters, other.characters]),
            np.concatenate([self.starts[:-1], other.starts + self.starts[-1]]),
            np.concatenate([self.rows, other.rows + len(self.starts) - 1]),
        )


Texts = Mapping[int, Documents]  # By the position of their column in the matrix.
NO_TEXTS: Texts = MappingProxyType({})


def take_texts(texts: Texts, rows: Indices | slice) -> Texts:
    return {column: documents.take(rows) for column, documents in texts.items()}


class Inputs(NamedTuple):
    X: Floats
    texts: Texts = NO_TEXTS
