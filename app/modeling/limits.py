"""Keeping a fit within its memory and its `time_budget`, or refusing it before the work is done."""

import time
from dataclasses import dataclass, field

import numpy as np

from ..core.dataset import Dataset, outputs_for
from ..core.features.bin_mapper import MAX_DIRECT_LEVELS
from ..core.memory import memory_needed
from ..core.params import Params
from ..errors import InvalidParams, TooLarge

# Seconds of one core for the work that no budget can shorten. They err on the slow side.
_PER_DISTINCT_CELL = 6e-6  # Finding a column's type, where that takes Python.
_PER_COLUMN, _PER_CELL = 3e-4, 4e-8  # Looking for leaks and binning.
_PER_SCORE = 1.2e-7  # For each row and output: the first gradients, and the metrics.
_PER_ROUND = 1.5e-9  # For each cell and output.
_PER_ENCODED, _PER_TERM = 1.5e-7, 1.5e-7  # For each output of a target statistic; for each term of a text.
_LEEWAY = 2.0  # Seconds. No fit is refused for needing less, however small its budget.
_EXTRAS_UNTIL = 1.25  # Of the budget. Whatever a model can do without must be done by then.


@dataclass
class Limits:
    memory: int | None
    copies: int = 1  # Of the matrix, that the work holds at once.
    time_budget: float | None = None
    started: float = field(default_factory=time.monotonic)

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self.started

    @property
    def spare_seconds(self) -> float:
        """For extras, such as the linear baseline."""
        return max(_LEEWAY, _EXTRAS_UNTIL * (self.time_budget or np.inf)) - self.elapsed

    def check_shape(self, n_rows: int, n_columns: int, n_classes: int, params: Params) -> None:
        """Before the columns have types."""
        self._require_memory(n_rows, n_columns, n_classes, params)
        self._require_seconds(_seconds(n_rows, n_columns, outputs_for(n_classes)))

    def check_cells(self, n_distinct: int) -> None:
        """Before a column's distinct cells are read one by one."""
        self._require_seconds(n_distinct * _PER_DISTINCT_CELL)

    def check_data(self, data: Dataset, params: Params) -> None:
        """With the columns that will be derived: the parts of dates, target statistics and text scores."""
        n_rows, n_outputs = len(data), data.n_outputs
        parts = sum(each.width for each in data.derived)
        encoded = int((data.column_levels > MAX_DIRECT_LEVELS).sum() + len(data.texts)) * (n_outputs + 1)
        n_terms = sum(int(np.diff(each.starts)[each.rows].sum()) for each in data.texts.values())
        # The parts are added to a copy of the matrix, and a vocabulary is made from copies of the terms.
        copied = 8 * n_rows * (data.n_columns * bool(parts) + encoded) + 24 * n_terms
        self._require_memory(n_rows, data.n_columns + parts + encoded, data.n_classes, params, copied)
        derived = n_rows * encoded * _PER_ENCODED + n_terms * min(n_outputs, 16) * _PER_TERM
        self._require_seconds(_seconds(n_rows, data.n_columns + parts, n_outputs) + derived)

    def _require_memory(
        self, n_rows: int, n_columns: int, n_classes: int, params: Params, more: int = 0
    ) -> None:
        needed = (
            self.copies * 8 * n_rows * n_columns + memory_needed(n_rows, n_columns, n_classes, params) + more
        )
        if self.memory is not None and needed > self.memory:
            raise TooLarge(
                f"This fit would need about {needed / 2**20:,.0f} MiB of memory, and "
                f"{self.memory / 2**20:,.0f} MiB are allowed. Send fewer rows or columns, or give the "
                "service more memory."
            )

    def _require_seconds(self, seconds: float) -> None:
        # Time that is already spent is no reason to refuse the little that is left.
        if (
            self.time_budget
            and seconds > _LEEWAY / 10
            and self.elapsed + seconds > max(self.time_budget, _LEEWAY)
        ):
            raise InvalidParams(
                f"`time_budget` is {self.time_budget:g} s, but this table needs at least "
                f"{np.ceil(self.elapsed + seconds):.0f} s before its first round is done. Raise the "
                "budget, or send fewer rows, columns, categories or classes."
            )


def _seconds(n_rows: int, n_columns: int, n_outputs: int) -> float:
    for_each_column = _PER_COLUMN + n_rows * (_PER_CELL + n_outputs * _PER_ROUND)
    return n_columns * for_each_column + n_rows * n_outputs * _PER_SCORE
