"""Cheap models that boosting should beat. Each is fitted on a fold, and scores its held rows."""

from dataclasses import replace

import numpy as np

from ..dataset import Dataset
from ..dtypes import Floats
from ..features import target_statistics, text_ridge
from ..features.encoding import level_keys
from ..losses import Batch, Loss, SquaredError
from ..training.binned_fold import bin_data, bin_fold
from ..training.presets import BoosterConfig
from ..training.results import HeldOut
from ..training.splits import Fold
from ..trees.grower import Grower

_ONE_HOT_LEVELS = 50
_LINEAR_CELLS = 4_000_000  # A linear model has all the rows that it can use long before boosting has.
_WHITENED_COLUMNS = 400  # The cost grows with their cube.
_FOREST_TREES = 100
_FOREST_ROWS = 20_000  # For each tree.


def beside(held_out: HeldOut, loss: Loss, seed: int, seconds: float) -> dict[str, Floats]:
    """The quick baselines' raw scores for the rows that a fit held out, if they take under `seconds`."""
    data, folds = held_out.data, held_out.folds
    raws = {"constant": constants(held_out, loss)}
    if len(folds) * _linear_seconds(data, folds[0]) < seconds:
        raws["linear"] = np.concatenate([linear(data, fold, loss, seed) for fold in folds])
    return raws


def constants(held_out: HeldOut, loss: Loss) -> Floats:
    return np.concatenate([constant(held_out.data, fold, loss) for fold in held_out.folds])


def constant(data: Dataset, fold: Fold, loss: Loss) -> Floats:
    rates = data.as_rates(loss)
    start = loss.start(rates.y[fold.train], rates.dense_weight(fold.train))
    return np.asarray(np.tile(start, (len(fold.held), 1)) + data.offset_of(fold.held))


def _rates_alone(data: Dataset, exposure: int, loss: Loss) -> Dataset:
    return replace(data.as_rates(loss), unused=(exposure,)).expanded()


def linear(data: Dataset, fold: Fold, loss: Loss, seed: int) -> Floats:
    """Ridge, logistic or log-linear regression on standardised columns, with an L2 penalty of 1."""
    if data.exposure is not None:
        return linear(_rates_alone(data, data.exposure, loss), fold, loss, seed) + data.offset_of(fold.held)
    train, most = fold.train, _linear_rows(data.n_columns, data.n_outputs)
    if len(train) > most:
        train = np.sort(np.random.default_rng(seed).choice(train, most, replace=False))
    y, weight = data.y[train], data.dense_weight(train)
    seen, unseen = np.split(_design(data.take(np.concatenate([train, fold.held])), len(y), seed), [len(y)])
    if loss.link.is_logarithmic:
        start = np.array([loss.start(y, weight)])
        slopes = _minimise(loss, seen, Batch.of(y, weight / loss.hessian_scale(y), np.tile(start.T, len(y))))
        return np.asarray(start + unseen @ slopes)

    centred = Batch.of(y - np.average(y, weights=weight), weight, np.zeros((1, len(y))))
    slopes = _minimise(SquaredError(), seen, centred, per_loss=0.5)
    # The intercept is the loss's own, so that a quantile is compared with a quantile.
    return unseen @ slopes + loss.start(y - seen @ slopes[:, 0], weight)


def linear_memory(n_train: int, n_held: int, n_columns: int, n_outputs: int) -> int:
    """About how many bytes `linear` takes: some six copies of its rows."""
    return 6 * 8 * n_columns * (min(n_train, _linear_rows(n_columns, n_outputs)) + n_held)


def _linear_seconds(data: Dataset, fold: Fold) -> float:
    n_train = min(len(fold.train), _linear_rows(data.n_columns, data.n_outputs))
    levels, n_outputs = data.column_levels, data.n_outputs
    width = np.where(levels > _ONE_HOT_LEVELS, n_outputs, np.maximum(levels, 1)).sum() + 100 * len(data.texts)
    return float(2e-7 * (n_train + len(fold.held)) * width + n_train * n_outputs * (4e-6 + 1e-8 * width))


def _linear_rows(n_columns: int, n_outputs: int) -> int:
    return max(2000, _LINEAR_CELLS // (n_columns * n_outputs))


def _design(data: Dataset, n: int, seed: int) -> Floats:
    """A constant, categories, flags for missing values, and numbers scaled by the first `n` rows.

    The constant is large, so that its coefficient all but escapes the penalty.
    """
    encoder = target_statistics.Encoder(data, np.arange(len(data)), n, seed)
    numbers, flags = [data.X[:, data.column_levels == 0]], [np.full((len(data), 1), 30.0)]
    for column in np.flatnonzero(data.column_levels).tolist():
        if data.column_levels[column] <= _ONE_HOT_LEVELS:
            keys = level_keys(data.X, (column,))
            flags.append(keys[:, None] == np.unique(keys[:n]))
        elif encoded := encoder.encode((column,)):
            numbers.append(encoded.features[:, :-1])

    numbers += [each.features for each in text_ridge.learn(data, np.arange(len(data)), n, seed)]

    values = np.hstack(numbers)
    known = np.isfinite(values)
    flags.append(~known[:, ~known[:n].all(axis=0)])
    values = np.where(known, values, 0.0)
    values /= np.maximum(np.abs(values).max(axis=0), 1e-300)  # So that squares cannot overflow.
    values = (values - values[:n].sum(axis=0) / np.maximum(known[:n].sum(axis=0), 1)) * known
    spread = values[:n].std(axis=0)
    return np.hstack([*flags, np.clip(values / np.where(spread > 1e-14, spread, np.inf), -20, 20)])


def _minimise(loss: Loss, design: Floats, batch: Batch, per_loss: float = 1.0) -> Floats:
    """Coefficients (columns, outputs) to add to the batch's raw scores, for `per_loss` times the loss."""
    from scipy.optimize import minimize  # Slow to import, and a process that only serves has no use for it.

    start = batch.raw.copy()
    # The tolerances are absolute, so the objective is scaled to start at about 1.
    unit = max(loss.derive(batch, 0, len(design), loss.level), 1e-300) ** 0.5
    # In coordinates where the starting curvature is the identity, a few dozen steps are enough.
    weighted = design * batch.hessian.mean(axis=0)[:, None]
    if design.shape[1] <= _WHITENED_COLUMNS:
        sizes, axes = np.linalg.eigh(weighted.T @ design)
    else:
        sizes, axes = (weighted * design).sum(axis=0), None
    scales = 1 / np.sqrt(np.maximum(sizes, 0) + 1)[:, None]

    def slopes_at(point: Floats) -> Floats:
        scaled = unit * scales * point.reshape(shape)
        return np.asarray(scaled if axes is None else axes @ scaled)

    def objective(point: Floats) -> tuple[float, Floats]:
        slopes = slopes_at(point)
        np.add(start, slopes.T @ design.T, out=batch.raw)
        value = per_loss * loss.derive(batch, 0, len(design), loss.level) + (slopes * slopes).sum() / 2
        gradient = (batch.gradient @ design).T + slopes
        return value / unit**2, (scales / unit * (gradient if axes is None else axes.T @ gradient)).ravel()

    shape = design.shape[1], len(start)
    options = {"maxiter": 60, "maxcor": 8, "ftol": 1e-7}
    return slopes_at(
        minimize(objective, np.zeros(shape).ravel(), method="L-BFGS-B", jac=True, options=options).x
    )


def forest(data: Dataset, fold: Fold, loss: Loss, seed: int, threads: int) -> Floats:
    """The mean of deep trees, each on its own sample of rows. More than two classes get a forest each."""
    if data.exposure is not None:
        rates = _rates_alone(data, data.exposure, loss)
        return forest(rates, fold, loss, seed, threads) + data.offset_of(fold.held)
    n_train = len(fold.train)
    config = BoosterConfig(
        loss=loss.name,
        max_depth=None,
        min_samples_leaf=1 if data.n_classes else 3,
        max_features="sqrt" if data.n_classes else 0.5,
        subsample=min(0.632, _FOREST_ROWS / n_train),  # The share of distinct rows in a bootstrap sample.
        max_bins=64,
        random_state=seed,
    )
    data = replace(data, trend=None)
    binned = bin_fold(data, bin_data(data, len(data), config, threads), fold, config, threads)
    targets, weight = (target_statistics.targets_of(binned.y, data.n_classes).T, data.dense_weight(fold.rows))
    centres = np.average(targets[:, :n_train], axis=1, weights=weight[:n_train])[:, None]
    batch = Batch.of(binned.y, binned.weight, targets)
    batch.gradient[:], batch.hessian[:] = weight * (targets - centres), weight

    grower = Grower(binned.layout, batch, config, data.n_columns, 1.0, threads)
    sums, counts = np.zeros_like(batch.raw), np.zeros(len(weight))
    for _ in range(max(_FOREST_TREES // 4, _FOREST_TREES * 3 // max(3, len(targets)))):
        grower.sample_rows()
        is_out = np.ones(len(weight))
        is_out[:n_train][grower.in_sample] = 0
        counts += is_out
        for total, tree in zip(sums, grower.grow(), strict=True):
            total += is_out * (tree.leaf_sums[:, 0] / tree.leaf_sums[:, 1])[tree.leaf_of]
    out_of_bag, held = np.split((centres + sums / np.maximum(counts, 1)).T, [n_train])
    if loss.link.is_logarithmic:
        # A unanimous vote is not certainty, and on a log scale a single such miss would be infinite.
        floor = 0.5 / _FOREST_TREES / loss.n_outputs if data.n_classes else 1e-3 * centres[0, 0] + 1e-300
        return loss.link.raw_of(held, floor)
    return held + loss.start(binned.y[:n_train] - out_of_bag[:, 0], weight[:n_train])
