"""Timing side by side, and printing the result."""

import argparse
import statistics
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple, Self

from boostd.core.warmup import warm_up


def race(
    entrants: Mapping[str, Callable[[], object]],
    repeats: int = 3,
    enough: float = float("inf"),
    pause: float = 0.0,
) -> dict[str, float]:
    """Each entrant's best time in seconds. They take turns, so that a slow spell hits them alike.

    One that has run for `enough` seconds in all takes no more turns. A `pause` before each turn lets the
    last entrant's idle threads stop spinning.
    """
    times: dict[str, list[float]] = {name: [] for name in entrants}
    for _ in range(repeats):
        for name, run in entrants.items():
            if sum(times[name]) < enough:
                time.sleep(pause)
                start = time.perf_counter()
                run()
                times[name].append(time.perf_counter() - start)
    return {name: min(each) for name, each in times.items()}


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """A Markdown table."""
    return "\n".join(map(_line, [header, ["---"] * len(header), *rows]))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """The same, printed as its rows arrive."""
    print(table(header, []))
    for row in rows:
        print(_line(row), flush=True)


def _line(cells: Sequence[object]) -> str:
    return f"| {' | '.join(map(str, cells))} |"


class Result(NamedTuple):
    """boostd against the fastest of its peers at one piece of work."""

    work: str
    seconds: float
    peer: str
    peer_seconds: float
    note: str = ""

    @classmethod
    def of(cls, work: str, seconds: Mapping[str, float], note: str = "") -> Self:
        peer = min((name for name in seconds if name != "boostd"), key=seconds.__getitem__)
        return cls(work, seconds["boostd"], peer, seconds[peer], note)

    @property
    def ratio(self) -> float:
        return self.peer_seconds / self.seconds


def print_results(results: Iterable[Result]) -> list[Result]:
    seen = []

    def rows() -> Iterable[list[str]]:
        for r in results:
            seen.append(r)
            yield [r.work, f"{r.seconds:.3g} s", r.peer, f"{r.peer_seconds:.3g} s", f"{r.ratio:.1f}x", r.note]

    print_table(["Work", "boostd", "Fastest peer", "Its time", "Ratio", ""], rows())
    if seen:
        print(f"\nGeometric mean: {statistics.geometric_mean(r.ratio for r in seen):.2f}x")
    return seen


def report(measure: Callable[..., Iterable[Result]], **options: str) -> None:
    """The command line of a benchmark that takes a number of threads, and `options` with their help."""
    parser = argparse.ArgumentParser()
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    for name, about in ({"only": "run only the work whose name matches this pattern"} | options).items():
        parser.add_argument(f"--{name}", default="", help=about)
    arguments = vars(parser.parse_args())
    warm_up()
    for threads in arguments.pop("threads"):
        print(f"\nThreads: {threads}\n")
        print_results(measure(threads, **arguments))
