import gzip
import json
import subprocess
import sys
import urllib.error
import urllib.request

import httpx
import pytest
from pydantic import ValidationError

from benchmarks.serving import ROOT, Server, until
from boostd.api.access import Access, Role, stored_key
from boostd.errors import Forbidden
from boostd.settings import Settings
from tests.support import ROWS, TINY, labelled, metric, ok, refused

SITE = "https://app.example.com"
PREDICTOR = {"Authorization": "Bearer predict-secret"}


@pytest.fixture(scope="module")
def keyed(tmp_path_factory):
    """Started by uvicorn, so that this way is tested too."""
    with Server(
        tmp_path_factory.mktemp("keyed"),
        command=[sys.executable, "-m", "uvicorn", "boostd.main:app", "--no-access-log"],
        BOOSTD_API_KEY="admin-secret",
        BOOSTD_PREDICT_KEY="predict-secret",
        BOOSTD_PREDICT_KEY_MODELS="open, other",
        BOOSTD_CORS_ORIGINS=f"{SITE}/,http://localhost:5173",
    ) as server:
        for model in ("open", "closed"):
            ok(server.client.put(f"/models/{model}", json=TINY), 201)
        yield server


@pytest.fixture
def stranger(keyed):
    with httpx.Client(base_url=keyed.url, trust_env=False) as client:
        yield client


def test_every_route_but_the_probes_needs_a_key(stranger):
    public = set()
    for path, operations in ok(stranger.get("/openapi.json"))["paths"].items():
        for method in operations:
            response = stranger.request(method, path.replace("{id}", "open").replace("{version}", "1"))
            if response.status_code != 401:
                public.add(path)
    assert {path for path in public if not path.startswith("/v2/health/")} == {
        "/health/live",
        "/health/ready",
    }


@pytest.mark.parametrize("header", [b"Bearer admin-secre", b"Basic admin-secret", b"Bearer", b"Bearer \xe9"])
def test_a_wrong_key_is_refused(stranger, header):
    response = stranger.get("/models", headers={b"Authorization": header})
    assert "not valid" in refused(response, 401, "unauthorized")
    assert response.headers["www-authenticate"] == "Bearer"


@pytest.mark.parametrize("path", ["/models", "/models/open/predict"])
def test_a_wrong_key_gets_its_401_while_a_large_body_is_still_being_sent(keyed, path):
    """urllib sends the whole body before it reads, and asks for the connection to be closed."""
    request = urllib.request.Request(keyed.url + path, bytes(30_000_000), {"Authorization": "Bearer wrong"})
    with pytest.raises(urllib.error.HTTPError) as refusal:
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=30)
    with refusal.value as response:
        assert json.load(response)["code"] == "unauthorized"


def test_the_predict_key_may_only_predict_from_its_models_with_small_bodies(keyed):
    def send(method, path, **request):
        return keyed.client.request(method, path, headers=PREDICTOR, **request)

    for route in ("predict", "predict_proba"):
        ok(send("POST", f"/models/open/{route}", json={"X": ROWS}))
        refused(send("POST", f"/models/closed/{route}", json={"X": ROWS}), 403)
    ok(send("GET", "/models/open/schema"))
    refused(send("GET", "/models/absent/schema"), 403)
    for path in ("/models", "/models/open", "/models/open/export", "/jobs", "/metrics"):
        refused(send("GET", path), 403, "forbidden")
    for path in ("/models", "/evaluations", "/models/open/explain", "/models/open/score"):
        refused(send("POST", path, json=TINY), 403)
    refused(send("DELETE", "/models/open"), 403)

    large = json.dumps({"X": ROWS * 50_000}).encode()
    assert "PREDICT_KEY_MAX" in refused(send("POST", "/models/open/predict", content=large), 413)
    packed = PREDICTOR | {"Content-Encoding": "gzip"}
    refused(keyed.client.post("/models/open/predict", content=gzip.compress(large), headers=packed), 413)


def test_cors_is_for_listed_origins_and_on_errors_too(keyed, stranger):
    asking = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization"}
    preflight = stranger.options("/models/open/predict", headers=asking | {"Origin": SITE})
    assert preflight.status_code == 200
    assert "authorization" in preflight.headers["access-control-allow-headers"].lower()
    for response in (
        preflight,
        stranger.get("/models", headers={"Origin": SITE}),
        keyed.client.get("/models", headers={"Origin": SITE}),
        keyed.client.post("/models/open/predict", content="{", headers={"Origin": SITE}),
    ):
        assert response.headers["access-control-allow-origin"] == SITE
    other = stranger.options("/models/open/predict", headers=asking | {"Origin": f"{SITE}.example.org"})
    assert other.status_code == 400
    assert "access-control-allow-origin" not in other.headers


def test_no_key_or_training_data_reaches_the_log(keyed):
    client, marked = keyed.client, {"X-Request-ID": "last-one"}
    ok(client.put("/models/private", json=labelled("confidential")), 201)
    assert "confidential" in refused(client.put("/models/private", json=TINY | {"confidential": 1}), 422)
    client.post("/models/open/predict?key=admin-secret", json={"X": [["confidential", 1]]}, headers=marked)
    until(lambda: "last-one" in keyed.log)
    assert "secret" not in keyed.log
    assert "confidential" not in keyed.log
    entry = json.loads(next(line for line in keyed.log.splitlines() if "last-one" in line))
    assert (entry["path"], entry["status"], entry["request_id"]) == ("/models/open/predict", 422, "last-one")


def test_metrics_count_by_route_and_not_by_path(keyed):
    series = 'boostd_requests_total{method="POST",route="/models/{id}/predict_proba",status="404"}'
    for model in ("x", "y"):
        keyed.client.post(f"/models/{model}/predict_proba", json={"X": ROWS})
    assert metric(keyed.client, series) == 2
    assert metric(keyed.client, "boostd_job_duration_seconds_count") >= 2


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://elsewhere.example"},
        {"Origin": "null"},
        {"Origin": "http://localhost:1"},
        {"Sec-Fetch-Site": "cross-site"},
        {"X-Forwarded-For": "192.0.2.1"},
        {"X-Forwarded-Proto": "https"},
        {"X-Real-IP": "192.0.2.1"},
        {"Forwarded": "for=192.0.2.1"},
        {"Via": "1.1 proxy"},
        {"Host": "rebound.example"},
        {"Host": "127.0.0.1.rebound.example", "Origin": "http://127.0.0.1.rebound.example"},
    ],
)
def test_without_a_key_other_sites_and_proxies_are_refused(server, headers):
    refused(server.client.put("/models/forged", json=TINY, headers=headers), 403)
    refused(server.client.get("/models/forged"), 404)


def test_without_a_key_its_own_pages_are_served(server):
    ok(server.client.get("/models", headers={"Origin": server.url, "Sec-Fetch-Site": "same-origin"}))
    for host in ("localhost:8000", "[::1]:8000", "LOCALHOST"):
        ok(server.client.get("/models", headers={"Host": host}))


def arriving(address, **headers):
    """A request as the server hands it over. Tests listen on loopback only, so the address is given."""
    named = [(name.encode(), value.encode()) for name, value in headers.items()]
    return {"server": (address, 8000), "client": (address, 5000), "headers": named}


def test_without_a_key_only_connections_on_loopback_are_served():
    access = Access(Settings(), None)
    for address in ("127.0.0.1", "::1", "::ffff:127.0.0.1"):
        access.authorize(arriving(address, host="localhost"), Role.ADMIN)
    with pytest.raises(Forbidden, match="BOOSTD_API_KEY"):
        access.authorize(arriving("192.0.2.1", host="localhost"), Role.ADMIN)


def test_without_a_key_a_listed_page_is_served():
    page = arriving("127.0.0.1", host="localhost", origin=SITE)
    Access(Settings(cors_origins=SITE), None).authorize(page, Role.ADMIN)
    with pytest.raises(Forbidden, match="BOOSTD_CORS_ORIGINS"):
        Access(Settings(), None).authorize(page, Role.ADMIN)


def test_a_predict_key_without_an_api_key_does_not_start(start_server):
    with pytest.raises(RuntimeError, match=r"(?s)code 2.*set BOOSTD_API_KEY"):
        start_server(BOOSTD_PREDICT_KEY="public")


def test_with_a_key_forwarded_requests_are_served(keyed):
    ok(keyed.client.get("/models", headers={"X-Forwarded-For": "192.0.2.1", "Via": "1.1 proxy"}))


def test_bound_elsewhere_it_makes_a_key_and_says_how_to_see_it(tmp_path):
    # The settings say 0.0.0.0, as in the container, while uvicorn listens on loopback.
    command = [sys.executable, "-m", "uvicorn", "boostd.main:app"]
    with Server(tmp_path, command=command, BOOSTD_HOST="0.0.0.0") as server:
        refused(server.client.get("/models"), 401)
        assert f"boostd key --data-dir {server.data_dir}" in server.log
        show = [sys.executable, "-m", "boostd", "key", "--data-dir", server.data_dir]
        key = subprocess.check_output(show, cwd=ROOT, text=True).strip()
        ok(server.client.get("/models", headers={"Authorization": f"Bearer {key}"}))
        assert key not in server.log
    assert (server.data_dir / "api-key").stat().st_mode & 0o077 == 0
    assert stored_key(Settings(data_dir=server.data_dir)).get_secret_value() == key


@pytest.mark.parametrize(
    "unsafe",
    [
        {"cors_origins": "*"},
        {"api_key": "same-secret", "predict_key": "same-secret"},
        {"host": "0.0.0.0", "database_url": "postgresql://user:secret@localhost/models"},
        {"api_key": "two secret words"},
    ],
)
def test_unsafe_settings_are_refused_without_showing_a_secret(unsafe):
    with pytest.raises(ValidationError) as refusal:
        Settings(**unsafe)
    assert "secret" not in str(refusal.value)
