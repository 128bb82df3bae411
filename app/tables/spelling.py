"""How names, categories and missing values are spelt."""

import re
import unicodedata
from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ..errors import quote
from .columns import Cell, Distinct

# These mean "no value" among numbers or dates. Among categories they are categories: NA is also Namibia.
_MARKERS = frozenset(
    {"", "?", "-", "--", "–", "—", ".", "na", "n/a", "n.a.", "<na>", "nan", "nat", "null", "none", "\\n"}
    | {"#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!", "..", "...", ":", "#nv"}
)
_MARKER_SHAPES = re.compile(
    r"[-–—.…:?_/#]+"  # Punctuation, as statistics offices use it.
    r"|#[¡¿]?(?:[^\W\d_a-z]|[/._ ])+(?:/0)?[!?]?|Err:\d{3}"  # A spreadsheet's errors, in any language.
    r"|(?:0000[-/.]00[-/.]00|00[-/.]00[-/.]0000)(?:[ T][0:.]+)?"  # A database's empty date.
)
_WHOLE = re.compile(r"(-?(?:0|[1-9][0-9]*))\.0+")
_BOOLEANS = {"True": "true", "TRUE": "true", "False": "false", "FALSE": "false"}
# ASCII without blanks around it, that is too long for a boolean and no whole number such as 1.0.
_AS_IT_STANDS = r"[!-~][ -~]{4,}[!-/1-~]|[!-\-/-~][ -\-/-~]*0|[:-~][ -~]*[0-9]"


def tidy(text: str) -> str:
    """Without blanks around it, and with accents stored one way."""
    return unicodedata.normalize("NFC", text.strip().strip("\0\ufeff\u200b").strip())


def fold(name: str) -> str:
    """What is left of a column's name when letter case and the way of joining words do not count."""
    return "_".join(name.casefold().split())


def means_missing(cell: Cell) -> bool:
    if not isinstance(cell, str):
        return cell is None or cell != cell
    text = cell.strip()
    return len(text) < 30 and (text.lower() in _MARKERS or bool(_MARKER_SHAPES.fullmatch(text)))


def filled(cells: Distinct) -> list[int]:
    """The positions of the cells that do not mean "no value"."""
    suspects = cells.unlike(r"[^:]*[1-9].*")  # Of the markers, only Err:502 has such a digit.
    gone = {position for position in suspects if means_missing(cells.cells[position])}
    return [position for position in range(len(cells.cells)) if position not in gone]


def without_markers(texts: pa.ChunkedArray) -> pa.ChunkedArray:
    """Trimmed texts, with null for the commonest of those that mean "no value"."""
    texts = pc.ascii_trim_whitespace(texts)
    return pc.if_else(pc.is_in(pc.ascii_lower(texts), pa.array(_MARKERS, texts.type)), None, texts)


def category_text(cell: Cell) -> str | None:
    """The one spelling of a category, whichever format carried it: 1, 1.0 and "1" are all "1"."""
    if isinstance(cell, str):
        text = tidy(cell)
        whole = text.endswith("0") and _WHOLE.fullmatch(text)
        return whole[1] if whole else _BOOLEANS.get(text, text) or None
    if cell is None or cell != cell:
        return None
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell).lower()


def category_texts(cells: Distinct) -> list[str | None]:
    """As `category_text` gives them. Most texts are in that spelling already."""
    texts: list[Any] = cells.cells.copy()
    for position in cells.unlike(_AS_IT_STANDS):
        texts[position] = category_text(texts[position])
    return texts


def listing(values: Iterable[object], most: int = 5) -> str:
    """A few values for a message, and the number of the rest."""
    values = list(values)
    rest = f" and {len(values) - most:,} more" if len(values) > most else ""
    return ", ".join(map(quote, values[:most])) + rest


def suggestion(word: str, choices: Iterable[str], cutoff: float = 0.6) -> str:
    close = get_close_matches(word[:100], [choice for choice in choices if len(choice) < 100], 1, cutoff)
    return f" Did you mean {quote(close[0])}?" if close else ""


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
