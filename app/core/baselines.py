"""Cheap models that boosting should beat. Each is fitted on `train` and returns raw scores for the rows X."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from app.core import categories
from app.core.dataset import Dataset
from app.core.dtypes import Floats
from app.core.ensemble import level_keys
from app.core.folds import Fold
from app.core.grower import Grower
from app.core.losses import Batch, Loss
from app.core.presets import Settings
from app.core.problem import bin_data, prepare

_ONE_HOT_LEVELS = 50
_LINEAR_CELLS = 4_000_000  # A linear model has all the rows that it can use long before boosting has.
_FOREST_TREES = 100
_FOREST_ROWS = 20_000  # For each tree.


def constant(train: Dataset, X: Floats, loss: Loss) -> Floats:
    return np.tile(loss.start(train.y, np.zeros(0) if train.weight is None else train.weight), (len(X), 1))


def linear(train: Dataset, X: Floats, loss: Loss, seed: int) -> Floats:
    """Ridge, logistic or Poisson regression on standardised columns, with an L2 penalty of 1."""
    random = np.random.default_rng(seed)
    most = max(2000, _LINEAR_CELLS // (train.n_columns * train.n_outputs))
    if len(train) > most:
        train = train.take(np.sort(random.choice(len(train), most, replace=False)))
    design = _design(train, X, random)
    seen, unseen = design[: len(train)], design[len(train) :]
    weight = np.ones(len(train)) if train.weight is None else train.weight
    if loss.is_logarithmic:
        start = constant(train, X[:1], loss)
        return start + unseen @ _minimise_loss(
            seen, Batch.of(train.y, weight, np.tile(start.T, len(train))), loss
        )

    centre, weighted = np.average(train.y, weights=weight), seen * weight[:, None]
    slopes = np.linalg.solve(weighted.T @ seen + np.eye(seen.shape[1]), weighted.T @ (train.y - centre))
    # The intercept is the loss's own, so that a quantile is compared with a quantile.
    return (unseen @ slopes + loss.start(train.y - seen @ slopes, weight)[0])[:, None]


def _design(train: Dataset, X: Floats, random: np.random.Generator) -> Floats:
    """Training rows and then X, as a column of ones, numbers, flags for missing values, and categories."""
    n, both = len(train), np.concatenate([train.X, X])
    targets, order = categories.targets_of(train.y, train.n_classes), random.permutation(n)
    weight = np.ones(n) if train.weight is None else train.weight
    numbers, flags = [both[:, train.column_levels == 0]], [np.ones((len(both), 1))]
    for column in np.flatnonzero(train.column_levels).tolist():
        keys = level_keys(both, (column,))
        if train.column_levels[column] <= _ONE_HOT_LEVELS:
            flags.append(keys[:, None] == np.unique(keys[:n]))
        elif encoded := categories.encode((column,), keys, targets, weight, order):
            numbers.append(encoded.features)

    values = np.hstack(numbers)
    known = np.isfinite(values)
    flags.append(~known[:, ~known[:n].all(axis=0)])
    values = np.where(known, values, 0.0)
    values /= np.maximum(np.abs(values).max(axis=0), 1e-300)  # So that squares cannot overflow.
    values = (values - values[:n].sum(axis=0) / np.maximum(known[:n].sum(axis=0), 1)) * known
    spread = values[:n].std(axis=0)
    return np.hstack([*flags, np.clip(values / np.where(spread > 1e-14, spread, np.inf), -20, 20)])


def _minimise_loss(design: Floats, batch: Batch, loss: Loss) -> Floats:
    """Coefficients (columns, outputs) to add to the batch's raw scores."""
    start = batch.raw.copy()
    loss.derive(batch, 0, len(design), 0.0)
    # In coordinates where the starting curvature is the identity, a few dozen steps are enough.
    curvature = (design * batch.hessian.mean(axis=0)[:, None]).T @ design
    sizes, axes = np.linalg.eigh(curvature)
    whiten = axes / np.sqrt(np.maximum(sizes, 0) + 1)

    def objective(point: Floats) -> tuple[float, Floats]:
        slopes = whiten @ point
        np.add(start, slopes.T @ design.T, out=batch.raw)
        value = loss.derive(batch, 0, len(design), 0.0) + (slopes * slopes).sum() / 2
        return value, whiten.T @ ((batch.gradient @ design).T + slopes)

    return whiten @ _lbfgs(objective, np.zeros((design.shape[1], len(start))))


def _lbfgs(objective: Callable[[Floats], tuple[float, Floats]], point: Floats) -> Floats:
    value, slope = objective(point)
    history: list[tuple[Floats, Floats]] = []
    for _ in range(60):
        direction, shares = -slope, []
        for moved, turned in reversed(history):
            shares.append(np.vdot(moved, direction) / np.vdot(moved, turned))
            direction = direction - shares[-1] * turned
        if history:
            direction *= np.vdot(*history[-1]) / np.vdot(history[-1][1], history[-1][1])
        for moved, turned in history:
            direction += (shares.pop() - np.vdot(turned, direction) / np.vdot(moved, turned)) * moved
        for _ in range(40):
            new_value, new_slope = objective(point + direction)
            if new_value <= value + 1e-4 * np.vdot(slope, direction):
                break
            direction /= 2
        if not value - new_value > 1e-5 * value or np.vdot(direction, new_slope - slope) <= 0:
            return point + direction if new_value < value else point
        history = [*history[-7:], (direction, new_slope - slope)]
        point, value, slope = point + direction, new_value, new_slope
    return point


def forest(train: Dataset, X: Floats, loss: Loss, seed: int, threads: int) -> Floats:
    """The mean of deep trees, each on its own sample of rows. More than two classes get a forest each."""
    data = train.followed_by(replace(train, X=X, y=np.zeros(len(X)), weight=None))
    settings = Settings(
        max_depth=None,
        min_samples_leaf=1 if train.n_classes else 3,
        max_features="sqrt" if train.n_classes else 0.5,
        subsample=min(0.632, _FOREST_ROWS / len(train)),  # The share of distinct rows in a bootstrap sample.
        max_bins=64,
        random_state=seed,
    )
    fold = Fold.holding(np.arange(len(data)) >= len(train))
    problem = prepare(data, bin_data(data, len(train), settings, threads), fold, settings, threads)
    targets = categories.targets_of(data.y, data.n_classes).T
    batch = Batch.of(data.y, data.weight, targets)
    centres = np.average(targets[:, : len(train)], axis=1, weights=train.weight)[:, None]
    batch.hessian[:] = 1.0 if data.weight is None else data.weight
    batch.gradient[:] = batch.hessian * (targets - centres)

    grower, means = (
        Grower(problem.layout, batch, settings, data.n_columns, 1.0, threads),
        np.zeros((len(targets), len(X))),
    )
    n_trees = max(_FOREST_TREES // 4, _FOREST_TREES * 3 // max(3, len(targets)))
    for _ in range(n_trees):
        grower.draw()
        for output, mean in enumerate(means):
            tree = grower.grow(output)
            mean += (tree.leaf_sums[:, 0] / tree.leaf_sums[:, 1])[tree.leaf_of[len(train) :]] / n_trees
    return _as_raw((means + centres).T, train, loss)


def _as_raw(means: Floats, train: Dataset, loss: Loss) -> Floats:
    if not loss.is_logarithmic:
        return means
    if not loss.is_classification:
        return np.log(np.maximum(means, 1e-3 * train.y.mean() + 1e-300))
    # A unanimous vote is not certainty, and log loss would make a single such miss infinite.
    floor = 0.5 / _FOREST_TREES / train.n_outputs
    shares = np.maximum(means, 0) + floor
    if train.n_outputs > 1:
        return np.log(shares)
    return np.log(shares / (np.maximum(1 - means, 0) + floor)) / getattr(loss, "odds_per_score", 1.0)
