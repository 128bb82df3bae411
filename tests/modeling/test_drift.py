"""Drift is found where it is, and nowhere else."""

from dataclasses import replace
from functools import partial

import numpy as np
import orjson
import pandas as pd
import pytest

from boostd.errors import InvalidModel
from boostd.modeling import answers
from boostd.modeling.drift.sampling import MOST_ROWS, observed
from boostd.modeling.native import dump_model, load_model
from boostd.tables.payload import Payload
from tests.lifecycle import WORDS, customers, drifted, fitted, payload


def table(n, seed):
    """Customers, with a column of each further kind."""
    random = np.random.default_rng([seed, 1])
    return customers(n, seed).assign(
        town=[f"t{each}" for each in random.zipf(1.6, n)],
        tier=random.choice([9.9, 19.9, 49.9], n),
        rate=0.2,
        note=[" ".join(random.choice(WORDS, size)) for size in random.integers(5, 12, n)],
    )


@pytest.fixture(scope="module")
def model():
    return load_model(dump_model(fitted(table(2000, 0), categorical=["town"])))


def drift(model, frame):
    return answers.drift(model, payload(frame))


def later(frame, days):
    return (pd.to_datetime(frame["joined"]) + pd.Timedelta(days=days)).dt.strftime("%Y-%m-%d")


@pytest.mark.parametrize(("n_rows", "trials"), [(1, 40), (40, 40), (500, 20), (20_000, 1)])
def test_rows_like_the_training_rows_raise_no_alarm(model, n_rows, trials):
    assert sum(drift(model, table(n_rows, seed + 1))["drifted"] for seed in range(trials)) <= trials // 20


@pytest.mark.parametrize("options", [{}, {"preset": "leafwise", "n_estimators": "100", "max_depth": "8"}])
@pytest.mark.parametrize("n_rows", [40, 400])
def test_a_small_or_overfitted_model_raises_no_alarm(n_rows, options):
    assert not drift(fitted(customers(n_rows), **options), customers(5000, 1))["drifted"]


@pytest.mark.parametrize(
    ("name", "change", "values"),
    [
        ("price", "higher", lambda f: f["price"] * 1.3),
        ("age", "lower", lambda f: f["age"] - 15),
        ("age", "spread", lambda f: (f["age"] - 45) * 3 + 45),
        ("tier", "higher", lambda f: f["tier"] * 1.05),
        ("rate", "lower", lambda f: 0.19),
        ("visits", "missing", lambda f: np.nan),
        ("plan", "missing", lambda f: None),
        ("plan", "levels", lambda f: f["plan"].replace({"basic": "team", "team": "basic"})),
        ("plan", "unseen", lambda f: f["plan"].replace("plus", "premium")),
        ("joined", "missing", lambda f: later(f, 700).where(f.index % 2 == 0)),
        ("joined", "earlier", lambda f: "1970-01-01"),
        ("joined", "unseen", lambda f: "9999-12-31"),
        ("note", "missing", lambda f: None),
        ("note", "shorter", lambda f: f["note"].str[:15]),
        ("note", "words", lambda f: f["note"].str[::-1]),
    ],
)
def test_a_change_to_one_column_names_only_that(model, name, change, values):
    report = drift(model, table(300, 1).assign(**{name: values}))
    assert (report["drifted"], drifted(report)) == (True, {name: change})


def test_shares_and_the_prediction_are_reported(model):
    frame = table(400, 1).assign(age=lambda f: f["age"] + 15, visits=np.nan)
    frame.loc[:99, "plan"] = "premium"
    report = drift(model, frame)
    found = {each["name"]: each for each in report["features"]}
    assert (report["n_rows"], found["visits"]["missing"], found["plan"]["unseen"]) == (400, 1, 0.25)
    assert found["visits"]["training_missing"] == table(2000, 0)["visits"].isna().mean()
    assert report["prediction"]["change"] == "higher"
    assert "'premium'" in "".join(report["warnings"])


def test_later_dates_are_no_drift_and_hide_none(model):
    frame = table(300, 1).assign(joined="2025-03-03")
    report = drift(model, frame)
    assert (drifted(report), report["features"][4]["later"]) == ({}, 1)
    assert drifted(drift(model, frame.assign(price=frame["price"] * 1.3))) == {"price": "higher"}


def test_single_precision_is_no_drift(model):
    frame = table(1000, 1)
    assert not drift(model, frame.astype({"tier": "f4", "rate": "f4"}).astype({"tier": "f8", "rate": "f8"}))[
        "drifted"
    ]


def test_the_likeliest_of_several_classes_can_drift():
    model = fitted(customers(600).assign(left=lambda f: f["age"] // 20), task="classification")
    assert not drift(model, customers(300, 1))["drifted"]
    assert drift(model, customers(300, 1).assign(age=70))["prediction"]["change"] == "levels"


def test_the_profile_holds_no_row_s_value():
    frame = customers(60).assign(price=np.random.default_rng(0).lognormal(10, 1, 60))
    edges = fitted(frame).profile.edges[:, 1]
    assert not np.isclose(edges[:, None], frame["price"].to_numpy(), rtol=1e-5).any()
    assert frame["price"].nsmallest(5).max() < edges.min() < edges.max() < frame["price"].nlargest(5).min()


def test_a_file_whose_profile_does_not_fit_is_refused(model):
    for wrong in ({"edges": model.profile.edges[:, 1:]}, {"counts": -model.profile.counts}):
        with pytest.raises(InvalidModel, match="profile"):
            load_model(dump_model(replace(model, profile=replace(model.profile, **wrong))))


def seen(model, body):
    return observed(partial(answers.predict, payload=body), model, 1)[1]


def test_rows_count_the_same_alone_as_in_a_table(model):
    frame = table(200, 1)
    frame.loc[::7, "note"] = None
    records = orjson.loads(frame.to_json(orient="records"))
    _, inputs, raws = zip(*(seen(model, Payload(orjson.dumps({"X": row}))) for row in records), strict=True)
    _, whole, raw = seen(model, payload(frame))
    assert (model.profile.count(inputs, np.concatenate(raws)) == model.profile.count([whole], raw)).all()


def test_a_large_request_leaves_a_small_sample(model):
    n_rows, inputs, raw = seen(model, payload(table(5000, 1)))
    assert (n_rows, len(inputs.X), len(raw)) == (5000, MOST_ROWS, MOST_ROWS)
    assert [len(each.terms) for each in inputs.texts.values()] == [MOST_ROWS]
