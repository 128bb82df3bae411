"""The one rule that gives a column its type at a fit, whichever format brought it."""

import math
import re
from collections.abc import Mapping, Sequence

import numpy as np

from ..core.dtypes import Floats
from ..core.inputs import Inputs
from ..errors import quote
from . import numbers
from .columns import BadCell, Cell
from .schema import RowLayout, Schema, shorten
from .spelling import listing
from .table import Table
from .types import TYPES, Categorical, Empty, Feature, Numeric, Typed, Untyped
from .types.numeric import is_padded

_STRAY_SHARE = 0.1  # Among numbers, less text than this is a mistake; more is a column of codes.
_AMOUNT = re.compile(r"\s*(?:-?[$€£¥₹] ?-?[\d.,]+|-?[\d.,]+ ?[$€£¥₹%]|\([\d.,]+\)|[\d.,]+-)\s*")


def infer_schema(
    table: Table,
    positions: Sequence[int],
    stated: Mapping[int, type[Feature]],
    layouts: tuple[RowLayout, ...] = (),
) -> tuple[Schema, Inputs, list[str]]:
    """The schema of these columns, their values, and warnings. `stated` are the types that users gave."""
    warnings: list[str] = []
    features, columns = [], []
    for position in positions:
        untyped = Untyped(table.labels[position], table.column(position), table, warnings)
        try:
            feature, values = stated[position].fit(untyped) if position in stated else recognise(untyped)
        except BadCell as error:
            raise table.blame(error, position) from None
        features.append(Empty(feature.name) if _is_empty(values) else feature)
        columns.append(values)
    schema = Schema(tuple(features), table.names is not None, layouts)
    if table.matrix is not None and not stated and len(positions) == table.width:
        X = table.matrix
    else:
        X = schema.blank(table.n_rows)
        for index in reversed(range(len(columns))):
            X[:, index] = columns.pop()
    empty = [f.name for f in features if isinstance(f, Empty)]
    constant = [f.name for index, f in enumerate(features) if _is_constant(X[:, index])]
    for names, state in ((empty, "empty"), (constant, "constant")):
        if names:
            warnings.insert(0, f"Nothing can be learnt from {state} columns: {listing(names, 20)}.")
    return schema, Inputs(X), shorten(warnings)


def _is_constant(values: Floats) -> bool:
    return bool((values[:64] == values[0]).all() and (values == values[0]).all())


def _is_empty(values: Floats) -> bool:
    return math.isnan(values[0]) and bool(np.isnan(values).all())


def recognise(untyped: Untyped) -> Typed:
    """The first type to claim the column, or else categories."""
    claims = [kind.from_array for kind in TYPES.values()] + [kind.from_cells for kind in TYPES.values()]
    for claim in claims:
        if typed := claim(untyped):
            return typed
    cells = untyped.distinct.cells
    readable = {kind.noun: [k for k in untyped.filled if kind.reads(cells[k])] for kind in TYPES.values()}
    if not _holds_codes(untyped, [cells[k] for k in readable[Numeric.noun]]):
        _check_strays(untyped, *max(readable.items(), key=lambda item: len(item[1])))
    return Categorical.fit(untyped)


def _holds_codes(untyped: Untyped, numeric: list[Cell]) -> bool:
    """Whether some of its numbers have a leading zero."""
    padded = list(filter(is_padded, numeric))
    if padded and len(numeric) > 10:
        fractions = any(next(iter(numbers.readings(cell).values())) % 1 for cell in numeric)
        if len(padded) == 1 or fractions:
            untyped.warnings.append(
                f"Column {quote(untyped.name)} is categorical because {quote(padded[0])} has a leading zero."
            )
    return bool(padded)


def _check_strays(untyped: Untyped, noun: str, readable: list[int]) -> None:
    """A column of numbers or dates must never turn categorical unnoticed."""
    cells, strays = untyped.distinct, sorted(set(untyped.filled) - set(readable))
    counts = cells.counts
    n_readable, n_strays = int(counts[readable].sum()), int(counts[strays].sum())
    sent_as_numbers = any(not isinstance(cells.cells[position], str) for position in readable)
    amounts = all(_AMOUNT.fullmatch(str(cells.cells[position])) for position in strays)
    few = n_strays <= max(1, _STRAY_SHARE * (n_readable + n_strays))
    if (n_readable >= n_strays and (few or sent_as_numbers)) or (readable and amounts):
        raise cells.bad(
            strays,
            f"is not a {noun}, unlike {n_readable:,} of the column's cells. Correct it, leave it empty if "
            "the value is missing, or name the column in `categorical`",
        )
    if amounts or n_readable >= n_strays or len(readable) >= len(strays):
        untyped.warnings.append(
            f"Column {quote(untyped.name)} is categorical because cells such as "
            f"{quote(cells.cells[strays[0]])} are not plain {noun}s."
        )
