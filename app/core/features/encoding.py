"""Numbers looked up by the level of a categorical column, or by the levels or whole numbers of several."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from ..dtypes import Floats, Ints, starts_of
from ..graph import Graph, Operand
from ..inputs import NO_TEXTS, Texts
from ..jit.compiler import kernel, step
from ..jit.intrinsics import pick
from .derived import Derived, Fill

# Each column has a field in a key. It holds the code plus this offset, or 0 if that is missing or too large.
_OFFSET = 2
MOST_COLUMNS = 8


def _field_bits(n_columns: int) -> int:
    return 32 if n_columns <= 2 else 63 // n_columns


def most_codes(n_columns: int) -> int:
    """How many codes each of so many columns can have in a key, with the offset."""
    return int(2 ** min(_field_bits(n_columns), 30))


@dataclass(frozen=True, eq=False)
class Encoding(Derived):
    kind = "encoding"
    keys: Ints  # Sorted; see `level_keys`.
    values: Floats  # (keys + 1, width). The last row serves every key that is not listed.

    @property
    def width(self) -> int:
        return int(self.values.shape[1])

    def compute(self, X: Floats, texts: Texts = NO_TEXTS) -> Floats:
        n_sources = len(self.columns)
        features = np.empty((len(X), n_sources + self.width))
        features[:, :n_sources] = X[:, self.columns]
        self.filler([type(self)(tuple(range(n_sources)), self.keys, self.values)])(features, texts, n_sources)
        return features[:, n_sources:]

    @classmethod
    def filler(cls, run: Sequence[Self]) -> Fill:
        tables = _Tables(
            np.array([column for each in run for column in each.columns], np.int64),
            starts_of(len(each.columns) for each in run),
            np.array([(_field_bits(len(each.columns)), most_codes(len(each.columns))) for each in run]),
            np.concatenate([each.keys for each in run]),
            starts_of(len(each.keys) for each in run),
            np.concatenate([each.values.ravel() for each in run]),
            starts_of(each.values.size for each in run),
        )
        return lambda features, _, at: _look_up(tables, features, at)

    def export(self, graph: Graph, values: Mapping[int, str], names: Sequence[str]) -> str:
        key: Operand = np.zeros(1, np.int64)
        for codes in (values[column] for column in self.columns):
            whole = graph.op("Add", graph.op("Floor", codes), float(_OFFSET))
            is_small = graph.op("Less", whole, float(most_codes(len(self.columns))))
            part = graph.op("Where", graph.op("And", graph.op("Greater", whole, 0.0), is_small), whole, 0.0)
            shifted = graph.op("Mul", key, np.array(2 ** _field_bits(len(self.columns))))
            key = graph.op("Add", shifted, graph.op("Cast", part, to=np.dtype(np.int64)))
        row = graph.op(
            "LabelEncoder",
            graph.op("Reshape", key, np.array([-1])),
            keys_int64s=[*self.keys.tolist(), -1],  # The list may not be empty, and no key is negative.
            values_int64s=list(range(len(self.values))),
            default_int64=len(self.keys),
        )
        return graph.op("Gather", self.values, row)

    def is_valid(self) -> bool:
        keys, values = self.keys, self.values
        return bool(
            (keys.dtype.str, keys.ndim, values.dtype.str, values.ndim) == ("<i8", 1, "<f8", 2)
            and len(self.columns) <= MOST_COLUMNS
            and (keys[:-1] < keys[1:]).all()
            and len(values) == len(keys) + 1
            and values.size
            and np.isfinite(values).all()
        )


def level_keys(X: Floats, columns: tuple[int, ...]) -> Ints:
    """One integer a row, which stands for its levels of these columns."""
    keys = np.zeros(len(X), np.int64)
    for column in columns:
        _extend_keys(keys, X[:, column].copy(), _field_bits(len(columns)), most_codes(len(columns)))
    return keys


@step
def _extended(key: int, code: float, bits: int, most: int) -> int:
    whole = np.floor(code) + _OFFSET
    return key << bits | (int(whole) if 0 < whole < most else 0)


@kernel
def _extend_keys(keys: Ints, codes: Floats, bits: int, most: int) -> None:
    for row in range(len(keys)):
        keys[row] = _extended(keys[row], codes[row], bits, most)


class _Tables(NamedTuple):
    """Several encodings, laid end to end."""

    columns: Ints
    column_starts: Ints
    fields: Ints  # (encodings, 2): the bits, and the most codes, of each column in a key.
    keys: Ints
    key_starts: Ints
    values: Floats
    value_starts: Ints


@kernel
def _look_up(tables: _Tables, features: Floats, at: int) -> None:
    """Read each row's codes from `features`, and write its encodings there from column `at` on."""
    for index in range(len(tables.fields)):
        columns = tables.columns[tables.column_starts[index] : tables.column_starts[index + 1]]
        keys = tables.keys[tables.key_starts[index] : tables.key_starts[index + 1]]
        values = tables.values[tables.value_starts[index] : tables.value_starts[index + 1]]
        width = len(values) // (len(keys) + 1)
        for row in features:
            key = 0
            for column in columns:
                key = _extended(key, row[column], tables.fields[index, 0], tables.fields[index, 1])
            found = _find(keys, key) * width
            for output in range(width):
                row[at + output] = values[found + output]
        at += width


@step
def _find(keys: Ints, key: int) -> int:
    """The position of `key`, or len(keys) if it is absent."""
    if not len(keys):
        return 0
    at: int = key - keys[0]  # Right whenever no level before it is absent.
    if not (0 <= at < len(keys) and keys[at] == key):
        at, size = 0, len(keys)
        while size > 1:
            at = pick(keys[np.uint64(at + (size >> 1))] <= key, at + (size >> 1), at)
            size -= size >> 1
    return at if keys[at] == key else len(keys)
