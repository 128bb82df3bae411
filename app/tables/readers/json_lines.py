"""JSON Lines: a record, or a row of cells, on each line."""

from contextlib import suppress

import numpy as np

from ...errors import InvalidData, UnreadableBody
from ..table import Table
from .json import parse_json, read_json, to_table


def read_json_lines(data: bytes) -> Table:
    """`data` is UTF-8. Its lines are read as the items of one JSON list, for that reader's speed."""
    lines = data.splitlines()
    numbers = [number for number, line in enumerate(lines, 1) if line and not line.isspace()]
    if not numbers:
        raise InvalidData('The table has no rows. Write a record on each line, as in {"a": 1}.')
    items = [lines[number - 1] for number in numbers]
    items[0] = b'{"X":[' + items[0]
    items[-1] += b"]}"
    text = b",".join(items)
    del lines, items
    with suppress(UnreadableBody):
        members = read_json(text)
        table = to_table(members["X"], len(data))
        if len(members) == 1 and table.n_rows == len(numbers):
            table.format, table.lines = "jsonl", np.array(numbers)
            return table
    raise _first_fault(data)


def _first_fault(data: bytes) -> UnreadableBody:
    advice = "JSON Lines has one whole record on each line, with no comma after it."
    for number, line in enumerate(data.splitlines(), 1):
        try:
            parse_json(line.strip() or b"{}")
        except ValueError as error:
            reason = str(error).partition(" at line")[0]
            return UnreadableBody(f"Line {number} is not valid JSON ({reason}). {advice}")
    return UnreadableBody(f"The JSON is nested too deeply. {advice}")
