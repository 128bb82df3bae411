"""Workbooks: xlsx, xlsm, xlsb, xls and ods. `sheet_process` unpacks a sheet, and this finds its table."""

import subprocess
import sys
import zipfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from io import BytesIO
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from ...errors import InvalidData, TooLarge, UnreadableBody, quote
from ..allowance import require
from ..columns import Column, join, pack
from ..options import Reading
from ..spelling import listing
from ..table import Table, check_size
from .cleanup import empty_rows_warning, without_filler
from .decimal_mark import notation_shown
from .layout import SAMPLE_LINES, Sample, as_text, find_start, is_blank, lines_above

_SCRIPT = Path(__file__).with_name("sheet_process.py")
_BASE_MEMORY = 192 * 2**20
_BATCH_CELLS = 2**17
_EMPTY_ROW = b"[null,]\n"  # All the bytes that one holds.


@dataclass
class Sheet(Table):
    name: str = ""
    all_names: Sequence[str] = ()  # Of its workbook's sheets.


def read_workbook(body: bytes, reading: Reading) -> Table:
    wanted = reading.options.sheet or reading.inherited.sheet
    about, lines = _unpack(body, wanted, reading)
    sheets, sheet = about["sheets"], about["sheet"]
    if sheet is None:
        role = "`sheet`" if reading.options.sheet else "the last fit's `sheet`"
        raise InvalidData(
            f"The workbook has no sheet {quote(wanted)}, which {role} names. It has {listing(sheets, 20)}."
            if wanted
            else "The workbook has no sheet of cells."
        )
    above = lines_above(reading, lambda count: _sample(lines, count))
    if not (sample := _sample(lines, above or 0)):
        raise InvalidData(f"The sheet {quote(sheet)} has no rows. Check `sheet` and `skip_rows`.")
    names, width, skipped, warnings = find_start(sample, above, reading)
    numbers = np.arange(skipped, len(lines)) + 1
    empty = np.array([not line.strip(_EMPTY_ROW) for line in lines[skipped:]], bool) & (not reading.every_row)
    if empty.all():
        raise InvalidData(f"The sheet {quote(sheet)} has a header, but no rows below it.")
    table = without_filler(
        Sheet.from_columns(_columns([lines[n - 1] for n in numbers[~empty]], width), names)
    )
    table.format, table.lines, table.all_names, table.name = "workbook", numbers[~empty], sheets, sheet
    table.warnings = warnings + empty_rows_warning(numbers[empty].tolist(), int(table.lines[-1]))
    if len(sheets) > 1 and not wanted:
        table.warnings.insert(
            0, f"Read the sheet {quote(sheet)} of {listing(sheets)}. For another, give `sheet`."
        )
    table.notation = notation_shown(table)
    return table


def _unpack(body: bytes, sheet: str | None, reading: Reading) -> tuple[dict[str, Any], list[bytes]]:
    """What `sheet_process` says about the workbook, and the sheet's rows in JSON."""
    cells, memory = min(2**22 + 20 * len(body), 2**26), _memory_for(body)
    require(other_bytes=memory)
    request = {
        "sheet": sheet,
        "inherited": not reading.options.sheet,
        "expected": list(reading.expected or ()),
        "cells": cells,
        "bytes": memory,
        "seconds": 10 + len(body) // 2**18,
    }
    done = subprocess.run(
        [sys.executable, "-P", _SCRIPT],  # With -P, this folder's json.py cannot hide Python's own.
        input=orjson.dumps(request, option=orjson.OPT_APPEND_NEWLINE) + body,
        capture_output=True,
        check=False,
    )
    reason = done.stderr.decode(errors="replace").strip().rpartition("\n")[2][:120].rstrip(". ")
    if done.returncode < 0 or b"MemoryError" in done.stderr or "limit" in reason.lower():
        raise TooLarge(
            f"The workbook unpacks past the limits for a file of this size: {cells:,} cells up to a sheet's "
            f"last one, and {memory // 2**20:,} MiB. Delete any cells far from the table, or send it as CSV "
            "or Parquet."
        )
    if done.returncode:
        raise UnreadableBody(
            f"This is not a readable workbook ({reason}). Send the whole xlsx, xlsm, xlsb, xls or ods "
            "file, without a password.",
            "With curl, use --data-binary.",
        )
    about, *lines = BytesIO(done.stdout)
    return orjson.loads(about), lines


def _memory_for(body: bytes) -> int:
    """What calamine may take, judged by the sizes that the file states. XML spends more bytes on a cell."""
    parts = [("", len(body))]
    with (
        suppress(zipfile.BadZipFile, NotImplementedError, ValueError),
        zipfile.ZipFile(BytesIO(body)) as archive,
    ):
        parts = [(part.filename, part.file_size) for part in archive.infolist()]
    unzipped, most = sum(size for _, size in parts), min(2**27 + 200 * len(body), 2**31)
    if unzipped > most:
        raise TooLarge(
            f"The workbook unpacks to {unzipped:,} bytes; the limit for a file of this size is {most:,}. "
            "Send the table as CSV or Parquet."
        )
    return min(_BASE_MEMORY + sum(size * (5 if name.endswith(".xml") else 24) for name, size in parts), 2**32)


def _sample(lines: Sequence[bytes], above: int) -> Sample:
    filled = (
        (number, line) for number, line in enumerate(lines[above:], above + 1) if line.strip(_EMPTY_ROW)
    )
    rows = [(number, list(map(as_text, orjson.loads(line)))) for number, line in islice(filled, SAMPLE_LINES)]
    return [(number, row) for number, row in rows if not is_blank(row)]


def _columns(lines: Sequence[bytes], width: int) -> list[Column]:
    check_size(len(lines), width)
    step = _BATCH_CELLS // width + 64
    batches = (map(orjson.loads, lines[start : start + step]) for start in range(0, len(lines), step))
    pieces = [list(map(pack, zip(*rows, strict=True))) for rows in batches]
    return [_as_typed(join(parts)) for parts in zip(*pieces, strict=True)]


def _as_typed(column: Column) -> Column:
    """A sheet makes a number of whatever looks like one. Among text, as in 1, 2, 3+, it was typed as text.

    Fractions stay numbers, since as text they would depend on the decimal mark.
    """
    if not isinstance(column, list) or str not in set(map(type, column)):
        return column
    return pack([cell if isinstance(cell, float) and cell % 1 else as_text(cell) or None for cell in column])
