"""The preset `auto`: which kinds of tree to blend, and how much effort a table of its size is worth.

No one kind of tree wins everywhere, so three that fail in different ways are blended by held-out loss:
deep trees on random thresholds for smooth targets, symmetric trees for sharp ones, and trees of two
levels for small, noisy or additive ones.
"""

from dataclasses import replace
from typing import Any

from ..dataset import Dataset
from ..losses.tweedie import Gamma
from ..params import Params
from .bagging import Bag
from .presets import BoosterConfig, Plan, overlay, why_not_symmetric

_TINY = 20  # Rows. Holding out some of so few says nothing about when to stop.
_ROUNDS, _NODES = 1000, 5_000_000  # The most for each booster, and for the whole model.
_LARGE = 250_000  # Rows, from which the deep trees do better with more leaves and chosen thresholds.
_FOLDS = {40_000: (5, 5), 100_000: (8, 3), _LARGE: (12, 2), float("inf"): (20, 1)}
_MOSTLY_ZEROS = 0.7  # Of the targets, as where claims are rare.
_OUTPUTS = 150  # Over all folds.

# Work is rows × columns × outputs, with the search among bins counted as this many more rows.
_SEARCH_ROWS = 3000
_HEAVY, _HUGE = 4e6, 4e7
_SECONDS_FOR_WORK = 1.5e-9  # In one round, roughly. Only a time budget uses it.
_USEFUL_ROUNDS = 200


def plan_of(data: Dataset, params: Params, has_validation: bool) -> Plan:
    n_parts, n_folds = folds_for(len(data), data.n_outputs)
    is_split_given = has_validation or params.validation_fraction is not None
    if is_split_given:
        n_folds = 1
    if len(data) < _TINY:
        config = overlay(BoosterConfig(max_bins=None, keeps_sign=True), params, data, has_validation)
        return Plan([config], n_parts, n_folds, refits=n_folds > 1)

    work = (len(data) + _SEARCH_ROWS) * data.n_columns * data.n_outputs
    members = _members(data, params, work)
    if work > _HUGE:  # Bagging is then worth less for its time than a second kind of tree.
        n_folds = (n_folds + 1) // 2
    affordable = (params.time_budget or float("inf")) / (work * _SECONDS_FOR_WORK)
    if affordable < _USEFUL_ROUNDS * n_folds * len(members):
        members, n_folds = members[:1], int(max(1, min(n_folds, affordable / _USEFUL_ROUNDS)))

    n_boosters = n_folds * len(members)
    nodes = n_folds * data.n_outputs * sum(2 * member.most_leaves(len(data)) for member in members)
    rounds = params.n_estimators or max(50, min(_ROUNDS, _NODES // nodes))
    # Larger tables and shorter runs both call for longer steps.
    rate_factor = min(2.0, (len(data) / 5000) ** 0.2)
    loss = params.loss_for(data.n_classes)
    rate_factor, penalty = max(1.0, rate_factor), loss.hessian_scale(data.y)
    if loss.predicts_totals and (data.y == 0).mean() > _MOSTLY_ZEROS:
        # Chance is then nearly all of the loss: progress looks slight, and a leaf needs many claims.
        members = [replace(member, tol=member.tol / 10) for member in members]
        rate_factor, penalty = rate_factor * 0.4, penalty * 10
    elif isinstance(loss, Gamma):  # Amounts have long tails, and one large one must not make a leaf.
        penalty *= 10
    rate_factor = max(rate_factor, 400 / max(1.0, min(rounds, affordable / n_boosters)))
    members = [
        replace(
            member,
            n_estimators=rounds,
            learning_rate=round(min(0.3, member.learning_rate * rate_factor), 3),
            reg_lambda=member.reg_lambda * penalty,
            max_bins=64 if work > _HUGE and len(data) < 10 * _SEARCH_ROWS else 255,
            n_iter_no_change=None if params.n_estimators else 20,
            patience_share=0.0 if params.n_estimators or params.n_iter_no_change else 0.25,
            validation_fraction=1 / n_parts if n_folds == 1 else None,
            n_boosters=n_boosters,
        )
        for member in members
    ]
    return Plan([overlay(member, params, data, has_validation) for member in members], n_parts, n_folds)


def folds_for(n_rows: int, n_outputs: int) -> tuple[int, int]:
    """Parts to cut the rows in, and how many are held out in turn. Large tables gain little from bagging."""
    n_parts, n_folds = next(folds for most_rows, folds in _FOLDS.items() if n_rows <= most_rows)
    return min(n_parts, n_rows), max(1, min(n_folds, n_rows, _OUTPUTS // n_outputs))


def most_members(n_rows: int) -> int:
    return 2 if n_rows > _LARGE else 3


def _members(data: Dataset, params: Params, work: float) -> list[BoosterConfig]:
    shared = BoosterConfig(newton_gain=True, reg_lambda=1.0, tol=1e-3, pairs=True, keeps_sign=True)
    deep = replace(
        shared, max_depth=None, max_leaves=48, learning_rate=0.07, max_features=0.5, smoothing=15.0
    )
    if len(data) > _LARGE:
        deep = replace(deep, max_leaves=127, min_samples_leaf=20, learning_rate=0.05)
    else:
        deep = replace(deep, random_thresholds=True, min_samples_leaf=2 if len(data) >= 100 else 1)
    symmetric = replace(shared, growth="symmetric", max_depth=6)
    if data.n_outputs > 1:  # A tree for each class overfits sooner, and more chance holds that back.
        symmetric = replace(
            symmetric, max_depth=7, random_thresholds=True, subsample=0.8, reg_lambda=3.0, learning_rate=0.08
        )
    members = [deep] if why_not_symmetric(params) else [deep, symmetric]
    if not params.model_fields_set & {"max_depth", "max_leaves"}:  # Or it would not be shallow.
        members.append(replace(shared, max_depth=2, learning_rate=0.15, max_features=0.3))
    # Even the largest tables get two, as one kind alone can be far behind.
    return members[: most_members(len(data)) if work <= _HEAVY else 2]


def describe(plan: Plan, bag: Bag) -> dict[str, Any]:
    """The parameters that all members share, and under `members` what sets each apart."""
    described = [config.describe() for config in plan.members]
    shared = {
        name: value for name, value in described[0].items() if all(d.get(name) == value for d in described)
    }
    members = [
        {
            "trees": config.growth,
            "random_thresholds": config.random_thresholds,
            "share": float(share),
            "n_iterations": rounds,
        }
        | {name: value for name, value in own.items() if name not in shared}
        for config, own, share, rounds in zip(plan.members, described, bag.shares, bag.rounds, strict=True)
    ]
    return shared | {"folds": plan.n_folds, "members": members}
