"""A trained model: a starting constant plus a sum of trees, held in flat arrays.

The trees read a float64 matrix of shape (rows, columns). NaN is missing. A categorical column holds
level codes 0, 1, ..., and `UNSEEN` for a level that training never met.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ..errors import InvalidModel
from .dtypes import Floats, Ints
from .features import Derived

UNSEEN = -1
LEAF = -1
NUMERIC = -1

NODE = np.dtype(
    [
        ("value", "<f8"),  # A leaf's output, or a numeric split's threshold: x <= value goes left.
        ("feature", "<i4"),  # LEAF, an input column, or past those a derived column.
        ("left", "<i4"),  # Counted from the tree's root, and after this node. The right child is next.
        ("subset", "<i4"),  # NUMERIC, or the index of the set of levels that go left.
        ("cover", "<f4"),  # The training weight that reached the node; it can be 0.
        ("gain", "<f4"),
        ("missing_left", "u1"),
        ("unseen_left", "u1"),  # The side of a code that is negative or past the end of the subset.
        ("padding", "<u2"),
    ]
)
WHOLE_NODE = np.dtype((np.void, NODE.itemsize))  # NumPy copies records field by field, but these whole.
Nodes = NDArray[np.void]


@dataclass(frozen=True, eq=False)
class Ensemble:
    """Kernels check no bounds, so an ensemble checks itself when it is made."""

    loss: str  # Names the link from raw scores to predictions.
    n_columns: int
    base: Floats  # (outputs,): one for regression and two classes, otherwise one a class.
    nodes: Nodes
    tree_starts: Ints  # (trees + 1,) into `nodes`.
    tree_outputs: Ints  # (trees,): the output that each tree adds to.
    round_starts: Ints  # (rounds + 1,) into the trees.
    subset_starts: Ints = field(default_factory=lambda: np.zeros(1, np.int64))  # Into `subset_words`.
    subset_words: NDArray[np.uint32] = field(default_factory=lambda: np.zeros(0, np.uint32))
    derived: tuple[Derived, ...] = ()  # Their outputs follow the input columns, in this order.
    level: float | None = None  # The loss's, such as its quantile; None for its default.
    exposure: int | None = None  # A column whose logarithm is added to the raw score.
    floor: float | None = None  # Raw scores below it are raised to it.

    def __post_init__(self) -> None:
        _check(self)

    @property
    def n_outputs(self) -> int:
        return len(self.base)

    @property
    def n_rounds(self) -> int:
        return len(self.round_starts) - 1

    @property
    def sources(self) -> list[tuple[int, ...]]:
        """For each feature that a node can name, the columns that it is made from."""
        derived = [each.columns for each in self.derived for _ in range(each.width)]
        return [(column,) for column in range(self.n_columns)] + derived

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self.to_arrays().values())

    def start(self, X: Floats) -> Floats:
        """Raw scores (rows, outputs) before any tree."""
        raw = np.empty((len(X), len(self.base)))
        raw[:] = self.base
        if self.exposure is not None:
            raw[:, 0] += np.log(X[:, self.exposure])
        return raw

    def until(self, n_rounds: int) -> Self:
        """The first rounds alone."""
        if n_rounds >= self.n_rounds:
            return self
        n_trees = self.round_starts[n_rounds]
        return replace(
            self,
            nodes=self.nodes[: self.tree_starts[n_trees]],
            tree_starts=self.tree_starts[: n_trees + 1],
            tree_outputs=self.tree_outputs[:n_trees],
            round_starts=self.round_starts[: n_rounds + 1],
        )

    def floored(self, raw: Floats) -> Floats:
        return raw if self.floor is None else np.maximum(raw, self.floor)

    def importances(self) -> Floats:
        """Each column's share of the total gain; zeros for a model without any."""
        splits = self.nodes[self.nodes["feature"] != LEAF]
        gains = np.bincount(splits["feature"], splits["gain"], len(self.sources)).astype(np.float64)
        shares, at = gains[: self.n_columns], self.n_columns
        for each in self.derived:
            shares[list(each.columns)] += gains[at : at + each.width] @ each.shares()
            at += each.width
        return shares / (shares.sum() or 1.0)

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        """The whole model as plain arrays, none of which needs pickling."""
        parts = {name: getattr(self, name) for name in (*_SCALARS, *_OPTIONAL, *_ARRAYS)}
        arrays = {name: np.asarray(part) for name, part in parts.items() if part is not None}
        for index, each in enumerate(self.derived):
            arrays |= {f"{name}_{index}": array for name, array in each.to_arrays().items()}
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> Self:
        try:
            n_derived = sum(name.startswith("kind_") for name in arrays)
            derived = tuple(Derived.from_arrays(arrays, f"_{index}") for index in range(n_derived))
            parts: dict[str, Any] = {name: kind(arrays[name].item()) for name, kind in _SCALARS.items()}
            parts |= {name: kind(arrays[name].item()) for name, kind in _OPTIONAL.items() if name in arrays}
            parts |= {name: np.require(arrays[name], requirements=["C", "A", "W"]) for name in _ARRAYS}
        except (KeyError, TypeError, ValueError, OverflowError) as error:
            raise InvalidModel("The model is damaged: one of its arrays is absent or malformed.") from error
        return cls(**parts, derived=derived)


_SCALARS = {"loss": str, "n_columns": int}
_OPTIONAL = {"level": float, "exposure": int, "floor": float}
_ARRAYS = {
    "base": np.float64,
    "nodes": NODE,
    "tree_starts": np.int64,
    "tree_outputs": np.int64,
    "round_starts": np.int64,
    "subset_starts": np.int64,
    "subset_words": np.uint32,
}


def _require(holds: object, part: str) -> None:
    if not holds:
        raise InvalidModel(f"The model is damaged: its {part} are not valid.")


def _divides(starts: Ints, total: int) -> bool:
    """Whether `starts` cuts range(total) into runs, none of them empty."""
    return (
        len(starts) > 0 and starts[0] == 0 and starts[-1] == total and bool((starts[:-1] < starts[1:]).all())
    )


def _within(values: NDArray[Any], low: int, high: int | Ints) -> bool:
    return bool(((low <= values) & (values < high)).all())


def _check(model: Ensemble) -> None:
    _require(
        all(getattr(model, n).dtype == t and getattr(model, n).ndim == 1 for n, t in _ARRAYS.items()),
        "arrays",
    )
    _require(model.n_outputs and np.isfinite(model.base).all(), "starting values")
    _require(0 < model.n_columns < 2**24 and 0 <= (model.exposure or 0) < model.n_columns, "settings")
    _require(model.floor is None or (np.isfinite(model.floor) and model.n_outputs == 1), "settings")
    _require(_divides(model.tree_starts, len(model.nodes)), "trees")
    _require(len(model.tree_outputs) == len(model.tree_starts) - 1, "outputs")
    _require(_within(model.tree_outputs, 0, model.n_outputs), "outputs")
    _require(_divides(model.round_starts, len(model.tree_outputs)), "rounds")
    _require(_divides(model.subset_starts, len(model.subset_words)), "subsets")
    for each in model.derived:
        has_sources = 0 < len(each.columns) == len({c for c in each.columns if 0 <= c < model.n_columns})
        _require(has_sources and each.is_valid(), "derived columns")
    _check_nodes(model)


def _check_nodes(model: Ensemble) -> None:
    nodes, starts = model.nodes, model.tree_starts
    is_leaf = nodes["feature"] == LEAF
    _require(np.isfinite(nodes["value"][is_leaf]).all() and not np.isnan(nodes["value"]).any(), "values")
    _require(_within(nodes["feature"], LEAF, len(model.sources)), "features")
    _require(_within(nodes["subset"], NUMERIC, len(model.subset_starts) - 1), "subsets")
    _require(
        all(((nodes[name] >= 0) & np.isfinite(nodes[name])).all() for name in ("cover", "gain")), "weights"
    )

    # They are trees if children follow their parents, and each node but a root has exactly one parent.
    splits = np.flatnonzero(~is_leaf)
    tree = np.repeat(np.arange(len(starts) - 1), np.diff(starts))[splits]
    left = starts[tree] + nodes["left"][splits]
    _require((splits < left).all() and (left + 1 < starts[tree + 1]).all(), "links")
    _require(
        (np.bincount(np.concatenate([starts[:-1], left, left + 1]), minlength=len(nodes)) == 1).all(), "links"
    )
