"""Which century a year of two digits is in. Dates are microseconds since 1970 here."""

from datetime import date

import numpy as np

from ..core.dtypes import Flags, Floats, Ints

POSIX_LAST_YEAR = 2068  # Two digits are first read as 1969 to 2068, and then moved.
_FUTURE_COST = 6  # Tables are mostly about the past: a year ahead is as unlikely as this many years back.


def choose_last_year(clocks: Floats, short: Flags) -> int:
    """The end of the hundred years that lie around a column's dates. `short` marks those with two digits."""
    if short.any():
        written, today = np.unique(_years(clocks[short])), date.today().year
        candidates = [_in_window(written, last) for last in range(today - 99, today + 100)]
        years = min(candidates, key=lambda years: _cost(years, today))
    else:
        known = clocks[~np.isnan(clocks)]
        if not len(known):
            return POSIX_LAST_YEAR
        years = _years(np.array([known.min(), known.max()]))
        if np.ptp(years) > 99:  # Often only because 9999-12-31 stands for "never".
            years = _years(np.median(known, keepdims=True))
    return int(years.max() + (99 - np.ptp(years)) // 2)


def _cost(years: Ints, today: int) -> float:
    """A column's years lie close together, and not far from now."""
    return float(np.ptp(years) + np.maximum(today - years, _FUTURE_COST * (years - today)).mean())


def move(clocks: Floats, short: Flags, last_year: int) -> Floats:
    """The dates, with the `short` ones in the hundred years that end with `last_year`."""
    if not short.any():
        return clocks
    years, months = _years(clocks[short]), clocks[short].astype(np.int64).astype("M8[us]").astype("M8[M]")
    moved = months + (12 * (_in_window(years, last_year) - years)).astype("m8[M]")
    clocks = clocks.copy()
    clocks[short] += (moved.astype("M8[us]") - months).astype(np.int64)
    return clocks


def _years(clocks: Floats) -> Ints:
    return clocks.astype(np.int64).astype("M8[us]").astype("M8[Y]").astype(np.int64) + 1970


def _in_window(years: Ints, last_year: int) -> Ints:
    return last_year - (last_year - years) % 100
