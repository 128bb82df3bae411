"""The examples run as their README says."""

import json
import os
import subprocess
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect

from benchmarks.serving import ROOT
from tests.support import ok

EXAMPLES = ROOT / "examples"


def run(server, *command):
    given = {"BOOSTD_URL": server.url, "BOOSTD_API_KEY": server.env.get("BOOSTD_API_KEY", "")}
    done = subprocess.run(command, cwd=ROOT, env=os.environ | given, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def site(tmp_path):
    """The origin of a web server for the files in `tmp_path`."""
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as web:
        threading.Thread(target=web.serve_forever).start()
        yield f"http://localhost:{web.server_port}"
        web.shutdown()


def test_the_sample_table_is_what_its_script_makes():
    made = subprocess.check_output([sys.executable, EXAMPLES / "make_churn.py"], text=True)
    assert made == (EXAMPLES / "churn.csv").read_text() == (ROOT / "app/console/static/churn.csv").read_text()


def test_curl(server):
    answer, explanation = map(json.loads, run(server, "sh", "examples/curl.sh").splitlines())
    assert answer["classes"] == ["no", "yes"]
    assert answer["probabilities"][0][1] > 0.8
    assert explanation["contributions"][0][explanation["features"].index("support_calls")] > 0


def test_data_frame(server):
    summary, header, *riskiest = run(server, sys.executable, "examples/data_frame.py").splitlines()
    assert float(summary.removeprefix("AUC on 180 unseen customers:")) > 0.8
    assert header.split()[-1] == "risk"
    assert [float(row.split()[-1]) > 0.5 for row in riskiest] == [True] * 5


def test_rate_and_trees(server):
    _, _, *lines = run(server, sys.executable, "examples/rate_and_trees.py").splitlines()
    assert [line.split()[0] for line in lines] == ["1.0", "0.3", "0.1", "0.03"]
    after_ten = [float(line.split()[1]) for line in lines]
    assert after_ten == sorted(after_ten)
    assert int(lines[0].split()[-1]) < int(lines[-1].split()[-1])  # A lower rate needs more rounds.


def test_a_page_on_another_origin_predicts_with_the_predict_key(start_server, site, page, tmp_path):
    server = start_server(
        BOOSTD_API_KEY="demo-api-key",
        BOOSTD_PREDICT_KEY="demo-predict-key",
        BOOSTD_PREDICT_KEY_MODELS="churn",
        BOOSTD_CORS_ORIGINS=site,
    )
    source = (EXAMPLES / "frontend/index.html").read_text()
    assert source.count("http://127.0.0.1:8000") == 1
    (tmp_path / "index.html").write_text(source.replace("http://127.0.0.1:8000", server.url))
    page.goto(site)
    page.get_by_role("button").click()
    expect(page.get_by_role("status")).to_contain_text("There is no model 'churn'")

    run(server, "sh", "examples/curl.sh")
    page.get_by_label("Logins").fill("")
    page.get_by_role("button").click()
    customer = {"plan": "basic", "region": "north", "joined": "2024-09-14", "monthly_fee": 14.5}
    customer |= {"logins": None, "support_calls": 4}

    def expect_both(*labels):
        answer = ok(server.client.post("/models/churn/predict_proba", json={"X": customer}))
        shares = map("{}: {:.0%}".format, labels, answer["probabilities"][0])
        expect(page.get_by_role("status")).to_have_text(", ".join(shares))

    expect_both("no", "yes")
    table = (EXAMPLES / "churn.csv").read_text().replace(",no\n", ",0\n").replace(",yes\n", ",1\n")
    ok(server.client.put("/models/churn", content=table, headers={"Content-Type": "text/csv"}))
    page.get_by_role("button").click()
    expect_both(0, 1)
