"""Reads the text file that LightGBM's `save_model` writes."""

import json
import re
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.dtypes import Flags, Ints, starts_of
from ..core.losses import LOSSES
from ..core.losses.links import Identity
from ..errors import InvalidModel, quote
from ..tables.types.numeric import ZERO_BOUND
from .foreign import (
    MAX_MEMBERS,
    MAX_TREES,
    Column,
    Forest,
    Leaves,
    Objective,
    Splits,
    cannot_reproduce,
    limit,
    limit_shape,
    owners_of,
    require,
)
from .known_fields import check_lightgbm

# LightGBM's objective: our loss with the same link, and whether it is the same loss too.
_OBJECTIVES = {
    "regression": ("squared_error", True),
    "regression_l1": ("absolute_error", True),
    "quantile": ("quantile", True),
    "poisson": ("poisson", True),
    "binary": ("log_loss", True),
    "cross_entropy": ("log_loss", False),
    "xentropy": ("log_loss", False),
    "multiclass": ("log_loss", True),
    "gamma": ("gamma", True),
    "tweedie": ("tweedie", True),
    "mape": ("absolute_error", False),
    **dict.fromkeys(("huber", "fair", "lambdarank", "rank_xendcg", "custom"), ("squared_error", False)),
}

# The bits of a split's `decision_type`: two flags, then what the split takes to be missing.
_CATEGORICAL, _DEFAULT_LEFT = 1, 2
_NOTHING, _ZERO, _NAN = 0, 1, 2

_MAX_PARTIAL_MATCHES = 100  # Bounds the search for the columns that lists of categories belong to.

Fields = dict[str, str]


def read(data: bytes) -> Forest:
    if not re.match(rb"(\xef\xbb\xbf)?tree\r?\n", data):
        raise InvalidModel(
            "This is not a LightGBM text model. Send the file that booster.save_model('model.txt') writes, "
            "as it is (with curl, use --data-binary); a pickle or the JSON of dump_model will not do."
        )
    body, _, tail = data.decode("utf-8-sig").replace("\r\n", "\n").partition("\nend of trees\n")
    if "\nend of parser\n" in tail:
        raise cannot_reproduce("a model whose features come from a custom parser (parser_config_file)")
    # The category lists come last. Without them, a file that was cut short would read codes for names.
    last_line = tail.rstrip().rpartition("\n")[2]
    require(last_line.startswith(("end of parameters", "pandas_categorical:")), "it is cut short")
    limit(body.count("\nTree="), MAX_TREES, "trees")
    header, *trees = map(_fields, re.split(r"\n(?=Tree=)", body))
    _check_format(header, trees)

    names, ranges = header["feature_names"].split(" "), header["feature_infos"].split(" ")
    n_outputs = int(header["num_tree_per_iteration"])
    limit_shape(len(names), n_outputs)
    require(len(names) == len(ranges) == int(header["max_feature_idx"]) + 1, "its features do not add up")
    if not trees:  # Up to 2.2.1, a fit that finds no split saves no tree, and predicts from a score of 0.
        require(header["tree_sizes"] == "", "it has no trees")
        trees = [{"num_leaves": "1", "leaf_value": "0"}] * n_outputs
    require(n_outputs > 0 and len(trees) % n_outputs == 0, "its last round is incomplete")
    objective, scale = _objective(header.get("objective", "custom"), n_outputs, tail)
    # A random forest averages its trees, so it has no meaningful stages.
    per_round = len(trees) if "average_output" in header else n_outputs

    splits, leaves, missing = _trees(trees)
    if header["version"] == "v2" and "average_output" in header:
        _require_raw_leaves(objective, leaves)
    forest = Forest(
        library="LightGBM",
        objective=objective,
        columns=_columns(names, ranges, tail, splits, missing),
        base=np.zeros(n_outputs),
        splits=splits,
        leaves=leaves,
        tree_outputs=np.arange(len(trees)) % n_outputs,
        tree_scales=np.full(len(trees), scale * n_outputs / per_round),
        round_starts=np.arange(0, len(trees) + 1, per_round),
    )
    return replace(forest, splits=_split_ordered_categories(splits, forest.columns))


def _fields(block: str) -> Fields:
    require(block.count("\n") < 100, "a tree has stray lines")
    return {key: value for key, _, value in (line.partition("=") for line in block.split("\n"))}


def _check_format(header: Fields, trees: list[Fields]) -> None:
    if header["version"] not in ("v2", "v3", "v4"):
        raise cannot_reproduce(f"version {quote(header['version'])} of LightGBM's format", "Upgrade boostd.")
    if any(tree.get("is_linear", "0") != "0" for tree in trees):
        raise cannot_reproduce("trees with linear leaves", "Train with linear_tree=False.")
    check_lightgbm("header", header)
    check_lightgbm("trees", chain.from_iterable(trees))


def _require_raw_leaves(objective: Objective, leaves: Leaves) -> None:
    """A random forest's leaves are predictions up to LightGBM 2.2.2, and raw scores from 2.2.3.

    The files look alike, but a probability or a mean count is never negative.
    """
    if not isinstance(LOSSES[objective.loss].link, Identity) and (leaves.value >= 0).all():
        raise cannot_reproduce(
            "this random forest: LightGBM 2.2 does not save whether its leaves are predictions or raw scores",
            "Train with LightGBM 2.3 or later.",
        )


def _parameter(tail: str, name: str) -> str:
    return tail.partition(f"\n[{name}: ")[2].partition("]\n")[0]


def _objective(line: str, n_outputs: int, tail: str) -> tuple[Objective, float]:
    """The objective, and the factor that it applies to raw scores."""
    name, *options = line.split(" ")
    if name not in _OBJECTIVES or "sqrt" in options or (name == "multiclass") != (n_outputs > 1):
        raise cannot_reproduce(f"the predictions of LightGBM's objective {quote(line)}")
    check_lightgbm("objective", (option.partition(":")[0] for option in options))
    if name == "tweedie":
        return Objective.of_tweedie(name, float(_parameter(tail, "tweedie_variance_power") or 1.5)), 1.0
    quantile = float(_parameter(tail, "alpha")) if name == "quantile" else None
    scale = float(options[0].removeprefix("sigmoid:")) if name == "binary" else 1.0
    return Objective(name, *_OBJECTIVES[name], quantile), scale


def _numbers(trees: list[Fields], key: str, sizes: Ints | int, dtype: type = np.int64) -> NDArray[Any]:
    """One field of all the trees, concatenated."""
    lines = [tree.get(key, "") for tree in trees]
    found = np.array([line.count(" ") + 1 if line else 0 for line in lines], np.int64)
    require((found == sizes).all(), f"a tree's {key} has the wrong length")
    numbers: NDArray[Any] = np.fromstring(" ".join(filter(None, lines)), dtype, sep=" ")
    require(len(numbers) == found.sum(), f"a tree's {key} is not a list of numbers")
    return numbers


def _trees(trees: list[Fields]) -> tuple[Splits, Leaves, Ints]:
    """The trees, and what each split takes to be missing."""
    counts = _numbers(trees, "num_leaves", 1) - 1
    children = np.column_stack([_numbers(trees, f"{side}_child", counts) for side in ("left", "right")])
    # Up to 4.5, a tree of one leaf does not count its rows. With no other leaf to weigh, any count will do.
    counted = [tree if tree.get("leaf_count") else tree | {"leaf_count": "1"} for tree in trees]
    leaves = Leaves(*(_numbers(counted, f"leaf_{part}", counts + 1, float) for part in ("value", "count")))
    tree = owners_of(counts)[:, None]
    children += np.where(children >= 0, starts_of(counts)[tree], -starts_of(counts + 1)[tree])

    column, kind = _numbers(trees, "split_feature", counts), _numbers(trees, "decision_type", counts)
    threshold = _numbers(trees, "threshold", counts, float)
    categorical, missing = kind & _CATEGORICAL > 0, kind >> 2
    require(np.isin(missing, (_NOTHING, _ZERO, _NAN)).all(), "a split is of an unknown type")
    # Where nothing is missing, LightGBM reads NaN as 0. At a categorical split, NaN always goes right.
    missing_left = np.where(missing == _NOTHING, threshold >= 0, kind & _DEFAULT_LEFT > 0) & ~categorical
    splits = Splits(
        counts=counts,
        children=children,
        column=column,
        threshold=_move_out_of_zero_band(threshold),
        categorical=categorical,
        missing_left=missing_left,
        unseen_left=np.zeros_like(categorical),
        gain=_numbers(trees, "split_gain", counts, float),
        cover=_numbers(trees, "internal_count", counts, float),
        members=_category_sets(trees, tree[:, 0], categorical, threshold),
    )
    return splits, leaves, missing


def _move_out_of_zero_band(threshold: NDArray[Any]) -> NDArray[Any]:
    """LightGBM reads whatever is within 1e-35 of zero as zero, so no threshold may lie in that band."""
    moved = np.where(threshold < 0, np.nextafter(-ZERO_BOUND, -1), ZERO_BOUND)
    return np.where(np.abs(threshold) <= ZERO_BOUND, moved, threshold)


def _category_sets(trees: list[Fields], tree_of: Ints, categorical: Flags, threshold: NDArray[Any]) -> Ints:
    """Unpack the bit sets. A tree holds one for each categorical split, which names it in its threshold."""
    split = np.flatnonzero(categorical)
    n_sets = np.bincount(tree_of[split], minlength=len(trees))
    require(
        np.array_equal(threshold[split], np.arange(len(split)) - starts_of(n_sets)[tree_of[split]]),
        "its category sets are out of order",
    )
    trees, n_sets = [trees[index] for index in np.flatnonzero(n_sets)], n_sets[n_sets > 0]
    bounds, firsts = _numbers(trees, "cat_boundaries", n_sets + 1), starts_of(n_sets + 1)
    sizes = np.delete(np.diff(bounds), firsts[1:-1] - 1)
    require(not bounds[firsts[:-1]].any() and (sizes >= 0).all(), "its category sets overlap")
    words = _numbers(trees, "cat_threshold", bounds[firsts[1:] - 1]).astype("<u4")
    limit(int(np.bitwise_count(words).sum()), MAX_MEMBERS, "categories in its splits")

    used, starts = np.flatnonzero(words), starts_of(sizes)
    bits = np.flatnonzero(np.unpackbits(words[used].view(np.uint8), bitorder="little"))
    word = used[bits // 32]
    owner = np.searchsorted(starts, word, side="right") - 1
    return np.column_stack([split[owner], (word - starts[owner]) * 32 + bits % 32])


def _columns(names: list[str], ranges: list[str], tail: str, splits: Splits, missing: Ints) -> list[Column]:
    """`ranges` has, for each feature, "[low:high]", its codes joined by colons, or "none" if unused."""
    zero, nan = (
        set(splits.column[~splits.categorical & (missing == kind)].tolist()) for kind in (_ZERO, _NAN)
    )
    if zero & nan:
        raise cannot_reproduce("a model in which only some trees take zero as missing")
    codes = {
        index: [code for code in map(int, text.split(":")) if code >= 0]
        for index, text in enumerate(ranges)
        if text != "none" and not text.startswith("[")
    }
    lists = _category_lists(ranges, codes, tail)
    unnamed = names == [f"Column_{index}" for index in range(len(names))]
    return [
        Column(None if unnamed else name, lists.get(index), codes.get(index), index in zero)
        for index, name in enumerate(names)
    ]


def _category_lists(ranges: list[str], codes: dict[int, list[int]], tail: str) -> dict[int, list[Any]]:
    """Match a data frame's lists of categories to its columns: the file keeps their order, but no names.

    Usually each categorical feature has one. With fewer lists, some of those features held plain integers.
    With more, some numeric features were ordered categories, whose codes LightGBM reads as numbers.
    """
    lists = json.loads(tail.partition("\npandas_categorical:")[2] or "null") or []
    require(all(isinstance(one, list) for one in lists), "its categories are not lists")
    declared = {*codes, *map(int, filter(str.isdigit, _parameter(tail, "categorical_feature").split(",")))}
    has_ordered = len(lists) > len(declared)

    def fits(column: int, size: int) -> bool:
        if column in declared:
            return max(codes.get(column) or [-1]) < size
        return has_ordered and ranges[column] == (f"[0:{size - 1}]" if size > 1 else "none")

    # For each number of lists placed so far, up to two ways to place them, as bit sets of columns.
    matches = {0: [0]}
    for column in range(len(ranges)):
        must_take = column in declared and len(lists) >= len(declared)
        extended = {} if must_take else dict(matches)
        for placed, sets in matches.items():
            if placed < len(lists) and fits(column, len(lists[placed])):
                extended[placed + 1] = [*extended.get(placed + 1, []), *(s | 1 << column for s in sets)][:2]
        matches = extended if len(extended) <= _MAX_PARTIAL_MATCHES else {}
    if len(matches.get(len(lists), [])) != 1:
        raise cannot_reproduce(
            "this model's categories: the file does not show which column each list of them belongs to",
            "Train with every categorical column, and no other, as an unordered pandas category.",
        )
    chosen = matches[len(lists)][0]
    return dict(zip((column for column in range(len(ranges)) if chosen >> column & 1), lists, strict=True))


def _split_ordered_categories(splits: Splits, columns: list[Column]) -> Splits:
    """Turn thresholds on an ordered category's codes into sets. LightGBM reads an unseen one as NaN."""
    levels = np.array([len(column.categories or ()) for column in columns])[splits.column]
    ordered = ~splits.categorical & (levels > 0)
    sizes = np.where(ordered, np.clip(splits.threshold + 1, 0, levels), 0).astype(np.int64)
    limit(int(sizes.sum()), MAX_MEMBERS, "categories in its splits")
    split = owners_of(sizes)
    members = np.column_stack([split, np.arange(len(split)) - starts_of(sizes)[split]])
    return replace(
        splits,
        categorical=splits.categorical | ordered,
        unseen_left=ordered & splits.missing_left,
        members=np.concatenate([splits.members, members]),
    )
