"""The one rule that gives a column its type at a fit, whichever format brought it."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from ..core.dtypes import Floats
from ..core.inputs import Inputs
from ..errors import quote
from . import amounts, markers
from .amounts import Amounts
from .columns import BadCell, Cell, is_timestamp
from .schema import RowLayout, Schema, shorten
from .spelling import category_text, counted, listing
from .table import Table
from .types import TYPES, Categorical, Duration, Empty, Feature, Numeric, Typed, Untyped
from .types.numeric import is_padded, require_one_unit

_STRAY_SHARE = 0.1  # Among numbers, less text than this is a mistake; more is a column of codes.
_FEW_LEVELS = 20  # Up to this many different values lose nothing as categories.
_MOST_UNITS = 5  # More words after numbers are names, as in 12 Elm Street.

Kinds = Sequence[type[Feature]]


def infer_schema(
    table: Table,
    positions: Sequence[int],
    stated: Mapping[int, type[Feature]],
    layouts: tuple[RowLayout, ...] = (),
    check_cells: Callable[[int], None] = Untyped.check_cells,
) -> tuple[Schema, Inputs, list[str]]:
    """The schema of these columns, their values, and warnings. `stated` are the types that users gave."""
    warnings: list[str] = []
    features, columns = [], []
    for position in positions:
        try:
            column = markers.without(table.column(position), table.missing)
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
        features.append(Empty(feature.name) if _is_empty(values) else feature)
        columns.append(values)
    schema = Schema(tuple(features), table.names is not None, layouts)
    if table.matrix is not None and not table.missing and len(positions) == table.width and schema.is_plain:
        X = table.matrix
    else:
        X = schema.blank(table.n_rows)
        for index in reversed(range(len(columns))):
            X[:, index] = columns.pop()
    texts = schema.texts(table, positions)
    empty = [f.name for f in features if isinstance(f, Empty)]
    constant = [
        f.name for index, f in enumerate(features) if index not in texts and _is_constant(X[:, index])
    ]
    for names, state in ((empty, "empty"), (constant, "constant")):
        if names:
            warnings.insert(0, f"Nothing can be learnt from {state} columns: {listing(names, 20)}.")
    return schema, Inputs(X, texts), shorten(warnings)


def _is_constant(values: Floats) -> bool:
    return bool((values[:64] == values[0]).all() and (values == values[0]).all())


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
    kinds = list(TYPES.values())
    if not _is_declared_category(untyped):
        if typed := claim(untyped, kinds):
            return typed
        check_strays(untyped)
    claims = (kind.from_leftovers(untyped) for kind in kinds)
    return next(filter(None, claims), None) or Categorical.fit(untyped)


def _is_declared_category(untyped: Untyped) -> bool:
    """A dictionary of timestamps or of fractions is only a way to save space."""
    if untyped.declared != "category" or is_timestamp(untyped.column):
        return False
    return not any(isinstance(cell, float) and cell % 1 > 0 for cell in untyped.distinct.cells)


def claim(untyped: Untyped, kinds: Kinds, few_levels: int = _FEW_LEVELS) -> Typed | None:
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
        check_strays(replace(rest, warnings=[]))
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
    if not untyped.filled and len({category_text(cell) for cell in untyped.distinct.cells} - {None}) > 1:
        return None  # With no value among them, different markers are different categories.
    return next(filter(None, (kind.from_cells(untyped) for kind in kinds)), None)


def check_strays(untyped: Untyped) -> None:
    """A column of numbers or dates must never turn categorical unnoticed."""
    cells, counts = untyped.distinct, untyped.distinct.counts
    noun, readable = _likeliest(untyped)
    if not readable or (noun == Numeric.noun and _holds_codes(untyped, [cells.cells[k] for k in readable])):
        return
    found = _in_one_unit(untyped, readable) if noun == Numeric.noun else readable
    strays = sorted(set(untyped.filled) - set(found))
    if not strays:
        return
    n_found, n_strays = int(counts[found].sum()), int(counts[strays].sum())
    sent_as_numbers = any(not isinstance(cells.cells[position], str) for position in found)
    few = n_strays <= max(1, _STRAY_SHARE * (n_found + n_strays))
    if n_found >= n_strays and (sent_as_numbers or (few and not _are_levels(untyped, found, strays))):
        raise cells.bad(
            strays,
            f"is not a {noun} like {n_found:,} of the column's cells. Correct it; if it means no value, "
            "leave it empty or give it in `missing`; or name the column in `categorical`",
        )
    if n_found >= n_strays or 2 * len(readable) >= len(untyped.filled):
        usual, stray = (
            min(part, key=lambda k: (-counts[k], str(cells.cells[k]))) for part in (found, strays)
        )
        untyped.warnings.append(
            f"Column {quote(untyped.name)} is categorical because cells such as {quote(cells.cells[stray])} "
            f"are not {noun}s like {quote(cells.cells[usual])}. If they should be, correct them or give "
            "them in `missing`."
        )


def _likeliest(untyped: Untyped) -> tuple[str, list[int]]:
    """The noun of the type that reads most of the distinct cells, and their positions."""
    first_of_noun = {kind.noun: kind for kind in reversed(TYPES.values()) if kind.noun}
    noun = ""
    readable: list[int] = []
    for kind in TYPES.values():
        if first_of_noun.get(kind.noun) is kind and len(found := _readable(untyped, kind)) > len(readable):
            noun, readable = kind.noun, found
    return noun, readable


def _readable(untyped: Untyped, kind: type[Feature]) -> list[int]:
    """The cells that a type reads; none once it has failed on most distinct cells and on most rows."""
    cells, counts, filled = untyped.distinct.cells, untyped.distinct.counts.tolist(), untyped.filled
    found, cells_left, rows_left = [], len(filled) / 2, sum(counts[position] for position in filled) / 2
    for position in filled:
        if kind.reads(cells[position]):
            found.append(position)
        else:
            cells_left, rows_left = cells_left - 1, rows_left - counts[position]
            if cells_left < 0 and rows_left < 0:
                return []
    return found


def _are_levels(untyped: Untyped, found: list[int], strays: list[int]) -> bool:
    """Strays are no mistakes if they recur in what the file calls text, or stand beside a few values.

    Such are `more` beside 2 and 4, and `1 RK` beside `2 BHK`.
    """
    if untyped.declared == "text":
        return len(strays) > 2 or bool(untyped.distinct.counts[strays].max() > 1)
    cells = untyped.distinct.cells
    return len(found) <= _FEW_LEVELS and (
        markers.recurring_words(untyped.distinct, strays) == strays
        or all(amounts.unit_of(cells[position]) for position in untyped.filled)
    )


def _in_one_unit(untyped: Untyped, readable: list[int]) -> list[int]:
    """Those of the numbers that are in the commonest unit. Quantities in two units are refused."""
    cells, counts = untyped.distinct.cells, untyped.distinct.counts
    by_unit: dict[str, list[int]] = {}
    for position in readable:
        by_unit.setdefault(amounts.unit_of(cells[position]), []).append(position)
    unit = max(sorted(by_unit), key=lambda unit: counts[by_unit[unit]].sum())
    is_quantity = len(by_unit[unit]) > _FEW_LEVELS and len(readable) == len(untyped.filled)
    if unit and is_quantity and len(by_unit) <= _MOST_UNITS:
        require_one_unit(Amounts.of(untyped.column))
    return by_unit[unit]


def _holds_codes(untyped: Untyped, numeric: list[Cell]) -> bool:
    """Whether some of its numbers have a leading zero."""
    padded = [cell for cell in numeric if is_padded(cell)]
    if padded and len(numeric) > 10:
        fractions = any(next(iter(amounts.readings(cell).values())) % 1 for cell in numeric)
        if len(padded) == 1 or fractions:
            untyped.warnings.append(
                f"Column {quote(untyped.name)} is categorical because {quote(min(padded, key=str))} has a "
                "leading zero. If it holds quantities, name it in `numeric`."
            )
    return bool(padded)
