"""The client commands, as processes, against a real service."""

import gzip
import io
import json
import os
import pty
import signal
import socket
import subprocess
import sys
from contextlib import suppress

import pandas as pd
import pytest

from benchmarks.serving import ROOT, until
from tests.support import SLOW, ok, training

CHURN = ROOT / "examples" / "churn.csv"
CUSTOMERS = pd.read_csv(CHURN)
QUICK = ("--target", "churn", "--n-estimators", "5")


def start(url, *args, env=(), **streams):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("BOOSTD_")}
    return subprocess.Popen(
        [sys.executable, "-m", "boostd", *map(str, args)],
        cwd=ROOT,
        env=environment | {"BOOSTD_URL": url, "TERM": "xterm", "COLUMNS": "100"} | dict(env),
        text=True,
        **{"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams,
    )


def run(url, *args, code=0, stdin=None, env=()):
    """The output of a command that succeeds, or the message of one that exits with `code`."""
    process = start(url, *args, env=env)
    out, err = process.communicate(stdin)
    assert process.returncode == code, err
    assert "Traceback" not in err
    assert not (code and out)
    return err if code else out


def on_terminal(url, *args):
    """All that a command writes to a terminal."""
    ours, theirs = pty.openpty()
    shown = b""
    with start(url, *args, stdout=theirs, stderr=theirs), os.fdopen(ours, "rb", 0) as terminal:
        os.close(theirs)
        with suppress(OSError):  # How Linux reports the end.
            while piece := terminal.read(4096):
                shown += piece
    return shown.decode()


@pytest.fixture(scope="module")
def churn(server):
    """What fitting the model `cli` printed."""
    return run(server.url, "fit", CHURN, "--target", "churn", "--id", "cli")


def test_fit_prints_a_summary(server, churn):
    model = ok(server.client.get("/models/cli"))
    rows = {line.split()[0]: line for line in churn.splitlines() if line}
    assert churn.startswith("cli, version 1, serving\nClassification of churn: no, yes\n900 rows, 6 features")
    assert f"{model['validation']['auc']:.4f}" in rows["this"]
    assert f"{model['baselines']['linear']['auc']:.4f}" in rows["linear"]
    assert f"{model['feature_importances'][0]:.1%}" in rows["plan"]


def test_any_option_reaches_the_service(server):
    options = "--preset leafwise --learning-rate=0.2 --numLeaves 4 --monotone-constraints logins:-1"
    roles = "--drop region --drop joined --categorical support_calls --activate false"
    model = json.loads(run(server.url, "fit", *options.split(), CHURN, *QUICK, *roles.split(), "--json"))
    given = {
        "preset": "leafwise",
        "learning_rate": 0.2,
        "max_leaves": 4,
        "monotone_constraints": {"logins": -1},
    }
    assert given.items() <= model["params"].items()
    assert [feature["type"] for feature in model["features"]] == [
        "categorical",
        "numeric",
        "numeric",
        "categorical",
    ]
    assert not model["active"]


@pytest.mark.usefixtures("churn")
def test_every_kind_of_file_gives_the_apis_predictions(server, tmp_path):
    body = f'{{"X": {CUSTOMERS.to_json(orient="records")}}}'
    expected = ok(server.client.post("/models/cli/predict", content=body))
    CUSTOMERS.to_parquet(tmp_path / "a.PARQUET")
    CUSTOMERS.to_feather(tmp_path / "a.arrow")
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(CHURN.read_bytes()))
    (tmp_path / "a.json").write_text(body)
    for file in tmp_path.iterdir():
        assert json.loads(run(server.url, "predict", "cli", file, "--json")) == expected, file
    assert (
        json.loads(run(server.url, "predict", "cli", "-", "--format=json", "--json", stdin=body)) == expected
    )


@pytest.mark.usefixtures("churn")
def test_predict_prints_csv_and_warns_apart(server):
    rows = CUSTOMERS.head(3).assign(id=["a", "b", "c"], region="moon")
    process = start(server.url, "predict", "cli", "-", "--proba", "--keep", "id")
    out, err = process.communicate(rows.to_csv(index=False))
    table = pd.read_csv(io.StringIO(out), index_col="id")
    expected = ok(server.client.post("/models/cli/predict_proba", json={"X": rows.to_dict("list")}))
    assert (list(table.index), list(table.columns)) == (["a", "b", "c"], ["no", "yes"])
    assert table.to_numpy().tolist() == expected["probabilities"]
    assert err == f"Warning: {expected['warnings'][0]}\n"


@pytest.mark.usefixtures("churn")
def test_explain_prints_each_rows_reasons(server):
    table = pd.read_csv(io.StringIO(run(server.url, "explain", "cli", CHURN, "--top", 2, "--keep", "churn")))
    assert list(table)[:3] == ["churn", "feature_1", "contribution_1"]
    parts = table[["base_value", "contribution_1", "contribution_2", "rest"]]
    assert parts.sum(axis=1).tolist() == pytest.approx(table["raw"].tolist())


@pytest.mark.usefixtures("churn")
def test_thresholds_names_the_cheapest(server):
    best = server.client.get("/models/cli/thresholds?cost_fp=1&cost_fn=9").json()["best_threshold"]
    printed = run(server.url, "thresholds", "cli", "--cost-fp", "1", "--cost-fn", "9")
    assert f"The cheapest threshold is {best:.4f}." in printed


def test_predict_gives_intervals(server):
    run(server.url, "fit", CHURN, "--target", "monthly_fee", "--id", "fee")
    table = pd.read_csv(io.StringIO(run(server.url, "predict", "fee", CHURN, "--interval", 0.9)))
    assert list(table) == ["prediction", "lower", "upper"]
    assert 0.8 < CUSTOMERS["monthly_fee"].between(table["lower"], table["upper"]).mean() < 1


def test_evaluate_prints_each_model_and_the_verdict(server):
    command = (server.url, "evaluate", CHURN, *QUICK, "--folds", 3)
    answer, out = json.loads(run(*command, "--json")), run(*command)
    assert answer["folds"] == 3
    assert answer["verdict"] in out
    rows = [line.split()[:2] for line in out.splitlines()[3:7]]
    assert rows == [[result["name"], f"{result['metrics']['log_loss']:.4f}"] for result in answer["results"]]


def test_models_are_listed_described_and_rolled_back_with_a_key(start_server):
    url, key = start_server(BOOSTD_API_KEY="secret").url, {"BOOSTD_API_KEY": "secret"}
    assert "set BOOSTD_API_KEY" in run(url, "fit", CHURN, *QUICK, code=5)
    assert "no models yet" in run(url.removeprefix("http://"), "models", env=key)
    run(url, "fit", CHURN, *QUICK, "--id", "a", env=key)
    run(url, "fit", CHURN, "--id", "a", env=key)
    assert run(url, "models", env=key).splitlines()[1].split()[:4] == ["a", "v2", "classification", "900"]
    assert run(url, "rollback", "a", 1, env=key) == "a now serves version 1.\n"
    assert "\n1 (serving)" in run(url, "models", "a", env=key)
    assert [model["version"] for model in json.loads(run(url, "models", "--json", env=key))["models"]] == [1]


@pytest.mark.parametrize(
    ("args", "code", "words"),
    [
        (("fit", "absent.csv"), 2, "No such file"),
        (("fit", CHURN, "--jsno"), 2, "'--jsno' is unknown"),
        (("models", ".."), 2, "cannot be a model's id"),
        (("fit", CHURN), 3, "--target COLUMN"),
        (("fit", CHURN, "--target", "chrun"), 3, "Did you mean 'churn'?"),
        (("fit", CHURN, *QUICK, "--learnig-rate", 1), 3, "Did you mean 'learning_rate'?"),
        (("predict", "absent", CHURN), 4, "There is no model 'absent'"),
    ],
)
def test_exit_codes_tell_faults_apart(server, args, code, words):
    assert words in run(server.url, *args, code=code)


def test_a_service_that_is_not_there_is_named():
    with socket.socket() as silent:  # Holds a port on which nothing listens.
        silent.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        assert f"No service answers at {url}" in run(url, "models", code=6)


def test_ctrl_c_cancels_the_job(server, tmp_path):
    (tmp_path / "slow.json").write_text(json.dumps(SLOW))
    process = start(server.url, "fit", tmp_path / "slow.json", "--id", "interrupted")
    job = until(lambda: ok(server.client.get("/jobs?model=interrupted"))["jobs"])[0]["id"]
    training(server.client, job)
    process.send_signal(signal.SIGINT)
    assert "cancelled" in process.communicate()[1]
    assert process.returncode == 130
    assert ok(server.client.get(f"/jobs/{job}"))["status"] == "cancelled"


def test_a_terminal_gets_a_progress_bar_and_nothing_to_obey_from_the_data(server, tmp_path):
    title, label = "\x1b]0;taken\x07[red]:smile:[/nothing]", "\x9b2J\u202eyes\u2028!"
    table = pd.DataFrame({title: [0, 1] * 5 + [2, 3] * 5, "\x1b[5mflat": 1, "y": ["no"] * 10 + [label] * 10})
    table.to_csv(file := tmp_path / "marked.csv", index=False)
    shown = on_terminal(server.url, "fit", file, "--target", "y", "--id", "escapes", "--n-estimators", 50)
    assert "Round 50 of at most 50" in shown
    assert r"\u001b]0;taken\u0007[red]:smile:[/nothing]" in shown
    shown += on_terminal(server.url, "predict", "escapes", file)
    shown += on_terminal(server.url, "predict", "escapes", file, "--json")
    assert not [part for part in ("\x1b]0", "\x1b[5m", "\x07", "\x9b", "\u202e") if part in shown]
    assert label in run(server.url, "predict", "escapes", file)


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "boostd", "fit", "--help"]
    log = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "click" in imported
    assert not imported & {"fastapi", "httpx", "numba", "numpy", "pydantic", "rich"}
