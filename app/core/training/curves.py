"""The loss of finished ensembles, round by round."""

from itertools import chain

import numpy as np

from ..dataset import Dataset
from ..dtypes import Ints
from ..ensemble import Ensemble
from ..jit.threads import parallel_map
from ..losses import loss_of
from ..prediction.predictor import Predictor

_PIECE_ROWS, _PIECE_CELLS = 2**16, 2**22  # The most that are copied and scored together.


def loss_curve(parts: list[tuple[Ensemble, Ints]], data: Dataset, threads: int) -> list[float]:
    """The loss at the start and after each round, over all the parts. Each ensemble scores its own rows."""
    pieces, most = [], min(_PIECE_ROWS, _PIECE_CELLS // data.n_columns)
    for ensemble, rows in parts:
        predictor, n_pieces = Predictor(ensemble), -(-len(rows) // most)
        # Every n-th row, so that Huber's threshold is much the same in each piece.
        pieces += [(ensemble, predictor, rows[first::n_pieces]) for first in range(n_pieces)]

    def score(index: int, _: int) -> tuple[list[float], float]:
        ensemble, predictor, rows = pieces[index]
        piece, loss = data.take(rows), loss_of(ensemble)
        stages = chain([np.tile(ensemble.base, (len(rows), 1))], predictor.staged_raw(piece.X, piece.texts))
        return [loss.mean(piece.y, raw, piece.weight) for raw in stages], data.dense_weight(rows).sum()

    curves, weights = zip(*parallel_map(score, len(pieces), threads, 1), strict=True)
    return list(np.average(curves, axis=0, weights=weights).tolist())
