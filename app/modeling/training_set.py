"""From a request's table to the core's data set: each column's role, its type and its constraints."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..core.dataset import Dataset
from ..core.dtypes import Ints
from ..core.inputs import ColumnMatrix
from ..core.losses import LOSSES, LambdaRank, Loss, SquaredError
from ..core.params import Params
from ..core.training.presets import holds_out
from ..errors import BoostdError, InvalidData, InvalidParams, InvalidRequest, quote
from ..tables.inference import infer_schema
from ..tables.readers.csv import single_line
from ..tables.readers.json import to_table
from ..tables.schema import RowLayout, Schema
from ..tables.spelling import counted, fold, listing, suggestion, tidy
from ..tables.table import Table
from ..tables.types import TYPES, Categorical, Exposure, Feature, Numeric
from .limits import Limits
from .queries import read_queries, require_an_order
from .reading import described
from .recipe import Recipe, inherit
from .requests import TYPE_OPTIONS, FitRequest, PreviewOptions, TrainingRequest, Validation
from .splitting import Choice, Chooser, Stated
from .suspects import row_counters, warnings_about
from .targets import Labelled, Reference
from .tasks import Ranking, Task, choose_task

_TASK_OF_TYPE: dict[object, str] = {Categorical: "classification", Numeric: "regression"}


@dataclass(frozen=True)
class TrainingSet:
    data: Dataset
    params: Params
    schema: Schema
    task: Task
    recipe: Recipe
    warnings: list[str]
    choice: Choice


def make_training_set(
    request: TrainingRequest, table: Table, previous: Recipe | None, limits: Limits
) -> TrainingSet:
    if table.format == "csv" and table.n_rows == 1 and table.names is None:
        raise single_line()
    kept_loss = not (request.params and request.params.loss)
    request, recipe = inherit(request, previous, table)
    params = request.params or Params.parse({})
    rows = Labelled.gather(
        table,
        request.y,
        request.sample_weight,
        request.target,
        request.weight,
        labels=request.task == "classification",
    )
    dropped, types = set(table.select(request.drop or (), "`drop`")), stated_types(request, table)
    stated = _stated_task(request, params, kept_loss) or _TASK_OF_TYPE.get(types.get(rows.subject))
    task, y = choose_task(rows, stated, previous.task if previous else None)
    task = task.with_decision(request.positive, None if request.threshold == "" else request.threshold)
    table, n_classes, y = rows.table, task.n_classes, task.reorder(y)
    if isinstance(task, Ranking) and not params.loss:
        params = Params.parse(params.given() | {"loss": LambdaRank.name})
    rows.check(y, loss := params.loss_for(n_classes))
    told = Stated.of(request, table, rows.reserved)
    dropped |= {told.group} if told.group is not None else set()
    queries = read_queries(table, told.group) if loss.compares_rows else None
    if queries is not None:
        require_an_order(y, queries)
    if (exposure := _exposure(request, table, loss, {*rows.reserved, told.group, told.time})) is not None:
        types[exposure] = Exposure
        dropped -= {exposure}

    index = set(table.saved_index) - rows.reserved - dropped - types.keys()
    positions = sorted(set(range(table.width)) - rows.reserved - dropped - index)
    if not set(positions) - {exposure}:
        raise InvalidData(
            "No column is left to learn from. If this is CSV, check that its separator is right."
        )
    warnings = table.warnings + _omissions(table, index, positions)

    limits.time_budget = params.time_budget
    limits.check_shape(table.n_rows, len(positions), n_classes, params)
    schema, X, texts, notes = infer_schema(
        table, positions, types, _layouts(table, positions, rows.reserved), limits.check_cells
    )
    data = Dataset(X, y, n_classes, rows.weight, schema.levels, _monotone(params, schema), texts=texts)
    wanted = [k for k, position in enumerate(positions) if told.is_random or position in (*types, told.time)]
    counters, about_counters = row_counters(data, schema, set(wanted))
    if counters:
        if isinstance(directions := params.monotone_constraints, list):  # It counts the counters too.
            named = {name: way for name, way in zip(schema.names, directions, strict=True) if way}
            recipe["params"] |= {"monotone_constraints": named}
        kept = [k for k in range(len(positions)) if k not in counters]
        positions, features = [positions[k] for k in kept], tuple(schema.features[k] for k in kept)
        schema = replace(schema, features=features, layouts=_layouts(table, positions, rows.reserved))
        data = _with_columns(data, kept)
    data = replace(data, derived=schema.derive(data.X), exposure=schema.exposure)
    limits.check_data(data, params)
    rates = data.as_rates(loss)
    warnings += notes + about_counters + warnings_about(rates, schema)
    pilot_loss = SquaredError() if loss.compares_rows else loss  # Its samples would tear queries apart.
    chooser = Chooser(table, schema, positions, sorted(dropped - rows.reserved - {told.group}), pilot_loss)
    chosen, choice = chooser.choose(rates, told, not isinstance(request, FitRequest) or holds_out(params))
    groups = chosen.groups if queries is None else queries
    data = replace(chosen, y=y, weight=rows.weight, exposure=data.exposure, groups=groups)
    if isinstance(rows.subject, int):
        recipe |= {"target_name": table.labels[rows.subject], "target_position": rows.subject}
    return TrainingSet(data, params, schema, task, Recipe.of(schema, task, **recipe), warnings, choice)


def _exposure(request: TrainingRequest, table: Table, loss: Loss, taken: set[int | None]) -> int | None:
    """Its position in the table."""
    if request.exposure is None:
        return None
    if not loss.predicts_totals:
        takers = listing([name for name, kind in LOSSES.items() if kind.predicts_totals])
        raise InvalidParams(
            f"`exposure` is for the losses {takers}, and not for '{loss.name}'. Set `loss` to one of them, "
            "or clear `exposure`.",
            'To clear it, send "".',
        )
    if (position := table.require(request.exposure, "`exposure`")) in taken:
        raise InvalidRequest(
            f"`exposure` names {quote(table.labels[position])}, which is already the target, the weight, "
            "the time or the group. An exposure also weighs its row, so it needs no `weight` beside it."
        )
    return position


def _with_columns(data: Dataset, kept: list[int]) -> Dataset:
    X: Any = data.X
    X = X.with_columns(kept) if isinstance(X, ColumnMatrix) else X[:, kept]
    return replace(
        data,
        X=X,
        levels=data.column_levels[kept],
        monotone=None if data.monotone is None else data.monotone[kept],
        texts={kept.index(column): documents for column, documents in data.texts.items()},
    )


def stated_types(request: PreviewOptions, table: Table) -> dict[Any, type[Feature]]:
    """The type that the request gives each column, by its position."""
    types: dict[int, type[Feature]] = {}
    for name in TYPE_OPTIONS:
        for position in table.select(getattr(request, name) or (), f"`{name}`"):
            if types.setdefault(position, TYPES[name]) is not TYPES[name]:
                raise InvalidRequest(
                    f"Column {quote(table.labels[position])} is in both `{types[position].type}` and "
                    f"`{name}`. Give it one type."
                )
    return types


def _stated_task(request: TrainingRequest, params: Params, kept_loss: bool) -> str | None:
    if request.task and params.task and request.task != params.task:
        source = ", kept from the last fit," if kept_loss else ""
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
        if direction < 0 and index == schema.exposure:
            raise InvalidParams(
                f"Predictions rise with the exposure, {quote(name)}, and cannot be made to fall."
            )
        if direction and (kind := schema.features[index].type) != "numeric":
            raise InvalidParams(
                f"`monotone_constraints` applies to numeric features, but {quote(name)} is {kind}."
            )
        directions[index] = direction * (index != schema.exposure)
    return directions


def make_validation_set(given: Validation, fitted: Table, training: TrainingSet, body_bytes: int) -> Dataset:
    try:
        table = described(to_table(given.X, body_bytes), given)
        table.notation, table.date_order = (
            table.notation or fitted.notation,
            table.date_order or fitted.date_order,
        )
        if table.names is None and table.width == fitted.width:
            table.names = fitted.names
        target = training.recipe.options.get("target") if given.y is None else None
        weight: Reference | None = training.recipe.options.get("weight")
        if given.sample_weight is not None or weight is None or not _has_column(table, fitted, weight):
            weight = None
        rows = Labelled.gather(
            table,
            given.y,
            given.sample_weight,
            target,
            weight,
            fitted=training.task.target,
            labels=bool(training.task.classes),
        )
        y = training.task.read_target(rows)
        rows.check(y, training.params.loss_for(training.task.n_classes))
        inputs, warnings = training.schema.encode(rows.table, rows.reserved)
        queries = None
        if isinstance(training.task, Ranking):
            group = training.recipe.options["group"]
            queries = read_queries(
                rows.table, table.locate(group) if _has_column(table, fitted, group) else None
            )
    except BoostdError as error:
        raise type(error)(f"The `validation` set cannot be used. {error.detail}") from None
    training.warnings.extend(f"Validation set: {warning}" for warning in warnings)
    return replace(training.data, X=inputs.X, texts=inputs.texts, y=y, weight=rows.weight, groups=queries)


def _has_column(table: Table, fitted: Table, reference: Reference) -> bool:
    named = isinstance(reference, str) and table.find(reference) is not None
    return named or table.width == fitted.width
