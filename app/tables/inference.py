"""The one rule that gives a column its type at a fit, whichever format brought it."""

import math
import re
from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np
import pyarrow.compute as pc

from ..core.dtypes import Floats
from ..errors import quote
from . import dates, numbers
from .columns import BadCell, Column, Distinct, distinct, is_text
from .dates import Dates
from .numbers import Numbers
from .schema import Feature, RowLayout, Schema, shorten
from .spelling import category_text, listing, means_missing
from .table import Table

_STRAY_SHARE = 0.1  # Among numbers, less text than this is a mistake; more is a column of codes.
_LEADING_ZERO = re.compile(r"\s*0[0-9]")
_AMOUNT = re.compile(r"\s*(?:-?[$€£¥₹] ?-?[\d.,]+|-?[\d.,]+ ?[$€£¥₹%]|\([\d.,]+\)|[\d.,]+-)\s*")


def infer_schema(
    table: Table, positions: Sequence[int], categorical: Collection[int], layouts: tuple[RowLayout, ...] = ()
) -> tuple[Schema, Floats, list[str]]:
    """The schema of these columns, their matrix, and warnings about them."""
    warnings: list[str] = []
    features, columns = [], []
    for position in positions:
        try:
            feature, values = _infer_feature(table, position, position in categorical, warnings)
        except BadCell as error:
            raise table.blame(error, position) from None
        features.append(feature)
        columns.append(values)
    schema = Schema(tuple(features), table.names is not None, layouts)
    if table.matrix is not None and not categorical and len(positions) == table.width:
        X = table.matrix
    else:
        X = schema.blank(table.n_rows)
        for index in reversed(range(len(columns))):
            X[:, index] = columns.pop()
    constant = [f.name for index, f in enumerate(features) if not f.empty and _is_constant(X[:, index])]
    for names, state in (([f.name for f in features if f.empty], "empty"), (constant, "constant")):
        if names:
            warnings.insert(0, f"Nothing can be learnt from {state} columns: {listing(names, 20)}.")
    return schema, schema.complete(X), shorten(warnings)


def _is_constant(values: Floats) -> bool:
    return bool((values[:64] == values[0]).all() and (values == values[0]).all())


def _is_empty(values: Floats) -> bool:
    return math.isnan(values[0]) and bool(np.isnan(values).all())


def _infer_feature(
    table: Table, position: int, categorical: bool, warnings: list[str]
) -> tuple[Feature, Floats]:
    name, column = table.labels[position], table.column(position)
    typed = distinct(column) if categorical else infer_type(column, table, name, warnings)
    if isinstance(typed, Distinct):
        categories, values = _categories(typed)
        feature = Feature(name, "categorical", categories)
    elif isinstance(typed, Dates):
        values = typed.values
        feature = Feature(name, "datetime", parts=_telling_parts(typed), date_order=typed.order)
    else:
        values = typed.values
        # In a file of decimal commas, a column of small whole numbers may later bring 1.234 for 1234.
        in_commas = table.notation is not None and table.notation.decimal == ","
        feature = Feature(name, decimal=typed.decimal or ("," if in_commas else None))
    return Feature(name, empty=True) if _is_empty(values) else feature, values


def infer_type(column: Column, table: Table, name: str, warnings: list[str]) -> Numbers | Dates | Distinct:
    """Numbers if the cells read as numbers, dates if they read as dates, and otherwise the cells."""
    notation = table.notation or numbers.PLAIN
    if plain := numbers.plain_numbers(column, notation):
        if not (is_text(column) and _may_have_leading_zeros(column)):
            return plain
    elif timestamps := dates.plain_dates(column):
        return timestamps

    cells = distinct(column)
    filled = [position for position, cell in enumerate(cells.cells) if not means_missing(cell)]
    as_numbers = [numbers.readings(cell) for cell in cells.cells]
    numeric = [position for position in filled if as_numbers[position]]
    if padded := [cells.cells[k] for k in numeric if _LEADING_ZERO.match(str(cells.cells[k]))]:
        fractions = any(next(iter(as_numbers[position].values())) % 1 for position in numeric)
        if len(numeric) > 10 and (len(padded) == 1 or fractions):
            warnings.append(
                f"Column {quote(name)} is categorical because {quote(padded[0])} has a leading zero."
            )
        return cells
    if len(numeric) == len(filled):
        return numbers.settle_numbers(cells, as_numbers, notation)
    as_dates = [dates.readings(cell) for cell in cells.cells]
    dated = [position for position in filled if as_dates[position]]
    if len(dated) == len(filled):
        orders = (table.date_order,) if table.date_order else dates.DATE_ORDERS
        return dates.settle_dates(cells, as_dates, (*orders, "hms"))
    readable, kind = max((numeric, "number"), (dated, "date"), key=lambda pair: len(pair[0]))
    _check_strays(cells, readable, sorted(set(filled) - set(readable)), kind, name, warnings)
    return cells


def _may_have_leading_zeros(texts: Column) -> bool:
    """Comparing is far quicker than matching a pattern: "00" to "09…" sort together, and blanks first."""
    padded = pc.and_(pc.greater_equal(texts, "00"), pc.less(texts, "0:"))
    if pc.any(padded).as_py():
        return True
    blanks_first = pc.any(pc.less(texts, "!")).as_py()
    return bool(blanks_first and pc.any(pc.match_substring_regex(texts, r"^\s+0[0-9]")).as_py())


def _check_strays(
    cells: Distinct, readable: list[int], strays: list[int], kind: str, name: str, warnings: list[str]
) -> None:
    """A column of numbers or dates must never turn categorical unnoticed."""
    counts = cells.counts
    n_readable, n_strays = int(counts[readable].sum()), int(counts[strays].sum())
    sent_as_numbers = any(not isinstance(cells.cells[position], str) for position in readable)
    amounts = all(_AMOUNT.fullmatch(str(cells.cells[position])) for position in strays)
    few = n_strays <= max(1, _STRAY_SHARE * (n_readable + n_strays))
    if (n_readable >= n_strays and (few or sent_as_numbers)) or (readable and amounts):
        raise cells.bad(
            strays,
            f"is not a {kind}, unlike {n_readable:,} of the column's cells. Correct it, leave it empty if "
            "the value is missing, or name the column in `categorical`",
        )
    if amounts or n_readable >= n_strays or len(readable) >= len(strays):
        warnings.append(
            f"Column {quote(name)} is categorical because cells such as {quote(cells.cells[strays[0]])} "
            f"are not plain {kind}s."
        )


def _categories(cells: Distinct) -> tuple[tuple[str, ...], Floats]:
    """The categories, commonest first, and each row's code."""
    texts = [category_text(cell) for cell in cells.cells]
    counts: Counter[str] = Counter()
    for text, count in zip(texts, cells.counts.tolist(), strict=True):
        if text is not None:
            counts[text] += count
    categories = tuple(sorted(sorted(counts), key=counts.__getitem__, reverse=True))
    codes: dict[str | None, int] = {text: code for code, text in enumerate(categories)}
    return categories, cells.spread([codes.get(text, math.nan) for text in texts])


def _telling_parts(column: Dates) -> tuple[dates.Part, ...]:
    """The calendar parts that vary, and do not merely repeat the order of the dates themselves."""
    seconds = np.unique(column.values[~np.isnan(column.values)])
    steps = np.diff(dates.calendar_parts(seconds, dates.PARTS))
    return tuple(part for part, step in zip(dates.PARTS, steps, strict=True) if (step < 0).any())
