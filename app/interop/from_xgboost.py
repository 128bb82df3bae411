"""Reads the JSON file that XGBoost's `save_model` writes."""

import json
import math
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.dtypes import Floats, Ints, starts_of
from ..core.losses import LOSSES
from ..core.losses.links import Log, Logit
from ..errors import InvalidModel, quote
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
from .known_fields import check_xgboost

# XGBoost's objective: our loss with the same link, and whether it is the same loss too.
_OBJECTIVES = {
    "reg:squarederror": ("squared_error", True),
    "reg:absoluteerror": ("absolute_error", True),
    "reg:quantileerror": ("quantile", True),
    "count:poisson": ("poisson", True),
    "reg:logistic": ("log_loss", False),
    **dict.fromkeys(("binary:logistic", "multi:softprob", "multi:softmax"), ("log_loss", True)),
    "reg:gamma": ("gamma", True),
    "reg:tweedie": ("tweedie", True),
    **dict.fromkeys(("survival:cox", "survival:aft"), ("poisson", False)),
    **dict.fromkeys(
        (
            "reg:expectileerror",
            "reg:pseudohubererror",
            "reg:squaredlogerror",
            "binary:logitraw",
            "rank:pairwise",
            "rank:ndcg",
            "rank:map",
        ),
        ("squared_error", False),
    ),
}
_FLOAT_LISTS = {"split_conditions", "loss_changes", "sum_hessian", "base_weights", "leaf_weights"}
_BRACKETS_PER_TREE = 20

Json = dict[str, Any]
Release = tuple[int, ...]  # Of the XGBoost that saved the file.


def read(data: bytes) -> Forest:
    if b'"learner"' not in data:
        raise InvalidModel(
            "This is not an XGBoost JSON model. Send the file that booster.save_model('model.json') writes; "
            "under any other extension it writes a binary format. A pickle or a dump_model file will not do."
        )
    limit((data.count(b"[") + data.count(b"{")) // _BRACKETS_PER_TREE, MAX_TREES, "trees")
    # Not orjson: older releases write NaN. The hook keeps no more than one tree in Python objects.
    file = json.loads(data, object_hook=_lists_to_arrays)
    learner, release = file["learner"], tuple(map(int, file["version"]))
    settings, booster = learner["learner_model_param"], learner["gradient_booster"]
    if booster["name"] not in ("gbtree", "dart"):
        raise cannot_reproduce(f"XGBoost's booster {quote(booster['name'])}, which is not made of trees")
    if int(settings.get("num_target", 1)) > 1:
        raise cannot_reproduce("a model of several targets or quantiles", "Train one model for each.")
    n_columns, n_outputs = int(settings["num_feature"]), max(int(settings["num_class"]), 1)
    limit_shape(n_columns, n_outputs)
    objective = _objective(learner["objective"], n_outputs)

    model = booster.get("gbtree", booster)["model"]
    limit(len(model["trees"]), MAX_TREES, "trees")
    if any(int(tree["tree_param"]["size_leaf_vector"]) > 1 for tree in model["trees"]):
        raise cannot_reproduce("trees with vector leaves", "Train with multi_strategy='one_output_per_tree'.")
    check_xgboost("file", file)

    # Up to 1.7, a scikit-learn estimator saves its own settings among the attributes.
    attributes = learner.get("attributes", {})
    estimator = json.loads(attributes.get("scikit_learn", "{}"))
    round_starts, warnings = _rounds(model, n_outputs, estimator | attributes)
    trees = model["trees"][: round_starts[-1]]
    splits, leaves = _trees(trees)
    # DART's weights stand beside the model up to 3.3, and inside it from 3.4.
    weights = booster.get("weight_drop") or model.get("weight_drop") or [1] * len(model["trees"])
    require(len(weights) == len(model["tree_info"]) == len(model["trees"]), "its trees do not add up")
    return Forest(
        library="XGBoost",
        objective=objective,
        columns=_columns(learner, model, n_columns, release, _markers(estimator)),
        base=_base(settings["base_score"], objective, n_outputs, release),
        splits=splits,
        leaves=leaves,
        tree_outputs=np.array(model["tree_info"][: len(trees)], np.int64),
        tree_scales=np.array(weights[: len(trees)], np.float64),
        round_starts=round_starts,
        warnings=warnings,
        labels=estimator.get("classes_"),
    )


def _lists_to_arrays(fields: Json) -> Json:
    if "left_children" not in fields:
        return fields
    return {
        key: np.fromiter(value, np.float32 if key in _FLOAT_LISTS else np.int64)
        if type(value) is list
        else value
        for key, value in fields.items()
    }


def _objective(fields: Json, n_outputs: int) -> Objective:
    name = fields["name"]
    if name not in _OBJECTIVES or name.startswith("multi:") != (n_outputs > 1):
        raise cannot_reproduce(f"the predictions of XGBoost's objective {quote(name)}")
    if name == "reg:tweedie":  # Saved as a float32, with the digits of its rounding.
        power = fields["tweedie_regression_param"]["tweedie_variance_power"]
        return Objective.of_tweedie(name, float(str(np.float32(power))))
    quantile = None
    if name == "reg:quantileerror":
        quantile = float(fields["quantile_loss_param"]["quantile_alpha"].strip("[]()"))
    return Objective(name, *_OBJECTIVES[name], quantile)


def _base(text: str, objective: Objective, n_outputs: int, release: Release) -> Floats:
    """The base score is saved as a prediction, except for several classes, where it is raw already."""
    scores = np.broadcast_to(np.array(text.strip("[]").split(",", n_outputs), np.float32), n_outputs)
    was_probability = objective.name == "binary:logitraw" and release < (1, 3, 1)
    if isinstance(link := LOSSES[objective.loss].link, Log):
        scores = np.log(scores)
    elif was_probability or (isinstance(link, Logit) and n_outputs == 1):
        scores = -np.log(1 / scores - 1)  # In float32, whose rounding shows when the score is near 1.
    return scores.astype(np.float64)


def _rounds(model: Json, n_outputs: int, attributes: Json) -> tuple[Ints, list[str]]:
    """Where each round's trees start, up to the best round if training stopped early."""
    n_trees = len(model["trees"])
    require(n_trees, "it has no trees")
    saved = model.get("iteration_indptr")
    # A later release that saves an old forest again takes each of its trees for a round.
    if not saved or "best_ntree_limit" in attributes:
        saved = range(0, n_trees + 1, n_outputs * _parallel_trees(model, n_outputs, attributes))
    starts = np.array(saved, np.int64)
    require(starts[-1] == n_trees, "its rounds do not add up")
    n_rounds = len(starts) - 1
    best = int(attributes.get("best_iteration", n_rounds - 1)) + 1
    require(0 < best <= n_rounds, "its best iteration is not one of its rounds")
    if best == n_rounds:
        return starts, []
    return starts[: best + 1], [
        f"Training stopped early, so the model keeps the best {best} of its {n_rounds} rounds, as "
        "XGBRegressor and XGBClassifier do. Booster.predict uses them all unless given iteration_range."
    ]


def _parallel_trees(model: Json, n_outputs: int, attributes: Json) -> int:
    """How many trees a round grows for each output. Before 1.6, the file shows it only indirectly."""
    outputs, best = model["tree_info"], int(attributes.get("best_iteration", -1)) + 1
    if n_outputs > 1:
        return int(outputs.index(1))  # A round has all of the first class's trees, and then the second's.
    declared = model["gbtree_model_param"].get("num_parallel_tree") or attributes.get("num_parallel_tree")
    implied = int(attributes.get("best_ntree_limit", 0)) // best if best else 0
    if declared or implied or not best:
        return max(int(declared or 1), implied)
    could_be_forest = any(len(outputs) % size == 0 for size in range(2, len(outputs) // best + 1))
    if could_be_forest and "num_parallel_tree" not in attributes:
        raise cannot_reproduce(
            "where this model stopped early: the file has best_iteration, but not num_parallel_tree",
            "Call booster.set_attr(best_ntree_limit=str(booster.best_ntree_limit)), and save it again.",
        )
    return 1


def _numbers(trees: list[Json], key: str, sizes: Ints) -> NDArray[Any]:
    """One field of all the trees, concatenated."""
    lists = [tree[key] for tree in trees]
    require(np.array_equal(list(map(len, lists)), sizes), f"a tree's {key} has the wrong length")
    return np.concatenate(lists)


def _trees(trees: list[Json]) -> tuple[Splits, Leaves]:
    sizes = np.array([len(tree["left_children"]) for tree in trees])
    starts, tree = starts_of(sizes), owners_of(sizes)
    children = np.column_stack([_numbers(trees, f"{side}_children", sizes) for side in ("left", "right")])
    is_split = children[:, 0] != -1
    children, tree = children[is_split], tree[is_split, None]
    require(sizes.all() and ((children > 0) & (children < sizes[tree])).all(), "its nodes do not form trees")
    children += starts[tree]
    # Pruning leaves dead nodes in the lists, so a leaf counts only if it is a root or a child.
    is_leaf = np.zeros_like(is_split)
    is_leaf[starts[:-1]] = is_leaf[children] = True
    is_leaf &= ~is_split
    children = np.where(is_split, np.cumsum(is_split) - 1, -np.cumsum(is_leaf))[children]

    value, cover = (_numbers(trees, key, sizes) for key in ("split_conditions", "sum_hessian"))
    nodes, members = _category_sets(trees, sizes)
    require(is_split[nodes].all(), "a leaf has categories")
    categorical = np.zeros_like(is_split)
    if any("split_type" in tree for tree in trees):
        categorical = _numbers(trees, "split_type", sizes) != 0
    categorical = categorical[is_split]
    # XGBoost sends a split's listed categories right and we send them left, so those children change places.
    splits = Splits(
        counts=np.bincount(tree[:, 0], minlength=len(trees)),
        children=np.where(categorical[:, None], children[:, ::-1], children),
        column=_numbers(trees, "split_indices", sizes)[is_split],
        threshold=_largest_below(value[is_split]),
        categorical=categorical,
        missing_left=(_numbers(trees, "default_left", sizes)[is_split] != 0) ^ categorical,
        unseen_left=np.zeros_like(categorical),
        gain=_numbers(trees, "loss_changes", sizes)[is_split],
        cover=cover[is_split],
        members=np.column_stack([np.cumsum(is_split)[nodes] - 1, members]),
    )
    return splits, Leaves(value[is_leaf].astype(np.float64), cover[is_leaf])


def _largest_below(conditions: NDArray[np.float32]) -> Floats:
    """XGBoost tests float32(x) < condition. Find the largest float64 x that passes."""
    # For rounding, infinity counts as 2**128, one step past the largest float32.
    upper, lower = (
        np.clip(bound.astype(np.float64), -(2.0**128), 2.0**128)
        for bound in (conditions, np.nextafter(conditions, np.float32(-np.inf)))
    )
    middle = (upper + lower) / 2
    return np.where(middle.astype(np.float32) < conditions, middle, np.nextafter(middle, -np.inf))


def _category_sets(trees: list[Json], sizes: Ints) -> tuple[Ints, Ints]:
    """Every category that a split lists: the split's place among all nodes, and the category's code."""
    nodes, codes = [np.zeros(0, np.int64)], [np.zeros(0, np.int64)]
    limit(sum(len(tree.get("categories", ())) for tree in trees), MAX_MEMBERS, "categories in its splits")
    for tree, start, size in zip(trees, starts_of(sizes), sizes, strict=False):
        if len(listing := tree.get("categories_nodes", ())):
            counts, listed = tree["categories_sizes"], tree["categories"]
            bounds = starts_of(np.clip(counts, 0, len(listed)))
            in_order = np.array_equal(bounds, [*tree["categories_segments"], len(listed)])
            require(in_order and 0 <= listing.min() <= listing.max() < size, "its category sets overlap")
            nodes.append(start + np.repeat(listing, np.diff(bounds)))
            codes.append(listed)
    return np.concatenate(nodes), np.concatenate(codes)


def _markers(estimator: Json) -> tuple[str, ...]:
    """The number that the estimator takes to be missing, if it has one besides NaN."""
    marker = estimator.get("missing")
    return () if marker is None or math.isnan(marker) else (str(marker),)


def _columns(
    learner: Json, model: Json, n_columns: int, release: Release, markers: tuple[str, ...]
) -> list[Column]:
    names = learner.get("feature_names") or [None] * n_columns
    types = learner.get("feature_types") or ["float"] * n_columns
    lists = model.get("cats", {}).get("enc") or [{"values": []}] * n_columns
    require(len(names) == len(types) == len(lists) == n_columns, "its features do not add up")
    if "c" in types and any(0 <= float(marker) < math.inf for marker in markers):
        raise cannot_reproduce(f"categories beside missing={markers[0]}, which could be a category's code")
    return [
        Column(name, _categories(saved, name, release) or None, () if kind == "c" else None, missing=markers)
        for name, kind, saved in zip(names, types, lists, strict=True)
    ]


def _categories(saved: Json, name: str | None, release: Release) -> list[Any]:
    """A column's categories, which XGBoost saves from 3.1 on: numbers, or text as bytes and offsets."""
    values, offsets = list(saved["utf8_bytes" if "utf8_bytes" in saved else "values"]), saved.get("offsets")
    if not offsets:
        return values
    text = bytes(byte + 256 if byte < 0 else byte for byte in values)  # They are signed up to 3.4.
    if release < (3, 4) and not text.isascii():
        raise cannot_reproduce(
            f"the categories of {quote(name)}: before 3.4, XGBoost garbles names that are not ASCII",
            "Train with XGBoost 3.4 or later, or on ASCII names.",
        )
    in_order = offsets == sorted(offsets) and offsets[0] == 0 and offsets[-1] <= len(text)
    require(in_order, "its categories overlap")
    return [text[start:stop].decode() for start, stop in pairwise(offsets)]
