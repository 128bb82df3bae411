"""Raw scores from an ensemble. Every way adds the same leaves in the same order, for the same bits."""

from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise

import numpy as np

from ..dtypes import Floats, Matrix, as_matrix
from ..ensemble import Ensemble
from ..features.derived import Expander
from ..inputs import NO_TEXTS, Texts, take_texts
from ..jit.threads import parallel_map
from .bitset_predictor import BitsetPredictor
from .row_sets import SET_ROWS
from .traversal import N_INTERLEAVED, trees_of, walk

_FEW_ROWS = 12  # Up to here, walking the trees beats the bitset predictor on a mostly empty block.
_CHUNK_CELLS = 2**19  # Rows × features in one piece of work, so that its bins stay in the cache.


class Predictor:
    def __init__(self, ensemble: Ensemble) -> None:
        self._model = m = ensemble
        self._trees = trees_of(m)
        self.features = Expander(m.n_columns, m.derived)  # From X to what a node's feature indexes.
        self._n_features = self.features.n_features
        self.nbytes = m.nbytes - m.nodes.nbytes // 2

    def raw(self, X: Floats, threads: int = 1, texts: Texts = NO_TEXTS) -> Floats:
        """Raw scores (rows, outputs)."""
        raw, n_trees = self._start(X), len(self._model.tree_outputs)
        if len(X) <= _FEW_ROWS:
            self._walk(as_matrix(self.features(X, texts)), 0, n_trees, raw)
            return self._model.floored(raw)
        bitsets = self._bitset_predictor

        def work(start: int, stop: int) -> None:
            features, own = (
                as_matrix(self.features(X[start:stop], take_texts(texts, slice(start, stop)))),
                raw[start:stop],
            )
            if bitsets:
                bitsets.add(bitsets.tests.bin_rows(features, len(own)), own)
            else:
                self._walk(features, 0, n_trees, own)

        width = self._n_features + (bitsets.tests.n_bytes if bitsets else 0)
        blocks = min(_CHUNK_CELLS // width, len(X) // threads) // SET_ROWS
        parallel_map(work, len(X), threads, SET_ROWS * max(1, blocks) if bitsets else SET_ROWS)
        return self._model.floored(raw)

    def staged_raw(self, X: Floats, texts: Texts = NO_TEXTS) -> Iterator[Floats]:
        """Raw scores after each round, in one pass over the trees. The same array may be yielded again."""
        raw, features = self._start(X), as_matrix(self.features(X, texts))
        bitsets = self._bitset_predictor if len(X) > _FEW_ROWS else None
        starts = self._model.round_starts.tolist()
        if bitsets:
            stages = bitsets.add_by_round(bitsets.tests.bin_rows(features, len(X)), raw, starts)
            yield from map(self._model.floored, stages)
            return
        for first, last in pairwise(starts):
            self._walk(features, first, last, raw)
            yield self._model.floored(raw)

    @cached_property
    def _bitset_predictor(self) -> BitsetPredictor | None:
        return BitsetPredictor(self._model) if BitsetPredictor.supports(self._model) else None

    def _start(self, X: Floats) -> Floats:
        if X.dtype != np.float64 or X.shape[1:] != (self._model.n_columns,):
            raise ValueError(
                f"expected float64 rows of {self._model.n_columns} columns, not {X.dtype} {X.shape}"
            )
        return self._model.start(X)

    def _walk(self, X: Matrix, first: int, last: int, raw: Floats) -> None:
        walk(self._trees, first, last, X, raw, np.empty(2 * N_INTERLEAVED, np.int64))
