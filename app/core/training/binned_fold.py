"""A data set made ready for boosting: rows chosen, categories encoded, features binned and laid out."""

from dataclasses import dataclass, replace

import numpy as np

from ..dataset import Dataset
from ..dtypes import Floats, Ints
from ..features import Derived, target_statistics, text_ridge
from ..features.binning import Bins, bin_columns
from ..features.derived import Fitted
from ..losses import make_loss
from ..trees.layout import BinLayout, make_layout
from .presets import BoosterConfig
from .splits import Fold
from .trend import Trend, fit_trend


@dataclass(frozen=True, eq=False)
class BinnedFold:
    """Training rows come first, and validation rows after them."""

    layout: BinLayout
    y: Floats
    weight: Floats | None
    n_outputs: int
    n_columns: int
    derived: tuple[Derived, ...]
    monotone: Ints | None
    trend: Trend | None = None


def bin_data(data: Dataset, n_seen: int, config: BoosterConfig, threads: int) -> Bins:
    """Bin the columns that need no encoding. No target is involved, so folds can share the result."""
    levels = data.column_levels
    columns = np.flatnonzero(levels <= config.direct_levels)
    return bin_columns(data.X, columns, levels[columns] > 0, n_seen, config.max_bins, threads)


def bin_fold(data: Dataset, bins: Bins, fold: Fold, config: BoosterConfig, threads: int) -> BinnedFold:
    """Encoders see only the fold's training targets."""
    n_train, y, weight = len(fold.train), data.y, data.weight
    if fold.is_unused is not None or fold.is_held[:n_train].any():
        rows = fold.rows
        bins, y, weight = bins.take(rows), y[rows], data.weight_of(rows)

    encoded = _encode(data, fold, config)
    encoded += text_ridge.learn(data, fold.rows, n_train, config.random_state)
    if encoded:
        features = np.hstack([each.features for each in encoded])
        outputs = np.arange(features.shape[1])
        extra = bin_columns(features, outputs, outputs < 0, n_train, config.max_bins, threads)
        bins = bins.beside(replace(extra, ids=data.n_columns + outputs))

    monotone = (
        np.array(data.monotone, np.int64) if data.monotone is not None and data.monotone.any() else None
    )
    directions = np.zeros(len(bins.ids), np.int64)
    if monotone is not None:
        directions[bins.ids < data.n_columns] = monotone[bins.ids[bins.ids < data.n_columns]]
    layout = make_layout(bins, n_train, len(y), directions, threads)
    trend = None
    if data.trend is not None:
        trend = fit_trend(data, data.trend, fold.rows, n_train, make_loss(config.loss, 1, config.quantile))
    derived = tuple(each.derived for each in encoded)
    return BinnedFold(layout, y, weight, data.n_outputs, data.n_columns, derived, monotone, trend)


def _encode(data: Dataset, fold: Fold, config: BoosterConfig) -> list[Fitted]:
    columns = np.flatnonzero(data.column_levels > config.direct_levels).tolist()
    if not columns:
        return []
    encoder = target_statistics.Encoder(data, fold.rows, len(fold.train), config.random_state)
    sources = [*((column,) for column in columns), *(encoder.informative_pairs() if config.pairs else ())]
    encoded = (encoder.encode(source) for source in sources)
    return [each for each in encoded if each]
