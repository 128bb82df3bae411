"""Finding the table in a CSV file as people save it: under a title, among empty cells, above a totals row."""

import csv
import math
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np

from ...errors import InvalidData
from .. import dates, numbers
from ..columns import BadCell, Column, distinct
from ..numbers import Notation
from ..spelling import fold, listing, tidy
from ..table import Table

if TYPE_CHECKING:
    from _csv import Reader

Row = Sequence[str]

FILLER = " \t\u00a0,;"  # A spreadsheet that saves a file again pads it with its own separator.
_TOTAL = re.compile(r"\s*(?:grand )?(?:totals?|totale?|totaal|sum|summe|gesamt):?\s*", re.IGNORECASE)
_INDEX_NAME = re.compile(r"Unnamed: 0(\.\d+)?|__index_level_\d+__")


def is_blank(row: Row) -> bool:
    return not any(cell.strip(FILLER) for cell in row)


def split_lines(lines: Iterator[str], separator: str) -> "Reader":
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)


def first_rows(lines: Sequence[str], separator: str) -> list[tuple[int, Row]]:
    """The rows that are not blank, each with the number of lines up to its end, as far as they parse."""
    rows: list[tuple[int, Row]] = []
    reader = split_lines(iter(lines), separator)
    with suppress(csv.Error):
        for row in reader:
            if not is_blank(row):
                rows.append((reader.line_num, row))
    return rows


def choose_separator(lines: Sequence[str]) -> str:
    """The one that cuts most rows alike. A comma loses a tie, since numbers and words hold commas too."""

    def regularity(separator: str) -> int:
        widths = Counter(len(row) for _, row in first_rows(lines, separator))
        regular = max((count for width, count in widths.items() if width > 1), default=0)
        return regular if regular >= widths[1] / 2 else 0

    text = "".join(lines)
    present = [separator for separator in "\t;|," if separator in text]
    if present in ([], [","]):
        return ","
    scores = {separator: regularity(separator) for separator in present}
    return max(scores, key=scores.__getitem__) if any(scores.values()) else ","


def _is_value(cell: str) -> bool:
    return not cell[:1].isalpha() and bool(numbers.readings(cell) or dates.readings(cell))


def first_table_row(rows: Sequence[Row]) -> int:
    """Pass over titles and notes: rows that are narrower than the table, or fill few of its cells."""
    widths = Counter(map(len, rows))
    width = max(widths, key=lambda width: (widths[width], width))
    if len(rows[0]) == width and all(map(column_name, rows[0])):
        return 0
    filled = [[bool(cell.strip(FILLER)) for cell in row] for row in rows]
    used = sum(map(any, zip(*(f for f in filled if len(f) == width), strict=True)))
    broad = [k for k, cells in enumerate(filled) if sum(cells) > used / 2 or (used == 2 and any(cells[1:]))]
    data = next((k for k in broad if len(rows[k]) >= width and any(map(_is_value, rows[k]))), None)
    if data is None:
        return broad[0] if broad else 0
    # Of the rows above the numbers, the header is the fullest. Its first cell may be a nameless index.
    return max((k for k in broad if k < data), key=lambda k: sum(filled[k][1:]), default=data)


def is_header(row: Row, expected: Collection[str] | None) -> bool:
    """Whether a table's first row names its columns, given the names that the request relies on.

    `expected` is None for a model whose columns have no names.
    """
    cells = [tidy(cell) for cell in row]
    names = set(map(fold, cells))
    known = [name for name in expected or () if fold(name) in names]
    if any(not _is_value(name) for name in known) or len(known) == len(expected or ()) > 1:
        return True
    values = [cell for cell in cells if _is_value(cell)]
    if len(values) > 2 and values == list(map(str, range(len(values)))):  # A data frame's own names.
        return True
    if expected is None and values and values != ["0", "1"]:
        return False
    if expected is not None and not values:
        return True
    raise InvalidData(
        f"The first row, {listing(cells, 4)}, could be data or the columns' names. "
        "Add header=false to the query if it is data (columns then go by position, from 0), or header=true."
    )


def notation_shown(rows: Sequence[Row], separator: str) -> Notation | None:
    """The decimal mark that a file keeps to, which tells how to read its 1.234 and 1,234."""
    cells = list(chain.from_iterable(rows))
    with_commas = [cell for cell in cells if "," in cell][:200]
    shown = numbers.marks_shown(map(numbers.readings, with_commas))
    if any(numbers.readings(cell).keys() == {"."} for cell in cells if "." in cell):
        shown.add(".")
    if shown == {","} and separator == ",":  # Only a file of mixed origin quotes its decimal commas.
        return Notation(".,")
    return Notation.of(*shown) if len(shown) == 1 else None


def is_filler(column: Column) -> bool:
    return is_blank([str(cell or "") for cell in distinct(column).cells])


def column_name(cell: str) -> str:
    return cell if cell.strip(FILLER) else ""


def saved_index(names: Sequence[str]) -> tuple[int, ...]:
    """The columns in which pandas or R saved the row labels."""
    return tuple(k for k, name in enumerate(names) if _INDEX_NAME.fullmatch(name) or not (k or name.strip()))


def without_ruler(table: Table, first: Row) -> Table:
    """Leave out a row of dashes that underlines the header."""
    if table.n_rows < 2 or table.width < 3 or any(cell.strip("-= ") for cell in first):
        return table
    table.warnings.append(f"The dashes in {table.place(0)} were left out.")
    return table.take(np.arange(1, table.n_rows))


def without_totals(table: Table, last: Row) -> Table:
    """Leave out a last row that calls itself a total, and is one."""
    label = next((cell for cell in last if cell.strip()), "")
    if table.n_rows < 3 or not _TOTAL.fullmatch(label):
        return table
    for position in range(table.width):
        with suppress(BadCell):
            column = table.column(position)
            values = numbers.read_numbers(column, table.notation or numbers.PLAIN).values
            if values[-1] and math.isclose(np.nansum(values[:-1]), values[-1], rel_tol=1e-3):
                table.warnings.append(f"The totals in {table.place(table.n_rows - 1)} were left out.")
                return table.take(np.arange(table.n_rows - 1))
    return table
