"""The loss of finished ensembles, round by round."""

from itertools import chain

import numpy as np

from ..dataset import Dataset
from ..dtypes import Ints
from ..ensemble import Ensemble
from ..jit.threads import parallel_map
from ..losses import Batch, loss_of
from ..prediction.predictor import Predictor

_PIECE_ROWS, _PIECE_CELLS = 2**16, 2**22  # The most that are copied and scored together.


def loss_curve(parts: list[tuple[Ensemble, Ints]], data: Dataset, threads: int) -> list[float]:
    """The loss at the start and after each round, over all the parts. Each ensemble scores its own rows."""
    pieces, most = [], min(_PIECE_ROWS, _PIECE_CELLS // data.n_columns)
    for ensemble, rows in parts:
        predictor, n_pieces = Predictor(ensemble), -(-len(rows) // most)
        # Every n-th row or query, so that Huber's threshold is much the same in each piece.
        groups = data.groups_of(rows) if loss_of(ensemble).compares_rows else None
        numbers = (np.arange(len(rows)) if groups is None else groups) % max(1, n_pieces)
        pieces += [(ensemble, predictor, rows[numbers == number]) for number in np.unique(numbers)]

    def score(index: int, _: int) -> tuple[list[float], float]:
        ensemble, predictor, rows = pieces[index]
        piece = data.take(rows)
        start = ensemble.start(piece.X)
        batch = Batch.of(piece.y, piece.weight, start.T)
        loss, sums = loss_of(ensemble).among(batch.y, batch.weight, piece.groups), []
        for raw in chain([start], predictor.staged_raw(piece.X, piece.texts)):
            batch.raw[:] = raw.T
            sums.append(loss.derive(batch, 0, len(rows), loss.parameter(batch, 0, len(rows))))
        return sums, loss.weight_of(batch, 0, len(rows))

    curves, weights = zip(*parallel_map(score, len(pieces), threads, 1), strict=True)
    return list((np.sum(curves, axis=0) / (sum(weights) or 1.0)).tolist())


def stretched(curve: list[float], n_rounds: int) -> list[float]:
    """The curve of a model that went as far in `n_rounds`."""
    places = np.linspace(0, len(curve) - 1, n_rounds + 1)
    return list(np.interp(places, np.arange(len(curve)), curve).tolist())
