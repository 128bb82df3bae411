"""A new loss and a new column type are one class each, and need no other change."""

import math
import re
from dataclasses import dataclass

import numba
import numpy as np
import pandas as pd
import pytest

from boostd.core.losses import LOSSES, Loss
from boostd.core.losses.base import Targets, average_of, record
from boostd.core.losses.links import Log
from boostd.errors import InvalidData
from boostd.modeling.answers import explain, predict
from boostd.modeling.native import dump_model, load_model
from boostd.modeling.training import fit_model
from boostd.tables.columns import distinct
from boostd.tables.types import TYPES, Feature, Typed
from tests.interop.asking import assert_onnx_agrees
from tests.tables.helpers import as_json

RANDOM = np.random.default_rng(0)
SIZES, GREYS = RANDOM.uniform(0, 2, 200), RANDOM.integers(0, 256, 200)
PRICES = 100 * np.exp(SIZES + GREYS / 256)


@pytest.fixture(autouse=True, scope="module")
def toys():
    class SquaredLogError(Loss):
        name, link, targets = "squared_log_error", Log(), Targets(low=0, closed=False)

        def start(self, y, weight):
            return [average_of(np.log(y), weight)]

        @staticmethod
        @numba.njit
        def derive(batch, start, stop, parameter):
            total = 0.0
            for i in range(start, stop):
                error = batch.raw[0, i] - math.log(batch.y[i])
                total += record(batch, i, error * error / 2, error, 1.0)
            return total

    @dataclass(frozen=True)
    class Grey(Feature):
        """Shades such as #7f, as shares of the lightest one that the fit saw."""

        type, noun = "grey", "shade"
        lightest: int

        @staticmethod
        def reads(cell):
            return isinstance(cell, str) and bool(re.fullmatch("#[0-9a-f]{2}", cell))

        @classmethod
        def from_cells(cls, untyped):
            if not all(map(cls.reads, untyped.distinct.cells)):
                return None
            feature = cls(untyped.name, int(max(untyped.distinct.cells)[1:], 16))
            return Typed(feature, feature.read(untyped.column, untyped.table, untyped.warnings))

        def read(self, column, table, warnings):
            cells = distinct(column)
            return cells.spread([int(cell[1:], 16) / self.lightest for cell in cells.cells])

    yield
    del LOSSES[SquaredLogError.name], TYPES[Grey.kind]


def fit(X, y=PRICES, **params):
    return fit_model(as_json(X=X, y=y.tolist(), params={"loss": "squared_log_error"} | params))


@pytest.mark.parametrize("preset", ["auto", "leafwise"])
def test_a_toy_loss_and_a_toy_type_fit_predict_explain_save_and_load(preset):
    fitted = fit({"size": SIZES.tolist(), "shade": [f"#{grey:02x}" for grey in GREYS]}, preset=preset)
    model = load_model(dump_model(fitted))
    assert model.describe() == fitted.describe()
    assert [feature["type"] for feature in model.describe()["features"]] == ["numeric", "grey"]

    new = as_json(X={"size": [1.0, 1.0], "shade": ["#20", "#e0"]})
    predictions = predict(model, new)["predictions"]
    assert predictions == pytest.approx(100 * np.exp([1.125, 1.875]), rel=0.15)
    assert predictions.tolist() == predict(fitted, new)["predictions"].tolist()
    reasons = explain(model, new)
    assert reasons["contributions"][0, 1] < -0.2 < 0.2 < reasons["contributions"][1, 1]
    assert np.exp(reasons["base_value"] + reasons["contributions"].sum(axis=1)) == pytest.approx(predictions)


def test_the_toy_loss_exports_its_link():
    assert_onnx_agrees(fit({"size": SIZES.tolist()}, n_estimators=20), pd.DataFrame({"size": SIZES}))


def test_the_toys_own_rules_give_refusals_that_name_the_row():
    with pytest.raises(InvalidData, match=r"row 3 .*needs targets above 0"):
        fit({"size": [1, 2, 3]}, np.array([1.5, 2.5, 0]))
    with pytest.raises(InvalidData, match=r"row 2 .*'dark' is not a shade"):
        fit({"shade": ["#00", "dark", "#ff"]}, np.array([1.5, 2.5, 3.5]))
