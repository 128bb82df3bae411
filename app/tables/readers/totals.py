"""Rows of totals, known by their adding up: wherever they stand, and whatever they are called.

A number may equal the sum of the others by chance, as 3 does beside 1 and 2. So the less a row differs from
the rest in other ways, the more numbers it must add up.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...core.dtypes import Flags, Floats, Ints
from .. import amounts
from ..columns import FEW, BadCell, Column, distinct, is_text, take
from ..numbers import PLAIN, Notation, is_number
from ..spelling import means_missing
from ..table import Table
from .layout import columns_as_sent, is_value, row_as_text

_MOST_COLUMNS = 100  # A total shows in the first of them, if in any.
_MOST_SUSPECTS = 20
_LONG = 1000  # Rows. From here on, a sample says whether the columns are worth reading in full.
_TOLERANCE = 1e-3  # Cells are saved rounded, but were added up unrounded.
_TOTAL = re.compile(r"\s*(?:grand )?(?:totals?|totale?|totaal|sum|summe|gesamt):?\s*", re.IGNORECASE)

# How many numbers other than 0 a row must add up, over all its columns.
_IF_CALLED_TOTAL = 2
_IF_MARKED = 3  # It alone has a gap in some column, or a word among numbers or dates.
_IF_MOSTLY_SUMS = 8
_IF_LABELLED = 20  # It holds a text that no other row does.


def total_rows(table: Table) -> list[int]:
    notation = table.notation or PLAIN
    if table.n_rows < 3 or _is_plain(table, notation):
        return []
    columns = [table.column(position) for position in range(min(table.width, _MOST_COLUMNS))]
    if table.n_rows > _LONG and not _may_hold_totals(columns, notation):
        return []
    read = [_numbers(column, notation) for column in columns]
    if not (numeric := [values for values in read if values is not None]):
        return []
    values = np.column_stack(numeric)
    others = [column for column, values in zip(columns, read, strict=True) if values is None]
    gaps = [*np.isnan(values).T, *map(_gaps, others)]
    values = np.nan_to_num(values, posinf=0, neginf=0).clip(-1e300, 1e300)
    for row in _suspects(values):
        if _is_total(row, values, gaps, others):
            return [row]
    whole = values.sum(axis=0)
    for group in chain(gaps, _labelled_like_the_largest(values, others)):
        if _are_subtotals(values, whole, group):
            return list(np.flatnonzero(group))
    return []


def _is_plain(table: Table, notation: Notation) -> bool:
    """Whether it is numbers without gaps, and its outer columns show neither a label nor a sum."""
    columns = columns_as_sent(table)
    if any(map(_has_empty_cell, columns)) or not all(map(is_number, row_as_text(table, 0))):
        return False
    outer = (_numbers(table.column(position), notation) for position in (0, table.width - 1))
    return all(v is not None and np.isfinite(v).all() and not _suspects(v[:, None]) for v in outer)


def _numbers(column: Column, notation: Notation) -> Floats | None:
    with suppress(BadCell):
        if len(column) > FEW:  # Text is found out on its first rows.
            amounts.read_amounts(column[:8], Notation(".,", stated=True))
        return amounts.read_amounts(column, notation).values
    return None


def _has_empty_cell(column: Column) -> bool:
    if isinstance(column, np.ndarray):
        return bool(np.isnan(column).any())
    return bool(column.null_count) if isinstance(column, pa.ChunkedArray) else "" in column or None in column


def _gaps(column: Column) -> Flags:
    cells = distinct(column)
    return cells.spread(list(map(means_missing, cells.cells))) > 0


def _may_hold_totals(columns: list[Column], notation: Notation) -> bool:
    """In a long table, a total dwarfs its column. It is the longest cell, or at an end, or beside a gap."""
    n_rows = len(columns[0])
    sample = np.linspace(0, n_rows - 1, 4 * FEW).astype(np.int64)
    suspects = np.concatenate([sample, np.arange(n_rows - 3, n_rows), *_odd_rows(columns)])
    rows = np.unique(suspects)
    for column in columns:
        values = column if isinstance(column, np.ndarray) else _numbers(_cells_at(column, rows), notation)
        if values is None:
            continue
        sizes = np.sort(np.abs(values[np.isfinite(values)]))
        if len(sizes) and sizes[-1] > 10 * sizes[len(sizes) * 2 // 3]:  # Subtotals may be among the largest.
            return True
    return False


def _cells_at(column: Column, rows: Ints) -> Column:
    """Arrow would join a column's chunks in order to take from it."""
    if not isinstance(column, pa.ChunkedArray):
        return take(column, rows)
    starts = np.cumsum([0, *map(len, column.chunks)])
    parts = np.split(rows, np.searchsorted(rows, starts[1:-1]))
    return pa.chunked_array(
        [c.take(part - at) for c, part, at in zip(column.chunks, parts, starts, strict=False)]
    )


def _odd_rows(columns: list[Column]) -> Iterator[Ints]:
    for column in columns:
        if isinstance(column, np.ndarray):
            yield np.flatnonzero(np.isnan(column))[:2]
        elif isinstance(column, pa.ChunkedArray) and is_text(column):
            yield pc.binary_length(column).fill_null(0).to_numpy().argmax(keepdims=True)
            if column.null_count:
                yield column.is_null().to_numpy().argmax(keepdims=True)


def _adds_up(sums: Floats, others: Floats) -> Flags:
    return np.less(np.abs(sums - others), _TOLERANCE * np.abs(sums))


def _suspects(values: Floats) -> list[int]:
    """The rows that equal the sum of the others in some column, those that do so most often first."""
    matches = _adds_up(values, values.sum(axis=0) - values).sum(axis=1)
    rows = np.flatnonzero(matches)
    return list(rows[np.argsort(-matches[rows], kind="stable")][:_MOST_SUSPECTS])


def _is_total(row: int, values: Floats, gaps: list[Flags], others: list[Column]) -> bool:
    own, rest = values[row], np.delete(values, row, axis=0)
    addends = np.count_nonzero(rest, axis=0)
    sums = _adds_up(own, rest.sum(axis=0)) & (addends > 1)
    labels = [label for column in others if (label := _label(column, row))]
    if any(_TOTAL.fullmatch(text) for text, _ in labels):
        return bool(addends[sums].sum() >= _IF_CALLED_TOTAL)
    marked = any(gap[row] and gap.sum() == 1 for gap in gaps) or any(odd for _, odd in labels)
    if not marked:  # Where numbers cancel out, some row is bound to lie near their sum.
        sums &= np.abs(own) > np.abs(rest).max(axis=0)
    filled = ~np.array([gap[row] for gap in gaps[: len(own)]])  # The numeric columns come first.
    misses = np.count_nonzero(filled & ~sums & ~_adds_up(own, rest.mean(axis=0)) & (addends > 0))
    evidence = addends[sums].sum()
    if sums.sum() > misses and evidence >= _IF_MOSTLY_SUMS:
        return True
    needed = _IF_MARKED if marked else _IF_LABELLED if labels else np.inf
    return bool(misses <= 3 * sums.sum() and evidence >= needed)


def _label(column: Column, row: int) -> tuple[str, bool] | None:
    """The row's text if no other row has it, and whether it stands out among numbers or dates."""
    cells = distinct(column)
    own = cells.cells[cells.index[row]]
    if not isinstance(own, str) or means_missing(own) or is_value(own) or cells.counts[cells.index[row]] > 1:
        return None
    rest = [cell for cell in cells.cells[:FEW] if cell != own and not means_missing(cell)]
    return own, all(is_value(str(cell)) for cell in rest)


def _labelled_like_the_largest(values: Floats, others: list[Column]) -> Iterator[Flags]:
    """For each column of text, the rows with the label of the two largest: a grand total and a subtotal."""
    largest = np.abs(values).sum(axis=1).argsort()[-2:]
    for index in (distinct(column).index for column in others):
        yield index == index[largest[1]]
        yield np.isin(index, index[largest])


def _are_subtotals(values: Floats, whole: Floats, group: Flags) -> bool:
    """Whether these rows add up to the rest: once, twice with a grand total, or once with a row of means."""
    if not 1 < group.sum() < len(group) / 2:
        return False
    own = values[group]
    total = own.sum(axis=0)
    rest = whole - total
    times = (1, 2, 1 + 1 / (len(values) - 2)) if len(own) == 2 else (1, 2)
    error = np.abs([total - factor * rest for factor in times]).min(axis=0)
    # An error as large as one of the rows would mean that this row is data.
    sums = error < np.minimum(_TOLERANCE * np.abs(total), np.abs(own).min(axis=0) / 2)
    for position in np.flatnonzero(sums):
        sums[position] = _look_like_sums(np.abs(own[:, position]), np.abs(values[~group, position]))
    return bool(sums.sum() > np.count_nonzero(total) / 2)


def _look_like_sums(sums: Floats, addends: Floats) -> bool:
    """A class of rows can equal the rest by chance. Then it repeats a few values, or is hardly larger."""
    varied = len(np.unique(sums)) > len(sums) / 2 and len(np.unique(addends)) > 4
    return bool(varied and np.count_nonzero(addends) > len(sums) and sums.max() > 1.5 * addends.max())
