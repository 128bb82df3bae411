"""A refit keeps the meaning of the fit that it replaces."""

import numpy as np
import pytest

from boostd.errors import InvalidData
from boostd.modeling.answers import predict
from boostd.modeling.recipe import Recipe
from boostd.modeling.training import fit_model
from tests.tables.helpers import as_csv, as_json

RANDOM = np.random.default_rng(0)
A, B = RANDOM.normal(size=(2, 60)).round(3)
TABLE = {"a": A.tolist(), "b": B.tolist(), "leak": (2 * A).tolist(), "y": (2 * A).tolist()}
QUICK = {"n_estimators": 5}


def fit(previous=None, X=TABLE, **request):
    """The recipe goes through JSON, as it does between two jobs."""
    recipe = getattr(previous, "recipe", previous)
    return fit_model(as_json(X=X, **request), recipe and Recipe.model_validate_json(recipe.model_dump_json()))


def without(name, table=TABLE):
    return {key: cells for key, cells in table.items() if key != name}


@pytest.mark.parametrize(
    ("text", "options", "row", "expected"),
    [
        ("rent;y\n" + "".join(f"{k}.500;{k}\n" for k in range(1, 30)), "decimal=comma", 20500, 20),
        (
            "day,y\n" + "".join(f"0{k}/02/2024,{k}\n" for k in range(1, 10)),
            "date_order=dmy",
            "2024-02-07",
            7,
        ),
        ("x y\n" + "".join(f"{k} {k}\n" for k in range(30)), "separator=space", 20, 20),
    ],
)
def test_reading_options_are_inherited_even_across_another_format(text, options, row, expected):
    first = fit_model(as_csv(text, f"target=y&task=regression&preset=classic&{options}"))
    name = first.schema.names[0]
    between = fit(first, X={name: [row] * 4, "y": [1.5, 2, 3, 4]})
    model = fit_model(as_csv(text), between.recipe)
    assert predict(model, as_json(X={name: row}))["predictions"] == pytest.approx([expected], abs=0.1)


def test_columns_given_by_position_are_inherited_by_name():
    first = fit(target=-1, drop=[2], params=QUICK | {"monotone_constraints": [1, 0]})
    model = fit(first, X={"new": B.tolist()} | TABLE | {"last": B.tolist()})
    assert (model.describe()["target"], model.schema.names) == ("y", ["new", "a", "b", "last"])
    assert model.report["params"]["monotone_constraints"] == {"a": 1}
    assert not any("parameters" in warning for warning in model.report["warnings"])


def test_rows_without_names_take_those_of_the_last_fit():
    model = fit(fit(target=-1, drop=[2], params=QUICK), X=np.array(list(TABLE.values())).T.tolist())
    assert (model.describe()["target"], model.schema.names) == ("y", ["a", "b"])


def test_a_dropped_column_stays_dropped_across_a_file_that_lacks_it():
    between = fit(fit(target="y", drop=["leak"], params=QUICK), X=without("leak"))
    assert fit(between).schema.names == ["a", "b"]
    assert fit(between, drop=[]).schema.names == ["a", "b", "leak"]


@pytest.mark.parametrize(("given", "left"), [(["b"], ["a"]), ([], ["a", "b"])])
def test_another_list_does_not_lift_the_rule_for_a_column_that_its_file_lacks(given, left):
    between = fit(fit(target="y", drop=["a", "leak"], params=QUICK), X=without("leak"), drop=given)
    assert fit(between).schema.names == left


def test_a_type_that_is_given_replaces_the_inherited_one():
    X = {"shop": [1, 2, 3] * 20, "y": TABLE["y"]}
    first = fit(X=X, target="y", categorical=["shop"], params=QUICK)
    assert fit(first, X).schema.features[0].type == "categorical"
    assert fit(first, X, numeric=["shop"]).schema.features[0].type == "numeric"


@pytest.mark.parametrize("change", [{"learning_rate": 0.5}, {"time_budget": 50.0}])
def test_a_parameter_replaces_that_parameter_alone(change):
    tuned = {"preset": "leafwise", "n_estimators": 7, "monotone_constraints": {"a": 1}}
    params = fit(fit(target="y", params=tuned), params=change).report["params"]
    assert params.items() >= (tuned | change).items()
    assert fit(fit(target="y"), params=change).report["params"]["preset"] == "auto"


def test_null_clears_one_parameter_and_an_empty_object_all():
    first = fit(target="y", params={"n_estimators": 7, "learning_rate": 0.5})
    params = fit(first, params={"learning_rate": None}).report["params"]
    assert (params["n_estimators"], params["learning_rate"]) == (7, 0.1)
    assert fit(first, params={}).report["params"]["preset"] == "auto"


def test_a_new_loss_leaves_the_old_one_s_quantile_behind():
    first = fit(target="y", params=QUICK | {"loss": "quantile", "quantile": 0.2})
    assert "quantile" not in fit(first, params={"loss": "squared_error"}).report["params"]


def test_a_refit_can_start_afresh():
    first = fit(target="y", drop=["leak"], params=QUICK)
    model = fit(first, target="b", inherit=False)
    assert (model.schema.names, model.report["params"]["preset"]) == (["a", "leak", "y"], "auto")
    assert "The refit changed the target from 'y' to 'b'." in model.report["warnings"]


def test_a_recipe_of_format_1_follows_its_target_and_never_drops_another_column():
    stored = {
        "task": "regression",
        "params": QUICK,
        "target": -1,
        "weight": None,
        "drop": ["2"],
        "categorical": [],
    }
    stored |= {"target_name": "y", "target_position": 3, "features": {"a": "numeric", "b": "numeric"}}
    old = Recipe.model_validate(stored)
    model = fit(old, X=TABLE | {"last": B.tolist()})
    assert (model.describe()["target"], model.schema.names) == ("y", ["a", "b", "last"])
    with pytest.raises(InvalidData, match="position 2, where 'b' stands now"):
        fit(old, X={"first": B.tolist()} | TABLE)
