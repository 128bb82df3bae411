"""How large a body's table can be, without reading it."""

from typing import NamedTuple

from ..payload import Payload
from .arrow import stated_size


class Size(NamedTuple):
    rows: int
    cells: int


def size_bound(payload: Payload) -> Size | None:
    """At least the rows, and the cells that are written out. None where only reading can tell."""
    body, format = payload.body, payload.format
    if format == "workbook":
        return None
    if format in ("parquet", "arrow"):
        found = stated_size(body, format)
        return found and Size(found[0], found[0] * found[1])
    line_ends = 0 if format == "json" else body.count(b"\n") + body.count(b"\r")
    return Size(1 + (body.count(b",") if format == "json" else line_ends), len(body))
