"""Held-out loss on real tables: `python -m benchmarks.accuracy FOLDER [auto|presets|losses]`.

The folder is as `real_tables` describes. Every fourth row is held out.
"""

import argparse
import time
from dataclasses import replace
from functools import partial

import numpy as np

from benchmarks import learners, real_tables
from benchmarks.harness import print_table
from benchmarks.learners import boostd, held_out_loss
from boostd.core.warmup import warm_up


def geometric_mean(values):
    return float(np.exp(np.log(values).mean()))


def trial(learner, train, test, threads, **settings):
    """The held-out loss, and the seconds that the fit took."""
    start = time.perf_counter()
    predict = learner(train, threads, **settings)
    seconds = time.perf_counter() - start
    return held_out_loss(test, predict(test.X)), seconds


def compare_auto(tables, threads):
    """`auto` and the peers at their defaults, each over CatBoost."""
    ratios = []
    for name, train, test in tables:
        peers = (learners.cat_boost, boostd, learners.light_gbm, learners.xg_boost)
        (loss, seconds), *others = (trial(learner, train, test, threads) for learner in peers)
        ratios.append([*(other / loss for other, _ in others), others[0][1] / seconds])
        yield [name, len(train.y), f"{loss:.4g}", f"{seconds:.1f}", *(f"{ratio:.3f}" for ratio in ratios[-1])]
    yield [
        "geometric mean",
        "",
        "",
        "",
        *(f"{geometric_mean(column):.3f}" for column in zip(*ratios, strict=True)),
    ]


def compare_presets(tables, threads):
    """Each preset over its peer, at the peer's defaults; for CatBoost, 300 rounds at a rate of 0.1."""
    pairs = {
        "leafwise": (learners.light_gbm, {}),
        "depthwise": (learners.xg_boost, {}),
        "symmetric": (learners.cat_boost, {"n_estimators": 300, "learning_rate": 0.1}),
    }
    ratios = []
    for name, train, test in tables:
        run = partial(trial, train=train, test=test, threads=threads)
        ratios.append(
            [
                run(boostd, preset=preset, **same)[0] / run(peer, **same)[0]
                for preset, (peer, same) in pairs.items()
            ]
        )
        yield [name, *(f"{ratio:.3f}" for ratio in ratios[-1])]
    yield ["geometric mean", *(f"{geometric_mean(column):.3f}" for column in zip(*ratios, strict=True))]


def _loss_of(loss, test, predicted):
    if loss == "poisson":
        return (predicted - test.y + test.y * np.log(np.maximum(test.y, 1e-300) / predicted)).mean()
    return held_out_loss(test, predicted, {"absolute_error": 0.5, "quantile": 0.9}.get(loss))


def compare_losses(tables, threads):
    """`classic` over scikit-learn's GradientBoosting*; for Poisson, `leafwise` over HistGradientBoosting*.

    Both get categories as plain numbers, and missing values as the lowest: scikit-learn takes no other.
    """
    ratios = {}
    for _, *parts in tables:
        train, test = (
            replace(part, X=np.nan_to_num(part.X, nan=-1e9), levels=0 * part.levels) for part in parts
        )
        regression = ("squared_error", "absolute_error", "huber", "quantile", "poisson")
        for loss in {0: regression, 2: ("log_loss", "exponential")}.get(train.n_classes, ()):
            preset, peer = (
                ("leafwise", learners.hist_gradient_boosting)
                if loss == "poisson"
                else ("classic", learners.gradient_boosting)
            )
            ours, theirs = boostd(train, threads, preset=preset, loss=loss), peer(train, threads, loss=loss)
            ratios.setdefault(loss, []).append(
                _loss_of(loss, test, ours(test.X)) / _loss_of(loss, test, theirs(test.X))
            )
    for loss, values in ratios.items():
        yield [loss, len(values), f"{geometric_mean(values):.3f}", f"{max(values):.3f}"]


COMPARISONS = {
    "auto": (
        compare_auto,
        ["Table", "Rows", "CatBoost's loss", "Its seconds", "auto", "LightGBM", "XGBoost", "auto's time"],
    ),
    "presets": (
        compare_presets,
        ["Table", "leafwise / LightGBM", "depthwise / XGBoost", "symmetric / CatBoost"],
    ),
    "losses": (compare_losses, ["Loss", "Tables", "Geometric mean", "Worst"]),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("comparison", nargs="?", default="auto", choices=COMPARISONS)
    parser.add_argument("--skip", nargs="*", default=[], metavar="NAME")
    parser.add_argument("--threads", type=int, default=2)
    arguments = parser.parse_args()
    warm_up()
    compare, header = COMPARISONS[arguments.comparison]
    print_table(header, compare(real_tables.load(arguments.folder, arguments.skip), arguments.threads))


if __name__ == "__main__":
    main()
