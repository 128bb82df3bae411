"""From the tables that Python users hold to Arrow, in one way for the estimators and the client."""

import sys
from collections.abc import Mapping
from contextlib import suppress
from datetime import date, time, timedelta
from numbers import Number
from typing import Any

import numpy as np
import pyarrow as pa

from ..errors import InvalidData

Options = dict[str, Any]

_NAMING_COLUMNS = ("target", "weight", "exposure", "time", "group", "drop", "categorical", "numeric", "text")
_CELLS = (str, bytes, Number, date, time, timedelta, np.generic)
_UNCONVERTIBLE = (pa.ArrowException, TypeError, OverflowError)


def is_pandas(X: Any) -> bool:
    return "pandas" in sys.modules and isinstance(X, sys.modules["pandas"].DataFrame)


def _is_records(X: Any) -> bool:
    return isinstance(X, list | tuple) and bool(X) and isinstance(X[0], Mapping)


def has_columns(X: Any) -> bool:
    """Whether this is a data frame, an Arrow table, records or a mapping, as opposed to bare rows."""
    if hasattr(X, "toarray"):  # One of SciPy's sparse formats is a mapping.
        return False
    return hasattr(X, "__arrow_c_stream__") or is_pandas(X) or isinstance(X, Mapping) or _is_records(X)


def names_of(frame: Any) -> list[str] | None:
    """A pandas frame's column names, unless they only count the columns."""
    labels = frame.columns.tolist()
    return None if labels == list(range(len(labels))) else list(map(str, labels))


def as_rows(X: Any) -> Any:
    """Bare rows as an array. Lists keep each cell's type, where NumPy would turn them all into text."""
    if hasattr(X, "toarray"):
        return X.toarray()
    return np.array(X, object) if isinstance(X, list | tuple) else np.asanyarray(X)


def to_arrow(X: Any) -> pa.Table:
    """Columns without names get empty ones. A pandas index is no column."""
    if not has_columns(X):
        rows = as_rows(X)
        if rows.ndim != 2:
            raise InvalidData("X must be a table, or rows that are equally long. Give one row as [[1, 2]].")
        return pa.table(list(map(to_column, rows.T)), [""] * rows.shape[1])
    if is_pandas(X):
        return pa.table([to_column(column) for _, column in X.items()], names_of(X) or [""] * X.shape[1])
    if hasattr(X, "__arrow_c_stream__"):
        return pa.table(X)
    if isinstance(X, Mapping) and all(cell is None or isinstance(cell, _CELLS) for cell in X.values()):
        X = [X]
    if _is_records(X):
        if odd := [index for index, record in enumerate(X) if record.keys() != X[0].keys()]:
            raise InvalidData(
                f"Record {odd[0]} has other keys than the first. Give None for a missing value."
            )
        X = {name: [record[name] for record in X] for name in X[0]}
    columns = list(map(to_column, X.values()))
    if len(set(map(len, columns))) > 1:
        raise InvalidData("The columns of X differ in length. Give None for a missing value.")
    return pa.table(columns, list(map(str, X)))


def to_column(values: Any) -> pa.ChunkedArray:
    """Numbers are not copied. Cells of several types become text, as in a CSV file."""
    if hasattr(values, "__arrow_c_stream__") and not hasattr(values, "iloc"):
        return pa.chunked_array(values)
    kind = getattr(values, "dtype", None)
    if isinstance(kind, np.dtype) and kind.kind in "biuf":
        return pa.chunked_array([pa.array(np.asanyarray(values))])
    if hasattr(getattr(kind, "categories", None), "mid"):  # The intervals that pandas.cut makes.
        values = values.astype("string").astype("category")
    with suppress(*_UNCONVERTIBLE):
        return pa.chunked_array(_chunks(values))
    with suppress(*_UNCONVERTIBLE):
        return pa.chunked_array(_chunks(list(values)))
    return pa.chunked_array([list(map(_as_text, values))], pa.string())


def _chunks(values: Any) -> list[pa.Array]:
    array = pa.array(values, from_pandas=True)
    return list(array.chunks or [array.combine_chunks()]) if isinstance(array, pa.ChunkedArray) else [array]


def _as_text(cell: Any) -> str | None:
    if isinstance(cell, _CELLS):
        return None if cell != cell else str(cell)
    with suppress(*_UNCONVERTIBLE):
        if not pa.scalar(cell, from_pandas=True).is_valid:
            return None
    raise TypeError(f"Each cell of an argument must be a string, a number, a date or None, not {type(cell)}.")


def with_roles(table: pa.Table, options: Options, **roles: Any) -> tuple[pa.Table, Options]:
    """The table with a column for each role's values, as in `target=y`, and options that point to them."""
    width = table.num_columns
    options = {
        name: _from_start(value, width) if name in _NAMING_COLUMNS else value
        for name, value in options.items()
    }
    for role, values in roles.items():
        if values is None:
            continue
        if options.get(role) is not None:
            raise InvalidData(f"`{role}` names a column, but its values are given too. Keep one of them.")
        column = to_column(values)
        if len(column) != table.num_rows:
            raise InvalidData(f"There are {len(column):,} values of the {role}, but {table.num_rows:,} rows.")
        name = _unused_name(values, role, table.column_names) if any(table.column_names) else ""
        options[role] = name or table.num_columns
        table = table.append_column(name, column)
    return table, options


def _from_start(reference: Any, width: int) -> Any:
    """A position from the end would shift when a column is added."""
    if isinstance(reference, list):
        return [_from_start(each, width) for each in reference]
    return reference + width if isinstance(reference, int) and -width <= reference < 0 else reference


def _unused_name(values: Any, role: str, taken: list[str]) -> str:
    """A series' own name, or else that of its role."""
    name = own if isinstance(own := getattr(values, "name", None), str) and own.strip() else role
    while name in taken:
        name += "_"
    return name


def plain(value: Any) -> Any:
    """An option's value without NumPy's types, which a parameter search hands out."""
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, Mapping):
        return {str(key): plain(each) for key, each in value.items()}
    return list(map(plain, value)) if isinstance(value, list | tuple | set | range) else value


def as_stream(table: pa.Table) -> Any:
    """A binary file that holds the table in Arrow's streaming format."""
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return pa.BufferReader(sink.getvalue())
