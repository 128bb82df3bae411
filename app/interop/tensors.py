"""Bodies of the Open Inference Protocol: JSON that describes tensors, and perhaps their bytes after it."""

import math
import re
import struct
from collections.abc import Collection, Mapping, Sequence
from itertools import chain
from typing import Annotated, Any, Literal

import numpy as np
import orjson
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from ..core.dtypes import Floats
from ..errors import InvalidData, InvalidRequest, UnreadableBody, quote
from ..tables.columns import is_exact, pack
from ..tables.readers.json import end_of_numbers, number_array, parse_json
from ..tables.spelling import counted
from ..tables.table import MAX_COLUMNS, Table, check_size

HEADER = "Inference-Header-Content-Length"  # Where the JSON ends, when bytes follow it.

Datatype = Literal[
    "BOOL", "UINT8", "UINT16", "UINT32", "UINT64", "INT8", "INT16", "INT32", "INT64", "FP16", "FP32", "FP64",
    "BYTES",
]  # fmt: skip
OutputName = Literal["predict", "predict_proba"]
Cells = Floats | list[Any]  # Flat, row after row.

_LENGTH = struct.Struct("<I")  # It comes before each element of a BYTES tensor.
_DATA = re.compile(rb'"data"\s*:\s*(\[)\s*(\[?)')
_WORTH_CUTTING = 1024  # Bytes.


class InputParameters(BaseModel):
    binary_data_size: int | None = Field(None, ge=0, description="The tensor's bytes after the JSON.")


class Input(BaseModel):
    name: str = Field(description="A column's name, or any name for a whole matrix.")
    shape: list[Annotated[int, Field(ge=1, lt=2**31)]] = Field(min_length=1, max_length=2, fail_fast=True)
    datatype: Datatype
    parameters: InputParameters | None = None
    data: Any = Field(None, description="The cells, row after row: flat, or as a list of rows.")


class OutputParameters(BaseModel):
    binary_data: bool | None = None
    classification: Literal[0] = Field(0, description="Triton's ranking of classes is not offered.")


class Output(BaseModel):
    name: OutputName
    parameters: OutputParameters | None = None


class RequestParameters(BaseModel):
    binary_data_output: bool = False
    threshold: float | None = Field(default=None, ge=0, le=1, description="As `?threshold=` of predict.")


class InferenceRequest(BaseModel):
    """Members and parameters that are not listed here are ignored, as clients add their own."""

    model_config = ConfigDict(
        json_schema_extra={
            "examples": [{"inputs": [{"name": "X", "shape": [1, 2], "datatype": "FP64", "data": [0.9, 0.8]}]}]
        }
    )

    id: str | None = None
    parameters: RequestParameters | None = None
    inputs: list[Input] = Field(min_length=1, max_length=MAX_COLUMNS, fail_fast=True)
    outputs: list[Output] | None = Field(None, max_length=2, description="Left out, all of them.")


def read_request(body: bytes, json_bytes: int, columns: Collection[str]) -> tuple[InferenceRequest, Table]:
    """`columns` are the model's, which tell a lone column from a matrix."""
    text, arrays = _cut_arrays(body[:json_bytes])
    request = _validate(text)
    rest = memoryview(body)[json_bytes:]
    tensors = []
    for tensor in request.inputs:
        check_size(tensor.shape[0], math.prod(tensor.shape[1:]))
        size = tensor.parameters.binary_data_size if tensor.parameters else None
        if size is None:
            data = arrays.pop(tensor.data, None) if isinstance(tensor.data, str) else tensor.data
            tensors.append(_from_json(tensor, data))
        elif size > len(rest):
            raise UnreadableBody(
                f"The body ends before the {size:,} bytes of input {quote(tensor.name)} do. "
                f"Check its binary_data_size and the header {HEADER}."
            )
        else:
            tensors.append(_from_bytes(tensor, rest[:size]))
            rest = rest[size:]
    if rest:
        raise UnreadableBody(f"The body has {counted(len(rest), 'byte')} that no binary_data_size claims.")
    return request, _arrange(request.inputs, tensors, columns)


def write_response(
    members: dict[str, Any], outputs: Mapping[OutputName, NDArray[Any]], binary: Collection[OutputName]
) -> tuple[bytes, int | None]:
    """The body, and the length of its JSON if bytes follow."""
    described, tails = [], []
    for name, values in outputs.items():
        datatype, flat = datatype_of(values), values.ravel()
        tensor: dict[str, Any] = {"name": name, "shape": values.shape, "datatype": datatype}
        if name in binary:
            tails.append(_join_texts(flat.tolist()) if datatype == "BYTES" else flat.tobytes())
            tensor["parameters"] = {"binary_data_size": len(tails[-1])}
        else:
            tensor["data"] = flat.tolist() if datatype == "BYTES" else flat
        described.append(tensor)
    text = orjson.dumps(members | {"outputs": described}, option=orjson.OPT_SERIALIZE_NUMPY)
    return (b"".join([text, *tails]), len(text)) if tails else (text, None)


def datatype_of(values: NDArray[Any]) -> str:
    return {"b": "BOOL", "i": "INT64", "f": "FP64", "O": "BYTES"}[values.dtype.kind]


def _cut_arrays(text: bytes) -> tuple[bytes, dict[str, Floats]]:
    """Parse long lists of numbers without a Python object for each, and leave their keys in the text."""
    kept: list[bytes] = []
    arrays: dict[str, Floats] = {}
    position = 0
    if len(text) > _WORTH_CUTTING:
        for found in _DATA.finditer(text):
            start = found.start(1)
            end = end_of_numbers(text, start)
            if end - start > _WORTH_CUTTING:
                values = number_array(text[start:end], 2 if found[2] else 1)
                if values is not None:
                    kept += text[position:start], b'"@%d"' % start
                    arrays[f"@{start}"], position = values, end
    return (b"".join([*kept, text[position:]]) if kept else text), arrays


def _validate(text: bytes) -> InferenceRequest:
    try:
        return InferenceRequest.model_validate(parse_json(text))
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        place = ".".join(map(str, first["loc"])) or "The body"
        raise InvalidRequest(f"{place} is not valid. {first['msg'].partition(' or instance')[0]}.") from None
    except ValueError:
        raise UnreadableBody(
            f"The body is not valid JSON. {HEADER} must give the JSON's length if binary tensors "
            "follow it, and be left out if none do."
        ) from None


def _from_json(tensor: Input, data: object) -> Cells:
    shapes = [(math.prod(tensor.shape),), tuple(tensor.shape)]
    if isinstance(data, np.ndarray):
        if data.shape in shapes:
            return data.ravel()
    elif not isinstance(data, list):
        raise InvalidRequest(f"Input {quote(tensor.name)} needs a list under `data`, or a binary_data_size.")
    elif data and type(data[0]) is list:
        if {(len(data), len(row)) if type(row) is list else None for row in data} == {shapes[1]}:
            return _packed(list(chain.from_iterable(data)))
    elif (len(data),) in shapes:
        return _packed(data)
    raise _misfit(tensor)


def _packed(cells: list[Any]) -> Cells:
    packed = cells if isinstance(cells[0], str) else pack(cells)
    return packed if isinstance(packed, np.ndarray) else cells


def _from_bytes(tensor: Input, data: memoryview) -> Cells:
    count = math.prod(tensor.shape)
    if tensor.datatype == "BYTES":
        return _split_texts(tensor, bytes(data), count)
    dtype = np.dtype(tensor.datatype.lower().replace("fp", "float"))
    if len(data) != count * dtype.itemsize:
        raise _misfit(tensor)
    values = np.frombuffer(data, dtype)
    floats = values.astype(np.float64)
    if dtype.kind == "f" or (dtype.kind != "b" and is_exact(floats)):
        return floats
    cells: list[Any] = values.tolist()  # Truth values, and ids too long for a float, name categories.
    return cells


def _split_texts(tensor: Input, data: bytes, count: int) -> list[str]:
    texts, end = [], 0
    try:
        for _ in range(count):
            start = end + _LENGTH.size
            end = start + _LENGTH.unpack_from(data, end)[0]
            texts.append(data[start:end].decode())
    except struct.error:
        raise _misfit(tensor) from None
    except UnicodeDecodeError:
        raise InvalidData(f"In input {quote(tensor.name)}, element {len(texts)} is not UTF-8 text.") from None
    if end != len(data):
        raise _misfit(tensor)
    return texts


def _join_texts(texts: list[str]) -> bytes:
    encoded = {text: _LENGTH.pack(len(text.encode())) + text.encode() for text in set(texts)}
    return b"".join(map(encoded.__getitem__, texts))


def _misfit(tensor: Input) -> InvalidData:
    return InvalidData(
        f"The data of input {quote(tensor.name)} does not fit its shape {tensor.shape}, which takes "
        f"{counted(math.prod(tensor.shape), f'{tensor.datatype} element')}, row after row."
    )


def _arrange(inputs: Sequence[Input], tensors: Sequence[Cells], columns: Collection[str]) -> Table:
    wide = [tensor for tensor in inputs if math.prod(tensor.shape[1:]) > 1]
    if len(inputs) == 1 and (wide or inputs[0].name not in columns):
        shape, cells = inputs[0].shape, tensors[0]
        width = shape[-1] if len(shape) == 2 or len(columns) > 1 else 1  # A bare vector is one row.
        check_size(len(cells) // width, width)
        if isinstance(cells, np.ndarray):
            return Table.from_matrix(cells.reshape(-1, width))
        return Table.from_columns([cells[column::width] for column in range(width)])
    if wide:
        raise InvalidData(
            f"Input {quote(wide[0].name)} has the shape {wide[0].shape}. Send one matrix alone, or a tensor "
            "of shape [rows] or [rows, 1] for each column."
        )
    return Table.from_columns(tensors, [tensor.name for tensor in inputs])
