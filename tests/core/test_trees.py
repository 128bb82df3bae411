"""The grower against a naive search, and what every fit must keep to."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from boostd.core.ensemble import LEAF
from boostd.core.losses import LOSSES
from boostd.core.params import Params
from boostd.core.trees import workspace
from boostd.errors import InvalidParams


def trees(model):
    return np.split(model.nodes, model.tree_starts[1:-1])


def depths(tree):
    depth = np.zeros(len(tree), int)
    for index in np.flatnonzero(tree["feature"] != LEAF):
        depth[tree["left"][index] : tree["left"][index] + 2] = depth[index] + 1
    return depth


def naive_tree(X, y, max_leaves, min_leaf, l2):
    """Best-first, with every threshold and either side for missing values. Returns each row's value."""

    def score(rows):
        return y[rows].sum() ** 2 / (len(rows) + l2)

    def best_split(rows):
        options = [(-np.inf, None, None)]
        for x in X[rows].T:
            for value in np.unique(x):
                for left in (x <= value, ~(x > value)):
                    if min_leaf <= left.sum() <= len(rows) - min_leaf:
                        options.append(
                            (score(rows[left]) + score(rows[~left]) - score(rows), rows[left], rows[~left])
                        )
        return max(options, key=lambda option: option[0])

    leaves = [(np.arange(len(y)), best_split(np.arange(len(y))))]
    while len(leaves) < max_leaves and max(split[0] for _, split in leaves) > 0:
        _, (_, *children) = leaves.pop(int(np.argmax([split[0] for _, split in leaves])))
        leaves += [(rows, best_split(rows)) for rows in children]
    values = np.zeros(len(y))
    for rows, _ in leaves:
        values[rows] = y[rows].sum() / (len(rows) + l2)
    return values


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    st.integers(0, 999),
    st.sampled_from(["dense", "sparse", "presorted"]),
    st.integers(2, 9),
    st.integers(1, 30),
    st.sampled_from([0.0, 5.0]),
)
def test_a_tree_is_the_one_that_a_naive_search_finds(train, seed, form, max_leaves, min_leaf, l2):
    random = np.random.default_rng(seed)
    X = random.integers(-9, 9, (320, 36 if form == "sparse" else 3)).astype(float)
    X[random.random(X.shape) < 0.1] = np.nan
    if form == "sparse":
        X[:, 1:][random.random((320, 35)) < 0.88] = 0
    if form == "presorted":
        X[:, 0] = random.normal(size=320)
    y = random.normal(size=320) + np.nan_to_num(X[:, 1], nan=5) / 4
    fitted = train(
        X,
        y,
        preset="leafwise",
        n_estimators=1,
        learning_rate=1.0,
        max_bins=1000,
        max_leaves=max_leaves,
        min_samples_leaf=min_leaf,
        reg_lambda=l2,
    )
    np.testing.assert_allclose(
        fitted(X) - y.mean(), naive_tree(X, y - y.mean(), max_leaves, min_leaf, l2), atol=1e-9
    )


@pytest.mark.parametrize("l2", [0.0, 0.3, 1e4])
def test_the_best_of_many_close_rivals_is_never_ruled_out(train, l2):
    random = np.random.default_rng(0)
    x = random.normal(size=200)
    X, y = x[:, None] + random.normal(size=(200, 12)) / 50, np.sin(2 * x) + random.normal(size=200) / 9
    X[::9] = np.nan
    params = {
        "n_estimators": 1,
        "learning_rate": 1.0,
        "max_leaves": 5,
        "min_samples_leaf": 5,
        "reg_lambda": l2,
    }
    fitted = train(X, y, preset="leafwise", **params)
    np.testing.assert_allclose(fitted(X) - y.mean(), naive_tree(X, y - y.mean(), 5, 5, l2), atol=1e-9)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("n_before", [255, 256])
def test_low_precision_finds_the_same_tree_even_when_a_run_fills_its_word(train, sign, n_before):
    random = np.random.default_rng(0)
    X = random.integers(0, 6, (1792 * 6, 9)).astype(float)
    X[:, 0] = np.arange(len(X)) >= len(X) // 2
    X[:, 2] = np.where(np.arange(len(X)) < 2 * 1792, np.arange(len(X)) % 50, 0)
    X[1792 - n_before : 2 * 1792, 2] = 50  # Some rows of one run, and all of the next.
    y = sign * np.where(X[:, 0], 0.98, -0.98) + (X[:, 1] * X[:, 8] + X[:, 2] + random.random(len(X))) / 4000
    fitted = train(X, y, preset="leafwise", n_estimators=1, learning_rate=1.0, max_leaves=6)
    np.testing.assert_allclose(fitted(X) - y.mean(), naive_tree(X, y - y.mean(), 6, 20, 0.0), atol=1e-9)


def test_a_gradient_just_under_a_power_of_two_keeps_its_sign(train):
    x = np.arange(12_000) % 2
    y = np.where(x, 1, -1) * (1 - 1e-9)
    X = np.column_stack([x, np.random.default_rng(0).integers(0, 2, len(x)) * x])
    fitted = train(X, y, preset="leafwise", n_estimators=1, learning_rate=1.0, max_leaves=2)
    assert fitted(X) == pytest.approx(y)


@pytest.mark.parametrize(("n_small", "offset"), [(10, 0), (200, 0), (200, 3e5)])
def test_small_differences_are_learnt_beside_far_larger_ones(train, n_small, offset):
    X = np.random.default_rng(0).integers(0, 2, (20_000, 3)).astype(float)
    X[:, 1] = np.concatenate([np.zeros(n_small), np.resize([1, -1], len(X) - n_small)])
    y = np.where(X[:, 1], 1e8 * X[:, 1], offset + X[:, 2])
    fitted = train(X, y, preset="classic", n_estimators=1, learning_rate=1.0)
    np.testing.assert_allclose(fitted(X[:n_small]), y[:n_small], rtol=0, atol=1e-6)


def test_a_direct_split_finds_the_best_set_of_levels(train):
    x = np.repeat([0, 1, 2, 3, 4, 5, np.nan], 20)
    y = np.repeat([0, 9, 0, 9, 9, 0, 9], 20)
    fitted = train(x, y, levels=[6], n_estimators=1, max_depth=1, learning_rate=1.0)
    assert fitted(x) == pytest.approx(y)
    assert fitted([-1]) == pytest.approx([9])  # An unseen level joins the heavier side.


def test_leafwise_prefers_a_threshold_to_a_set_of_levels_that_gains_hardly_more(train):
    level = np.repeat([0.0, 1.0], 20)
    number = np.where(np.arange(40) == 0, 1, level)  # It gains nine tenths of what the levels do.
    X, stump = np.column_stack([level, number]), {"levels": [2, 0], "n_estimators": 1, "max_leaves": 2}
    roots = [train(X, level, preset=preset, **stump).model.nodes[0] for preset in ("classic", "leafwise")]
    assert [root["feature"] for root in roots] == [0, 1]
    alone = train(level, level, levels=[2], preset="leafwise", n_estimators=1, learning_rate=1.0)
    assert alone(level) == pytest.approx(level)  # The penalty is not in the leaves.


def test_symmetric_trees_have_one_split_a_level(train, mixed):
    for tree in trees(
        train(**mixed(3000), preset="symmetric", n_estimators=20, max_depth=5, reg_lambda=0).model
    ):
        splits = tree[tree["feature"] != LEAF]
        assert len(splits) > 10
        assert len(np.unique(splits[["feature", "value", "subset", "missing_left"]])) <= 5


def test_level_by_level_fills_a_level_before_the_next(train, mixed):
    for tree in trees(
        train(**mixed(3000), preset="depthwise", n_estimators=1, max_leaves=6, min_child_weight=300).model
    ):
        assert sorted(depths(tree)[tree["feature"] == LEAF]) == [2, 2, 3, 3, 3, 3]


def test_limits_on_a_tree_are_kept(train, preset, mixed):
    limits = {"max_depth": 4, "min_samples_leaf": 15, "min_samples_split": 70, "subsample": 0.5}
    fitted = train(**mixed(1000), preset=preset, n_estimators=10, **limits)
    assert max(depths(tree).max() for tree in trees(fitted.model)) == 4
    for tree in trees(fitted.model):
        assert tree["cover"][0] == 500
        assert tree["cover"].min() >= 15
        assert tree["cover"][tree["feature"] != LEAF].min() >= 70


def test_max_leaves_alone_lifts_the_depth_limit(train, mixed):
    assert len(train(**mixed(1000), n_estimators=1, max_leaves=50).model.nodes) == 99
    assert len(train(**mixed(1000), n_estimators=1, max_leaves=50, max_depth=2).model.nodes) == 7


def test_without_a_depth_limit_a_tree_fits_every_row(train):
    random = np.random.default_rng(0)
    X, y = random.normal(size=(2000, 4)), random.normal(size=2000)
    for max_bins in (None, 255):
        assert train(X, y, n_estimators=1, max_depth=None, learning_rate=1.0, max_bins=max_bins)(
            X
        ) == pytest.approx(y)


def test_features_are_sampled_for_each_split(train):
    X = np.random.default_rng(0).normal(size=(300, 4))
    fitted = train(X, X[:, 0], n_estimators=200, learning_rate=0.001, max_features=1)
    roots = np.bincount([tree["feature"][0] for tree in trees(fitted.model)])
    assert roots.min() > 30
    assert any(len(set(tree["feature"])) > 3 for tree in trees(fitted.model))
    assert any("one feature" in warning for warning in fitted.fit.warnings)


def test_the_seed_decides_the_model(train, preset, mixed):
    models = [
        train(**mixed(300), preset=preset, n_estimators=5, subsample=0.5, random_state=seed).model
        for seed in (1, 1, 2)
    ]
    assert models[0].nodes.tobytes() == models[1].nodes.tobytes() != models[2].nodes.tobytes()


@pytest.mark.parametrize("lacking", ["HISTOGRAM_BYTES", "_SWEPT_LEAVES", "HISTOGRAM_BYTES _SWEPT_LEAVES"])
@pytest.mark.parametrize("n_rows", [2000, 30_000])
def test_forgetting_histograms_or_scattering_rows_changes_nothing(
    train, preset, mixed, monkeypatch, lacking, n_rows
):
    def nodes():
        params = {"n_estimators": 5, "max_bins": 255, "min_samples_leaf": 20, "subsample": 0.9}
        return train(**mixed(n_rows), preset=preset, threads=2, **params).model.nodes.tobytes()

    usual = nodes()
    for name in lacking.split():
        monkeypatch.setattr(workspace, name, 0)
    assert nodes() == usual


@pytest.mark.parametrize("zeros", [0, 150])
def test_a_wide_table_gives_one_model_whichever_histograms_are_kept(train, preset, monkeypatch, zeros):
    random = np.random.default_rng(0)
    X = random.normal(size=(1200, 300))
    X[:, :zeros] *= random.random((1200, zeros)) < 0.1
    y = X[:, ::30].sum(axis=1)

    def nodes(threads):
        return train(X, y, preset=preset, n_estimators=2, max_bins=255, threads=threads).model.nodes.tobytes()

    usual = nodes(1)
    assert nodes(3) == usual
    monkeypatch.setattr(workspace, "HISTOGRAM_BYTES", 0)
    assert nodes(2) == usual


@settings(max_examples=20, deadline=None, derandomize=True)
@given(
    st.sampled_from(["classic", "leafwise", "depthwise", "symmetric", "auto"]),
    st.sampled_from([(5000, 0), (9000, 2), (20_000, 3), (12_000, 7), (150_000, 0)]),
    st.sampled_from([1.0, 0.7]),
    st.integers(2, 5),
)
def test_threads_change_no_bit(train, mixed, preset, shape, share, threads):
    data = mixed(*shape)
    params = {"preset": preset, "n_estimators": 4, "subsample": share, "max_features": share}
    weight = np.random.default_rng(0).uniform(0.5, 2, shape[0]) if threads % 2 else None
    one, many = (train(**data, **params, weight=weight, threads=n).fit for n in (1, threads))
    assert one.ensemble.nodes.tobytes() == many.ensemble.nodes.tobytes()
    assert one.train_loss == many.train_loss


@pytest.mark.parametrize("threads", [2, 3, 6])
def test_classes_grown_side_by_side_change_no_bit(train, mixed, preset, threads):
    params = {"preset": preset, "n_estimators": 3, "subsample": 0.8, "max_features": 0.5, "learning_rate": 2}
    one, many = (train(**mixed(4000, 7), **params, threads=n).model for n in (1, threads))
    assert one.nodes.tobytes() == many.nodes.tobytes()


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize(
    ("loss", "classes"),
    [
        *(
            (name, 2 * (Params(loss=name).task == "classification"))
            for name in LOSSES
            if not LOSSES[name].compares_rows
        ),
        ("log_loss", 4),
    ],
)
def test_training_sees_the_predictions_that_the_model_serves(
    train, preset, mixed, loss, classes, is_weighted
):
    """Every preset, loss and kind of column, with rows outside the sample and values that it never met."""
    data, held = mixed(400, classes), mixed(200, classes, seed=1)
    data["X"][:, 0] = np.nan_to_num(data["X"][:, 0])
    held["X"][::9, 6:] = -1
    weight = np.random.default_rng(0).lognormal(size=400) if is_weighted else None
    fitted = train(
        **data,
        weight=weight,
        validation=(held["X"], held["y"]),
        preset=preset,
        loss=loss,
        n_estimators=30,
        subsample=0.8,
        learning_rate=0.1,
    )
    curve = fitted.fit.validation_loss
    assert fitted.loss.mean(held["y"], fitted.raw(held["X"])) == pytest.approx(curve[-1], rel=1e-12)
    assert min(curve) < 0.97 * curve[0]


@pytest.mark.parametrize(
    ("classes", "params", "cause"),
    [
        (3, {"loss": "exponential"}, "two classes"),
        (2, {"loss": "huber"}, "not for classification"),
        (0, {"loss": "log_loss"}, "not for regression"),
        (0, {"quantile": 0.3}, "does not apply to the loss"),
        (3, {"monotone_constraints": [1] + [0] * 7}, "no order"),
        (0, {"max_features": 9}, "only 8 features"),
        (0, {"preset": "symmetric", "max_leaves": 8}, "use `max_depth`"),
        (0, {"preset": "symmetric", "max_depth": None}, "at most 12"),
        (0, {"preset": "symmetric", "max_bins": 300}, "at most 255"),
        (0, {"tol": 0.1}, "n_iter_no_change"),
        (0, {"n_estimators": 100_000, "max_depth": None}, "past the limit"),
    ],
)
def test_a_parameter_that_does_not_apply_is_refused(train, mixed, classes, params, cause):
    with pytest.raises(InvalidParams, match=cause):
        train(**mixed(400, classes), **params)
