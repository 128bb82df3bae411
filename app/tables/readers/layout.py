"""Finding the table in a CSV file or a sheet as people save it: under a title, with or without a header."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

import pyarrow as pa

from ...errors import InvalidData, quote
from .. import dates, numbers
from ..columns import Cell, Column
from ..options import Reading
from ..spelling import category_text, fold, listing, tidy
from ..table import Table, check_size

Row = Sequence[str]
Sample = list[tuple[int, Row]]  # The first rows that are not blank, each with the line that it ends on.

SAMPLE_LINES = 40
FILLER = " \t\u00a0,;"  # A spreadsheet that saves a file again pads it with its own separator.


class Start(NamedTuple):
    names: list[str] | None
    width: int
    skipped: int  # Lines above the first row of data.
    warnings: list[str]


def columns_as_sent(table: Table) -> Sequence[Column]:
    """Without the packing that `Table.column` pays for. A matrix has no text, and gives none."""
    return table.packed or list(zip(*table.rows or (), strict=True))


def as_text(cell: Cell) -> str:
    return cell if isinstance(cell, str) else category_text(cell) or ""


def row_as_text(table: Table, row: int) -> list[str]:
    if table.rows is not None:
        return list(map(as_text, table.rows[row]))
    cells = (column[row] for column in columns_as_sent(table))
    return [as_text(cell.as_py() if isinstance(cell, pa.Scalar) else cell) for cell in cells]


def is_blank(row: Row) -> bool:
    return not any(cell.strip(FILLER) for cell in row)


def is_value(cell: str) -> bool:
    """Whether it is a number or a date, and so hardly a name."""
    return not cell[:1].isalpha() and bool(numbers.readings(cell) or dates.readings(cell))


def _values(row: Row) -> list[bool]:
    return [is_value(cell.strip()) for cell in row]


def _column_name(cell: str) -> str:
    return cell if cell.strip(FILLER) else ""


def _named(row: Row, expected: Collection[str] | None) -> list[str]:
    """Those of the expected names that the row holds."""
    cells = {fold(tidy(cell)) for cell in row}
    return [name for name in expected or () if fold(name) in cells]


def lines_above(reading: Reading, sample_below: Callable[[int], Sample]) -> int | None:
    """The lines to skip, if they are known. The last fit's count gives way to a table that has moved."""
    last = reading.inherited.skip_rows
    if reading.options.skip_rows is not None or last is None:
        return reading.options.skip_rows
    top, rest = sample_below(0), sample_below(last)
    if headers := [(line, row) for line, row in rest + top if _named(row, reading.expected)]:
        line, row = max(headers, key=lambda header: sum(bool(_column_name(cell)) for cell in header[1]))
        return last if rest and line == rest[0][0] else line - 1 - "".join(row).count("\n")
    skipped = [_values(row) for line, row in top if line <= last]
    if not rest or (skipped and any(skipped[-1]) and skipped[-1] == _values(rest[0][1])):
        return None  # It would skip rows of data.
    return last


def find_start(sample: Sample, above: int | None, reading: Reading) -> Start:
    """`sample` was taken below the `above` lines."""
    rows = [row for _, row in sample]
    first = 0 if above is not None else _first_table_row(rows)
    line, head = sample[first]
    check_size(0, len(head))
    if _has_header(rows[first:], reading):
        names, skipped = [_column_name(cell) for cell in head], line
    else:
        # With no header to go by, a sparse row is no title unless it is narrower too.
        first = next(index for index, row in enumerate(rows) if len(row) == len(head))
        names, line, skipped = None, sample[first][0], sample[first - 1][0] if first else above or 0
    title = next(filter(_column_name, rows[0]))
    warning = f"The table was taken to start on line {line}, below {quote(title)}."
    return Start(
        names, len(head), skipped, [f"{warning} If it starts elsewhere, give skip_rows."] * bool(first)
    )


def _has_header(rows: Sequence[Row], reading: Reading) -> bool:
    if reading.options.header is not None:
        return reading.options.header
    last = reading.inherited.header
    if last is not None and not _named(rows[0], reading.expected):
        first, below = _values(rows[0]), [_values(row) for row in rows[1:]]
        like_data = any(first) and first in below
        like_names = not any(first) and bool(below) and all(map(any, below))
        if not (like_data if last else like_names):
            return last
    elif last:
        return True
    return _is_header(rows[0], rows[1:], reading.expected)


def _first_table_row(rows: Sequence[Row]) -> int:
    """Pass over titles and notes: rows that are narrower than the table, or fill few of its cells."""
    widths = Counter(map(len, rows))
    width = max(widths, key=lambda width: (widths[width], width))
    if len(rows[0]) == width and all(map(_column_name, rows[0])):
        return 0
    filled = [[bool(cell.strip(FILLER)) for cell in row] for row in rows]
    used = sum(map(any, zip(*(f for f in filled if len(f) == width), strict=True)))
    broad = [k for k, cells in enumerate(filled) if sum(cells) > used / 2 or (used == 2 and any(cells[1:]))]
    data = next((k for k in broad if len(rows[k]) >= width and any(map(is_value, rows[k]))), None)
    if data is None:
        return broad[0] if broad else 0
    # Of the rows above the numbers, the header is the fullest. Its first cell may be a nameless index.
    return max((k for k in broad if k < data), key=lambda k: sum(filled[k][1:]), default=data)


def _is_header(row: Row, below: Sequence[Row], expected: Collection[str] | None) -> bool:
    """Whether a table's first row names its columns, given the names that the request relies on.

    `expected` is None for a model whose columns have no names.
    """
    cells = [tidy(cell) for cell in row]
    known = _named(row, expected)
    if any(not is_value(name) for name in known) or len(known) == len(expected or ()) > 1:
        return True
    values = [cell for cell in cells if is_value(cell)]
    if len(values) > 2 and values == list(map(str, range(len(values)))):  # A data frame's own names.
        return True
    if expected is None and values and values != ["0", "1"]:
        return False
    if expected is not None and not values:
        return True
    if values and _words_recur(row, below):
        return False
    raise InvalidData(
        f"The first row, {listing(cells, 4)}, could be data or the columns' names. "
        "Choose `header=true` or `header=false`.",
        "Without a header, columns go by position, from 0.",
    )


def _words_recur(row: Row, below: Sequence[Row]) -> bool:
    """Whether most of a row's words come again in their own columns, as categories do and names do not."""
    words = [k for k, cell in enumerate(row) if _column_name(cell) and not is_value(cell.strip())]
    others = [other for other in below if len(other) == len(row) and other != row]
    recurring = sum(any(other[k] == row[k] for other in others) for k in words)
    return recurring > max(1, len(words) / 2)
