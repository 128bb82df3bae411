"""What release 1dbe2b1 stored opens whole, and answers as it did. See tests/samples/README.md."""

import json
import math
import shutil

import numpy as np
import pytest
from alembic import command, config
from llvmlite.binding import get_host_cpu_name
from sqlalchemy import MetaData, create_engine, make_url

from benchmarks.serving import Server
from boostd.registry.database import MIGRATIONS, VERSION_TABLE
from tests.samples.make import FOLDER, MODELS, fit
from tests.support import ok, refused

RECORDED = json.loads((FOLDER / "answers.json").read_text())
# Another kind of CPU may round an exponential or a fused sum differently.
TOLERANCE = 0 if RECORDED["cpu"] == get_host_cpu_name() else 1e-12
SUMS = "feature_importances"  # These are added up afresh, so their last digit depends on the order.
NEXT_VERSIONS = dict.fromkeys(MODELS, 2) | {"churn": 5, "rent": 5, "counts": 3}


def losses(old, new, path=""):
    """Where `new` lacks or changes something in `old`. An object may gain fields."""
    if isinstance(old, dict) and isinstance(new, dict):
        for name, value in old.items():
            yield from (
                losses(value, new[name], f"{path}.{name}") if name in new else [f"{path}.{name} is gone"]
            )
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, pair in enumerate(zip(old, new, strict=True)):
            yield from losses(*pair, f"{path}[{index}]")
    elif isinstance(old, float) and isinstance(new, float):
        if not math.isclose(
            old,
            new,
            rel_tol=1e-14 if SUMS in path else TOLERANCE,
            abs_tol=1e-14 if SUMS in path else TOLERANCE,
        ):
            yield f"{path} was {old}, and is {new}"
    elif type(old) is not type(new) or old != new:
        yield f"{path} was {old!r:.200}, and is {new!r:.200}"


def copy_to_postgres(file, url):
    """Lay out the database as revision 0001 did, and give it the rows of the SQLite file."""
    source = create_engine(f"sqlite:///{file}")
    target = create_engine(make_url(url).set(drivername="postgresql+psycopg"))
    with source.connect() as old, target.begin() as new:
        setup = config.Config(attributes={"connection": new, "version_table": VERSION_TABLE})
        setup.set_main_option("script_location", str(MIGRATIONS))
        command.upgrade(setup, "0001")
        layout = MetaData()
        layout.reflect(old, only=lambda name, _: name != VERSION_TABLE)
        for table in layout.tables.values():
            new.execute(table.insert(), [row._asdict() for row in old.execute(table.select())])
        new.exec_driver_sql("SELECT setval('boostd_jobs_position_seq', max(position)) FROM boostd_jobs")
    source.dispose()
    target.dispose()


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def client(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("sample")
    settings = {"BOOSTD_JOB_TTL_SECONDS": 10**10}  # Or the sample's jobs would have expired.
    if request.param == "sqlite":
        shutil.copytree(FOLDER, folder / "data")
    else:
        settings["BOOSTD_DATABASE_URL"] = url = request.getfixturevalue("postgres").url
        copy_to_postgres(shutil.copy(FOLDER / "boostd.db", folder), url)
    with Server(folder, **settings) as server:
        yield server.client


def test_every_recorded_answer_is_given_again(client):
    found = []
    for exchange in RECORDED["exchanges"]:
        request, old = exchange["request"], dict(exchange["answer"])
        response = client.request(**request)
        new = ok(response, exchange["status"])
        if request["method"] == "POST" and old.pop("warnings", None):  # Not stored, so free to be reworded.
            assert new["warnings"], request["url"]
        if exchange["etag"]:
            assert response.headers["etag"] == exchange["etag"]
        found += losses(old, new, request["url"])
    assert found == []


def test_histories_are_rebuilt_from_versions_and_jobs(client):
    events = ok(client.get("/models/churn/history"))["events"]
    assert [(each["event"], each["version"], each["cause"]) for each in events] == [
        *((event, version, "fit") for version in (1, 2, 3) for event in ("stored", "served")),
        ("stored", 4, "fit"),
        ("served", 2, None),
        ("deleted", 3, None),
    ]
    assert (events[0]["at"], events[-1]["at"]) == (
        ok(client.get("/models/churn?version=1"))["created_at"],
        None,
    )
    assert [each["event"] for each in ok(client.get("/models/only-staged/history"))["events"]] == ["stored"]


def test_a_stored_version_says_that_it_has_no_summary_for_drift(client):
    for response in (client.get("/models/rent/drift"), client.post("/models/rent/drift", json={"X": [[1]]})):
        assert "no summary" in refused(response, 409)


# The tests below add models and jobs, so they come after the one that lists them.


@pytest.mark.parametrize("model", MODELS)
def test_a_stored_model_exports_and_imports_with_the_same_answers(client, model):
    file = client.get(f"/models/{model}/export?version=1").content
    ok(client.post(f"/models/import?id={model}-copy", content=file), 201)
    original, copy = (
        ok(client.post(f"/models/{name}/explain?version=1", json={"X": MODELS[model].rows}))
        for name in (model, f"{model}-copy")
    )
    assert copy == original


def test_a_stored_version_is_protected_from_a_refit_without_skill(client):
    body = MODELS["species"].table(0)["json"]
    body["y"] = np.random.default_rng(0).permutation(body["y"]).tolist()
    assert "log_loss 0.3497" in refused(client.put("/models/species", json=body), 409, "no_skill")


@pytest.mark.parametrize("model", MODELS)
def test_a_refit_inherits_what_was_stored(client, model):
    old = ok(client.get(f"/models/{model}"))
    new = ok(fit(client, model, seed=9))
    assert (new["version"], new["active"]) == (NEXT_VERSIONS[model], True)
    assert (new["task"], new["classes"]) == (old["task"], old["classes"])
    columns = [[(each["name"], each["type"]) for each in side["features"]] for side in (old, new)]
    assert columns[0] == columns[1]
    if model != "lightgbm":  # An imported model has no parameters to hand on.
        for name in ("preset", "loss", "n_estimators", "learning_rate"):
            assert new["params"][name] == old["params"][name]


def test_the_new_tables_take_scores_and_traffic(client):
    ok(client.post("/models/species/score?record=first&version=1", **MODELS["species"].table(1)))
    assert [each["name"] for each in ok(client.get("/models/species/scores"))["scores"]] == ["first"]
    for times in (1, 2):
        ok(client.post("/models/species/predict", json={"X": MODELS["species"].rows}))
        assert ok(client.get("/models/species/drift"))["n_rows"] == times * len(MODELS["species"].rows)
    assert ok(client.get("/models?search=SPEC"))["models"][-1]["id"] == "species"
    ok(client.delete("/models/species"), 204)


@pytest.mark.parametrize(
    ("new", "n_losses"),
    [
        ({"a": [1, {"b": 0.5, "added": 1}], "added": 1}, 0),
        ({"a": [1, {}]}, 1),
        ({"a": [1]}, 1),
        ({"a": [True, {"b": 0.5000001}]}, 2),
        ({"a": None}, 1),
    ],
)
def test_the_comparison_passes_additions_and_fails_losses(new, n_losses):
    assert len(list(losses({"a": [1, {"b": 0.5}]}, new))) == n_losses
