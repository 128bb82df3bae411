"""The estimators beside LightGBM's, from pandas: `python -m benchmarks.python [--threads N] [--only TEXT]`.

Both grow 100 trees of 31 leaves, at a rate of 0.1, from the same frame. Times include reading the frame.
"""

import re
import warnings
from functools import partial

import pandas as pd
from lightgbm import LGBMClassifier

from benchmarks.harness import Result, race, report
from benchmarks.tables import synthetic
from boostd import Classifier


def frame_of(n_rows, kind):
    """28 columns of floats, or with four of them categories of text and four whole numbers."""
    table = synthetic(n_rows, 28, categories=(4, 12, 30, 100) * (kind == "mixed"))
    X = pd.DataFrame(table.X).add_prefix("c")
    if kind == "mixed":
        for name in X.columns[:4]:
            X[name] = (X[name] * 100).astype(int)
        for name in X.columns[-4:]:
            X[name] = X[name].astype(int).astype("category").cat.rename_categories("level {}".format)
    return X, pd.Series(table.y.astype(int))


def measure(threads, only=""):
    warnings.simplefilter("ignore")
    models = {
        "boostd": Classifier(preset="leafwise", n_estimators=100, learning_rate=0.1, n_jobs=threads),
        "LightGBM": LGBMClassifier(n_jobs=threads, verbose=-1),
    }
    for kind in ("floats", "mixed"):
        for n_rows, repeats in ((2000, 7), (1_000_000, 2)):
            if re.search(only, work := f"Fit {n_rows:,} rows, {kind}"):
                X, y = frame_of(n_rows, kind)
                fits = {name: partial(model.fit, X, y) for name, model in models.items()}
                yield Result.of(work, race(fits, repeats, enough=5, pause=0.02))
        if re.search(only, f"predict_proba, {kind}"):
            X, y = frame_of(120_000, kind)
            for model in models.values():
                model.fit(X[100_000:], y[100_000:])
            for n_rows, repeats, pause in ((1, 300, 0), (100_000, 5, 0.02)):
                asks = {name: partial(model.predict_proba, X[:n_rows]) for name, model in models.items()}
                yield Result.of(f"predict_proba of {n_rows:,}, {kind}", race(asks, repeats, pause=pause))


if __name__ == "__main__":
    report(measure)
