"""The kinds of tree that `auto` and `best` blend, most useful first.

No one kind wins everywhere, so they are made to fail in different ways: by their shape, and by the derived
columns that they see. Held-out loss decides which of them get a share.
"""

from dataclasses import replace

from ..dataset import Dataset
from ..params import Params
from .presets import BoosterConfig, why_not_symmetric

LARGE = 250_000  # Rows, from which the deep trees do better with more leaves and chosen thresholds.

_SHARED = BoosterConfig(
    newton_gain=True, reg_lambda=1.0, subsample=0.8, tol=1e-3, pairs=True, keeps_sign=True
)
# Random thresholds suit smooth targets.
_DEEP = replace(
    _SHARED,
    max_depth=None,
    max_leaves=48,
    min_samples_leaf=2,
    learning_rate=0.07,
    max_features=0.5,
    smoothing=15.0,
    random_thresholds=True,
)
# Chosen thresholds suit sharp ones.
_SYMMETRIC = replace(_SHARED, growth="symmetric", max_depth=6, max_features=0.6)
_LEAFWISE = replace(_DEEP, random_thresholds=False, min_samples_leaf=20, learning_rate=0.05)
# Few levels suit small, noisy or additive ones.
_SHALLOW = replace(
    _SHARED,
    max_depth=3,
    learning_rate=0.15,
    max_features=0.3,
    subsample=0.7,
    smoothing=15.0,
    reg_lambda=5.0,
    random_thresholds=True,
)
_ADDITIVE = replace(_SHARED, max_depth=2, learning_rate=0.15, max_features=0.3, subsample=0.7)


def members(data: Dataset, params: Params, combines: bool) -> list[BoosterConfig]:
    """Without `combines`, no member sees combinations of columns."""
    deep, symmetric = _DEEP if len(data) >= 100 else replace(_DEEP, min_samples_leaf=1), _SYMMETRIC
    smooth = replace(symmetric, max_depth=7, random_thresholds=True, reg_lambda=3.0, learning_rate=0.08)
    if len(data) > LARGE:
        deep = replace(_LEAFWISE, max_leaves=127, subsample=1.0)
        symmetric = replace(symmetric, subsample=1.0, max_features=1.0)
    on_subsets = deep
    if data.n_outputs > 1:
        # A tree for each class overfits sooner, and more chance holds that back. Another member then
        # chooses its thresholds.
        symmetric, smooth = smooth, symmetric
        on_subsets = replace(deep, random_thresholds=False, max_leaves=16, max_features=0.3)
    deepest = replace(symmetric, max_depth=8 if data.n_outputs == 1 else 7, reg_lambda=3.0, max_features=0.4)
    kinds = [
        replace(deep, combinations=("arithmetic",)),
        symmetric,
        replace(_SHALLOW, combinations=("arithmetic", "projection")),
        replace(on_subsets, combinations=("subsets",)),
        replace(symmetric, combinations=("arithmetic", "subsets")),
        replace(deep, combinations=("projection",)),
        replace(_LEAFWISE, max_leaves=31, max_features=0.3, combinations=("arithmetic", "subsets")),
        replace(deep, max_features=0.25, smoothing=50.0),
        replace(deepest, combinations=("arithmetic",)),
        replace(deep, max_leaves=16, smoothing=5.0, reg_lambda=0.1, combinations=("arithmetic", "subsets")),
        replace(_ADDITIVE, combinations=("subsets",)),
        replace(smooth, max_depth=5, combinations=("arithmetic", "projection")),
    ]
    if why_not_symmetric(params):
        kinds = [kind for kind in kinds if kind.growth != "symmetric"]
    return kinds if combines else [replace(kind, combinations=()) for kind in kinds]
