"""90% intervals beside conformalised LightGBM quantile models: `python -m benchmarks.intervals FOLDER`.

The folder is as `real_tables` describes, and its regression tables are used. Every fourth row is held out.
"""

import argparse
import time
from dataclasses import replace

import numpy as np

from benchmarks import learners, real_tables
from benchmarks.accuracy import geometric_mean
from benchmarks.harness import print_table
from boostd.core.dataset import Dataset
from boostd.core.evaluation.intervals import Intervals, bounds_of
from boostd.core.params import Params
from boostd.core.prediction.predictor import Predictor
from boostd.core.training.fitting import fit
from boostd.core.warmup import warm_up

LEVEL = 0.9


def boostd(train, X, threads):
    """The predictions, the two ends, and the intervals' time over the fit's."""
    start = time.perf_counter()
    result = fit(Dataset(train.X, train.y, levels=train.levels), Params.parse({}), threads=threads)
    middle, held_out = time.perf_counter(), result.held_out
    held = held_out.data.take(held_out.rows)
    intervals = Intervals.fit(
        held, held_out.raw[:, 0], result.ensemble.importances(), bounds_of(train.y), 0, threads
    )
    added = (time.perf_counter() - middle) / (middle - start)
    predicted = Predictor(result.ensemble).raw(X)[:, 0]
    return predicted, *intervals.around(X, predicted, LEVEL, threads), added


def conformalised_lightgbm(train, X, threads):
    """Two quantile models on three quarters of the rows, widened by their misses on the rest."""
    is_kept = np.arange(len(train.y)) % 4 > 0
    seen, y = replace(train, X=train.X[is_kept], y=train.y[is_kept]), train.y[~is_kept]
    lower, upper = (
        learners.light_gbm(seen, threads, loss="quantile", quantile=(1 + side * LEVEL) / 2)
        for side in (-1, 1)
    )
    misses = np.maximum(lower(train.X[~is_kept]) - y, y - upper(train.X[~is_kept]))
    margin = np.quantile(misses, min(1, LEVEL * (1 + 1 / len(y))), method="higher")
    return lower(X) - margin, upper(X) + margin


def winkler(y, lower, upper):
    return (upper - lower + 2 / (1 - LEVEL) * (np.maximum(lower - y, 0) + np.maximum(y - upper, 0))).mean()


def compare(tables, threads):
    ratios = []
    for name, train, test in (table for table in tables if not table[1].n_classes):
        predicted, lower, upper, added = boostd(train, test.X, threads)
        is_inside = (lower <= test.y) & (test.y <= upper)
        least = min(third.mean() for third in np.array_split(is_inside[np.argsort(predicted)], 3))
        peer = winkler(test.y, *conformalised_lightgbm(train, test.X, threads))
        ratios.append(winkler(test.y, lower, upper) / peer)
        yield [
            name,
            len(test.y),
            f"{is_inside.mean():.1%}",
            f"{least:.1%}",
            f"{ratios[-1]:.3f}",
            f"{added:.0%}",
        ]
    yield ["geometric mean", "", "", "", f"{geometric_mean(ratios):.3f}", ""]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--skip", nargs="*", default=[], metavar="NAME")
    parser.add_argument("--threads", type=int, default=2)
    arguments = parser.parse_args()
    warm_up()
    header = ["Table", "Test rows", "Coverage", "In the worst third", "Winkler over the peer's", "Added time"]
    print_table(header, compare(real_tables.load(arguments.folder, arguments.skip), arguments.threads))


if __name__ == "__main__":
    main()
