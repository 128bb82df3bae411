"""The routes that predict, score and explain."""

from collections.abc import Callable
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response

from ...jobs.answering import write_answer
from ...modeling import answers
from ...modeling.drift.sampling import observed
from ...modeling.model import Model
from ...modeling.rendering import choose_media_type
from ...modeling.requests import PredictQuery, PredictRequest, RowsQuery, ScoreQuery, ScoreRequest
from ...tables.allowance import VALUE_BYTES
from ...tables.payload import ARROW, CSV, JSON, Payload
from .. import schemas
from ..admission import Work, compute, text_bytes
from ..bodies import Body, header
from ..dependencies import (
    API_KEY,
    PREDICT_KEY,
    ModelId,
    resources,
)
from ..openapi import FILE, extra, table_body
from ..responses import JsonBytes
from .lifecycle import record_score

router = APIRouter(prefix="/models/{id}", tags=["Predicting"])

_TABLE_VALUE_BYTES = 64  # Writing CSV or Arrow makes more copies than writing JSON does.


def _values_in_a_row(answer: Callable[..., Any], model: Model) -> int:
    if answer is answers.predict:
        return 1
    n_classes, ensemble = len(model.classes or ()), model.ensemble
    if answer is answers.predict_proba:
        return n_classes
    return {
        answers.staged_predict: ensemble.n_rounds,
        answers.staged_predict_proba: ensemble.n_rounds * n_classes,
        answers.explain: ensemble.n_outputs * (len(model.schema.features) + 1),
    }.get(answer, 2 * ensemble.n_outputs)  # A score has none, but its metrics take as much.


async def _answer(
    request: Request, id: str, query: RowsQuery | ScoreQuery, answer: Callable[..., Any], **arguments: Any
) -> Response:
    service = resources(request).service
    tabular = answer is answers.predict or answer is answers.predict_proba
    slow = arguments.get("staged", not tabular)
    with Body(request, service) as body:
        payload = Payload(await body.read(), body.content_type, query.options)
        served = await service.registry.serving(id, query.version)
        media_type = choose_media_type(header(request, b"accept")) if tabular else JSON
        task = partial(write_answer, answer, payload, arguments, served.version.number, media_type)
        value_bytes = VALUE_BYTES if media_type == JSON else _TABLE_VALUE_BYTES
        work = Work(text_bytes(payload), _values_in_a_row(answer, served.model), slow, value_bytes)
        (content, headers), seen = await compute(body, served, partial(observed, task), work)
        service.traffic.add(served, seen)
        if answer is answers.score and (name := getattr(query, "record", None)):
            await record_score(service, served.version, name, payload, content)
    return Response(content, 200, headers, media_type) if headers else JsonBytes(content)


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
