"""The periods of pandas, which Arrow holds as a count of days, weeks, months or the like since 1970."""

import re

import numpy as np
import pyarrow as pa

_FREQUENCY = re.compile(rb'"freq":\s*"\d*([A-Za-z]+)(?:-([A-Z]{3}))?"')
_MONTHS = ["JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC"]
_WEEKDAYS = ["SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT"]
_MONTHS_IN = {"Y": 12, "A": 12, "Q": 3, "M": 1}
_UNITS = {"D": "D", "h": "h", "H": "h", "min": "m", "T": "m", "s": "s", "S": "s", "ms": "ms", "us": "us"}


def period_starts(column: pa.ChunkedArray, details: bytes) -> pa.ChunkedArray:
    """The moment at which each begins. Those of a rare frequency stay numbers."""
    if column.type != pa.int64() or not (found := _FREQUENCY.search(details)):
        return column
    name, end = (part.decode() for part in found.groups(b""))  # A week or a year is named by where it ends.
    counts = column.fill_null(0).to_numpy()
    if name in _MONTHS_IN:
        counts, unit = counts * _MONTHS_IN[name] + _MONTHS.index(end or "DEC") - 11, "M"
    elif name == "W":
        counts, unit = counts * 7 + _WEEKDAYS.index(end or "SUN") - 10, "D"
    elif not (unit := _UNITS.get(name, "")):
        return column
    starts: np.ndarray = counts.astype(f"datetime64[{unit}]").astype("datetime64[us]")
    return pa.chunked_array([pa.array(starts, mask=column.is_null().to_numpy())])
