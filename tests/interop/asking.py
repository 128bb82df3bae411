"""Puts questions to a model as a client would, in JSON."""

import json

import numpy as np
import onnx
import onnxruntime
import pandas as pd

from boostd.interop.formats import export_model
from boostd.modeling import answers
from boostd.modeling.training import fit_model
from boostd.tables.payload import Payload


def cells(X):
    """A data frame as an object of columns, or a matrix as rows."""
    return X.astype(object).to_dict("list") if isinstance(X, pd.DataFrame) else X.tolist()


def ask(question, model, X, **more):
    return getattr(answers, question)(model, Payload(json.dumps({"X": cells(X), **more}).encode()))


def outputs(model, X):
    """In the shape that LightGBM and XGBoost give: two classes have one probability."""
    if model.classes is None:
        return np.array(ask("predict", model, X)["predictions"])
    probabilities = np.array(ask("predict_proba", model, X)["probabilities"])
    return probabilities[:, 1] if len(model.classes) == 2 else probabilities


def assert_close(found, expected, tolerance=1e-5):
    assert np.shape(found) == np.shape(expected)
    np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance * np.abs(expected).max())


def fitted(X, y, **params):
    request = {"X": cells(X), "y": np.asarray(y).tolist(), "params": {"n_estimators": 6} | params}
    return fit_model(Payload(json.dumps(request).encode()))


def onnx_inputs(file, X):
    """What an ONNX file takes, from a data frame that has a column for each of its inputs."""
    inputs = {}
    for wanted in onnx.load_from_string(file).graph.input:
        block = X if wanted.name == "X" else X[[wanted.name]]
        if wanted.type.tensor_type.elem_type == onnx.TensorProto.STRING:
            inputs[wanted.name] = block.astype(object).fillna("").map(str).to_numpy(str)
        else:
            inputs[wanted.name] = np.asarray(block, float)
    return inputs


def run_onnx(file, X):
    onnx.checker.check_model(onnx.load_from_string(file), full_check=True)
    session = onnxruntime.InferenceSession(file)
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(None, onnx_inputs(file, X)), strict=True))


def assert_onnx_agrees(model, X, inputs=None):
    assert_onnx_outputs(run_onnx(export_model(model, "onnx"), X if inputs is None else inputs), model, X)


def assert_onnx_outputs(found, model, X):
    predictions = np.asarray(ask("predict", model, X)["predictions"]).tolist()
    if model.classes is None:
        assert_close(found["predict"], predictions, 1e-12)
    else:
        assert repr(found["predict"].tolist()) == repr(predictions)
        assert_close(found["predict_proba"], ask("predict_proba", model, X)["probabilities"], 1e-12)
