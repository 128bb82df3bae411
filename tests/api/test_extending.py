"""What users add to the application covers every route, those of the fast path too."""

import threading
from collections import Counter
from contextlib import contextmanager

import httpx
import pytest
import uvicorn
from fastapi import Depends, FastAPI, HTTPException, Request
from fastapi.dependencies.utils import get_dependant
from fastapi.responses import JSONResponse
from fastapi.routing import APIRoute, iter_route_contexts

from benchmarks.serving import free_port, until
from boostd.api.app import create_app
from boostd.api.dependencies import require_api_key, require_predict_key
from boostd.api.responses import handle_error
from boostd.errors import BoostdError, NotFound
from boostd.modeling import answers
from boostd.settings import Settings
from tests.support import ASYNC, ROWS, TINY, ok, refused

TENSOR = {"inputs": [{"name": "X", "shape": [1, 2], "datatype": "FP64", "data": [1, 1]}]}
FAST = {
    "/models/m/predict": {"X": ROWS},
    "/models/m/predict?version=1&threshold=0.99": {"X": ROWS},
    "/models/m/predict_proba": {"X": ROWS},
    "/v2/models/m/infer": TENSOR,
    "/v2/models/m/versions/1/infer": TENSOR,
}
PREDICTING = FAST | {"/models/m/explain": {"X": ROWS}}
SITE = "https://app.example.com"


@pytest.fixture(scope="module")
def settings(server):
    """The applications under test share a real service's data folder, and so its model."""
    ok(server.client.put("/models/m", json=TINY), 201)
    return Settings(data_dir=server.data_dir, api_key="secret", cors_origins=SITE)


@contextmanager
def serving(app):
    """A client of uvicorn, which runs on a thread so that a test can reach into the application."""
    port, key = free_port(), {"Authorization": "Bearer secret"}
    server = uvicorn.Server(uvicorn.Config(app, port=port, log_config=None, ws="none"))
    thread = threading.Thread(target=server.run)
    thread.start()
    try:
        until(lambda: server.started or not thread.is_alive())
        with httpx.Client(
            base_url=f"http://127.0.0.1:{port}", headers=key, timeout=60, trust_env=False
        ) as client:
            yield client
    finally:
        server.should_exit = True
        thread.join()


def statuses(client, prefix=""):
    return {client.post(prefix + path, json=body).status_code for path, body in PREDICTING.items()}


def deny():
    raise HTTPException(403, "Nobody may.")


def test_making_the_application_touches_nothing(tmp_path):
    app = create_app(Settings(data_dir=tmp_path / "data"))
    assert type(app) is FastAPI
    assert app.openapi()["paths"]
    assert not list(tmp_path.iterdir())


def test_middleware_and_exception_handlers_cover_the_fast_path(settings, monkeypatch):
    app, seen, dispatched = create_app(settings), Counter(), []

    def counting(inner):
        async def count(scope, receive, send):
            seen[scope["type"]] += 1
            await inner(scope, receive, send)

        return count

    @app.middleware("http")
    async def stamp(request, call_next):
        response = await call_next(request)
        response.headers["X-Stamp"] = request.scope["route"].name
        return response

    app.add_middleware(counting)
    app.add_exception_handler(NotFound, lambda *_: JSONResponse("mine", 410))
    handle = APIRoute.handle
    monkeypatch.setattr(
        APIRoute, "handle", lambda self, *asgi: dispatched.append(self.name) or handle(self, *asgi)
    )
    with serving(app) as client:
        stamps = [client.post(path, json=body).headers["x-stamp"] for path, body in PREDICTING.items()]
        assert stamps == ["predict", "predict", "predict_proba", "infer", "infer_of_version", "explain"]
        assert (seen["http"], dispatched) == (len(PREDICTING), ["explain"])
        assert ok(client.post("/models/absent/predict", json={"X": ROWS}), 410) == "mine"

        fast = [ok(client.post(path, json=body)) for path, body in FAST.items()]
        app.dependency_overrides[deny] = deny  # Any override sends requests the ordinary way.
        assert [ok(client.post(path, json=body)) for path, body in FAST.items()] == fast
        assert len(dispatched) == 1 + len(FAST)


@pytest.mark.parametrize("how", ["given", "appended"])
def test_a_dependency_of_the_application_stops_every_route(settings, how):
    app = create_app(settings, dependencies=[Depends(deny)] if how == "given" else [])
    if how == "appended":
        app.router.dependencies.append(Depends(deny))
    with serving(app) as client:
        for route in iter_route_contexts(app.routes):
            path = route.path_format.format(id="m", version=1, job="j", path="main.js")
            assert client.request(*route.methods, path).status_code == 403, path
        assert refused(client.post("/models/m/predict", json={"X": ROWS}), 403, "forbidden") == "Nobody may."


def test_a_dependency_can_be_put_on_a_route_or_overridden(settings):
    app = create_app(settings)
    with serving(app) as client:
        assert statuses(client) == {200}
        app.dependency_overrides = {require_api_key: deny, require_predict_key: deny}
        assert statuses(client) == {403}
        app.dependency_overrides = {}
        for route in iter_route_contexts(app.routes):
            route.dependant.dependencies.insert(0, get_dependant(path=route.path, call=deny))
        assert statuses(client) == {403}


def test_a_dependency_may_read_the_body_and_have_options_of_its_own(settings):
    seen = []

    async def audit(request: Request, tenant: str):
        seen.append((tenant, await request.json()))

    with serving(create_app(settings, dependencies=[Depends(audit)])) as client:
        assert ok(client.post("/models/m/predict?tenant=a", json={"X": ROWS}))["predictions"] == TINY["y"]
    assert seen == [("a", {"X": ROWS})]


@pytest.mark.parametrize("how", ["mounted", "included"])
def test_it_serves_under_a_prefix_of_another_application(settings, how):
    app, allowed = create_app(settings), True
    gate = Depends(lambda: allowed or deny())
    if how == "mounted":
        app.router.dependencies.append(gate)
        host = FastAPI(lifespan=app.router.lifespan_context)
        host.mount("/ml", app)
    else:
        host = FastAPI(exception_handlers={BoostdError: handle_error})
        host.include_router(app.router, prefix="/ml", dependencies=[gate])
    with serving(host) as client:
        assert statuses(client, "/ml") == {200}
        job = client.post("/ml/evaluations", json=TINY, headers=ASYNC).headers["location"]
        assert job.startswith("/ml/jobs/")
        ok(client.delete(job))
        refused(client.get("/ml/models", headers={"Authorization": "Bearer wrong"}), 401)
        allowed = False
        assert statuses(client, "/ml") == {403}


def test_an_unexpected_fault_is_a_problem_that_a_listed_page_can_read(settings, monkeypatch):
    with serving(create_app(settings)) as client:
        monkeypatch.setattr(answers, "predict", lambda *_, **__: 1 / 0)
        response = client.post("/models/m/predict", json={"X": ROWS}, headers={"Origin": SITE})
    refused(response, 500, "internal_error")
    assert response.headers["access-control-allow-origin"] == SITE
    assert response.headers["x-request-id"] == response.json()["request_id"]
