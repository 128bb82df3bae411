"""The server that people write by hand: FastAPI, pydantic bodies and LightGBM, on one thread.

It takes every easy saving: no thread pool, no response model, and orjson for the answer.
"""

import lightgbm
import numpy as np
import orjson
from fastapi import FastAPI, Response
from pydantic import BaseModel

app = FastAPI()
models = {}


class Rows(BaseModel):
    X: list[list[float]]


class Examples(Rows):
    y: list[int]


@app.post("/models/{name}/predict_proba")
async def predict_proba(name: str, rows: Rows):
    positive = models[name].predict(np.array(rows.X), num_threads=1)
    answer = {"probabilities": np.column_stack([1 - positive, positive])}
    return Response(orjson.dumps(answer, option=orjson.OPT_SERIALIZE_NUMPY), media_type="application/json")


@app.put("/models/{name}")
async def fit(name: str, examples: Examples):
    params = {"objective": "binary", "num_threads": 1, "force_row_wise": True, "verbose": -1}
    models[name] = lightgbm.train(params, lightgbm.Dataset(np.array(examples.X), examples.y), 100)
    return {"model": models[name].model_to_string()}


@app.get("/health/ready")
async def ready():
    return {}
