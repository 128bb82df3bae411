"""Admitting a request's work by its cost, and running it where it delays nobody else.

The cost is guessed from the body, and the work runs with that much as its allowance. If the table turns out
larger, the work stops before it has unpacked anything, and is admitted again at its true cost.
"""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from math import inf
from typing import NamedTuple, TypeVar
from weakref import WeakKeyDictionary

from ..errors import TooLarge
from ..jobs.budget import SMALL_WORK
from ..jobs.offload import with_grace
from ..jobs.runner import Report
from ..jobs.service import Service
from ..modeling.model import Model
from ..registry.registry import Served
from ..tables.allowance import ANY, CELL_BYTES, VALUE_BYTES, Allowance, OverAllowance, within
from ..tables.payload import Payload
from .bodies import Body

T = TypeVar("T")

MAX_PUBLIC_VALUES = 10_000_000


class Limits(NamedTuple):
    """The most that may be done in one place of the serving process."""

    walks: int  # Of one row down one tree.
    memory: int
    text_bytes: int  # Amounts, dates and words take up to a hundred times as long to parse as numbers.


LOOP = Limits(walks=1_000_000, memory=2**22, text_bytes=2**14)  # A few milliseconds.
THREAD = Limits(walks=200_000_000, memory=2**23, text_bytes=2**17)  # Only the kernels release the GIL.
SLOW_THREAD = THREAD._replace(walks=400_000)

_NUMBER_BYTES = 2**20  # The most that the serving process parses of a body of bare numbers,
_NUMBER_ROWS = 20_000  # and in how many rows.
_MARGIN = 1024  # Bytes at each end of such a body, where its keys and options are.
_PACKED_SPEED = 8  # Arrow and Parquet are read at least so many times as fast as text.
_BYTES_PER_CELL = 4  # On the low side, so that rows are overestimated.
_PARSING = 4  # The memory that a worker takes to receive and parse a body, in times the body's size.
_EXPORTING = 20  # And to write a model as ONNX, in times the model's size.
_SMALL_BODY = 2**14  # Work on one is first tried as small work, which never waits for memory.
_NODES_PER_TREE = 64  # A larger tree counts as several.
_FIXED_ROWS = 100  # Fetching the trees from memory costs as much as this many rows.


class Work(NamedTuple):
    """What can be told of a request's cost before its table is read."""

    text_bytes: float  # How much of the body is slow to parse. Infinite, if only a worker may read it.
    values: int = 0  # In the answer, for each row.
    slow: bool = False  # Whether a row takes far longer than a prediction does.
    value_bytes: int = VALUE_BYTES
    rows: int = 0  # If they could be counted.


def text_bytes(payload: Payload, body: Body) -> float:
    """Of an Arrow or Parquet body, this is only a first guess. Its reader tells how much text it unpacks."""
    size, format = len(payload.body), payload.format
    if format in ("arrow", "parquet"):
        # A crafted file may understate its size or crash its parser, and the predict key is no secret.
        return size / _PACKED_SPEED if body.share is body.service.budget.api else inf
    if size > LOOP.text_bytes and format == "json" and _is_bare_numbers(payload.body):
        return 0
    return inf if format == "workbook" else size


def counted_rows(payload: Payload) -> int:
    """Those of a CSV whose every line is a row. Its reader could tell only after reading them."""
    body = payload.body
    if not LOOP.text_bytes < len(body) <= _NUMBER_BYTES or payload.format != "csv" or b'"' in body:
        return 0
    return max(0, body.rstrip().count(b"\n") - int(payload.options.get("skip_rows") or 0))


def tensor_text_bytes(body: bytes, json_bytes: int) -> int:
    """The same for the Open Inference Protocol, where binary tensors may follow the JSON."""
    if LOOP.text_bytes < len(body) <= _NUMBER_BYTES:
        if json_bytes == len(body):
            return 0 if _is_bare_numbers(body) else len(body)
        if body.find(b"BYTES", 0, json_bytes) < 0:
            return json_bytes
    return len(body)


def _is_bare_numbers(json: bytes) -> bool:
    if len(json) > _NUMBER_BYTES or json.find(b'"', _MARGIN, -_MARGIN) >= 0:
        return False
    middle = len(json) // 2  # Counting all the rows would slow a batch by several percent.
    return json.count(b"[", middle, middle + _MARGIN) * len(json) <= _NUMBER_ROWS * _MARGIN


class _Rates(NamedTuple):
    """What one row costs a model."""

    walks: int
    cells: int
    input_bytes: int  # With its derived columns, and its label in the answer.
    score_bytes: int


_rates: WeakKeyDictionary[Model, _Rates] = WeakKeyDictionary()


def _rates_of(model: Model) -> _Rates:
    if not (rates := _rates.get(model)):
        ensemble = model.ensemble
        columns = ensemble.n_columns + sum(each.width for each in ensemble.derived)
        label = max(len(str(each).encode()) for each in model.classes or [""])
        rates = _rates[model] = _Rates(
            walks=max(100, len(ensemble.tree_outputs), len(ensemble.nodes) // _NODES_PER_TREE),
            cells=len(model.schema.features),
            input_bytes=8 * columns + 2 * label,
            score_bytes=24 * ensemble.n_outputs,
        )
    return rates


async def compute(body: Body, served: Served, task: Callable[..., T], work: Work) -> T:
    """`task(model, threads=...)`, which reads the table in `body`: on the loop, a thread or a worker."""
    model, service, share = served.model, body.service, body.share
    walks, cells, input_bytes, score_bytes = _rates_of(model)
    row_bytes = input_bytes + max(score_bytes, work.values * work.value_bytes)
    rows, text = work.rows or body.size // (_BYTES_PER_CELL * cells), work.text_bytes

    most_rows = LOOP.walks // walks - _FIXED_ROWS
    if not work.slow and text <= LOOP.text_bytes and rows <= most_rows:
        roomy = body.size > _MARGIN and service.budget.has_room(share, LOOP.memory)
        try:
            allowance = Allowance(LOOP.memory if roomy else SMALL_WORK, most_rows, row_bytes, LOOP.text_bytes)
            call = partial(within, allowance, task, model, threads=1)
            return call() if body.size > _MARGIN else await _in_step(call)
        except OverAllowance as need:
            rows, text = need.rows, max(text, need.text_bytes)

    threaded = partial(task, threads=service.settings.threads)
    thread = SLOW_THREAD if work.slow else THREAD
    thread_rows = thread.walks // walks - _FIXED_ROWS
    public_rows = MAX_PUBLIC_VALUES // work.values if share is service.budget.public and work.values else ANY

    if work.rows > public_rows:
        raise _too_many_values(public_rows)

    async def attempt(memory: int) -> T:
        nonlocal rows, text
        try:
            if rows <= thread_rows and memory <= thread.memory and text <= thread.text_bytes:
                async with share.threads:
                    allowance = Allowance(memory, thread_rows, row_bytes, thread.text_bytes)
                    return await with_grace(asyncio.to_thread(within, allowance, threaded, model))
            async with share.slow_workers if work.slow else share.workers:
                call = partial(within, Allowance(memory, public_rows, row_bytes), threaded)
                return await service.offload.ask(served, call)
        except OverAllowance as need:
            rows, text = need.rows, max(text, need.text_bytes)
            if rows > public_rows:
                raise _too_many_values(public_rows) from None
            raise

    guess = (rows + 1) * (row_bytes + CELL_BYTES * cells)
    return await _admit(body, attempt, guess, sure=bool(work.rows))


async def _in_step(call: Callable[[], T]) -> T:
    """Requests that arrived together then take each stage together, and find its code in the caches.

    Under load, that answers a tenth more requests of a few rows.
    """
    await asyncio.sleep(0)
    result = call()
    await asyncio.sleep(0)
    return result


def _too_many_values(most_rows: int) -> TooLarge:
    return TooLarge(
        f"This answer would be over the predict key's limit of {MAX_PUBLIC_VALUES:,} values. "
        f"Send at most {most_rows:,} rows at a time."
    )


async def read_in_worker(body: Body, task: Callable[[Report], T]) -> T:
    """Work on the table in `body` that needs no model."""

    async def attempt(memory: int) -> T:
        async with body.share.slow_workers:
            return await body.service.offload.run(partial(within, Allowance(memory), task))

    return await _admit(body, attempt, body.size // _BYTES_PER_CELL * CELL_BYTES)


async def write_in_worker(service: Service, served: Served, write: Callable[[Model], T]) -> T:
    """Work on a model that needs no table, such as an export."""
    share = service.budget.api
    memory = min(_EXPORTING * served.model.nbytes, share.limit)
    async with service.budget.claim(share, memory), share.slow_workers:
        return await service.offload.ask(served, write)


async def _admit(body: Body, attempt: Callable[[int], Awaitable[T]], guess: int, sure: bool = False) -> T:
    """Call `attempt` with an allowance of memory that the budget has granted, until one is enough."""
    budget, share, parsing = body.service.budget, body.share, _PARSING * body.size
    most = share.limit - parsing
    memory = (
        SMALL_WORK - parsing if body.size <= _SMALL_BODY else max(0, min(guess, most if sure else most // 4))
    )
    async with body.while_connected():
        while memory <= most:
            try:
                async with budget.claim(share, parsing + memory):
                    return await attempt(memory)
            except OverAllowance as need:  # A reader may have counted only a part, so at least double it.
                memory = max(need.memory, min(2 * memory, most))
    advice = "Send fewer rows at a time" + ", or raise BOOSTD_MEMORY_BYTES" * (share is budget.api)
    raise TooLarge(
        f"This request would take about {(parsing + memory) / 2**20:,.0f} MiB of memory; the limit for its "
        f"key is {share.limit / 2**20:,.0f} MiB. {advice}."
    )
