import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from boostd.core.ensemble import LEAF, NUMERIC, Ensemble
from boostd.core.features.encoding import level_keys
from boostd.core.prediction.predictor import Predictor
from boostd.errors import InvalidModel
from tests.core.handmade import cut, random_ensemble, random_rows


def naive_raw(model, X):
    outputs = [X]
    for encoding in model.derived:
        rows = {key: row for row, key in enumerate(encoding.keys)}
        outputs.append(encoding.values[[rows.get(key, -1) for key in level_keys(X, encoding.columns)]])
    raw = np.tile(model.base, (len(X), 1))
    for row, features in zip(raw, np.hstack(outputs), strict=True):
        for root, output in zip(model.tree_starts, model.tree_outputs, strict=False):
            node = model.nodes[root]
            while node["feature"] != LEAF:
                node = model.nodes[
                    root + node["left"] + (not goes_left(model, node, features[node["feature"]]))
                ]
            row[output] += node["value"]
    return raw


def goes_left(model, node, x):
    if np.isnan(x):
        return node["missing_left"]
    if node["subset"] == NUMERIC:
        return x <= node["value"]
    words = model.subset_words[slice(*model.subset_starts[node["subset"] : node["subset"] + 2])]
    bits = np.unpackbits(words.view(np.uint8), bitorder="little")
    return bits[int(x)] if 0 <= x < len(bits) else node["unseen_left"]


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.integers(0, 9999), st.sampled_from([1, 3]), st.sampled_from([1, 20]))
def test_any_ensemble_predicts_as_a_naive_walk(seed, n_outputs, n_rounds):
    random = np.random.default_rng(seed)
    model, X = random_ensemble(random, "log_loss", n_outputs, n_rounds), random_rows(random, 30)
    expected, predictor = naive_raw(model, X), Predictor(model)
    assert (predictor.raw(X) == expected).all()
    assert (predictor.raw(X[:5]) == expected[:5]).all()


@pytest.mark.parametrize(("max_splits", "n_leaves"), [(80, 32), (400, 256), (4000, 2048), (9000, 4096)])
def test_large_trees_predict_as_a_naive_walk(max_splits, n_leaves):
    random = np.random.default_rng(1)
    model, X = random_ensemble(random, max_splits=max_splits), random_rows(random, 600)
    assert np.diff(model.tree_starts).max() > 2 * n_leaves
    assert (Predictor(model).raw(X, threads=2) == naive_raw(model, X)).all()


@pytest.mark.parametrize(
    ("classes", "params"), [(0, {}), (3, {}), (0, {"max_depth": 10, "min_child_weight": 0})]
)
def test_a_row_predicts_the_same_alone_and_in_any_batch(train, mixed, preset, classes, params):
    model = train(**mixed(1500, classes), preset=preset, n_estimators=60, **params).model
    X = mixed(1300, seed=1)["X"]
    X[::7, 6:], X[::11, 0], X[::13, 1] = -1, np.inf, -np.inf
    splits = model.nodes[(model.nodes["feature"] == 2)]
    X[:40, 2] = splits["value"][:40]
    predictor = Predictor(model)
    alone = np.vstack([predictor.raw(row[None]) for row in X])
    assert (alone[:50] == naive_raw(model, X[:50])).all()
    for batch in (X, np.asfortranarray(X), np.repeat(X, 2, axis=1)[:, ::2]):
        assert (predictor.raw(batch) == alone).all()
    assert (predictor.raw(X, threads=3) == alone).all()
    assert (predictor.raw(X[500:513]) == alone[500:513]).all()


@pytest.mark.parametrize("arrange", [np.asfortranarray, lambda X: np.repeat(X, 2, axis=1)[:, ::2]])
def test_rows_predict_the_same_however_they_lie_in_memory(arrange):
    random = np.random.default_rng(2)
    predictor, X = Predictor(random_ensemble(random)), random_rows(random, 4099)
    assert (predictor.raw(arrange(X), threads=3) == predictor.raw(X)).all()
    assert (predictor.raw(arrange(X)[7:9]) == predictor.raw(X[7:9])).all()


def test_a_feature_with_more_thresholds_than_a_byte_holds(train):
    x = np.random.default_rng(0).normal(size=3000)
    fitted = train(x, np.sin(40 * x), n_estimators=100, max_depth=6)
    assert len(np.unique(fitted.model.nodes["value"][fitted.model.nodes["feature"] == 0])) > 600
    assert ((fitted(x) - np.sin(40 * x)) ** 2).mean() == pytest.approx(fitted.fit.train_loss[-1], rel=1e-12)


@pytest.mark.parametrize("n_rows", [0, 3, 700])
def test_each_stage_is_the_model_cut_at_that_round(train, mixed, n_rows):
    data = mixed(700, 3)
    model, X = train(**data, n_estimators=6).model, data["X"][:n_rows]
    stages = [raw.copy() for raw in Predictor(model).staged_raw(X)]
    assert np.array_equal(stages, [Predictor(cut(model, m)).raw(X) for m in range(1, 7)])


def test_rows_of_the_wrong_width_never_reach_a_kernel():
    with pytest.raises(ValueError, match="5 columns"):
        Predictor(random_ensemble(np.random.default_rng(0))).raw(np.zeros((1, 4)))


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("left", 0),
        ("left", 999),
        ("feature", 99),
        ("feature", -2),
        ("subset", 8),
        ("value", np.nan),
        ("cover", -1),
    ],
)
def test_a_damaged_node_is_refused(field, value):
    arrays = random_ensemble(np.random.default_rng(0)).to_arrays()
    Ensemble.from_arrays(arrays)
    arrays["nodes"][field][np.argmax(arrays["nodes"]["feature"] != LEAF)] = value
    with pytest.raises(InvalidModel, match="damaged"):
        Ensemble.from_arrays(arrays)
