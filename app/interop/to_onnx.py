"""Writes a model as an ONNX graph: inputs to the core's matrix, encodings, trees, link and labels."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

from .. import __version__
from ..core.ensemble import UNSEEN, Encoding
from ..core.losses import LogLoss, Poisson
from ..modeling.model import Label, Model
from ..tables.schema import Feature, Schema
from ..tables.spelling import category_text
from .foreign import ZERO_BOUND
from .onnx_trees import tree_attributes

_ML = "ai.onnx.ml"
_OPSETS = [helper.make_opsetid("", 21), helper.make_opsetid(_ML, 5)]
_IR_VERSION = 10
_OUTPUTS = ("predict", "predict_proba", "raw")


class _Graph:
    """Collects operators. An operand is the name of a value, or an array that becomes a constant."""

    def __init__(self) -> None:
        self.proto = onnx.GraphProto(name="boostd")
        self._names = set(_OUTPUTS)

    def _claim(self, name: str) -> str:
        while name in self._names:
            name += "_"
        self._names.add(name)
        return name

    def input(self, name: str, kind: int, width: int) -> str:
        name = self._claim(name)
        self.proto.input.append(helper.make_tensor_value_info(name, kind, ["rows", width]))
        return name

    def output(self, name: str, value: str, kind: int, *width: int) -> None:
        self.proto.node.append(helper.make_node("Identity", [value], [name]))
        self.proto.output.append(helper.make_tensor_value_info(name, kind, ["rows", *width]))

    def op(self, operator: str, *operands: str | float | NDArray[Any], **attributes: Any) -> str:
        inputs = [operand if isinstance(operand, str) else self._constant(operand) for operand in operands]
        result = self._claim(f"/{operator}{len(self.proto.node)}")
        self.proto.node.append(helper.make_node(operator, inputs, [result], **attributes))
        return result

    def _constant(self, value: float | NDArray[Any]) -> str:
        name = self._claim(f"/constant{len(self.proto.initializer)}")
        self.proto.initializer.append(numpy_helper.from_array(np.asarray(value), name))
        return name


def to_onnx(model: Model) -> bytes:
    graph, ensemble = _Graph(), model.ensemble
    blocks = _inputs(graph, model.schema)
    blocks += [_encode(graph, encoding, blocks) for encoding in ensemble.encodings]
    attributes = {name: _attribute(value) for name, value in tree_attributes(ensemble).items()}
    raw = graph.op("TreeEnsemble", graph.op("Concat", *blocks, axis=1), domain=_ML, **attributes)
    _answers(graph, model, raw)
    graph.output("raw", raw, TensorProto.DOUBLE, ensemble.n_outputs)

    proto = helper.make_model(
        graph.proto,
        opset_imports=_OPSETS,
        ir_version=_IR_VERSION,
        producer_name="boostd",
        producer_version=__version__,
    )
    described = {"columns": model.schema.column_names, "classes": model.classes}
    helper.set_model_props(proto, {key: json.dumps(value) for key, value in described.items() if value})
    data: bytes = proto.SerializeToString()
    return data


def _attribute(value: int | NDArray[Any]) -> object:
    if isinstance(value, int):
        return value
    return value.tolist() if value.dtype == np.int64 else numpy_helper.from_array(value)


def _inputs(graph: _Graph, schema: Schema) -> list[str]:
    """The core's matrix: whole for a model of numbers alone, and otherwise column by column."""
    features = schema.features
    if all(feature.type == "numeric" for feature in features):
        return [_zeros_as_missing(graph, graph.input("X", TensorProto.DOUBLE, len(features)), features)]
    columns = []
    for index, name in enumerate(schema.column_names):
        feature = features[schema.players[index]]
        if feature.type == "categorical":
            columns.append(_codes(graph, graph.input(name, TensorProto.STRING, 1), feature))
        else:
            columns.append(_zeros_as_missing(graph, graph.input(name, TensorProto.DOUBLE, 1), [feature]))
    return columns


def _zeros_as_missing(graph: _Graph, values: str, features: Sequence[Feature]) -> str:
    if not any(feature.zero_is_missing for feature in features):
        return values
    bounds = np.array([ZERO_BOUND if feature.zero_is_missing else -1.0 for feature in features])
    return graph.op("Where", graph.op("LessOrEqual", graph.op("Abs", values), bounds), np.nan, values)


def _codes(graph: _Graph, texts: str, feature: Feature) -> str:
    """An empty text is missing. The spellings that Python's `str` gives to floats and booleans count too."""
    codes = {text or "": code for text, code in feature.codes.items()}
    for text, code in list(codes.items()):
        for spelling in (f"{text}.0", text.title(), text.upper()):
            if category_text(spelling) == text:
                codes.setdefault(spelling, code)
    return graph.op(
        "LabelEncoder",
        texts,
        domain=_ML,
        keys_strings=list(codes),
        values_tensor=numpy_helper.from_array(np.array(list(codes.values()))),
        default_tensor=numpy_helper.from_array(np.array([UNSEEN], np.float64)),
    )


def _encode(graph: _Graph, encoding: Encoding, columns: list[str]) -> str:
    """Build each row's key as `level_keys` does, and look up its values."""
    key: str | NDArray[Any] = np.zeros(1, np.int64)
    for column in encoding.columns:
        codes = columns[column]
        part = graph.op("Where", graph.op("IsNaN", codes), 0.0, graph.op("Add", codes, 2.0))
        key = graph.op(
            "Add", graph.op("Mul", key, np.array(2**32)), graph.op("Cast", part, to=TensorProto.INT64)
        )
    last = len(encoding.keys)
    row = graph.op(
        "LabelEncoder",
        graph.op("Reshape", key, np.array([-1])),
        domain=_ML,
        keys_int64s=[*encoding.keys.tolist(), -1],  # The list may not be empty, and no key is negative.
        values_int64s=list(range(last + 1)),
        default_int64=last,
    )
    return graph.op("Gather", encoding.values, row)


def _answers(graph: _Graph, model: Model, raw: str) -> None:
    """The outputs `predict` and, for a classifier, `predict_proba`."""
    if model.classes is None:
        scores = graph.op("Reshape", raw, np.array([-1]))
        if isinstance(model.loss, Poisson):
            scores = graph.op("Exp", scores)
        graph.output("predict", scores, TensorProto.DOUBLE)
        return
    binary = len(model.classes) == 2
    scores = raw
    if isinstance(model.loss, LogLoss):  # Against a score of 0 for the first class, a softmax is the sigmoid.
        scores = graph.op("Mul", raw, np.array([0.0, model.loss.odds_per_score]))
    # A tie goes to the larger of two labels, but to the smallest of several.
    winner = graph.op("ArgMax", scores, axis=1, keepdims=0, select_last_index=int(binary))
    labels = _labels(model.classes)
    graph.output("predict", graph.op("Gather", labels, winner), helper.np_dtype_to_tensor_dtype(labels.dtype))
    graph.output("predict_proba", graph.op("Softmax", scores, axis=1), TensorProto.DOUBLE, len(labels))


def _labels(classes: Sequence[Label]) -> NDArray[Any]:
    """Booleans, int64 or doubles, if that is what they are, and otherwise text."""
    labels = np.array(classes)
    exact = labels.dtype.kind in "bif" and labels.tolist() == list(classes)
    return labels if exact else np.array([str(label) for label in classes], object)
