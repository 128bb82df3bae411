"""The decimal mark that a file keeps to, which tells how to read its 1.234 and 1,234. Every row has a say."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .. import amounts
from ..columns import Column, is_text
from ..numbers import UNDECIDED, Notation
from ..spelling import means_missing
from ..table import Table
from .layout import columns_as_sent

_TWO_READINGS = r"^[^0-9]*[1-9][0-9]{0,2}[.,][0-9]{3}[^0-9]*$"
_NO_QUANTITY = re.compile(r"\s*(?:0\d|\d\d?\.(?:19|20)\d\d\s*$)")  # A code or a month, such as 08.2022.
_HEAD = 16  # Cells that say whether a column holds quantities.
_MOST_WITNESSES = 200


def notation_shown(table: Table, separator: str = "") -> Notation | None:
    """None if no column shows a mark."""
    shown = marks_shown(table)
    if separator == "," and "," in shown:  # Only a file of mixed origin quotes its decimal commas.
        return None if "." in shown else Notation(".,")
    if len(shown) > 1:
        return UNDECIDED  # Neither reading can be trusted, so the user is asked.
    return Notation.of(*shown) if shown else None


def marks_shown(table: Table) -> set[str]:
    """The decimal marks of the cells that have only one reading, in columns of numbers or amounts."""
    shown: set[str] = set()
    for column in columns_as_sent(table):
        # Once a point is shown, a column has news only if it holds a comma.
        if len(shown) < 2 and _holds(column, "," if "." in shown else ".,"):
            shown |= _vote(column)
    return shown


def _holds(column: Column, marks: str) -> bool:
    """Whether its text may hold one of the marks, at the speed of a search for a byte."""
    if isinstance(column, pa.ChunkedArray):
        chunks = [getattr(chunk, "dictionary", chunk) for chunk in column.chunks]
        texts = (c.buffers()[2] for c in chunks if c.type in (pa.string(), pa.large_string()))
        return any(mark in data for data in map(bytes, filter(None, texts)) for mark in marks.encode())
    cells = () if isinstance(column, np.ndarray) else column
    return any(map("".join([cell for cell in cells if type(cell) is str]).__contains__, marks))


def _vote(column: Column) -> set[str]:
    if isinstance(column, pa.ChunkedArray):
        if not is_text(column):
            column = pa.chunked_array([chunk.dictionary for chunk in column.chunks])
        filled = column.drop_null() if column.null_count else column
        head, rest = filled[:_HEAD].to_pylist(), _witnesses(column)
    else:
        texts = list(dict.fromkeys(cell for cell in column if type(cell) is str))
        head, rest = texts[:_HEAD], iter(texts[_HEAD:])
    if not _are_quantities([cell for cell in head if not means_missing(cell)]):
        return set()
    found = (amounts.readings(cell) for cell in chain(head, rest) if not _NO_QUANTITY.match(cell))
    return next((set(marks) for marks in found if len(marks) == 1), set())


def _are_quantities(cells: Sequence[str]) -> bool:
    """Mostly, since a header or a total's label may stand among them."""
    return 3 * sum(bool(amounts.readings(c)) and not _NO_QUANTITY.match(c) for c in cells) >= 2 * len(cells)


def _witnesses(column: pa.ChunkedArray) -> Iterator[str]:
    """The cells that may show the mark. They are sought only if the first rows do not."""
    marked = column.filter(pc.match_substring_regex(column, r"[0-9][.,]|[.,][0-9]"))
    clear = marked.filter(pc.invert(pc.match_substring_regex(marked, _TWO_READINGS)))
    yield from clear.unique()[:_MOST_WITNESSES].to_pylist()
