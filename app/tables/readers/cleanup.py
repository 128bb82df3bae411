"""What a CSV file or a sheet holds besides its data: empty columns, rulers, repeated headers and totals."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...errors import InvalidData
from ..columns import Column, distinct, is_text
from ..spelling import counted, fold, tidy
from ..table import Table
from .layout import as_text, columns_as_sent, is_blank, is_value, row_as_text
from .totals import total_rows

T = TypeVar("T", bound=Table)

_INDEX_NAME = re.compile(r"Unnamed: 0(\.\d+)?|__index_level_\d+__")


def saved_index(names: Sequence[str]) -> tuple[int, ...]:
    """The columns in which pandas or R saved the row labels."""
    return tuple(k for k, name in enumerate(names) if _INDEX_NAME.fullmatch(name) or not (k or name.strip()))


def without_filler(table: T) -> T:
    """Leave out the columns that have neither a name nor a value."""
    if (names := table.names) and not all(names):
        kept = [
            position
            for position, name in enumerate(names)
            if name or not is_blank(list(map(as_text, distinct(table.column(position)).cells)))
        ]
        if len(kept) < table.width:
            table = table.from_columns([table.column(k) for k in kept], [names[k] for k in kept])
    table.saved_index = saved_index(table.names or ())
    return table


def empty_rows_warning(lines: Sequence[int], last_line: int) -> list[str]:
    """Those below the table are not worth a word."""
    inner = [line for line in lines if line < last_line]
    return [f"Left out {counted(len(inner), 'empty row')}, the first on line {inner[0]}."] if inner else []


def clean(table: Table, every_row: bool) -> Table:
    """Leave out the rows that are not data. With `every_row` they stay, less cells that would be refused."""
    if table.format not in ("csv", "workbook") or table.n_rows < 2:
        return table
    for what, rows in (("dashes", _ruler(table)), ("repeated names", _repeated_headers(table))):
        if rows and every_row:
            table.warnings.append(f"The {what} in {_places(table, rows)} were taken as missing values.")
            table = _emptied(table, dict.fromkeys(range(table.width), rows))
        elif rows:
            table = _without(table, rows, what)
    if every_row:
        return _without_total_label(table)
    rows = total_rows(table)
    return _without(table, rows, "totals") if rows else table


def _places(table: Table, rows: Sequence[int]) -> str:
    return table.place(rows[0]) + f" and {counted(len(rows) - 1, 'more row')}" * (len(rows) > 1)


def _without(table: Table, rows: Sequence[int], what: str) -> Table:
    if len(rows) == table.n_rows:
        raise InvalidData("The file has a header, but no rows below it.")
    table.warnings.append(f"The {what} in {_places(table, rows)} were left out.")
    return table.take(np.delete(np.arange(table.n_rows), rows))


def _emptied(table: Table, rows_by_column: Mapping[int, Sequence[int]]) -> Table:
    columns = list(columns_as_sent(table))
    for position, rows in rows_by_column.items():
        column, emptied = columns[position], np.isin(np.arange(table.n_rows), rows)
        if isinstance(column, pa.ChunkedArray):
            columns[position] = pc.if_else(emptied, None, column)
        elif not isinstance(column, np.ndarray):
            columns[position] = [None if empty else cell for cell, empty in zip(column, emptied, strict=True)]
    return replace(table, rows=None, packed=columns)


def _ruler(table: Table) -> list[int]:
    """A row of dashes that underlines the header."""
    if not table.names or table.width < 3:
        return []
    first = "".join(row_as_text(table, 0))
    return [0] if first.strip() and not first.strip("-= ") else []


def _repeated_headers(table: Table) -> list[int]:
    """Where another file was appended, or a page began."""
    if not table.names or table.width < 2:
        return []
    names = list(map(_bare, table.names))
    probe = max(position for position, name in enumerate(table.names) if name or not position)
    spellings = {
        spell(name) for name in table.names if name for spell in (str, tidy, str.lower, str.upper, str.title)
    }
    rows = []
    for row in _rows_holding(columns_as_sent(table)[probe], spellings):
        cells = list(map(_bare, row_as_text(table, row)))
        if cells == names:
            rows.append(row)
        elif sorted(cells) == sorted(names):
            raise InvalidData(
                f"The header comes again in {table.place(row)}, with its columns in another order. "
                "Give all parts of the file one order."
            )
    return rows


def _bare(name: str) -> str:
    """An appended file's byte-order mark hides the quotes of its first name from the CSV reader."""
    return fold(tidy(name).strip('"'))


def _rows_holding(column: Column, texts: set[str]) -> list[int]:
    if isinstance(column, pa.ChunkedArray) and is_text(column):
        found = pc.is_in(column, pa.array(texts, column.type))
        return list(np.flatnonzero(found.to_numpy())) if pc.any(found).as_py() else []
    return [] if isinstance(column, np.ndarray) else [k for k, cell in enumerate(column) if cell in texts]


def _without_total_label(table: Table) -> Table:
    """A total's label in a column of numbers or dates must not cost the other rows their answers."""
    first, last = row_as_text(table, 0), row_as_text(table, table.n_rows - 1)
    label = next((position for position, cell in enumerate(last) if cell), 0)
    if not last[label][:1].isalpha() or not is_value(first[label]) or not (rows := total_rows(table)):
        return table
    table.warnings.append(f"The totals in {_places(table, rows)} have an answer too, which means nothing.")
    return _emptied(table, {label: rows})
