"""Requests for the engine in this process. They hold their tables as they are, so nothing is serialised."""

from typing import Any

import numpy as np
from sklearn.utils import check_array, column_or_1d

from ..tables.columns import FEW, Column
from ..tables.readers.arrow import from_arrow
from ..tables.table import MAX_CELLS, Table, check_size
from . import frames

_PLAIN_CELLS = {float, int, bool, str, type(None)}


def checked(X: Any) -> Any:
    """Bare rows as an array, or scikit-learn's usual error if they are no table."""
    if frames.has_columns(X):
        return X
    if hasattr(X, "toarray"):
        check_size(*X.shape)
    rows = frames.as_rows(X)
    if rows.ndim != 2 or not rows.size or rows.dtype.kind == "c":
        check_array(rows, dtype=None, ensure_all_finite=False)
    return rows


def table_of(X: Any) -> Table:
    """What the service would read from the client. Floats alone skip Arrow, to stay one uncopied matrix."""
    if frames.is_pandas(X) and all(map(_is_float, set(X.dtypes.tolist()))):
        return _as_arrow(Table.from_matrix(X.to_numpy(np.float64), frames.names_of(X)))
    if type(X) in (np.ndarray, np.memmap) and _is_float(X.dtype):
        return _as_arrow(Table.from_matrix(np.asarray(X, np.float64)))
    source = frames.to_arrow(X)
    return from_arrow(source, source.schema, MAX_CELLS)


def rows_of(X: Any) -> Table:
    """A table to predict for. A few plain rows are read in less time than it takes to make their columns."""
    is_pandas = frames.is_pandas(X)
    if (is_pandas or isinstance(X, np.ndarray)) and len(X) <= FEW:
        cells = X.to_numpy(object) if is_pandas else X
        rows = cells.tolist()
        if cells.dtype.kind not in "mM" and {type(cell) for row in rows for cell in row} <= _PLAIN_CELLS:
            return _as_arrow(Table.from_rows(rows, frames.names_of(X) if is_pandas else None))
    return table_of(X)


def column_of(values: Any, warn: bool = False) -> Column | None:
    """A target or weights, read as they would be in a column of the table."""
    if values is None:
        return None
    if len(getattr(values, "shape", ())) != 1 and not hasattr(values, "null_count"):
        values = column_or_1d(frames.as_rows(values), warn=warn)
    return table_of({"values": values}).column(0)


def _is_float(dtype: Any) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind == "f"


def _as_arrow(table: Table) -> Table:
    table.format = "arrow"
    return table
