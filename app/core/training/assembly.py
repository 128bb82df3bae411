"""Making ensembles: from a booster's trees, and by blending several into one."""

from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np

from ..dtypes import rounded, starts_of
from ..ensemble import LEAF, NODE, NUMERIC, WHOLE_NODE, Ensemble
from ..features import Derived
from ..features.bin_mapper import MAX_DIRECT_LEVELS
from ..losses import Loss
from .binned_fold import BinnedFold

_LEAF_BITS, _GAIN_BITS = 21, 8


def assemble(trees: Sequence[bytes], loss: Loss, binned: BinnedFold) -> Ensemble:
    """From the nodes of each round's trees, as the grower wrote them."""
    nodes, base = np.frombuffer(bytearray().join(trees), NODE), binned.base
    by_set = nodes["subset"] != NUMERIC
    later_codes = nodes["unseen_left"][by_set] * np.uint32(0b111 << MAX_DIRECT_LEVELS)
    words, nodes["subset"][by_set] = np.unique(
        nodes["subset"][by_set].astype(np.uint32) | later_codes, return_inverse=True
    )
    return Ensemble(
        loss=loss.name,
        level=loss.level if loss.level_name else None,
        n_columns=binned.n_columns,
        exposure=binned.exposure,
        base=base,
        nodes=nodes,
        tree_starts=starts_of(len(tree) // NODE.itemsize for tree in trees),
        tree_outputs=np.arange(len(trees)) % len(base),
        round_starts=np.arange(0, len(trees) + 1, len(base)),
        subset_starts=np.arange(len(words) + 1),
        subset_words=words,
        derived=binned.derived,
    )


def blend(members: Sequence[Ensemble], shares: Sequence[float]) -> Ensemble:
    """The weighted mean of ensembles, as one ensemble whose round m holds every member's round m."""
    first = members[0]
    versions: dict[Hashable, dict[int, Derived]] = {}
    for each in (each for member in members for each in member.derived):
        versions.setdefault(each.identity, {})[id(each)] = each
    derived = [next(iter(same.values())).merged(list(same.values())) for same in versions.values()]
    feature_starts = first.n_columns + starts_of(e.width for e in derived)
    features_of = {identity: np.arange(*feature_starts[i : i + 2]) for i, identity in enumerate(versions)}
    words = np.unique(np.concatenate([member.subset_words for member in members]))

    rounds = np.concatenate([np.repeat(np.arange(m.n_rounds), np.diff(m.round_starts)) for m in members])
    sizes = np.concatenate([np.diff(member.tree_starts) for member in members])
    order = np.argsort(rounds, kind="stable")
    tree_starts = starts_of(sizes[order])
    new_starts = np.split(
        tree_starts[np.argsort(order)], starts_of(len(m.tree_outputs) for m in members)[1:-1]
    )
    nodes = np.zeros(tree_starts[-1], NODE)
    for member, share, starts in zip(members, shares, new_starts, strict=True):
        own = member.nodes.view(WHOLE_NODE).copy().view(NODE)
        is_leaf = own["feature"] == LEAF
        own["value"][is_leaf] = rounded(share * own["value"][is_leaf], _LEAF_BITS)
        own["gain"] = rounded(share * own["gain"], _GAIN_BITS)
        # The last entry of each table is what -1 looks up.
        features = [
            np.arange(first.n_columns),
            *(features_of[e.identity] for e in member.derived),
            np.array([LEAF]),
        ]
        own["feature"] = np.concatenate(features)[own["feature"]]
        own["subset"] = np.append(np.searchsorted(words, member.subset_words), NUMERIC)[own["subset"]]
        places = np.arange(len(own)) + np.repeat(
            starts - member.tree_starts[:-1], np.diff(member.tree_starts)
        )
        nodes.view(WHOLE_NODE)[places] = own.view(WHOLE_NODE)
    return replace(
        first,
        base=np.average([member.base for member in members], axis=0, weights=shares),
        nodes=nodes,
        tree_starts=tree_starts,
        tree_outputs=np.concatenate([member.tree_outputs for member in members])[order],
        round_starts=starts_of(np.bincount(rounds)),
        subset_starts=np.arange(len(words) + 1),
        subset_words=words,
        derived=tuple(derived),
    )
