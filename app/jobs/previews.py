"""A table's preview as work for a worker, which is where whole tables are parsed."""

import orjson

from app.jobs.runner import Report
from app.modeling.preview import preview
from app.tables.payload import Payload


def write_preview(payload: Payload, _: Report) -> bytes:
    return orjson.dumps(preview(payload))
