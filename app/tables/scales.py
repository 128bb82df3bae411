"""Quantities that are written in several steps of one scale: 5 ft 3 in, 7 lb 4 oz, or 950 beside 1.2K."""

import re
from collections.abc import Sequence
from typing import Literal

from .columns import Cell, Column, distinct, pack

Scale = Literal["in", "oz", "lb", "count"]  # By its smallest step, in which it is read.

_NUMBER = r"\d+(?:\.\d+)?"
_POUNDS = r"lbs?\.?|pounds?"


def _two_steps(large: str, small: str) -> re.Pattern[str]:
    """The small step needs no name after the large one, as in 5'11."""
    return re.compile(
        rf"(?=\d)(?:({_NUMBER}) ?(?:{large})[, -]{{0,2}})?(?:({_NUMBER}) ?(?(1)(?:{small})?|(?:{small})))?",
        re.IGNORECASE,
    )


_STEPS: dict[Scale, tuple[re.Pattern[str], int]] = {
    "in": (_two_steps(r"ft\.?|feet|foot|['\u2019\u2032]", r"in\.?|inch(?:es)?|''|[\"\u201d\u2033]"), 12),
    "oz": (_two_steps(_POUNDS, r"oz\.?|ounces?"), 16),
    "lb": (_two_steps(r"st\.?|stones?", _POUNDS), 14),
}
_COUNT = re.compile(rf"(-?{_NUMBER})([KkMmBb]?)")
_SIZES = {"": 1, "k": 1e3, "m": 1e6, "b": 1e9}


def value(cell: Cell, scale: Scale) -> float | None:
    """None if the cell is not written in this scale."""
    if not isinstance(cell, str) or len(cell) > 64:
        return (
            float(cell) if scale == "count" and isinstance(cell, int | float) and abs(cell) < 1e15 else None
        )
    if scale == "count":
        match = _COUNT.fullmatch(cell.strip())
        return round(float(match[1]) * _SIZES[match[2].lower()], 6) if match else None
    pattern, ratio = _STEPS[scale]
    match = pattern.fullmatch(cell.strip())
    return ratio * float(match[1] or 0) + float(match[2] or 0) if match else None


def has_two_steps(cell: Cell) -> bool:
    if not isinstance(cell, str) or len(cell) > 64:
        return False
    return any((match := each.fullmatch(cell.strip())) and all(match.groups()) for each, _ in _STEPS.values())


def scale_of(cells: Sequence[Cell]) -> Scale | None:
    """The scale that all these cells are in, if they use more than one of its steps."""
    for scale in _STEPS:
        if all(value(cell, scale) is not None for cell in cells) and any(map(has_two_steps, cells)):
            return scale
    if any(value(cell, "count") is None for cell in cells):
        return None
    steps = {str(cell).strip().lower().lstrip("-.0123456789") for cell in cells}
    return "count" if "k" in steps and len(steps) > 1 else None  # Without a k, an m may be metres.


def flattened(column: Column, scale: Scale) -> Column:
    """The column with a plain number for each cell that is written in this scale."""
    cells = distinct(column)
    read = [cell if (found := value(cell, scale)) is None else found for cell in cells.cells]
    return pack([read[position] for position in cells.index.tolist()])
