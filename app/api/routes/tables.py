"""The route that reads a table without fitting it."""

from functools import partial
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, Field

from ...jobs.previews import write_preview
from ...modeling.requests import PreviewQuery, PreviewRequest
from ...modeling.tasks import Label
from ...registry import catalog
from ...tables.payload import Payload
from ..admission import read_in_worker
from ..bodies import Body
from ..dependencies import API_KEY, ServiceDep
from ..openapi import extra, table_body
from ..schemas import Split

router = APIRouter(prefix="/tables", tags=["Fitting"], dependencies=API_KEY)

ColumnType = Literal["numeric", "categorical", "datetime", "text"]


class Column(BaseModel):
    name: str
    type: ColumnType | None
    unit: str | None = Field(description="Of a column of amounts, such as `€` or `kg`.")
    n_distinct: int | None
    n_missing: int | None
    cells: list[str | float | None] | None = Field(description="The first five, with dates year first.")
    is_index: bool = Field(description="Whether it is a data frame's saved row index, which fits leave out.")
    is_feature: bool | None = Field(description="With a target, whether a fit would learn from it.")
    error: str | None = Field(description="Why a fit would refuse it. Its type, counts and cells are null.")
    warnings: list[str] = Field(description="Those about this column alone.")


class KeptFeature(BaseModel):
    name: str = Field(description="In this table.")
    was: str = Field(description="Its name in the last fit.")
    type: ColumnType = Field(description="Its type in the last fit.")


class LastFit(BaseModel):
    task: str
    target: str | None
    target_now: str | None = Field(description="That column's name in this table, if it is there.")
    params: dict[str, str] = Field(description="Its preset and the parameters given, as a query writes them.")
    reading: dict[str, Any] = Field(description="Its reading options, such as `decimal`.")
    kept: list[KeptFeature] = Field(description="Its features that this table has.")
    new: list[str] = Field(description="The columns that its table did not have.")
    absent: list[str] = Field(description="Its features that this table lacks.")


class Preview(BaseModel):
    n_rows: int
    columns: list[Column]
    options: dict[str, Any] = Field(description="Those given or inherited, with this table's column names.")
    task: str | None = Field(description="With a target, the task of a fit.")
    classes: list[Label] | None
    positive_class: Label | None
    split: Split | None = Field(None, description="With a target, how a fit would hold rows out.")
    holds_out: bool | None = Field(description="Whether it would hold any out, with these parameters.")
    last_fit: LastFit | None = Field(description="With `model`, the fit that a refit would inherit from.")
    sheets: list[str] | None = Field(None, description="A workbook's sheets.")
    sheet: str | None = Field(None, description="The one that was read.")
    presets: list[str]
    losses: list[str] = Field(description="Those for the task, or all while it is unknown.")
    error: str | None = Field(description="Why a fit would be refused.")
    warnings: list[str]


@router.post("/preview", response_model=Preview, openapi_extra=extra(table_body(PreviewRequest), [404]))
async def preview_table(
    request: Request, service: ServiceDep, query: Annotated[PreviewQuery, Query()]
) -> Response:
    """The columns, task and split, as a fit with the same query would take them. Nothing is stored."""
    recipe, headers = None, {}
    if (model := query.model) is not None:
        version, recipe = await service.database.read(
            lambda db: (catalog.find(db, model), catalog.current_recipe(db, model))
        )
        headers["ETag"] = f'"{version.etag}"'  # With If-Match, the refit then inherits just what was shown.
    with Body(request, service) as body:
        payload = Payload(await body.read(), body.content_type, query.options)
        answer = await read_in_worker(body, partial(write_preview, payload, recipe, query.partial))
    return Response(answer, headers=headers, media_type="application/json")
