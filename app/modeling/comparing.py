"""Two versions on the same labelled rows: which has the lower loss, and whether by more than chance."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..core.dataset import Dataset
from ..core.dtypes import Floats, Ints
from ..core.evaluation import comparison
from ..core.evaluation.metrics import Scored
from ..core.inputs import Inputs
from ..core.training.detection.copies import find_copies, joined
from ..errors import BoostdError, Conflict, InvalidData, InvalidRequest, quote
from ..tables.payload import Payload
from ..tables.spelling import fold
from ..tables.table import Table
from .answers import MAX_ANSWER_VALUES, Answer, fitted_column, labelled, limit, queries_of, read_labelled
from .lineage import file_fingerprint, fingerprint_of_rows
from .model import Model
from .native import load_model
from .requests import CompareQuery, CompareRequest
from .splitting import group_codes
from .targets import Labelled

LEAST_UNITS = 10  # With fewer, the spread of the differences is itself too uncertain.
_MOST_BLOCKS = 2000  # Sums over whole units are as independent as the units, and these are enough.


@dataclass(frozen=True)
class _Side:
    number: int
    inputs: Inputs
    scored: Scored
    metrics: dict[str, Any]
    warnings: list[str]
    has_learnt_rows: bool


def compare(
    payload: Payload,
    query: CompareQuery,
    numbers: tuple[int, int],
    first_file: bytes,
    second: Model,
    threads: int,
) -> Answer:
    """The first version comes as a file, since a worker is handed one model at a time."""
    first = load_model(first_file)
    metric, notes = _yardstick(first, second, query.metric)
    request, table = read_labelled(payload, CompareRequest, second)
    if request.target is None and request.y is None:
        _require_one_target(first, second)
    if request.weight is None and request.sample_weight is None:
        request = request.model_copy(update={"weight": _in_either("weight", table, second, first)})
    rows = labelled(request, table, second if second.recipe.target_name else first)
    queries = queries_of(request, rows.table, second)
    sides = [
        _side(*each, rows, queries, payload, threads) for each in zip(numbers, (first, second), strict=True)
    ]
    if query.activate and sides[1].has_learnt_rows:
        raise InvalidData(
            f"Version {numbers[1]} was fitted on these very rows, so they cannot show that it is better. "
            "Compare on rows that neither version has seen."
        )

    group = _group_column(request, rows.table, second, first)
    inputs, scored = sides[1].inputs, sides[1].scored
    data = Dataset(inputs.X, scored.y, second.task.n_classes, levels=second.schema.levels, texts=inputs.texts)
    units = _units(rows.table, group, data) if queries is None else queries
    values, half = _measure(metric, sides[0].scored, scored, units)
    n_units, difference, interval, better = int(units.max()) + 1, values[1] - values[0], None, None
    if n_units < LEAST_UNITS or not np.isfinite(half):
        notes.append(f"It takes {LEAST_UNITS} independent rows or groups to tell which version is better.")
    else:
        interval = [difference - half, difference + half]
        if abs(difference) - half > query.margin * max(values):
            better = numbers[difference < 0]
    return {
        "metric": metric,
        "results": [
            {"version": side.number, "value": value, "metrics": side.metrics}
            for side, value in zip(sides, values, strict=True)
        ],
        "difference": difference,
        "interval": interval,
        "better": better,
        "n_samples": len(units),
        "n_independent": n_units,
        "group": None if group is None else table.labels[group],
        "warnings": [*dict.fromkeys(sides[0].warnings + sides[1].warnings), *notes],
    }


def _yardstick(first: Model, second: Model, asked: str | None) -> tuple[str, list[str]]:
    """The one metric for both, and a warning if it is not what both were fitted for."""
    if first.task.name != second.task.name:
        raise Conflict(f"A {first.task.noun} cannot be compared with a {second.task.noun}.")
    if first.loss.compares_rows:
        if asked:
            raise InvalidRequest("Rankers are compared by their loss, which is 1 - NDCG. Leave `metric` out.")
        return "loss", []
    usual = ("log_loss", "brier") if first.classes else ("rmse", "mae")
    if asked and asked not in usual:
        raise InvalidRequest(f"For a {first.task.noun}, `metric` is {' or '.join(usual)}.")
    losses = first.loss, second.loss
    if asked or first.classes:
        return asked or usual[0], []
    if len({(loss.name, loss.level_name and loss.level) for loss in losses}) == 1:
        return first.loss.metric, []
    differ = f"The versions differ in their loss ({losses[0].name} and {losses[1].name}) or its setting"
    if "quantile" in (loss.name for loss in losses):
        raise Conflict(
            f"{differ}, so they predict different things. To compare them anyway, choose `metric=mae`."
        )
    metric = "mae" if first.loss.metric == "mae" else "rmse"
    return metric, [f"{differ}, so both were measured by {metric}."]


def _require_one_target(first: Model, second: Model) -> None:
    old, new = first.recipe.named_target, second.recipe.named_target
    if old and new and fold(old) != fold(new):
        raise Conflict(
            f"The versions predict different columns, {quote(old)} and {quote(new)}. "
            "Name the one to measure both against in `target`."
        )


def _in_either(role: str, table: Table, *models: Model) -> int | None:
    return next((at for model in models if (at := fitted_column(role, table, model)) is not None), None)


def _side(
    number: int, model: Model, rows: Labelled, queries: Ints | None, payload: Payload, threads: int
) -> _Side:
    limit(rows.table, model.ensemble.n_outputs, MAX_ANSWER_VALUES)
    try:
        y = model.task.read_target(rows)
        rows.check(y, model.loss)
        inputs, warnings = model.schema.encode(rows.table, reserved=rows.reserved)
    except BoostdError as error:
        message = f"Version {number} cannot be scored on these rows. {error.message}"
        raise type(error)(message, error.over_http) from None
    scored, data = model.scored(model.raw(inputs, threads), y, rows.weight, queries), model.report.get("data")
    prints = file_fingerprint(payload), fingerprint_of_rows(model, *inputs, y)
    has_learnt_rows = bool(data and data["sha256"] in prints)
    warnings += [f"Version {number} was fitted on these very rows, which flatters it."] * has_learnt_rows
    return _Side(number, inputs, scored, model.task.metrics(scored), warnings, has_learnt_rows)


def _group_column(request: CompareRequest, table: Table, *models: Model) -> int | None:
    if request.group is not None:
        return None if request.group == "" else table.require(request.group, "`group`")
    if (stated := _in_either("group", table, *models)) is not None or table.names is None:
        return stated
    splits = (model.report.get("split") or {} for model in models)  # A fit may have found the groups itself.
    found = (table.find(str(split.get("column"))) for split in splits if split.get("kind") == "group")
    return next((position for position in found if position is not None), None)


def _units(table: Table, group: int | None, data: Dataset) -> Ints:
    """For each row, a number from 0 that it shares with its copies and its group, if it has one."""
    units = np.arange(len(data))
    if group is not None:
        groups = group_codes(table, group)
        units = np.where(np.isnan(groups), len(units) + 1 + units, groups).astype(np.int64)
    return np.unique(joined(units, find_copies(data)), return_inverse=True)[1]


@np.errstate(over="ignore", invalid="ignore")
def _measure(metric: str, first: Scored, second: Scored, units: Ints) -> tuple[list[float], float]:
    """Each side's metric, and half the width of the interval for their difference."""
    blocks = np.random.default_rng(0).permutation(units.max() + 1)[units] % _MOST_BLOCKS
    if metric == "loss":
        found = comparison.compare(first, second.raw, blocks)
    else:
        weight = np.ones(len(units)) if first.weight is None else first.weight
        sums = [np.bincount(blocks, weight * _row_losses(metric, side)) for side in (first, second)]
        found = comparison.paired(np.array(sums), np.bincount(blocks, weight).astype(np.float64))
    values, half = [found.loss, found.rival_loss], found.margin(0.025)
    if not np.isfinite(values).all():
        raise InvalidData("The errors on these rows are too large to add up. Check the target's values.")
    if metric == "rmse":  # a - b = (a² - b²) / (a + b)
        values = [value**0.5 for value in values]
        half /= sum(values) or 1
    return values, half


def _row_losses(metric: str, side: Scored) -> Floats:
    predicted = side.predicted
    if predicted.ndim == 1:
        return np.asarray(np.abs(predicted - side.y) ** (2 if metric == "rmse" else 1))
    actual = side.y[:, None] == np.arange(predicted.shape[1])
    if metric == "brier":
        return np.asarray(((predicted - actual) ** 2).sum(axis=1) / (1 + (predicted.shape[1] == 2)))
    return np.asarray(-np.log(np.maximum(predicted[actual], 1e-300)))
