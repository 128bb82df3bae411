"""A large Arrow table is fitted where it lies, and gives the model that a copy of it would."""

import hashlib
import pickle

import numpy as np
import pyarrow as pa
import pytest

from boostd.core.inputs import ColumnMatrix
from boostd.modeling import training
from boostd.tables import inference
from boostd.tables.payload import ARROW
from boostd.tables.spool import Spool
from tests.tables.helpers import as_arrow


def mixed(n=400):
    random = np.random.default_rng(0)
    a, b, shop = random.normal(size=n), random.integers(9, size=n), random.integers(40, size=n)
    columns = {
        "row": np.arange(n),
        "a": pa.array(a.astype(np.float32), mask=random.random(n) < 0.1),
        "b": pa.array(b.astype(np.int8), mask=random.random(n) < 0.1),
        "years": random.uniform(1, 2, n),
        "shop": [f"shop {k}" for k in shop],
        "note": [f"{'good' if x > 0 else 'bad'} day number {k}" for k, x in enumerate(a)],
        "day": np.datetime64("2023-01-01") + np.arange(n) % 50,
        "y": np.exp(a + b / 4 + shop % 3).astype(np.float32),
    }
    return pa.Table.from_batches(pa.table(columns).to_batches(max_chunksize=150))


@pytest.mark.parametrize(
    "query",
    ["", "drop=day", "drop=day&preset=classic", "drop=day&preset=leafwise&loss=gamma&exposure=years"],
)
def test_columns_that_stay_in_the_body_give_the_same_model(query, monkeypatch):
    payload, matrices, fit = as_arrow(mixed(), f"target=y&n_estimators=5&{query}"), [], training.fit
    monkeypatch.setattr(training, "fit", lambda data, *a, **k: matrices.append(data.X) or fit(data, *a, **k))
    copied = training.fit_model(payload)
    monkeypatch.setattr(inference, "LARGE_CELLS", 0)
    in_place = training.fit_model(payload)
    assert [type(X) for X in matrices] == [np.ndarray, ColumnMatrix]
    assert in_place.ensemble.nodes.tobytes() == copied.ensemble.nodes.tobytes()
    assert np.array_equal(in_place.profile.counts, copied.profile.counts)
    assert in_place.report["warnings"] == copied.report["warnings"]


def test_a_column_matrix_is_indexed_as_an_array_is_or_not_at_all():
    array = np.arange(20.0).reshape(5, 4)
    matrix, rows, all_ = ColumnMatrix(list(array.T.astype(np.int8)), 5), np.array([3, 0]), slice(None)
    for key in (
        rows,
        slice(1, 9),
        array[:, 0] > 5,
        (all_, -1),
        (rows, 2),
        (all_, (2, 1)),
        np.ix_(rows, rows),
    ):
        assert matrix[key].dtype == np.float64
        assert np.array_equal(matrix[key], array[key])
    for key in (3, (3, 1), (rows, rows)):
        with pytest.raises(IndexError):
            matrix[key]


def test_a_spooled_body_reaches_the_worker_whole_however_it_is_sent(server):
    x = np.random.default_rng(0).normal(size=150_000)
    body, url = as_arrow({"x": x, "y": x > 0}).body, "/models?target=y&preset=leafwise&n_estimators=1"
    headers = {"Content-Type": ARROW, "Idempotency-Key": "spooled"}
    whole, in_chunks = (server.client.post(url, content=c, headers=headers) for c in (body, iter([body])))
    assert whole.json()["data"]["sha256"] == hashlib.sha256(body).hexdigest()
    assert in_chunks.json()["id"] == whole.json()["id"]
    for damaged in (iter([]), body[:-1000]):
        refusal = server.client.post(url, content=damaged, headers={"Content-Type": ARROW})
        assert "not a readable Arrow table" in refusal.json()["detail"]


def test_another_machine_is_sent_a_copy_of_a_spool():
    spool = Spool()
    spool.write(b"rows")
    pickled = pickle.dumps(spool)
    del spool
    assert pickle.loads(pickled).view() == b"rows"
