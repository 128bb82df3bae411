"""How often the guard on refits and `if_better` err, on generated customers, and what live drift costs."""

import asyncio
import itertools
import time
from functools import partial

import numpy as np
import orjson

from benchmarks.harness import table
from boostd.errors import NoSkill
from boostd.modeling import answers
from boostd.modeling.comparing import compare
from boostd.modeling.drift.sampling import observed
from boostd.modeling.native import dump_model
from boostd.modeling.requests import CompareQuery
from boostd.modeling.skill import check_refit
from boostd.modeling.training import fit_model
from boostd.registry.catalog import Version
from boostd.registry.registry import Served
from boostd.registry.traffic import Traffic
from boostd.tables.payload import Payload
from tests.lifecycle import customers, payload, shuffled

FITS = 12  # Of each size. Each is tried against every other.

_seeds = itertools.count(1)


def fits(n_rows, change=lambda frame, _: frame, count=FITS):
    frames = (change(customers(n_rows, [n_rows, seed]), seed) for seed in range(count))
    return [fit_model(payload(frame, target="left")) for frame in frames]


def is_refused(old, new):
    try:
        check_refit(new.report, lambda: old.report, 1)
    except NoSkill:
        return True
    return False


def is_promoted(old, new):
    rows = payload(customers(1000, next(_seeds)))
    return compare(rows, CompareQuery(), (1, 2), dump_model(old), new, 1)["better"] == 2


def share(test, olds, news):
    outcomes = [test(old, new) for old in olds for new in news if old is not new]
    return f"{np.mean(outcomes):.1%} of {len(outcomes)}"


def counting_cost(model, n_requests=4000):
    """Microseconds that noting and counting add to a prediction of one row."""
    body = Payload(orjson.dumps({"X": [[40, 19.5, "plus", 3, "2024-01-05"]]}))
    task, served = partial(answers.predict, payload=body), Served(Version("m", 1, "k", 0, True, ""), model)
    traffic = Traffic(None)

    async def plain():
        for _ in range(n_requests):
            task(model, threads=1)

    async def watched():
        for _ in range(n_requests):
            traffic.add(served, partial(observed, task)(model, threads=1)[1])
        await traffic.count()

    async def seconds(run):
        start = time.process_time()
        await run()
        return time.process_time() - start

    async def race():
        return np.min([[await seconds(plain), await seconds(watched)] for _ in range(9)], axis=0)

    return float(np.diff(asyncio.run(race()))[0]) / n_requests * 1e6


def main():
    by_size = {n_rows: fits(n_rows) for n_rows in (30, 60, 100, 150, 200)}
    large = fits(2000, count=6)
    reseeded = [fit_model(payload(customers(200), target="left", random_state=k)) for k in range(FITS)]
    lines = [[f"Refused: {n} rows after {n}", share(is_refused, by_size[n], by_size[n])] for n in by_size]
    lines += [
        ["Refused: 30 rows after 2,000", share(is_refused, large, by_size[30])],
        ["Refused: 200 shuffled rows after 200", share(is_refused, by_size[200], fits(200, shuffled))],
        ["Promoted: the same 200 rows, with another seed", share(is_promoted, reseeded, reseeded)],
        ["Promoted: 200 rows after 200 others", share(is_promoted, by_size[200], by_size[200])],
        ["Promoted: 2,000 rows after 2,000 others", share(is_promoted, large, large)],
        ["Promoted: 2,000 rows after 100", share(is_promoted, by_size[100], large)],
    ]
    print(table(["Outcome", "Share of pairs"], lines))
    print(f"\nLive drift adds {counting_cost(large[0]):.1f} µs to a row.")


if __name__ == "__main__":
    main()
