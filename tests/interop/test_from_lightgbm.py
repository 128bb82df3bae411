import re

import lightgbm
import numpy as np
import pandas as pd
import pytest

from boostd.errors import InvalidModel
from boostd.interop.formats import export_model, import_model
from tests.interop.asking import ask, assert_close, assert_onnx_agrees, outputs


def train(X, y, categorical="auto", rounds=8, **params):
    params = {"verbose": -1, "num_threads": 1, "min_data_per_group": 5, "min_data_in_leaf": 5} | params
    group = [len(y)] if params.get("objective") == "lambdarank" else None
    return lightgbm.train(
        params, lightgbm.Dataset(X, y, categorical_feature=categorical, group=group), rounds
    )


def imported(booster):
    return import_model(booster.model_to_string().encode(), "lightgbm")


def with_surprises(frame):
    """Gaps where training had none, unseen categories, infinities, and numbers that count as zero."""
    frame = frame.copy()
    for name, unseen in (("town", "elsewhere"), ("plan", 15)):
        frame[name] = frame[name].cat.add_categories([unseen])
        frame.loc[::7, name] = unseen
        frame.loc[::11, name] = np.nan
    edge = float(np.float32(1e-35))
    for name, start in (("age", 0), ("visits", 4), ("net income", 8)):
        frame.loc[start : start + 79, name] = [np.nan, 0, edge, -edge, 1e-36, -2e-35, np.inf, -np.inf] * 10
    return frame


@pytest.mark.parametrize(
    ("target", "params"),
    [
        *(("real", {"objective": name}) for name in ("l2", "l1", "huber", "fair", "mape")),
        *(("positive", {"objective": name}) for name in ("poisson", "gamma", "tweedie")),
        ("real", {"objective": "quantile", "alpha": 0.2}),
        ("real", {"objective": lambda raw, data: (raw - data.get_label(), np.ones_like(raw))}),
        ("real", {"zero_as_missing": True}),
        ("real", {"use_missing": False}),
        ("real", {"boosting": "dart", "drop_rate": 0.5, "skip_drop": 0}),
        ("real", {"min_gain_to_split": 1e9}),
        ("binary", {"objective": "binary", "sigmoid": 0.7}),
        ("binary", {"objective": "cross_entropy"}),
        ("binary", {"objective": "multiclass", "num_class": 2}),
        ("classes", {"objective": "multiclass", "num_class": 3}),
        ("classes", {"objective": "multiclass", "num_class": 4}),
        ("classes", {"objective": "multiclass", "num_class": 3, "boosting": "rf", "feature_fraction": 0.7}),
        ("classes", {"objective": "lambdarank"}),
    ],
)
def test_predictions_are_lightgbms(frame, targets, target, params):
    booster = train(frame, targets[target], **params)
    model, X = imported(booster), with_surprises(frame)
    expected = booster.predict(X)
    assert_close(outputs(model, X), expected[:, 1] if params.get("num_class") == 2 else expected, 1e-12)
    assert_onnx_agrees(model, X, X.rename(columns={"net income": "net_income"}))
    np.testing.assert_array_equal(
        outputs(import_model(export_model(model, "native"), "native"), X), outputs(model, X)
    )


@pytest.mark.parametrize(
    ("target", "params"), [("real", {}), ("classes", {"objective": "multiclass", "num_class": 3})]
)
def test_stages_contributions_and_importances_are_lightgbms(frame, targets, target, params):
    booster = train(frame, targets[target], **params)
    model, X = imported(booster), with_surprises(frame)[:100]
    stages = ask("staged_predict_proba" if params else "staged_predict", model, X)["stages"]
    assert_close(stages, [booster.predict(X, num_iteration=rounds) for rounds in range(1, 9)], 1e-12)
    expected = booster.predict(X, pred_contrib=True).reshape(100, -1, 6)
    assert_close(
        np.reshape(ask("explain", model, X)["contributions"], (100, -1, 5)), expected[..., :-1], 1e-10
    )
    assert_close(model._explainer.base_value, expected[0, :, -1], 1e-10)
    gains = booster.feature_importance("gain")
    assert_close(model.describe()["feature_importances"], gains / gains.sum())


def test_scoring_uses_the_models_quantile(frame, targets):
    y = targets["real"]
    booster = train(frame, y, objective="quantile", alpha=0.2)
    errors = y - booster.predict(frame)
    found = ask("score", imported(booster), frame, y=y.tolist())["metrics"]["loss"]
    assert found == pytest.approx(np.maximum(0.2 * errors, -0.8 * errors).mean())


def test_a_matrix_with_integer_categories(frame, targets):
    X = frame.assign(town=frame["town"].cat.codes * 3).to_numpy(float)
    booster = train(X, targets["real"], categorical=[1, 3])
    model = imported(booster)
    X[::5, 1], X[::9, 1], X[::13, 1] = 1000, np.nan, 1
    assert_close(outputs(model, X), booster.predict(X), 1e-12)
    assert not model.schema.named
    assert "integer codes" in model.report["warnings"][0]


@pytest.mark.parametrize(
    ("change", "categorical"),
    [
        (lambda frame: frame.assign(town=frame["town"].cat.as_ordered()), "auto"),
        (lambda frame: frame.assign(plan=frame["plan"].cat.as_ordered()), "auto"),
        (lambda frame: frame.assign(visits=pd.Categorical(["same"] * len(frame))), "auto"),
        (lambda frame: frame.assign(visits=pd.Categorical(frame["visits"] > 0)), "auto"),
        (lambda frame: frame.assign(age=frame["age"] // 10 + 50), ["town", "plan", "age"]),
    ],
)
def test_each_list_of_categories_finds_its_column(frame, targets, change, categorical):
    booster = train(change(frame), targets["real"], categorical)
    X = change(with_surprises(frame).assign(age=frame["age"]))
    assert_close(outputs(imported(booster), X), booster.predict(X), 1e-12)


def test_a_blank_category_keeps_its_way(frame, targets):
    X = frame.assign(town=frame["town"].cat.add_categories("").fillna(""))
    booster = train(X, targets["real"] + 5 * (X["town"] == ""))
    assert_close(outputs(imported(booster), X), booster.predict(X), 1e-12)


def test_a_file_saved_on_windows_or_by_the_command_line_tool(frame, targets):
    X = frame[["age", "visits"]]
    booster = train(X, targets["real"])
    text = booster.model_to_string()
    for data in (
        text.replace("\n", "\r\n").encode("utf-8-sig"),
        text.partition("pandas_categorical")[0].encode(),
    ):
        assert_close(outputs(import_model(data, "lightgbm"), X), booster.predict(X), 1e-12)


@pytest.mark.parametrize(
    ("target", "params", "cause"),
    [
        ("real", {"linear_tree": True}, "linear leaves"),
        ("real", {"reg_sqrt": True}, "regression sqrt"),
        ("binary", {"objective": "cross_entropy_lambda"}, "cross_entropy_lambda"),
        ("classes", {"objective": "multiclassova", "num_class": 3}, "multiclassova"),
    ],
)
def test_what_cannot_be_reproduced_is_refused(frame, targets, target, params, cause):
    with pytest.raises(InvalidModel, match=f"cannot reproduce.*{cause}"):
        imported(train(frame, targets[target], **params))


def test_categories_that_cannot_be_told_apart_are_refused(frame, targets):
    lookalike = frame.assign(plan=frame["plan"].cat.as_ordered(), age=frame["plan"].cat.codes)
    with pytest.raises(InvalidModel, match="which column"):
        imported(train(lookalike, targets["real"]))
    respelt = frame.assign(plan=frame["plan"].cat.rename_categories(["a", "a ", "b"]))
    with pytest.raises(InvalidModel, match="differ only in spelling"):
        imported(train(respelt, targets["real"]))


def test_one_leaf_trees_without_a_count(frame, targets):
    """As LightGBM saves them up to 4.5."""
    booster = train(frame, targets["classes"], objective="multiclass", num_class=4)
    text, n_changed = re.subn(r"\nleaf_count=\d+\n", "\nleaf_count=\n", booster.model_to_string())
    assert n_changed
    model = import_model(text.encode(), "lightgbm")
    assert_close(outputs(model, frame), booster.predict(frame), 1e-12)
    expected = booster.predict(frame, pred_contrib=True).reshape(len(frame), -1, 6)
    assert_close(model._explainer.base_value, expected[0, :, -1], 1e-10)


def test_a_forest_of_2_2_is_read_only_if_its_leaves_must_be_raw_scores(frame, targets):
    booster = train(frame, targets["binary"], objective="binary", boosting="rf", feature_fraction=0.7)
    text = booster.model_to_string().replace("version=v4", "version=v2")
    assert_close(outputs(import_model(text.encode(), "lightgbm"), frame), booster.predict(frame), 1e-12)
    positive = re.sub("leaf_value=.*", lambda line: line[0].replace("-", ""), text)
    with pytest.raises(InvalidModel, match="predictions or raw scores"):
        import_model(positive.encode(), "lightgbm")


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("\nlabel_index=", "\nleaf_scale=2\nlabel_index=", "unknown field 'leaf_scale' in its header"),
        ("\nshrinkage=", "\nleaf_scale=2\nshrinkage=", "unknown field 'leaf_scale' in its trees"),
        ("objective=regression", "objective=regression power:2", "unknown field 'power'"),
        ("version=v4", "version=v5", "'v5'"),
        ("end of parameters\n", "end of parameters\n\nparser:\n{}\nend of parser\n", "custom parser"),
    ],
)
def test_what_is_unknown_is_refused_by_name(frame, targets, old, new, cause):
    text = train(frame, targets["real"]).model_to_string()
    with pytest.raises(InvalidModel, match=cause):
        import_model(text.replace(old, new).encode(), "lightgbm")


def test_a_file_cut_at_any_line_is_refused(frame, targets):
    text = train(frame, targets["real"], rounds=2).model_to_string().rstrip()
    for line_end in re.finditer("\n", text):
        start = text[: line_end.end()]
        if start.rstrip().endswith(
            "end of parameters"
        ):  # A whole file, as the command line tool writes them.
            assert "integer codes" in import_model(start.encode(), "lightgbm").report["warnings"][0]
            continue
        with pytest.raises(InvalidModel):
            import_model(start.encode(), "lightgbm")
