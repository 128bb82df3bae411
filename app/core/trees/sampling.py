"""Random draws inside kernels. Each is a hash of what it is for, so no thread's timing can change it."""

from ..dtypes import Bytes, Ints, Rows
from ..jit.compiler import kernel, span, step

_LOW_32 = 2**32 - 1


@step
def draw(seed: int, n: int) -> int:
    """A number in range(n), for n under 2³². No product overflows, which the compiler takes for granted."""
    bits = (seed ^ seed >> 32) & _LOW_32
    bits = (bits ^ bits >> 16) * 0x21F0AAAD & _LOW_32
    bits = (bits ^ bits >> 15) * 0x735A2D97 & _LOW_32
    return ((bits ^ bits >> 15) >> 1) * n >> 31


@kernel
def draw_rows(seed: int, wanted: int, drawn: Bytes, rows: Rows) -> None:
    """Choose `wanted` rows, all sets alike. Flag them in `drawn`, and list them in order in `rows`."""
    count, left = 0, len(drawn)
    for row in span(0, len(drawn)):
        take = draw(seed + left, left) < wanted - count
        drawn[row], rows[count] = take, row
        count, left = count + take, left - 1


@step
def draw_features(seed: int, wanted: int, shuffled: Ints, allowed: Bytes) -> None:
    for feature in span(0, len(allowed)):
        allowed[feature] = 0
    for place in range(wanted):
        other = place + draw(seed + place, len(shuffled) - place)
        shuffled[place], shuffled[other] = shuffled[other], shuffled[place]
        allowed[shuffled[place]] = 1
