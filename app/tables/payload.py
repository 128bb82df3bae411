"""A request body, with what the client said about it."""

import codecs
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Literal

from ..errors import InvalidRequest, UnreadableBody, UnsupportedMediaType, quote
from .spool import Spool

Format = Literal["json", "jsonl", "csv", "workbook", "parquet", "arrow"]

JSON = "application/json"
CSV = "text/csv"
PARQUET = "application/vnd.apache.parquet"
ARROW = "application/vnd.apache.arrow.stream"
JSON_LINES = "application/x-ndjson"
WORKBOOKS = {
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    "xlsm": "application/vnd.ms-excel.sheet.macroenabled.12",
    "xlsb": "application/vnd.ms-excel.sheet.binary.macroenabled.12",
    "xls": "application/vnd.ms-excel",
    "ods": "application/vnd.oasis.opendocument.spreadsheet",
}
MEDIA_TYPES = {"csv": CSV, "parquet": PARQUET, "arrow": ARROW, "json": JSON, "jsonl": JSON_LINES, **WORKBOOKS}
EXTENSIONS = (
    {f".{format}": format for format in MEDIA_TYPES}
    | {".pq": "parquet", ".ndjson": "jsonl"}
    | dict.fromkeys((".arrows", ".feather", ".ipc"), "arrow")
)

_WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1")  # A zip archive, or an xls file.
_NOT_CHARSETS = ("idna", "punycode", "unicode-escape", "raw-unicode-escape")
_FORMATS: dict[str, Format] = {
    JSON: "json",
    "": "json",
    "text/plain": "json",  # As a bare `fetch` labels it.
    "application/x-www-form-urlencoded": "json",  # As `curl -d` labels it.
    JSON_LINES: "jsonl",
    "application/ndjson": "jsonl",
    "application/jsonl": "jsonl",
    "application/jsonlines": "jsonl",
    "application/x-jsonlines": "jsonl",
    **dict.fromkeys(WORKBOOKS.values(), "workbook"),
    CSV: "csv",
    "application/csv": "csv",
    "text/tab-separated-values": "csv",
    WORKBOOKS["xls"]: "csv",  # Browsers on Windows label a .csv file so too. The first bytes tell.
    PARQUET: "parquet",
    "application/x-parquet": "parquet",
    ARROW: "arrow",
    "application/vnd.apache.arrow.file": "arrow",
}


@dataclass(frozen=True)
class Payload:
    body: bytes
    content_type: str = JSON
    # Options and parameters that were given beside the body, by name: as values, or as a query's texts.
    options: Mapping[str, Any] = field(default_factory=dict)
    # From Python, in place of a body: the members of a JSON request, with each `X` a `Table` already.
    members: dict[str, Any] | None = None
    spool: Spool | None = None  # In place of a large Parquet or Arrow body.

    @property
    def size(self) -> int:
        return len(self.body if self.spool is None else self.spool)

    def view(self) -> memoryview:
        """The bytes that were sent, wherever they are."""
        return memoryview(self.body) if self.spool is None else self.spool.view()

    @property
    def format(self) -> Format:
        if self.content_type == JSON:  # Most predictions, which ask more than once.
            return "json"
        media_type = _media_type(self.content_type)
        if found := _FORMATS.get(JSON if media_type.endswith("+json") else media_type):
            return "workbook" if found == "csv" and self.body.startswith(_WORKBOOK_STARTS) else found
        raise UnsupportedMediaType(
            f"A body of type {quote(media_type)} cannot be read. "
            f"Send the table itself as the body, with the Content-Type {JSON}, {CSV}, {PARQUET}, {ARROW}, "
            f"{JSON_LINES} or, for any workbook, {WORKBOOKS['xls']}."
        )

    def decode(self, encoding: str | None = None, fallback: str | None = None) -> tuple[bytes, list[str]]:
        """A text body as UTF-8, and a warning if its character set had to be assumed.

        A byte-order mark comes first, then what the client says, then UTF-8, and only then `fallback`.
        """
        charset = self.content_type.lower().partition("charset=")[2].partition(";")[0].strip('" ')
        if not (encoding or fallback) and charset in ("", "utf-8") and self.body.isascii():
            return self.body, []  # Spares a large body two copies.
        from bs4.dammit import UnicodeDammit  # Slow to import, and most bodies never come this far.

        stated = _codec(encoding or charset)
        if encoding and not stated:
            raise InvalidRequest(f"`encoding` names no character set: {quote(encoding)}. Try windows-1250.")
        last = _codec(fallback or "")
        # UTF-16 can pass for UTF-8, except that no table holds a zero byte.
        order = [stated, last if b"\0" in self.body[:40] else None, "utf-8", last, "cp1252", "iso8859-1"]
        text = UnicodeDammit(self.body, user_encodings=list(filter(None, order)))
        used = text.original_encoding or "utf-8"
        data = (text.unicode_markup or "").encode(errors="replace")
        if used == stated or text.detector.sniffed_encoding == used or (used == "utf-8" and not encoding):
            return data, []
        if encoding:
            raise UnreadableBody(f"This is not {quote(encoding)} text. Correct `encoding`, or leave it out.")
        name = f"{fallback}, as at the last fit" if used == last else used.replace("cp", "windows-")
        return data, [
            f"The text is not UTF-8, and was read as {name}. If letters look wrong, name its character "
            "set in `encoding`, such as windows-1250."
        ]


def is_columnar(content_type: str) -> bool:
    """Whether a body of this type is read in place, and so may be a `Spool`."""
    return _FORMATS.get(_media_type(content_type)) in ("parquet", "arrow")


def _media_type(content_type: str) -> str:
    return content_type.partition(";")[0].strip().lower()


def _codec(name: str) -> str | None:
    """Python's name for a character set. Its other codecs, such as base64, do not count."""
    with suppress(LookupError, ValueError):
        if (codec := codecs.lookup(name).name) not in _NOT_CHARSETS and "a".encode(codec):
            return codec
    return None
