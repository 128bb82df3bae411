"""The route that reads a table without fitting it."""

from functools import partial
from typing import Literal

from fastapi import APIRouter, Response
from pydantic import BaseModel, Field

from ..jobs.previews import write_preview
from ..modeling.preview import PreviewQuery, PreviewRequest
from ..tables.payload import Payload
from .call import Current
from .openapi import table_body, takes
from .replies import JsonBytes

router = APIRouter(prefix="/tables", tags=["Fitting"])


class Column(BaseModel):
    name: str
    type: Literal["numeric", "categorical", "datetime"] | None
    n_distinct: int | None
    n_missing: int | None
    cells: list[str | float | None] | None = Field(description="The first five, with dates year first.")
    is_index: bool = Field(description="Whether it is a data frame's saved row index, which fits leave out.")
    error: str | None = Field(description="Why a fit would refuse it. Its type, counts and cells are null.")


class Preview(BaseModel):
    n_rows: int
    columns: list[Column]
    warnings: list[str]


@router.post(
    "/preview", response_model=Preview, openapi_extra=takes(PreviewQuery, body=table_body(PreviewRequest))
)
async def preview_table(call: Current) -> Response:
    """Each column's name, type and first cells, as a fit would read them. Nothing is fitted or stored."""
    payload = Payload(await call.body(), call.header(b"content-type"), call.query())
    return JsonBytes(await call.service.offload.run(partial(write_preview, payload)))
