"""The routes that put a question to a model, and the choice of where each answer is computed."""

import asyncio
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any, TypeVar

from fastapi import APIRouter, Response

from ..jobs.answering import write_answer
from ..modeling import answers
from ..modeling.model import Model
from ..modeling.rendering import choose_media_type
from ..modeling.requests import PredictQuery, PredictRequest, ScoreQuery, ScoreRequest
from ..registry.registry import Served
from ..tables.payload import ARROW, CSV, JSON, Payload
from . import schemas
from .call import Call, Current
from .openapi import FILE, table_body, takes
from .options import Deciding, Pinned, Scoring, split_query
from .replies import JsonBytes
from .routing import Role, allow, direct

T = TypeVar("T")

router = APIRouter(prefix="/models/{id}", tags=["Predicting"])

# Work is counted in walks of one row down one tree. Up to this much takes a few milliseconds, on the event
# loop. More goes to a thread, as kernels release the GIL, unless it would keep others from the few threads.
LOOP_WORK = 1_000_000
THREAD_WORK = 200_000_000
# Stages and contributions are many numbers a row, and writing them holds the GIL too.
WORDY_THREAD_WORK = 400_000
_BYTES_PER_CELL = 4  # On the low side, so that rows are overestimated.
_NODES_PER_TREE = 64  # A larger tree counts as several.
_FIXED_ROWS = 100  # Fetching the trees from memory costs as much as this many rows.


async def compute(
    call: Call, served: Served, question: Callable[..., T], size: int, *, wordy: bool = False
) -> T:
    """`question(model, threads=...)` about a body of `size` bytes, computed where it delays nobody else."""
    model, service = served.model, call.service
    trees = max(100, len(model.ensemble.tree_outputs), len(model.ensemble.nodes) // _NODES_PER_TREE)
    work = trees * (_FIXED_ROWS + size // (_BYTES_PER_CELL * len(model.schema.features)))
    parse_here = size <= _most_to_parse_here(call.headers.get(b"content-type", b""))
    if parse_here and not wordy and work <= LOOP_WORK:
        return question(model, threads=1)
    threaded: Callable[[Model], T] = partial(question, threads=service.settings.threads)
    if parse_here and work <= (WORDY_THREAD_WORK if wordy else THREAD_WORK):
        return await asyncio.to_thread(threaded, model)
    return await service.offload.ask(served, threaded, slow=wordy)


@lru_cache(64)
def _most_to_parse_here(content_type: bytes) -> int:
    """In bytes. Parsing holds the GIL, and a Parquet or Arrow table of any size may hold very many rows."""
    return 0 if b"parquet" in content_type.lower() or b"arrow" in content_type.lower() else 2**20


async def _answer(call: Call, ask: Callable[..., Any], kind: type[Pinned] = Pinned) -> Response:
    query: list[tuple[str, str]] = []
    number, options = None, {}
    if call.scope["query_string"]:
        given, query = split_query(call, kind)
        options = given.model_dump(exclude_defaults=True)
        number = options.pop("version", None)
    payload = Payload(await call.body(), call.header(b"content-type"), query)
    served = await call.service.registry.serving(call.params["id"], number)
    tabular = ask is answers.predict or ask is answers.predict_proba
    media_type = choose_media_type(call.header(b"accept")) if tabular else JSON
    question = partial(write_answer, ask, payload, options, served.version.number, media_type)
    wordy = not (tabular or ask is answers.score) or "staged" in options
    body, headers = await compute(call, served, question, len(payload.body), wordy=wordy)
    return Response(body, 200, headers, media_type) if headers else JsonBytes(body)


def _route(path: str, answer: type[schemas.Answer], query: type[Pinned] = Pinned) -> Callable[[Any], Any]:
    tabular = answer in (schemas.Predictions, schemas.Probabilities)
    flat, body = (ScoreQuery, ScoreRequest) if query is Scoring else (PredictQuery, PredictRequest)
    return router.post(
        path,
        response_model=answer,
        responses={200: {"content": {CSV: FILE, ARROW: FILE}}} if tabular else {},
        openapi_extra=takes(query, flat, body=table_body(body), faults=[409]),
    )


@_route("/predict", schemas.Predictions, Deciding)
@allow(Role.PREDICTOR)
@direct
async def predict(call: Current) -> Response:
    """A label or a number for each row. `Accept` can ask for CSV or Arrow. Open to the predict key."""
    return await _answer(call, answers.predict, Deciding)


@_route("/predict_proba", schemas.Probabilities)
@allow(Role.PREDICTOR)
@direct
async def predict_proba(call: Current) -> Response:
    """Each class's probability for each row. `Accept` can ask for CSV or Arrow. Open to the predict key."""
    return await _answer(call, answers.predict_proba)


@_route("/staged_predict", schemas.StagedPredictions)
@direct
async def staged_predict(call: Current) -> Response:
    """The predictions after each round."""
    return await _answer(call, answers.staged_predict)


@_route("/staged_predict_proba", schemas.StagedProbabilities)
@direct
async def staged_predict_proba(call: Current) -> Response:
    """The probabilities after each round."""
    return await _answer(call, answers.staged_predict_proba)


@_route("/score", schemas.Score, Scoring)
@direct
async def score(call: Current) -> Response:
    """Metrics on rows whose targets are known."""
    return await _answer(call, answers.score, Scoring)


@_route("/explain", schemas.Explanation)
@direct
async def explain(call: Current) -> Response:
    """Each feature's exact Shapley contribution to each row's raw score."""
    return await _answer(call, answers.explain)
