"""What a model answers. Each function returns the API's answer, less its `version`, for orjson to write."""

from typing import Any, TypeVar

import numpy as np

from ..core.dtypes import Floats, Ints
from ..core.evaluation.thresholds import trade_off
from ..core.inputs import Inputs
from ..errors import Conflict, InvalidRequest, TooLarge
from ..tables.allowance import VALUE_BYTES, require
from ..tables.columns import EXACT, BadCell, Cell, distinct
from ..tables.payload import Payload
from ..tables.spelling import counted
from ..tables.table import Table
from .drift import findings, sampling
from .drift.profile import Profile
from .model import Model
from .queries import read_queries
from .reading import expected_names, lasting, read_request, read_rows
from .reasons import largest_contributions
from .requests import ExplainRequest, MeasureRequest, PredictRequest, RowsRequest, ScoreRequest
from .targets import Labelled, Reference

Answer = dict[str, Any]
R = TypeVar("R", bound=MeasureRequest)

MAX_STAGED_VALUES = 20_000_000  # Rounds × rows × classes: some 400 MB of JSON.
MAX_ANSWER_VALUES = 100_000_000
MAX_STAGED_SCORES = 1_000_000_000  # Its answer is small, but every round ranks every row.
MAX_EXPLAINED_NODES = 40_000_000_000  # Rows × nodes: about a minute of one core.


def predict(model: Model, payload: Payload, *, threads: int = 1) -> Answer:
    request, table = read_rows(payload, model.schema, model.recipe.reading, PredictRequest)
    inputs, raw, warnings = raw_scores(model, table, threads)
    answer = {"predictions": model.predictions(raw, request.threshold), "warnings": warnings}
    if request.interval:
        require(table.n_rows, other_bytes=2 * VALUE_BYTES * table.n_rows)
        answer["lower"], answer["upper"] = model.interval(inputs, raw, request.interval, warnings, threads)
    return _keeping(answer, request, table)


def predict_proba(model: Model, payload: Payload, *, threads: int = 1) -> Answer:
    model.task.require_classes()
    request, table = read_rows(payload, model.schema, model.recipe.reading, RowsRequest)
    _, raw, warnings = raw_scores(model, table, threads)
    answer = {"classes": model.classes, "probabilities": model.probabilities(raw), "warnings": warnings}
    return _keeping(answer, request, table)


def staged_predict(model: Model, payload: Payload, *, threads: int = 1) -> Answer:
    request, table = read_rows(payload, model.schema, model.recipe.reading, RowsRequest)
    limit(table, model.ensemble.n_rounds, MAX_STAGED_VALUES)
    inputs, warnings = model.schema.encode(table)
    stages = [model.predictions(raw) for raw in model.staged_raw(inputs)]
    return _keeping({"stages": stages, "warnings": warnings}, request, table)


def staged_predict_proba(model: Model, payload: Payload, *, threads: int = 1) -> Answer:
    model.task.require_classes()
    request, table = read_rows(payload, model.schema, model.recipe.reading, RowsRequest)
    limit(table, model.ensemble.n_rounds * model.task.n_classes, MAX_STAGED_VALUES)
    inputs, warnings = model.schema.encode(table)
    stages = [model.probabilities(raw) for raw in model.staged_raw(inputs)]
    return _keeping({"classes": model.classes, "stages": stages, "warnings": warnings}, request, table)


def score(model: Model, payload: Payload, *, staged: bool = False, threads: int = 1) -> Answer:
    request, table = read_labelled(payload, ScoreRequest, model)
    limit(table, model.ensemble.n_outputs, MAX_ANSWER_VALUES)
    limit(table, staged * model.ensemble.n_rounds * model.ensemble.n_outputs, MAX_STAGED_SCORES)
    rows = labelled(request, table, model)
    task = model.task.with_decision(request.positive, request.threshold)
    sign = 1 if task.positive_class == model.task.positive_class else -1
    y = task.read_target(rows)
    rows.check(y, model.loss)
    inputs, warnings = model.schema.encode(rows.table, reserved=rows.reserved)
    queries = queries_of(request, rows.table, model)
    scored = model.scored(sign * model.raw(inputs, threads), y, rows.weight, queries)
    answer = {"metrics": task.metrics(scored), "n_samples": len(y), "warnings": warnings}
    answer |= task.diagnostics(scored)
    if model.classes:
        answer["classes"] = model.classes
    if request.interval:
        lower, upper = model.interval(inputs, scored.raw, request.interval, warnings, threads)
        answer |= {
            "coverage": scored.mean((lower <= y) & (y <= upper)),
            "mean_width": scored.mean(upper - lower),
        }
    if request.cost_fp or request.cost_fn:
        if not (request.cost_fp and request.cost_fn and task.n_classes == 2):
            raise InvalidRequest("`cost_fp` and `cost_fn` go together, and need a model of two classes.")
        total_weight = len(y) if rows.weight is None else float(rows.weight.sum())
        answer |= trade_off(scored, request.cost_fp, request.cost_fn, total_weight)
    if staged:
        stages = [
            task.metrics(model.scored(sign * raw, y, rows.weight, queries))
            for raw in model.staged_raw(inputs)
        ]
        losses = [np.inf if stage["loss"] is None else stage["loss"] for stage in stages]
        answer |= {"stages": stages, "best_iteration": int(np.argmin(losses)) + 1 if stages else None}
    return answer


def explain(model: Model, payload: Payload, *, threads: int = 1) -> Answer:
    request, table = read_rows(payload, model.schema, model.recipe.reading, ExplainRequest)
    limit(table, model.ensemble.n_outputs * len(model.schema.features), MAX_ANSWER_VALUES)
    limit(table, len(model.ensemble.nodes), MAX_EXPLAINED_NODES, "visits to the trees' nodes")
    inputs, warnings = model.schema.encode(table)
    base: Any
    (base, contributions), raw = model.explain(inputs, threads), model.raw(inputs, threads)
    if (floor := model.ensemble.floor) is not None and (n_held := int((raw <= floor).sum())):
        warnings.append(
            f"The model's floor of {floor:g} is the prediction for {counted(n_held, 'row')}. Where the trees "
            "alone would go lower, a row's contributions are scaled down together, to add up to the floor."
        )
    if request.top:
        reasons = largest_contributions(model, contributions, raw, request.top)
    else:
        reasons = {
            "contributions": np.ascontiguousarray(contributions[:, 0] if len(base) == 1 else contributions)
        }
    if len(base) == 1:
        base, raw = float(base[0]), raw[:, 0]
    answer = {
        "features": model.schema.names,
        "base_value": base,
        **reasons,
        "raw": np.ascontiguousarray(raw),
        "warnings": warnings,
    }
    if model.classes:
        answer |= {"classes": model.classes, "positive_class": model.task.positive_class}
    return _keeping(answer, request, table)


def drift(model: Model, payload: Payload, *, threads: int = 1) -> Answer:
    profile = profile_of(model)
    _, table = read_rows(payload, model.schema, model.recipe.reading, RowsRequest)
    limit(table, model.ensemble.n_outputs, MAX_ANSWER_VALUES)
    inputs, warnings = model.schema.encode(table)
    counts = profile.count([inputs], model.raw(inputs, threads))
    return findings.report(profile, counts, table.n_rows) | {"warnings": warnings}


def profile_of(model: Model) -> Profile:
    if model.profile is None:
        raise Conflict(
            "This version has no summary of its training data to measure drift against, as it was imported "
            "from another library or fitted by an earlier release. Refit the model to get one."
        )
    return model.profile


def raw_scores(model: Model, table: Table, threads: int) -> tuple[Inputs, Floats, list[str]]:
    limit(table, model.ensemble.n_outputs, MAX_ANSWER_VALUES)
    inputs, warnings = model.schema.encode(table)
    raw = model.raw(inputs, threads)
    sampling.note(model, inputs, raw)
    return inputs, raw, warnings


def read_labelled(payload: Payload, kind: type[R], model: Model) -> tuple[R, Table]:
    inherited = lasting(model.recipe.reading)
    return read_request(payload, kind, lambda _: expected_names(model.schema), inherited=inherited)


def labelled(request: MeasureRequest, table: Table, model: Model) -> Labelled:
    """The rows with their target and weights: in the fit's columns, unless the request names others."""
    target, weight = request.target, request.weight
    if target is None and request.y is None:
        target = _target_in(table, model)
    if weight is None and request.sample_weight is None:
        weight = fitted_column("weight", table, model)
    fitted, weight = model.task.target, None if weight == "" else weight
    return Labelled.gather(
        table, request.y, request.sample_weight, target, weight, fitted, bool(model.classes)
    )


def queries_of(request: MeasureRequest, table: Table, model: Model) -> Ints | None:
    """For a ranker: from the fit's column, unless the request names another."""
    if not model.loss.compares_rows:
        return None
    if request.group in (None, ""):
        return read_queries(table, fitted_column("group", table, model))
    return read_queries(table, table.require(request.group, "`group`"))


def fitted_column(role: str, table: Table, model: Model) -> int | None:
    """The column that had this role at the fit, such as `weight`, if this table still has it."""
    reference, columns, layouts = model.recipe.options.get(role), model.recipe.columns, model.schema.layouts
    if reference is None:
        return None
    if (
        isinstance(reference, str)
        and table.names is not None
        and (found := table.find(reference)) is not None
    ):
        return found
    if not layouts or layouts[0].width != table.width:
        return None
    if columns is not None:  # Rows without names, as wide as the fitted ones, are in their order.
        return columns.index(reference) if table.names is None and reference in columns else None
    position = table.locate(reference)  # The fit gave a position. No feature may have moved there.
    is_feature = (
        position is not None and table.names is not None and table.labels[position] in model.schema.names
    )
    return None if is_feature else position


def limit(table: Table, per_row: int, most: int, unit: str = "values") -> None:
    if table.n_rows * per_row > most:
        raise TooLarge(
            f"This answer would take {table.n_rows * per_row:,} {unit}; the limit is {most:,}. "
            f"Send at most {most // per_row:,} rows at a time."
        )


def _target_in(table: Table, model: Model) -> Reference | None:
    """The column that the model was fitted to predict, if this table still has it."""
    recipe, layouts = model.recipe, model.schema.layouts
    if recipe.target_name is not None and table.names is not None and model.schema.named:
        return table.find(recipe.target_name)
    return recipe.target_position if layouts and layouts[0].width == table.width else None


def _keeping(answer: Answer, request: RowsRequest, table: Table) -> Answer:
    """Add the columns that the request asks to have copied through."""
    if request.keep:
        answer["kept"] = {}
        for position in table.select(request.keep, "`keep`"):
            try:
                cells = distinct(table.column(position))
            except BadCell as error:
                raise table.blame(error, position) from None
            values = list(map(_as_sent, cells.cells))
            answer["kept"][table.labels[position]] = np.array(values, object)[cells.index].tolist()
    return answer


def _as_sent(cell: Cell) -> Cell:
    """An id that travelled as a float is whole again; one too long for JSON writers is text."""
    if isinstance(cell, float):
        return int(cell) if cell.is_integer() and abs(cell) < EXACT else cell
    return str(cell) if isinstance(cell, int) and not -(2**63) <= cell < 2**63 else cell
