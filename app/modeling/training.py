"""From a fit request to a model: the columns' roles, what a refit inherits, and the call to the core."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import orjson

from ..core.dataset import Dataset
from ..core.dtypes import Ints
from ..core.evaluation import baselines
from ..core.evaluation.cross_validation import evaluate
from ..core.evaluation.metrics import Scored
from ..core.losses import loss_of
from ..core.memory import memory_needed
from ..core.params import Params
from ..core.training.fitting import fit
from ..core.training.results import Fit, Progress
from ..errors import BoostdError, InvalidData, InvalidParams, TooLarge, quote
from ..tables.inference import infer_schema
from ..tables.payload import Payload
from ..tables.readers.csv import single_line
from ..tables.readers.json import to_table
from ..tables.schema import RowLayout, Schema
from ..tables.spelling import counted, fold, listing, suggestion, tidy
from ..tables.table import Table
from .model import Model, Report
from .reading import described, read_request
from .recipe import Recipe, changes, inherit
from .requests import EvaluationRequest, FitRequest, TrainingRequest, Validation
from .targets import Labelled, Reference
from .tasks import Task, choose_task

Listener = Callable[[Progress], None]


@dataclass(frozen=True)
class _TrainingSet:
    data: Dataset
    params: Params
    schema: Schema
    task: Task
    recipe: Recipe
    warnings: list[str]


def fit_model(
    payload: Payload,
    previous: Recipe | None = None,
    *,
    threads: int = 1,
    progress: Listener | None = None,
    memory_limit: int | None = None,
) -> Model:
    """`previous` is the recipe of the model that this one is to replace."""
    started = time.perf_counter()
    request, table = read_request(payload, FitRequest, lambda request: _named_columns(request, previous))
    training = _training_set(request, table, previous, memory_limit)
    validation = None
    if request.validation:
        validation = _validation_set(request.validation, table, training, len(payload.body))
    del request, table  # The cells can take more memory than the fit does.
    result = fit(training.data, training.params, validation=validation, threads=threads, progress=progress)
    report: Report = _as_json(
        {
            "n_samples": len(training.data),
            "params": result.params,
            "history": {"train_loss": result.train_loss, "validation_loss": result.validation_loss},
            **held_out_figures(result, training.task),
            "fit_seconds": time.perf_counter() - started,
            "warnings": [*training.warnings, *changes(previous, training.recipe), *result.warnings],
        }
    )
    return Model(training.schema, training.task, result.ensemble, report, training.recipe)


def held_out_figures(result: Fit, task: Task) -> dict[str, Any]:
    """The metrics of the held-out rows and, under `auto`, those of simpler models on the same rows."""
    if (held_out := result.held_out) is None:
        return {"validation": None, "baselines": None}
    loss, data, rows = loss_of(result.ensemble), held_out.data, held_out.rows
    scored = Scored(loss, data.y[rows], held_out.raw, data.weight_of(rows))
    simpler = None
    if result.params["preset"] == "auto":
        raws = baselines.beside(held_out, loss, result.params["random_state"])
        simpler = {name: task.metrics(replace(scored, raw=raw)) for name, raw in raws.items()}
    return {"validation": task.metrics(scored) | task.diagnostics(scored), "baselines": simpler}


def evaluate_model(
    payload: Payload, *, threads: int = 1, progress: Listener | None = None, memory_limit: int | None = None
) -> dict[str, Any]:
    request, table = read_request(payload, EvaluationRequest, lambda request: _named_columns(request, None))
    # Each fold takes a copy of its rows.
    training, folds = _training_set(request, table, None, memory_limit, copies=2), request.folds
    del request, table
    answer = evaluate(
        training.data, training.params, training.task.metrics, folds=folds, threads=threads, progress=progress
    )
    warnings = [*training.warnings, *answer.get("warnings", ())]
    context = {
        "task": training.recipe.task,
        "classes": training.task.classes,
        "n_samples": len(training.data),
    }
    result: dict[str, Any] = _as_json(answer | context | {"warnings": warnings})
    return result


def _as_json(value: object) -> Any:
    """As it will be after it has been stored: plain lists and numbers, and null for what is not finite."""
    return orjson.loads(orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY))


def _named_columns(request: TrainingRequest, previous: Recipe | None) -> list[str]:
    target = request.target if request.target is not None or not previous else previous.target
    return [target] if isinstance(target, str) else []


def _training_set(
    request: TrainingRequest, table: Table, previous: Recipe | None, memory_limit: int | None, copies: int = 1
) -> _TrainingSet:
    if table.format == "csv" and table.n_rows == 1 and table.names is None:
        raise single_line()
    options = inherit(request, previous, table)
    params = Params.parse(options["params"])
    rows = Labelled.gather(table, request.y, request.sample_weight, options["target"], options["weight"])
    dropped = set(table.select(options["drop"], "`drop`"))
    categorical = set(table.select(options["categorical"], "`categorical`"))
    stated = _stated_task(request, params) or ("classification" if rows.subject in categorical else None)
    task, y = choose_task(rows, stated, previous.task if previous else None)
    table, n_classes = rows.table, task.n_classes
    rows.check(y, params.loss_for(n_classes))

    index = set(table.saved_index) - rows.reserved - dropped - categorical
    positions = sorted(set(range(table.width)) - rows.reserved - dropped - index)
    if not positions:
        raise InvalidData(
            "No column is left to learn from. If this is CSV, check that its separator is right."
        )
    warnings = table.warnings + _omissions(table, index, positions)

    cells = 8 * table.n_rows * len(positions)
    _check_memory(
        copies * cells + memory_needed(table.n_rows, len(positions), n_classes, params), memory_limit
    )
    schema, X, notes = infer_schema(table, positions, categorical, _layouts(table, positions, rows.reserved))
    data = Dataset(X, y, n_classes, rows.weight, schema.levels, _monotone(params, schema), schema.derive(X))
    if isinstance(rows.subject, int):
        options |= {"target_name": table.labels[rows.subject], "target_position": rows.subject}
    return _TrainingSet(data, params, schema, task, Recipe.of(schema, task, **options), warnings + notes)


def _stated_task(request: TrainingRequest, params: Params) -> str | None:
    if request.task and params.task and request.task != params.task:
        source = "" if request.params else ", kept from the last fit,"
        raise InvalidParams(
            f"The loss {quote(params.loss)}{source} is for {params.task}, but `task` is {request.task}. "
            "Change one of them."
        )
    return request.task or params.task


def _omissions(table: Table, index: set[int], positions: Sequence[int]) -> list[str]:
    warnings = []
    if index:
        warnings.append(
            f"Left out the saved row index, at position {listing(sorted(index))}. "
            "To learn from it, save it as an ordinary, named column."
        )
    if partial := [table.labels[position] for position in positions if position in table.gaps]:
        warnings.append(f"Some records lack {listing(partial)}; those values were taken as missing.")
    return warnings


def _check_memory(needed: int, limit: int | None) -> None:
    if limit is not None and needed > limit:
        raise TooLarge(
            f"This fit would need about {needed / 2**20:,.0f} MiB of memory, and {limit / 2**20:,.0f} MiB "
            "are allowed. Send fewer rows or columns, or give the service more memory."
        )


def _layouts(table: Table, positions: Sequence[int], reserved: frozenset[int]) -> tuple[RowLayout, ...]:
    """Rows without names may come as they were fitted, or without their target and weight."""
    unlabelled = [position - sum(other < position for other in reserved) for position in positions]
    layouts = {table.width: positions, table.width - len(reserved): unlabelled}
    return tuple(
        RowLayout(width, tuple(places)) for width, places in layouts.items() if width != len(positions)
    )


def _monotone(params: Params, schema: Schema) -> Ints | None:
    given, names = params.monotone_constraints, schema.names
    if given is None:
        return None
    if isinstance(given, list) and len(given) != len(names):
        raise InvalidParams(
            f"`monotone_constraints` has {counted(len(given), 'value')}, but the model has "
            f"{counted(len(names), 'feature')}: {listing(names, 8)}. Give one for each, or an object by name."
        )
    places = {str(index): index for index in range(len(names))}
    places |= {spell(name): index for spell in (fold, str) for index, name in enumerate(names)}
    directions = np.zeros(len(names), np.int64)
    for name, direction in given.items() if isinstance(given, dict) else zip(names, given, strict=True):
        index = places.get(tidy(name), places.get(fold(name)))
        if index is None:
            raise InvalidParams(
                f"`monotone_constraints` names {quote(name)}, which is no feature.{suggestion(name, names)}"
            )
        if direction and (kind := schema.features[index].type) != "numeric":
            raise InvalidParams(
                f"`monotone_constraints` applies to numeric features, but {quote(name)} is {kind}."
            )
        directions[index] = direction
    return directions


def _validation_set(given: Validation, fitted: Table, training: _TrainingSet, body_bytes: int) -> Dataset:
    try:
        table = described(to_table(given.X, body_bytes), given)
        table.notation, table.date_order = (
            table.notation or fitted.notation,
            table.date_order or fitted.date_order,
        )
        if table.names is None and table.width == fitted.width:
            table.names = fitted.names
        target = training.recipe.target if given.y is None else None
        weight: Reference | None = training.recipe.weight
        if given.sample_weight is not None or weight is None or not _has_column(table, fitted, weight):
            weight = None
        rows = Labelled.gather(table, given.y, given.sample_weight, target, weight)
        y = training.task.read_target(rows)
        rows.check(y, training.params.loss_for(training.task.n_classes))
        X, warnings = training.schema.encode(rows.table, rows.reserved)
    except BoostdError as error:
        raise type(error)(f"The `validation` set cannot be used. {error.detail}") from None
    training.warnings.extend(f"Validation set: {warning}" for warning in warnings)
    return replace(training.data, X=X, y=y, weight=rows.weight)


def _has_column(table: Table, fitted: Table, reference: Reference) -> bool:
    named = isinstance(reference, str) and table.find(reference) is not None
    return named or table.width == fitted.width
