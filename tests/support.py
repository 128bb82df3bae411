"""Small requests and checks that the service's tests share."""

import numpy as np

from benchmarks.serving import until

ROWS = [[0, 0], [1, 1], [1, 0], [0, 1]]
TINY = {"X": ROWS, "y": [0, 1, 1, 0], "params": {"n_estimators": 5}}
ASYNC = {"Prefer": "respond-async"}


def labelled(name):
    """A tiny fit whose classes show which request made the model."""
    return TINY | {"y": [f"{name}-no", f"{name}-yes", f"{name}-yes", f"{name}-no"]}


def noise(rows=2000, columns=8, **params):
    random = np.random.default_rng(0)
    X = random.normal(size=(rows, columns)).round(3)
    y = (X[:, 0] + random.normal(size=rows) > 0).astype(int)
    return {"X": X.tolist(), "y": y.tolist(), "params": {"preset": "leafwise"} | params}


# Trains for far longer than any test waits.
SLOW = noise(4000, 30, preset="classic", n_estimators=10_000, max_depth=10, learning_rate=0.0001)


def ok(response, status=200):
    assert response.status_code == status, response.text
    return response.json() if response.content else None


def refused(response, status, code=None):
    """The detail of a problem with this status."""
    problem = ok(response, status)
    assert response.headers["content-type"] == "application/problem+json"
    assert (problem["status"], problem["code"]) == (status, code or problem["code"])
    assert len(response.content) < 1000
    return problem["detail"]


def answer(client, model, **query):
    """The bytes of a model's answer, for comparing bit for bit."""
    response = client.post(f"/models/{model}/predict_proba", json={"X": ROWS}, params=query)
    ok(response)
    return response.content


def start_job(client, model, request=SLOW, **headers):
    return ok(client.put(f"/models/{model}", json=request, headers=ASYNC | headers), 202)["id"]


def training(client, job):
    """Wait until the job has reported a round."""
    return until(lambda: ok(client.get(f"/jobs/{job}"))["progress"])


def ended(client, job):
    until(lambda: ok(client.get(f"/jobs/{job}"))["status"] not in ("queued", "running"))
    return ok(client.get(f"/jobs/{job}"))


def succeeded(client, job):
    found = ended(client, job)
    assert found["status"] == "succeeded", found["error"]
    return found


def version_numbers(client, model):
    return [each["version"] for each in ok(client.get(f"/models/{model}/versions"))["versions"]]


def metric(client, name):
    """The sum of a metric over its labels."""
    text = client.get("/metrics").text
    assert name.partition("{")[0].removesuffix("_count") in text, "An absent metric would pass for 0."
    lines = text.splitlines()
    return sum(float(line.split()[-1]) for line in lines if line.startswith((f"{name} ", f"{name}{{")))
