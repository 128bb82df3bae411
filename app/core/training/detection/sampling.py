"""What the searches share: samples, ranks, a linear model, and a pilot, which is a small, quick booster."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...dataset import Dataset
from ...dtypes import Flags, Floats, Ints
from ...features.target_statistics import targets_of
from ...losses import Batch, Loss
from ..binned_fold import bin_data, bin_fold
from ..booster import Booster
from ..presets import BoosterConfig
from ..splits import Fold

FEWEST_ROWS = 20  # With fewer, nothing is sought.
_MOST_COLUMNS, _MOST_CLASSES = 32, 4
_IN_STEP = 0.9  # A rank correlation.
_PILOT = BoosterConfig(
    newton_gain=True,
    n_estimators=16,
    learning_rate=0.3,
    max_depth=None,
    max_leaves=24,
    min_samples_leaf=5,
    max_features=0.5,
    reg_lambda=1.0,
)


def sample(n_rows: int, size: int) -> Ints:
    """At most `size` rows, in their order."""
    if n_rows <= size:
        return np.arange(n_rows)
    return np.sort(np.random.default_rng(0).choice(n_rows, size, replace=False))


def sample_of(data: Dataset, among: Ints | None, size: int) -> Ints:
    """At most `size` of the rows `among`, or of all the rows."""
    return sample(len(data), size) if among is None else among[sample(len(among), size)]


def cells_of(data: Dataset, column: int) -> Floats:
    """Numbers that are equal where the column's cells are."""
    return data.texts[column].rows.astype(np.float64) if column in data.texts else data.X[:, column]


def some_columns(data: Dataset) -> Ints:
    return sample(data.n_columns, _MOST_COLUMNS)


def pilot_size(n_rows: int) -> int:
    return int(np.clip(n_rows // 10, 2000, 20_000))


def ranks(values: Floats) -> Floats:
    """From 0 to 1. Ties share their mean rank, and missing values come last."""
    _, index, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray((np.cumsum(counts) - counts / 2)[index] / len(values))


def is_in_step(values: Floats, time: Floats) -> bool:
    """Whether a column rises with the time, so that it tells the time too."""
    known = ~np.isnan(values) & ~np.isnan(time)
    a, b = ranks(values[known]) - 0.5, ranks(time[known]) - 0.5
    return bool(a @ b > _IN_STEP * np.sqrt((a @ a) * (b @ b)))


def whole_columns(X: Floats) -> Flags:
    """Which columns hold no fraction, going by a sample."""
    values = X[sample(len(X), 200)]
    return np.asarray(~(np.floor(values) < values).any(axis=0))


def n_distinct(values: NDArray[Any]) -> int:
    ordered = np.sort(values)
    return 1 + int(np.count_nonzero(ordered[1:] != ordered[:-1]))


def find_ids(data: Dataset) -> list[int]:
    """The columns that have a different whole number, level or text in every row."""
    head = np.sort(data.X[:256], axis=0)
    numbers = np.flatnonzero(whole_columns(data.X) & (head[1:] > head[:-1]).all(axis=0)).tolist()
    return [k for k in sorted({*numbers, *data.texts}) if n_distinct(cells_of(data, k)) == len(data)]


def centred_targets(y: Floats, n_classes: int) -> Floats:
    """(rows, outputs): the target's rank, or an indicator for each of the commonest classes."""
    targets = targets_of(y, n_classes) if n_classes else ranks(y)[:, None]
    targets = targets[:, np.argsort(-targets.sum(axis=0))[:_MOST_CLASSES]]
    return np.asarray(targets - targets.mean(axis=0))


def linear_design(data: Dataset, columns: Ints, targets: Floats) -> Floats:
    """A constant, and then each column as its ranks, or as its level's mean target in the other rows."""
    design = np.ones((len(data), 1 + len(columns)))
    for place, column in enumerate(columns.tolist(), 1):
        values = data.X[:, column]
        if data.column_levels[column]:
            values = others_mean(np.unique(values, return_inverse=True)[1], targets[:, 0], 5.0)
        else:
            values = ranks(values)
        design[:, place] = (values - values.mean()) / (values.std() or 1.0)
    return design


def unexplained(design: Floats, targets: Floats) -> Floats:
    """The residuals of least squares."""
    gram = design.T @ design + 1e-6 * np.eye(design.shape[1])
    return np.asarray(targets - design @ np.linalg.solve(gram, design.T @ targets))


def others_mean(levels: Ints, values: Floats, prior_weight: float) -> Floats:
    """For each row, the mean of the other rows of its level, drawn towards 0."""
    return np.asarray(
        (np.bincount(levels, values)[levels] - values) / (np.bincount(levels)[levels] - 1 + prior_weight)
    )


def chi_squared_tail(statistic: float, degrees_of_freedom: int) -> float:
    from scipy.special import chdtrc  # Slow to import, and a process that only serves has no use for it.

    return float(chdtrc(degrees_of_freedom, statistic)) if degrees_of_freedom > 0 else 1.0


def pilot(data: Dataset, folds: list[Fold], loss: Loss) -> Floats:
    """A pilot's raw scores for each fold's held rows in turn, or for all rows if it holds none out."""
    data = replace(data, texts={}, monotone=None).expanded().normalised()
    config = replace(_PILOT, loss=loss.name, reg_lambda=loss.hessian_scale(data.y))
    level: dict[str, Any] = {loss.level_name: loss.level} if loss.level_name else {}
    config = replace(config, **level)
    bins, raws = bin_data(data, len(data), config, 1), []
    for fold in folds:
        booster = Booster(bin_fold(data, bins, fold, config, 1), config, 1)
        for _ in range(config.n_estimators):
            booster.boost()
        raws.append(booster.raw[-len(fold.held) :])
    return np.concatenate(raws)


def pilot_errors(data: Dataset, loss: Loss, folds: list[Fold] | None = None) -> Floats:
    """The gradients (rows, outputs) that a pilot leaves, without their extremes. With `folds`, held out."""
    raw = pilot(data, folds or [Fold(np.zeros(len(data), np.bool_))], loss)
    if folds:
        raw = raw[np.argsort(np.concatenate([fold.held for fold in folds]))]
    batch = Batch.of(data.y, None, raw.T)
    loss.derive(batch, 0, len(data), loss.parameter(batch, 0, len(data)))
    errors = np.clip(batch.gradient.T, *np.quantile(batch.gradient, [0.01, 0.99], axis=1))
    errors -= errors.mean(axis=0)
    return np.asarray(errors / (np.abs(errors).max() or 1.0))
