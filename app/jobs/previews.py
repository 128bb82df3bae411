"""A table's preview as work for a worker, which is where whole tables are parsed."""

import orjson

from ..modeling.preview import preview
from ..tables.payload import Payload
from .runner import Report


def write_preview(payload: Payload, _: Report) -> bytes:
    return orjson.dumps(preview(payload))
