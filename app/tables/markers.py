"""Cells that a user or a fit has named as meaning "no value", and the evidence by which a fit names them."""

import re
from collections.abc import Collection, Sequence
from functools import lru_cache

import numpy as np
import pyarrow as pa

from . import numbers
from .columns import Cell, Column, Distinct, blanked, distinct
from .spelling import category_text, category_texts

MOST_WORDS = 3  # More different words than this among numbers say more than "no value".
_DIGIT = re.compile(r"\d")


@lru_cache(maxsize=256)
def spellings(markers: tuple[str, ...]) -> frozenset[str | None]:
    """The markers as `category_text` spells them."""
    return frozenset(map(category_text, markers))


@lru_cache(maxsize=256)
def as_numbers(markers: tuple[str, ...]) -> tuple[float, ...]:
    """Those that are numbers, such as -999. They stand for that number however it is written."""
    return tuple(found["."] for found in map(numbers.readings, markers) if "." in found)


def without(column: Column, markers: tuple[str, ...]) -> Column:
    """The column with no value wherever it holds one of the markers."""
    if not markers:
        return column
    if isinstance(column, np.ndarray) or (
        isinstance(column, pa.ChunkedArray) and pa.types.is_floating(column.type)
    ):
        return blanked(column, np.isin(np.asarray(column, np.float64), as_numbers(markers)))
    cells, known = distinct(column), spellings(markers)
    return blanked(column, cells.spread([text in known for text in category_texts(cells)]) > 0)


def recurring_words(cells: Distinct, filled: Sequence[int]) -> list[int]:
    """The positions of a few words that recur among cells with digits, as `k.A.` or `unknown` do.

    A word that stands once is more likely a mistake, and is left to be reported as one.
    """
    words = []
    for position in sorted(set(cells.unlike(r".*\d.*")).intersection(filled)):
        if isinstance(cell := cells.cells[position], str) and not _DIGIT.search(cell):
            words.append(position)
            if len(words) > 4 * MOST_WORDS:  # Each may come with blanks around it, or without.
                return []
    texts = [category_text(cells.cells[position]) for position in words]
    counts = dict.fromkeys(texts, 0)
    for text, count in zip(texts, cells.counts[words].tolist(), strict=True):
        counts[text] += count
    recurring = [position for position, text in zip(words, texts, strict=True) if counts[text] > 1]
    return recurring if len(counts) <= MOST_WORDS else []


def texts_of(cells: Sequence[Cell], positions: Collection[int]) -> tuple[str, ...]:
    return tuple(sorted({category_text(cells[position]) or "" for position in positions}))
