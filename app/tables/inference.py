"""The one rule that gives a column its type at a fit, whichever format brought it."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import cast

import numpy as np

from ..core.dtypes import Floats
from ..core.inputs import ColumnMatrix, Numbers, Texts
from ..errors import quote
from . import markers
from .columns import ArrowNumbers, BadCell, is_numbers, is_timestamp
from .schema import RowLayout, Schema, shorten
from .spelling import counted, listing
from .strays import FEW_LEVELS, check_strays
from .table import Table
from .types import TYPES, Categorical, Duration, Empty, Feature, Numeric, Typed, Untyped

Kinds = Sequence[type[Feature]]

LARGE_CELLS = 2**23  # From here on, Arrow's columns of numbers are not copied into a matrix.


def infer_schema(
    table: Table,
    positions: Sequence[int],
    stated: Mapping[int, type[Feature]],
    layouts: tuple[RowLayout, ...] = (),
    check_cells: Callable[[int], None] = Untyped.check_cells,
) -> tuple[Schema, Floats, Texts, list[str]]:
    """The schema of these columns, their values and texts, and warnings. `stated` are users' types."""
    warnings: list[str] = []
    features: list[Feature] = []
    columns: list[Numbers] = []
    is_constant = []
    is_large = table.n_rows * len(positions) >= LARGE_CELLS
    for position in positions:
        try:
            column = table.unmarked(position)
            untyped = Untyped(
                table.labels[position], column, table, warnings, table.declared.get(position), check_cells
            )
            if position in stated:
                feature, values = fit_stated(untyped, stated[position])
            else:
                feature, values = recognise(untyped)
        except BadCell as error:
            raise table.blame(error, position) from None
        if table.missing:
            feature = replace(feature, missing=feature.missing + table.missing)
            values = feature.less(table.missing, values)
        features.append(Empty(feature.name) if _is_empty(values) else feature)
        is_constant.append(_is_constant(values))
        is_as_sent = type(feature) is Numeric and not feature.missing and is_numbers(column)
        columns.append(ArrowNumbers(column) if is_large and is_as_sent else values)
    schema = Schema(tuple(features), table.names is not None, layouts)
    if table.matrix is not None and not table.missing and len(positions) == table.width and schema.is_plain:
        X = table.matrix
    elif any(isinstance(each, ArrowNumbers) for each in columns):
        X = cast(Floats, ColumnMatrix(columns, table.n_rows))
    else:
        X = schema.blank(table.n_rows)
        for index in reversed(range(len(columns))):
            X[:, index] = columns.pop()[:]
    texts = schema.texts(table, positions)
    empty = [f.name for f in features if isinstance(f, Empty)]
    constant = [f.name for index, f in enumerate(features) if is_constant[index] and index not in texts]
    for names, state in ((empty, "empty"), (constant, "constant")):
        if names:
            warnings.insert(0, f"Nothing can be learnt from {state} columns: {listing(names, 20)}.")
    return schema, X, texts, shorten(warnings)


def _is_constant(values: Floats) -> bool:
    return bool(values[0] == values[-1] and (values == values[0]).all())


def _is_empty(values: Floats) -> bool:
    return math.isnan(values[0]) and bool(np.isnan(values).all())


def fit_stated(untyped: Untyped, kind: type[Feature]) -> Typed:
    """A column whose type the request gives."""
    try:
        return kind.fit(untyped)
    except BadCell:
        if kind is Numeric and (typed := claim(untyped, (Numeric, Duration), few_levels=0)):
            return typed
        raise


def recognise(untyped: Untyped) -> Typed:
    """The first type to claim the column, or else categories."""
    kinds = [kind for kind in TYPES.values() if kind.is_inferred]
    doubt = None
    if not _is_declared_category(untyped):
        if typed := claim(untyped, kinds):
            return typed
        doubt = check_strays(untyped)
    claims = (kind.from_leftovers(untyped) for kind in kinds)
    typed = next(filter(None, claims), None) or Categorical.fit(untyped)
    if doubt:
        untyped.warnings.append(f"Column {quote(untyped.name)} is {typed.feature.type} because {doubt}.")
    return typed


def _is_declared_category(untyped: Untyped) -> bool:
    """A dictionary of timestamps or of fractions is only a way to save space."""
    if untyped.declared != "category" or is_timestamp(untyped.column):
        return False
    return not any(isinstance(cell, float) and cell % 1 > 0 for cell in untyped.distinct.cells)


def claim(untyped: Untyped, kinds: Kinds, few_levels: int = FEW_LEVELS) -> Typed | None:
    """The first of these types to read every cell or, failing that, all but a few words that recur."""
    if typed := _first_claim(untyped, kinds):
        return typed
    cells, filled = untyped.distinct, untyped.filled
    words = markers.recurring_words(cells, filled)
    if not words or len(filled) - len(words) <= few_levels:
        return None
    texts = markers.texts_of(cells.cells, words)
    rest = replace(untyped, column=markers.without(untyped.column, texts))
    if not (typed := _first_claim(rest, kinds)):
        check_strays(rest)
        return None
    untyped.warnings.append(
        f"In column {quote(untyped.name)}, {listing(texts)} was taken to mean no value, in "
        f"{counted(int(cells.counts[words].sum()), 'row')}. If it means more, put a {typed.feature.noun} in "
        "its place, or name the column in `categorical`."
    )
    return Typed(replace(typed.feature, missing=texts), typed.values)


def _first_claim(untyped: Untyped, kinds: Kinds) -> Typed | None:
    if typed := next(filter(None, (kind.from_array(untyped) for kind in kinds)), None):
        return typed
    if not untyped.filled and len(set(untyped.texts) - {None}) > 1:
        return None  # With no value among them, different markers are different categories.
    return next(filter(None, (kind.from_cells(untyped) for kind in kinds)), None)
