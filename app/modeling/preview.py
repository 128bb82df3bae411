"""A table's columns as a fit would read them, so that users can check before they fit."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..core.losses import Tweedie
from ..core.params import Params
from ..errors import InvalidData
from ..tables.columns import distinct
from ..tables.inference import infer_schema
from ..tables.payload import Payload
from ..tables.readers.workbook import Sheet
from ..tables.schema import shorten
from ..tables.spelling import category_text
from ..tables.table import Table
from ..tables.types import Feature
from .limits import Limits
from .reading import read_request
from .requests import PreviewRequest
from .training_set import make_training_set, stated_types

SHOWN_ROWS = 5
SHOWN_CHARACTERS = 200


def preview(payload: Payload) -> dict[str, Any]:
    request, table = read_request(payload, PreviewRequest, lambda _: ())
    types = stated_types(request, table)
    warnings: list[str] = []
    columns = [_describe(table, position, types, warnings) for position in range(table.width)]
    warnings, split = table.warnings + shorten(warnings), None
    if request.exposure not in (None, "") and not request.params:  # A preview's query names no loss.
        request = request.model_copy(update={"params": Params.parse({"loss": Tweedie.name})})
    if request.target is not None or request.y is not None:
        try:
            training = make_training_set(request, table, None, Limits(None))
            warnings, split = list(dict.fromkeys(warnings + training.warnings)), training.choice.describe()
        except InvalidData as error:
            if error.detail not in (column["error"] for column in columns):
                raise
    answer = {"n_rows": table.n_rows, "columns": columns, "split": split, "warnings": warnings}
    return answer | ({"sheets": table.all_names, "sheet": table.name} if isinstance(table, Sheet) else {})


def _describe(
    table: Table, position: int, types: Mapping[int, type[Feature]], warnings: list[str]
) -> dict[str, Any]:
    """A fault in one column is reported in its place, since a fit can leave that column out."""
    column = {"name": table.labels[position], "is_index": position in table.saved_index}
    try:
        schema, inputs, notes = infer_schema(table, [position], types)
    except InvalidData as error:
        return column | dict.fromkeys(("type", "n_distinct", "n_missing", "cells")) | {"error": error.detail}
    warnings += notes
    feature, values = schema.features[0], inputs.X[:, 0]
    is_filled = ~np.isnan(values)
    shown: Sequence[str | float | None]
    if inputs.texts:  # The matrix holds only those texts that recur.
        cells = distinct(table.column(position))
        values = cells.index.astype(np.float64)
        shown = [category_text(cells.cells[k]) for k in cells.index[:SHOWN_ROWS]]
    else:
        shown = [None if math.isnan(value) else feature.show(value) for value in values[:SHOWN_ROWS].tolist()]
    filled = values[is_filled]
    return column | {
        "type": feature.type,
        "n_distinct": len(np.unique(filled)),
        "n_missing": len(values) - len(filled),
        "cells": [cell[:SHOWN_CHARACTERS] if isinstance(cell, str) else cell for cell in shown],
        "error": None,
    }
