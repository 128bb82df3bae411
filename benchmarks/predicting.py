"""Batch prediction beside the peers: `python -m benchmarks.predicting [--threads N] [--only TEXT]`.

Every model has 100 trees of 31 leaves, except CatBoost's, whose symmetric trees have 32. Each peer gets
the rows in the type and order that it likes best; boostd gets float64 rows.
"""

import re

import catboost
import numpy as np
import onnxruntime

from benchmarks import learners
from benchmarks.harness import Result, race, report
from benchmarks.tables import synthetic
from boostd.core.losses import loss_of
from boostd.interop.formats import export_model, import_model


def measure(threads, only=""):
    train, test = synthetic(150_000, 28).split(100_000)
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
    cat = catboost.CatBoostClassifier(
        100, 0.1, 5, thread_count=threads, silent=True, allow_writing_files=False
    )
    cat.fit(train.X, train.y)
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
