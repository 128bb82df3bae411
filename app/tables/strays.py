"""Columns that are nearly numbers or dates. They must never turn into categories or text unnoticed."""

import re

from ..errors import quote
from . import amounts, markers, units
from .amounts import Amounts
from .columns import Cell
from .spelling import listing
from .types import TYPES, Feature, Numeric, Untyped
from .types.numeric import is_padded, require_one_unit

FEW_LEVELS = 20  # Up to this many different values lose nothing as categories.
_STRAY_SHARE = 0.1  # Among numbers, less text than this is a mistake; more is a column of codes.
_MOST_UNITS = 5  # More words after numbers are names, as in 12 Elm Street, unless they are currencies.
_SAMPLE = 100
_LIKE_A_DATE = re.compile(
    r"(?=.{5,40}$).*(?:\b\d\d?[:h][0-5]\d\b|\b\d\d?\.? (?:de )?[^\W\d]{3,10}\.? (?:de )?(?:19|20)\d\d\b)"
    r"|(?i:(?:\d\d?[- ])?(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?:[- ]\d\d?)?$)"
)


def check_strays(untyped: Untyped) -> str | None:
    """Refuse a column whose odd cells are mistakes. Otherwise say why it has no type, if that is odd."""
    cells, counts, filled = untyped.distinct.cells, untyped.distinct.counts, untyped.filled
    sample = untyped.distinct.sample(_SAMPLE) if len(filled) > _SAMPLE else filled
    kinds = (kind for kind in TYPES.values() if "reads" in vars(kind))  # Not those that only inherit it.
    read = {kind: _readable(untyped, kind, sample) for kind in kinds}
    kind = max(read, key=lambda kind: len(read[kind]))
    found = readable = read[kind]
    if kind is Numeric and readable:
        if padded := [cells[position] for position in readable if is_padded(cells[position])]:
            return _about_codes(untyped, readable, padded)
        found = _in_one_unit(untyped, readable)
    if not found:
        return _about_spelling(untyped, sample)
    strays = sorted(set(filled) - set(found))
    n_found, n_strays = int(counts[found].sum()), int(counts[strays].sum())
    sent_as_numbers = any(not isinstance(cells[position], str) for position in found)
    few = n_strays <= max(1, _STRAY_SHARE * (n_found + n_strays))
    if not strays:
        return None
    if n_found >= n_strays and (sent_as_numbers or (few and not _are_levels(untyped, found, strays))):
        others = f" (nor {'are' if strays[2:] else 'is'} {listing((cells[k] for k in strays[1:]), 3)})"
        raise untyped.distinct.bad(
            strays,
            f"is not a {kind.noun} like {n_found:,} of the column's cells{others * (len(strays) > 1)}. "
            "Correct it; if it means no value, leave it empty or give it in `missing`; or name the column "
            "in `categorical`",
        )
    most_rows = 2 * counts[readable].sum() >= n_found + n_strays
    if not most_rows and len(readable) < FEW_LEVELS / 4:
        return _about_spelling(untyped, sample)
    usual, stray = (min(part, key=lambda k: (-counts[k], str(cells[k]))) for part in (found, strays))
    if stray in readable:
        return (
            f"cells such as {quote(cells[stray])} and {quote(cells[usual])} are not in one unit. "
            "If they are quantities, convert them"
        )
    return (
        f"cells such as {quote(cells[stray])} are not {kind.noun}s like {quote(cells[usual])}. "
        "If they should be, correct them or give them in `missing`"
    )


def _readable(untyped: Untyped, kind: type[Feature], sample: list[int]) -> list[int]:
    """The cells that a type reads, if they are most cells or fill most rows. A sample is tried first."""
    cells, counts = untyped.distinct.cells, untyped.distinct.counts
    found = [position for position in sample if kind.reads(cells[position])]
    if 5 * len(found) < len(sample) and 5 * counts[found].sum() < counts[sample].sum():
        return []
    found = [position for position in untyped.filled if kind.reads(cells[position])]
    is_most = 2 * len(found) >= len(untyped.filled) or 2 * counts[found].sum() >= counts[untyped.filled].sum()
    return found if is_most else []


def _are_levels(untyped: Untyped, found: list[int], strays: list[int]) -> bool:
    """Strays are no mistakes if they recur in what the file calls text, or stand beside a few values.

    Such are `more` beside 2 and 4, and `1 RK` beside `2 BHK`.
    """
    if untyped.declared == "text":
        return len(strays) > 2 or bool(untyped.distinct.counts[strays].max() > 1)
    cells = untyped.distinct.cells
    return len(found) <= FEW_LEVELS and (
        markers.recurring_words(untyped.distinct, strays) == strays
        or all(amounts.unit_of(cells[position]) for position in untyped.filled)
    )


def _in_one_unit(untyped: Untyped, readable: list[int]) -> list[int]:
    """Those of the numbers that are in the commonest unit. Quantities in two units are refused."""
    cells, counts = untyped.distinct.cells, untyped.distinct.counts
    by_unit: dict[str, list[int]] = {}
    for position in readable:
        by_unit.setdefault(amounts.unit_of(cells[position]), []).append(position)
    unit = max(sorted(by_unit), key=lambda unit: counts[by_unit[unit]].sum())
    is_money = all(map(units.is_currency, by_unit))
    if len(by_unit) > _MOST_UNITS and not is_money and 2 * len(by_unit[unit]) < len(readable):
        return []
    is_quantity = len(readable if is_money else by_unit[unit]) > FEW_LEVELS
    nearly_all = len(readable) >= (1 - _STRAY_SHARE) * len(untyped.filled)
    if unit and is_quantity and nearly_all and (is_money or len(by_unit) <= _MOST_UNITS):
        require_one_unit(Amounts.of(untyped.column))
    return by_unit[unit]


def _about_codes(untyped: Untyped, numbers: list[int], padded: list[Cell]) -> str | None:
    """Leading zeros mark codes, but a single one, or fractions beside them, cast doubt on that."""
    readings = (amounts.readings(untyped.distinct.cells[position]) for position in numbers)
    if len(numbers) > 10 and (len(padded) == 1 or any(min(r.values(), default=0) % 1 for r in readings)):
        return (
            f"{quote(min(padded, key=str))} has a leading zero. If it holds quantities, name it in `numeric`"
        )
    return None


def _about_spelling(untyped: Untyped, sample: list[int]) -> str | None:
    """Many values that look like dates, in a spelling that is not known or that lacks the year."""
    alike = [text for k in sample if (text := untyped.texts[k]) and _LIKE_A_DATE.match(text)]
    if len(alike) <= max(FEW_LEVELS, 0.9 * len(sample)):
        return None
    return (
        f"cells such as {quote(min(alike))} cannot be read as dates. "
        "If they are dates or times, write them as 2024-01-31 18:30:00"
    )
