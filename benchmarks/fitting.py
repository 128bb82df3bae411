"""Fits beside the peers, binning included: `python -m benchmarks.fitting [--threads N] [--only TEXT]`."""

import multiprocessing
import re
import resource
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
from sklearn.datasets import make_hastie_10_2

from benchmarks import learners
from benchmarks.harness import Result, race, report
from benchmarks.learners import boostd, held_out_loss
from benchmarks.tables import Table, synthetic

HELD_OUT = 20_000


def lightgbms(**settings):
    quantized = {"use_quantized_grad": True}
    return {
        "LightGBM": partial(learners.light_gbm, **settings),
        "LightGBM, quantized": partial(learners.light_gbm, **settings, **quantized),
    }


EVERY_PEER = lightgbms() | {
    "XGBoost": partial(
        learners.xg_boost, max_leaves=31, max_depth=0, grow_policy="lossguide", learning_rate=0.1
    ),
    "CatBoost": partial(learners.cat_boost, n_estimators=100, max_depth=5, learning_rate=0.1),
    "HistGradientBoosting": learners.hist_gradient_boosting,
}


def hastie(n_rows):
    X, y = make_hastie_10_2(n_rows, random_state=0)
    return Table(X, (y > 0).astype(float), 2, np.zeros(10, int))


def cases():
    """Each case's name, rows, table, our settings and the peers. The first peer's loss is the reference."""
    leafwise = {"preset": "leafwise"}
    for n_rows, n_columns in ((2000, 20), (50_000, 28), (1_000_000, 28), (50_000, 300)):
        yield (
            f"{n_rows:,} × {n_columns}",
            n_rows,
            partial(synthetic, n_columns=n_columns),
            leafwise,
            EVERY_PEER,
        )

    usual, regression = partial(synthetic, n_columns=28), partial(synthetic, n_columns=28, n_classes=0)
    yield "Regression", 50_000, regression, leafwise, lightgbms()
    yield "10 classes", 50_000, partial(usual, n_classes=10), leafwise, lightgbms()
    yield (
        "Categories",
        50_000,
        partial(usual, categories=(3, 5, 8, 12, 20, 50, 300, 3000)),
        leafwise,
        lightgbms(),
    )
    yield (
        "200 columns, 95% zeros",
        50_000,
        partial(synthetic, n_columns=200, zeros=0.95),
        leafwise,
        lightgbms(),
    )
    sampled = {"subsample": 0.5, "max_features": 0.5}
    yield "Half the rows and features", 50_000, usual, leafwise | sampled, lightgbms(**sampled)
    pinball = {"loss": "quantile", "quantile": 0.9}
    yield "Quantile loss", 50_000, regression, leafwise | pinball, lightgbms(**pinball)

    yield "Narrow: 300,000 × 5", 300_000, partial(synthetic, n_columns=5), leafwise, lightgbms()
    yield "Wide: 500 × 2,000", 500, partial(synthetic, n_columns=2000), leafwise, lightgbms()

    yield "`depthwise`", 50_000, usual, {"preset": "depthwise"}, {"XGBoost": learners.xg_boost}
    short = {"n_estimators": 100, "learning_rate": 0.1}
    yield (
        "`symmetric`",
        50_000,
        usual,
        {"preset": "symmetric", **short},
        {"CatBoost": partial(learners.cat_boost, **short)},
    )
    yield (
        "`classic`, 10,000 × 28",
        10_000,
        usual,
        {"preset": "classic"},
        {"scikit-learn": learners.gradient_boosting},
    )
    long = {"n_estimators": 1200}
    yield (
        "`classic`, 1,200 trees on Hastie",
        1560,
        hastie,
        long,
        {"scikit-learn": partial(learners.gradient_boosting, **long)},
    )


def measure(threads, only=""):
    for name, n_rows, make, settings, peers in cases():
        if not re.search(only, name):
            continue
        train, test = make(n_rows + HELD_OUT).split(HELD_OUT)
        models = {}

        def enter(entrant, learner, train=train, models=models):
            return lambda: models.update({entrant: learner(train, threads)})

        entrants = {"boostd": partial(boostd, **settings), **peers}
        seconds = race(
            {entrant: enter(entrant, learner) for entrant, learner in entrants.items()},
            repeats=5,
            enough=8.0,
            pause=0.02,
        )
        ours, theirs = (
            held_out_loss(test, models[e](test.X), settings.get("quantile")) for e in list(entrants)[:2]
        )
        reference = next(iter(peers))
        speed = seconds[reference] / seconds["boostd"]
        note = f"loss {ours / theirs:.3f} of {reference}'s, at {speed:.1f}x its speed"
        yield Result.of(f"Fit: {name}", seconds, note)


def _peak_bytes(learner, threads, settings):
    """How far a fit raises this process's peak memory above that of holding the table."""
    X = np.random.default_rng(0).normal(size=(1_000_000, 28))
    table = Table(X, (X[:, 0] * X[:, 1] + X[:, 2] > X[:, 3]).astype(float), 2, np.zeros(28, int))
    learner(table.split(990_000)[0], threads, **settings)
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    learner(table, threads, n_estimators=20, **settings)
    return 1024 * (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before)


def peak_memory(threads):
    """A line on the memory that a fit of 1,000,000 × 28 takes, each in a fresh process."""
    peaks = []
    for learner, settings in ((boostd, {"preset": "leafwise"}), (learners.light_gbm, {})):
        with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as process:
            peaks.append(process.submit(_peak_bytes, learner, threads, settings).result() / 1e6)
    return (
        "Peak memory of a 1,000,000 × 28 fit, beyond the table: boostd {:.0f} MB, LightGBM {:.0f} MB".format(
            *peaks
        )
    )


if __name__ == "__main__":
    report(measure)
