"""The binned table, arranged so that histograms are quick to build.

Features are divided into feature groups, and a group is one thread's task. A group takes one of three forms:

- dense: each row's bins side by side, so that one cache line feeds many histograms;
- sparse, for features that are mostly one value: each row lists only its other bins;
- presorted, when bins do not fit a byte: each feature's rows in the order of its values.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..dtypes import Bytes, Floats, Ints, Records, aligned, record, starts_of
from ..features.binning import Bins
from ..jit.compiler import kernel, span, step
from ..jit.threads import parallel_map

STRIDE = 260  # Histogram cells for each feature. A power of two would put them all in the same cache sets.
DENSE_WIDTH, _SPARSE_WIDTH, _LEAST_WIDTH = 32, 128, 4
_TALL_ROWS = 120_000  # From here on, threads divide a narrow table by rows, not by features.
_FEATURES_PER_THREAD = 8  # With fewer, a table counts as narrow.
SPARSE_RUN = 8  # Lists are padded to whole runs, as a loop of one length is not mispredicted.
_SPARSE_SHARE = 0.75  # A sparse feature has this share of the rows in its most frequent bin.
_SPARSE_OVERHEAD = 24  # What a row's list costs, in histogram updates.

_FEATURE = record(
    "id code",  # The number that the model knows the feature by, and its row in `codes`.
    "n_bins edges_start categorical monotone",
    "common_bin",  # Its most frequent bin, which a sparse group leaves out.
    "seen_bins",  # Bit b says that training has rows in bin b. A numeric feature has only bit 0, for missing.
)


class BinLayout(NamedTuple):
    """The first `n_train` rows are for training. The rest, up to `n_rows`, only pass through the trees."""

    features: Records
    upper_edges: Floats
    group_starts: Ints  # Into `features`; dense groups come first.
    codes: Bytes  # (codes, rows). Empty when presorted.
    dense: Bytes  # (groups, rows, bins)
    sparse_starts: Ints  # (groups, rows + 1), into `sparse_cells`.
    sparse_cells: NDArray[np.uint16]  # Positions in the group's histogram.
    wide_codes: NDArray[np.uint32]  # (codes, rows). Empty unless presorted.
    presorted: Ints  # (features, rows): a bin in the high half, a row in the low half.
    n_train: int
    n_rows: int


@step
def is_presorted(layout: BinLayout) -> bool:
    return len(layout.wide_codes) > 0


def make_layout(bins: Bins, n_train: int, n_rows: int, monotone: Ints, threads: int) -> BinLayout:
    """Drop the constant features of `bins` and group the rest. `monotone` has a direction for each."""
    train = bins.codes[:, :n_train]
    features = np.zeros(len(train), _FEATURE)
    features["id"], features["code"], features["monotone"] = bins.ids, np.arange(len(train)), monotone
    features["n_bins"] = np.where(
        bins.categorical, train.max(axis=1) + np.int64(1), [len(edges) + 1 for edges in bins.upper_edges]
    )
    features["edges_start"] = starts_of(map(len, bins.upper_edges))[:-1]
    features["categorical"] = bins.categorical
    features["seen_bins"] = [
        np.bitwise_or.reduce(np.uint32(1) << codes) if categorical else codes.min() == 0
        for codes, categorical in zip(train, bins.categorical, strict=True)
    ]
    features = features[np.ptp(train, axis=1) > 0]
    layout = BinLayout(
        features,
        np.concatenate([np.zeros(0), *bins.upper_edges]),
        _group_starts(len(features), DENSE_WIDTH, threads),
        np.zeros((0, 0), np.uint8),
        np.zeros((0, 0, 0), np.uint8),
        np.zeros((0, 0), np.int64),
        np.zeros(0, np.uint16),
        np.zeros((0, 0), np.uint32),
        np.zeros((0, 0), np.int64),
        n_train,
        n_rows,
    )
    if train.dtype == np.uint8:
        return _with_groups(layout._replace(codes=bins.codes), threads)
    entries = train[features["code"]].astype(np.int64) << 32 | np.arange(n_train)
    return layout._replace(wide_codes=bins.codes, presorted=np.sort(entries, axis=1))


def _group_starts(n_features: int, width: int, threads: int) -> Ints:
    """Even groups of at most `width` features, and as many as the threads can share evenly."""
    n_groups = min(threads * -(-n_features // (width * threads)), -(-n_features // _LEAST_WIDTH))
    return np.arange(n_groups + 1) * n_features // max(1, n_groups)


def _with_groups(layout: BinLayout, threads: int) -> BinLayout:
    """Class each feature as dense or sparse, and divide both kinds into groups of about equal work."""
    features, n_train = layout.features, layout.n_train
    counts = [np.bincount(layout.codes[code, : n_train : 1 + n_train // 2000]) for code in features["code"]]
    features["common_bin"] = [count.argmax() for count in counts]
    shares = np.array([count.max() / count.sum() for count in counts])
    is_sparse = shares >= _SPARSE_SHARE
    is_sparse &= shares[is_sparse].sum() > _SPARSE_OVERHEAD
    n_threads = 1 if n_train >= _TALL_ROWS and len(features) < _FEATURES_PER_THREAD * threads else threads
    dense, sparse = features[~is_sparse], features[is_sparse]
    sparse_work = (1 - shares[is_sparse]).sum() + _SPARSE_OVERHEAD * is_sparse.any()
    on_sparse = round(n_threads * sparse_work / max(1, sparse_work + len(dense)))
    dense_starts = _group_starts(len(dense), DENSE_WIDTH, max(1, n_threads - on_sparse))
    sparse_starts = _group_starts(len(sparse), _SPARSE_WIDTH, max(1, on_sparse))
    ends, cells = _sparse_groups(layout, np.split(sparse, sparse_starts[1:])[:-1], threads)
    return layout._replace(
        features=np.concatenate([dense, sparse]),
        group_starts=np.concatenate([dense_starts, len(dense) + sparse_starts[1:]]),
        dense=_dense_groups(layout, np.split(dense, dense_starts[1:])[:-1], threads),
        sparse_starts=ends,
        sparse_cells=cells,
    )


def _dense_groups(layout: BinLayout, groups: list[Records], threads: int) -> Bytes:
    """A row's bytes are a power of two, so that none straddles two cache lines."""
    width = 1 << (max(map(len, groups), default=1) - 1).bit_length()
    packed = aligned((len(groups), layout.n_train, width), np.uint8)
    parallel_map(lambda i, _: _pack_dense(layout.codes, groups[i], packed[i]), len(groups), threads, 1)
    return packed


def _sparse_groups(layout: BinLayout, groups: list[Records], threads: int) -> tuple[Ints, NDArray[np.uint16]]:
    """The layout's `sparse_starts` and `sparse_cells`."""
    ends = np.zeros((len(groups), layout.n_train + 1), np.int64)
    for group, sizes in zip(groups, ends, strict=True):
        for feature in group:
            sizes[1:] += layout.codes[feature["code"], : layout.n_train] != np.uint8(feature["common_bin"])
    np.cumsum(ends + -ends % SPARSE_RUN, out=ends.reshape(-1))
    # Padding points past the features' last bins, at many cells so that its additions do not queue up.
    spare = np.arange(1, min(map(len, groups), default=1) + 1)[:, None] * STRIDE - np.arange(1, 5)
    cells = np.resize(spare.astype(np.uint16), ends.max(initial=0))
    parallel_map(
        lambda i, _: _list_sparse(layout.codes, groups[i], ends[i].copy(), cells), len(groups), threads, 1
    )
    return ends, cells


@kernel
def _pack_dense(codes: Bytes, features: Records, packed: Bytes) -> None:
    """Transpose a group's `codes` (features, rows) into `packed` (rows, bytes)."""
    for first in range(0, len(packed), 1024):
        for index in range(len(features)):
            column = codes[features[index]["code"]]
            for row in span(first, min(first + 1024, len(packed))):
                packed[row, index] = column[row]


@kernel
def _list_sparse(codes: Bytes, features: Records, next_free: Ints, cells: NDArray[np.uint16]) -> None:
    """Write each row's uncommon bins to `cells`, from `next_free[row]` on, which is advanced."""
    for index in range(len(features)):
        column, common = codes[features[index]["code"]], features[index]["common_bin"]
        for row in span(0, len(next_free) - 1):
            if column[row] != common:
                cells[next_free[row]] = index * STRIDE + int(column[row])
                next_free[row] += 1
