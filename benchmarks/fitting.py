"""Fits over HTTP from Arrow, beside peers that fit in process.

`python -m benchmarks.fitting [--threads N] [--only PATTERN] [--peers PATTERN] [--tables FOLDER]`
"""

import re
from dataclasses import replace
from functools import partial
from importlib.util import find_spec

import numpy as np
import pyarrow as pa

from benchmarks import arrow_fits, learners, real_tables
from benchmarks.harness import Result, race, report
from benchmarks.learners import held_out_loss
from benchmarks.tables import synthetic

HELD_OUT = 20_000
SHAPES = (5000, 20), (50_000, 28), (1_000_000, 28), (300_000, 5), (5000, 300)


def lightgbms(**settings):
    quantized = {"use_quantized_grad": True}
    return {
        "LightGBM": partial(learners.light_gbm, **settings),
        "LightGBM, quantized": partial(learners.light_gbm, **settings, **quantized),
    }


_BEST_FIRST = {"max_leaves": 31, "max_depth": 0, "grow_policy": "lossguide", "learning_rate": 0.1}
# CatBoost and oneDAL cannot limit the leaves, so they get the depth that allows 32.
EVERY_PEER = lightgbms() | {
    "XGBoost": partial(learners.xg_boost, **_BEST_FIRST),
    "CatBoost": partial(learners.cat_boost, n_estimators=100, max_depth=5, learning_rate=0.1),
    "HistGradientBoosting": learners.hist_gradient_boosting,
    "hessboost": partial(learners.hess_boost, **_BEST_FIRST),
    "hessboost, quantized": partial(learners.hess_boost, **_BEST_FIRST, use_quantized_grad=True),
}
if find_spec("daal4py"):
    EVERY_PEER["oneDAL"] = partial(
        learners.one_dal, maxTreeDepth=5, shrinkage=0.1, minObservationsInLeafNode=20
    )


def cases():
    """Each case's name, rows, table, our settings and the peers. The first peer's loss is the reference."""
    leafwise = {"preset": "leafwise"}
    for rows, columns in SHAPES:
        yield f"{rows:,} × {columns}", rows, partial(synthetic, n_columns=columns), leafwise, EVERY_PEER

    usual, regression = partial(synthetic, n_columns=28), partial(synthetic, n_columns=28, n_classes=0)
    categories = partial(usual, categories=(3, 5, 8, 12, 20, 50, 300, 3000))
    for name, make, settings in (
        ("Regression", regression, {}),
        ("Quantile loss", regression, {"loss": "quantile", "quantile": 0.9}),
        ("Gamma loss", amounts, {"loss": "gamma"}),
        ("5 classes", partial(usual, n_classes=5), {}),
        ("8 columns of categories", categories, {}),
        ("200 columns, 95% zeros", partial(synthetic, n_columns=200, zeros=0.95), {}),
    ):
        yield name, 50_000, make, leafwise | settings, lightgbms(**settings)

    yield "`depthwise`", 50_000, usual, {"preset": "depthwise"}, {"XGBoost": learners.xg_boost}
    short = {"n_estimators": 100, "learning_rate": 0.1}
    cat_boost = {"CatBoost": partial(learners.cat_boost, **short)}
    yield "`symmetric`", 50_000, usual, {"preset": "symmetric", **short}, cat_boost
    scikit_learn = {"scikit-learn": learners.gradient_boosting}
    yield "`classic`, 5,000 × 28", 5000, usual, {"preset": "classic"}, scikit_learn


def amounts(n_rows):
    table = synthetic(n_rows, 28, n_classes=0)
    noise = np.random.default_rng(1).gamma(2.0, size=n_rows)
    return replace(table, y=np.exp(table.y / table.y.std()) * noise)


def compare(name, server, threads, sent, tables, settings, peers):
    """boostd's slowest time for the `sent` pairs of Arrow tables, against the fastest peer's on `tables`."""
    (train, test), models = tables, {}
    ours = {
        kind: partial(arrow_fits.fit, server, arrow_fits.body_of(columns), train.n_classes, **settings)
        for kind, (columns, _) in sent.items()
    }
    entrants = ours | {peer: partial(learner, train, threads) for peer, learner in peers.items()}
    turns = {each: partial(lambda each: models.update({each: entrants[each]()}), each) for each in entrants}
    seconds = race(turns, repeats=3, enough=1.5, pause=0.1)

    def loss(entrant):
        predicted = models[entrant](sent[entrant][1] if entrant in sent else test.X)
        return held_out_loss(test, predicted, settings.get("quantile"))

    reference = loss(next(iter(peers)))
    note = "; ".join(f"{each} {seconds[each]:.3g} s, loss {loss(each) / reference:.3f}" for each in entrants)
    times = {"boostd": max(seconds[kind] for kind in ours)} | {peer: seconds[peer] for peer in peers}
    return Result.of(f"Fit: {name}", times, note)


def measure(threads, only="", peers=""):
    """The peers are given float32, which is their fastest input."""
    with arrow_fits.serving(threads) as server:
        for name, n_rows, make, settings, rivals in cases():
            if not re.search(only, name):
                continue
            tables = make(n_rows + HELD_OUT).split(HELD_OUT)
            kinds = ["float32", "float64"] if rivals is EVERY_PEER else ["float32"]
            sent = {kind: [arrow_fits.as_arrow(table, kind) for table in tables] for kind in kinds}
            tables = [replace(table, X=table.X.astype(np.float32)) for table in tables]
            chosen = {peer: learner for peer, learner in rivals.items() if re.search(peers, peer)}
            yield compare(name, server, threads, sent, tables, settings, chosen)


def measure_real(folder, threads, only=""):
    """boostd is sent each table as it is, words and all. LightGBM gets its categories as numbers."""
    with arrow_fits.serving(threads) as server:
        for name, frame, task in real_tables.frames(folder):
            if re.search(only, name):
                parts = (frame[rows] for rows in real_tables.parts(frame.drop(columns="target")))
                sent = {"boostd": [pa.Table.from_pandas(part, preserve_index=False) for part in parts]}
                tables, peers = real_tables.split(frame, task), {"LightGBM": learners.light_gbm}
                yield compare(name, server, threads, sent, tables, {"preset": "leafwise"}, peers)


def either(threads, only, peers, tables):
    return measure_real(tables, threads, only) if tables else measure(threads, only, peers)


if __name__ == "__main__":
    report(
        either,
        peers="race only the peers whose name matches this pattern",
        tables="a folder of real tables to fit, in place of the synthetic ones",
    )
