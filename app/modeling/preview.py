"""A table as a fit would take it, so that users can check before they fit."""

import math
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, get_args

import numpy as np
import orjson

from ..core.losses import LOSSES, Tweedie
from ..core.params import Params, Preset
from ..core.training.presets import holds_out, preset_of
from ..errors import InvalidData, InvalidParams, InvalidRequest, TooLarge, quote
from ..tables.columns import distinct
from ..tables.inference import infer_schema
from ..tables.payload import Payload
from ..tables.readers.workbook import Sheet
from ..tables.schema import shorten
from ..tables.spelling import category_text
from ..tables.table import Table
from ..tables.types import TYPES, Feature
from .limits import Limits
from .reading import read_request
from .recipe import Recipe, named_columns, settle_options
from .requests import COLUMN_OPTIONS, COLUMNS_OPTIONS, TYPE_OPTIONS, PreviewRequest
from .training_set import TrainingSet, make_training_set, stated_types

SHOWN_ROWS = 5
SHOWN_CHARACTERS = 200

Json = dict[str, Any]


def preview(payload: Payload, previous: Recipe | None = None, *, is_partial: bool = False) -> Json:
    """`previous` is the recipe of the model to refit. With `is_partial`, a fit's refusal is not raised."""
    expected, reading = partial(named_columns, previous), previous.reading if previous else {}
    request, table = read_request(payload, PreviewRequest, expected, inherited=reading)
    options = settle_options(request, previous, table)
    types = {k: TYPES[name] for name in TYPE_OPTIONS for k in _positions(table, options.get(name, ()))}
    columns = [_describe(table, position, types) for position in range(table.width)]
    warnings = table.warnings + shorten([note for column in columns for note in column["warnings"]])
    training, refusal = None, None
    try:
        stated_types(request, table)
        if "target" in options or request.y is not None:
            training = make_training_set(_with_a_loss(request, previous), table, previous, Limits(None))
    except (InvalidData, InvalidParams, InvalidRequest, TooLarge) as error:
        if not is_partial and error.message not in (column["error"] for column in columns):
            raise
        refusal = error.message
    if training:
        warnings = training.warnings
        _annotate(columns, training)
    answer = {
        "n_rows": table.n_rows,
        "columns": columns,
        "options": {name: _labelled(table, name, value) for name, value in options.items()},
        "task": training and training.task.name,
        "classes": training and training.task.classes,
        "positive_class": training and training.task.positive_class,
        "split": training and training.choice.describe(),
        "holds_out": training and holds_out(training.params),
        "last_fit": previous and _beside(previous, table),
        "presets": get_args(Preset),
        "losses": [name for name, loss in LOSSES.items() if not training or loss.task == training.task.name],
        "error": refusal,
        "warnings": warnings,
    }
    return answer | ({"sheets": table.all_names, "sheet": table.name} if isinstance(table, Sheet) else {})


def _with_a_loss(request: PreviewRequest, previous: Recipe | None) -> PreviewRequest:
    """An exposure needs a loss, which a preview that gives no parameters need not name."""
    if request.exposure in (None, "") or request.params or previous:
        return request
    return request.model_copy(update={"params": Params.parse({"loss": Tweedie.name})})


def _positions(table: Table, references: Sequence[str | int]) -> list[int]:
    return [position for position in map(table.locate, references) if position is not None]


def _labelled(table: Table, option: str, value: Any) -> Any:
    """An option's value, with the columns of a table without names as the preview calls them."""
    if option in COLUMNS_OPTIONS:
        return [_labelled(table, COLUMN_OPTIONS[0], each) for each in value]
    position = table.locate(value) if option in COLUMN_OPTIONS else None
    return value if position is None else table.labels[position]


def _describe(table: Table, position: int, types: Mapping[int, type[Feature]]) -> Json:
    """A fault in one column is reported in its place, since a fit can leave that column out."""
    column = {"name": table.labels[position], "is_index": position in table.saved_index, "is_feature": None}
    try:
        schema, X, texts, notes = infer_schema(table, [position], types)
    except InvalidData as error:
        unknown = dict.fromkeys(("type", "unit", "n_distinct", "n_missing", "cells"))
        return column | unknown | {"error": error.message, "warnings": []}
    feature, values = schema.features[0], X[:, 0]
    is_filled = ~np.isnan(values)
    shown: Sequence[str | float | None]
    if texts:  # The matrix holds only those texts that recur.
        cells = distinct(table.column(position))
        values = cells.index.astype(np.float64)
        shown = [category_text(cells.cells[k]) for k in cells.index[:SHOWN_ROWS]]
    else:
        shown = [None if math.isnan(value) else feature.show(value) for value in values[:SHOWN_ROWS].tolist()]
    filled = values[is_filled]
    return column | {
        "type": feature.type,
        "unit": getattr(feature, "unit", None) or None,
        "n_distinct": len(np.unique(filled)),
        "n_missing": len(values) - len(filled),
        "cells": [cell[:SHOWN_CHARACTERS] if isinstance(cell, str) else cell for cell in shown],
        "error": None,
        "warnings": notes,
    }


def _annotate(columns: list[Json], training: TrainingSet) -> None:
    """Mark the features, and give each column those of the fit's warnings that name it and no other."""
    quoted = [quote(column["name"]) for column in columns]
    placed = {note for column in columns for note in column["warnings"]}
    for column in columns:
        column["is_feature"] = column["name"] in training.recipe.features
        if not column["is_feature"]:
            column["warnings"] = []
    for warning in training.warnings:
        named = [k for k, name in enumerate(quoted) if name in warning]
        if warning not in placed and len(named) == 1:
            columns[named[0]]["warnings"].append(warning)


def _beside(previous: Recipe, table: Table) -> Json:
    """The last fit's settings, and how its columns match this table's."""
    found = {name: table.find(name) for name in previous.features}
    target = table.find(previous.target_name) if previous.target_name else None
    known = {*found.values(), target, *map(table.find, previous.columns or ())}
    params = previous.named_params | {"preset": preset_of(Params.parse(previous.params))}
    return {
        "task": previous.task,
        "target": previous.target_name,
        "target_now": None if target is None else table.labels[target],
        "params": {name: v if isinstance(v, str) else orjson.dumps(v).decode() for name, v in params.items()},
        "reading": previous.reading,
        "kept": [
            {"name": table.labels[position], "was": name, "type": previous.features[name]}
            for name, position in found.items()
            if position is not None
        ],
        "new": [name for position, name in enumerate(table.labels) if position not in known],
        "absent": [name for name, position in found.items() if position is None],
    }
