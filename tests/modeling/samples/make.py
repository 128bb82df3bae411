"""Makes the samples of the newest model format, which between them use each part of it.

Run `python -m tests.modeling.samples.make` only while that format is unreleased.
"""

from pathlib import Path

import numpy as np
import orjson

from boostd.modeling import answers
from boostd.modeling.native import VERSION, dump_model
from boostd.modeling.training import fit_model
from tests.tables.helpers import as_json


def table(n, seed):
    random = np.random.default_rng(seed)
    size, shop, mood = random.normal(size=n).round(2), random.integers(0, 35, n), random.integers(0, 2, n)
    words = random.choice(["fits", "runs", "small", "large", "the", "hem", "很好"], (n, 5))
    X = {
        "size": size.tolist(),
        "colour": random.choice(["red", "grün", "NA"], n).tolist(),
        "shop": [f"s{k}" for k in shop],
        "sold": [f"{d}/{m}/23 {h}:00" for d, m, h in random.integers((1, 1, 0), (29, 13, 24), (n, 3))],
        "fee": [f"${k:,}" for k in random.integers(100, 9000, n)],
        "wait": [f"{k}:07" for k in random.integers(0, 60, n)],
        "review": [" ".join([*row, ("awful", "lovely")[k]]) for row, k in zip(words, mood, strict=True)],
        "years": random.uniform(0.2, 1, n).round(2).tolist(),
    }
    return X, size / 2 + shop % 2 + mood + random.normal(size=n) / 4


def main():
    (X, signal), rows = table(200, 0), table(8, 1)[0]
    few = {"preset": "leafwise", "n_estimators": 4, "max_leaves": 6, "validation_fraction": 0.2}
    claims = np.exp(signal) * X["years"]
    joint = np.array(X["size"]) * X["years"] + np.log([int(fee[1:].replace(",", "")) for fee in X["fee"]]) / 4
    samples = {
        "": ({"y": np.where(signal > 1, "kept", "back").tolist(), "positive": "back", "threshold": 0.4}, {}),
        "-exposure": (
            {"y": claims.tolist(), "exposure": "years", "params": few | {"loss": "tweedie"}},
            {"interval": 0.8},
        ),
        "-derived": (
            {"y": joint.tolist(), "params": {"preset": "best", "n_estimators": 3, "max_depth": 2}},
            {},
        ),
    }
    for suffix, (request, options) in samples.items():
        model = fit_model(as_json(X=X, **{"params": few} | request))
        asked = {"predict": {"X": rows} | options} | ({"predict_proba": {"X": rows}} if model.classes else {})
        recorded = [
            {"route": route, "request": body, "answer": getattr(answers, route)(model, as_json(**body))}
            for route, body in asked.items()
        ]
        path = Path(__file__).with_name(f"v{VERSION}{suffix}")
        path.with_suffix(".boostd").write_bytes(dump_model(model))
        path.with_suffix(".json").write_bytes(orjson.dumps(recorded, option=orjson.OPT_SERIALIZE_NUMPY))


if __name__ == "__main__":
    main()
