"""Asks a service through tritonclient and kserve, and prints what they got as JSON.

It runs in an environment of its own, as kserve pins versions that boostd cannot use.
Standard input has the service's address and key, the rows of model `matrix` and the columns of model `mixed`.
"""

import asyncio
import json
import sys

import kserve
import numpy as np
import tritonclient.http as triton
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

given = json.load(sys.stdin)
headers = {"Authorization": f"Bearer {given['key']}"}
TENSORS = {
    "matrix": {"input-0": np.array(given["rows"], np.float32)},
    "mixed": {
        name: np.array(cells, {"size": np.float64, "colour": object}.get(name))
        for name, cells in given["columns"].items()
    },
}


def plain(labels, probabilities):
    labels = [label.decode() if isinstance(label, bytes) else label for label in labels.tolist()]
    return {"predictions": labels, "probabilities": probabilities.tolist()}


def through_triton():
    def infer(model, binary=True, **options):
        inputs = [
            triton.InferInput(name, values.shape, np_to_triton_dtype(values.dtype)).set_data_from_numpy(
                values, binary
            )
            for name, values in TENSORS.get(model, TENSORS["matrix"]).items()
        ]
        outputs = [triton.InferRequestedOutput(name, False) for name in ("predict", "predict_proba")]
        options |= {"outputs": None if binary else outputs, "headers": dict(headers)}  # It adds to them.
        result = client.infer(model, inputs, **options)
        return plain(result.as_numpy("predict"), result.as_numpy("predict_proba"))

    with triton.InferenceServerClient(given["url"].removeprefix("http://")) as client:
        try:
            error = infer("absent")
        except InferenceServerException as refusal:
            error = str(refusal)
        return {
            "health": [client.is_server_live(), client.is_server_ready()],
            "ready": [client.is_model_ready(model, headers=headers) for model in ("mixed", "absent")],
            "answers": {model: [infer(model), infer(model, binary=False)] for model in TENSORS},
            "error": error,
            "pinned": infer("matrix", model_version="2", request_compression_algorithm="gzip"),
            "server": client.get_server_metadata(headers),
            "metadata": {model: client.get_model_metadata(model, headers=headers) for model in TENSORS},
        }


async def through_kserve():
    async def infer(model, binary=True):
        inputs = []
        for name, values in TENSORS.get(model, TENSORS["matrix"]).items():
            inputs.append(kserve.InferInput(name, list(values.shape), np_to_triton_dtype(values.dtype)))
            inputs[-1].set_data_from_numpy(values, binary)
        request = kserve.InferRequest(model, inputs, parameters={"binary_data_output": binary})
        result = await client.infer(url, request, model, dict(headers))
        return plain(*(output.as_numpy() for output in result.outputs))

    url = given["url"]
    async with kserve.InferenceRESTClient(kserve.RESTConfig(protocol="v2")) as client:
        try:
            error = await infer("absent")
        except Exception as refusal:
            error = str(refusal)
        return {
            "health": [await client.is_server_live(url), await client.is_server_ready(url)],
            "ready": [await client.is_model_ready(url, model, headers) for model in ("mixed", "absent")],
            "answers": {model: [await infer(model), await infer(model, False)] for model in TENSORS},
            "error": error,
        }


print(json.dumps({"triton": through_triton(), "kserve": asyncio.run(through_kserve())}))
