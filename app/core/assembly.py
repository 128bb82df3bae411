"""Making ensembles: from a booster's trees, and by blending several into one."""

from collections.abc import Sequence

import numpy as np

from app.core.dtypes import Floats, starts_of
from app.core.ensemble import NODE, NUMERIC, Encoding, Ensemble
from app.core.losses import Loss
from app.core.scales import MAX_DIRECT_LEVELS


def assemble(
    trees: Sequence[bytes], base: Floats, loss: Loss, n_columns: int, encodings: tuple[Encoding, ...]
) -> Ensemble:
    """From the nodes of each round's trees, as the grower wrote them."""
    nodes = np.frombuffer(bytearray().join(trees), NODE)
    by_set = nodes["subset"] != NUMERIC
    later_codes = nodes["unseen_left"][by_set] * np.uint32(0b111 << MAX_DIRECT_LEVELS)
    words, nodes["subset"][by_set] = np.unique(
        nodes["subset"][by_set].astype(np.uint32) | later_codes, return_inverse=True
    )
    return Ensemble(
        loss=loss.name,
        quantile=loss.level,
        n_columns=n_columns,
        base=base,
        nodes=nodes,
        tree_starts=starts_of(len(tree) // NODE.itemsize for tree in trees),
        tree_outputs=np.arange(len(trees)) % len(base),
        round_starts=np.arange(0, len(trees) + 1, len(base)),
        subset_starts=np.arange(len(words) + 1),
        subset_words=words,
        encodings=encodings,
    )
