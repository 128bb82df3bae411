"""From a body in any format but JSON, which holds a whole request, to its table."""

import pyarrow as pa

from ...errors import InvalidRequest, quote
from ..allowance import require
from ..columns import Column, is_typed
from ..options import NO_OPTIONS, FileOptions, Reading
from ..payload import Format, Payload
from ..table import Table
from .arrow import read_arrow
from .csv import read_csv
from .json_lines import read_json_lines
from .workbook import read_workbook

_FORMATS_OF: dict[str, tuple[Format, ...]] = {
    "header": ("csv", "workbook"),
    "skip_rows": ("csv", "workbook"),
    "separator": ("csv",),
    "encoding": ("csv", "json", "jsonl"),
    "sheet": ("workbook",),
}
_NAMES = {"csv": "CSV", "workbook": "workbooks", "json": "JSON", "jsonl": "JSON Lines"}


def check_options(options: FileOptions, format: Format) -> None:
    """An option for another format suggests that the body has the wrong label."""
    for name, value in () if options is NO_OPTIONS else options:
        if value not in (None, "") and format not in _FORMATS_OF[name]:
            raise InvalidRequest(
                f"The option {quote(name)} is for {' or '.join(_NAMES[each] for each in _FORMATS_OF[name])}. "
                "Leave it out, or check the body's Content-Type."
            )


def read_file(payload: Payload, reading: Reading) -> Table:
    format = payload.format
    if format == "workbook":
        return read_workbook(payload.body, reading)
    if format in ("parquet", "arrow"):
        table = read_arrow(payload.view(), format)
        require(table.n_rows, text_bytes=sum(map(_text_bytes, table.packed or ())))
        return table
    text, warnings = payload.decode(reading.options.encoding, reading.inherited.encoding)
    table = read_csv(text, reading) if format == "csv" else read_json_lines(text)
    table.warnings[:0] = warnings
    return table


def _text_bytes(column: Column) -> int:
    return column.nbytes if isinstance(column, pa.ChunkedArray) and not is_typed(column) else 0
