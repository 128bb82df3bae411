"""A data set made ready for boosting: rows chosen, categories encoded, features binned and laid out."""

from dataclasses import dataclass, replace

import numpy as np

from app.core import categories
from app.core.binning import Bins, bin_columns
from app.core.dataset import Dataset
from app.core.dtypes import Floats, Ints
from app.core.ensemble import Encoding
from app.core.folds import Fold
from app.core.presets import Settings
from app.core.trees.layout import Layout, lay_out


@dataclass(frozen=True, eq=False)
class Problem:
    """Training rows come first, and validation rows after them."""

    layout: Layout
    y: Floats
    weight: Floats | None
    n_outputs: int
    n_columns: int
    encodings: tuple[Encoding, ...]
    monotone: Ints | None


def bin_data(data: Dataset, n_seen: int, settings: Settings, threads: int) -> Bins:
    """Bin the columns that need no encoding. No target is involved, so folds can share the result."""
    levels = data.column_levels
    columns = np.flatnonzero(levels <= settings.direct_levels)
    return bin_columns(data.X, columns, levels[columns] > 0, n_seen, settings.max_bins, threads)


def prepare(data: Dataset, bins: Bins, fold: Fold, settings: Settings, threads: int) -> Problem:
    """Encoders see only the fold's training targets."""
    n_train, y, weight = len(fold.train), data.y, data.weight
    if fold.is_held[:n_train].any():
        rows = fold.rows
        bins, y, weight = bins.take(rows), y[rows], data.weight_of(rows)

    encoded = _encode(data, fold, settings)
    if encoded:
        features = np.hstack([each.features for each in encoded])
        outputs = np.arange(features.shape[1])
        extra = bin_columns(features, outputs, outputs < 0, n_train, settings.max_bins, threads)
        bins = bins.beside(replace(extra, ids=data.n_columns + outputs))

    monotone = (
        np.array(data.monotone, np.int64) if data.monotone is not None and data.monotone.any() else None
    )
    directions = np.zeros(len(bins.ids), np.int64)
    if monotone is not None:
        directions[bins.ids < data.n_columns] = monotone[bins.ids[bins.ids < data.n_columns]]
    layout = lay_out(bins, n_train, len(data), directions, threads)
    return Problem(
        layout, y, weight, data.n_outputs, data.n_columns, tuple(each.encoding for each in encoded), monotone
    )


def _encode(data: Dataset, fold: Fold, settings: Settings) -> list[categories.Encoded]:
    columns = np.flatnonzero(data.column_levels > settings.direct_levels).tolist()
    if not columns:
        return []
    encoder = categories.Encoder(data, fold.rows, len(fold.train), settings.random_state)
    sources = [*((column,) for column in columns), *(encoder.telling_pairs() if settings.pairs else ())]
    encoded = (encoder.encode(source) for source in sources)
    return [each for each in encoded if each]
