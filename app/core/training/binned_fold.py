"""A data set made ready for boosting: rows chosen, categories encoded, features binned and laid out."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from ..dataset import Dataset
from ..dtypes import Floats, Ints
from ..features import Derived, target_statistics, text_ridge
from ..features.binning import Bins, bin_columns
from ..features.derived import Fitted
from ..trees.layout import BinLayout, make_layout
from . import combining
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
    return bin_for_each(data, bins, fold, [config], threads)[0]


def bin_for_each(
    data: Dataset, bins: Bins, fold: Fold, configs: list[BoosterConfig], threads: int
) -> list[BinnedFold]:
    """The fold for each configuration. They differ only in their `combinations`, and share all that they can.

    Derived columns see only the fold's training targets.
    """
    config, rows, n_train, y, weight = configs[0], fold.rows, len(fold.train), data.y, data.weight
    if fold.is_unused is not None or fold.is_held[:n_train].any():
        bins, y, weight = bins.take(rows), y[rows], data.weight_of(rows)

    loss = config.loss_for(data.n_outputs)
    rates = data.as_rates(loss)
    learnt = [*_encode(rates, fold, config), *text_ridge.learn(rates, rows, n_train, config.random_state)]
    kinds = {kind for each in configs for kind in each.combinations}
    groups = {"learnt": learnt, **combining.find(rates, rows, n_train, kinds, config.random_state)}
    binned = {name: _bin(own, n_train, config.max_bins, threads) for name, own in groups.items() if own}

    monotone = (
        np.array(data.monotone, np.int64) if data.monotone is not None and data.monotone.any() else None
    )
    train = rows[:n_train]
    base = loss.start(rates.y[train], np.zeros(0) if rates.weight is None else rates.weight[train])
    trend = None if data.trend is None else fit_trend(rates, data.trend, rows, n_train, loss)

    @cache
    def with_groups(*names: str) -> BinnedFold:
        own, n_features = bins, data.n_columns
        for name in names:
            own = own.beside(replace(binned[name], ids=n_features + binned[name].ids))
            n_features += len(binned[name].ids)
        directions = np.zeros(len(own.ids), np.int64)
        if monotone is not None:
            directions[: len(bins.ids)] = monotone[bins.ids]
        return BinnedFold(
            make_layout(own, n_train, len(y), directions, threads),
            y,
            weight,
            data.groups_of(rows),
            base=np.array(base),
            exposure=data.exposure,
            offset=data.offset_of(rows),
            n_outputs=data.n_outputs,
            n_columns=data.n_columns,
            derived=tuple(each.derived for name in names for each in groups[name]),
            monotone=monotone,
            trend=trend,
        )

    return [with_groups(*(name for name in ("learnt", *c.combinations) if name in binned)) for c in configs]


def _bin(fitted: list[Fitted], n_train: int, max_bins: int | None, threads: int) -> Bins:
    features = np.hstack([each.features for each in fitted])
    outputs = np.arange(features.shape[1])
    return bin_columns(features, outputs, outputs < 0, n_train, max_bins, threads)


def _encode(data: Dataset, fold: Fold, config: BoosterConfig) -> list[Fitted]:
    columns = np.flatnonzero(data.column_levels > config.direct_levels).tolist()
    if not columns:
        return []
    encoder = target_statistics.Encoder(data, fold.rows, len(fold.train), config.random_state)
    sources = [*((column,) for column in columns), *(encoder.informative_pairs() if config.pairs else ())]
    encoded = (encoder.encode(source) for source in sources)
    return [each for each in encoded if each]
