"""CSV bodies. Every cell stays text here; types come later, from the same rule as for any format.

Arrow reads a large, regular file. Python's reader takes the small ones, where it is quicker, and the
irregular ones, where it can name the line at fault.
"""

import csv
import io
import re
from collections.abc import Collection, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ...core.dtypes import Ints
from ...errors import InvalidData, UnreadableBody, quote
from ..columns import Column
from ..options import SEPARATORS, CsvOptions
from ..spelling import counted
from ..table import MAX_COLUMNS, Table, check_size, most_cells
from . import cleanup
from .cleanup import Row

_SAMPLE_LINES = 40
_SMALL = 16_384  # Bytes.
_BATCH_CELLS = 2**17
_OTHER_FILE = re.compile(rb"PK\x03\x04|PAR1\x15|\x1f|--\S+\s+Content-Disposition")
_BLANKS_AFTER_QUOTE = re.compile(rb'" +(?=[,;|\t\r\n]|\Z)')


class _Shape(NamedTuple):
    separator: str
    skipped: int  # Lines above the first row of data.
    width: int  # Cells that a row may fill.
    needed: int  # Cells that a row must have: those after the last name may be left off.


class _Cells(NamedTuple):
    rows: list[Row] | None  # Of a small file; a large one has `columns`.
    columns: list[Column]
    lines: Ints
    blank_lines: Sequence[int]  # Rows of bare separators.

    def row(self, index: int) -> Row:
        return self.rows[index] if self.rows else [column[index].as_py() or "" for column in self.columns]


def read_csv(data: bytes, options: CsvOptions, expected: Collection[str] | None) -> Table:
    """`data` is UTF-8. `expected` has the names that the request relies on, as in `cleanup.is_header`."""
    _refuse_other_files(data)
    if b'"' in data:
        data = _BLANKS_AFTER_QUOTE.sub(b'"', data)
    above = options.skip_rows or 0
    lines = list(islice(_lines(data), above, above + _SAMPLE_LINES))
    one_line = len(lines) == 1 and b"\n" not in data and b"\r" not in data
    _check_lines(lines, one_line, needs_header=options.header is not False and expected is not None)
    separator = SEPARATORS[options.separator] if options.separator else cleanup.choose_separator(lines)
    sample = cleanup.first_rows(lines, separator)
    if not sample:
        _split(data, _Shape(separator, above, 1, 1))  # Names the fault, if there is one.
        raise InvalidData(
            "The CSV body has no rows. If many empty lines come first, count them in skip_rows."
        )

    first = 0 if options.skip_rows is not None else cleanup.first_table_row([row for _, row in sample])
    end, head = sample[first]
    check_size(0, len(head))
    names = None
    if cleanup.is_header(head, expected) if options.header is None else options.header:
        names = [cleanup.column_name(cell) for cell in head]
        needed = max((position + 1 for position, name in enumerate(names) if name), default=1)
        shape = _Shape(separator, above + end, len(head), needed)
    else:
        # With no header to go by, a sparse row is no title unless it is narrower too.
        first = next(index for index, (_, row) in enumerate(sample) if len(row) == len(head))
        end = sample[first][0]
        shape = _Shape(separator, above + (sample[first - 1][0] if first else 0), len(head), len(head))

    cells = (len(data) > _SMALL and _split_with_arrow(data, shape)) or _split(data, shape)
    if not len(cells.lines):
        raise single_line() if one_line else InvalidData("The CSV body has a header, but no rows below it.")
    table = _without_filler(cells, names, shape)
    table.format, table.lines = "csv", cells.lines
    table.notation = cleanup.notation_shown([row for _, row in sample[first + bool(names) :]], separator)
    if first:
        table.warnings.append(
            f"The table was taken to start on line {above + end}, below {quote(sample[0][1][0])}. "
            "If it starts elsewhere, give skip_rows."
        )
    if inner := [line for line in cells.blank_lines if line < cells.lines[-1]]:
        table.warnings.append(f"Left out {counted(len(inner), 'empty row')}, the first on line {inner[0]}.")
    if names:
        table = cleanup.without_ruler(table, cells.row(0))
    return cleanup.without_totals(table, cells.row(-1))


def _check_lines(lines: list[str], one_line: bool, needs_header: bool) -> None:
    """Refuse what cannot be a table before paying to split it."""
    marks = max((max(map(line.count, ",;\t|")) for line in lines if len(line) > _SMALL), default=0)
    if one_line and (needs_header or marks >= MAX_COLUMNS):
        raise single_line()
    if marks > 10 * MAX_COLUMNS:  # Too many, even if most of them are inside quotes.
        check_size(0, marks)


def single_line() -> InvalidData:
    return InvalidData(
        "The CSV body is a single line. `curl -d` strips line ends: send the file with --data-binary @FILE."
    )


def _refuse_other_files(data: bytes) -> None:
    if _OTHER_FILE.match(data):
        raise UnreadableBody(
            "The body is a workbook, an archive, a Parquet file or a form upload, not CSV text. Save the "
            "table as CSV and send the file itself; for gzip, add Content-Encoding: gzip."
        )
    if data.count(b"\0", 0, 40) > 4:
        raise UnreadableBody(
            "The body is not CSV text. If it is UTF-16 without a byte-order mark, "
            "say so with Content-Type: text/csv; charset=utf-16-le."
        )


def _lines(data: bytes) -> Iterator[str]:
    return io.TextIOWrapper(io.BytesIO(data), "utf-8", newline="")


def _split(data: bytes, shape: _Shape) -> _Cells:
    reader = cleanup.split_lines(islice(_lines(data), shape.skipped, None), shape.separator)
    rows: list[Row] = []
    batches: list[list[pa.Array]] = []
    lines, blank_lines, line, most = [], [], shape.skipped + 1, most_cells(len(data))
    try:
        for row in reader:
            # In a table of one column, "" is the only way to write a missing value.
            if not cleanup.is_blank(row) or (shape.width == 1 and row == [""]):
                rows.append(row if len(row) == shape.width else _fitted(row, shape, line))
                lines.append(line)
            elif len(row) > 1:
                blank_lines.append(line)
            line = shape.skipped + reader.line_num + 1
            if len(rows) * shape.width >= _BATCH_CELLS:
                check_size(len(lines), shape.width, most)
                batches.append(_packed(rows))
                rows = []
    except csv.Error as error:
        raise UnreadableBody(
            f"The CSV row that starts on line {line} cannot be read ({error}). A cell that opens with a "
            'quote must close with one, and a quote inside it is written "".'
        ) from None
    if not batches:
        return _Cells(rows, [], np.array(lines, np.int64), blank_lines)
    pieces = zip(*batches, *([_packed(rows)] if rows else []), strict=True)
    return _Cells(None, [pa.chunked_array(column) for column in pieces], np.array(lines), blank_lines)


def _packed(rows: list[Row]) -> list[pa.Array]:
    return [pa.array(column, pa.string()) for column in zip(*rows, strict=True)]


def _fitted(row: list[str], shape: _Shape, line: int) -> Row:
    if len(row) < shape.needed or not cleanup.is_blank(row[shape.width :]):
        raise InvalidData(
            f"The CSV row on line {line}, which starts with {quote(row[0], 30)}, has "
            f"{counted(len(row), 'column')}, but the table has {shape.needed:,}. Give it a cell for each, "
            f"with quotes around any that holds {shape.separator!r}; or set separator or skip_rows."
        )
    return row[: shape.width] + [""] * (shape.width - len(row))


def _split_with_arrow(data: bytes, shape: _Shape) -> _Cells | None:
    """None unless each line is one whole row, which is when the two readers are sure to agree."""
    quoted = b'"' in data
    if shape.width == 1 or shape.separator == " " or (quoted and b' "' in data):
        return None
    names = list(map(str, range(shape.width)))
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(
                use_threads=False,
                block_size=2**20 + 2**13 * shape.width,
                skip_rows=shape.skipped,
                column_names=names,
            ),
            pyarrow.csv.ParseOptions(delimiter=shape.separator, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(
                check_utf8=False,
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
    except pa.ArrowException:
        return None
    check_size(table.num_rows, shape.width, most_cells(len(data)))
    if quoted and (data.count(b'"') % 2 or shape.skipped + len(table) != data.count(b"\n", 0, -1) + 1):
        return None
    blank = np.arange(len(table))
    for column in table.columns:
        cells = column if len(blank) == len(table) else column.take(blank)
        blank = blank[pc.equal(pc.utf8_trim(cells, cleanup.FILLER), "").fill_null(True).to_numpy()]
        if not len(blank):
            break
    kept = np.delete(np.arange(len(table)), blank)
    if len(blank):
        table = table[: len(kept)] if blank[0] == len(kept) else table.take(kept)
    return _Cells(None, table.columns, kept + shape.skipped + 1, (blank + shape.skipped + 1).tolist())


def _without_filler(cells: _Cells, names: list[str] | None, shape: _Shape) -> Table:
    """Leave out the columns that have neither a name nor a value."""
    table = Table.from_rows(cells.rows, names) if cells.rows else Table.from_columns(cells.columns, names)
    if names and not all(names):
        kept = [k for k, name in enumerate(names) if name or not cleanup.is_filler(table.column(k))]
        if len(kept) < shape.width:
            names = [names[k] for k in kept]
            table = Table.from_columns([table.column(k) for k in kept], names)
    table.saved_index = cleanup.saved_index(names or ())
    return table
