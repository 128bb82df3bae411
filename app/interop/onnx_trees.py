"""An ensemble's trees as the attributes of ONNX's `TreeEnsemble` operator (ai.onnx.ml, opset 5)."""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.dtypes import Floats, Ints, starts_of
from ..core.ensemble import LEAF, NODE, NUMERIC, Ensemble, Nodes
from ..errors import TooLarge

_BRANCH_LEQ, _BRANCH_MEMBER = 0, 6
_NO_CODE = -2.0  # Stands in an empty set, which the operator has no way to write.
_MAX_MEMBERS = 2**27  # As doubles, half of the 2 GiB that a file can hold.


def tree_attributes(ensemble: Ensemble) -> dict[str, int | NDArray[Any]]:
    nodes, starts, outputs = _with_constants_as_stumps(ensemble)
    tree = np.repeat(np.arange(len(outputs)), np.diff(starts))
    is_leaf = nodes["feature"] == LEAF
    number = np.where(is_leaf, np.cumsum(is_leaf), np.cumsum(~is_leaf)) - 1  # ONNX counts each kind apart.
    splits = nodes[~is_leaf]
    is_set = splits["subset"] != NUMERIC
    # A set lists the side that unseen codes do not take, and that is its true branch.
    flipped = is_set & (splits["unseen_left"] != 0)
    left = starts[tree[~is_leaf]] + splits["left"]
    true, false = left + flipped, left + ~flipped

    attributes: dict[str, int | NDArray[Any]] = {
        "n_targets": ensemble.n_outputs,
        "tree_roots": number[starts[:-1]],
        "nodes_featureids": splits["feature"].astype(np.int64),
        "nodes_modes": np.where(is_set, _BRANCH_MEMBER, _BRANCH_LEQ).astype(np.uint8),
        "nodes_splits": np.where(is_set, 0.0, splits["value"]),
        "nodes_missing_value_tracks_true": ((splits["missing_left"] != 0) ^ flipped).astype(np.int64),
        "nodes_truenodeids": number[true],
        "nodes_trueleafs": is_leaf[true].astype(np.int64),
        "nodes_falsenodeids": number[false],
        "nodes_falseleafs": is_leaf[false].astype(np.int64),
        "leaf_targetids": outputs[tree[is_leaf]],
        "leaf_weights": nodes["value"][is_leaf],
    }
    if is_set.any():
        attributes["membership_values"] = _memberships(ensemble, splits[is_set])
    return attributes


def _with_constants_as_stumps(ensemble: Ensemble) -> tuple[Nodes, Ints, Ints]:
    """The operator has no base value and its trees start with a split, so one stump an output holds both
    the base and the trees that are a single leaf."""
    sizes, outputs, n_outputs = np.diff(ensemble.tree_starts), ensemble.tree_outputs, ensemble.n_outputs
    lone = sizes == 1
    lone_values = ensemble.nodes["value"][ensemble.tree_starts[:-1][lone]]
    stumps = np.zeros((n_outputs, 3), NODE)
    stumps["feature"], stumps["left"], stumps["subset"] = (0, LEAF, LEAF), 1, NUMERIC
    stumps["value"] = (ensemble.base + np.bincount(outputs[lone], lone_values, n_outputs))[:, None]
    return (
        np.concatenate([stumps.ravel(), ensemble.nodes[np.repeat(~lone, sizes)]]),
        starts_of([*[3] * n_outputs, *sizes[~lone]]),
        np.concatenate([np.arange(n_outputs), outputs[~lone]]),
    )


def _memberships(ensemble: Ensemble, splits: Nodes) -> Floats:
    """The codes of each split's true branch, each list closed by NaN."""
    starts = ensemble.subset_starts
    set_bits = np.add.reduceat(np.bitwise_count(ensemble.subset_words), starts[:-1], dtype=np.int64)
    sizes = np.stack([set_bits, 32 * np.diff(starts) - set_bits])
    if sizes[np.sign(splits["unseen_left"]), splits["subset"]].sum() > _MAX_MEMBERS:
        raise TooLarge(
            f"The model's splits list more than {_MAX_MEMBERS:,} categories, too many for an ONNX file. "
            "Export it with format=native."
        )

    @cache
    def members(subset: int, unseen_left: int) -> Floats:
        words = ensemble.subset_words[starts[subset] : starts[subset + 1]]
        codes = np.flatnonzero(np.unpackbits(words.view(np.uint8), bitorder="little") != bool(unseen_left))
        return np.append(codes if len(codes) else _NO_CODE, np.nan)

    return np.concatenate(list(map(members, splits["subset"].tolist(), splits["unseen_left"].tolist())))
