import csv
import datetime as dt

import numpy as np
import pytest

from boostd.errors import BoostdError, InvalidData, InvalidParams, TooLarge
from boostd.modeling.answers import predict, predict_proba, score
from boostd.modeling.rendering import render
from boostd.modeling.training import evaluate_model, fit_model
from tests.tables.helpers import FORMS, as_csv, as_form, as_json, as_parquet

QUICK = {"n_estimators": 5}
ROWS = [[x] for x in range(6)]


def fit(previous=None, **members):
    return fit_model(as_json(**members), previous and previous.recipe)


def customers(n_rows):
    rng = np.random.default_rng(0)
    income = rng.lognormal(10, size=n_rows)
    columns = {
        "income": [None if value < 9000 else value for value in income.tolist()],
        "city": rng.choice(["Köln", "NA", "007", "a, b", None], n_rows).tolist(),
        "joined": [
            dt.datetime(2023, 1, 1) + dt.timedelta(hours=int(h)) for h in rng.integers(0, 20_000, n_rows)
        ],
        "member": (rng.random(n_rows) < 0.5).tolist(),
        "shop": rng.integers(1, 4, n_rows).tolist(),
    }
    churn = (income < 20_000) ^ np.array([day.weekday() > 4 for day in columns["joined"]])
    return columns | {"churn": np.where(churn, "Yes", "No").tolist()}


@pytest.mark.parametrize("n_rows", [40, 600])
def test_every_form_gives_the_same_model_and_predictions(n_rows):
    table = customers(n_rows)
    answers = []
    for fitted_from in FORMS:
        model = fit_model(as_form(fitted_from, table, "target=churn&categorical=shop&n_estimators=20"))
        assert [f.type for f in model.schema.features] == [
            "numeric",
            "categorical",
            "datetime",
            *["categorical"] * 2,
        ]
        answers += [predict_proba(model, as_form(form, table)) for form in FORMS]
    assert len(np.unique(answers[0]["probabilities"])) > 1
    for answer in answers:
        assert (answer["classes"], answer["warnings"]) == (("No", "Yes"), [])
        np.testing.assert_array_equal(answer["probabilities"], answers[0]["probabilities"])


def test_the_weekday_of_a_date_can_be_learnt():
    days = [dt.date(2024, 1, 1) + dt.timedelta(day) for day in range(140)]
    model = fit(X={"day": days}, y=[day.weekday() > 4 for day in days], params={"max_depth": 1})
    assert predict(model, as_json(X={"day": ["2031-03-07", "8 March 2031"]}))["predictions"] == [False, True]
    assert model.describe()["feature_importances"] == pytest.approx([1])


@pytest.mark.parametrize(
    ("y", "task", "warns"),
    [
        (["a", "b", "c"] * 2, "classification", False),
        (["1", "2", "3", "4"], "classification", False),
        ([0.5, 1.5] * 3, "classification", False),
        ([0.5, 1, 2] * 9, "regression", False),
        (["0.5", "1", "2"] * 9, "classification", True),
        ([*range(101)] * 3, "regression", False),
        ([10, 20, 30], "regression", False),
        ([*range(20)] * 2, "classification", True),
    ],
)
def test_the_task_follows_from_the_target(y, task, warns):
    model = fit(X=[[index] for index in range(len(y))], y=y, params=QUICK)
    assert (model.task.name, any("`task`" in warning for warning in model.report["warnings"])) == (
        task,
        warns,
    )


def test_numbers_in_quotes_are_labels_in_y_and_numbers_in_a_column():
    sizes, prices = ["7.5", "8", "8.5"] * 2, [f"{x}.25" for x in range(30)]
    model = fit(X=ROWS, y=sizes, params=QUICK)
    assert model.classes == ("7.5", "8", "8.5")
    assert "set `task` to regression" in model.report["warnings"][0]
    X = {"x": [*range(30)]}
    with pytest.raises(InvalidData, match="30 distinct numbers in quotes"):
        fit(X=X, y=prices, params=QUICK)
    assert fit(X=X, y=prices, task="regression", params=QUICK).task.name == "regression"
    assert fit(X=X | {"price": prices}, target="price", params=QUICK).task.name == "regression"


def test_the_task_can_be_stated_or_implied():
    y = [*range(21)] * 2
    X = [[value] for value in y]
    with pytest.raises(InvalidData, match="Set `task`"):
        fit(X=X, y=y)
    assert fit(X=X, y=y, task="classification", params=QUICK).classes == tuple(range(21))
    assert fit(X=X, y=y, params=QUICK | {"loss": "poisson"}).task.name == "regression"
    with pytest.raises(InvalidParams, match="'poisson' is for regression"):
        fit(X=X, y=y, task="classification", params={"loss": "poisson"})


@pytest.mark.parametrize(
    "labels",
    [[-5, 3], ["no", "yes"], [False, True], ["1", "2"], [0.5, 1.0], [" a", "b "], [2**60, 2**60 + 1]],
)
def test_labels_come_back_as_they_were_sent(labels):
    y = [labels[1]] * 3 + [labels[0]] * 3
    for model in (
        fit(X=ROWS, y=y, params=QUICK),
        fit(X={"x": [*range(6)], "y": y}, target="y", params=QUICK),
    ):
        assert repr(list(model.classes)) == repr(labels)
        assert repr(predict(model, as_json(X=ROWS))["predictions"]) == repr(y)


@pytest.mark.parametrize(
    ("cells", "classes"),
    [
        (["Yes ", "No"], ("No", "Yes")),
        (["TRUE", "FALSE"], ("FALSE", "TRUE")),
        (["10", "9.0"], (9, 10)),
        (["07", "7"], ("07", "7")),
    ],
)
def test_labels_in_a_csv_come_back_as_typed(cells, classes):
    payload = as_csv("x,y\n" + "".join(f"{x},{cells[x % 2]}\n" for x in range(6)), "target=y&n_estimators=5")
    model = fit_model(payload)
    assert repr(model.classes) == repr(classes)
    assert score(model, as_csv(payload.body))["n_samples"] == 6


@pytest.mark.parametrize(
    ("members", "cause"),
    [
        ({"y": [1, 0, "1", 0, 1, 0]}, r"y, row 3 \(index 2\), '1' is not a number"),
        ({"y": [1, 0, True, 0, 1, 0]}, r"row 3.*True is not a number"),
        ({"y": [1] * 6}, "two distinct values"),
        ({"y": ["a"] * 6}, "two distinct values"),
        ({"y": [1, 0, None, 0, 1, 0]}, "row 3.*missing"),
        ({"y": ["a", "b", "", "a", "b", "a"]}, "row 3.*missing"),
        ({"y": [0.5, 1, np.nan, 2, 3, 4]}, "row 3.*missing"),
        ({"y": [0.5, 1, np.inf, 2, 3, 4]}, "row 3.*too large"),
        ({"y": [[0]] * 6}, "row 1.*not a single value"),
        ({"y": [0, 1]}, "2 values, but X has 6 rows"),
        ({"y": "price"}, "use `target`"),
        ({"y": None}, "Or send `y`"),
        ({"y": [*"abcdef"], "task": "regression"}, "'a' is not a number"),
        (
            {"y": [0, 1, -2, 3, 4, 5], "sample_weight": [0, 1, 1, 1, 1, 1], "params": {"loss": "poisson"}},
            "row 3",
        ),
        ({"sample_weight": [1, 1, -1, 1, 1, 1]}, "sample_weight, row 3.*-1"),
        ({"sample_weight": [1, 1, None, 1, 1, 1]}, "sample_weight, row 3"),
        ({"sample_weight": [0] * 6}, "every row"),
        ({"sample_weight": [1, 0] * 3}, "two distinct values"),
        ({"target": 0}, "Both `y` and `target`"),
        ({"drop": [0]}, "No column is left"),
        ({"drop": [3]}, "no column 3, which `drop` names"),
        ({"feature_names": ["age"], "categorical": ["agee"]}, "Did you mean 'age'"),
        ({"feature_names": ["a", "b"]}, "2 names, but X has 1 column"),
        ({"X": [[1, 2]] * 6, "feature_names": ["a", "a"]}, "More than one column is named 'a'"),
        ({"params": {"learnig_rate": 0.1}}, "Did you mean 'learning_rate'"),
        ({"n_estimators": 5}, "inside `params`"),
        ({"learnig_rate": 0.1}, "'learning_rate'.*inside `params`"),
        ({"params": {"task": "regression"}}, "beside `params`"),
        ({"params": [1]}, "must be an object"),
        ({"sample_weights": [1] * 6}, "Did you mean 'sample_weight'"),
        ({"x": ROWS}, "Did you mean 'X'"),
        ({"task": "clustering"}, "`task`.*'classification', 'regression' or 'ranking'"),
        ({"query": "targt=a"}, "Did you mean 'target'"),
        ({"query": "n_estimator=3"}, "Did you mean 'n_estimators'"),
        ({"query": "header=false"}, "is for CSV"),
        ({"query": "task=regression", "task": "regression"}, "Give it once"),
        ({"validation": {"X": ROWS, "y": [2] * 6}}, "`validation`.*2 is not one of the classes 0, 1"),
        ({"validation": {"X": [[1, 2]], "y": [1]}}, "`validation`.*2 columns"),
        ({"validation": {"y": [1]}}, "`validation` needs `X`"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unusable_request_says_why(members, cause):
    with pytest.raises(BoostdError, match=cause) as caught:
        fit(**{"X": ROWS, "y": [0, 1] * 3} | members)
    assert caught.value.status == 422


@pytest.mark.parametrize("preset", ["classic", "leafwise", "symmetric", "auto"])
def test_rows_of_weight_zero_change_nothing(preset):
    table = customers(60) | {"w": [1, 2, 3] * 20}
    junk = {
        "income": "abc",
        "city": "Atlantis",
        "joined": "never",
        "member": 3,
        "shop": 9,
        "churn": None,
        "w": 0,
    }
    padded = {name: [junk[name], *cells[:30], junk[name], *cells[30:]] for name, cells in table.items()}
    params = {"preset": preset, "n_estimators": 10, "subsample": 0.8}
    clean, other = (fit(X=X, target="churn", weight="w", params=params) for X in (table, padded))
    assert other.schema == clean.schema
    assert other.ensemble.nodes.tobytes() == clean.ensemble.nodes.tobytes()
    assert other.report["n_samples"] == 60


def test_a_file_s_rows_without_a_target_are_left_out_and_counted():
    csv = as_csv("x,y\n1,1.5\nabc,\n2,NA\n3,2.5\n4,3.5\n", "target=y&n_estimators=2")
    parquet = as_parquet({"x": [1, 2, 3, 4, 5], "y": ["a", None, None, "b", "a"]}, "target=y&n_estimators=2")
    for payload in (csv, parquet):
        report = fit_model(payload).report
        assert report["n_samples"] == 3
        assert report["warnings"][0].startswith("Left out 2 rows without a target; the first is row 2")


def test_a_stray_cell_does_not_turn_a_csv_s_target_into_classes():
    with pytest.raises(InvalidData, match=r"column 'y', row 4 \(line 5\), 'ask' is not a number"):
        fit_model(as_csv("x,y\n1,1.5\n2,2.5\n3,3.5\n4,ask\n", "target=y"))


@pytest.mark.parametrize(
    "spell",
    ["2024-01-{:02}".format, lambda x: x if x % 4 else f"<{x}", lambda x: f"{x} {'kg' if x % 4 else 'lb'}"],
)
def test_quantities_with_flaws_do_not_become_classes_unasked(spell):
    text = "x,y\n" + "".join(f"{x},{spell(x)}\n" for x in range(1, 31))
    with pytest.raises(InvalidData, match=r"is not a number|is a date|is in 'lb'"):
        fit_model(as_csv(text, "target=y"))
    assert len(fit_model(as_csv(text, "target=y&categorical=y&n_estimators=1")).classes) > 20


def test_a_saved_index_is_left_out():
    model = fit_model(as_csv(",x,y\n0,1,a\n1,2,b\n", "target=y&n_estimators=2"))
    assert model.schema.names == ["x"]
    assert "row index" in model.report["warnings"][0]


def test_empty_and_constant_columns_are_never_split_on():
    model = fit(
        X={"none": [None] * 6, "same": ["a"] * 6, "x": [*range(6)]}, y=[0, 0, 0, 1, 1, 1], params=QUICK
    )
    assert model.describe()["feature_importances"] == [0, 0, 1]
    assert "'same'" in model.report["warnings"][0]
    assert "'none'" in model.report["warnings"][1]


@pytest.mark.parametrize(("n_levels", "preset"), [(300, "classic"), (30_000, "leafwise")])
def test_many_categories_fit_without_leaking_the_target(n_levels, preset):
    """Each level tells something, or the column would be left out as noise and could leak nothing."""
    rng = np.random.default_rng(0)
    ids, chance = [f"u{index}" for index in range(n_levels)] * 3, np.tile(rng.choice([0.2, 0.8], n_levels), 3)
    y, fresh = (rng.random((2, len(ids))) < chance).tolist()
    model = fit(X={"id": ids}, y=y, params={"preset": preset, "n_estimators": 40})
    fresh_loss = score(model, as_json(X={"id": ids}, y=fresh))["metrics"]["log_loss"]
    assert fresh_loss < 0.67  # A constant has 0.69.
    # Even the true chances have a loss of 0.5. Only a row's own target can bring it lower.
    assert model.report["history"]["train_loss"][-1] > 0.55
    feature = model.describe()["features"][0]
    assert (len(feature["categories"]), feature["n_categories"]) == (100, n_levels)


def test_rows_without_names_may_keep_the_columns_that_were_left_out():
    text = "".join(f"id{x},{x},{'ab'[x > 2]},{x % 2}\n" for x in range(6))
    model = fit_model(as_csv(text, "header=false&target=2&drop=0&n_estimators=5"))
    for payload in (
        as_csv(text),
        as_json(X=[[f"n{x}", x, 0] for x in range(6)]),
        as_json(X=[[x, 0] for x in range(6)]),
    ):
        assert predict(model, payload)["predictions"] == [*"aaabbb"]
    assert score(model, as_csv(text))["metrics"]["accuracy"] == 1


def test_rows_that_fit_two_layouts_are_refused():
    model = fit_model(as_csv("id,a,b,y\n1,2,3,0\n2,5,6,1\n", "target=y&drop=id&n_estimators=1"))
    with pytest.raises(InvalidData, match="may lack the target, or the columns that the fit left out"):
        predict(model, as_json(X=[[2, 3, 0]]))
    same_either_way = fit_model(as_csv("a,b,id,y\n2,3,1,0\n5,6,2,1\n", "target=y&drop=id&n_estimators=1"))
    assert len(predict(same_either_way, as_json(X=[[2, 3, 0]]))["predictions"]) == 1


def test_labels_that_differ_only_in_case_are_shown():
    model = fit_model(as_json(X=[[1]] * 4, y=["Yes", "yes", "No", "no"], params={"n_estimators": 1}))
    assert any("'No', 'no', 'Yes', 'yes'" in warning for warning in model.report["warnings"])


def test_phone_numbers_come_back_in_a_csv_as_sent_but_formulas_stay_text():
    safe = ["+44 20 7946 0958", "+1 (555) 010-4567", "+442079460958", "-1,234.50", "-5%"]
    risky = ["=1+1", "-2+3", "+44 20 7946 0958+A1", "@SUM(A1)"]
    text = render({"kept": {"phone": safe + risky}, "predictions": [0] * 9}, "text/csv").decode()
    assert [row[0] for row in csv.reader(text.splitlines())][1:] == safe + [f"'{cell}" for cell in risky]


def test_lists_in_the_query_may_be_repeated_or_joined():
    text = 'a,b,"c,d",e,y\n1,2,3,4,u\n5,6,7,8,v\n'
    assert fit_model(as_csv(text, "target=-1&drop=a,1&drop=c,d&nEstimators=1")).schema.names == ["e"]


def test_monotone_constraints_go_by_name_or_position():
    X, y = {"kind": [*"ababab"], "x": [*range(6)]}, [0.5, 3, 1, 4, 2, 5]
    grid = as_json(X={"kind": ["a"] * 6, "x": [*range(6)]})
    for constraints in ({"x": -1}, [0, -1]):
        model = fit(X=X, y=y, params=QUICK | {"monotone_constraints": constraints})
        assert (np.diff(predict(model, grid)["predictions"]) <= 0).all()
    for constraints, cause in (
        ({"kind": 1}, "is categorical"),
        ({"xx": 1}, "Did you mean 'x'"),
        ([1], "2 features"),
    ):
        with pytest.raises(InvalidParams, match=cause):
            fit(X=X, y=y, params={"monotone_constraints": constraints})


def test_the_validation_curve_is_of_the_posted_rows():
    table = customers(120)
    train, held = (
        {name: cells[part] for name, cells in table.items()} for part in (slice(80), slice(80, None))
    )
    model = fit(X=train, target="churn", validation={"X": dict(reversed(held.items()))}, params=QUICK)
    loss = score(model, as_json(X=held))["metrics"]["log_loss"]
    assert model.report["history"]["validation_loss"][-1] == pytest.approx(loss)


def test_a_refit_keeps_what_it_leaves_out():
    table = customers(40) | {"w": [1, 2] * 20}
    first = fit(X=table, target="churn", weight="w", drop=["city"], categorical=["shop"], params=QUICK)
    second = fit(first, X=table)
    assert second.recipe == first.recipe
    assert second.ensemble.nodes.tobytes() == first.ensemble.nodes.tobytes()
    assert second.report["warnings"] == first.report["warnings"]
    assert fit(first, X=table, weight="", drop=[]).schema.names == [
        "income",
        "city",
        "joined",
        "member",
        "shop",
        "w",
    ]


def test_a_refit_reports_what_it_changes():
    first = fit(X={"a": [*range(6)], "b": [*range(6)]}, y=[0, 1] * 3, params=QUICK)
    second = fit(first, X={"b": [*"xyxyxy"], "c": [*range(6)]}, y=[*"uvuvuv"], params={"n_estimators": 2})
    assert second.report["warnings"][:-1] == [
        "The refit added the features 'c'.",
        "The refit removed the features 'a'.",
        "The refit changed the type of the features 'b'.",
        "The refit changed the classes from 0, 1 to 'u', 'v'.",
        "The refit changed the parameters: n_estimators from 5 to 2.",
    ]


def test_a_refit_keeps_its_task_unless_the_target_contradicts_it():
    quantities = [0.5, 1, 2, 3, 4, 5]
    regressor, classifier = fit(X=ROWS, y=quantities, params=QUICK), fit(X=ROWS, y=[0, 1] * 3, params=QUICK)
    assert fit(regressor, X=ROWS, y=[0, 1] * 3).task.name == "regression"
    assert fit(classifier, X=ROWS, y=[0, 1, 2, 3, 4, 4]).task.name == "classification"
    for model, y in ((regressor, [*"ababab"]), (regressor, [True, False] * 3), (classifier, quantities)):
        with pytest.raises(InvalidData, match="set `task`"):
            fit(model, X=ROWS, y=y)
    assert fit(classifier, X=ROWS, y=quantities, task="regression").task.name == "regression"


def test_limits_on_classes_and_memory():
    with pytest.raises(InvalidData, match="the limit is 1,000 classes"):
        fit(X=[[x] for x in range(1001)], y=[f"c{x}" for x in range(1001)])
    with pytest.raises(TooLarge, match="memory"):
        fit_model(as_json(X=ROWS * 1000, y=[0, 1] * 3000), memory_limit=10_000)


def test_an_evaluation_takes_any_table():
    answer = evaluate_model(as_form("csv", customers(100), "target=churn&folds=3&n_estimators=20"))
    assert {result["name"] for result in answer["results"]} == {"boosting", "linear", "forest", "constant"}
    assert (answer["classes"], answer["n_samples"]) == (["No", "Yes"], 100)
