"""From a data set and parameters to a fitted ensemble."""

import time
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..dataset import Dataset, outputs_for
from ..dtypes import Floats, Ints
from ..ensemble import LEAF, Ensemble
from ..jit.threads import spread
from ..losses import Loss, loss_for
from ..metrics import Metrics, diagnostics, score
from ..params import Params
from ..trees.layout import STRIDE
from ..trees.workspace import HISTOGRAM_BYTES
from . import auto, baselines
from .bagging import Bag, Member, run
from .binned_fold import BinnedFold, bin_data, prepare
from .curves import loss_curve
from .presets import EXACT_ROWS, Plan, plan_of, preset_of
from .results import Fit, OnProgress, Progress
from .splits import Fold, hold_out, k_folds

__all__ = ["Fit", "Progress", "fit", "memory_needed"]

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
    started, preset, loss = time.monotonic(), preset_of(params), loss_for(params, data)
    for part in filter(None, (data, validation)):
        loss.check(part.y)
    plan = (auto.plan_of if preset == "auto" else plan_of)(data, params, validation is not None)
    n_seen, data = len(data), data.normalised()
    if validation is not None:
        data = data.followed_by(validation.normalised())

    folds = _folds(plan, data, n_seen)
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
    result = Fit(
        ensemble,
        {"preset": preset, **resolved, "monotone_constraints": params.monotone_constraints},
        train_loss,
        warnings=list(_warnings(params, members, ensemble, is_finished, is_held)),
    )
    if not is_held:
        return result
    held = np.concatenate([fold.held for fold in folds])
    scored = loss, data.y[held], bag.held_out_raw(), data.weight_of(held)
    return replace(
        result,
        validation_loss=bag.validation_curve(),
        validation=score(*scored) | diagnostics(*scored),
        baselines=_baselines(loss, data, folds, held, params.random_state) if preset == "auto" else None,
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
    if members[0].settings.validation_fraction and not is_held:
        yield "No row could be held out, so there was no validation."


def _folds(plan: Plan, data: Dataset, n_seen: int) -> list[Fold]:
    settings = plan.members[0]
    if plan.n_folds > 1:
        return k_folds(data, plan.n_parts, settings.random_state)[: plan.n_folds]
    if settings.validation_fraction:
        return [hold_out(data, settings.validation_fraction, settings.random_state)]
    return [Fold(np.arange(len(data)) >= n_seen)]


def _members(plan: Plan, data: Dataset, n_seen: int, folds: list[Fold], threads: int) -> list[Member]:
    """Threads share out the boosters first. Those left over help with each tree."""
    shared = plan.members[0]
    bins = bin_data(data, n_seen, shared, threads)
    each = max(1, min(threads // shared.n_boosters, data.X.size // _CELLS_FOR_A_THREAD))

    def problem_of(index: int, _: int) -> BinnedFold:
        return prepare(
            data, bins, folds[index], replace(shared, random_state=shared.random_state + index), each
        )

    problems = spread(problem_of, len(folds), threads, 1)
    return [Member(settings, problems, number, each) for number, settings in enumerate(plan.members)]


def _baselines(loss: Loss, data: Dataset, folds: list[Fold], held: Ints, seed: int) -> dict[str, Metrics]:
    raws: dict[str, list[Floats]] = {"constant": [], "linear": []}
    for fold in folds:
        raws["constant"].append(baselines.constant(data, fold, loss))
        raws["linear"].append(baselines.linear(data, fold, loss, seed))
    y, weight = data.y[held], data.weight_of(held)
    return {name: score(loss, y, np.concatenate(parts), weight) for name, parts in raws.items()}


def memory_needed(n_rows: int, n_columns: int, n_classes: int, params: Params) -> int:
    """About how many bytes a fit takes, beyond X itself."""
    n_outputs, preset = outputs_for(n_classes), preset_of(params)
    n_folds, n_members, baseline = 1, 1, 0
    if preset == "auto":
        (n_parts, n_folds), n_members = auto.folds_for(n_rows, n_outputs), auto.most_members(n_rows)
        baseline = baselines.linear_memory(n_rows, n_rows // n_parts, n_columns, n_outputs)
    is_presorted = params.max_bins > 255 if params.max_bins else preset == "classic" and n_rows <= EXACT_ROWS
    row = n_folds * (n_columns * (44 if is_presorted else 4) + n_members * (32 * n_outputs + 64))
    histograms = min(HISTOGRAM_BYTES, n_folds * n_members * 64 * 16 * STRIDE * n_columns)
    return n_rows * row + histograms + baseline
