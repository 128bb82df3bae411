"""A model as the Open Inference Protocol sees it: its inputs and outputs, and its answer to a request."""

from typing import Any

import orjson
from numpy.typing import NDArray

from ..modeling import answers
from ..modeling.model import Model
from ..modeling.tasks import Classification
from .tensors import OutputName, RequestParameters, datatype_of, read_request, write_response

_NO_PARAMETERS = RequestParameters()


def signature(model: Model) -> dict[str, Any]:
    """The part of the metadata that comes from the model."""
    features, task = model.schema.features, model.task
    inputs = [_tensor(f.name, "FP64" if f.type == "numeric" else "BYTES", -1) for f in features]
    if not model.schema.named and all(feature.type == "numeric" for feature in features):
        inputs = [_tensor("X", "FP64", -1, len(features))]
    if not isinstance(task, Classification):
        return {"inputs": inputs, "outputs": [_tensor("predict", "FP64", -1)]}
    outputs = [
        _tensor("predict", datatype_of(task.typed_labels), -1),
        _tensor("predict_proba", "FP64", -1, task.n_classes),
    ]
    return {"inputs": inputs, "outputs": outputs, "parameters": {"classes": _as_text(task.classes)}}


def infer(
    body: bytes, json_bytes: int, name: str, version: int, model: Model, threads: int
) -> tuple[bytes, int | None]:
    """The response, and the length of its JSON if binary tensors follow."""
    request, table = read_request(body, json_bytes, model.schema.names)
    options = request.parameters or _NO_PARAMETERS
    offered: list[OutputName] = ["predict", "predict_proba"] if model.classes else ["predict"]
    wanted = {output.name: output.parameters for output in request.outputs or ()} or dict.fromkeys(offered)
    model.task.check_threshold(options.threshold)
    _, raw, warnings = answers.raw_scores(model, table, threads)
    outputs: dict[OutputName, NDArray[Any]] = {}
    binary = []
    for output, own in wanted.items():
        if output == "predict_proba":
            outputs[output] = model.probabilities(raw)
        elif isinstance(task := model.task, Classification):
            outputs[output] = task.typed_labels[task.positions(model.loss, raw, options.threshold)]
        else:
            outputs[output] = model.predictions(raw)
        if own.binary_data if own and own.binary_data is not None else options.binary_data_output:
            binary.append(output)

    members: dict[str, Any] = {"model_name": name, "model_version": str(version)}
    if request.id is not None:
        members["id"] = request.id
    notes = {"classes": model.classes if "predict_proba" in wanted else None, "warnings": warnings}
    members["parameters"] = {key: _as_text(note) for key, note in notes.items() if note}
    return write_response(members, outputs, binary)


def _tensor(name: str, datatype: str, *shape: int) -> dict[str, Any]:
    return {"name": name, "datatype": datatype, "shape": shape}


def _as_text(items: object) -> str:
    """A parameter cannot be a list."""
    return orjson.dumps(items).decode()
