"""Finding rows that were copied, as opposed to rows that are equal by chance.

Where columns have few values, independent rows repeat, and new rows will repeat them too. But chance that
makes a row twice also makes rows that differ from it in one cell. Copying makes no such neighbours.
"""

import numpy as np
from numpy.typing import NDArray

from ...dataset import Dataset
from ...dtypes import Floats, Ints
from .sampling import FEWEST_ROWS, cells_of, find_ids, n_distinct, sample, whole_columns

Keys = NDArray[np.uint64]

_LEAST_SHARE = 0.03  # Of the rows of any class. Fewer copies than this hardly move a figure.
_FEWEST_COPIES = 10  # In a small class of a large table.
_UNLIKELY = 0.05  # The number of twins that chance gives a row, below which a twin is a copy.
_ROOM = 10  # The columns' values must combine in so many times more ways than there are distinct rows.
_JUDGED_ROWS = 20_000


def find_copies(data: Dataset, time: Floats | None = None) -> Ints | None:
    """For each row, the first row that it is a copy of, or itself. Rows of different `time` are no copies."""
    ids = set(find_ids(data))
    columns = [cells_of(data, column) for column in range(data.n_columns) if column not in ids]
    columns += [] if time is None else [time]
    keys, classes = (
        _keys(data.y, len(columns)),
        data.y.astype(np.int64) if data.n_classes else np.zeros(len(data), np.int64),
    )
    fewest = np.maximum(_LEAST_SHARE * np.bincount(classes), min(_FEWEST_COPIES, _LEAST_SHARE * len(data)))
    for place, values in enumerate(columns, 1):
        keys += _keys(values, place - 1)
        if place in (4, 16, len(columns)) and len(data) - n_distinct(keys) < fewest.min():
            return None
    _, first, index, counts = np.unique(keys, return_index=True, return_inverse=True, return_counts=True)
    if not columns or len(first) < FEWEST_ROWS or (np.bincount(classes[first], counts - 1) < fewest).all():
        return None

    # Chance does not make every count even, say. The table was sent that many times over.
    if (times := int(np.gcd.reduce(counts))) > 1 and counts.max() > times:
        order = np.argsort(index, kind="stable")
        turn = np.arange(len(data)) - np.repeat(np.cumsum(counts) - counts, counts)
        origins = np.empty(len(data), np.int64)
        origins[order] = order[np.arange(len(data)) - turn + turn % (counts // times)[index[order]]]
        return origins
    judged = sample(len(first), _JUDGED_ROWS)
    rows = first[judged]
    chance = _twins_by_chance([values[rows] for values in (*columns, data.y)], keys[rows])
    is_copied = (chance * len(first) / len(rows) < _UNLIKELY)[counts[judged] > 1]
    has_room = not whole_columns(data.X).all() or bool(data.texts) or _has_room(columns, rows)
    return first[index] if has_room and 2 * is_copied.sum() > len(is_copied) else None


def _keys(values: Floats, place: int) -> Keys:
    """A hash of each cell and its column. A row's key is their sum, so a column can be taken out again."""
    keys = (np.asarray(values, np.float64) + 0.0).view(np.uint64) + np.uint64(
        (place + 1) * 0x9E3779B97F4A7C15 % 2**64
    )
    for factor in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
        keys ^= keys >> np.uint64(31)
        keys *= np.uint64(factor)
    return np.asarray(keys ^ keys >> np.uint64(31))


def _others_alike(keys: Keys) -> Ints:
    _, index, counts = np.unique(keys, return_inverse=True, return_counts=True)
    return counts[index] - 1


def _twins_by_chance(columns: list[Floats], keys: Keys) -> Floats:
    """For distinct rows: those that differ in one cell, times the odds that the cell would have matched."""
    twins = np.zeros(len(keys))
    for place, values in enumerate(columns):
        own = _keys(values, place)
        alike = _others_alike(own)
        twins += _others_alike(keys - own) * alike / (len(keys) - alike)
    return twins


def _has_room(columns: list[Floats], rows: Ints) -> bool:
    """Otherwise the table is a list of cases, such as one category and its price, and will be asked them."""
    return bool(sum(np.log(len(np.unique(values[rows]))) for values in columns) >= np.log(_ROOM * len(rows)))


def joined(groups: Ints, copies: Ints | None) -> Ints:
    """The groups, with those that share a copy made one, unless that would leave one with most rows."""
    if copies is None or (groups[copies] == groups).all():
        return groups
    from scipy.sparse import coo_array, csgraph  # Slow to import, and seldom needed.

    links = coo_array((np.ones(len(groups)), (groups, groups[copies])), shape=(groups.max() + 1,) * 2)
    merged: Ints = csgraph.connected_components(links, directed=False)[1].astype(np.int64)[groups]
    return merged if 2 * np.bincount(merged).max() <= len(groups) else groups
