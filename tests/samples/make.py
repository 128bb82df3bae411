"""Fill a data folder through a released server, and record its answers. README.md has the command."""

import json
import shutil
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from llvmlite.binding import get_host_cpu_name

from benchmarks.serving import Server
from tests.samples import tables
from tests.support import SLOW, ok, start_job, version_numbers

FOLDER = Path(__file__).with_name("release-1dbe2b1")
SMALL = {"n_estimators": 6, "max_depth": 3, "learning_rate": 0.4}
SMALL_AUTO = {"preset": "auto", "n_estimators": 3, "max_depth": 3, "learning_rate": 0.5}


class Example(NamedTuple):
    table: Callable  # From a seed to the body of a fit.
    rows: object  # What the model is asked about.
    reading: dict | None = None  # Options that a refit does not inherit.


MODELS = {
    "churn": Example(tables.customers, tables.CUSTOMER_ROWS),
    "orders": Example(tables.orders, tables.ORDER_ROWS),
    "rent": Example(tables.rents, tables.RENT_ROWS),
    "species": Example(tables.species, tables.MATRIX_ROWS),
    "counts": Example(tables.counts, tables.MATRIX_ROWS, {"header": "false"}),
    "only-staged": Example(tables.flags, tables.MATRIX_ROWS),
    "lightgbm": Example(tables.loans, tables.LOAN_ROWS),
}


def fit(client, model, seed=0, **options):
    example = MODELS[model]
    return client.put(f"/models/{model}", params=options | (example.reading or {}), **example.table(seed))


def lightgbm_file():
    import lightgbm
    import pandas as pd

    body = tables.loans(0)["json"]
    data = lightgbm.Dataset(pd.DataFrame(body["X"]).astype({"grade": "category"}), body["y"])
    params = {"objective": "binary", "num_leaves": 6, "min_data_per_group": 10, "verbose": -1}
    return lightgbm.train(params, data, 5).model_to_string()


def fill(client):
    roles = {"target": "churn", "weight": "exposure", "drop": "id"}
    ok(fit(client, "churn", **roles, **SMALL_AUTO), 201)
    ok(fit(client, "churn", 1, preset="leafwise", n_estimators=12, max_leaves=10, learning_rate=0.3))
    ok(fit(client, "churn", 2, preset="classic", **SMALL))
    ok(client.post("/models/churn/rollback", json={"version": 2}))
    ok(client.delete("/models/churn/versions/3"), 204)
    ok(fit(client, "churn", 3, preset="symmetric", activate="false", **SMALL))

    ok(fit(client, "orders", target="sold", categorical="item", **SMALL_AUTO), 201)

    ok(fit(client, "rent", target=-1, preset="depthwise", validation_fraction=0.2, **SMALL), 201)
    ok(fit(client, "rent", loss="absolute_error", **SMALL))
    ok(fit(client, "rent", loss="quantile", quantile=0.8, **SMALL))
    ok(fit(client, "rent", loss="huber", monotone_constraints="area:1", **SMALL))

    ok(fit(client, "species", preset="leafwise", n_iter_no_change=2, **SMALL), 201)
    ok(fit(client, "counts", target=0, loss="poisson", **SMALL), 201)
    ok(fit(client, "counts", 1))
    ok(client.post("/models/counts/rollback", json={"version": 1}))
    ok(client.delete("/models/counts/versions/2"), 204)  # The newest: its number must not be used again.
    ok(fit(client, "only-staged", loss="exponential", activate="false", **SMALL), 201)
    ok(client.post("/models/import?format=lightgbm&id=lightgbm", content=lightgbm_file()), 201)

    ok(client.put("/models/deleted", params=SMALL, **tables.flags(0)), 201)
    ok(client.delete("/models/deleted"), 204)
    ok(fit(client, "churn", target="absent"), 422)
    ok(client.delete(f"/jobs/{start_job(client, 'cancelled', SLOW)}"))
    ok(client.post("/evaluations", params=SMALL | {"folds": 3}, **tables.flags(0)))


def record(client):
    """Each request that reads the folder, with its answer."""
    exchanges = []

    def ask(path, rows=None, status=200):
        request = (
            {"method": "POST", "url": path, "json": {"X": rows}} if rows else {"method": "GET", "url": path}
        )
        response = client.request(**request)
        answer = ok(response, status)
        kept = answer if status == 200 else {"code": answer["code"]}
        etag = response.headers.get("etag")
        exchanges.append({"request": request, "status": status, "etag": etag, "answer": kept})
        return answer

    ask("/models")
    for job in ask("/jobs?limit=100")["jobs"]:
        if job["status"] != "succeeded" or job["kind"] != "fit":
            ask(f"/jobs/{job['id']}")
    for model, example in MODELS.items():
        path = f"/models/{model}"
        is_classifier = ask(path)["task"] == "classification"
        ask(f"{path}/schema")
        ask(f"{path}/versions")
        ask(f"{path}/predict", example.rows, 409 if model == "only-staged" else 200)
        for version in version_numbers(client, model):
            ask(f"{path}?version={version}")
            for route in ["predict", "staged_predict", "explain"] + ["predict_proba"] * is_classifier:
                ask(f"{path}/{route}?version={version}", example.rows)
    for gone in ("deleted", "cancelled", "churn?version=3", "counts?version=2"):
        ask(f"/models/{gone}", status=404)
    return exchanges


def main(checkout):
    command = ("env", "-C", checkout, sys.executable, "-m", "app", "serve")
    FOLDER.mkdir()  # A sample is made once, and never replaced.
    with tempfile.TemporaryDirectory() as folder, Server(Path(folder), command=command) as server:
        fill(server.client)
        exchanges = record(server.restart().client)
        server.stop()
        shutil.copyfile(server.data_dir / "boostd.db", FOLDER / "boostd.db")
    lines = ",\n".join(map(json.dumps, exchanges))
    (FOLDER / "answers.json").write_text(f'{{"cpu": "{get_host_cpu_name()}", "exchanges": [\n{lines}\n]}}\n')


if __name__ == "__main__":
    main(sys.argv[1])
