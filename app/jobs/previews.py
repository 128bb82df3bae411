"""A table's preview as work for a worker, which is where whole tables are parsed."""

import orjson

from ..modeling.preview import preview
from ..modeling.recipe import Recipe
from ..tables.payload import Payload
from .runner import Report


def write_preview(payload: Payload, recipe: bytes | None, is_partial: bool, _: Report) -> bytes:
    previous = Recipe.model_validate_json(recipe) if recipe else None
    return orjson.dumps(preview(payload, previous, is_partial=is_partial))
