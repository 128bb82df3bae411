"""Explaining the very same trees with boostd and with the library that grew them."""

import argparse
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import lightgbm
import numpy as np
import xgboost

from benchmarks.harness import race, table
from boostd.core.dtypes import Floats
from boostd.core.prediction.explainer import Explainer
from boostd.interop.formats import import_model
from boostd.modeling.model import Model

N_TREES, N_COLUMNS = 100, 28
# Leaves, the depth limit (0 for none), and how many rows are "many".
SHAPES = ((8, 3, 10_000), (31, 0, 2_000), (64, 6, 2_000), (255, 0, 200))

Explain = Callable[[Floats], Any]


def peers(
    X: Floats, y: Floats, leaves: int, depth: int, threads: int
) -> Iterator[tuple[str, Explain, Model]]:
    """Each library's name, its own way to explain its model, and that model imported."""
    shape = {"max_leaves": leaves, "max_depth": depth, "learning_rate": 0.1, "nthread": threads}
    light = lightgbm.train(shape | {"verbose": -1}, lightgbm.Dataset(X, y), N_TREES)
    yield (
        "LightGBM",
        partial(light.predict, pred_contrib=True, num_threads=threads),
        import_model(light.model_to_string().encode(), "lightgbm"),
    )
    extreme = xgboost.train(shape | {"grow_policy": "lossguide"}, xgboost.DMatrix(X, y), N_TREES)
    yield (
        "XGBoost",
        lambda rows: extreme.predict(xgboost.DMatrix(rows, nthread=threads), pred_contribs=True),
        import_model(bytes(extreme.save_raw("json")), "xgboost"),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=1)
    threads = parser.parse_args().threads
    X = np.random.default_rng(0).normal(size=(10_000, N_COLUMNS))
    y = X[:, :8].sum(axis=1) + np.sin(X[:, ::2] * X[:, 1::2]).sum(axis=1)

    lines: dict[tuple[str, int], list[str]] = {}
    for leaves, depth, many in SHAPES:
        shape = f"{leaves} leaves" + (f", depth {depth}" if depth else "")
        for name, theirs, model in peers(X, y, leaves, depth, threads):
            ours = partial(Explainer(model.ensemble).contributions, threads=threads)
            np.testing.assert_allclose(ours(X[:10])[:, 0], theirs(X[:10])[:, :-1], atol=1e-4)
            for n_rows in (1, 100, many):
                entrants = {name: partial(theirs, X[:n_rows]), "boostd": partial(ours, X[:n_rows])}
                best = race(entrants, repeats=50 if n_rows == 1 else 2)
                cells = [f"{best[who] * 1e3:,.3f}" for who in entrants] + [
                    f"{best[name] / best['boostd']:.1f}x"
                ]
                lines.setdefault((shape, n_rows), []).extend(cells)

    print(f"Contributions of {N_TREES} trees over {N_COLUMNS} columns, in ms, with threads={threads}.\n")
    header = ["Trees", "Rows", "LightGBM", "boostd", "Faster by", "XGBoost", "boostd", "Faster by"]
    print(table(header, [[shape, f"{n_rows:,}", *cells] for (shape, n_rows), cells in lines.items()]))


if __name__ == "__main__":
    main()
