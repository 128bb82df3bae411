"""The presets `auto` and `best`: how many kinds of tree and how many folds a table of its size is worth.

Folds choose each member's rounds and its share of the blend. The members that get a share are then fitted
on all the rows, in shorter steps. That is as steady as the mean of the folds, with half of their trees.
"""

from dataclasses import replace
from typing import Any

from ..dataset import Dataset
from ..dtypes import Floats
from ..losses.tweedie import Gamma
from ..params import Params
from . import portfolio
from .presets import BoosterConfig, Plan, overlay, preset_of

_TINY = 20  # Rows. Holding out some of so few says nothing about when to stop.
_ROUNDS, _NODES = 800, 5_000_000  # The most for each booster on a fold, and for one turn of them all.
_FOLDS = {40_000: (5, 5), 100_000: (8, 2), portfolio.LARGE: (12, 2), float("inf"): (20, 1)}
_HASTE = 1.5  # The folds' steps are so much longer where their trees will not be served.
_MOSTLY_ZEROS = 0.7  # Of the targets, as where claims are rare.
_OUTPUTS = 150  # Over all folds.

# Work is rows × columns × outputs, with the search among bins counted as this many more rows.
_SEARCH_ROWS = 3000
_HEAVY, _HUGE = 4e6, 4e7
_SECONDS_FOR_WORK = 1.5e-9  # In one round, roughly. Only a time budget uses it.
_USEFUL_ROUNDS = 200
_TURNS, _MOST_LAPS = 3, 4  # Of `best`: turns without a time budget, and laps of the portfolio with one.
_BEST_ROUNDS = 2400  # With little noise, boosting still gains at the limit of `auto`.


def plan_of(data: Dataset, params: Params, has_validation: bool) -> Plan:
    n_parts, n_folds = folds_for(len(data), data.n_outputs)
    is_split_given = has_validation or params.validation_fraction is not None
    if is_split_given:
        n_folds = 1
    if len(data) < _TINY:
        config = overlay(BoosterConfig(max_bins=None, keeps_sign=True), params, data, has_validation)
        return Plan([config], n_parts, n_folds, refits=n_folds > 1)

    shape = len(data), data.n_columns, data.n_outputs
    work, abreast = _work(*shape), most_members(*shape)
    members = portfolio.members(data, params, combines(*shape))
    if work > _HUGE:  # More folds are then worth less for their time than a second kind of tree.
        n_folds = (n_folds + 1) // 2
    affordable = (params.time_budget or float("inf")) / (work * _SECONDS_FOR_WORK)
    if affordable < _USEFUL_ROUNDS * n_folds * abreast:
        abreast, n_folds = 1, int(max(1, min(n_folds, affordable / _USEFUL_ROUNDS)))
    is_best, refits = preset_of(params) == "best", n_folds > 1
    if not is_best:
        members = members[:abreast]
    elif params.time_budget:  # As many as there is time for, and then the same with other seeds.
        members *= _MOST_LAPS
    else:
        members = members[: _TURNS * abreast]
    abreast = min(abreast, len(members))
    # What the user gave must hold for the served model.
    is_free = refits and not params.n_estimators and not params.learning_rate
    finer = (3 if n_folds > 3 and not is_best else 2) if is_free else 1
    n_seeds = 2 if is_best and is_free else 1

    n_boosters = n_folds * abreast
    nodes = n_folds * data.n_outputs * sum(2 * member.most_leaves(len(data)) for member in members[:abreast])
    rounds = params.n_estimators or max(50, min(_BEST_ROUNDS if is_best else _ROUNDS, _NODES // nodes))
    # Larger tables and shorter runs both call for longer steps.
    rate_factor = min(2.0, (len(data) / 5000) ** 0.2)
    loss = params.loss_for(data.n_classes)
    rate_factor = max(1.0, rate_factor) * (_HASTE if is_free and not is_best else 1)
    penalty = loss.hessian_scale(data.y)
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
            n_iter_no_change=None if params.n_estimators else 12 if is_free and not is_best else 20,
            patience_share=0.0 if params.n_estimators or params.n_iter_no_change else 0.25,
            validation_fraction=1 / n_parts if n_folds == 1 else None,
            n_boosters=n_boosters,
        )
        for member in members
    ]
    members = [overlay(member, params, data, has_validation) for member in members]
    # A turn numbers its boosters' seeds from its first member's.
    seeds = (params.random_state + at // abreast * n_boosters for at in range(len(members)))
    members = [replace(member, random_state=seed) for member, seed in zip(members, seeds, strict=True)]
    return Plan(members, n_parts, n_folds, refits, finer, n_seeds, abreast)


def folds_for(n_rows: int, n_outputs: int) -> tuple[int, int]:
    """Parts to cut the rows in, and how many are held out in turn. Large tables gain little from bagging."""
    n_parts, n_folds = next(folds for most_rows, folds in _FOLDS.items() if n_rows <= most_rows)
    return min(n_parts, n_rows), max(1, min(n_folds, n_rows, _OUTPUTS // n_outputs))


def most_members(n_rows: int, n_columns: int, n_outputs: int) -> int:
    """Side by side. Even the largest tables get two, as one kind alone can be far behind."""
    if not combines(n_rows, n_columns, n_outputs):
        return 2
    return 4 if _work(n_rows, n_columns, n_outputs) <= _HEAVY else 3


def combines(n_rows: int, n_columns: int, n_outputs: int) -> bool:
    """Whether the table is small enough for columns to be derived from combinations of its own."""
    return n_rows <= portfolio.LARGE and _work(n_rows, n_columns, n_outputs) <= _HUGE


def _work(n_rows: int, n_columns: int, n_outputs: int) -> int:
    return (n_rows + _SEARCH_ROWS) * n_columns * n_outputs


def describe(configs: list[BoosterConfig], shares: Floats, rounds: list[int], n_folds: int) -> dict[str, Any]:
    """The parameters that all members share, and under `members` what sets each apart."""
    described = [config.describe() | {"random_state": configs[0].random_state} for config in configs]
    shared = {
        name: value for name, value in described[0].items() if all(d.get(name) == value for d in described)
    }
    members = [
        {
            "trees": config.growth,
            "random_thresholds": config.random_thresholds,
            "derived": list(config.combinations),
            "share": float(share),
            "n_iterations": n_rounds,
        }
        | {name: value for name, value in own.items() if name not in shared}
        for config, own, share, n_rounds in zip(configs, described, shares, rounds, strict=True)
    ]
    return shared | {"folds": n_folds, "members": members}
