"""Turns another library's forest into an ordinary model of ours."""

import json
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ..core.dtypes import Ints, starts_of
from ..core.ensemble import LEAF, NODE, NUMERIC, Ensemble, Nodes
from ..core.losses import LOSSES, loss_of
from ..errors import InvalidModel, quote
from ..modeling.model import Model, Report
from ..modeling.recipe import Recipe
from ..modeling.tasks import Classification, Label, Regression
from ..tables.schema import Schema, shorten
from ..tables.spelling import category_text, listing, tidy
from ..tables.table import default_name
from ..tables.types import Categorical, Feature, Numeric
from .foreign import (
    MAX_DEPTH,
    MAX_MEMBERS,
    Column,
    Forest,
    Splits,
    cannot_reproduce,
    limit,
    owners_of,
    require,
)


def to_model(forest: Forest) -> Model:
    warnings = [*forest.warnings, *_objective_warnings(forest)]
    features, splits = _features(forest, warnings)
    ensemble = _ensemble(replace(forest, splits=splits), features)
    loss_of(ensemble)  # Raises unless its level is valid.
    schema = Schema(features, named=any(column.name is not None for column in forest.columns))
    task = Classification(_labels(forest)) if _classifies(forest) else Regression()
    report = Report(
        n_samples=None,
        params={"imported_from": forest.library, "objective": forest.objective.name, "loss": ensemble.loss}
        | forest.objective.params,
        history={"train_loss": [], "validation_loss": None},
        validation=None,
        fit_seconds=None,
        warnings=shorten(warnings),
    )
    return Model(schema, task, ensemble, report, Recipe.of(schema, task, params=forest.objective.params))


def _classifies(forest: Forest) -> bool:
    return LOSSES[forest.objective.loss].task == Classification.name


def _labels(forest: Forest) -> tuple[Label, ...]:
    n_classes = max(len(forest.base), 2)
    labels = tuple(forest.labels or range(n_classes))
    plain = all(isinstance(label, str | int | float) for label in labels)
    require(plain and len(labels) == n_classes, "its labels do not match its classes")
    json.dumps(labels, ensure_ascii=False, allow_nan=False).encode()  # Raises if they cannot be stored.
    return labels


def _objective_warnings(forest: Forest) -> list[str]:
    objective = forest.objective
    if _classifies(forest) and not objective.same_loss:
        return [
            f"{forest.library}'s predictions under {objective.name} are the probabilities of class 1 here."
        ]
    if objective.same_loss:
        return []
    return [
        f"boostd has no loss like {forest.library}'s {objective.name}. The predictions are the same, "
        f"but the loss that scoring reports is {objective.loss}."
    ]


def _features(forest: Forest, warnings: list[str]) -> tuple[tuple[Feature, ...], Splits]:
    """Our features, and the splits with our codes in place of the library's."""
    splits, n_columns = forest.splits, len(forest.columns)
    split, codes = splits.members.T.copy()
    by_set, by_threshold = ({*splits.column[splits.categorical == kind].tolist()} for kind in (True, False))
    order = np.argsort(splits.column[split], kind="stable")
    listed = np.split(order, np.searchsorted(splits.column[split[order]], np.arange(1, n_columns)))

    features: list[Feature] = []
    unlabelled = []
    for index, (column, own) in enumerate(zip(forest.columns, listed, strict=True)):
        name = tidy(column.name or "") or default_name(index)
        if column.categories is None and column.codes is None and index not in by_set:
            features.append(Numeric(name, zero_is_missing=column.zero_is_missing, missing=column.missing))
            continue
        require(index not in by_threshold, f"{quote(name)} is both numeric and categorical")
        if column.categories is None:
            known = _known_codes(column, codes[own])
            texts, codes[own] = tuple(map(str, known.tolist())), np.searchsorted(known, codes[own])
            unlabelled.append(name)
        else:
            texts = _texts(name, column.categories)
            require((codes[own] < len(texts)).all(), f"a split names a category that {quote(name)} lacks")
        if "" in texts:
            warnings.append(f"Column {quote(name)} has a blank category, which a null there now means too.")
        features.append(Categorical(name, texts, missing=column.missing))

    require(len({feature.name for feature in features}) == n_columns, "two features share a name")
    if unlabelled:
        warnings.append(
            f"The file does not name the categories of {listing(unlabelled)}: send their integer codes."
        )
    # JSON can spell half a character, which no stored model could hold. This raises if it did.
    "".join(text for feature in features for text in (feature.name, *_categories(feature))).encode()
    splits = replace(splits, members=np.column_stack([split, codes]))
    return tuple(features), _missing_as_blank(splits, features)


def _categories(feature: Feature) -> tuple[str, ...]:
    return feature.categories if isinstance(feature, Categorical) else ()


def _missing_as_blank(splits: Splits, features: Sequence[Feature]) -> Splits:
    """A blank cell reaches the trees as missing. Where blank is a category, missing cells must go its way."""
    blank = np.array([texts.index("") if "" in texts else -1 for texts in map(_categories, features)])[
        splits.column
    ]
    split, code = splits.members.T
    missing_left = splits.missing_left & (blank < 0)
    missing_left[split[code == blank[split]]] = True
    return replace(splits, missing_left=missing_left)


def _known_codes(column: Column, in_splits: Ints) -> Ints:
    """The codes that a column is taken to have. Any other is reported as unseen."""
    known: Ints = np.union1d(np.array(column.codes or [], np.int64), in_splits)
    highest = known.max(initial=0)
    # Where the file lists none, codes that no split names most likely fill the gaps.
    return np.arange(highest + 1) if not column.codes and highest <= 16 * len(known) else known


def _texts(name: str, categories: Sequence[object]) -> tuple[str, ...]:
    cells = [cell for cell in categories if isinstance(cell, str | int | float)]
    require(len(cells) == len(categories), f"the categories of {quote(name)} are not plain values")
    texts = tuple(category_text(cell) or "" for cell in cells)
    if len(set(texts)) < len(texts):
        raise cannot_reproduce(
            f"the categories of {quote(name)}: some differ only in spelling, like 'a' and 'a '",
            "Merge them and train again.",
        )
    return texts


def _ensemble(forest: Forest, features: Sequence[Feature]) -> Ensemble:
    if len(forest.base) == 2:
        # A softmax of two scores is the sigmoid of their difference.
        forest = replace(
            forest,
            base=np.diff(forest.base),
            tree_scales=forest.tree_scales * (2 * forest.tree_outputs - 1),
            tree_outputs=np.zeros_like(forest.tree_outputs),
        )
    subset_starts, subset_words = _subsets(forest.splits, features)
    return Ensemble(
        loss=forest.objective.loss,
        level=forest.objective.level,
        n_columns=len(forest.columns),
        base=forest.base,
        nodes=_nodes(forest),
        tree_starts=starts_of(2 * forest.splits.counts + 1),
        tree_outputs=forest.tree_outputs,
        round_starts=forest.round_starts,
        subset_starts=subset_starts,
        subset_words=subset_words,
    )


def _nodes(forest: Forest) -> Nodes:
    """Lay each tree out as its root, then the two children of each split in turn."""
    splits, leaves = forest.splits, forest.leaves
    first_split, first_leaf = starts_of(splits.counts)[:-1], starts_of(splits.counts + 1)[:-1]
    tree, n_splits = owners_of(splits.counts), len(splits.column)

    parts = np.zeros(n_splits + len(leaves.value), NODE)
    parts["feature"], parts["subset"] = LEAF, NUMERIC
    parts["value"] = np.concatenate(
        [
            np.where(splits.categorical, 0, splits.threshold),
            leaves.value * forest.tree_scales[owners_of(splits.counts + 1)],
        ]
    )
    parts["cover"] = np.concatenate([splits.cover, leaves.cover])
    inner = parts[:n_splits]
    inner["feature"], inner["gain"] = splits.column, np.clip(splits.gain, 0, np.finfo(np.float32).max)
    inner["missing_left"], inner["unseen_left"] = splits.missing_left, splits.unseen_left
    inner["subset"][splits.categorical] = np.arange(splits.categorical.sum())
    inner["left"] = 1 + 2 * (np.arange(n_splits) - first_split[tree])

    roots = np.where(splits.counts > 0, first_split, n_splits + first_leaf)
    children = np.where(splits.children >= 0, splits.children, n_splits + ~splits.children)
    order = np.insert(children.ravel(), 2 * first_split, roots)
    require(np.array_equal(np.sort(order), np.arange(len(parts))), "its nodes do not form trees")
    _limit_depth(splits.children)
    return parts.take(order)


def _limit_depth(children: Ints) -> None:
    """The time to explain a tree grows faster than its depth."""
    above = np.full(len(children) + 1, -1)  # Each split's parent. The last item stands above every root.
    parent, side = np.nonzero(children >= 0)
    above[children[parent, side]] = parent
    for _ in range(MAX_DEPTH.bit_length() - 1):
        above = above[above]  # Twice as far up.
    if (above >= 0).any():
        raise InvalidModel(
            f"A tree is more than {MAX_DEPTH:,} levels deep, which is the most that boostd imports."
        )


def _subsets(splits: Splits, features: Sequence[Feature]) -> tuple[Ints, NDArray[np.uint32]]:
    """The bit sets of the categorical splits."""
    split, code = splits.members.T
    # Codes past the end of a set go with the unseen ones, so where those go left it must span every level.
    levels = np.array([feature.n_levels for feature in features])
    highest = np.where(splits.unseen_left, levels[splits.column], 0)
    np.maximum.at(highest, split, code)
    starts = starts_of(highest[splits.categorical] // 32 + 1)
    limit(int(starts[-1]), MAX_MEMBERS, "words of category sets")
    words = np.zeros(starts[-1], np.uint32)
    subset = np.cumsum(splits.categorical)[split] - 1
    np.bitwise_or.at(words, starts[subset] + code // 32, (1 << code % 32).astype(np.uint32))
    return starts, words
