"""How large a table the work in hand may read.

A body's size says little about what it unpacks to. So work starts with an allowance, readers check it before
they unpack, and work that needs more stops and says how much. Whoever started it may then try again.
"""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, NamedTuple, TypeVar

from ..errors import TooLarge

T = TypeVar("T")

ANY = 2**62
CELL_BYTES = 16  # As it is unpacked, and as a number.
VALUE_BYTES = 40  # A number in an answer: its text in the worker, and again in the serving process.


class Allowance(NamedTuple):
    memory: int
    rows: int = ANY
    row_bytes: int = 0  # What the work takes for each row, beside the row's cells.
    text_bytes: int = ANY  # Text takes far longer to parse than numbers do.


class OverAllowance(TooLarge):
    def __init__(self, memory: int, rows: int, text_bytes: int = 0) -> None:
        super().__init__(
            f"The table needs about {memory / 2**20:,.0f} MiB of memory, which is more than the service has "
            "for one request. Send fewer rows, or raise BOOSTD_MEMORY_BYTES."
        )
        # Pickle passes `args` to the constructor.
        self.memory, self.rows, self.text_bytes = self.args = memory, rows, text_bytes


_current: ContextVar[Allowance | None] = ContextVar("allowance", default=None)


def within(allowance: Allowance, work: Callable[..., T], *arguments: Any, **keywords: Any) -> T:
    token = _current.set(allowance)
    try:
        return work(*arguments, **keywords)
    finally:
        _current.reset(token)


def require(rows: int = 0, cells: int = 0, other_bytes: int = 0, text_bytes: int = 0) -> None:
    """Stop unless the allowance covers this much. Outside `within`, anything goes."""
    if allowance := _current.get():
        memory = rows * allowance.row_bytes + cells * CELL_BYTES + other_bytes
        if memory > allowance.memory or rows > allowance.rows or text_bytes > allowance.text_bytes:
            raise OverAllowance(memory, rows, text_bytes)
