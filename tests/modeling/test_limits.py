"""Fits that cannot keep to their memory or their time are refused before they start."""

import numpy as np
import pytest

from boostd.errors import InvalidParams, TooLarge
from boostd.modeling.training import fit_model
from tests.tables.helpers import as_parquet

RANDOM = np.random.default_rng(0)


def test_the_memory_estimate_counts_the_parts_of_dates():
    seconds = {f"c{k}": RANDOM.integers(0, 10**9, 20_000) for k in range(20)}
    dates = {name: values.astype("M8[s]") for name, values in seconds.items()}
    y, query = {"y": RANDOM.normal(size=20_000)}, "target=y&preset=leafwise&n_estimators=1"
    assert fit_model(as_parquet(seconds | y, query), memory_limit=25 * 2**20).ensemble.n_rounds == 1
    with pytest.raises(TooLarge, match="memory"):
        fit_model(as_parquet(dates | y, query), memory_limit=25 * 2**20)


@pytest.mark.parametrize(
    "table",
    [
        lambda: {f"c{k}": np.arange(4.0) for k in range(8000)} | {"y": np.arange(4) / 3},
        lambda: {"x": np.arange(30_000) % 7, "y": np.char.add("k", (np.arange(30_000) % 1000).astype(str))},
        lambda: {"id": np.char.add("u", np.arange(400_000).astype(str)), "y": np.arange(400_000) / 3},
    ],
    ids=["columns", "classes", "levels"],
)
def test_a_budget_that_no_round_fits_in_is_refused(table):
    with pytest.raises(InvalidParams, match=r"`time_budget` is 1 s, but this table needs at least \d+ s"):
        fit_model(as_parquet(table(), "target=y&time_budget=1"))


def test_a_small_table_is_never_refused():
    table = {"x": np.arange(50) % 7, "y": np.arange(50) / 3}
    assert fit_model(as_parquet(table, "target=y&time_budget=1e-9")).ensemble.n_rounds == 1
