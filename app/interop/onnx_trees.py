"""An ensemble's trees as ONNX's `TreeEnsemble` operator (ai.onnx.ml, opset 5).

The operator can test whether a code is in a set, but onnxruntime before 1.23 copies the subtree below such a
split once for each member, so that a small model takes gigabytes. Here a table gives the side that each
category takes at each split, as one more column, and the trees test thresholds alone.
"""

from collections.abc import Iterator
from functools import reduce
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.dtypes import Flags, Floats, Ints, starts_of
from ..core.ensemble import LEAF, NODE, NUMERIC, Ensemble, Nodes
from ..core.graph import Graph
from ..errors import TooLarge
from .foreign import owners_of

_BRANCH_LEQ = 0
_SETS_PER_GROUP = 256  # Trees run in groups, which bounds the memory that a row's added columns take.
_MAX_TABLE_BYTES = 2**30  # Half of the 2 GiB that a file can hold.
_RULE = ["subset", "missing_left", "unseen_left"]  # All that decides which side a category takes.


def write_trees(graph: Graph, ensemble: Ensemble, features: str) -> str:
    """The raw scores, from the matrix of input and derived columns."""
    scores, width, room = [], len(ensemble.sources), _MAX_TABLE_BYTES
    for nodes, starts, outputs in _groups(*_with_constants_as_stumps(ensemble)):
        blocks, next_column = [features], width
        for column, splits in _categorical_splits(nodes):
            rules, rule_of = np.unique(nodes[_RULE][splits], return_inverse=True)
            codes, goes_right = _sides(ensemble, rules, room)
            blocks.append(_look_up(graph, features, column, codes, goes_right))
            nodes["feature"][splits], nodes["value"][splits] = next_column + rule_of, 0.5
            next_column += len(rules)
            room -= goes_right.nbytes
        matrix = graph.op("Concat", *blocks, axis=1) if len(blocks) > 1 else features
        attributes = _attributes(nodes, starts, outputs)
        scores.append(graph.op("TreeEnsemble", matrix, n_targets=ensemble.n_outputs, **attributes))
    return reduce(lambda total, score: graph.op("Add", total, score), scores)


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


def _groups(nodes: Nodes, starts: Ints, outputs: Ints) -> Iterator[tuple[Nodes, Ints, Ints]]:
    """Runs of whole trees, each with about `_SETS_PER_GROUP` categorical splits."""
    group = np.cumsum(_is_categorical(nodes))[starts[:-1]] // _SETS_PER_GROUP
    for first, stop in pairwise([*np.unique(group, return_index=True)[1], len(outputs)]):
        yield (
            nodes[starts[first] : starts[stop]],
            starts[first : stop + 1] - starts[first],
            outputs[first:stop],
        )


def _is_categorical(nodes: Nodes) -> Flags:
    categorical: Flags = (nodes["feature"] != LEAF) & (nodes["subset"] != NUMERIC)
    return categorical


def _categorical_splits(nodes: Nodes) -> list[tuple[int, Ints]]:
    """Each column that is split by sets, and the nodes that do so."""
    splits = np.flatnonzero(_is_categorical(nodes))
    columns = nodes["feature"][splits]
    return [(column, splits[columns == column]) for column in np.unique(columns).tolist()]


def _sides(ensemble: Ensemble, rules: NDArray[Any], room: int) -> tuple[Floats, Flags]:
    """The codes that some rule tells from an unseen one, and NaN; and whether each goes right by each rule.

    The table is (codes + 1, rules). Its last row is for every other code.
    """
    starts, apart = ensemble.subset_starts, []
    for subset, _, unseen_left in rules.tolist():
        words = ensemble.subset_words[starts[subset] : starts[subset + 1]]
        goes_left = np.unpackbits(words.view(np.uint8), bitorder="little")
        apart.append(np.flatnonzero(goes_left != bool(unseen_left)))
        _require_room(len(apart[-1]) * len(rules), room)
    codes = np.unique(np.concatenate(apart))
    _require_room(len(codes) * len(rules), room)
    goes_right = np.tile(rules["unseen_left"] == 0, (len(codes) + 2, 1))
    for rule, own in enumerate(apart):
        goes_right[np.searchsorted(codes, own), rule] ^= True
    goes_right[-2] = rules["missing_left"] == 0
    return np.append(codes, np.nan), goes_right


def _require_room(size: int, room: int) -> None:
    if size > room:
        raise TooLarge(
            "The model's splits list too many categories for an ONNX file. Export it with format=native."
        )


def _look_up(graph: Graph, features: str, column: int, codes: Floats, table: Flags) -> str:
    """For each row of features, the table's row for the code in this column, as zeros and ones."""
    row = graph.op(
        "LabelEncoder",
        graph.op("Gather", features, np.array(column), axis=1),
        keys_tensor=codes,
        values_int64s=np.arange(len(codes)),
        default_int64=len(codes),
    )
    return graph.op("Cast", graph.op("Gather", table, row), to=np.dtype(np.float64))


def _attributes(nodes: Nodes, starts: Ints, outputs: Ints) -> dict[str, NDArray[Any]]:
    tree, is_leaf = owners_of(np.diff(starts)), nodes["feature"] == LEAF
    left = starts[tree] + nodes["left"]
    splits, leaves = np.flatnonzero(~is_leaf), _leaf_order(is_leaf, left[starts[:-1]])
    number = np.empty(len(nodes), np.int64)  # ONNX counts each kind apart.
    number[splits], number[leaves] = np.arange(len(splits)), np.arange(len(leaves))
    true, false = left[splits], left[splits] + 1
    return {
        "tree_roots": number[starts[:-1]],
        "nodes_featureids": nodes["feature"][splits].astype(np.int64),
        "nodes_modes": np.full(len(splits), _BRANCH_LEQ, np.uint8),
        "nodes_splits": nodes["value"][splits],
        "nodes_missing_value_tracks_true": (nodes["missing_left"][splits] != 0).astype(np.int64),
        "nodes_truenodeids": number[true],
        "nodes_trueleafs": is_leaf[true].astype(np.int64),
        "nodes_falsenodeids": number[false],
        "nodes_falseleafs": is_leaf[false].astype(np.int64),
        "leaf_targetids": outputs[tree[leaves]],
        "leaf_weights": nodes["value"][leaves],
    }


def _leaf_order(is_leaf: Flags, left_of_root: Ints) -> Ints:
    """onnxruntime before 1.24 takes a root for a leaf if its children have equal numbers, though one is a
    leaf and the other a split. So such leaves come last, where the numbers are past those of all splits."""
    pairs = left_of_root[is_leaf[left_of_root] != is_leaf[left_of_root + 1]]
    comes_last = np.zeros_like(is_leaf)
    comes_last[pairs] = comes_last[pairs + 1] = True
    return np.concatenate([np.flatnonzero(is_leaf & ~comes_last), np.flatnonzero(is_leaf & comes_last)])
