"""From a request's body to its answer's bytes in one call, which can run on the loop or in a worker."""

import json
from collections.abc import Callable, Collection
from typing import Any

import orjson

from ..modeling.answers import Answer
from ..modeling.model import Model
from ..modeling.rendering import render
from ..tables.allowance import VALUE_BYTES, require
from ..tables.payload import JSON, Payload

HEADER_BYTES = 3000  # Proxies refuse an answer whose headers pass 4 KB.


def write_answer(
    ask: Callable[..., Answer],
    payload: Payload,
    options: dict[str, Any],
    version: int,
    media_type: str,
    model: Model,
    threads: int,
) -> tuple[bytes, dict[str, str] | None]:
    """The body, and the headers that carry what a table has no place for."""
    answer = ask(model, payload, threads=threads, **options)
    if "kept" in answer:
        _require_room_for(answer["kept"].values())
    if media_type == JSON:
        answer["version"] = version
        return orjson.dumps(answer, option=orjson.OPT_SERIALIZE_NUMPY), None
    headers = {"Boostd-Version": str(version), "Boostd-Warnings": _for_header(answer["warnings"])}
    return render(answer, media_type), headers


def _require_room_for(kept: Collection[list[Any]]) -> None:
    """A table holds a long text once however many rows repeat it, but an answer spells out each."""
    n_rows = max(map(len, kept), default=0)
    letters = sum(len(cell) for column in kept for cell in column if type(cell) is str)
    require(n_rows, other_bytes=VALUE_BYTES * n_rows * len(kept) + 4 * letters)


def _for_header(warnings: list[str]) -> str:
    """A JSON list in ASCII, so that the users' text in it stays text."""
    shown: list[str] = []
    size = 0
    for warning in warnings:
        size += len(json.dumps(warning))
        if size > HEADER_BYTES:
            shown.append(f"{len(warnings) - len(shown)} more warnings. Ask for JSON to see them.")
            break
        shown.append(warning)
    return json.dumps(shown).replace("\x7f", r"\u007f")
