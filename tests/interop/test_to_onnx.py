import json
import subprocess
import sys

import lightgbm
import numpy as np
import onnx
import pandas as pd
import pytest

from boostd.core.ensemble import UNSEEN
from boostd.errors import TooLarge
from boostd.interop.formats import export_model, import_model
from boostd.modeling.model import Model
from boostd.modeling.recipe import Recipe
from boostd.modeling.tasks import Classification, Regression
from boostd.tables.schema import Schema
from boostd.tables.types import Categorical, Numeric
from tests.core.handmade import LEVELS, assemble, leaves, random_ensemble, random_rows
from tests.interop.asking import assert_onnx_agrees, fitted, run_onnx


def model_of(ensemble, features, classes=None):
    schema = Schema(tuple(features))
    task = Classification(classes) if classes else Regression()
    return Model(schema, task, ensemble, {}, Recipe.of(schema, task))


@pytest.fixture(scope="module")
def tables(frame):
    """A table to fit, with few and many categories, and one with new gaps and categories to predict."""
    known = frame.assign(plan=frame["plan"].map("plan {}".format)).astype(object)
    new = known.copy()
    new.loc[::5, "town"], new.loc[::7, "plan"] = "elsewhere", "trial"
    new.loc[::11, "plan"] = new.loc[::13, "age"] = np.nan
    return known, new


@pytest.mark.parametrize("preset", ["classic", "leafwise", "depthwise", "symmetric", "auto"])
@pytest.mark.parametrize(
    ("target", "loss"),
    [
        *(("real", loss) for loss in ("squared_error", "absolute_error", "huber", "quantile")),
        ("positive", "poisson"),
        ("binary", "log_loss"),
        ("binary", "exponential"),
        ("classes", "log_loss"),
    ],
)
def test_onnxruntime_gives_our_answers(tables, targets, preset, target, loss):
    assert_onnx_agrees(fitted(tables[0], targets[target], preset=preset, loss=loss), tables[1])


@pytest.mark.parametrize("seed", range(20))
def test_every_kind_of_split_and_encoding(seed):
    rng = np.random.default_rng(seed)
    ensemble, X = random_ensemble(rng, n_rounds=10), random_rows(rng, 200)
    features = [
        Categorical(f"c{index}", tuple(f"v{code}" for code in range(levels)))
        if levels
        else Numeric(f"c{index}")
        for index, levels in enumerate(LEVELS)
    ]
    table = pd.DataFrame(X, columns=[feature.name for feature in features])
    for name in ("c3", "c4"):
        table[name] = table[name].map(lambda code: "new" if code == UNSEEN else f"v{code:.0f}", "ignore")
    assert_onnx_agrees(model_of(ensemble, features), table)


@pytest.mark.parametrize(
    "labels", [("no", "sí"), (False, True), (-5, 2**60 + 1), (0.5, 1.5), ("a", "b", "c")]
)
def test_labels_keep_their_type(labels):
    X = np.arange(60.0)[:, None]
    model = fitted(X, np.repeat(labels, 60 // len(labels)), preset="classic")
    assert_onnx_agrees(model, X)
    assert set(run_onnx(export_model(model, "onnx"), X)["predict"].tolist()) == set(labels)


@pytest.mark.parametrize(("classes", "winner"), [(("a", "b"), "b"), (("a", "b", "c"), "a")])
@pytest.mark.parametrize("n_rounds", [0, 2])
def test_ties_in_a_model_without_splits(classes, winner, n_rounds):
    base = [0.0] * (len(classes) if len(classes) > 2 else 1)
    ensemble = assemble([leaves([0.0])] * n_rounds * len(base), 1, "log_loss", base)
    file = export_model(model_of(ensemble, [Numeric("x")], classes), "onnx")
    assert run_onnx(file, np.zeros((1, 1)))["predict"] == [winner]


def test_thresholds_keep_float64():
    X = np.repeat([20270103.0, 20270104.0], 30)[:, None]
    model = fitted(X, np.repeat([0.0, 10.0], 30), loss="squared_error", n_estimators=1, learning_rate=1)
    np.testing.assert_allclose(
        run_onnx(export_model(model, "onnx"), X[[0, -1]])["predict"], [0, 10], atol=1e-9
    )


def test_dates_are_inputs_as_documented():
    when = pd.Series(pd.date_range("2023-01-01", periods=900, freq="1147min", tz="UTC"))
    y = when.dt.day_of_week + when.dt.hour / 4 + when.dt.month / 2 + when.dt.day / 5 + when.dt.year
    table = pd.DataFrame({"when": when.map(pd.Timestamp.isoformat)})
    model = fitted(table, y, preset="leafwise")
    inputs = {
        "when": (when - pd.Timestamp(0, tz="UTC")).dt.total_seconds(),
        "when.month": when.dt.month,
        "when.day": when.dt.day,
        "when.weekday": when.dt.day_of_week,
        "when.day_of_year": when.dt.day_of_year,
        "when.hour": when.dt.hour + when.dt.minute / 60,
    }
    assert json.loads(onnx.load_from_string(export_model(model, "onnx")).metadata_props[0].value) == list(
        inputs
    )
    assert_onnx_agrees(model, table, pd.DataFrame(inputs))


def test_an_input_gives_way_to_an_output_of_its_name():
    table = pd.DataFrame({"raw": list("aabb") * 10, "predict": np.arange(40) % 7})
    model = fitted(table, np.tile([0.5, 0.5, 3, 3], 10), preset="classic")
    assert_onnx_agrees(model, table, table.add_suffix("_"))
    described = {
        entry.key: entry.value for entry in onnx.load_from_string(export_model(model, "onnx")).metadata_props
    }
    assert json.loads(described["columns"]) == ["raw", "predict"]


def tree_operators(model):
    nodes = onnx.load_from_string(export_model(model, "onnx")).graph.node
    return [
        {attribute.name: onnx.helper.get_attribute_value(attribute) for attribute in node.attribute}
        for node in nodes
        if node.op_type == "TreeEnsemble"
    ]


def test_no_root_has_children_of_equal_numbers(frame, targets):
    """onnxruntime 1.21 to 1.23 take such a root for a leaf."""
    model = fitted(frame[["visits", "age"]].to_numpy(), targets["real"], preset="leafwise", max_leaves=3)
    (trees,) = tree_operators(model)
    roots = trees["tree_roots"]
    assert any(trees["nodes_trueleafs"][root] != trees["nodes_falseleafs"][root] for root in roots)
    assert all(trees["nodes_truenodeids"][root] != trees["nodes_falsenodeids"][root] for root in roots)


def test_many_categorical_splits_become_thresholds_in_groups(frame, targets):
    """onnxruntime 1.21 and 1.22 need memory exponential in the depth of set splits."""
    X = frame[["town", "plan", "age"]]
    params = {
        "verbose": -1,
        "num_threads": 1,
        "min_data_per_group": 2,
        "min_data_in_leaf": 2,
        "cat_smooth": 1,
    }
    booster = lightgbm.train(params, lightgbm.Dataset(X, targets["real"]), 80)
    model = import_model(booster.model_to_string().encode(), "lightgbm")
    groups = tree_operators(model)
    assert len(groups) > 1
    assert not any("membership_values" in trees for trees in groups)
    assert_onnx_agrees(model, X)


def test_sets_too_large_for_a_file_are_refused():
    n_sets, n_words = 200, 2**18
    stumps = [leaves([0.0, 1.0, 2.0]) for _ in range(n_sets)]
    for index, stump in enumerate(stumps):
        stump["feature"][0], stump["left"][0], stump["subset"][0], stump["unseen_left"][0] = 0, 1, index, 1
    starts = np.append(0, n_words + np.arange(n_sets))
    ensemble = assemble(stumps, 1, subset_starts=starts, subset_words=np.zeros(starts[-1], np.uint32))
    with pytest.raises(TooLarge, match="format=native"):
        export_model(model_of(ensemble, [Categorical("x", ("a",))]), "onnx")


def test_without_the_extra_the_answer_is_the_install_command():
    script = """if True:
        import sys
        sys.modules["onnx"] = None
        from boostd.interop.formats import export_model
        export_model(None, "onnx")
    """
    error = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr
    assert "MissingExtra" in error
    assert 'pip install ".[onnx]"' in error


@pytest.mark.parametrize("has_category", [False, True])
def test_columns_derived_from_several_others(has_category):
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(1500, 4)).round(2), columns=list("abcd"))
    X[["e", "f", "g"]] = codes = random.integers(0, 5, (1500, 3))
    shop = random.integers(0, 8, 1500)
    y = X["a"] * X["b"] + np.abs(X["c"] + X["d"]) + X["a"] / (X["e"] + 1) + np.sign(X["d"])
    y += random.normal(size=(5, 5, 5))[tuple(codes.T)] + 2 * np.sign(X[list("abcd")].sum(axis=1))
    if has_category:
        X = X.assign(d=X["d"] + 5 * shop, shop=[f"shop {k}" for k in shop])
    model = fitted(X, y, preset="auto", n_estimators=30)
    assert {each.kind for each in model.ensemble.derived} == {"arithmetic", "projection", "encoding"}
    assert max(len(each.columns) for each in model.ensemble.derived if each.kind == "encoding") > 2

    new = X.astype(object)
    new.loc[::5, "a"], new.loc[::7, "e"], new.loc[::11, "f"], new.loc[::13, "g"] = np.nan, -3, 1e15, 1.5
    if has_category:
        new.loc[::3, "shop"], new.loc[::17, "shop"] = "elsewhere", np.nan
    assert_onnx_agrees(model, new)
