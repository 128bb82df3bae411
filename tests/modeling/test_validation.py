"""The reported figure is the one that new rows get."""

from pathlib import Path

import numpy as np
import pytest

from boostd.errors import InvalidData, InvalidRequest
from boostd.modeling import answers
from boostd.modeling.preview import preview
from boostd.modeling.training import evaluate_model, fit_model
from tests.tables.helpers import as_csv, as_json, as_parquet

PRESETS = ["auto", "classic", "leafwise", "depthwise", "symmetric"]
HOLDING_OUT = ["", "preset=leafwise&n_iter_no_change=5", "preset=classic&validation_fraction=0.3"]


def fit(table, query="", previous=None):
    return fit_model(as_parquet(table, f"target=y&{query}"), previous and previous.recipe)


def evaluate(table, query=""):
    answer = evaluate_model(as_parquet(table, f"target=y&preset=leafwise&n_estimators=30&{query}"))
    return answer, {result["name"]: result["metrics"] for result in answer["results"]}


def real(model, table):
    return answers.score(model, as_parquet(table, "target=y"))["metrics"]


def predict(model, table):
    return answers.predict(model, as_parquet(table))["predictions"]


def split_of(table, query=""):
    split = preview(as_parquet(table, f"target=y&{query}"))["split"]
    return split["kind"], split["column"], split["chosen_by"]


def warned(model, *words):
    return any(all(word in warning for word in words) for warning in model.report["warnings"])


def take(table, rows):
    return {name: values[rows] for name, values in table.items()}


def days(numbers):
    return np.datetime64("2023-01-01") + np.asarray(numbers)


def independent(n, signal=0.0, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(5, n))
    return dict(zip("abcde", X, strict=True)) | {"y": signal * X[0] + random.logistic(size=n) > 0}


def patients(n=50, seed=0, signal=0.0):
    """Eight visits each, with an outcome and three traits of their own."""
    random, who = np.random.default_rng(seed), np.repeat(np.arange(n), 8)
    table = take(independent(n, signal, seed), who)
    visits = {name: table[name] + random.normal(size=len(who)) / 10 for name in "abc"}
    return {"patient": who + 1000 * seed, **visits, "y": table["y"]}


def stormy(n_days=120, seed=0):
    """Each day has its own luck, which says nothing of the next."""
    random, day = np.random.default_rng(seed), np.repeat(np.arange(n_days), 30)
    x = random.normal(size=len(day))
    odds = 0.7 * x + 1.3 * random.normal(size=n_days)[day]
    return {"when": days(day), "x": x, "y": odds + random.logistic(size=len(day)) > 0}


@pytest.mark.parametrize("ids", [None, "numbers", "texts"])
def test_noise_with_copied_positives_shows_no_skill(ids):
    table = independent(300)
    table = take(table, np.repeat(np.arange(300), np.where(table["y"], 5, 1)))
    numbers = np.random.default_rng(0).choice(10**6, len(table["y"]), replace=False)
    table |= {"numbers": {"id": numbers}, "texts": {"id": np.char.add("r", numbers.astype(str))}}.get(ids, {})
    model = fit(table)
    assert model.report["n_samples"] == len(table["y"])
    assert model.report["validation"]["auc"] == pytest.approx(0.5, abs=0.1)
    assert evaluate(table)[1]["boosting"]["auc"] == pytest.approx(0.5, abs=0.1)
    assert "Copies" in model.report["split"]["reason"]


def test_a_table_sent_twice_fits_as_if_sent_once():
    table, new = independent(300, 0.8), independent(3000, 0.8, seed=1)
    doubled = take(table, np.tile(np.arange(300), 2))
    once, twice = fit(table), fit(doubled)
    assert twice.ensemble.n_rounds < 2 * once.ensemble.n_rounds
    assert twice.report["validation"]["loss"] == pytest.approx(once.report["validation"]["loss"], abs=0.02)
    assert real(twice, new)["loss"] == pytest.approx(real(once, new)["loss"], abs=0.02)
    assert fit(doubled, "split=random&preset=auto&n_estimators=60").report["validation"]["auc"] > 0.8


def test_a_doubled_row_equals_a_weight_of_two():
    table, counts = independent(100, 1.0), np.arange(100) % 2 + 1
    doubled = fit(take(table, np.repeat(np.arange(100), counts)), "preset=classic&n_estimators=5")
    weighted = fit(table | {"w": counts}, "preset=classic&n_estimators=5&weight=w")
    assert real(doubled, table)["loss"] == pytest.approx(real(weighted, table)["loss"])


def test_too_few_distinct_rows_for_folds_still_fit():
    xor = {"a": np.array([0, 0, 1, 1]), "b": np.array([0, 1, 0, 1]), "y": np.array([0, 1, 1, 0])}
    assert predict(fit(take(xor, np.tile(np.arange(4), 25)), "task=classification"), xor) == [0, 1, 1, 0]


@pytest.mark.parametrize("query", ["", "drop=patient", "group=patient"])
@pytest.mark.parametrize("as_text", [False, True])
def test_a_coin_toss_for_each_patient_shows_no_skill(query, as_text):
    table = take(patients(), np.random.default_rng(0).permutation(400))
    table["patient"] = np.char.add("p", table["patient"].astype(str)) if as_text else table["patient"]
    model = fit(table, query)
    split = model.report["split"]
    assert (split["kind"], split["column"]) == ("group", "patient")
    assert model.report["validation"]["auc"] == pytest.approx(0.5, abs=0.2)
    assert warned(model, "no better than the constant", "new groups")
    if query == "group=patient":
        assert (split["chosen_by"], split["alternative"], model.schema.names) == ("request", None, [*"abc"])
    else:
        assert split["alternative"]["validation"]["auc"] > 0.95


@pytest.mark.parametrize("query", HOLDING_OUT)
def test_found_subjects_change_the_figure_and_not_the_model(query):
    table, new = patients(100, signal=1.5), patients(300, seed=1, signal=1.5)
    found, plain = fit(table, f"drop=patient&{query}"), fit(table, f"drop=patient&split=random&{query}")
    assert real(found, new) == real(plain, new)
    assert found.report["split"]["alternative"]["validation"]["loss"] == plain.report["validation"]["loss"]
    assert plain.report["validation"]["loss"] < 0.6 * real(found, new)["loss"]
    assert found.report["validation"]["loss"] > 1.5 * plain.report["validation"]["loss"]
    assert len(found.report["history"]["validation_loss"]) == found.ensemble.n_rounds + 1


def test_an_evaluation_names_the_winner_on_new_patients():
    table = patients(100, signal=1.5)
    answer, _ = evaluate(table, "drop=patient")
    assert (answer["best"], answer["split"]["kind"]) == ("linear", "group")
    assert evaluate(table, "drop=patient&split=random")[0]["best"] != "linear"


@pytest.mark.parametrize("query", ["", "time=when", "drop=when", "time=when&drop=when"])
def test_later_rows_get_the_reported_figure_and_beat_the_constant(query):
    table = stormy(240)
    past, future = take(table, np.random.default_rng(0).permutation(3600)), take(table, slice(3600, None))
    model = fit(past, query)
    assert (model.report["split"]["kind"], model.report["split"]["column"]) == ("time", "when")
    assert model.report["data"]["time_range"] == ["2023-01-01", "2023-04-30"]
    assert model.report["validation"]["auc"] == pytest.approx(real(model, future)["auc"], abs=0.05)
    assert real(model, future)["loss"] < np.log(2)


@pytest.mark.parametrize("query", HOLDING_OUT)
def test_a_stated_time_holds_wherever_rows_are_held_out(query):
    step = np.random.default_rng(0).permutation(300)
    table = {"step": step, "x": np.cos(step), "y": step * 1.0}
    model = fit(table, f"task=regression&time=step&{query}")
    assert min(model.report["validation"]["residuals"]["actual"]) >= 180
    assert predict(model, {"step": [300], "x": [0.0]})[0] > 280  # It has learnt from the latest rows too.
    assert fit(table, previous=model).report["split"]["kind"] == "time"


def test_an_evaluation_goes_forward_and_a_validation_set_comes_first():
    step = np.arange(200.0)
    table = {"step": step, "x": np.cos(step), "y": step + 0.5}
    answer, metrics = evaluate(table, "time=step")
    assert (answer["split"]["kind"], answer["best"]) == ("time", "linear")
    assert metrics["boosting"]["r2"] < 0
    rows = {name: values.tolist() for name, values in table.items()}
    given = fit_model(as_json(X=rows, target="y", time="step", validation={"X": rows}))
    assert given.report["split"]["kind"] == "given"


@pytest.mark.parametrize("preset", PRESETS)
@pytest.mark.parametrize("n_days", [731, 900])
def test_the_calendar_does_not_stand_in_for_a_trend(preset, n_days):
    table = {"date": days(np.arange(n_days)), "y": 100.0 + np.arange(n_days)}
    model = fit(table, f"task=regression&preset={preset}")
    later = predict(model, {"date": days([n_days, n_days + 30, 1096])})
    assert later == pytest.approx([99 + n_days] * 3, rel=0.03)


@pytest.mark.parametrize("slope", [0.0, 0.3])
def test_real_seasons_are_kept(slope):
    day = np.arange(1461)
    season = 50 * np.sin(2 * np.pi * day / 365.25)
    y = 200 + slope * np.minimum(day, 1096) + season + np.random.default_rng(0).normal(size=1461)
    model = fit({"date": days(day[:1096]), "y": y[:1096]})
    assert real(model, {"date": days(day[1096:]), "y": y[1096:]})["rmse"] < 12


@pytest.mark.parametrize("seed", range(8))
def test_independent_rows_keep_the_random_split(seed):
    random, table = np.random.default_rng(seed + 100), independent(1500, 1.0, seed)
    city, age, day = (random.integers(0, size, 1500) for size in (35, 60, 900))
    effects = table["a"] + random.normal(size=35)[city] + age / 20 + (day % 7 > 4)
    table |= {"city": np.char.add("c", city.astype(str)), "age": age, "when": days(day)}
    table |= {"shop": random.integers(0, 400, 1500), "y": effects + random.normal(size=1500)}
    assert split_of(table if seed % 2 else table | {"y": table["y"] > 4}) == ("random", None, "data")


def test_the_sample_table_keeps_its_split_and_its_bits():
    text = (Path(__file__).parents[2] / "examples" / "churn.csv").read_text()
    found, plain = (fit_model(as_csv(text, f"target=churn{more}")) for more in ("", "&split=random"))
    assert (found.report["split"]["kind"], found.report["warnings"]) == ("random", [])
    assert found.ensemble.nodes.tobytes() == plain.ensemble.nodes.tobytes()
    assert found.report["validation"] == plain.report["validation"]


def test_subjects_that_return_week_after_week_are_split_by_time():
    random, (week, store) = np.random.default_rng(0), np.divmod(np.arange(2400), 40)
    sales = 3 * random.normal(size=40)[store] + random.normal(size=60)[week] + random.normal(size=2400)
    table = {"store": store, "week": days(7 * week), "area": random.random(40)[store], "y": sales}
    assert split_of(table) == ("time", "week", "data")
    assert split_of(table, "group=store") == ("group", "store", "request")
    assert split_of(table, "split=random") == ("random", None, "request")


def test_a_date_that_only_marks_the_subject_is_no_drift():
    table = patients(100)
    table["born"] = days(np.random.default_rng(1).integers(0, 900, 100))[table["patient"]]
    assert split_of(table) == ("group", "patient", "data")


@pytest.mark.parametrize(
    ("query", "error", "message"),
    [
        ("time=kind", InvalidData, "needs dates or numbers, but column 'kind'"),
        ("time=same", InvalidData, "two different values"),
        ("group=same", InvalidData, "two groups or more"),
        ("group=nothing", InvalidData, "no column 'nothing'"),
        ("time=y", InvalidRequest, "is the target"),
        ("time=a&group=a", InvalidRequest, "same column"),
        ("group=kind&split=random", InvalidRequest, "Keep one"),
    ],
)
def test_a_bad_split_is_refused_with_its_cause(query, error, message):
    with pytest.raises(error, match=message):
        fit(independent(30) | {"kind": [*"uvw"] * 10, "same": [1] * 30}, query)


@pytest.mark.parametrize("ids", [np.arange(1, 201), np.arange(900, 700, -1), np.arange(0, 2000, 10)])
@pytest.mark.parametrize("is_class", [True, False])
def test_a_row_counter_in_a_sorted_file_is_left_out(ids, is_class):
    x, noise = np.random.default_rng(0).normal(size=(2, 200))
    table = take({"x": x, "y": x + noise > 0 if is_class else x + noise}, np.argsort(x + noise + 0.0))
    model = fit({"n": ids} | table, "preset=classic")
    assert model.schema.names == ["x"]
    assert warned(model, "'n'", "counts the rows")
    assert answers.predict(model, as_json(X=[[999, 0.5, None]]))["predictions"] == predict(
        model, {"x": [0.5]}
    )
    assert fit({"n": ids} | table, "preset=classic&numeric=n").schema.names == ["n", "x"]


def test_a_real_feature_that_counts_is_kept():
    dose, (x, noise) = np.arange(200), np.random.default_rng(0).normal(size=(2, 200))
    for y in (dose / 50 + x + noise, dose**2 + 0.5):
        assert fit({"dose": dose, "x": x, "y": y}, "preset=classic").schema.names == ["dose", "x"]
    assert fit({"dose": dose, "y": dose > 99}, "preset=classic").schema.names == ["dose"]
    three = fit({"x": [1, 2, 3], "z": [0, 0, 0], "y": [10, 20, 30]}, "task=regression")
    assert predict(three, {"x": [1, 3], "z": [0, 0]}) == pytest.approx([10, 30], abs=0.1)


def test_a_column_that_gives_the_target_away_is_named():
    table = independent(400, 3.0)
    left, amount = table["y"], np.exp(table["b"])
    leaks = {
        "refund": left * amount,
        "closed": np.where(left, amount, np.nan),
        "state": np.where(left, "u", "v"),
    }
    model = fit(table | leaks, "preset=classic&n_estimators=1")
    assert [name for name in model.schema.names if warned(model, f"'{name}' gives")] == list(leaks)
    model = fit(table | {"y": amount}, "preset=classic&n_estimators=1")
    assert [name for name in model.schema.names if warned(model, f"'{name}' gives")] == ["b"]


@pytest.mark.parametrize("query", HOLDING_OUT)
def test_a_model_without_skill_says_so(query):
    noise, sound = fit(independent(400), query), fit(independent(1000, 3.0), query)
    assert (noise.report["skill"]["is_clear"], sound.report["skill"]["is_clear"]) == (False, True)
    assert warned(noise, "no better than the constant")
    assert not warned(sound, "constant")
    assert sound.report["skill"]["model"] == pytest.approx(sound.report["validation"]["loss"])


def test_noise_seldom_shows_clear_skill():
    models = (fit(independent(150, seed=seed), HOLDING_OUT[1]) for seed in range(100))
    assert sum(model.report["skill"]["is_clear"] for model in models) <= 4
    assert fit(independent(150), "preset=classic").report["skill"] is None


def test_only_tuning_leaves_auto_and_says_so():
    table = independent(100, 2.0)
    assert fit(table, "validation_fraction=0.2").report["params"]["preset"] == "auto"
    assert warned(fit(table, "max_depth=2"), "`max_depth`", "`classic`")
    assert not warned(fit(table, "max_depth=2&preset=classic"), "`classic`")


def test_huber_has_one_yardstick():
    """A linear model is exact on most of these rows, so a threshold of its own would be all but 0."""
    x, noise = np.random.default_rng(0).normal(size=(2, 400))
    table = {"x": x, "y": np.where(x > 1.8, 10 + noise, 0.0)}
    _, metrics = evaluate(table, "loss=huber")
    report = fit(table, "loss=huber&preset=auto&n_estimators=30").report
    for models in (metrics.values(), [report["validation"], *report["baselines"].values()]):
        slopes = [each["loss"] / each["mae"] for each in models]  # Past the threshold, the threshold.
        assert max(slopes) < 5 * min(slopes)


def test_a_constraint_against_the_data_is_named():
    model = fit(independent(400, 2.0), "preset=classic&monotone_constraints=a:-1,b:1")
    assert (warned(model, "'a'", "against"), warned(model, "'b'")) == (True, False)
    assert not warned(fit(independent(400, 2.0), "preset=classic&monotone_constraints=a:1"), "against")


def test_a_fit_that_can_spare_no_row_says_so():
    table = independent(24) | {"y": np.arange(24)}
    model = fit(table, "task=classification&preset=auto&n_estimators=2&validation_fraction=0.2")
    assert (model.report["validation"], warned(model, "No row could be held out")) == (None, True)


def test_subjects_are_sought_only_where_rows_are_held_out():
    query = "preset=leafwise&n_estimators=1"
    assert fit(patients(), query).report["split"] is None
    assert fit(patients(), f"{query}&validation_fraction=0.3").report["split"]["kind"] == "group"
