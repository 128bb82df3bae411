"""The preset `auto`: how much to bag and blend for a table of a given size."""

from dataclasses import replace
from typing import Any

from app.core.bagging import Bag
from app.core.dataset import Dataset
from app.core.params import Params
from app.core.presets import Plan, Settings, overlay

TINY = 20  # Rows. Holding some of so few out says nothing about when to stop.


def plan_of(data: Dataset, params: Params, has_validation: bool) -> Plan:
    n_folds = 1 if has_validation or params.validation_fraction else min(5, len(data))
    if len(data) < TINY:
        return Plan(
            [overlay(Settings(max_bins=None), params, data, has_validation)], n_folds, refits=n_folds > 1
        )
    base = Settings(
        newton_gain=True,
        max_depth=None,
        max_leaves=31,
        min_samples_leaf=max(1, min(10, len(data) // 40)),
        learning_rate=0.05 if data.n_classes < 10 else 0.15,
        max_features=0.35,
        subsample=0.8,
        reg_lambda=1.0,
        n_estimators=2000 if data.n_classes < 10 else 400,
        n_iter_no_change=None if params.n_estimators else 20,
        patience_share=0.25,
        tol=1e-3,
        n_boosters=2 * n_folds,
        pairs=True,
        counts=True,
    )
    members = [
        base,
        replace(
            base,
            random_cuts=True,
            max_leaves=48,
            max_features=0.6,
            min_samples_leaf=min(3, base.min_samples_leaf),
        ),
    ]
    return Plan([overlay(member, params, data, has_validation) for member in members], n_folds)


def describe(plan: Plan, bag: Bag) -> dict[str, Any]:
    """The parameters that all members share, and under `members` what sets each apart."""
    described = [settings.describe() for settings in plan.members]
    shared = {
        name: value for name, value in described[0].items() if all(d.get(name) == value for d in described)
    }
    members = [
        {
            "trees": "random_cuts" if settings.random_cuts else settings.growth,
            "share": float(share),
            "n_iterations": rounds,
        }
        | {name: value for name, value in own.items() if name not in shared}
        for settings, own, share, rounds in zip(plan.members, described, bag.shares, bag.rounds, strict=True)
    ]
    return shared | {"folds": plan.n_folds, "members": members}
