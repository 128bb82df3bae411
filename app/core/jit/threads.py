"""Our own thread pool. Numba's would abort the process when two requests use it at once."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")

POOL = ThreadPoolExecutor(max_workers=256, thread_name_prefix="boostd-core")  # Threads start on demand.


def parallel_map(work: Callable[[int, int], T], n_items: int, threads: int, chunk: int) -> list[T]:
    """The results of `work(start, stop)` over range(n_items), in order. Chunks do not depend on `threads`."""
    starts = range(0, n_items, chunk)
    if threads == 1 or len(starts) == 1:
        return [work(start, min(start + chunk, n_items)) for start in starts]
    results: dict[int, T] = {}
    pending = iter(starts)

    def drain() -> None:
        for start in pending:
            results[start] = work(start, min(start + chunk, n_items))

    helpers = [POOL.submit(drain) for _ in range(min(threads, len(starts)) - 1)]
    try:
        drain()
    finally:
        list(pending)  # After a failure, leave the helpers nothing more to start.
        for helper in helpers:
            if not helper.cancel():
                helper.result()
    return [results[start] for start in starts]
