"""A data set made ready for boosting: rows chosen, categories encoded, features binned and laid out."""

from dataclasses import dataclass, replace

import numpy as np

from ..dataset import Dataset
from ..dtypes import Floats, Ints
from ..features import Derived, target_statistics, text_ridge
from ..features.binning import Bins, bin_columns
from ..features.derived import Fitted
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
    groups: Ints | None
    base: Floats  # (outputs,): the best constant.
    exposure: int | None
    offset: Floats | float  # What the exposure adds to each row's raw score.
    n_outputs: int
    n_columns: int
    derived: tuple[Derived, ...]
    monotone: Ints | None
    trend: Trend | None


def bin_data(data: Dataset, n_seen: int, config: BoosterConfig, threads: int) -> Bins:
    """Bin the columns that need no encoding. No target is involved, so folds can share the result."""
    levels = data.column_levels
    columns = np.flatnonzero(levels <= config.direct_levels)
    columns = columns[columns != data.exposure]
    return bin_columns(data.X, columns, levels[columns] > 0, n_seen, config.max_bins, threads)


def bin_fold(data: Dataset, bins: Bins, fold: Fold, config: BoosterConfig, threads: int) -> BinnedFold:
    """Encoders see only the fold's training targets."""
    rows, n_train, y, weight = fold.rows, len(fold.train), data.y, data.weight
    if fold.is_unused is not None or fold.is_held[:n_train].any():
        bins, y, weight = bins.take(rows), y[rows], data.weight_of(rows)

    loss = config.loss_for(data.n_outputs)
    rates = data.as_rates(loss)
    encoded = _encode(rates, fold, config)
    encoded += text_ridge.learn(rates, rows, n_train, config.random_state)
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
    train = rows[:n_train]
    return BinnedFold(
        layout,
        y,
        weight,
        data.groups_of(rows),
        base=np.array(
            loss.start(rates.y[train], np.zeros(0) if rates.weight is None else rates.weight[train])
        ),
        exposure=data.exposure,
        offset=data.offset_of(rows),
        n_outputs=data.n_outputs,
        n_columns=data.n_columns,
        derived=tuple(each.derived for each in encoded),
        monotone=monotone,
        trend=None if data.trend is None else fit_trend(rates, data.trend, rows, n_train, loss),
    )


def _encode(data: Dataset, fold: Fold, config: BoosterConfig) -> list[Fitted]:
    columns = np.flatnonzero(data.column_levels > config.direct_levels).tolist()
    if not columns:
        return []
    encoder = target_statistics.Encoder(data, fold.rows, len(fold.train), config.random_state)
    sources = [*((column,) for column in columns), *(encoder.informative_pairs() if config.pairs else ())]
    encoded = (encoder.encode(source) for source in sources)
    return [each for each in encoded if each]
