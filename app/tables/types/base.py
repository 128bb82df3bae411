"""What every column type is: it recognises its cells at a fit, and reads them the same way ever after."""

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np

from ...core.dtypes import Floats
from ...core.features import Derived
from ...core.graph import Graph
from .. import amounts
from ..columns import Cell, Column, Distinct, distinct, is_text
from ..spelling import category_texts, filled, means_missing
from ..table import Table

_WORD = re.compile(r"(?i)(?!.*inf|.*nan)\D*[a-z]")


@dataclass
class Untyped:
    """A column of a training table, while the types look at it."""

    name: str
    column: Column
    table: Table
    warnings: list[str]
    declared: str | None = None  # As in `Table.declared`.
    check_cells: Callable[[int], None] = lambda _: None  # It raises if so many would take too long to read.

    @cached_property
    def distinct(self) -> Distinct:
        cells = distinct(self.column)
        self.check_cells(len(cells.cells))
        return cells

    @cached_property
    def starts_with_word(self) -> bool:
        """A short cut for `from_array`: the first cell is no number, amount or ISO date, nor a marker."""
        first = self.column[0].as_py() if is_text(self.column) else None
        return bool(first and _WORD.match(first) and not means_missing(first) and not amounts.readings(first))

    @cached_property
    def filled(self) -> list[int]:
        """The positions of the distinct cells that do not mean "no value"."""
        return filled(self.distinct)

    @cached_property
    def texts(self) -> list[str | None]:
        """Each distinct cell as a category."""
        return category_texts(self.distinct)


class Typed(NamedTuple):
    feature: "Feature"
    values: Floats  # The training table's column, as the core takes it.


TYPES: dict[str, type["Feature"]] = {}


@dataclass(frozen=True)
class Feature(ABC):
    """One column of a model. Defining a subclass adds a type, and its fields are stored with the model."""

    kind: ClassVar[str]  # Its name in a model file.
    type: ClassVar[str]  # Its name in a description.
    noun: ClassVar[str] = ""  # What messages call a cell that `reads` accepts.
    is_inferred: ClassVar[bool] = True  # Whether it is asked to claim columns by their cells.
    name: str
    missing: tuple[str, ...] = field(default=(), kw_only=True)  # Cells that are blanked before `read`.

    def __init_subclass__(cls) -> None:
        cls.kind = cls.__dict__.get("kind", cls.type)
        TYPES[cls.kind] = cls

    @classmethod
    def from_array(cls, untyped: Untyped) -> Typed | None:
        """Claim a column at array speed. Every type is asked this before any is asked `from_cells`."""
        return None

    @classmethod
    def from_cells(cls, untyped: Untyped) -> Typed | None:
        """Claim a column by its distinct cells."""
        return None

    @classmethod
    def from_leftovers(cls, untyped: Untyped) -> Typed | None:
        """Claim a column that would otherwise be categorical."""
        return None

    @classmethod
    def fit(cls, untyped: Untyped) -> Typed:
        """Take a column that the request says is of this type. Only types with such an option need it."""
        raise NotImplementedError

    @staticmethod
    def reads(cell: Cell) -> bool:
        """Whether a cell is of this type. A few others among many such are reported as mistakes."""
        return False

    @abstractmethod
    def read(self, column: Column, table: Table, warnings: list[str]) -> Floats:
        """A later table's column, as the core takes it."""

    def less(self, missing: tuple[str, ...], values: Floats) -> Floats:
        """Values that `read` gave, without those that these markers stand for in another spelling."""
        return values

    def read_cell(self, cell: Cell) -> float:
        """A short cut for requests of a few rows. It raises ValueError to leave a cell to `read`."""
        if cell is not None:
            raise ValueError(cell)
        return math.nan

    @property
    def n_levels(self) -> int:
        """The number of codes that `read` gives, or 0 if it gives numbers."""
        return 0

    @property
    def nbytes(self) -> int:
        """Roughly what it takes in memory."""
        return 500

    def derive(self, column: int, values: Floats) -> Sequence[Derived]:
        """Further columns for the trees to split on, given this one's position and training values."""
        return ()

    def describe(self) -> dict[str, Any]:
        described = {"name": self.name, "type": self.type, "categories": None}
        return described | ({"missing": list(self.missing)} if self.missing else {})

    def show(self, value: float) -> str | float:
        """A value that `read` gave, in a spelling that has only one reading."""
        return value if math.isfinite(value) else str(value)

    def export(self, graph: Graph) -> str:
        """Declare its ONNX input, and return the value that `read` would give for it."""
        return graph.input(self.name, np.float64)
