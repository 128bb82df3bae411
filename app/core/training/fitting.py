"""From a data set and parameters to a fitted ensemble."""

import time
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..dataset import Dataset
from ..ensemble import LEAF, Ensemble
from ..jit.threads import parallel_map
from ..params import Params
from . import auto
from .bagging import Bag, Member, run
from .binned_fold import BinnedFold, bin_data, bin_fold
from .curves import loss_curve
from .presets import Plan, plan_of, preset_of
from .results import Fit, HeldOut, OnProgress
from .splits import Fold, GivenSplit, RandomSplit, Split

_CELLS_FOR_A_THREAD = 4000  # Rows × features. With fewer, sharing a tree costs more than it saves.
_BOOSTING_TIME = 0.75  # Of `auto`'s time budget. The rest is for blending and scoring.


def fit(
    data: Dataset,
    params: Params,
    *,
    validation: Dataset | None = None,
    threads: int = 1,
    progress: OnProgress | None = None,
) -> Fit:
    """Fit `data`. An exception from `progress`, which is called for every round, ends the fit."""
    started, preset, loss = time.monotonic(), preset_of(params), params.loss_for(data.n_classes)
    for part in filter(None, (data, validation)):
        loss.check(part.y)
    inputs, data = data, data.expanded()
    plan = (auto.plan_of if preset == "auto" else plan_of)(data, params, validation is not None)
    n_seen, data = len(data), data.normalised()
    split: Split = RandomSplit()
    if validation is not None:
        data, split = data.followed_by(validation.expanded().normalised()), GivenSplit(n_seen)

    folds = _folds(plan, data, split)
    members = _members(plan, data, n_seen, folds, threads)
    budget = (params.time_budget or np.inf) * (_BOOSTING_TIME if preset == "auto" else 1)
    is_finished = run(members, started + budget, threads, progress)

    bag, is_held = Bag(members, data, folds, threads), bool(folds[0].is_held.any())
    ensemble = bag.ensemble()
    if plan.refits:
        whole = [Fold(np.zeros(len(data), np.bool_))]
        members = _members(plan, data, n_seen, whole, threads)
        run(members, np.inf, threads, None)
        ensemble = Bag(members, data, whole, threads).ensemble()
    if len(members) * len(members[0].boosters) == 1:
        train_loss = members[0].train_loss[: ensemble.n_rounds + 1]
    else:
        trained_on = np.arange(len(data)) if len(folds) > 1 else folds[0].train
        train_loss = loss_curve([(ensemble, trained_on)], data, threads)

    resolved = auto.describe(plan, bag) if preset == "auto" else plan.members[0].describe()
    if inputs.derived:
        ensemble = replace(ensemble, n_columns=inputs.n_columns, derived=inputs.derived + ensemble.derived)
    return Fit(
        ensemble,
        {"preset": preset, **resolved, "monotone_constraints": params.monotone_constraints},
        train_loss,
        bag.validation_curve() if is_held else None,
        HeldOut(data, folds, bag.held_out_raw()) if is_held else None,
        list(_warnings(params, members, ensemble, is_finished, is_held)),
    )


def _warnings(
    params: Params, members: list[Member], ensemble: Ensemble, is_finished: bool, is_held: bool
) -> Iterator[str]:
    if not is_finished:
        yield f"The time budget ran out after {max(member.n_rounds for member in members)} rounds."
    if (ensemble.nodes["feature"] == LEAF).all():
        yield "No tree found a split, so every row gets the same prediction."
    if isinstance(params.max_features, int) and params.max_features == 1:
        yield "`max_features` 1 means one feature for each split; leave it out to use all of them."
    if members[0].config.validation_fraction and not is_held:
        yield "No row could be held out, so there was no validation."


def _folds(plan: Plan, data: Dataset, split: Split) -> list[Fold]:
    config = plan.members[0]
    if plan.n_folds > 1 or isinstance(split, GivenSplit):
        return split.folds(data, plan.n_parts, config.random_state)[: plan.n_folds]
    if config.validation_fraction:
        return [split.hold_out(data, config.validation_fraction, config.random_state)]
    return [Fold(np.zeros(len(data), np.bool_))]


def _members(plan: Plan, data: Dataset, n_seen: int, folds: list[Fold], threads: int) -> list[Member]:
    """Threads share out the boosters first. Those left over help with each tree."""
    shared = plan.members[0]
    bins = bin_data(data, n_seen, shared, threads)
    each = max(1, min(threads // shared.n_boosters, data.X.size // _CELLS_FOR_A_THREAD))

    def bin_one(index: int, _: int) -> BinnedFold:
        return bin_fold(
            data, bins, folds[index], replace(shared, random_state=shared.random_state + index), each
        )

    binned_folds = parallel_map(bin_one, len(folds), threads, 1)
    return [Member(config, binned_folds, number, each) for number, config in enumerate(plan.members)]
