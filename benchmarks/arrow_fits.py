"""boostd as an entrant that is reached over HTTP: from an Arrow body to the answer of a stored model."""

import http.client
import secrets
import tempfile
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlencode

import numpy as np
import pyarrow as pa

from benchmarks.serving import Server
from boostd.modeling.native import load_model
from boostd.tables.payload import ARROW
from boostd.tables.readers.arrow import from_arrow


def as_arrow(table, dtype=np.float32):
    """A synthetic table, with its categories as dictionaries."""
    columns = {
        f"x{k}": pa.array(values.astype(np.int32)).dictionary_encode() if levels else values.astype(dtype)
        for k, (values, levels) in enumerate(zip(table.X.T, table.levels, strict=True))
    }
    return pa.table(columns | {"target": table.y.astype(np.int32 if table.n_classes else dtype)})


def body_of(columns):
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, columns.schema) as stream:
        stream.write_table(columns)
    return memoryview(sink.getvalue())


@contextmanager
def serving(threads):
    """A server whose worker is warm, and has done no fit."""
    with (
        tempfile.TemporaryDirectory() as folder,
        Server(Path(folder), f"--threads={threads}", BOOSTD_MAX_BODY_BYTES=2**31) as server,
    ):
        server.client.post("/evaluations", json={})  # It is refused, but by the worker.
        yield server


def fit(server, body, n_classes, **settings):
    """Returns a function that predicts Arrow columns with the stored model, in this process."""
    path, task = f"/models/{secrets.token_hex(8)}", "classification" if n_classes else "regression"
    query = urlencode({"target": "target", "task": task, **settings})
    connection = http.client.HTTPConnection("127.0.0.1", server.port)  # It sends the body without a copy.
    connection.request("PUT", f"{path}?{query}", body, {"Content-Type": ARROW})
    response = connection.getresponse()
    answer = response.read()
    connection.close()
    if response.status != http.client.CREATED:
        raise RuntimeError(answer.decode())

    def predict(columns):
        model = load_model(server.client.get(f"{path}/export").content)
        raw = model.raw(model.schema.encode(from_arrow(columns, columns.schema, columns.nbytes))[0])
        return model.probabilities(raw) if n_classes else np.array(model.predictions(raw))

    return predict
