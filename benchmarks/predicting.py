"""Batch prediction beside the peers: `python -m benchmarks.predicting [--threads N] [--only TEXT]`.

Every model has 100 trees of 31 leaves, except CatBoost's, whose symmetric trees have 32. Against `auto`,
CatBoost has as many trees as it, of 64 leaves. Each peer gets the rows in the type and order that it likes
best; boostd gets float64 rows.
"""

import re
from functools import partial

import catboost
import numpy as np
import onnxruntime

from benchmarks import learners
from benchmarks.harness import Result, race, report
from benchmarks.tables import synthetic
from boostd.core.dataset import Dataset
from boostd.core.losses import loss_of
from boostd.core.params import Params
from boostd.core.prediction.predictor import Predictor
from boostd.core.training.fitting import fit
from boostd.interop.formats import export_model, import_model


def cat_boost(train, threads, n_trees, depth):
    options = {"thread_count": threads, "silent": True, "allow_writing_files": False}
    return catboost.CatBoostClassifier(n_trees, 0.1, depth, **options).fit(train.X, train.y)


def measure(threads, only=""):
    train, test = synthetic(150_000, 28).split(100_000)
    yield from one_booster(train, test, threads, only)
    if re.search(only, "auto"):
        yield from untuned(train.take(slice(5000)), test, threads)


def untuned(train, test, threads):
    model = fit(Dataset(train.X, train.y, 2), Params(preset="auto"), threads=threads).ensemble
    loss, predictor, n_trees = loss_of(model), Predictor(model), len(model.tree_outputs)
    cat = cat_boost(train, threads, n_trees, depth=6)
    for work, X, repeats in ("100,000 rows", test.X, 5), ("1 row", test.X[:1], 200):
        by_column = np.asfortranarray(X, np.float32)
        entrants = {
            "boostd": lambda X=X: loss.link(predictor.raw(X, threads)),
            "CatBoost": partial(cat.predict_proba, by_column, thread_count=threads),
        }
        yield Result.of(f"Predict {work}: auto", race(entrants, repeats), f"{n_trees:,} trees")


def one_booster(train, test, threads, only):
    X, singles = test.X, test.X.astype(np.float32)
    light = learners.lightgbm_model(train, threads)
    # boostd and onnxruntime run LightGBM's very trees.
    ours = import_model(light.model_to_string().encode(), "lightgbm")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    onnx = onnxruntime.InferenceSession(export_model(ours, "onnx"), options)
    extreme = learners.xg_boost(
        train, threads, max_leaves=31, max_depth=0, grow_policy="lossguide", learning_rate=0.1
    )
    cat = cat_boost(train, threads, n_trees=100, depth=5)
    by_column = np.asfortranarray(singles)
    peers = {
        "LightGBM": lambda: light.predict(X, num_threads=threads),
        "XGBoost": lambda: extreme(singles),
        "CatBoost": lambda: cat.predict_proba(by_column, thread_count=threads),
        "onnxruntime": lambda: onnx.run(["predict_proba"], {"X": X}),
    }

    def predict():
        return loss_of(ours.ensemble).link(ours.predictor.raw(X, threads))

    np.testing.assert_allclose(predict()[:, 1], peers["LightGBM"](), atol=1e-12)
    for name, peer in peers.items():
        if re.search(only, name):
            yield Result.of(
                f"Predict 100,000 rows: {name}", race({"boostd": predict, name: peer}, 9, pause=0.02)
            )
    if re.search(only, "CatBoost"):
        symmetric = learners.boostd(train, threads, preset="symmetric", n_estimators=100, max_depth=5)
        seconds = race({"boostd": lambda: symmetric(X), "CatBoost": peers["CatBoost"]}, 9, pause=0.02)
        yield Result.of("Predict 100,000 rows: CatBoost, both symmetric", seconds)


if __name__ == "__main__":
    report(measure)
