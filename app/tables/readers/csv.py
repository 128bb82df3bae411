"""CSV bodies. Every cell stays text here; types come later, from the same rule as for any format.

Arrow reads a large, regular file. Python's reader takes the small ones, where it is quicker, and the
irregular ones, where it can name the line at fault.
"""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ...core.dtypes import Ints
from ...errors import InvalidData, UnreadableBody, quote
from ..columns import Column
from ..options import SEPARATORS, Reading
from ..spelling import counted
from ..table import MAX_COLUMNS, Table, check_size, most_cells
from .cleanup import empty_rows_warning, without_filler
from .decimal_mark import notation_shown
from .layout import FILLER, SAMPLE_LINES, Row, Sample, find_start, is_blank, lines_above

if TYPE_CHECKING:
    from _csv import Reader

_SMALL = 16_384  # Bytes.
_BATCH_CELLS = 2**17
_OTHER_FILE = re.compile(
    rb"PAR1\x15|ARROW1\0|\x1f|--\S+\s+Content-Disposition|\s*<(?i:html|table|!doctype|\?xml)\b"
)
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


def read_csv(data: bytes, reading: Reading) -> Table:
    """`data` is UTF-8."""
    _refuse_other_files(data)
    if b'"' in data and b'" ' in data:
        data = _BLANKS_AFTER_QUOTE.sub(b'"', data)
    above = lines_above(reading, lambda count: _sample(data, count, reading)[1])
    separator, sample = _sample(data, above or 0, reading)
    if not sample:
        _split(data, _Shape(separator, above or 0, 1, 1), False)  # Names the fault, if there is one.
        raise InvalidData("The CSV has no rows. If many empty lines come first, count them in `skip_rows`.")
    names, width, skipped, warnings = find_start(sample, above, reading)
    needed = max((position + 1 for position, name in enumerate(names) if name), default=1) if names else width
    shape, every_row = _Shape(separator, skipped, width, needed), reading.every_row
    cells = (len(data) > _SMALL and _split_with_arrow(data, shape, every_row)) or _split(
        data, shape, every_row
    )
    if not len(cells.lines):
        raise (
            single_line()
            if _is_one_line(data)
            else InvalidData("The CSV has a header, but no rows below it.")
        )
    table = Table.from_rows(cells.rows, names) if cells.rows else Table.from_columns(cells.columns, names)
    table = without_filler(table)
    table.format, table.lines = "csv", cells.lines
    table.warnings = warnings + empty_rows_warning(cells.blank_lines, int(cells.lines[-1]))
    table.notation = notation_shown(table, separator)
    return table


def _sample(data: bytes, above: int, reading: Reading) -> tuple[str, Sample]:
    """The separator, and the first rows below some lines."""
    options, inherited = reading.options, reading.inherited
    lines = list(islice(_lines(data), above, above + SAMPLE_LINES))
    headless = (inherited.header if options.header is None else options.header) is False
    _check_lines(lines, _is_one_line(data), needs_header=not headless and reading.expected is not None)
    separator = SEPARATORS.get(options.separator or "") or _choose_separator(lines, inherited.separator)
    return separator, [(above + line, row) for line, row in _first_rows(lines, separator)]


def _is_one_line(data: bytes) -> bool:
    return bool(data) and b"\n" not in data and b"\r" not in data


def _split_lines(lines: Iterator[str], separator: str) -> "Reader":
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)


def _first_rows(lines: Sequence[str], separator: str) -> Sample:
    """The rows that are not blank, each with the number of lines up to its end, as far as they parse."""
    rows: Sample = []
    reader = _split_lines(iter(lines), separator)
    with suppress(csv.Error):
        for row in reader:
            if not is_blank(row):
                rows.append((reader.line_num, row))
    return rows


def _choose_separator(lines: Sequence[str], inherited: str | None) -> str:
    """The one that cuts most rows alike. The last fit's wins a tie; a comma, common in cells, loses."""

    def regularity(separator: str) -> int:
        widths = Counter(len(row) for _, row in _first_rows(lines, separator))
        regular = max((count for width, count in widths.items() if width > 1), default=0)
        return regular if regular >= widths[1] / 2 else 0

    text = "".join(lines)
    last = SEPARATORS.get(inherited or "", "")
    if last == " " and re.search(r"[,;|] ", text):  # These blanks only follow another separator.
        last = ""
    present = [separator for separator in dict.fromkeys(f"{last}\t;|,") if separator in text]
    if present in ([], [","]):
        return ","
    scores = {separator: regularity(separator) for separator in present}
    return max(scores, key=scores.__getitem__) if any(scores.values()) else ","


def _check_lines(lines: list[str], one_line: bool, needs_header: bool) -> None:
    """Refuse what cannot be a table before paying to split it."""
    marks = max((max(map(line.count, ",;\t|")) for line in lines if len(line) > _SMALL), default=0)
    if one_line and (needs_header or marks >= MAX_COLUMNS):
        raise single_line()
    if marks > 10 * MAX_COLUMNS:  # Too many, even if most of them are inside quotes.
        check_size(0, marks)


def single_line() -> InvalidData:
    return InvalidData(
        "The CSV is a single line.", "`curl -d` strips line ends: send the file with --data-binary @FILE."
    )


def _refuse_other_files(data: bytes) -> None:
    if _OTHER_FILE.match(data):
        raise UnreadableBody(
            "This is an archive, a web page, a Parquet or Arrow file or a form upload, not CSV text. "
            "Save the table as CSV.",
            "Send the file itself; for gzip, add Content-Encoding: gzip.",
        )
    if data.count(b"\0", 0, 40) > 4:
        raise UnreadableBody(
            "This is not CSV text. If it is UTF-16 without a byte-order mark, choose `encoding=utf-16-le`."
        )


def _lines(data: bytes) -> Iterator[str]:
    return io.TextIOWrapper(io.BytesIO(data), "utf-8", newline="")


def _split(data: bytes, shape: _Shape, every_row: bool) -> _Cells:
    reader = _split_lines(islice(_lines(data), shape.skipped, None), shape.separator)
    rows: list[Row] = []
    batches: list[list[pa.Array]] = []
    lines, blank_lines, line, most = [], [], shape.skipped + 1, most_cells(len(data))
    try:
        for row in reader:
            # In a table of one column, "" marks a missing value, which an empty line need not be.
            if not is_blank(row) or (shape.width == 1 and row == [""]):
                rows.append(row if len(row) == shape.width else _fitted(row, shape, line))
                lines.append(line)
            elif every_row and (len(row) > 1 or shape.width == 1):
                rows.append([""] * shape.width)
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
    if len(row) < shape.needed or not is_blank(row[shape.width :]):
        raise InvalidData(
            f"The CSV row on line {line}, which starts with {quote(row[0], 30)}, has "
            f"{counted(len(row), 'column')}, but the table has {shape.needed:,}. Give it a cell for each, "
            f"with quotes around any that holds {shape.separator!r}; or set `separator` or `skip_rows`."
        )
    return row[: shape.width] + [""] * (shape.width - len(row))


def _split_with_arrow(data: bytes, shape: _Shape, every_row: bool) -> _Cells | None:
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
        blank = blank[pc.equal(pc.utf8_trim(cells, FILLER), "").fill_null(True).to_numpy()]
        if not len(blank):
            break
    if every_row and len(blank):
        return None  # Arrow cannot tell a row of bare separators from an empty line, which is no row.
    kept = np.delete(np.arange(len(table)), blank)
    if len(blank):
        table = table[: len(kept)] if blank[0] == len(kept) else table.take(kept)
    return _Cells(None, table.columns, kept + shape.skipped + 1, (blank + shape.skipped + 1).tolist())
