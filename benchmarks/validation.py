"""Real loss over reported loss: `python -m benchmarks.validation FOLDER`.

The folder is as `real_tables` describes. A table whose entry has a `time_column` is tested on the period
after each of several cuts, one with a `group_column` on whole subjects, and any other on every fourth row.
An entry may name its `target`. No fit is told of the time or the subjects.
Each is set beside the same fit with `split=random`.
"""

import argparse
import json
import time
from pathlib import Path

import numpy as np
import pandas

from benchmarks.harness import print_table
from boostd.core.warmup import warm_up
from boostd.modeling import answers
from boostd.modeling.training import fit_model
from boostd.tables.payload import PARQUET, Payload

CUTS, PERIOD = (0.5, 0.6, 0.7, 0.8, 0.9), 0.1  # Shares of the rows.
PARTS = 4
HEADER = ["Table", "Split", "Real / reported", "With random", "Real / random's real", "Time / random's"]


def cases(entry, frame, most_rows):
    """Yields a name, options, and pairs of training and test rows."""
    name = entry["name"]
    if column := entry.get("time_column"):
        place = frame[column].rank(method="min", pct=True)
        pairs = [(frame[place <= cut], frame[(place > cut) & (place <= cut + PERIOD)]) for cut in CUTS]
        yield name, {}, [(train.tail(most_rows), test) for train, test in pairs]
    elif column := entry.get("group_column"):
        subjects, names = pandas.factorize(frame[column])
        part = np.random.default_rng(0).permutation(len(names))[subjects] % PARTS
        pairs = [(frame[part != k], frame[part == k]) for k in range(PARTS)]
        yield f"{name}, kept", {}, pairs
        yield f"{name}, dropped", {"drop": [column]}, pairs
    else:
        is_test = np.arange(len(frame)) % PARTS == PARTS - 1
        yield name, {}, [(frame[~is_test], frame[is_test])]


def trial(train, test, options, threads):
    """The split, the reported loss, the real loss and the fit's seconds."""
    payload = Payload(train.to_parquet(index=False), PARQUET, options)
    start = time.perf_counter()
    model = fit_model(payload, threads=threads)
    seconds = time.perf_counter() - start
    real = answers.score(model, Payload(test.to_parquet(index=False), PARQUET, {"target": options["target"]}))
    metric, split = "log_loss" if model.classes else "rmse", model.report["split"]
    name = " ".join(filter(None, (split["kind"], split["column"])))
    return name, model.report["validation"][metric], real["metrics"][metric], seconds


def measure(folder, skip, most_rows, threads):
    ratios = []
    for entry in json.loads((folder / "index.json").read_text()):
        if entry["name"] in skip:
            continue
        frame = pandas.read_parquet(folder / f"{entry['name']}.parquet")
        task = "regression" if entry["task"] == "regression" else "classification"
        roles = {"target": entry.get("target", "target"), "task": task}
        for name, options, pairs in cases(entry, frame, most_rows):
            splits, own = set(), []
            for train, test in pairs:
                split, reported, real, seconds = trial(train, test, roles | options, threads)
                _, *plain = trial(train, test, roles | options | {"split": "random"}, threads)
                splits.add(split)
                own.append([real / reported, plain[1] / plain[0], real / plain[1], seconds / plain[2]])
            ratios += own
            yield [name, ", ".join(sorted(splits)), *geometric_means(own)]
    yield ["geometric mean", "", *geometric_means(ratios)]


def geometric_means(rows):
    return [f"{mean:.3f}" for mean in np.exp(np.log(rows).mean(axis=0))]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--skip", nargs="*", default=[], metavar="NAME")
    parser.add_argument("--most-rows", type=int, default=80_000, help="to train on before a cut")
    parser.add_argument("--threads", type=int, default=2)
    arguments = parser.parse_args()
    warm_up()
    print_table(HEADER, measure(arguments.folder, arguments.skip, arguments.most_rows, arguments.threads))


if __name__ == "__main__":
    main()
