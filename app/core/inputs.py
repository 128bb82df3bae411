"""Rows as the core takes them: a matrix, and beside it the terms of any text columns."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from types import MappingProxyType
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from .dtypes import Floats, Indices, Ints


@dataclass(frozen=True, eq=False)
class Documents:
    """A column of texts. Each distinct text is held once, as the hashes of its terms."""

    terms: NDArray[np.uint32]  # For all the texts end to end. None is repeated within a text.
    starts: Ints  # (texts + 1,) into `terms`.
    lengths: Floats  # (texts,): their characters, and 0 for a missing one.
    rows: Ints  # (rows,): each row's text. Equal texts have equal numbers.

    def take(self, rows: Indices | slice) -> Self:
        return replace(self, rows=self.rows[rows])

    def followed_by(self, other: "Documents") -> "Documents":
        return Documents(
            np.concatenate([self.terms, other.terms]),
            np.concatenate([self.starts[:-1], other.starts + self.starts[-1]]),
            np.concatenate([self.lengths, other.lengths]),
            np.concatenate([self.rows, other.rows + len(self.lengths)]),
        )


Texts = Mapping[int, Documents]  # By the position of their column in the matrix.
NO_TEXTS: Texts = MappingProxyType({})


def take_texts(texts: Texts, rows: Indices | slice) -> Texts:
    return {column: documents.take(rows) for column, documents in texts.items()}


class Inputs(NamedTuple):
    X: Floats
    texts: Texts = NO_TEXTS
