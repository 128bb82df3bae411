"""The cycles of the calendar, which trees cannot find in a count of seconds since 1970."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from ..dtypes import Floats, Ints
from ..graph import Graph
from ..inputs import NO_TEXTS, Texts
from ..jit.compiler import kernel
from .derived import Derived

PARTS = ("month", "day", "weekday", "day_of_year", "hour")
DAY = 86400


@dataclass(frozen=True, eq=False)
class CalendarParts(Derived):
    kind = "calendar"
    parts: Ints  # Positions in PARTS.

    @classmethod
    def of(cls, column: int, seconds: Floats) -> Self:
        """The parts that vary among these dates, and do not merely repeat their order."""
        ordered = np.unique(seconds[~np.isnan(seconds)])[:, None]
        steps = np.diff(cls((0,), np.arange(len(PARTS))).compute(ordered), axis=0)
        return cls((column,), np.flatnonzero((steps < 0).any(axis=0)))

    @property
    def width(self) -> int:
        return len(self.parts)

    def compute(self, X: Floats, texts: Texts = NO_TEXTS) -> Floats:
        values = np.empty((len(X), len(self.parts)))
        _fill_parts(X[:, self.columns[0]].copy(), self.parts, values)
        return values

    def export(self, graph: Graph, values: Mapping[int, str], names: Sequence[str]) -> str:
        """ONNX knows no calendar, so each part is an input."""
        inputs = [graph.input(f"{names[self.columns[0]]}.{PARTS[part]}", np.float64) for part in self.parts]
        return graph.op("Concat", *inputs, axis=1)

    def is_valid(self) -> bool:
        parts = self.parts
        is_list = len(self.columns) == parts.ndim == 1 and parts.dtype == np.int64
        return is_list and 0 < len(parts) == len(np.intersect1d(parts, range(len(PARTS))))


@kernel
def _fill_parts(seconds: Floats, parts: Ints, values: Floats) -> None:
    """Write the `parts` of each date to its row of `values`. A missing date has missing parts."""
    for row in range(len(seconds)):
        is_known = abs(seconds[row]) < 1e17
        days = int(np.floor(seconds[row] / DAY)) if is_known else 0
        # The calendar repeats every 400 years. Years that start on 1 March have their leap day last.
        in_era = (days + 719468) % 146097
        year = (in_era - in_era // 1460 + in_era // 36524 - in_era // 146096) // 365
        since_march = in_era - (365 * year + year // 4 - year // 100)
        months = (5 * since_march + 2) // 153
        is_leap = year % 4 == 0 and (year % 100 != 0 or year == 0)
        every = (
            float((months + 2) % 12 + 1),
            float(since_march - (153 * months + 2) // 5 + 1),
            float((days + 3) % 7),  # Monday is 0, and 1970 began on a Thursday.
            float(since_march - 305 if months >= 10 else since_march + 60 + is_leap),
            (seconds[row] - days * DAY) / 3600,
        )
        for index in range(len(parts)):
            values[row, index] = every[parts[index]] if is_known else np.nan
