"""From a fit request to a model: the columns' roles, what a refit inherits, and the call to the core."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import orjson

from ..core.dataset import Dataset
from ..core.dtypes import Ints
from ..core.params import Params, Task
from ..core.training.cross_validation import evaluate
from ..core.training.fitting import Progress, fit, memory_needed
from ..errors import BoostdError, InvalidData, InvalidParams, TooLarge, quote
from ..tables.inference import infer_schema
from ..tables.payload import Payload
from ..tables.readers.csv import single_line
from ..tables.readers.json import to_table
from ..tables.schema import RowLayout, Schema
from ..tables.spelling import counted, fold, listing, suggestion, tidy
from ..tables.table import Table
from .model import Label, Model, Recipe, Reference, Report, recipe_for
from .reading import described, read_request
from .requests import EvaluationRequest, FitRequest, TrainingRequest, Validation
from .targets import Labelled

Listener = Callable[[Progress], None]


@dataclass(frozen=True)
class _Problem:
    data: Dataset
    params: Params
    schema: Schema
    classes: tuple[Label, ...] | None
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
    problem = _pose(request, table, previous, memory_limit)
    validation = None
    if request.validation:
        validation = _validation_set(request.validation, table, problem, len(payload.body))
    del request, table  # The cells can take more memory than the fit does.
    result = fit(problem.data, problem.params, validation=validation, threads=threads, progress=progress)
    report: Report = _as_json(
        {
            "n_samples": len(problem.data),
            "params": result.params,
            "history": {"train_loss": result.train_loss, "validation_loss": result.validation_loss},
            "validation": result.validation,
            "baselines": result.baselines,
            "fit_seconds": time.perf_counter() - started,
            "warnings": [*problem.warnings, *_changes(previous, problem.recipe), *result.warnings],
        }
    )
    return Model(problem.schema, result.ensemble, problem.classes, report, problem.recipe)


def evaluate_model(
    payload: Payload, *, threads: int = 1, progress: Listener | None = None, memory_limit: int | None = None
) -> dict[str, Any]:
    request, table = read_request(payload, EvaluationRequest, lambda request: _named_columns(request, None))
    # Each fold takes a copy of its rows.
    problem, folds = _pose(request, table, None, memory_limit, copies=2), request.folds
    del request, table
    answer = evaluate(problem.data, problem.params, folds=folds, threads=threads, progress=progress)
    warnings = [*problem.warnings, *answer.get("warnings", ())]
    context = {"task": problem.recipe.task, "classes": problem.classes, "n_samples": len(problem.data)}
    result: dict[str, Any] = _as_json(answer | context | {"warnings": warnings})
    return result


def _as_json(value: object) -> Any:
    """As it will be after it has been stored: plain lists and numbers, and null for what is not finite."""
    return orjson.loads(orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY))


def _named_columns(request: TrainingRequest, previous: Recipe | None) -> list[str]:
    target = request.target if request.target is not None or not previous else previous.target
    return [target] if isinstance(target, str) else []


def _inherit(request: TrainingRequest, previous: Recipe | None, table: Table) -> dict[str, Any]:
    """The options of this fit: those given, and for the rest those of the model that it replaces."""
    options: dict[str, Any] = {"params": {}, "target": None, "weight": None, "drop": [], "categorical": []}
    if previous:
        options = previous.model_dump(include=set(options))
        for name in ("drop", "categorical"):  # A column that has gone needs no rule any more.
            parts = (part for reference in options[name] for part in table.parts(reference))
            options[name] = [part for part in parts if table.locate(part) is not None]
        for name, values in (("target", request.y), ("weight", request.sample_weight)):
            options[name] = options[name] if values is None else None
        if request.weight is None and options["weight"] is not None:
            table.require(options["weight"], 'the last fit\'s `weight` (send "" for none)')
    for name in options:
        if (value := getattr(request, name)) is not None:
            options[name] = value.given() if isinstance(value, Params) else None if value == "" else value
    return options


def _pose(
    request: TrainingRequest, table: Table, previous: Recipe | None, memory_limit: int | None, copies: int = 1
) -> _Problem:
    if table.format == "csv" and table.n_rows == 1 and table.names is None:
        raise single_line()
    options = _inherit(request, previous, table)
    params = Params.parse(options["params"])
    rows = Labelled.gather(table, request.y, request.sample_weight, options["target"], options["weight"])
    dropped = set(table.select(options["drop"], "`drop`"))
    categorical = set(table.select(options["categorical"], "`categorical`"))
    task = _stated_task(request, params) or ("classification" if rows.subject in categorical else None)
    y, classes = rows.settle(task, previous.task if previous else None)
    rows.check_target(y, params.loss)
    table, n_classes = rows.table, len(classes or ())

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
    data = Dataset(X, y, n_classes, rows.weight, schema.levels, _monotone(params, schema))
    if isinstance(rows.subject, int):
        options |= {"target_name": table.labels[rows.subject], "target_position": rows.subject}
    return _Problem(data, params, schema, classes, recipe_for(schema, classes, **options), warnings + notes)


def _stated_task(request: TrainingRequest, params: Params) -> Task | None:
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
    directions = np.zeros(len(schema.players), np.int64)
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


def _validation_set(given: Validation, training: Table, problem: _Problem, body_bytes: int) -> Dataset:
    try:
        table = described(to_table(given.X, body_bytes), given)
        table.notation, table.date_order = (
            table.notation or training.notation,
            table.date_order or training.date_order,
        )
        if table.names is None and table.width == training.width:
            table.names = training.names
        target = problem.recipe.target if given.y is None else None
        weight: Reference | None = problem.recipe.weight
        if given.sample_weight is not None or weight is None or not _has_column(table, training, weight):
            weight = None
        rows = Labelled.gather(table, given.y, given.sample_weight, target, weight)
        y = rows.indices(problem.classes) if problem.classes else rows.numbers()
        rows.check_target(y, problem.params.loss)
        X, warnings = problem.schema.encode(rows.table, rows.reserved)
    except BoostdError as error:
        raise type(error)(f"The `validation` set cannot be used. {error.detail}") from None
    problem.warnings.extend(f"Validation set: {warning}" for warning in warnings)
    return replace(problem.data, X=X, y=y, weight=rows.weight)


def _has_column(table: Table, training: Table, reference: Reference) -> bool:
    named = isinstance(reference, str) and table.find(reference) is not None
    return named or table.width == training.width


def _changes(old: Recipe | None, new: Recipe) -> list[str]:
    """What the users of the model that is being replaced should know."""
    if old is None:
        return []
    kept = [name for name in new.features if name in old.features]
    changes = {
        "added the features": [name for name in new.features if name not in old.features],
        "removed the features": [name for name in old.features if name not in new.features],
        "changed the type of the features": [
            name for name in kept if old.features[name] != new.features[name]
        ],
    }
    warnings = [f"The refit {change} {listing(names, 20)}." for change, names in changes.items() if names]
    if kept != [name for name in old.features if name in new.features]:
        warnings.append("The refit changed the order of the features, which matters to rows without names.")
    if old.task != new.task:
        warnings.append(f"The refit changed the task from {old.task} to {new.task}.")
    elif old.classes and new.classes and _typed(old.classes) != _typed(new.classes):
        warnings.append(
            f"The refit changed the classes from {listing(old.classes, 20)} to {listing(new.classes, 20)}."
        )
    moved = [
        f"{name} from {_setting(old, name)} to {_setting(new, name)}"
        for name in old.params | new.params
        if _setting(old, name) != _setting(new, name) or old.params.get(name) != new.params.get(name)
    ]
    return warnings + [f"The refit changed the parameters: {'; '.join(moved)}."] * bool(moved)


def _typed(classes: list[Label]) -> list[tuple[bool, Label]]:
    return [(isinstance(label, bool), label) for label in classes]


def _setting(recipe: Recipe, name: str) -> str:
    return quote(recipe.params[name]) if name in recipe.params else "its default"
