import json

import numpy as np
import pytest
import xgboost

from boostd.errors import InvalidModel
from boostd.interop.formats import import_model
from tests.interop.asking import ask, assert_close, assert_onnx_agrees, outputs


def matrix(X, y=None, **options):
    return xgboost.DMatrix(X, y, enable_categorical=True, nthread=1, **options)


def train(X, y, **params):
    data = matrix(X, y, label_lower_bound=y, label_upper_bound=y) if np.ndim(y) == 1 else matrix(X, y)
    return xgboost.train({"nthread": 1, "max_depth": 4} | params, data, 8)


def imported(booster):
    return import_model(bytes(booster.save_raw("json")), "xgboost")


def with_gaps(frame):
    frame = frame.copy()
    frame.loc[::7, "age"] = frame.loc[::9, "plan"] = np.nan
    return frame


@pytest.mark.parametrize(
    ("target", "params"),
    [
        *(("real", {"objective": f"reg:{name}error"}) for name in ("squared", "absolute", "pseudohuber")),
        *(("positive", {"objective": f"reg:{name}"}) for name in ("squaredlogerror", "gamma", "tweedie")),
        *(("positive", {"objective": name}) for name in ("count:poisson", "survival:cox", "survival:aft")),
        *(("binary", {"objective": name}) for name in ("binary:logistic", "binary:logitraw", "reg:logistic")),
        *(("binary", {"objective": f"rank:{name}"}) for name in ("pairwise", "ndcg", "map")),
        ("real", {"objective": "reg:quantileerror", "quantile_alpha": 0.2}),
        ("real", {"max_cat_to_onehot": 100}),
        ("real", {"grow_policy": "lossguide", "max_depth": 0, "max_leaves": 40}),
        ("real", {"booster": "dart", "rate_drop": 0.5}),
        ("real", {"gamma": 1e9}),
        ("binary", {"objective": "binary:logistic", "base_score": 0.9999}),
        ("binary", {"objective": "multi:softprob", "num_class": 2}),
        ("classes", {"objective": "multi:softprob", "num_class": 3}),
        (
            "classes",
            {"objective": "multi:softprob", "num_class": 3, "num_parallel_tree": 2, "subsample": 0.7},
        ),
    ],
)
def test_predictions_are_xgboosts(frame, targets, target, params):
    booster = train(frame, targets[target], **params)
    model, X = imported(booster), with_gaps(frame)
    expected = booster.predict(matrix(X))
    assert_close(outputs(model, X), expected[:, 1] if params.get("num_class") == 2 else expected)
    assert_onnx_agrees(model, X)


@pytest.mark.parametrize(
    ("target", "params"),
    [("real", {}), ("classes", {"objective": "multi:softprob", "num_class": 3, "num_parallel_tree": 2})],
)
def test_stages_and_contributions_are_xgboosts(frame, targets, target, params):
    booster = train(frame, targets[target], **params)
    model, X = imported(booster), with_gaps(frame)[:100]
    stages = ask("staged_predict_proba" if params else "staged_predict", model, X)["stages"]
    assert_close(stages, [booster.predict(matrix(X), iteration_range=(0, stop)) for stop in range(1, 9)])
    expected = booster.predict(matrix(X), pred_contribs=True).reshape(100, -1, 6)
    assert_close(np.reshape(ask("explain", model, X)["contributions"], (100, -1, 5)), expected[..., :-1])


def test_labels_of_multi_softmax(frame, targets):
    booster = train(frame, targets["classes"], objective="multi:softmax", num_class=3)
    assert (
        list(ask("predict", imported(booster), frame)["predictions"])
        == booster.predict(matrix(frame)).tolist()
    )


def test_numbers_are_compared_as_float32():
    rng = np.random.default_rng(0)
    steps = np.float32(rng.normal(size=60) * 10.0 ** rng.integers(-30, 30, 60))
    steps = np.append(steps, np.float32([0, 1, 2, 20270104, 20270106, 1e-45]))
    booster = train(
        steps[:, None], rng.normal(size=len(steps)), max_depth=20, min_child_weight=0, reg_lambda=0
    )
    halfway = (steps.astype(float) + np.nextafter(steps, np.float32(-np.inf))) / 2
    X = np.concatenate([steps, halfway, np.nextafter(halfway, np.inf), np.nextafter(halfway, -np.inf)])[
        :, None
    ]
    assert_close(outputs(imported(booster), X), booster.predict(matrix(X)))


def test_pruned_nodes_are_left_out(frame, targets):
    X = frame[["net income", "visits", "age"]]
    booster = train(X, targets["real"], tree_method="exact", gamma=8, max_depth=8)
    trees = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]["model"]["trees"]
    assert any(int(tree["tree_param"]["num_deleted"]) for tree in trees)
    assert_close(outputs(imported(booster), X), booster.predict(matrix(X)))


def test_a_matrix_with_integer_categories(frame, targets):
    X, types = frame.assign(town=frame["town"].cat.codes + 1).to_numpy(float), list("qcqcq")
    booster = xgboost.train({"nthread": 1}, matrix(X, targets["real"], feature_types=types), 8)
    X[::5, 1], X[::9, 1], X[::13, 1] = 1000, np.nan, -1
    assert_close(outputs(imported(booster), X), booster.predict(matrix(X, feature_types=types)))


def test_an_early_stopped_model_ends_at_its_best_round(frame, targets):
    y = np.random.default_rng(0).permuted(targets["binary"]) & targets["binary"]
    classifier = xgboost.XGBClassifier(early_stopping_rounds=5, enable_categorical=True, n_jobs=1)
    classifier.fit(frame[:400], y[:400], eval_set=[(frame[400:], y[400:])], verbose=False)
    model = imported(classifier.get_booster())
    assert (
        model.ensemble.n_rounds
        == classifier.best_iteration + 1
        < classifier.get_booster().num_boosted_rounds()
    )
    assert_close(outputs(model, frame), classifier.predict_proba(frame)[:, 1])
    assert "stopped early" in model.report["warnings"][0]


@pytest.mark.parametrize(
    ("target", "params", "cause"),
    [
        ("real", {"booster": "gblinear", "verbosity": 0}, "gblinear"),
        ("binary", {"objective": "binary:hinge"}, "binary:hinge"),
        ("real", {"objective": "reg:quantileerror", "quantile_alpha": [0.1, 0.9]}, "several targets"),
        (
            "classes",
            {"objective": "multi:softprob", "num_class": 3, "multi_strategy": "multi_output_tree"},
            "vector",
        ),
    ],
)
def test_what_cannot_be_reproduced_is_refused(frame, targets, target, params, cause):
    with pytest.raises(InvalidModel, match=f"cannot reproduce.*{cause}"):
        imported(train(frame[["age"]], targets[target], **params))


def test_categories_that_xgboost_saves_wrongly_are_refused(frame, targets):
    X = frame.assign(plan=frame["plan"].cat.rename_categories(["café au lait", "tea", "water"]))
    with pytest.raises(InvalidModel, match=r"'plan'.*not ASCII"):
        imported(train(X, targets["real"]))


# The pinned XGBoost stands in for other releases below: its file is rewritten as they would have saved it.
# `make test-releases` has those releases save the files themselves.


def saved_as(booster, release):
    """The file as JSON, and the part of it that holds the trees."""
    file = json.loads(booster.save_raw("json")) | {"version": release}
    inner = file["learner"]["gradient_booster"]
    model = inner.get("gbtree", inner)["model"]
    if release < [1, 6]:
        del model["iteration_indptr"], model["gbtree_model_param"]["num_parallel_tree"]
    return file, model


def read(file):
    return import_model(json.dumps(file).encode(), "xgboost")


def test_dart_weights_inside_the_model(frame, targets):
    booster = train(frame, targets["real"], booster="dart", rate_drop=0.5)
    file, model = saved_as(booster, [3, 4, 0])
    model["weight_drop"] = file["learner"]["gradient_booster"]["weight_drop"]
    file["learner"]["gradient_booster"] = {"name": "gbtree", "model": model}
    assert_close(outputs(read(file), frame), booster.predict(matrix(frame)))


@pytest.mark.parametrize(
    ("release", "key", "dtype"), [([3, 4, 0], "values", np.int8), ([3, 5, 0], "utf8_bytes", np.uint8)]
)
def test_category_names_in_utf8(frame, targets, release, key, dtype):
    booster = train(frame, targets["real"])
    file, model = saved_as(booster, release)
    names = ["café", "東京", "🙂"]
    model["cats"]["enc"][3] = {
        "offsets": [0, 5, 11, 15],
        key: np.frombuffer("".join(names).encode(), dtype).tolist(),
    }
    X = frame.assign(plan=frame["plan"].cat.rename_categories(names))
    assert_close(outputs(read(file), X), booster.predict(matrix(frame)))


@pytest.mark.parametrize(
    ("target", "attributes", "rounds"),
    [
        ("real", {}, 8),
        ("real", {"best_iteration": "7", "best_ntree_limit": "24"}, 8),
        ("real", {"best_iteration": "2", "best_ntree_limit": "9"}, 3),
        ("real", {"best_iteration": "2", "scikit_learn": '{"num_parallel_tree": 3}'}, 3),
        ("classes", {"best_iteration": "2"}, 3),
    ],
)
def test_a_forest_that_does_not_save_its_width(frame, targets, target, attributes, rounds):
    params = {"objective": "multi:softprob", "num_class": 3} if target == "classes" else {}
    booster = train(frame, targets[target], num_parallel_tree=3, subsample=0.7, **params)
    file, _ = saved_as(booster, [1, 5, 2])
    file["learner"]["attributes"] = attributes
    assert_close(outputs(read(file), frame), booster.predict(matrix(frame), iteration_range=(0, rounds)))


def test_an_old_best_iteration_is_refused_only_if_it_could_be_a_forests(frame, targets):
    file, _ = saved_as(train(frame, targets["real"]), [1, 2, 1])
    file["learner"]["attributes"] = {"best_iteration": "4"}
    assert read(file).ensemble.n_rounds == 5
    file["learner"]["attributes"] = {"best_iteration": "3"}
    with pytest.raises(InvalidModel, match="num_parallel_tree"):
        read(file)


@pytest.mark.parametrize(("release", "start"), [([1, 2, 1], 0), ([1, 3, 0], 0), ([1, 3, 1], 0.5)])
def test_logitraws_base_score_was_once_a_probability(frame, targets, release, start):
    booster = train(frame, targets["binary"], objective="binary:logitraw", base_score=0.5)
    file, _ = saved_as(booster, release)
    assert_close(outputs(read(file), frame), booster.predict(matrix(frame)) - 0.5 + start)


@pytest.mark.parametrize(("marker", "types"), [(0, "qqqqq"), (-999.0, "qcqqq")])
def test_an_old_estimators_labels_and_missing_value(frame, targets, marker, types):
    X = frame.assign(town=frame["town"].cat.codes.replace(-1, marker)).astype(float).fillna(marker)
    data = matrix(X.to_numpy(), targets["binary"], missing=marker, feature_types=list(types))
    booster = xgboost.train({"nthread": 1, "objective": "binary:logistic"}, data, 8)
    booster.feature_names = list(X)
    booster.set_attr(scikit_learn=json.dumps({"missing": marker, "classes_": ["no", "yes"]}))
    model = imported(booster)
    assert model.classes == ("no", "yes")
    assert_close(outputs(model, X), booster.predict(data, validate_features=False))
    assert_onnx_agrees(model, X)


@pytest.mark.parametrize(
    "neighbour",
    [
        "version",
        "attributes",
        "base_score",
        "weight_drop",
        "tree_info",
        "num_trees",
        "sorted_idx",
        "offsets",
        "parents",
        "num_nodes",
        "reg_loss_param",
    ],
)
def test_an_unknown_field_is_refused_by_name(frame, targets, neighbour):
    text = train(frame, targets["real"], booster="dart").save_raw("json").decode()
    before, key, after = text.rpartition(f'"{neighbour}":')
    with pytest.raises(InvalidModel, match="unknown field 'leaf_scale'"):
        import_model(f'{before}"leaf_scale":2,{key}{after}'.encode(), "xgboost")


def test_the_binary_format_is_named_as_the_cause(frame, targets):
    with pytest.raises(InvalidModel, match=r"model\.json"):
        import_model(bytes(train(frame, targets["real"]).save_raw("ubj")), "xgboost")
