"""From a data set and parameters to a fitted ensemble."""

import time
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..dataset import Dataset
from ..ensemble import LEAF, Ensemble
from ..params import Params
from ..prediction.predictor import Predictor
from . import auto
from .bagging import Bag
from .curves import loss_curve, stretched
from .measuring import measure
from .members import Member, make_members, run
from .presets import BLENDS, Plan, plan_of, preset_of, why_classic
from .refitting import Refit
from .results import Fit, HeldOut, OnProgress, Stages
from .splits import FORWARD_FOLDS, Fold, GivenSplit, RandomSplit, Split, TimeSplit

_BOOSTING_TIME = 0.75  # Of a blend's time budget. The rest is for blending and scoring.
_TURNS_TIME = 0.7  # Of that, by when the later turns must end. The rest is for the refit.
_TIME_BESIDE_MEASURING = 0.7  # Of that, where other folds measure the model afterwards.
_FEW_ROWS = 5000  # Up to here, subjects are measured in five folds. Beyond, three say as much.


def fit(
    data: Dataset,
    params: Params,
    *,
    split: Split | None = None,
    validation: Dataset | None = None,
    started: float | None = None,
    threads: int = 1,
    progress: OnProgress | None = None,
) -> Fit:
    """Fit `data`. An exception from `progress`, which is called for every round, ends the fit.

    The time budget counts from `started`, a reading of `time.monotonic`, or else from now.
    """
    started, preset, loss = started or time.monotonic(), preset_of(params), params.loss_for(data.n_classes)
    for part in filter(None, (data, validation)):
        loss.check(part.y)
    inputs, data = data, data.expanded()
    plan = (auto.plan_of if preset in BLENDS else plan_of)(data, params, validation is not None)
    n_seen, data = len(data), data.normalised()
    split = split or RandomSplit()
    if validation is not None:
        data, split = data.followed_by(validation.expanded().normalised()), GivenSplit(n_seen)

    has_one_hold_out = preset not in BLENDS or params.validation_fraction is not None
    stops_forward = isinstance(split, TimeSplit) and split.is_stated and has_one_hold_out
    is_measured = split.only_measures and not stops_forward
    trained_by = RandomSplit() if is_measured else split

    folds = _folds(plan, data, trained_by)
    is_held = bool(folds[0].is_held.any())
    budget = (params.time_budget or np.inf) * (_BOOSTING_TIME if preset in BLENDS else 1)
    if is_held and split.only_measures:
        budget *= 0.5 if stops_forward else _TIME_BESIDE_MEASURING
    refits = plan.refits or (is_held and stops_forward)  # The latest rows are the last that can be spared.
    lengths = [turn[0].n_estimators for turn in plan.turns]
    stages = Stages(progress, lengths + [(plan.finer + 1) * lengths[0]] * refits)
    began = time.monotonic()
    members, is_finished = _boost(plan, data, n_seen, folds, started, budget, threads, stages)
    seconds = time.monotonic() - began

    bag = Bag(members, data, folds, threads)
    held_out = HeldOut(data, trained_by, folds, bag.held_out_raw()) if is_held else None
    alternative = None
    if is_held and is_measured:
        alternative, others = held_out, _measuring_folds(plan, data, split, has_one_hold_out)
        bag, held_out, curve = measure(bag, data, split, others, threads) if others else (bag, None, None)
    else:
        curve = bag.validation_curve() if is_held else None

    served, configs, rounds = bag, [member.config for member in members], bag.rounds
    if refits:
        refit = Refit(bag, plan.finer, plan.n_seeds)
        spare = started + (params.time_budget or np.inf) - time.monotonic()
        # Where there is no time for it, the mean of the folds serves as well, though it is larger.
        if len(folds) == 1 or refit.cost * seconds < _BOOSTING_TIME * spare:
            served = refit.run(data, n_seen, threads, stages.next(is_last=True))
            configs, rounds = refit.configs, refit.rounds
    ensemble, members, folds = served.ensemble(slice(n_seen)), served.members, served.folds
    if len(members) == len(folds) == 1 and ensemble.floor is None:
        train_loss = members[0].train_loss[: ensemble.n_rounds + 1]
        if loss.predicts_totals:  # The last round has been corrected.
            rows, raw = folds[0].train, Predictor(ensemble).raw(data.X, threads, data.texts)
            train_loss[-1] = loss.mean(data.y[rows], raw[rows], data.weight_of(rows))
    else:
        trained_on = np.arange(len(data)) if len(folds) > 1 else folds[0].train
        train_loss = loss_curve([(ensemble, trained_on)], data, threads)

    blended = auto.describe(configs, bag.shares, rounds, plan.n_folds) if preset in BLENDS else None
    resolved = blended or plan.members[0].describe()
    if inputs.derived:
        ensemble = replace(ensemble, n_columns=inputs.n_columns, derived=inputs.derived + ensemble.derived)
    return Fit(
        ensemble,
        {"preset": preset, **resolved, "monotone_constraints": params.monotone_constraints},
        train_loss,
        curve and stretched(curve, ensemble.n_rounds),
        held_out,
        list(_warnings(params, bag.members, ensemble, is_finished, held_out is not None)),
        alternative,
    )


def _boost(
    plan: Plan,
    data: Dataset,
    n_seen: int,
    folds: list[Fold],
    started: float,
    budget: float,
    threads: int,
    stages: Stages,
) -> tuple[list[Member], bool]:
    """The members of as many turns as there is time for, and whether the first turn was finished."""
    first, *later = plan.turns
    began, members = time.monotonic(), make_members(first, data, n_seen, folds, threads)
    # Where preparing has taken most of the budget, boosting still gets a share.
    is_finished = run(members, max(started + budget, time.monotonic() + budget / 5), threads, stages.next())
    deadline, seconds = started + _TURNS_TIME * budget, time.monotonic() - began
    for configs in later:
        if time.monotonic() + seconds > deadline or not folds[0].is_held.any():
            break
        turn = make_members(configs, data, n_seen, folds, threads)
        run(turn, deadline, threads, stages.next(), rivals=members)
        members += turn
    return members, is_finished


def _warnings(
    params: Params, members: list[Member], ensemble: Ensemble, is_finished: bool, is_held: bool
) -> Iterator[str]:
    yield from why_classic(params)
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
        folds = split.folds(data, plan.n_parts, config.random_state)[: plan.n_folds]
        if len(folds[0].train):  # Not so where all the rows are one group.
            return folds
    if config.validation_fraction:
        return [split.hold_out(data, config.validation_fraction, config.random_state)]
    return [Fold(np.zeros(len(data), np.bool_))]


def _measuring_folds(plan: Plan, data: Dataset, split: Split, has_one_hold_out: bool) -> list[Fold]:
    config = plan.members[0]
    if has_one_hold_out and config.validation_fraction:
        folds = [split.hold_out(data, config.validation_fraction, config.random_state)]
    elif isinstance(split, TimeSplit):
        folds = split.folds(data, FORWARD_FOLDS, config.random_state)
    else:
        folds = split.folds(data, 5 if len(data) <= _FEW_ROWS else 3, config.random_state)[: plan.n_folds]
    return [fold for fold in folds if len(fold.train) and len(fold.held)]
