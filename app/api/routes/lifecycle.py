"""The routes that follow a model through its life: comparison, scores, thresholds, drift and history."""

import asyncio
import hashlib
import math
from datetime import UTC, datetime
from functools import partial
from typing import Annotated, Any

import orjson
from fastapi import APIRouter, Query, Request, Response
from pydantic import Field
from sqlalchemy import Connection

from ...errors import Conflict, InvalidRequest, quote
from ...jobs.records import to_json
from ...jobs.service import Service
from ...modeling import answers, comparing, costs
from ...modeling.native import dump_model
from ...modeling.requests import CompareQuery, CompareRequest, DriftQuery, PredictRequest, VersionQuery
from ...registry import catalog, history, scores
from ...registry.catalog import Version
from ...registry.registry import Served
from ...registry.traffic import KEPT_HOURS, WINDOW_HOURS
from ...tables.payload import Payload
from .. import schemas
from ..admission import Work, compute, text_bytes
from ..bodies import Body
from ..dependencies import API_KEY, ConditionDep, ModelId, ServiceDep
from ..openapi import extra, table_body
from ..responses import reply

router = APIRouter(prefix="/models/{id}", tags=["Lifecycle"], dependencies=API_KEY)


class LiveDriftQuery(VersionQuery):
    hours: int = Field(
        WINDOW_HOURS, ge=0, le=KEPT_HOURS, description="The whole hours to look back, beyond the current one."
    )


class ThresholdsQuery(VersionQuery):
    cost_fp: float = Field(1, gt=0, le=costs.MOST_COST, description="What a false positive costs.")
    cost_fn: float = Field(1, gt=0, le=costs.MOST_COST, description="What a false negative costs.")


@router.post(
    "/compare",
    response_model=schemas.Comparison,
    openapi_extra=extra(table_body(CompareRequest), errors=(409, 412, 507)),
)
async def compare(
    request: Request,
    service: ServiceDep,
    id: ModelId,
    query: Annotated[CompareQuery, Query()],
    condition: ConditionDep,
) -> Response:
    """Two versions on labelled rows that neither has seen, with an interval for their difference."""

    def choose(db: Connection) -> list[Version]:
        condition.check(db, id)
        return _pair(db, id, query)

    first, second = await service.database.read(choose)
    file = await asyncio.to_thread(dump_model, await service.registry.exactly(first))
    served = Served(second, await service.registry.exactly(second))
    with Body(request, service) as body:
        payload = Payload(await body.read(), body.content_type, query.options)
        task = partial(comparing.compare, payload, query, (first.number, second.number), file)
        work = Work(math.inf, 4 * served.model.ensemble.n_outputs, slow=True)  # Only a worker loads a file.
        answer = await compute(body, served, task, work)

    def promote(db: Connection) -> None:
        condition.check(db, id)
        catalog.promote(db, first, second)

    if activated := query.activate is not None and answer["better"] == second.number:
        await service.database.change(promote)
        await service.settle(id)
    return reply(answer | {"activated": activated})


def _pair(db: Connection, model: str, query: CompareQuery) -> list[Version]:
    if query.versions:
        numbers = list(map(int, query.versions.split(",")))
    else:
        current, stored = catalog.find(db, model).number, catalog.list_versions(db, model)
        numbers = [current, *[each["version"] for each in stored if each["version"] != current][-1:]]
        if len(numbers) < 2:
            raise Conflict(f"Model {quote(model)} has one version. Stage another with activate=false.")
    first, second = (catalog.find(db, model, number) for number in numbers)
    if first == second:
        raise InvalidRequest("`versions` names one version twice. Name two, as in versions=1,2.")
    if query.activate and not first.active:
        raise Conflict(
            f"Version {first.number} does not serve, so beating it is no reason to serve version "
            f"{second.number}. Put the version that serves first in `versions`."
        )
    return [first, second]


async def record_score(
    service: Service, version: Version, name: str, payload: Payload, content: bytes
) -> None:
    """Keep the metrics of an answer from `score`."""

    def write() -> bytes:
        answer, sha256 = orjson.loads(content), hashlib.sha256(payload.body).hexdigest()
        about = {"name": name, "version": version.number, "created_at": datetime.now(UTC), "sha256": sha256}
        return to_json(about | {"n_samples": answer["n_samples"], "metrics": answer["metrics"]})

    score = await asyncio.to_thread(write)
    await service.database.add(lambda db: scores.add(db, version, score))


@router.get("/scores", response_model=schemas.Scores)
async def list_scores(service: ServiceDep, id: ModelId, query: Annotated[VersionQuery, Query()]) -> Response:
    """What `score?record=NAME` has kept, oldest first: for every version, or for the one that is named."""
    found = await service.database.read(lambda db: scores.read(db, id, query.version))
    return reply({"scores": list(map(orjson.Fragment, found))})


@router.get("/thresholds", response_model=schemas.Thresholds, openapi_extra=extra(errors=[409]))
async def thresholds(
    service: ServiceDep, id: ModelId, query: Annotated[ThresholdsQuery, Query()]
) -> Response:
    """For two classes: what each threshold would have cost on the fit's held-out rows, and the cheapest."""
    version, model = await service.registry.get(id, query.version)
    return reply(costs.held_out_trade_off(model, query.cost_fp, query.cost_fn) | {"version": version.number})


@router.post("/drift", response_model=schemas.Drift, openapi_extra=extra(table_body(PredictRequest), [409]))
async def table_drift(
    request: Request, service: ServiceDep, id: ModelId, query: Annotated[DriftQuery, Query()]
) -> Response:
    """How far a table's features and predictions are from the training data's."""
    served = await service.registry.get(id, query.version)
    with Body(request, service) as body:
        payload = Payload(await body.read(), body.content_type, query.options)
        task = partial(answers.drift, payload=payload)
        answer = await compute(body, served, task, Work(text_bytes(payload, body), slow=True))
    return reply(answer | {"version": served.version.number})


@router.get("/drift", response_model=schemas.Drift, openapi_extra=extra(errors=[409]))
async def live_drift(service: ServiceDep, id: ModelId, query: Annotated[LiveDriftQuery, Query()]) -> Response:
    """The same for the rows of recent predictions, over all processes and replicas."""
    version, model = await service.registry.get(id, query.version)
    answer = await service.traffic.report(version, answers.profile_of(model), query.hours)
    warnings = [] if answer["n_rows"] else ["This version has made no predictions in that time."]
    return reply(answer | {"version": version.number, "warnings": warnings})


@router.get("/history", response_model=schemas.Events)
async def read_history(service: ServiceDep, id: ModelId) -> Response:
    """When each version was stored, served and deleted, oldest event first."""

    def read(db: Connection) -> list[dict[str, Any]]:
        catalog.find(db, id)
        return history.read(db, id)

    return reply({"events": await service.database.read(read)})
