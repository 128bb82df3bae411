"""Rows as the core takes them: a matrix, and beside it the terms of any text columns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from types import MappingProxyType
from typing import Any, NamedTuple, Protocol, Self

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


class Numbers(Protocol):
    """A column that gives the numbers in some of its rows, as a NumPy array does."""

    def __getitem__(self, rows: slice | Indices, /) -> NDArray[Any]: ...


class ColumnMatrix:
    """A read-only float64 matrix whose columns stay where they arrived, in the types that they arrived in.

    A large table is then not held twice. Indexing it gives an ordinary array, a copy of only those cells.
    """

    dtype = np.dtype(np.float64)

    def __init__(self, columns: Sequence[Numbers], n_rows: int) -> None:
        self._columns, self.shape, self.size = columns, (n_rows, len(columns)), n_rows * len(columns)

    def __len__(self) -> int:
        return self.shape[0]

    def __array__(self, dtype: object = None, copy: object = None) -> Floats:
        return self[:]

    def with_columns(self, columns: Sequence[int]) -> "ColumnMatrix":
        """These columns alone, still without a copy."""
        return ColumnMatrix([self._columns[column] for column in columns], len(self))

    def __getitem__(self, key: Any) -> Floats:
        """By rows, by rows and one column, or by rows and columns as `np.ix_` pairs them."""
        rows, columns = key if isinstance(key, tuple) else (key, slice(None))
        chosen = np.arange(self.shape[1])[list(columns) if isinstance(columns, tuple) else columns]
        if isinstance(rows, slice):
            n_rows = len(range(len(self))[rows])
        elif np.ndim(rows) == 1 + (np.ndim(columns) > 0):
            rows = np.flatnonzero(rows) if np.asarray(rows).dtype == np.bool_ else np.ravel(rows)
            n_rows = len(rows)
        else:
            raise IndexError("An array would take this to mean one row, or single cells.")
        if not chosen.ndim:
            return np.asarray(self._columns[chosen.item()][rows], np.float64)
        cells = np.empty((n_rows, chosen.size), order="F")
        for place, column in enumerate(chosen.ravel().tolist()):
            cells[:, place] = self._columns[column][rows]
        return cells


AnyMatrix = Floats | ColumnMatrix


class Inputs(NamedTuple):
    X: Floats
    texts: Texts = NO_TEXTS
