"""What ten times the rows, columns or trees costs: `python -m benchmarks.scaling`."""

import tracemalloc
from functools import partial

from benchmarks.harness import print_table, race
from benchmarks.learners import boostd
from benchmarks.tables import synthetic
from boostd.core.warmup import warm_up

SMALL = {"rows": 30_000, "columns": 24, "trees": 40}


def costs(rows, columns, trees):
    """Seconds to fit, the fit's peak bytes, and seconds to predict the same rows."""
    table = synthetic(rows, columns)
    fit = partial(boostd, table, 1, preset="leafwise", n_estimators=trees)
    tracemalloc.start()
    predict, peak = fit(), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    seconds = race({"fit": fit, "predict": partial(predict, table.X)})
    return seconds["fit"], peak, seconds["predict"]


def growth():
    small = costs(**SMALL)
    for name, size in SMALL.items():
        large = costs(**SMALL | {name: 10 * size})
        yield [
            f"{size:,} to {10 * size:,} {name}",
            *(f"{b / a:.1f}x" for a, b in zip(small, large, strict=True)),
        ]


def main():
    warm_up()
    print_table(["From", "Fit time", "Fit memory", "Prediction time"], growth())


if __name__ == "__main__":
    main()
