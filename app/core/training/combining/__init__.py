"""Finding combinations of columns that are worth adding to a fold. Only its training rows have a say."""

from collections.abc import Collection
from typing import Literal

import numpy as np

from ...dataset import Dataset
from ...dtypes import Floats, Ints
from ...features import Derived
from ...features.derived import Expander, Fitted
from .directions import find_projection
from .pairs import find_arithmetic
from .sample import Sample
from .subsets import encode_subsets

Combination = Literal["arithmetic", "projection", "subsets"]

MOST_COLUMNS = 48  # About how many all the kinds can add to one fold.


def find(
    data: Dataset, rows: Ints, n_train: int, kinds: Collection[Combination], seed: int
) -> dict[str, list[Fitted]]:
    """Each kind's columns, for these `rows` of which the first `n_train` are for training."""
    found: dict[str, list[Fitted]] = {}
    if "subsets" in kinds:
        found["subsets"] = encode_subsets(data, rows, n_train, seed)
    finders = {"arithmetic": find_arithmetic, "projection": find_projection}
    if finders.keys() & kinds and (data.combinable & (data.column_levels == 0)).any():
        sample, X = Sample.of_some(data, rows[:n_train], seed), data.X[rows]
        found |= {kind: _fitted(list(finders[kind](sample)), X) for kind in finders if kind in kinds}
    return found


def _fitted(derived: list[Derived], X: Floats) -> list[Fitted]:
    values = Expander(X.shape[1], derived)(X)[:, X.shape[1] :]
    parts = np.split(values, np.cumsum([each.width for each in derived]), axis=1)
    return list(map(Fitted, derived, parts))
