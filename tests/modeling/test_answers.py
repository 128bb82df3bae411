import csv
import io

import numpy as np
import orjson
import pyarrow as pa
import pytest

from boostd.errors import InvalidData, InvalidRequest, TooLarge, WrongTask
from boostd.modeling import answers
from boostd.modeling.rendering import choose_media_type, render
from boostd.modeling.training import fit_model
from boostd.tables.payload import ARROW, CSV, JSON
from tests.tables.helpers import as_csv, as_json

DAYS = [f"2024-03-{day:02}" for day in range(1, 31)]
X = {"x": [x / 2 for x in range(30)], "kind": [*"abc"] * 10, "day": DAYS}
TARGETS = {
    "regression": [x / 2 for x in range(30)],
    "binary": [x > 11 for x in range(30)],
    "multiclass": X["kind"],
}


@pytest.fixture(scope="module")
def models():
    return {name: fit_model(as_json(X=X, y=y, params={"n_estimators": 8})) for name, y in TARGETS.items()}


def ask(question, model, options=None, **members):
    """The answer as a client sees it."""
    answer = question(model, as_json(**{"X": X} | members), **options or {})
    return orjson.loads(orjson.dumps(answer, option=orjson.OPT_SERIALIZE_NUMPY))


@pytest.mark.parametrize("name", TARGETS)
def test_the_last_stage_is_the_prediction(models, name):
    stages = ask(answers.staged_predict, models[name])["stages"]
    assert len(stages) == 8
    assert stages[-1] == ask(answers.predict, models[name])["predictions"]
    if name != "regression":
        stages = ask(answers.staged_predict_proba, models[name])["stages"]
        assert stages[0] != stages[-1] == ask(answers.predict_proba, models[name])["probabilities"]


@pytest.mark.parametrize("name", TARGETS)
def test_staged_scores_retrace_the_training_loss(models, name):
    answer = ask(answers.score, models[name], {"staged": True}, y=TARGETS[name])
    losses = [stage["loss"] for stage in answer["stages"]]
    assert losses == pytest.approx(models[name].report["history"]["train_loss"][1:])
    assert (answer["best_iteration"], answer["stages"][-1]) == (8, answer["metrics"])
    assert ("confusion_matrix" in answer) == ("calibration" in answer) == (name != "regression")


def test_the_best_iteration_need_not_be_the_last(models):
    opposite = [not label for label in TARGETS["binary"]]
    assert ask(answers.score, models["binary"], {"staged": True}, y=opposite)["best_iteration"] == 1


def test_a_score_takes_weights_and_refuses_unknown_labels(models):
    y = [*TARGETS["binary"][:-1], False]
    assert ask(answers.score, models["binary"], y=y)["metrics"]["accuracy"] == pytest.approx(29 / 30)
    weighted = ask(answers.score, models["binary"], y=y, sample_weight=[1] * 29 + [29])
    assert weighted["metrics"]["accuracy"] == pytest.approx(0.5)
    with pytest.raises(InvalidData, match=r"row 30.*'z' is not one of the classes 'a', 'b', 'c'"):
        ask(answers.score, models["multiclass"], y=[*X["kind"][:-1], "z"])


@pytest.mark.parametrize("name", TARGETS)
def test_contributions_are_in_the_user_s_columns_and_add_up(models, name):
    answer = ask(answers.explain, models[name])
    assert answer["features"] == list(X)
    assert np.shape(answer["contributions"]) == ((30, 3, 3) if name == "multiclass" else (30, 3))
    np.testing.assert_allclose(
        np.sum(answer["contributions"], -1) + answer["base_value"], answer["raw"], atol=1e-9
    )


def test_a_threshold_moves_the_decision(models):
    assert ask(answers.predict, models["binary"], threshold=0.5)["predictions"] == TARGETS["binary"]
    assert ask(answers.predict, models["binary"], threshold=0.01)["predictions"] == [True] * 30
    with pytest.raises(InvalidRequest, match="two classes"):
        ask(answers.predict, models["multiclass"], threshold=0.5)
    with pytest.raises(InvalidRequest, match="belongs in the query"):
        ask(answers.predict, models["binary"], version=1)


@pytest.mark.parametrize("question", [answers.predict_proba, answers.staged_predict_proba])
def test_a_regressor_has_no_probabilities(models, question):
    with pytest.raises(WrongTask):
        ask(question, models["regression"])


def test_an_unseen_category_goes_with_the_heavier_side():
    model = fit_model(
        as_json(
            X={"c": [*"aaaaaaabbb"]}, y=[0.0] * 7 + [10.0] * 3, task="regression", params={"max_depth": 1}
        )
    )
    answer = ask(answers.predict, model, X={"c": ["a", "b", "new"]})
    assert answer["predictions"] == pytest.approx([0, 10, 0], abs=0.01)
    assert "'new'" in answer["warnings"][0]
    assert ask(answers.predict, model, X={"c": "b"})["predictions"] == answer["predictions"][1:2]


def test_a_staged_answer_has_a_limit():
    model = fit_model(as_json(X=[[0], [1]], y=[0, 1], params={"n_estimators": 2000}))
    with pytest.raises(TooLarge, match="at most 5,000 rows"):
        ask(answers.staged_predict_proba, model, X=[[0]] * 5001)


def test_the_work_of_an_explanation_has_a_limit():
    x = np.random.default_rng(0).random(500).tolist()
    params = {"n_estimators": 400, "max_depth": None, "learning_rate": 0.001}
    model = fit_model(as_json(X={"x": x}, y=x[::-1], params=params))
    most = answers.MAX_EXPLAINED_NODES // len(model.ensemble.nodes)
    with pytest.raises(TooLarge, match=f"nodes.*at most {most:,} rows"):
        ask(answers.explain, model, X={"x": [0] * (most + 1)})


def test_kept_columns_come_back_and_stay_text_in_a_spreadsheet():
    model = fit_model(as_json(X={"x": [0, 1]}, y=["=1+1", "ok"], params={"n_estimators": 5}))
    payload = as_csv('@id,x\n007,0\n"=HYPERLINK(""x"")",1\n-5,1\n', "keep=@id")
    assert answers.predict(model, payload)["kept"] == {"@id": ["007", '=HYPERLINK("x")', "-5"]}
    assert list(csv.reader(io.StringIO(render(answers.predict(model, payload), CSV).decode()))) == [
        ["'@id", "prediction"],
        ["007", "'=1+1"],
        ['\'=HYPERLINK("x")', "ok"],
        ["-5", "ok"],
    ]
    assert render(answers.predict_proba(model, payload), CSV).startswith(b'"\'@id","\'=1+1","ok"\n')


def test_tables_carry_the_same_bits_as_json(models):
    answer = answers.predict_proba(models["binary"], as_json("keep=x", X=X))
    table = pa.ipc.open_stream(render(answer, ARROW)).read_all()
    assert table.to_pydict() == {
        "x": X["x"],
        **dict(zip(["false", "true"], answer["probabilities"].T.tolist(), strict=True)),
    }
    np.testing.assert_array_equal(
        np.loadtxt(io.BytesIO(render(answer, CSV)), delimiter=",", skiprows=1)[:, 1:], answer["probabilities"]
    )


@pytest.mark.parametrize(
    ("accept", "chosen"),
    [
        ("", JSON),
        ("text/html,*/*;q=0.8", JSON),
        ("text/csv", CSV),
        ("Text/CSV", CSV),
        ("text/*", CSV),
        ("text/csv;q=0", JSON),
        ("text/*, text/csv;q=0", JSON),
        ("application/json;q=0, */*", CSV),
        ("application/vnd.apache.parquet", "application/vnd.apache.parquet"),
        ("*/*, text/csv", CSV),
        ("text/csv;q=0.5, application/json", JSON),
        (f"text/csv;q=0, {ARROW};q=0.1", ARROW),
    ],
)
def test_accept_picks_the_format(accept, chosen):
    assert choose_media_type(accept) == chosen
