"""The route that reads a table without fitting it."""

from functools import partial
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, Field

from ...jobs.previews import write_preview
from ...modeling.requests import PreviewQuery, PreviewRequest
from ...tables.payload import Payload
from ..admission import read_in_worker
from ..bodies import Body
from ..dependencies import (
    API_KEY,
    ServiceDep,
)
from ..openapi import extra, table_body
from ..responses import JsonBytes
from ..schemas import Split

router = APIRouter(prefix="/tables", tags=["Fitting"], dependencies=API_KEY)


class Column(BaseModel):
    name: str
    type: Literal["numeric", "categorical", "datetime", "text"] | None
    n_distinct: int | None
    n_missing: int | None
    cells: list[str | float | None] | None = Field(description="The first five, with dates year first.")
    is_index: bool = Field(description="Whether it is a data frame's saved row index, which fits leave out.")
    error: str | None = Field(description="Why a fit would refuse it. Its type, counts and cells are null.")


class Preview(BaseModel):
    n_rows: int
    columns: list[Column]
    split: Split | None = Field(None, description="With `target`, how a fit would hold rows out.")
    sheets: list[str] | None = Field(None, description="A workbook's sheets.")
    sheet: str | None = Field(None, description="The one that was read.")
    warnings: list[str]


@router.post("/preview", response_model=Preview, openapi_extra=extra(table_body(PreviewRequest)))
async def preview_table(
    request: Request, service: ServiceDep, query: Annotated[PreviewQuery, Query()]
) -> Response:
    """Each column's name, type and first cells, as a fit would read them. Nothing is fitted or stored."""
    with Body(request, service) as body:
        payload = Payload(await body.read(), body.content_type, query.options)
        return JsonBytes(await read_in_worker(body, partial(write_preview, payload)))
