"""A request body, with what the client said about it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from ..errors import UnsupportedMediaType, quote

Format = Literal["json", "jsonl", "csv", "workbook", "parquet", "arrow"]

JSON = "application/json"
CSV = "text/csv"
PARQUET = "application/vnd.apache.parquet"
ARROW = "application/vnd.apache.arrow.stream"

_FORMATS: dict[str, Format] = {
    JSON: "json",
    "": "json",
    "text/plain": "json",  # As a bare `fetch` labels it.
    "application/x-www-form-urlencoded": "json",  # As `curl -d` labels it.
    CSV: "csv",
    "application/csv": "csv",
    "text/tab-separated-values": "csv",
    "application/vnd.ms-excel": "csv",  # As browsers on Windows label a .csv file.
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

    @property
    def format(self) -> Format:
        media_type = self.content_type.partition(";")[0].strip().lower()
        if found := _FORMATS.get(JSON if media_type.endswith("+json") else media_type):
            return found
        raise UnsupportedMediaType(
            f"A body of type {quote(media_type)} cannot be read. "
            f"Send the table itself as the body, with the Content-Type {JSON}, {CSV}, {PARQUET} or {ARROW}."
        )

    @property
    def unpacks(self) -> bool:
        """Whether the table can be far larger than the body, whose size then says little about the work."""
        return self.format in ("workbook", "parquet", "arrow")

    def utf8(self) -> bytes:
        """A text body as UTF-8, without a byte-order mark."""
        charset = self.content_type.lower().partition("charset=")[2].partition(";")[0].strip('" ')
        if charset in ("", "utf-8") and self.body.isascii():  # Spares a large body two copies.
            return self.body
        from bs4.dammit import UnicodeDammit  # Slow to import, and most bodies never come this far.

        text = UnicodeDammit(self.body, charset.split(), user_encodings=["utf-8", "cp1252", "latin-1"])
        return (text.unicode_markup or "").encode(errors="replace")
