"""What trees see of a text: linear scores of its terms, its length, and whether it has certain words."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ...errors import CannotExport, quote
from ..dtypes import Floats, Ints
from ..graph import Graph
from ..inputs import Documents, Texts
from ..jit.compiler import kernel, step
from .derived import Derived

Hashes = NDArray[np.uint32]

MOST_SCORES = 16  # Of more classes, only the commonest get a score.
_MOST_TERMS = 2**16
_MOST_WEIGHTS = 2**19  # Terms × outputs. With the line above, this fixes the most that a column stores.
_FEWEST_ROWS = 2  # A term of one row teaches nothing, and may be someone's name.


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """A column's commonest terms, and its texts as lists of them. It needs no target, so folds share it."""

    keys: Hashes  # Sorted.
    idf: Floats  # Each term's inverse document frequency.
    terms: Hashes  # As in `Documents`, but positions in `keys`.
    starts: Ints

    @classmethod
    def of(cls, documents: Documents, n_outputs: int) -> Self:
        uses = np.bincount(documents.rows, minlength=len(documents.lengths))
        # A text's first few uses count, so that a label's words are kept without crowding out all others.
        repeats = np.repeat(np.minimum(uses, 3).astype(np.uint8), np.diff(documents.starts))
        keys, counts = np.unique(np.repeat(documents.terms, repeats), return_counts=True)
        keys, counts = keys[counts >= _FEWEST_ROWS], counts[counts >= _FEWEST_ROWS]
        kept = np.sort(
            np.argsort(-counts, kind="stable")[
                : min(_MOST_TERMS, _MOST_WEIGHTS // min(n_outputs, MOST_SCORES))
            ]
        )
        keys, idf = keys[kept], 1 + np.log(np.minimum(uses, 3).sum() / counts[kept])
        terms, starts = np.empty_like(documents.terms), np.zeros_like(documents.starts)
        _keep_known(keys, _index(keys), documents.terms, documents.starts, terms, starts)
        return cls(keys, idf, terms[: starts[-1]], starts)


@dataclass(frozen=True, eq=False)
class _TermSums(Derived):
    """Columns that come from adding up a row of `weights` for each of a text's terms."""

    reads_text = True
    keys: Hashes  # Sorted.
    weights: NDArray[np.float32]  # (keys, sums)

    @property
    def width(self) -> int:
        return int(self.weights.shape[1])

    def sums(self, texts: Texts) -> Floats:
        documents = texts[self.columns[0]]
        sums = np.zeros((len(documents.rows), self.weights.shape[1]))
        _add_weights(
            self.keys, self._index, self.weights, documents.terms, documents.starts, documents.rows, sums
        )
        return sums

    def export(self, graph: Graph, values: Mapping[int, str], names: Sequence[str]) -> str:
        name = quote(names[self.columns[0]])
        raise CannotExport(
            f"The model learns from the words of column {name}, which ONNX cannot express. Export it with "
            f"format=native, or fit it with {name} in `categorical` or `drop`."
        )

    def is_valid(self) -> bool:
        keys, weights = self.keys, self.weights
        return bool(
            (len(self.columns), keys.dtype.str, keys.ndim, weights.dtype.str, weights.ndim)
            == (1, "<u4", 1, "<f4", 2)
            and (keys[:-1] < keys[1:]).all()
            and len(weights) == len(keys)
            and weights.size
            and np.isfinite(weights).all()
        )

    @cached_property
    def _index(self) -> Ints:
        return _index(self.keys)


@dataclass(frozen=True, eq=False)
class TextScores(_TermSums):
    """A linear model of TF-IDF for each output, and then the text's length.

    The last column of `weights` holds each term's squared IDF, from which a text's norm is found.
    """

    kind = "text_scores"

    def compute(self, X: Floats, texts: Texts) -> Floats:
        documents, sums = texts[self.columns[0]], self.sums(texts)
        sums /= np.sqrt(np.maximum(sums[:, -1:], 1.0))
        sums[:, -1] = documents.lengths[documents.rows]
        return sums

    @property
    def identity(self) -> Hashable:
        return self.kind, self.columns

    @classmethod
    def merged(cls, versions: Sequence[Self]) -> Self:
        """The mean of the folds' models is a little better than each, and a fifth of their size."""
        return replace(versions[0], weights=np.mean([each.weights for each in versions], axis=0))


@dataclass(frozen=True, eq=False)
class WordFlags(_TermSums):
    """Whether a text has each of a few words, so that trees can combine those with other features."""

    kind = "word_flags"

    def compute(self, X: Floats, texts: Texts) -> Floats:
        return self.sums(texts)


def _index(keys: Hashes) -> Ints:
    """The first key in each of many equal ranges. Hashes are spread evenly, so few ranges hold two."""
    n_ranges = max(512, 2 * len(keys))
    return np.searchsorted(keys.astype(np.int64) * n_ranges >> 32, np.arange(n_ranges + 1))


@step
def _position(keys: Hashes, index: Ints, term: int) -> int:
    """Where `term` is in `keys`, or -1."""
    where = np.int64(term) * (len(index) - 1) >> 32
    for at in range(index[where], index[where + 1]):
        if keys[at] == term:
            return at
    return -1


@kernel
def _keep_known(
    keys: Hashes, index: Ints, terms: Hashes, starts: Ints, kept: Hashes, kept_starts: Ints
) -> None:
    """Write each text's terms that are in `keys` to `kept`, as positions, and where each text ends."""
    n = 0
    for text in range(len(starts) - 1):
        for term in terms[starts[text] : starts[text + 1]]:
            at = _position(keys, index, term)
            if at >= 0:
                kept[n], n = at, n + 1
        kept_starts[text + 1] = n


@kernel
def _add_weights(
    keys: Hashes,
    index: Ints,
    weights: NDArray[np.float32],
    terms: Hashes,
    starts: Ints,
    rows: Ints,
    sums: Floats,
) -> None:
    """Add the weights of each row's known terms to its row of `sums`."""
    for row in range(len(rows)):
        for term in terms[starts[rows[row]] : starts[rows[row] + 1]]:
            at = _position(keys, index, term)
            if at >= 0:
                for column in range(weights.shape[1]):
                    sums[row, column] += weights[at, column]
