"""The estimators by themselves: what they take, what they give, and how they behave in a session."""

import os
import pty
import signal
import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import boostd
from benchmarks.serving import ROOT
from boostd import BoostdWarning, Classifier, Ranker, Regressor
from boostd.errors import InvalidData, InvalidModel, InvalidParams, InvalidRequest
from boostd.python.payloads import table_of

X = pd.read_csv(ROOT / "examples/churn.csv", parse_dates=["joined"], dtype={"plan": "category"})
Y = X.pop("churn")
QUICK = {"preset": "leafwise", "n_estimators": 10}
ROWS = np.random.default_rng(0).normal(size=(600, 4))
VALUES = 3 * ROWS[:, 1] + np.random.default_rng(1).normal(size=600)


@pytest.fixture(scope="module")
def model():
    return Classifier().fit(X, Y)


def python(code, **options):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, **options)


@pytest.mark.parametrize(
    "convert",
    [pl.from_pandas, pa.table, lambda X: X.to_dict("list"), lambda X: X.to_dict("records")],
    ids=["polars", "arrow", "columns", "records"],
)
def test_every_kind_of_table_gives_the_same_model(convert):
    expected = Classifier(**QUICK).fit(X, Y)
    other = Classifier(**QUICK).fit(convert(X), pl.Series(Y.tolist()))
    assert other.describe()["features"] == expected.describe()["features"]
    assert (other.predict_proba(convert(X)) == expected.predict_proba(X)).all()


def test_a_row_gets_the_same_answer_alone_and_in_any_column_order():
    frame = X.drop(columns="joined").assign(
        small=X["monthly_fee"].astype("float32"), flag=X["logins"] > 5, id=2**60 + X.index % 3
    )
    frame.loc[::2, ["plan", "region"]] = None
    fitted = Classifier(**QUICK, categorical="id").fit(frame, Y)
    alone = [fitted.predict_proba(frame.iloc[[row], ::-1])[0] for row in range(20)]
    assert (alone == fitted.predict_proba(frame)[:20]).all()
    assert (fitted.predict_proba(frame.to_numpy().tolist()[:3]) == alone[:3]).all()


def test_the_types_of_a_frame_are_kept():
    words = np.where(Y == "yes", "I am leaving as the service was slow, case ", "All is well with us, case ")
    frame = X.assign(
        note=words + X.index.astype(str),
        band=pd.cut(X["monthly_fee"], 3),
        code=(X.index % 4).astype("category"),
        count=X["logins"].astype("Int64"),
        mixed=[1, "a", None] * 300,
    )
    with pytest.warns(BoostdWarning):
        features = Classifier(**QUICK).fit(frame.set_index(X.index[::-1]), Y).describe()["features"]
    kinds = {feature["name"]: feature["type"] for feature in features}
    assert list(kinds) == list(frame)
    assert [kinds[name] for name in ("joined", "note", "count")] == ["datetime", "text", "numeric"]
    assert {kinds[name] for name in ("band", "code", "mixed")} == {"categorical"}


def test_floats_are_neither_copied_nor_changed():
    rows = np.random.default_rng(0).normal(size=(50_000, 40))
    frame, y = pd.DataFrame(rows), rows[:, :4].sum(axis=1) > 0
    assert np.shares_memory(table_of(frame).matrix, frame.to_numpy())
    rows.flags.writeable = False
    fitted = Classifier(**QUICK).fit(rows, y)
    fitted.predict_proba(rows[:100])
    tracemalloc.start()
    fitted.predict_proba(rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < rows.nbytes / 2


def test_stages_explanations_and_the_report_agree_with_predictions(model):
    chances = model.predict_proba(X)
    assert (list(model.staged_predict_proba(X))[-1] == chances).all()
    assert (list(model.staged_predict(X))[-1] == model.predict(X)).all()
    assert (model.predict(X, threshold=0.2) == np.where(chances[:, 1] >= 0.2, "yes", "no")).all()
    reasons = model.explain(X)
    raw = reasons["base_value"] + reasons["contributions"].sum(axis=1)
    np.testing.assert_allclose(1 / (1 + np.exp(-raw)), chances[:, 1])
    assert len(model.explain(X[:1], top=2)["top"][0]) == 2
    assert np.ptp(model.effects("support_calls")["predictions"]) > 0.1
    measured = model.measure(X, Y, cost_fp=1, cost_fn=5)
    assert measured["metrics"]["accuracy"] == pytest.approx(model.score(X, Y))
    assert measured["best_threshold"] < 0.5
    assert model.drift(X.assign(monthly_fee=X["monthly_fee"] * 3))["drifted"]


def test_intervals_hold_their_share():
    *columns, noise = np.random.default_rng(0).normal(size=(4, 6000))
    rows, y = np.column_stack(columns), 2 * columns[0] + noise
    lower, upper = Regressor().fit(rows[:2000], y[:2000]).predict_interval(rows[2000:], 0.8)
    assert np.mean((lower <= y[2000:]) & (y[2000:] <= upper)) == pytest.approx(0.8, abs=0.04)


@pytest.mark.parametrize("rows", [ROWS, pd.DataFrame(ROWS, columns=list("abcd"))], ids=["array", "frame"])
def test_groups_and_dropped_columns_leave_x_as_it_was(rows):
    fitted = Regressor(**QUICK, drop=[0, -1], validation_fraction=0.2)
    fitted.fit(rows, VALUES, groups=np.arange(600) // 10)
    assert fitted.describe()["split"]["kind"] == "group"
    assert (fitted.n_features_in_, fitted.feature_importances_.argmax()) == (4, 1)
    assert fitted.feature_importances_[[0, 3]].tolist() == [0, 0]
    assert (fitted.predict(ROWS) == fitted.predict(rows)).all()
    assert fitted.score(rows, VALUES) > 0.6


def test_a_ranker_takes_its_queries_as_a_column_or_as_groups():
    queries, relevance = np.arange(600) % 30, np.digitize(VALUES, [0, 2, 4])
    frame = pd.DataFrame(ROWS, columns=list("abcd")).assign(query=queries)
    named = Ranker(**QUICK, group="query").fit(frame, relevance)
    apart = boostd.load(Ranker(**QUICK).fit(ROWS, relevance, groups=queries).export())
    assert (named.predict(frame) == apart.predict(ROWS)).all()
    assert named.score(frame, relevance) == apart.score(ROWS, relevance, groups=queries) > 0.9
    assert "ndcg" in Ranker(group="query").fit(frame, relevance).summary()


def test_predictions_are_for_each_rows_exposure():
    frame = pd.DataFrame({"risk": ROWS[:, 0], "years": np.exp(ROWS[:, 1] / 4)})
    claims = np.random.default_rng(0).poisson(np.exp(frame["risk"] / 2) * frame["years"])
    fitted = Regressor(**QUICK, loss="tweedie", tweedie_power=1.2, exposure="years").fit(frame, claims)
    doubled = frame.assign(years=2 * frame["years"])
    np.testing.assert_allclose(fitted.predict(doubled), 2 * fitted.predict(frame))
    assert (list(fitted.staged_predict(doubled))[-1] == fitted.predict(doubled)).all()


def test_a_validation_set_is_what_is_reported():
    fitted = Regressor(**QUICK).fit(ROWS[:400], VALUES[:400], validation=(ROWS[400:], VALUES[400:]))
    assert fitted.describe()["validation"]["r2"] == pytest.approx(fitted.score(ROWS[400:], VALUES[400:]))


def test_a_saved_model_loads_with_its_keywords(tmp_path):
    fitted = Classifier(**QUICK, time="joined", positive="no", threshold=0.7).fit(X, Y)
    fitted.save(tmp_path / "m.boostd")
    loaded = boostd.load(tmp_path / "m.boostd")
    assert loaded.get_params() == fitted.get_params()
    assert list(loaded.feature_names_in_) == list(X)
    assert (loaded.predict(X) == fitted.predict(X)).all()
    with pytest.raises(InvalidModel):
        boostd.load(fitted.export()[:-1])


@pytest.mark.parametrize(
    ("keywords", "y", "error", "words"),
    [
        ({"learning_rate": -1}, Y, InvalidParams, "'learning_rate' cannot be -1"),
        ({"time": "joind"}, Y, InvalidData, "Did you mean 'joined'"),
        ({"positive": "maybe"}, Y, InvalidRequest, "the classes are"),
        ({}, Y.where(Y.index != 7), InvalidData, "missing at index 7"),
        ({}, Y[:5], InvalidData, "5 values"),
    ],
)
def test_bad_input_is_boostds_error_and_a_value_error(keywords, y, error, words):
    with pytest.raises(error, match=words) as caught:
        Classifier(**keywords).fit(X, y)
    assert isinstance(caught.value, ValueError)


def test_warnings_point_at_the_callers_line(model):
    with pytest.warns(BoostdWarning, match="unseen categories") as caught:
        model.predict(X.assign(region="moon"))
    assert caught[0].filename == __file__


def test_a_notebook_shows_a_summary_in_which_names_stay_text(model):
    assert f"{model.describe()['validation']['auc']:.4f}" in model._repr_mimebundle_()["text/plain"]
    shown = Classifier(**QUICK).fit(X.rename(columns={"plan": "<script>"}), Y)._repr_mimebundle_()
    assert "&lt;script&gt;" in shown["text/html"]


def test_a_long_fit_shows_its_rounds_and_an_interrupt_ends_its_work():
    code = """if True:
        import boostd, numpy, threading
        X = numpy.random.default_rng(0).normal(size=(4000, 30))
        try:
            boostd.Regressor(n_estimators=10_000, max_depth=10, learning_rate=1e-5).fit(X, X[:, 0])
        except KeyboardInterrupt:
            [thread.join() for thread in threading.enumerate() if thread.name == "boostd-fit"]
            print("stopped")"""
    ours, theirs = pty.openpty()
    command = [sys.executable, "-c", code]
    with (
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=theirs) as fit,
        os.fdopen(ours, "rb", 0) as tty,
    ):
        os.close(theirs)
        try:
            shown = b""
            while b"of at most 10,000" not in shown:
                shown += tty.read(4096)
            fit.send_signal(signal.SIGINT)
            assert fit.communicate(timeout=30)[0] == b"stopped\n"
        finally:
            fit.kill()


def test_the_first_fit_says_that_it_is_compiling(tmp_path):
    command = [sys.executable, "-c", "import boostd; boostd.Regressor().fit([[0], [1]], [0, 1])"]
    cold = os.environ | {"XDG_CACHE_HOME": str(tmp_path)}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=cold) as fit:
        said = fit.stderr.readline()
        fit.kill()
    assert "compiling" in said


def test_importing_starts_nothing_and_only_estimators_need_scikit_learn():
    done = python(
        """if True:
        import sys, threading
        import boostd
        print(threading.active_count(), {"numpy", "httpx", "sklearn"} & set(sys.modules))
        sys.modules["sklearn"] = None
        import boostd.main
        boostd.Client
        boostd.Classifier"""
    )
    assert done.stdout == "1 set()\n"
    assert done.stderr.endswith("boostd.Classifier needs scikit-learn. Run: pip install scikit-learn\n")


def test_a_project_may_have_a_package_named_app(tmp_path):
    (tmp_path / "app").mkdir()
    (tmp_path / "app/__init__.py").write_text("OWNER = 'project'")
    fit = "boostd.Classifier(preset='classic').fit([[0], [1]], ['a', 'b'])"
    done = python(f"import app, boostd; print(app.OWNER, *{fit}.predict([[1]]))", cwd=tmp_path)
    assert done.stdout == "project b\n", done.stderr
