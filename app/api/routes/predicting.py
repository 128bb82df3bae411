"""The routes that predict, score and explain."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response

from ...jobs.answering import write_answer
from ...modeling import answers, reasons
from ...modeling.drift.sampling import observed
from ...modeling.model import Model
from ...modeling.rendering import choose_media_type
from ...modeling.requests import (
    EffectsQuery,
    ExplainQuery,
    ExplainRequest,
    PredictQuery,
    PredictRequest,
    RowsQuery,
    RowsRequest,
    ScoreQuery,
    ScoreRequest,
)
from ...tables.allowance import VALUE_BYTES
from ...tables.payload import ARROW, CSV, JSON, PARQUET, Payload
from .. import schemas
from ..admission import Work, compute, counted_rows, text_bytes
from ..bodies import Body, header
from ..dependencies import (
    API_KEY,
    PREDICT_KEY,
    ModelId,
    ServiceDep,
    resources,
)
from ..openapi import extra, table_body
from ..responses import JsonBytes, reply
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
    slow = arguments.get("staged", answer is not answers.predict and answer is not answers.predict_proba)
    with Body(request, service) as body:
        payload = Payload(await body.read(), body.content_type, query.options)
        served = await service.registry.serving(id, query.version)
        media_type = JSON if answer is answers.score else choose_media_type(header(request, b"accept"))
        task = partial(write_answer, answer, payload, arguments, served.version.number, media_type)
        value_bytes = VALUE_BYTES if media_type == JSON else _TABLE_VALUE_BYTES
        work = Work(
            text_bytes(payload, body),
            _values_in_a_row(answer, served.model),
            slow,
            value_bytes,
            counted_rows(payload),
        )
        (content, headers), seen = await compute(body, served, partial(observed, task), work)
        if getattr(query, "monitor", True):
            service.traffic.add(served, seen)
        if answer is answers.score and (name := getattr(query, "record", None)):
            await record_score(service, served.version, name, payload, content)
    return Response(content, 200, headers, media_type) if headers else JsonBytes(content)


Rows = Annotated[RowsQuery, Query()]


def _rows(body: type[RowsRequest] = RowsRequest, key: list[Any] = API_KEY) -> dict[str, Any]:
    """What the routes that answer for each row have in common."""
    return {
        "dependencies": key,
        "openapi_extra": extra(table_body(body), errors=[406, 409]),
        # Listed as content, these would make a generated client's answer "an object or a string".
        "response_description": f"JSON, or a table if `Accept` asks for `{CSV}`, `{ARROW}` or `{PARQUET}`.",
    }


# The fast path calls the functions of the next two routes, with the same arguments as FastAPI.
@router.post("/predict", response_model=schemas.Predictions, **_rows(PredictRequest, PREDICT_KEY))
async def predict(request: Request, id: ModelId, query: Annotated[PredictQuery, Query()]) -> Response:
    """A label or a number for each row. Open to the predict key."""
    return await _answer(request, id, query, answers.predict)


@router.post("/predict_proba", response_model=schemas.Probabilities, **_rows(key=PREDICT_KEY))
async def predict_proba(request: Request, id: ModelId, query: Rows) -> Response:
    """Each class's probability for each row. Open to the predict key."""
    return await _answer(request, id, query, answers.predict_proba)


@router.post("/staged_predict", response_model=schemas.StagedPredictions, **_rows())
async def staged_predict(request: Request, id: ModelId, query: Rows) -> Response:
    """The predictions after each round."""
    return await _answer(request, id, query, answers.staged_predict)


@router.post("/staged_predict_proba", response_model=schemas.StagedProbabilities, **_rows())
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


@router.post("/explain", response_model=schemas.Explanation, **_rows(ExplainRequest))
async def explain(request: Request, id: ModelId, query: Annotated[ExplainQuery, Query()]) -> Response:
    """Each feature's exact Shapley contribution to each row's raw score."""
    return await _answer(request, id, query, answers.explain)


@router.get(
    "/effects", response_model=schemas.Effects, dependencies=API_KEY, openapi_extra=extra(errors=[409])
)
async def effects(service: ServiceDep, id: ModelId, query: Annotated[EffectsQuery, Query()]) -> Response:
    """How the prediction moves with one feature, averaged over the training rows."""
    served = await service.registry.serving(id, query.version)
    answer = await asyncio.to_thread(reasons.effects, served.model, query.feature)
    return reply(answer | {"version": served.version.number})
