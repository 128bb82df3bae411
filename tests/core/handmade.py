"""Random ensembles with every kind of node, such as no single fit would give."""

from dataclasses import replace

import numpy as np

from boostd.core.ensemble import LEAF, NODE, NUMERIC, UNSEEN, Ensemble
from boostd.core.features.encoding import Encoding, level_keys

LEVELS = (0, 0, 0, 3, 70)  # Three numeric columns and two categorical ones.


def random_rows(rng, n_rows):
    """Numbers that often equal a threshold, and codes; with missing, infinite and unseen cells."""
    numbers = [*range(-2, 3), 0.5, np.inf, -np.inf, np.nan]
    choices = [[*range(levels), UNSEEN, np.nan] if levels else numbers for levels in LEVELS]
    X = np.column_stack([rng.choice(cells, n_rows) for cells in choices])
    X[rng.random(X.shape) < 0.05] = np.nan
    X[rng.random(n_rows) < 0.1, -1] = UNSEEN
    return X


def random_ensemble(rng, loss="squared_error", n_outputs=1, n_rounds=4, max_splits=12):
    seen = random_rows(rng, 200)
    encodings = []
    for columns, width in (((4,), 2), ((3, 4), 1), ((4, 3), 1)):
        keys = np.unique(level_keys(seen, columns))
        encodings.append(Encoding(columns, keys, rng.normal(size=(len(keys) + 1, width))))
    sizes = rng.integers(1, 4, 8)
    words = rng.integers(0, 2**32, sizes.sum(), np.uint32)
    words[: sizes[0]] = 0
    trees = [_tree(rng, rng.integers(max_splits + 1), len(sizes)) for _ in range(n_rounds * n_outputs)]
    return assemble(
        trees,
        len(LEVELS),
        loss=loss,
        base=rng.normal(size=n_outputs),
        subset_starts=np.cumsum([0, *sizes]),
        subset_words=words,
        derived=tuple(encodings),
    )


def assemble(trees, n_columns, loss="squared_error", base=(0.0,), **parts):
    return Ensemble(
        loss=loss,
        n_columns=n_columns,
        base=np.array(base),
        nodes=np.concatenate([np.zeros(0, NODE), *trees]),
        tree_starts=np.cumsum([0, *map(len, trees)]),
        tree_outputs=np.arange(len(trees)) % len(base),
        round_starts=np.arange(0, len(trees) + 1, len(base)),
        **parts,
    )


def leaves(values):
    nodes = np.zeros(len(values), NODE)
    nodes["feature"], nodes["subset"], nodes["value"] = LEAF, NUMERIC, values
    return nodes


def _tree(rng, n_splits, n_subsets):
    nodes = leaves(rng.normal(size=2 * n_splits + 1))
    nodes["cover"][0] = 4096
    for left in range(1, len(nodes), 2):
        node = nodes[rng.choice(np.flatnonzero(nodes["feature"][:left] == LEAF))]
        node["feature"], node["left"] = rng.integers(len(LEVELS) + 4), left
        node["value"] = rng.integers(-2, 3) / 2
        node["missing_left"], node["unseen_left"] = rng.integers(2, size=2)
        if node["feature"] in np.flatnonzero(LEVELS):
            node["subset"] = rng.integers(n_subsets)
        share = rng.choice([0, 0.125, 0.25, 0.5, 0.75, 1])
        nodes["cover"][left : left + 2] = node["cover"] * share, node["cover"] * (1 - share)
    return nodes


def cut(model, n_rounds):
    """The model as it stood after its first `n_rounds`."""
    n_trees = model.round_starts[n_rounds]
    return replace(
        model,
        nodes=model.nodes[: model.tree_starts[n_trees]],
        tree_starts=model.tree_starts[: n_trees + 1],
        tree_outputs=model.tree_outputs[:n_trees],
        round_starts=model.round_starts[: n_rounds + 1],
    )
