"""The routes that predict, score and explain, and the choice of where each answer is computed."""

import asyncio
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Annotated, Any, TypeVar

from fastapi import APIRouter, Query, Request, Response

from ...jobs.answering import write_answer
from ...jobs.service import Service
from ...modeling import answers
from ...modeling.model import Model
from ...modeling.rendering import choose_media_type
from ...modeling.requests import PredictQuery, PredictRequest, RowsQuery, ScoreQuery, ScoreRequest
from ...registry.registry import Served
from ...tables.payload import ARROW, CSV, JSON, Payload
from .. import schemas
from ..bodies import Body
from ..dependencies import (
    API_KEY,
    PREDICT_KEY,
    ModelId,
    resources,
)
from ..openapi import FILE, extra, table_body
from ..responses import JsonBytes

T = TypeVar("T")

router = APIRouter(prefix="/models/{id}", tags=["Predicting"])

# Work is counted in walks of one row down one tree. Up to this much takes a few milliseconds, on the event
# loop. More goes to a thread, as kernels release the GIL, unless it would keep others from the few threads.
LOOP_WORK = 1_000_000
THREAD_WORK = 200_000_000
# Stages and contributions are many numbers a row, and writing them holds the GIL too.
LONG_ANSWER_THREAD_WORK = 400_000
_BYTES_PER_CELL = 4  # On the low side, so that rows are overestimated.
_NODES_PER_TREE = 64  # A larger tree counts as several.
_FIXED_ROWS = 100  # Fetching the trees from memory costs as much as this many rows.


async def compute(
    service: Service,
    served: Served,
    task: Callable[..., T],
    size: int,
    content_type: str,
    *,
    long_answer: bool = False,
) -> T:
    """`task(model, threads=...)` for a body of `size` bytes, computed where it delays nobody else."""
    model = served.model
    trees = max(100, len(model.ensemble.tree_outputs), len(model.ensemble.nodes) // _NODES_PER_TREE)
    work = trees * (_FIXED_ROWS + size // (_BYTES_PER_CELL * len(model.schema.features)))
    parse_here = size <= _most_to_parse_here(content_type)
    if parse_here and not long_answer and work <= LOOP_WORK:
        return task(model, threads=1)
    threaded: Callable[[Model], T] = partial(task, threads=service.settings.threads)
    if parse_here and work <= (LONG_ANSWER_THREAD_WORK if long_answer else THREAD_WORK):
        return await asyncio.to_thread(threaded, model)
    return await service.offload.ask(served, threaded, slow=long_answer)


@lru_cache(64)
def _most_to_parse_here(content_type: str) -> int:
    """In bytes. Parsing holds the GIL, and a Parquet or Arrow table of any size may hold very many rows."""
    return 0 if "parquet" in content_type.lower() or "arrow" in content_type.lower() else 2**20


async def _answer(
    request: Request, id: str, query: RowsQuery | ScoreQuery, answer: Callable[..., Any], **arguments: Any
) -> Response:
    service = resources(request).service
    tabular = answer is answers.predict or answer is answers.predict_proba
    long_answer = arguments.get("staged", not tabular)
    with Body(request, service) as body:
        payload = Payload(await body.read(), body.content_type, query.options)
        served = await service.registry.serving(id, query.version)
        media_type = choose_media_type(header(request, b"accept")) if tabular else JSON
        task = partial(write_answer, answer, payload, arguments, served.version.number, media_type)
        content, headers = await compute(
            service, served, task, len(payload.body), payload.content_type, long_answer=long_answer
        )
    return Response(content, 200, headers, media_type) if headers else JsonBytes(content)


def header(request: Request, name: bytes) -> str:
    """All the lines of a header, joined. `request.headers` takes several times as long."""
    return b",".join([value for key, value in request.scope["headers"] if key == name]).decode("latin-1")


Rows = Annotated[RowsQuery, Query()]

_ROWS = extra(table_body(PredictRequest), errors=[409])
_ADMIN: dict[str, Any] = {"dependencies": API_KEY, "openapi_extra": _ROWS}
# The fast path calls the functions of these routes, with the same arguments as FastAPI.
_FAST: dict[str, Any] = {
    "dependencies": PREDICT_KEY,
    "openapi_extra": _ROWS,
    "responses": {200: {"content": {CSV: FILE, ARROW: FILE}}},
}


@router.post("/predict", response_model=schemas.Predictions, **_FAST)
async def predict(request: Request, id: ModelId, query: Annotated[PredictQuery, Query()]) -> Response:
    """A label or a number for each row. `Accept` can ask for CSV or Arrow. Open to the predict key."""
    return await _answer(request, id, query, answers.predict, threshold=query.threshold)


@router.post("/predict_proba", response_model=schemas.Probabilities, **_FAST)
async def predict_proba(request: Request, id: ModelId, query: Rows) -> Response:
    """Each class's probability for each row. `Accept` can ask for CSV or Arrow. Open to the predict key."""
    return await _answer(request, id, query, answers.predict_proba)


@router.post("/staged_predict", response_model=schemas.StagedPredictions, **_ADMIN)
async def staged_predict(request: Request, id: ModelId, query: Rows) -> Response:
    """The predictions after each round."""
    return await _answer(request, id, query, answers.staged_predict)


@router.post("/staged_predict_proba", response_model=schemas.StagedProbabilities, **_ADMIN)
async def staged_predict_proba(request: Request, id: ModelId, query: Rows) -> Response:
    """The probabilities after each round."""
    return await _answer(request, id, query, answers.staged_predict_proba)


@router.post(
    "/score",
    response_model=schemas.Score,
    dependencies=API_KEY,
    openapi_extra=extra(table_body(ScoreRequest), errors=[409]),
)
async def score(request: Request, id: ModelId, query: Annotated[ScoreQuery, Query()]) -> Response:
    """Metrics on rows whose targets are known."""
    return await _answer(request, id, query, answers.score, staged=query.staged)


@router.post("/explain", response_model=schemas.Explanation, **_ADMIN)
async def explain(request: Request, id: ModelId, query: Rows) -> Response:
    """Each feature's exact Shapley contribution to each row's raw score."""
    return await _answer(request, id, query, answers.explain)
