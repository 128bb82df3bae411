"""Writes a model as an ONNX graph: inputs, derived columns, trees, and the task's outputs."""

import json
from typing import Any

import numpy as np
import onnx
from numpy.typing import DTypeLike, NDArray
from onnx import helper, numpy_helper

from .. import __version__
from ..core.graph import Operand
from ..modeling.model import Model
from ..tables.schema import Schema
from ..tables.types.numeric import Numeric, missing_as_nan
from .onnx_trees import write_trees

_ML = "ai.onnx.ml"
_OPSETS = [helper.make_opsetid("", 21), helper.make_opsetid(_ML, 5)]
_ML_OPERATORS = ("LabelEncoder", "TreeEnsemble")
_IR_VERSION = 10
_OUTPUTS = ("predict", "predict_proba", "raw")


class _Graph:
    """The `Graph` that features, derived columns, links and tasks write themselves into."""

    def __init__(self) -> None:
        self.proto = onnx.GraphProto(name="boostd")
        self.input_names: list[str] = []
        self._names = set(_OUTPUTS)

    def _claim(self, name: str) -> str:
        while name in self._names:
            name += "_"
        self._names.add(name)
        return name

    def input(self, name: str, dtype: DTypeLike, width: int = 1) -> str:
        self.input_names.append(name)
        name = self._claim(name)
        self.proto.input.append(
            helper.make_tensor_value_info(
                name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), ["rows", width]
            )
        )
        return name

    def output(self, name: str, value: str, dtype: DTypeLike, *width: int) -> None:
        self.proto.node.append(helper.make_node("Identity", [value], [name]))
        self.proto.output.append(
            helper.make_tensor_value_info(
                name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), ["rows", *width]
            )
        )

    def op(self, operator: str, *operands: Operand, **attributes: Any) -> str:
        inputs = [operand if isinstance(operand, str) else self._constant(operand) for operand in operands]
        result = self._claim(f"/{operator}{len(self.proto.node)}")
        given: dict[str, Any] = {name: _attribute(value) for name, value in attributes.items()}
        domain = _ML if operator in _ML_OPERATORS else None
        self.proto.node.append(helper.make_node(operator, inputs, [result], domain=domain, **given))
        return result

    def _constant(self, value: float | NDArray[Any]) -> str:
        name = self._claim(f"/constant{len(self.proto.initializer)}")
        self.proto.initializer.append(numpy_helper.from_array(np.asarray(value), name))
        return name


def to_onnx(model: Model) -> bytes:
    graph, ensemble, names = _Graph(), model.ensemble, model.schema.names
    X = graph.op("Concat", *_inputs(graph, model.schema), axis=1)
    sources = sorted({column for each in ensemble.derived for column in each.columns})
    values = {column: graph.op("Gather", X, np.array([column]), axis=1) for column in sources}
    features = graph.op(
        "Concat", X, *(each.export(graph, values, names) for each in ensemble.derived), axis=1
    )
    raw = write_trees(graph, ensemble, features)
    if ensemble.exposure is not None:
        exposure = graph.op("Gather", features, np.array([ensemble.exposure]), axis=1)
        raw = graph.op("Add", raw, graph.op("Log", exposure))
    if ensemble.floor is not None:
        raw = graph.op("Max", raw, ensemble.floor)
    model.task.export(graph, model.loss, raw)
    graph.output("raw", raw, np.float64, ensemble.n_outputs)

    proto = helper.make_model(
        graph.proto,
        opset_imports=_OPSETS,
        ir_version=_IR_VERSION,
        producer_name="boostd",
        producer_version=__version__,
    )
    described = {"columns": names + graph.input_names[len(names) :], "classes": model.classes}
    helper.set_model_props(proto, {key: json.dumps(value) for key, value in described.items() if value})
    data: bytes = proto.SerializeToString()
    return data


def _attribute(value: object) -> object:
    if isinstance(value, np.dtype):
        return helper.np_dtype_to_tensor_dtype(value)
    if isinstance(value, np.ndarray):
        return value.tolist() if value.dtype == np.int64 else numpy_helper.from_array(value)
    return value


def _inputs(graph: _Graph, schema: Schema) -> list[str]:
    """The core's matrix: whole for a model of numbers alone, and otherwise column by column."""
    numeric = [feature for feature in schema.features if isinstance(feature, Numeric)]
    if len(numeric) == len(schema.features):
        return [missing_as_nan(graph, graph.input("X", np.float64, len(numeric)), numeric)]
    return [feature.export(graph) for feature in schema.features]
