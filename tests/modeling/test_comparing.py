"""Comparing two versions: one yardstick, and an interval that chance seldom fools."""

import numpy as np
import pandas as pd
import pytest

from boostd.errors import Conflict, InvalidData, InvalidRequest
from boostd.modeling import answers
from boostd.modeling.comparing import compare
from boostd.modeling.native import dump_model
from boostd.modeling.requests import CompareQuery
from tests.lifecycle import customers, fitted, payload

PLAIN = {"preset": "classic", "learning_rate": "0.2"}


def compared(first, second, frame, **given):
    query = CompareQuery(**given)
    return compare(payload(frame, **query.options), query, (1, 2), dump_model(first), second, 1)


@pytest.fixture(scope="module")
def small():
    return fitted(customers(100, 1), **PLAIN)


@pytest.fixture(scope="module")
def large():
    return fitted(customers(2000, 2), **PLAIN)


def test_twenty_times_the_rows_is_better(small, large):
    rows = customers(1000, 3)
    answer = compared(small, large, rows)
    losses = [answers.score(model, payload(rows))["metrics"]["log_loss"] for model in (small, large)]
    assert [each["value"] for each in answer["results"]] == pytest.approx(losses)
    assert answer["interval"][0] < answer["difference"] < answer["interval"][1] < 0
    assert (answer["metric"], answer["better"], compared(large, small, rows)["better"]) == ("log_loss", 2, 1)
    assert compared(large, large, rows)["better"] is None


def test_the_interval_is_the_paired_t_interval(small, large):
    from scipy.stats import ttest_rel

    rows = customers(80, 3)
    chosen = np.arange(80), (rows["left"] == "yes").to_numpy(int)
    losses = [
        -np.log(answers.predict_proba(m, payload(rows))["probabilities"][chosen]) for m in (large, small)
    ]
    assert compared(small, large, rows)["interval"] == pytest.approx(ttest_rel(*losses).confidence_interval())


def test_equally_good_versions_are_seldom_told_apart():
    """Each knows one of two columns that matter equally. Subjects differ in which, so rows depend."""

    def subjects(n, each, seed):
        random = np.random.default_rng(seed)
        a, b = np.repeat(random.normal(size=(2, n)), each, axis=1) + random.normal(0, 0.1, (2, n * each))
        return pd.DataFrame({"a": a, "b": b, "left": a + b, "subject": np.repeat(np.arange(n), each)})

    train = subjects(2000, 1, 0)
    first = fitted(train[["a", "left"]], **PLAIN)
    second = fitted(train[["a", "left"]].rename(columns={"a": "b"}), **PLAIN)
    tables = [subjects(40, 10, seed + 1) for seed in range(100)]
    assert sum(compared(first, second, rows, group="subject")["better"] == 2 for rows in tables) <= 5
    assert sum(compared(first, second, rows)["better"] == 2 for rows in tables[:40]) > 5


def test_copies_add_no_evidence(small, large):
    rows = customers(200, 3)
    once, five_times = (compared(small, large, each) for each in (rows, pd.concat([rows] * 5)))
    assert (five_times["n_samples"], five_times["n_independent"]) == (1000, 200)
    assert five_times["interval"] == pytest.approx(once["interval"])


def test_the_fit_s_group_and_weight_columns_are_used(small):
    def with_roles(frame):
        return frame.assign(shop=frame.index % 25, w=1 + 9 * (frame["plan"] == "team"))

    second, rows = (
        fitted(with_roles(customers(500, 2)), group="shop", weight="w"),
        with_roles(customers(300, 3)),
    )
    answer = compared(small, second, rows)
    assert (answer["group"], answer["n_independent"]) == ("shop", 25)
    assert answer["results"][0]["metrics"] == answers.score(small, payload(rows, weight="w"))["metrics"]
    assert compared(small, second, rows, group="")["n_independent"] == 300
    few = compared(small, second, rows, group="plan")
    assert (few["interval"], few["better"]) == (None, None)


def test_a_row_whose_group_is_marked_as_missing_is_a_group_of_its_own(small, large):
    rows = customers(300, 3).assign(shop=[f"s{k % 25}" for k in range(200)] + ["closed"] * 100)
    assert compared(small, large, rows, group="shop")["n_independent"] == 26
    assert compared(small, large, rows, group="shop", missing=["closed"])["n_independent"] == 125


def test_versions_with_other_classes_need_labels_that_both_know(small):
    rows = customers(300, 3)
    wider = fitted(rows.assign(left=rows["left"].where(rows["age"] < 65, "maybe")), **PLAIN)
    answer = compared(small, wider, customers(100, 4))
    assert answer["results"][1]["value"] == pytest.approx(answer["results"][1]["metrics"]["log_loss"])
    with pytest.raises(InvalidData, match=r"Version 1 cannot be scored.*'maybe'"):
        compared(small, wider, rows.assign(left="maybe"))


def regressor(seed, **options):
    return fitted(customers(300, seed), target="price", **PLAIN | options)


@pytest.mark.parametrize(
    ("first", "second", "metric"),
    [
        ("squared_error", "poisson", "rmse"),
        ("absolute_error", "squared_error", "mae"),
        ("poisson", "poisson", "loss"),
        ("quantile", "quantile", "loss"),
    ],
)
def test_regressors_are_measured_by_one_yardstick(first, second, metric):
    answer = compared(regressor(1, loss=first), regressor(2, loss=second), customers(200, 3))
    assert answer["metric"] == metric
    for result in answer["results"]:
        assert result["value"] == pytest.approx(result["metrics"][metric])
    assert np.mean(answer["interval"]) == pytest.approx(answer["difference"])


def test_what_has_no_common_yardstick_is_refused(small):
    rows, mean, high = customers(100, 3), regressor(1), regressor(1, loss="quantile")
    for pair, cause in [
        ((small, mean), "classifier cannot be compared with a regressor"),
        ((mean, high), "metric=mae"),
        ((mean, fitted(customers(100), target="age", task="regression", **PLAIN)), "different columns"),
    ]:
        with pytest.raises(Conflict, match=cause):
            compared(*pair, rows)
    with pytest.raises(InvalidRequest, match="rmse or mae"):
        compared(mean, high, rows, metric="brier")
    assert compared(mean, high, rows, metric="mae")["better"] == 1


def test_a_version_is_not_promoted_on_its_own_training_rows(small, large):
    assert "flatters" in compared(large, small, customers(100, 1))["warnings"][-1]
    with pytest.raises(InvalidData, match="very rows"):
        compared(large, small, customers(100, 1), activate="if_better")
