"""Derived columns: numbers that a model works out from its input columns, for its trees to split on.

Those that need no target, such as the parts of a date, come with the data set. Those that learn from the
target are fitted inside each fold. Either way the ensemble keeps them, and credits them to their sources.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, fields
from itertools import groupby
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ..dtypes import Floats
from ..graph import Graph
from ..inputs import NO_TEXTS, Texts

Fill = Callable[[Floats, Texts, int], None]  # Writes outputs into a matrix of features, from a column on.

KINDS: dict[str, type["Derived"]] = {}


@dataclass(frozen=True, eq=False)
class Derived(ABC):
    """A subclass names its `kind`, and keeps what it has learnt in fields that are arrays."""

    kind: ClassVar[str]
    reads_text: ClassVar[bool] = False  # Whether its sources must be text columns.
    columns: tuple[int, ...]  # Its sources, which are input columns.

    def __init_subclass__(cls) -> None:
        if hasattr(cls, "kind"):
            KINDS[cls.kind] = cls

    @property
    @abstractmethod
    def width(self) -> int:
        """The number of columns that it adds."""

    @abstractmethod
    def compute(self, X: Floats, texts: Texts) -> Floats:
        """Its values (rows, width) for the input columns X and their texts."""

    @abstractmethod
    def export(self, graph: Graph, values: Mapping[int, str], names: Sequence[str]) -> str:
        """`compute` in ONNX, given its sources' values in the graph and each column's name for users."""

    @abstractmethod
    def is_valid(self) -> bool:
        """Whether arrays that came from a file are safe to compute with."""

    def shares(self) -> Floats:
        """How each output's credit is divided among the sources: (width, sources)."""
        return np.full((self.width, len(self.columns)), 1 / len(self.columns))

    def row_shares(self, X: Floats) -> Floats:
        """`shares`, with an axis for the rows of X before the others if they differ from row to row."""
        return self.shares()

    @property
    def identity(self) -> Hashable:
        """When folds are blended, their derived columns of equal identity are `merged` into one."""
        return id(self)

    @classmethod
    def merged(cls, versions: Sequence[Self]) -> Self:
        return versions[0]

    @classmethod
    def filler(cls, run: Sequence[Self]) -> Fill:
        """Compute several of this kind in turn. A kind that comes in hundreds can do that in one call."""

        def fill(features: Floats, texts: Texts, at: int) -> None:
            for each in run:
                features[:, at : at + each.width] = each.compute(features, texts)
                at += each.width

        return fill

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        return {name: np.asarray(getattr(self, name)) for name in ("kind", *(f.name for f in fields(self)))}

    @staticmethod
    def from_arrays(arrays: Mapping[str, NDArray[Any]], suffix: str) -> "Derived":
        kind = KINDS[arrays[f"kind{suffix}"].item()]
        columns, *learnt = (arrays[f"{field.name}{suffix}"] for field in fields(kind))
        return kind(tuple(map(int, columns)), *learnt)


class Fitted(NamedTuple):
    """A derived column that has learnt from a fold's targets."""

    derived: Derived
    features: Floats  # (rows, width) for the fold's rows. No training row's own target is in its values.


class Expander:
    """Appends derived columns to the input columns, which gives the features that trees split on."""

    def __init__(self, n_columns: int, derived: Sequence[Derived]) -> None:
        self.n_features = n_columns
        self._runs: list[tuple[Fill, int]] = []
        for _, group in groupby(derived, type):
            run = list(group)
            self._runs.append((run[0].filler(run), self.n_features))
            self.n_features += sum(each.width for each in run)

    def __call__(self, X: Floats, texts: Texts = NO_TEXTS) -> Floats:
        return self.copy(X, texts) if self._runs else X

    def copy(self, X: Floats, texts: Texts, order: Literal["C", "F"] = "C") -> Floats:
        """The features in a new matrix, even if they are only the columns of X."""
        features = np.empty((len(X), self.n_features), order=order)
        features[:, : X.shape[1]] = X
        for fill, at in self._runs:
            fill(features, texts, at)
        return features
