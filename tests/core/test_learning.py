"""Inputs on which boosting libraries are known to go wrong, with the right answers."""

import numpy as np
import pytest

from boostd.errors import InvalidData

STEP = np.repeat([0.0, 10.0], 30)
GROUPS = np.repeat([0.0, 1.0], 30)
RARE = np.repeat([0.0, 1.0], [4980, 20])


def near(values, tolerance=0.1):
    return pytest.approx(values, abs=tolerance)


def test_three_points_by_hand(train):
    fitted = train([1, 2, 3], [10, 20, 30], learning_rate=0.5, max_depth=1, n_estimators=2)
    assert fitted.fit.train_loss == near([66.667, 29.167, 8.073], 1e-3)
    assert fitted([1, 2, 3]).tolist() == [13.125, 20.625, 26.25]


@pytest.mark.parametrize("params", [{}, {"n_estimators": 100, "learning_rate": 0.1, "max_depth": 3}])
def test_four_rows(train, params):
    fitted = train([[0, 0], [1, 1], [1, 0], [0, 1]], [0, 1, 1, 0], 2, **params)
    assert fitted.labels([[0.9, 0.8], [0.1, 0.2]]) == [1, 0]


def test_eight_rows_without_parameters(train):
    assert train(range(8), [0] * 4 + [10] * 4)(range(8)) == near([0] * 4 + [10] * 4)


def test_xor(closely):
    X = [[0, 0], [0, 1], [1, 0], [1, 1]]
    assert closely(X, [0, 1, 1, 0], 2, max_depth=2).labels(X) == [0, 1, 1, 0]


@pytest.mark.parametrize(
    "values",
    [
        (20270103, 20270104),
        (1e-9, 2e-9),
        (-1e308, 1e308),
        (1e308, 1.5e308),
        (1, np.nextafter(1, 2)),
        (0, 5e-324),
        (-np.inf, np.inf),
    ],
)
def test_any_two_values_are_told_apart(closely, values):
    x = np.repeat(np.array(values, float), 30)
    fitted = closely(x, STEP)
    assert fitted(values) == near([0, 10])
    assert fitted(x) == near(STEP)


@pytest.mark.parametrize(("shift", "scale"), [(1.8e9, 1), (0, 1e-9), (0, 1e-100), (0, 1e100)])
def test_a_shifted_or_scaled_target_gives_the_same_model(closely, shift, scale):
    fitted = closely(GROUPS, STEP * scale + shift)
    assert (fitted([0, 1]) - shift) / scale == near(closely(GROUPS, STEP)([0, 1]), 1e-5)
    assert fitted.model.importances().tolist() == [1]


def test_a_value_seen_once_has_its_own_bin(closely):
    x = np.repeat([0, 1, 2], [30, 1, 30])
    assert closely(x, 10.0 * (x == 1))([0, 1, 2]) == near([0, 10, 0])


@pytest.mark.parametrize(
    ("sizes", "weights", "expected"), [((40, 20), (1, 1), 0), ((20, 40), (1, 1), 10), ((40, 20), (1, 5), 10)]
)
def test_a_first_missing_value_takes_the_heavier_side(closely, sizes, weights, expected):
    x = np.repeat([0, 1], sizes)
    assert closely(x, 10 * x, weight=np.repeat(weights, sizes))([np.nan]) == near([expected])


@pytest.mark.parametrize("like", [0, 10, 20])
def test_missing_values_learn_their_side(closely, like):
    x, y = np.repeat([0, 1, np.nan], 20), np.repeat([0, 10, like], 20)
    assert closely(x, y)([-np.inf, 0, 1, np.inf, np.nan]) == near([0, 0, 10, 10, like])


def test_empty_and_constant_columns_are_never_split_on(closely):
    X = np.column_stack([np.full(60, np.nan), GROUPS, np.ones(60)])
    fitted = closely(X, STEP)
    assert fitted.model.importances().tolist() == [0, 1, 0]
    assert fitted(X) == near(STEP)


def test_nothing_to_split_on_gives_the_mean_and_says_so(closely):
    fitted = closely(np.ones(60), STEP)
    assert fitted([1, 2]) == near([5, 5], 1e-9)
    assert "No tree found a split" in fitted.fit.warnings[0]


def test_infinity_is_an_ordered_extreme(closely):
    x = np.repeat([-np.inf, 0, 1, np.inf, np.nan], 12)
    y = np.repeat([0, 2, 4, 10, 7], 12)
    assert closely(x, y)(x) == near(y)


def test_a_step_that_overshoots_is_cut_back(closely):
    y = np.repeat([0, 1], [4990, 10])
    fitted = closely(RARE, y, 2)
    assert fitted([1])[0, 1] == near(0.5, 0.01)
    assert (np.diff(fitted.fit.train_loss) <= 1e-15).all()


def test_poisson_does_not_blow_up(closely):
    assert closely(RARE, 100 * RARE, loss="poisson")([0, 1]) == near([0, 100], 1)


@pytest.mark.parametrize("loss", ["squared_error", "absolute_error", "huber", "poisson"])
def test_a_rate_above_two_does_not_diverge(train, loss):
    assert train(GROUPS, STEP, loss=loss, learning_rate=5.0)([0, 1]) == near([0, 10])


@pytest.mark.parametrize("level", [0.1, 0.9])
def test_quantiles_leave_the_start(closely, level):
    assert closely(GROUPS, STEP, loss="quantile", quantile=level)([0, 1]) == near([0, 10])


@pytest.mark.parametrize("loss", ["absolute_error", "huber"])
@pytest.mark.parametrize("value", [10, -10])
@pytest.mark.parametrize("sizes", [(70, 30), (95, 5)])
def test_robust_losses_leave_the_start(closely, loss, value, sizes):
    x = np.repeat([0, 1], sizes)
    assert closely(x, value * x, loss=loss)([0, 1]) == near([0, value])


@pytest.mark.parametrize("scale", [2.0**-10, 2.0**10])
def test_hubers_threshold_follows_the_scale(closely, scale):
    """On skewed noise, a fixed threshold gives the mean of small targets and the median of large ones."""
    y = STEP + np.tile(np.linspace(0, 1.5, 30) ** 4, 2)
    expected = closely(GROUPS, y, loss="huber")([0, 1])
    assert closely(GROUPS, y * scale, loss="huber")([0, 1]) / scale == near(expected, 1e-6)
    assert np.median(y[:30]) + 0.1 < expected[0] < y[:30].mean()


@pytest.mark.parametrize(
    "loss", ["squared_error", "absolute_error", "quantile", "huber", "poisson", "log_loss", "exponential"]
)
def test_monotone_constraints_hold(train, preset, loss):
    random = np.random.default_rng(0)
    X = random.uniform(-2, 2, (500, 3))
    y = np.exp((X[:, 0] + 2 * np.sin(4 * X[:, 0]) - X[:, 1] * (1 + X[:, 2]) + random.normal(size=500)) / 4)
    X[::17, 0] = np.nan
    classes = 2 if loss in ("log_loss", "exponential") else 0
    fitted = train(
        X,
        y > 1 if classes else y,
        classes,
        preset=preset,
        loss=loss,
        n_estimators=40,
        monotone_constraints=[1, -1, 0],
    )
    for column, direction in enumerate([1, -1]):
        grid = np.repeat(X[:60], 80, axis=0)
        grid[:, column] = np.tile(np.linspace(-2.5, 2.5, 80), 60)
        rises = direction * np.diff(fitted.raw(grid).reshape(60, 80))
        assert rises.min() >= -1e-12
        assert rises.sum(axis=1).mean() > 0.2


def test_only_the_ratios_of_weights_matter(train, preset, mixed):
    data, weight = mixed(300), np.random.default_rng(0).uniform(0.5, 2, 300)

    def predictions(weight):
        return train(**data, weight=weight, preset=preset, n_estimators=20)(data["X"])

    assert (predictions(np.full(300, 1e-6)) == predictions(None)).all()
    assert (predictions(weight * 2.0**-40) == predictions(weight)).all()
    assert (predictions(weight) != predictions(None)).any()


def test_a_weight_counts_as_so_many_rows(train):
    random = np.random.default_rng(0)
    X, y, weight = random.normal(size=(80, 3)), random.normal(size=80), random.integers(1, 4, 80)
    repeated = train(np.repeat(X, weight, axis=0), np.repeat(y, weight), preset="classic", n_estimators=10)
    assert train(X, y, weight=weight, preset="classic", n_estimators=10)(X) == near(repeated(X), 1e-9)


def test_a_lone_class_stays_in_training(closely):
    y = np.repeat([0, 1, 2], [30, 29, 1])
    for seed in range(5):
        fitted = closely(y, y, 3, n_iter_no_change=5, validation_fraction=0.5, random_state=seed)
        assert fitted.labels([0, 1, 2]) == [0, 1, 2]
        assert np.sum(fitted.validation["confusion_matrix"], axis=1).tolist() in (
            [15, 15, 0],
            [16, 14, 0],
        )


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_early_stopping_serves_the_best_round(train, preset, mixed, classes):
    data, held = mixed(300, classes), mixed(300, classes, seed=1)
    common = {
        "preset": preset,
        "validation": (held["X"], held["y"]),
        "learning_rate": 0.5,
        "n_estimators": 150,
    }
    curve = train(**data, **common).fit.validation_loss
    stopped = train(**data, **common, n_iter_no_change=60)
    best = int(np.argmin(curve))
    assert len(curve) == 151
    assert 1 < best == stopped.model.n_rounds < 90
    assert stopped.fit.validation_loss == curve[: best + 1]
    assert len(stopped.fit.train_loss) == best + 1
    assert stopped.validation["loss"] == pytest.approx(curve[best], rel=1e-12)


def test_the_time_budget_ends_a_fit(train, preset, mixed):
    fitted = train(**mixed(300), preset=preset, time_budget=1e-9)
    assert fitted.model.n_rounds == 1
    assert "time budget" in fitted.fit.warnings[0]


@pytest.mark.parametrize(
    ("loss", "value", "cause"),
    [("poisson", -1, "0 or more"), ("huber", np.inf, "finite"), ("squared_error", 1e200, "within")],
)
def test_a_loss_refuses_targets_it_cannot_take(train, loss, value, cause):
    with pytest.raises(InvalidData, match=f"{cause}.* row 3"):
        train([0, 1, 2], [0, 1, value], loss=loss)
