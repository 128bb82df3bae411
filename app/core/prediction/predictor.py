"""Raw scores from an ensemble. Every way adds the same leaves in the same order, for the same bits."""

from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..dtypes import Floats, Ints, Matrix, as_matrix, starts_of
from ..ensemble import Encoding, Ensemble
from ..jit.compiler import kernel, step
from ..jit.intrinsics import pick
from ..jit.threads import spread
from .bitset_predictor import BitsetPredictor
from .split_tests import SET_ROWS
from .traversal import N_INTERLEAVED, trees_of, walk

_FEW_ROWS = 12  # Up to here, walking the trees beats the bitset predictor on a mostly empty block.
_CHUNK_CELLS = 2**19  # Rows × features in one piece of work, so that its bins stay in the cache.


class _Lookups(NamedTuple):
    """An ensemble's encodings, laid end to end."""

    columns: Ints  # (encodings, 2); the first is -1 unless it is a pair.
    keys: Ints
    key_starts: Ints
    values: Floats
    value_starts: Ints

    @classmethod
    def of(cls, encodings: tuple[Encoding, ...]) -> "_Lookups":
        return cls(
            np.array([(-1, *e.columns)[-2:] for e in encodings], np.int64),
            np.concatenate([e.keys for e in encodings]),
            starts_of(len(e.keys) for e in encodings),
            np.concatenate([e.values.ravel() for e in encodings]),
            starts_of(e.values.size for e in encodings),
        )


class Predictor:
    def __init__(self, ensemble: Ensemble) -> None:
        self._model = m = ensemble
        self._trees = trees_of(m)
        self._lookups = _Lookups.of(m.encodings) if m.encodings else None
        self._n_features = len(m.sources)
        self.nbytes = m.nodes.nbytes // 2 + sum(array.nbytes for array in self._lookups or ())

    def raw(self, X: Floats, threads: int = 1) -> Floats:
        """Raw scores (rows, outputs)."""
        raw, n_trees = self._start(X), len(self._model.tree_outputs)
        if len(X) <= _FEW_ROWS:
            self._walk(as_matrix(self.features(X)), 0, n_trees, raw)
            return raw
        bitsets = self._bitset_predictor

        def work(start: int, stop: int) -> None:
            features, own = as_matrix(self.features(X[start:stop])), raw[start:stop]
            if bitsets:
                bitsets.add(bitsets.tests.bin_rows(features, len(own)), own)
            else:
                self._walk(features, 0, n_trees, own)

        width = self._n_features + (bitsets.tests.n_bytes if bitsets else 0)
        blocks = min(_CHUNK_CELLS // width, len(X) // threads) // SET_ROWS
        spread(work, len(X), threads, SET_ROWS * max(1, blocks) if bitsets else SET_ROWS)
        return raw

    def staged_raw(self, X: Floats) -> Iterator[Floats]:
        """Raw scores after each round, in one pass over the trees. The same array is yielded each time."""
        raw, features = self._start(X), as_matrix(self.features(X))
        bitsets = self._bitset_predictor if len(X) > _FEW_ROWS else None
        starts = self._model.round_starts.tolist()
        if bitsets:
            yield from bitsets.add_by_round(bitsets.tests.bin_rows(features, len(X)), raw, starts)
            return
        for first, last in pairwise(starts):
            self._walk(features, first, last, raw)
            yield raw

    def features(self, X: Floats) -> Floats:
        """X followed by the outputs of the encodings: what a node's feature indexes."""
        if self._lookups is None:
            return X
        features = np.empty((len(X), self._n_features))
        features[:, : X.shape[1]] = X
        _look_up(self._lookups, features, X.shape[1])
        return features

    @cached_property
    def _bitset_predictor(self) -> BitsetPredictor | None:
        return BitsetPredictor(self._model) if BitsetPredictor.supports(self._model) else None

    def _start(self, X: Floats) -> Floats:
        if X.dtype != np.float64 or X.shape[1:] != (self._model.n_columns,):
            raise ValueError(
                f"expected float64 rows of {self._model.n_columns} columns, not {X.dtype} {X.shape}"
            )
        raw = np.empty((len(X), len(self._model.base)))
        raw[:] = self._model.base
        return raw

    def _walk(self, X: Matrix, first: int, last: int, raw: Floats) -> None:
        walk(self._trees, first, last, X, raw, np.empty(2 * N_INTERLEAVED, np.int64))


@kernel
def _look_up(lookups: _Lookups, features: Floats, at: int) -> None:
    for index in range(len(lookups.columns)):
        keys = lookups.keys[lookups.key_starts[index] : lookups.key_starts[index + 1]]
        values = lookups.values[lookups.value_starts[index] : lookups.value_starts[index + 1]]
        width = len(values) // (len(keys) + 1)
        for row in features:
            key = 0
            for column in lookups.columns[index]:
                known = column >= 0 and abs(row[column]) < 2**30
                key = key << 32 | (int(row[column]) + 2 if known else 0)
            found = _find(keys, key) * width
            for output in range(width):
                row[at + output] = values[found + output]
        at += width


@step
def _find(keys: Ints, key: int) -> int:
    """The position of `key`, or len(keys) if it is absent."""
    if not len(keys):
        return 0
    at: int = key - keys[0]  # Right whenever no level before it is absent.
    if not (0 <= at < len(keys) and keys[at] == key):
        at, size = 0, len(keys)
        while size > 1:
            at = pick(keys[np.uint64(at + (size >> 1))] <= key, at + (size >> 1), at)
            size -= size >> 1
    return at if keys[at] == key else len(keys)
