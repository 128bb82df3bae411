import pytest

from boostd.core.params import Params
from boostd.core.training.presets import preset_of
from boostd.errors import InvalidParams


def test_every_spelling_means_the_same():
    given = {"nEstimators": 5.0, "numLeaves": 8, "gamma": 1, "max_depth": None, "subsample": None}
    assert Params.parse(given).given() == {
        "n_estimators": 5,
        "max_leaves": 8,
        "min_split_gain": 1,
        "max_depth": None,
    }


@pytest.mark.parametrize(
    ("name", "text", "value"),
    [
        ("learning_rate", ".5", 0.5),
        ("max_depth", "null", None),
        ("max_features", "1", 1),
        ("max_features", "1.0", 1.0),
        ("max_features", "sqrt", "sqrt"),
        ("monotone_constraints", "1,0,-1", [1, 0, -1]),
        ("monotone_constraints", "1", [1]),
        ("monotone_constraints", "age:1,a:b:-1", {"age": 1, "a:b": -1}),
        ("monotone_constraints", '{"age": 1}', {"age": 1}),
    ],
)
def test_values_from_a_query_string(name, text, value):
    assert repr(Params.parse({name: text}, text=True).given()) == repr({name: value})


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"learnig_rate": 1}, "Did you mean 'learning_rate'"),
        ({"min_child_samples": 1}, "Did you mean 'min_samples_leaf'"),
        ({"x" * 9999: 1}, "There are: preset, loss"),
        ({"num_leaves": 4, "maxLeaves": 4}, "the same parameter"),
        ({"nEstimators": 0}, "'nEstimators' cannot be 0: it should be greater than or equal to 1"),
        ({"n_estimators": 2.5}, "integer"),
        ({"n_estimators": True}, "integer"),
        ({"learning_rate": float("nan")}, "learning_rate"),
        ({"loss": "mse"}, "'squared_error'"),
        ({"max_features": 1.5}, "a count, a fraction"),
        ({"monotone_constraints": [2]}, "1, -1 and 0"),
    ],
)
def test_a_bad_parameter_is_named(given, message):
    with pytest.raises(InvalidParams, match=message) as caught:
        Params.parse(given)
    assert len(caught.value.detail) < 500


def test_a_request_that_tunes_nothing_is_auto():
    assert (
        preset_of(Params.parse({"loss": "huber", "quantile": 0.8, "random_state": 1, "time_budget": 5}))
        == "auto"
    )
    assert preset_of(Params.parse({"max_depth": None})) == "classic"
