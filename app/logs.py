"""Logs on standard error: a JSON object a line, or plain text on a terminal."""

import logging
import sys
import traceback
from datetime import UTC, datetime
from typing import Any

import orjson

log = logging.getLogger("boostd")

_TERMINAL = sys.stderr.isatty()


def line(level: str, message: str, fields: dict[str, Any]) -> str:
    now = datetime.now(UTC)
    if _TERMINAL:
        details = "".join(f" {name}={value!r}" for name, value in fields.items() if name != "traceback")
        return f"{now.astimezone():%H:%M:%S} {level:7} {message}{details}{fields.get('traceback', '')}"
    return orjson.dumps({"time": now, "level": level, "message": message, **fields}).decode()


def fields(**values: Any) -> dict[str, Any]:
    """The `extra` of a logging call that adds these values to its line."""
    return {"fields": values}


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        values = dict(getattr(record, "fields", {}))
        if record.exc_info and record.exc_info[0]:
            # An exception's own text is left out, as it may quote the user's data.
            values["exception"] = record.exc_info[0].__name__
            values["traceback"] = "\n" + "".join(traceback.format_tb(record.exc_info[2]))
        return line(record.levelname.lower(), record.getMessage().strip(), values)


def configure() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter())
    logging.basicConfig(handlers=[handler])
    log.setLevel(logging.INFO)
