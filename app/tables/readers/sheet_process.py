"""A script that unpacks one sheet of a workbook, in a process of its own.

Calamine lays a sheet out in full, so a tiny file with one far-away cell asks for more memory than there is,
and that ends the process. A cap on this process's memory stops every such file, of any format, at once.

Its input is a line of JSON with the request, and then the workbook. Its output is a line of JSON about the
sheet, and one for each row. It imports nothing of boostd's, so that it starts quickly.
"""

import resource
import sys
from collections.abc import Iterator
from contextlib import suppress
from datetime import timedelta
from io import BytesIO
from itertools import islice
from tempfile import NamedTemporaryFile
from typing import Any

import orjson
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    MergedCellsNotSupported,
    SheetTypeEnum,
    SheetVisibleEnum,
)

_TOP_ROWS = 50


def _write(value: object) -> None:
    text = orjson.dumps(value, timedelta.total_seconds, orjson.OPT_APPEND_NEWLINE)  # Dates go as ISO text.
    sys.stdout.buffer.write(text)


def _open(body: bytes) -> CalamineWorkbook:
    try:
        return CalamineWorkbook.from_filelike(BytesIO(body))
    except CalamineError:
        if b"opendocument.spreadsheet" not in body[:100]:
            raise
    # An ods file is unpacked as it is opened, but calamine says what stopped it only if told the format.
    with NamedTemporaryFile(suffix=".ods") as file:
        file.write(body)
        file.flush()
        return CalamineWorkbook.from_path(file.name)


def _load(book: CalamineWorkbook, name: str, most_cells: int) -> CalamineSheet:
    try:
        sheet = book.get_sheet_by_name(name, load_merged_cells=True)
    except MergedCellsNotSupported:
        sheet = book.get_sheet_by_name(name, load_merged_cells=False)
    if sheet.end and (sheet.end[0] + 1) * sheet.width > most_cells:
        raise MemoryError
    return sheet


def _rows(sheet: CalamineSheet) -> Iterator[list[Any]]:
    """From the sheet's first line, with None for empty cells and errors."""
    return sheet.iter_rows(empty_as_none=True) if sheet.height else iter(())


def _merged_down(sheet: CalamineSheet) -> Iterator[list[Any]]:
    """A cell that is merged with those below it stands in each of their rows."""
    starts: dict[int, list[tuple[int, int]]] = {}
    with suppress(CalamineError):
        for (top, left), (bottom, _) in sheet.merged_cell_ranges:
            if sheet.start and bottom > top and 0 <= left - sheet.start[1] < sheet.width:
                starts.setdefault(top, []).append((left - sheet.start[1], bottom))
    spans: list[tuple[int, int, Any]] = []
    for index, row in enumerate(_rows(sheet)):
        spans = [span for span in spans if index <= span[1]]
        for column, _, cell in spans:
            row[column] = cell
        spans += [(column, bottom, row[column]) for column, bottom in starts.get(index, ())]
        yield row


def _promise(sheet: CalamineSheet, expected: set[str]) -> tuple[bool, bool, bool]:
    """Whether it has a table with an expected name; any table; anything at all."""
    filled = ([cell for cell in row if cell is not None] for row in _rows(sheet))
    top = list(islice(filter(None, filled), _TOP_ROWS))
    is_table = sum(len(row) > 1 for row in top) > 1
    names = {cell.strip().casefold() for row in top for cell in row if isinstance(cell, str)}
    is_named = len(top) > 1 and expected <= names
    return is_named and (is_table or sheet.width == len(expected) == 1), is_table, bool(top)


def _choose(book: CalamineWorkbook, names: list[str], request: dict[str, Any]) -> CalamineSheet | None:
    if wanted := request["sheet"]:
        by_name = {str(k): name for k, name in enumerate(names)}
        by_name |= {spell(name): name for spell in (lambda n: n.strip().casefold(), str) for name in names}
        if name := by_name.get(wanted) or by_name.get(wanted.strip().casefold()):
            return _load(book, name, request["cells"])
        if not request["inherited"] or len(names) > 1:
            return None
    hidden = {about.name for about in book.sheets_metadata if about.visible != SheetVisibleEnum.Visible}
    expected = {name.casefold() for name in request["expected"]}
    best, most = None, None
    for name in [name for name in names if name not in hidden] or names:
        sheet = _load(book, name, request["cells"])
        promise = _promise(sheet, expected)
        if most is None or promise > most:
            best, most = sheet, promise
        if promise[0]:
            break
    return best


def _unpack(request: dict[str, Any], body: bytes) -> None:
    book = _open(body)
    names = [about.name for about in book.sheets_metadata if about.typ == SheetTypeEnum.WorkSheet]
    sheet = _choose(book, names, request)
    _write({"sheets": names, "sheet": sheet and sheet.name})
    for row in _merged_down(sheet) if sheet else ():
        _write(row)


def main() -> None:
    request = orjson.loads(sys.stdin.buffer.readline())
    limits = {resource.RLIMIT_DATA: request["bytes"], resource.RLIMIT_CPU: request["seconds"]}
    for kind, most in (limits | {resource.RLIMIT_CORE: 0}).items():
        with suppress(ValueError):  # The limit is lower already, or this system has none.
            resource.setrlimit(kind, (most, most))
    try:
        _unpack(request, sys.stdin.buffer.read())
    except CalamineError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
