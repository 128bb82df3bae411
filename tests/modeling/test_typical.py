"""What a description offers to a form: a row to start from, and how its numbers were written."""

import numpy as np
import orjson
import pandas as pd
import pytest

from boostd.modeling.answers import predict
from boostd.modeling.training import fit_model
from boostd.tables.payload import CSV, JSON, Payload

N = np.arange(200)
TABLE = pd.DataFrame(
    {
        "pressure": 1013.25 + (N % 41 - 20) / 1000,
        "flag": (N % 5 > 0) * 1,
        "rare": (N % 5 == 0) * 1,
        "calls": N % 4 + 1,
        "town": np.where(N % 3, "Ulm", "Bonn"),
        "day": pd.Timestamp("2024-03-01 09:30") + pd.to_timedelta(N % 21, "D"),
        "sparse": np.where(N % 4, np.nan, N),
        "years": N % 7 + 2,
        "claims": N % 3,
    }
)


def fit(**layout):
    options = {"target": "claims", "loss": "poisson", "exposure": "years", "n_estimators": "2"}
    return fit_model(Payload(TABLE.to_csv(index=False, **layout).encode(), CSV, options))


def test_the_typical_row_is_round_and_can_be_sent_back():
    model = fit()
    row = dict(zip(model.schema.names, model.describe()["typical"], strict=True))
    assert predict(model, Payload(orjson.dumps({"X": row}), JSON, {}))["warnings"] == []
    assert row.pop("calls") in (2, 3)
    expected = {"pressure": 1013.25, "flag": 1, "rare": 0, "town": "Ulm", "day": "2024-03-11"}
    assert row == expected | {"sparse": None, "years": 1}


@pytest.mark.parametrize(("layout", "mark"), [({}, None), ({"sep": ";", "decimal": ","}, "comma")])
def test_a_description_names_a_decimal_comma(layout, mark):
    assert fit(**layout).describe()["decimal"] == mark
