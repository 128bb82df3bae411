"""What stands around a number: a currency, a unit or a percent sign, and the signs that accountants use."""

import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple

_CURRENCY_NAMES = (
    "aed ars aud bdt bgn brl cad chf clp cny cop czk dkk egp eur gbp ghs hkd huf idr ils inr isk jpy kes krw "
    "kzt lkr mad mxn myr ngn nok npr nzd pen php pkr pln qar rmb ron rsd rub sar sek sgd thb try twd uah usd "
    "vnd zar fr sfr kč kr ksh lei rm rp tk tl \u0440\u0443\u0431 грн 円 元 원"
)
_CURRENCIES = frozenset(_CURRENCY_NAMES.split())
# Any word may follow a number. Only these may lead it, or `Room 12` would be an amount.
_MEASURES = frozenset(["%", "kg", "km", "cm", "mm", "m2", "ml", "kw", "kwh", "lb", "oz", "°c", "°f"])
_SAME = {
    spelling: key
    for key, spellings in {
        "eur": "€ euro",
        "usd": "$ us$ dollar",
        "gbp": "£",
        "inr": "₹ rs rupee",
        "pln": "zł",
        "brl": "r$",
        "%": "percent pct",
        "cc": "ccm cm3",
        "year": "yr",
        "h": "hr hour",
        "min": "minute",
        "s": "sec second",
        "mi": "mile",
    }.items()
    for spelling in spellings.split()
}
_POINT_CURRENCIES = frozenset({"usd", "gbp", "inr", "¥"})
_MAGNITUDES = {
    word: size
    for size, words in {
        1e3: "k thousand tsd",
        1e5: "lakh lac",
        1e6: "m mn mio million",
        1e7: "cr crore",
        1e9: "b bn mrd billion",
    }.items()
    for word in words.split()
}
_FRAME = re.compile(
    r"(?P<signs>[-+( ]*)(?P<before>[^-+()0]*?)(?P<inner>[-+( ]*)0(?:[.,]-+)?"
    r"(?P<close>[-) ]*)(?P<after>(?:[^-+()].*?)?)(?P<end>[-) ]*)"
)
_WORD = r"(?:[^\W\d_]|[°%‰])(?:[^\W\d_]|[.°^])*(?:(?<=[mMtn^])[23])?"
_UNIT = re.compile(rf"['\"\u2032]{{1,2}}|°|{_WORD}(?:(?: ?/ ?(?:100 ?)?| ){_WORD}){{0,2}}")
# These make a rank, a time of day or a label of the number: 3rd, 2nd floor, 6 pm, 12A, 65 or more.
_NO_UNIT = re.compile(r"(?i:(?:st|nd|rd|th|e|er|re|ème|[ap]\.?m\.?)\b.*)|[A-FH-JN-UX-Zabcfoy]|[ºª].*")
_OPEN_ENDED = re.compile(r"(?i)\b(?:or|and|more|plus|less|over|under)\b")
_DASHES = str.maketrans("\u2212\u2013", "--")


class Frame(NamedTuple):
    unit: str  # As it was written; empty for none.
    factor: float  # The sign, times what `k` or `million` stands for beside a currency.


BARE = Frame("", 1.0)


@lru_cache(maxsize=1024)
def key(unit: str) -> str:
    """What the spellings of one unit share: `kms`, `Km` and `km.`, or `€` and `EUR`."""
    text = re.sub(r"[ .^]", "", unicodedata.normalize("NFKC", unit))
    if re.fullmatch(r"m(?:Wh?|Pa|Hz|[JV])|[MGT]b", text):  # Case tells milli from mega, and bits from bytes.
        return text
    text = text.casefold()
    text = text.removesuffix("s") if len(text) > 2 and "/" not in text else text
    return _SAME.get(text, text)


def is_currency(unit: str) -> bool:
    has_symbol = any(unicodedata.category(character) == "Sc" for character in unit)
    return (has_symbol and len(unit) <= 4 and "/" not in unit) or key(unit) in _CURRENCIES


def has_decimal_point(unit: str) -> bool:
    """Whether those who use this currency write 1,234.5."""
    return key(unit) in _POINT_CURRENCIES


def is_magnitude(unit: str) -> bool:
    """Beside such a unit, a bare number is not in that unit: 950 and 1.2k."""
    return key(unit) in _MAGNITUDES and unit != "m"


@lru_cache(maxsize=1024)
def read_frame(text: str) -> Frame | None:
    """What a cell says besides its number, for which `text` has a 0: `($0)` or `0 km/h`. None for a code."""
    if re.search("0[ºª]", text):  # Normalising would make letters of these.
        return None
    text = " ".join(unicodedata.normalize("NFKC", text).translate(_DASHES).split())
    match = _FRAME.fullmatch(text.removesuffix("/-"))  # As in Rs. 500/-, it only says "and no more".
    if not match:
        return None
    before, after = match["before"].strip(), match["after"]
    signs = "".join(match.group("signs", "inner", "close", "end")).replace(" ", "")
    if signs not in ("", "+", "-", "()") or ("-" in match["close"] and after and not is_currency(after)):
        return None
    if before and not is_currency(before) and key(before) not in _MEASURES:
        return None
    factor = -1.0 if signs in ("-", "()") else 1.0
    size, _, rest = after.partition(" ")
    if key(size) in _MAGNITUDES and is_currency(before or rest):
        factor, after = factor * _MAGNITUDES[key(size)], rest
    if before and key(after) == key(before):
        after = ""
    if after and not _is_unit(after, attached=not match["close"], rate=bool(before)):
        return None
    return Frame(f"{before} {after}".strip(), factor)


def _is_unit(text: str, attached: bool, rate: bool) -> bool:
    if _OPEN_ENDED.search(text) or (_NO_UNIT.fullmatch(text) and (attached or key(text) in ("am", "pm"))):
        return False
    money, slash, per = text.partition("/")
    if is_currency(money.strip()) or (rate and not money):
        return not slash or bool(_UNIT.fullmatch(per.strip()))
    return bool(_UNIT.fullmatch(text))
