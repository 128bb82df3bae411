"""Columns that would mislead a model or its users: what is done about them, and what is said."""

from collections.abc import Collection

from ..core.dataset import Dataset
from ..core.training.detection.columns import find_contradicted, find_counters, find_leaks, is_real_feature
from ..core.training.detection.sampling import is_in_step
from ..errors import quote
from ..tables.schema import Schema, shorten
from ..tables.types import Datetime, Numeric

_LEFT_OUT = "Left out column {}, which only counts the rows. To learn from it, name it in `numeric`."
_KEPT = (
    "Column {} counts the rows, and is kept because the target follows it. If new rows will continue the "
    "count, name it in `time`. If it is an id, name it in `drop`. Otherwise name it in `numeric`."
)


def row_counters(data: Dataset, schema: Schema, wanted: Collection[int]) -> tuple[list[int], list[str]]:
    """The features to leave out as row counters, and warnings. The request asks for the `wanted` ones."""
    numbers = [k for k, f in enumerate(schema.features) if isinstance(f, Numeric) and k not in wanted]
    counters = find_counters(data, [k for k in numbers if data.monotone is None or not data.monotone[k]])
    if len(counters) == data.n_columns:
        return [], []
    dates = [data.X[:, k] for k, feature in enumerate(schema.features) if isinstance(feature, Datetime)]
    left_out = [
        k
        for k in counters
        if any(is_in_step(data.X[:, k], date) for date in dates) or not is_real_feature(data, k, counters)
    ]
    warnings = [(_LEFT_OUT if k in left_out else _KEPT).format(quote(schema.names[k])) for k in counters]
    return left_out, shorten(warnings)


def warnings_about(data: Dataset, schema: Schema) -> list[str]:
    leaks = [
        f"Column {quote(schema.names[k])} gives the target away: alone, it predicts it almost exactly. "
        "If it is not known before the target is, name it in `drop`."
        for k in find_leaks(data)
    ]
    contradicted = [
        f"The monotone constraint on {quote(schema.names[k])} runs against the data, so the model can make "
        "little use of that column. Check its sign."
        for k in find_contradicted(data)
    ]
    return shorten(leaks) + shorten(contradicted)
