"""Ways to send one table, and to see how it was read."""

import csv
import io
import json
from urllib.parse import parse_qs

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic.alias_generators import to_snake

from boostd.tables.inference import infer_schema
from boostd.tables.options import CsvOptions, Spelling
from boostd.tables.payload import ARROW, CSV, JSON, PARQUET, Payload
from boostd.tables.readers.arrow import read_arrow
from boostd.tables.readers.csv import read_csv
from boostd.tables.readers.json import read_json, to_table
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


def table_of(payload, expected=()):
    query = dict(payload.options)
    spelling = Spelling(**{name: query.pop(name) for name in Spelling.model_fields if name in query})
    if payload.format == "json":
        members = read_json(payload.utf8())
        table = to_table(members["X"], len(payload.body))
        table.names = members.get("feature_names", table.names)
    elif payload.format == "csv":
        table = read_csv(payload.utf8(), CsvOptions(**query), expected)
    else:
        table = read_arrow(payload.body, payload.format)
    spelling.apply(table)
    return table


def typed(payload, categorical=()):
    """The schema, the matrix and the warnings that a fit would get from all the columns."""
    table = table_of(payload)
    positions = [position for position in range(table.width) if position not in table.saved_index]
    schema, inputs, warnings = infer_schema(table, positions, dict.fromkeys(categorical, Categorical))
    return schema, inputs.X, table.warnings + warnings


def encoded(schema, payload):
    inputs, warnings = schema.encode(table_of(payload, schema.names if schema.named else None))
    return inputs.X, warnings
