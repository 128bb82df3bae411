"""Held-out loss on real tables: `python -m benchmarks.accuracy FOLDER [auto|best|presets|losses]`.

The folder is as `real_tables` describes. Every fourth row is held out.
"""

import argparse
import json
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import learners, real_tables
from benchmarks.harness import print_table
from benchmarks.learners import boostd, held_out_loss
from boostd import Classifier, Regressor
from boostd.jobs.warmup import warm_up_service

FEW_ROWS = 6000  # Up to here, each quarter of the rows is held out in turn.


def geometric_mean(values):
    return float(np.exp(np.log(values).mean()))


def trial(learner, train, test, threads, **settings):
    """The held-out loss, and the seconds that the fit took."""
    start = time.perf_counter()
    predict = learner(train, threads, **settings)
    seconds = time.perf_counter() - start
    return held_out_loss(test, predict(test.X)), seconds


def through_the_estimator(frame, task, turn, threads, preset):
    """The held-out loss, the seconds of the whole fit, and the model."""
    is_train, is_test = real_tables.parts(frame.drop(columns="target"), turn)
    estimator = (Regressor if task == "regression" else Classifier)(preset=preset, n_jobs=threads)
    start = time.perf_counter()
    estimator.fit(frame[is_train].drop(columns="target"), frame["target"][is_train])
    seconds = time.perf_counter() - start
    predict = estimator.predict if task == "regression" else estimator.predict_proba
    predicted = predict(frame[is_test].drop(columns="target"))
    return held_out_loss(real_tables.split(frame, task, turn)[1], predicted), seconds, estimator


def bagged_loss(cache, key, train, test, threads):
    """It takes up to an hour for a table, so it is kept in a file."""
    known = json.loads(cache.read_text()) if cache.exists() else {}
    if key not in known:
        known[key] = trial(learners.bagged_cat_boost, train, test, threads)[0]
        cache.write_text(json.dumps(known))
    return known[key]


def compare_blend(preset, frames, threads, cache):
    """`auto` beside plain CatBoost, or `best` beside `auto`. Losses are over bagged CatBoost's."""
    rows = []
    for name, frame, task in frames:
        losses = []
        for turn in range(4 if len(frame) <= FEW_ROWS else 1):
            train, test = real_tables.split(frame, task, turn)
            baseline = bagged_loss(cache, f"{name} {turn}", train, test, threads)
            loss, seconds, model = through_the_estimator(frame, task, turn, threads, preset)
            losses.append(loss / baseline)
            if turn == 0:
                other = (
                    trial(learners.cat_boost, train, test, threads)
                    if preset == "auto"
                    else through_the_estimator(frame, task, turn, threads, "auto")
                )
                first = [seconds, seconds / other[1], len(model.export()) / 1e6]
        rows.append([geometric_mean(losses), *first])
        yield [name, f"{len(train.y):,}", f"{rows[-1][0]:.3f}", *(f"{each:.2f}" for each in first)]
    yield ["geometric mean", "", *(f"{geometric_mean(column):.3f}" for column in zip(*rows, strict=True))]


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


BLENDS = {"auto": "CatBoost's", "best": "auto's"}
COMPARISONS = {
    "presets": (
        compare_presets,
        ["Table", "leafwise / LightGBM", "depthwise / XGBoost", "symmetric / CatBoost"],
    ),
    "losses": (compare_losses, ["Loss", "Tables", "Geometric mean", "Worst"]),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("comparison", nargs="?", default="auto", choices=[*BLENDS, *COMPARISONS])
    parser.add_argument("--skip", nargs="*", default=[], metavar="NAME")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument(
        "--cache", type=Path, default=Path("bagged-catboost.json"), help="the baseline's losses"
    )
    arguments = parser.parse_args()
    warm_up_service()
    if (name := arguments.comparison) in BLENDS:
        frames = real_tables.frames(arguments.folder, arguments.skip)
        header = ["Table", "Training rows", "Loss", "Seconds", f"Time over {BLENDS[name]}", "File, MB"]
        print_table(header, compare_blend(name, frames, arguments.threads, arguments.cache))
    else:
        compare, header = COMPARISONS[name]
        print_table(header, compare(real_tables.load(arguments.folder, arguments.skip), arguments.threads))


if __name__ == "__main__":
    main()
