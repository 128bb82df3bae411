"""Timing side by side, and printing the result."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence


def race(entrants: Mapping[str, Callable[[], object]], repeats: int = 3) -> dict[str, float]:
    """Each entrant's best time in seconds. They take turns, so that a slow spell hits them alike."""
    best = dict.fromkeys(entrants, float("inf"))
    for _ in range(repeats):
        for name, run in entrants.items():
            start = time.perf_counter()
            run()
            best[name] = min(best[name], time.perf_counter() - start)
    return best


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """A Markdown table."""
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)
