"""The header of a model file of format 1, rewritten as today's. Its arrays need no change."""

from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from ..core.features.calendar import PARTS, CalendarParts


def upgrade(text: bytes) -> tuple[bytes, dict[str, NDArray[Any]]]:
    """The new header, and the arrays of the dates' parts, which format 1 counted among the input columns."""
    header = orjson.loads(text)
    header |= header.pop("columns")
    old, classes, scalars = header["features"], header.pop("classes"), header["scalars"]
    header["features"] = [
        each | {"kind": "empty" if each["empty"] else each["type"], "to_utc": True} for each in old
    ]
    header["task"] = {"kind": "regression" if classes is None else "classification", "labels": classes}

    quantile = scalars.pop("quantile")
    scalars |= {"level": quantile} if scalars["loss"] in ("quantile", "huber") else {}
    fitted, recipe = header["report"]["params"], header["recipe"]
    if "imported_from" in fitted:  # Its recipe named no loss, so a refit would have had the default.
        objective = fitted["objective"].rpartition(":")[2]
        recipe["params"] = {"loss": objective} if objective in ("poisson", "gamma", "tweedie") else {}

    calendars = [
        CalendarParts((column,), np.array(list(map(PARTS.index, each["parts"]))))
        for column, each in enumerate(old)
        if each["parts"]
    ]
    scalars["n_columns"] -= sum(each.width for each in calendars)
    listed, header["arrays"] = header["arrays"], {}
    for name, array in listed.items():
        part, _, number = name.rpartition("_")
        if number.isdecimal():  # Encodings now come after the calendars.
            name = f"{part}_{int(number) + len(calendars)}"
            scalars[f"kind_{int(number) + len(calendars)}"] = "encoding"
        header["arrays"][name] = array
    arrays = {f"{name}_{k}": a for k, each in enumerate(calendars) for name, a in each.to_arrays().items()}
    return orjson.dumps(header), arrays
