"""Models to and from files, in every format that boostd knows."""

from typing import Literal

import numpy as np

from ..errors import InvalidModel, MissingExtra, quote
from ..modeling.model import Model
from ..modeling.native import dump_model, load_model
from . import from_lightgbm, from_xgboost
from .conversion import to_model
from .foreign import MAX_FILE_BYTES, Damaged, limit

ExportFormat = Literal["native", "onnx"]
ImportFormat = Literal["native", "lightgbm", "xgboost"]

_READERS = {"lightgbm": ("LightGBM", from_lightgbm.read), "xgboost": ("XGBoost", from_xgboost.read)}
# What reading a field that is absent, or of the wrong type or shape, can raise.
_MALFORMED = (LookupError, ValueError, TypeError, AttributeError, ArithmeticError, RecursionError)


def export_model(model: Model, format: ExportFormat) -> bytes:
    if format == "native":
        return dump_model(model)
    try:
        from .to_onnx import to_onnx
    except ModuleNotFoundError as error:
        raise MissingExtra(
            'Exporting to ONNX needs the onnx extra. In a clone of boostd, run: pip install ".[onnx]"'
        ) from error
    return to_onnx(model)


def import_model(data: bytes, format: ImportFormat) -> Model:
    if format == "native":
        return load_model(data)
    library, read = _READERS[format]
    limit(len(data), MAX_FILE_BYTES, "bytes")
    try:
        with np.errstate(all="ignore"):  # The ensemble refuses whatever has overflowed.
            return to_model(read(data))
    except _MALFORMED as error:
        raise InvalidModel(
            f"The {library} file is damaged: {_fault(error)}. Save it again, and send it unchanged."
        ) from error


def _fault(error: Exception) -> str:
    if isinstance(error, Damaged):
        return str(error)
    if isinstance(error, KeyError):
        return f"it lacks {quote(error.args[0])}"
    return f"a part of it is malformed ({quote(str(error), 100)})"
