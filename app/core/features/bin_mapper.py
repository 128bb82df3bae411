"""From values to byte-sized bins, for training and prediction alike.

Each column has sorted edges. Bin 0 is missing, and a value with r edges below it is in bin r + 1. A column
with more than `PAGE` edges fills several bytes, each for its own run of them.

Most of the binary search is skipped: a value's float bits name a cell of a grid, which is even near the
median and logarithmic in the tails, and each cell knows the first edge in it.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..dtypes import Bytes, Floats, Matrix, Record, Records, record, starts_of
from ..jit.compiler import kernel, span, step
from ..jit.intrinsics import prefetch, shift_down, to_bits
from ..jit.simd import join, store

PAGE = 254  # The edges that one byte can tell apart, beside the bin for missing values.
BLOCK = 512  # Rows that are binned together.
_TOGETHER, _STRIP = 4, 64  # Columns and rows that are copied at a time, as neighbours share cache lines.
_RUN = 128  # Rows between prefetches. Any more at once, and the processor stalls until they arrive.
_FEW_EDGES = 12  # Comparing with each of them vectorises, and beats the grid.

# Level codes are binned by fixed edges: bin 1 is an unseen level, code c is in bin c + 2, and bin 31 takes
# all later codes. So a set of bins fits 32 bits.
MAX_DIRECT_LEVELS = 29
LEVEL_EDGES = np.nextafter(np.arange(MAX_DIRECT_LEVELS + 1.0), -np.inf)

_COLUMN = record(
    "column edges_start n_edges cells_start n_cells",  # Its index in X, and its runs of `edges` and `cells`.
    "byte",  # The first byte of a binned row that it fills.
    "origin shift",  # A value's grid cell is (its `_key` - origin) >> shift.
    "reach",  # The first step of the binary search within a cell.
    floats="low high centre width",  # The arguments of `_key`.
)


class BinMapper(NamedTuple):
    columns: Records
    edges: Floats  # Every column's edges, each run closed by an infinity.
    cells: NDArray[np.uint32]

    @classmethod
    def of(cls, indices: Sequence[int], edges: Sequence[Floats]) -> "BinMapper":
        columns = np.zeros(len(edges), _COLUMN)
        columns["column"] = indices
        columns["n_edges"] = sizes = np.array([len(run) for run in edges], np.int64)
        columns["n_cells"] = 16 * sizes + 1
        columns["edges_start"] = starts_of(sizes + 1)[:-1]
        columns["cells_start"] = starts_of(columns["n_cells"])[:-1]
        columns["byte"] = starts_of(_pages(sizes))[:-1]
        closed = np.concatenate([np.zeros(0), *(part for run in edges for part in (run, [np.inf]))])
        result = cls(columns, closed, np.zeros(columns["n_cells"].sum(), np.uint32))
        _build_grids(result)
        return result

    @property
    def n_bytes(self) -> int:
        """Bytes of bins for each row."""
        return int(_pages(self.columns["n_edges"]).sum())

    def fill(self, X: Matrix, n_rows: int, bins: Bytes, at: int = 0) -> None:
        """Write the bins of X's rows into `bins` (blocks, bytes, rows), from row `at` on."""
        _fill(self, X, n_rows, at, bins, np.empty((_TOGETHER, BLOCK)), np.empty(BLOCK, np.uint32))


def _pages(n_edges: NDArray[np.int64]) -> NDArray[np.int64]:
    return np.maximum(1, -(-n_edges // PAGE))


@step
def _key(x: float, low: float, high: float, centre: float, width: float) -> int:
    """An integer that never falls as x rises."""
    raised = x if x > low else low  # In two steps, the clamp compiles to a maximum and a minimum.
    offset = (raised if raised < high else high) - centre
    size = shift_down(to_bits(abs(offset) + width) - to_bits(width), 2)
    return size if offset > 0 else -size


@kernel
def _build_grids(mapper: BinMapper) -> None:
    """Choose each column's grid, and write to `mapper.cells` the number of edges before each cell."""
    for info in mapper.columns:
        edges = mapper.edges[info["edges_start"] : info["edges_start"] + info["n_edges"]]
        cells = mapper.cells[info["cells_start"] : info["cells_start"] + info["n_cells"]]
        if len(edges):
            middle, nearby = len(edges) // 2, len(edges) // 4
            info["low"], info["high"], info["centre"] = (
                _finite(edges[0]),
                _finite(edges[-1]),
                _finite(edges[middle]),
            )
            info["width"] = min(
                info["centre"] - _finite(edges[nearby]), _finite(edges[-1 - nearby // 2]) - info["centre"]
            )
        info["origin"] = _key(-np.inf, info["low"], info["high"], info["centre"], info["width"])
        while _cell(info, np.inf) >= len(cells):
            info["shift"] += 1
        passed = 0
        for cell in range(len(cells)):
            cells[cell] = passed
            while passed < len(edges) and _cell(info, edges[passed]) == cell:
                passed += 1
            while passed - cells[cell] > max(1, 2 * info["reach"]):
                info["reach"] = max(1, 2 * info["reach"])


@step
def _finite(x: float) -> float:
    return min(max(x, -1e300), 1e300)


@step
def _cell(info: Record, x: float) -> int:
    cell: int = (_key(x, info["low"], info["high"], info["centre"], info["width"]) - info["origin"]) >> info[
        "shift"
    ]
    return cell


@step
def _rank(mapper: BinMapper, info: Record, values: Floats, ranks: NDArray[np.uint32]) -> None:
    """Write to `ranks` the number of edges below each value. Separate loops keep the rows independent."""
    low, high, centre, width = info["low"], info["high"], info["centre"], info["width"]
    origin, shift, last = info["origin"], info["shift"], np.uint32(info["n_edges"])
    edges, cells = mapper.edges[info["edges_start"] :], mapper.cells[info["cells_start"] :]
    if last <= _FEW_EDGES:
        for i in span(0, len(values)):
            ranks[i] = edges[0] < values[i]
        for edge in edges[1:last]:
            for i in span(0, len(values)):
                ranks[i] += edge < values[i]
        return
    for i in span(0, len(values)):
        ranks[i] = shift_down(_key(values[i], low, high, centre, width) - origin, shift)
    reach = info["reach"]
    for i in span(0, len(values)):
        rank = cells[ranks[i]]
        ranks[i] = rank + (edges[rank] < values[i])
    while reach:  # Only where a cell holds several edges.
        for i in span(0, len(values)):
            ranks[i] += reach * (edges[min(np.uint32(ranks[i] + reach - 1), last)] < values[i])
        reach >>= 1


@step
def _copy_column(cells: Floats, start: int, stride: int, values: Floats) -> None:
    at, by = np.uint64(start), np.uint64(stride)
    for four in span(0, len(values) // 4):
        store(
            values, 4 * four, join(cells[at], cells[at + by], cells[at + by + by], cells[at + by + by + by])
        )
        at += by + by + by + by
    for i in span(len(values) // 4 * 4, len(values)):
        values[i], at = cells[at], at + by


@step
def _copy_columns(X: Matrix, columns: Records, first: int, n_rows: int, buffer: Floats) -> None:
    """Copy `n_rows` rows of some columns of X, from row `first` on, into `buffer` (columns, BLOCK)."""
    cells, row_step, column_step = X
    for strip in range(0, n_rows, _STRIP):
        for index in range(len(columns)):
            start = (first + strip) * row_step + columns[index]["column"] * column_step
            _copy_column(cells, start, row_step, buffer[index, strip : min(strip + _STRIP, n_rows)])


@step
def _prefetch_share(X: Matrix, columns: Records, index: int, first: int, at_row: int) -> None:
    """Start loading one run's share of the block at row `first`, which the processor would not foresee."""
    cells, row_step, column_step = X
    if column_step != 1:
        start, size = columns[index]["column"] * column_step + first + at_row, _RUN
    elif row_step <= 4 * len(columns):  # Or most of it would go unused.
        size = _RUN * row_step // len(columns)
        start = first * row_step + (index * BLOCK + at_row) // _RUN * size
    else:
        return
    for cell in range(start, start + size, 8):
        prefetch(cells, cell)


@kernel
def _fill(
    mapper: BinMapper,
    X: Matrix,
    stop: int,
    at: int,
    bins: Bytes,
    buffer: Floats,
    ranks: NDArray[np.uint32],
) -> None:
    """The loop of `BinMapper.fill`. `buffer` (_TOGETHER, BLOCK) and `ranks` (BLOCK,) are scratch."""
    for first in range(0, stop, BLOCK):
        n_rows = min(BLOCK, stop - first)
        block, offset = divmod(at + first, bins.shape[2])
        for index in range(len(mapper.columns)):
            info, values = mapper.columns[index], buffer[index % _TOGETHER, :n_rows]
            if index % _TOGETHER == 0:
                _copy_columns(X, mapper.columns[index : index + _TOGETHER], first, n_rows, buffer)
            for at_row in range(0, n_rows, _RUN):
                _prefetch_share(X, mapper.columns, index, first + BLOCK, at_row)
                run = values[at_row : at_row + _RUN]
                _rank(mapper, info, run, ranks)
                for page in range(max(1, -(-info["n_edges"] // PAGE))):
                    target = bins[block, info["byte"] + page, offset + at_row :]
                    for i in span(0, len(run)):
                        within = min(max(np.int32(ranks[i] - page * PAGE), np.int32(0)), np.int32(PAGE))
                        target[i] = within + 1 if run[i] == run[i] else 0
