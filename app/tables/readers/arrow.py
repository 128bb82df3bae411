"""Parquet and Arrow bodies."""

from base64 import b64decode
from contextlib import suppress
from typing import Any
from uuid import UUID

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyarrow import types

from ...errors import TooLarge, UnreadableBody
from ..allowance import require
from ..columns import is_exact, is_numbers, is_text
from ..payload import Format
from ..table import Table, check_size, most_cells
from .cleanup import saved_index
from .periods import period_starts

_BYTES_PER_CELL = 16
_FRAME_MAGICS = (0x184D2204, 0xFD2FB528)  # LZ4 and Zstandard.
_SCANNED = 2**17  # Words that are searched at a time, so that they stay in the cache.
_VIEWS = (pa.string_view(), pa.binary_view())
_TEXTS = (pa.string(), pa.large_string(), pa.binary(), pa.large_binary(), *_VIEWS)
_PER_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}


def read_arrow(body: memoryview, format: Format) -> Table:
    try:
        source, fields = _read_parquet(body) if format == "parquet" else _read_ipc(body)
        check_size(source.num_rows, source.num_columns, most_cells(len(body)))
        source.validate(full=True)  # Arrow's kernels trust offsets and indices.
        return from_arrow(source, fields, len(body), format)
    except (pa.ArrowException, OSError, ValueError) as error:
        reason = str(error).partition("\n")[0][:120].rstrip(". ")
        raise UnreadableBody(
            f"This is not a readable {format.capitalize()} table ({reason}). Send the whole file, unchanged.",
            "With curl, use --data-binary.",
        ) from None


def from_arrow(source: pa.Table, fields: pa.Schema, size: int, format: Format = "arrow") -> Table:
    """`fields` are the types as they were declared, and `size` the bytes that the table came in."""
    names = source.column_names if any(source.column_names) else []
    columns = map(_unwrapped, source.columns, source.schema)
    table = Table.from_columns([_plain(column, size) for column in columns], names or None)
    table.format, table.saved_index = format, saved_index(names)
    table.declared = {
        position: "category" if types.is_dictionary(kind) else "text"
        for position, kind in enumerate(fields.types)
        if types.is_dictionary(kind) or kind in _TEXTS
    }
    with suppress(ValueError, KeyError, TypeError):
        index = orjson.loads(source.schema.metadata[b"pandas"])["index_columns"]
        table.saved_index = tuple(
            k for k, name in enumerate(names) if name in index or k in table.saved_index
        )
    return table


def _check_bytes(unpacked: int, size: int) -> None:
    if unpacked > (most := _BYTES_PER_CELL * most_cells(size)):
        raise TooLarge(
            f"The table unpacks to {unpacked:,} bytes; the limit for a file of this size is {most:,}. "
            "Send fewer rows at a time, or send them uncompressed."
        )
    require(other_bytes=3 * unpacked)  # The file's bytes, Arrow's and ours.


def _open_parquet(body: memoryview, **options: Any) -> pq.ParquetFile:
    # Spark's timestamps reach the year 9999, which nanoseconds cannot hold.
    return pq.ParquetFile(pa.BufferReader(body), coerce_int96_timestamp_unit="us", **options)


def _read_parquet(body: memoryview) -> tuple[pa.Table, pa.Schema]:
    """The columns, and their types as the writer declared them."""
    file = _open_parquet(body)
    metadata = file.metadata
    groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
    check_size(sum(group.num_rows for group in groups), metadata.num_columns, most_cells(len(body)))
    _check_bytes(sum(group.total_byte_size for group in groups), len(body))
    fields = file.schema_arrow
    if any(map(types.is_nested, fields.types)):  # A list holds any number of values in one row.
        chunks = (group.column(index) for group in groups for index in range(group.num_columns))
        _check_bytes(8 * sum(chunk.num_values for chunk in chunks), len(body))
    # Text is read as a dictionary, so that a long value is held once however many rows repeat it.
    texts = [f.name for f in fields if f.type in _TEXTS]
    if texts:
        file = _open_parquet(body, metadata=metadata, read_dictionary=texts)
    return file.read(use_threads=False), _written_schema(metadata, fields)


def _written_schema(metadata: pq.FileMetaData, fields: pa.Schema) -> pa.Schema:
    """Parquet gives categories of numbers back as plain numbers. The writer's own schema still tells."""
    with suppress(KeyError, TypeError, ValueError, OSError, pa.ArrowException):
        written = pa.ipc.read_schema(pa.py_buffer(b64decode(metadata.metadata[b"ARROW:schema"])))
        if written.names == fields.names:
            return written
    return fields


def _read_ipc(body: memoryview) -> tuple[pa.Table, pa.Schema]:
    _check_bytes(_compressed_claims(body), len(body))
    opener = pa.ipc.open_file if bytes(body[:6]) == b"ARROW1" else pa.ipc.open_stream
    source = opener(pa.BufferReader(body), options=pa.ipc.IpcReadOptions(use_threads=False)).read_all()
    return source, source.schema


def _compressed_claims(body: memoryview) -> int:
    """What the compressed buffers unpack to. Arrow will not say, but each frame follows its own size."""
    words = np.frombuffer(body, "<i8", len(body) // 8)
    halves, sizes = words.view("<u4"), [np.zeros(0, np.int64)]
    for first in range(2, len(halves), _SCANNED):
        for magic in _FRAME_MAGICS:
            found = first + np.flatnonzero(halves[first : first + _SCANNED] == magic)
            sizes.append(words[found[found % 2 == 0] // 2 - 1])
    claims = np.concatenate(sizes)
    return int(claims[(claims > 0) & (claims < 2**40)].sum())  # Larger ones are chance, or fit no memory.


def _unwrapped(column: pa.ChunkedArray, field: pa.Field) -> pa.ChunkedArray:
    """What an extension type stands for. One that is not registered here has its name in the metadata."""
    about = field.metadata or {}
    name = about.get(b"ARROW:extension:name", b"").decode()
    details = about.get(b"ARROW:extension:metadata", b"")
    if isinstance(kind := column.type, pa.BaseExtensionType):
        name, details = kind.extension_name, getattr(kind, "__arrow_ext_serialize__", bytes)()
        column = pa.chunked_array([chunk.storage for chunk in column.chunks], kind.storage_type)
    if name == "arrow.bool8":
        return column.cast(pa.bool_())
    if name == "arrow.uuid" and column.type == pa.binary(16):
        return pa.chunked_array(
            [[cell and str(UUID(bytes=cell)) for cell in column.to_pylist()]], pa.string()
        )
    return period_starts(column, details) if name == "pandas.period" else column


def _plain(column: pa.ChunkedArray, size: int) -> pa.ChunkedArray:
    """The same values in one of a few types: numbers, text, booleans, or timestamps."""
    kind = column.type
    if is_numbers(column) and not types.is_float16(kind):
        return column
    if types.is_dictionary(kind) or types.is_run_end_encoded(kind):
        chunks = [_looked_up(chunk, size) for chunk in column.chunks]
        if len({chunk.type for chunk in chunks}) == 1:
            column = pa.chunked_array(chunks)
            return _text_dictionary(column) if types.is_dictionary(column.type) else column
    if types.is_floating(kind) or types.is_null(kind):
        return column.cast(pa.float64())
    if types.is_timestamp(kind) or types.is_date(kind):
        if types.is_timestamp(kind) and kind.unit == "ns":
            column = pc.floor_temporal(column.cast(pa.timestamp("ns")), unit="microsecond")
        return column.cast(pa.timestamp("us", getattr(kind, "tz", None)))
    if types.is_duration(kind):
        return pa.chunked_array([column.cast(pa.int64()).to_numpy() / _PER_SECOND[kind.unit]])
    if kind in _VIEWS:  # Any number of views can share one text. Each begins with its length.
        views = (np.frombuffer(chunk.buffers()[1] or b"", "<u4", 4 * len(chunk)) for chunk in column.chunks)
        _check_bytes(sum(int(view[::4].sum()) for view in views), size)
    if types.is_boolean(kind) or is_text(column):
        return column
    if types.is_decimal(kind):  # Through text, it rounds as the same digits in a CSV do.
        numbers = column.cast(pa.string()).cast(pa.float64())
        return numbers if is_exact(numbers.to_numpy()) else column.cast(pa.string())
    if kind in _TEXTS or types.is_time(kind) or types.is_fixed_size_binary(kind):
        try:
            return column.cast(pa.string())
        except pa.ArrowInvalid:
            return pa.chunked_array([list(map(_bytes_as_text, column.to_pylist()))], pa.string())
    return pa.chunked_array([pa.nulls(len(column), pa.struct([]))])  # Refused only if it is used.


def _bytes_as_text(cell: bytes | None) -> str | None:
    """Bytes that are no text, such as a hash, are written in hexadecimal."""
    if cell is None:
        return None
    try:
        return cell.decode()
    except UnicodeDecodeError:
        return cell.hex()


def _looked_up(chunk: pa.Array, size: int) -> pa.Array:
    """A chunk that refers to its values. Text stays a dictionary, so that a long one is held once."""
    if types.is_dictionary(chunk.type):
        indices, values = chunk.indices, chunk.dictionary
    else:
        rows = np.arange(chunk.offset, chunk.offset + len(chunk))
        indices, values = pa.array(np.searchsorted(chunk.run_ends, rows, "right")), chunk.values
    values = _plain(_unwrapped(pa.chunked_array([values]), pa.field("", values.type)), size).combine_chunks()
    if values.type not in _TEXTS:
        return values.take(indices)
    if values.null_count:  # Arrow cannot join dictionaries that hold a null.
        indices, values = pc.if_else(values.is_valid().take(indices), indices, None), values.fill_null("")
    return pa.DictionaryArray.from_arrays(indices.cast(pa.int32()), values.cast(pa.string()))


def _text_dictionary(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Many short texts may be numbers or dates, which are quicker to read once they are spelt out."""
    texts = pa.chunked_array([chunk.dictionary for chunk in column.chunks], pa.string())
    many = len(texts) > len(column) // 16
    return (
        column.cast(pa.string()) if many and (pc.max(pc.binary_length(texts)).as_py() or 0) <= 40 else column
    )
