"""Ways to send one table, and to see how it was read."""

import csv
import io
import json
from urllib.parse import parse_qs

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
from pydantic.alias_generators import to_snake

from boostd.modeling.reading import read_request
from boostd.modeling.requests import ScoreRequest
from boostd.tables.inference import infer_schema
from boostd.tables.payload import ARROW, CSV, JSON, JSON_LINES, PARQUET, WORKBOOKS, Payload
from boostd.tables.readers.json import read_json
from boostd.tables.types import Categorical

FORMS = ("rows", "records", "columns", "csv", "parquet", "arrow")


def options_in(query):
    """A payload's options from the text of a query. A name that is repeated gives a list."""
    found = parse_qs(query, keep_blank_values=True)
    return {to_snake(name): values if len(values) > 1 else values[0] for name, values in found.items()}


def as_json(query="", **members):
    return Payload(json.dumps(members, default=str).encode(), JSON, options_in(query))


def as_csv(text, query="", content_type=CSV):
    body = text.encode() if isinstance(text, str) else text
    return Payload(body, content_type, options_in(query))


def as_parquet(table, query="", **options):
    sink = io.BytesIO()
    pq.write_table(pa.table(table), sink, **options)
    return Payload(sink.getvalue(), PARQUET, options_in(query))


def as_arrow(table, query="", **options):
    table, sink = pa.table(table), io.BytesIO()
    with pa.ipc.new_stream(sink, table.schema, options=pa.ipc.IpcWriteOptions(**options)) as writer:
        writer.write_table(table)
    return Payload(sink.getvalue(), ARROW, options_in(query))


def as_lines(items, query=""):
    return Payload("".join(f"{json.dumps(item)}\n" for item in items).encode(), JSON_LINES, options_in(query))


def as_workbook(sheets, query="", change=lambda _: None):
    """`sheets` are rows of cells, or several sheets' by name. `change` may edit the openpyxl workbook."""
    book, sink = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for name, rows in (sheets if isinstance(sheets, dict) else {"Sheet1": sheets}).items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    change(book)
    book.save(sink)
    return Payload(sink.getvalue(), WORKBOOKS["xlsx"], options_in(query))


def as_form(form, columns, query=""):
    rows = list(zip(*columns.values(), strict=True))
    if form == "csv":
        text = io.StringIO()
        csv.writer(text).writerows([list(columns), *rows])
        return as_csv(text.getvalue(), query)
    if form in ("parquet", "arrow"):
        return (as_parquet if form == "parquet" else as_arrow)(columns, query)
    if form == "rows":
        return as_json(query, X=rows, feature_names=list(columns))
    records = [dict(zip(columns, row, strict=True)) for row in rows]
    return as_json(query, X=records if form == "records" else columns)


def table_of(payload, expected=(), inherited=None):
    members = None
    if payload.format == "json":
        members = read_json(payload.decode()[0])
        members = {name: value for name, value in members.items() if name in ScoreRequest.model_fields}
    return read_request(payload, ScoreRequest, lambda _: expected, members, inherited or {})[1]


def typed(payload, categorical=()):
    """The schema, the matrix and the warnings that a fit would get from all the columns."""
    table = table_of(payload)
    positions = [position for position in range(table.width) if position not in table.saved_index]
    schema, X, _, warnings = infer_schema(table, positions, dict.fromkeys(categorical, Categorical))
    return schema, X, table.warnings + warnings


def encoded(schema, payload):
    inputs, warnings = schema.encode(table_of(payload, schema.names if schema.named else None))
    return inputs.X, warnings
