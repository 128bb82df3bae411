"""Time and memory to read a table of 28 numeric columns in each format, from the body to the core's matrix.

Each figure comes from a fresh process, so that memory is the reader's own: its peak, beyond the body.
For a workbook, that includes the process that unpacks it.
"""

import argparse
import io
import multiprocessing
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import numpy as np
import openpyxl
import orjson
import psutil
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from benchmarks.harness import table
from boostd.core.dtypes import Floats
from boostd.modeling.reading import read_request
from boostd.modeling.requests import FitRequest
from boostd.tables.inference import infer_schema
from boostd.tables.payload import ARROW, CSV, JSON, JSON_LINES, PARQUET, WORKBOOKS, Payload

NAMES = [f"c{index}" for index in range(28)]


def _json(X: object) -> bytes:
    return orjson.dumps({"X": X}, option=orjson.OPT_SERIALIZE_NUMPY)


def _lines(X: Floats) -> bytes:
    return b"\n".join(orjson.dumps(dict(zip(NAMES, row.tolist(), strict=True))) for row in X)


def _workbook(X: Floats) -> bytes:
    book, sink = openpyxl.Workbook(write_only=True), io.BytesIO()
    sheet = book.create_sheet()
    sheet.append(NAMES)
    for row in X:
        sheet.append(row.tolist())
    book.save(sink)
    return sink.getvalue()


def _records(X: Floats) -> bytes:
    blocks = np.array_split(X, len(X) // 10_000 + 1)
    texts = (orjson.dumps([dict(zip(NAMES, row, strict=True)) for row in block.tolist()]) for block in blocks)
    return b'{"X":[' + b",".join(text[1:-1] for text in texts) + b"]}"


def _file(write: Callable[[pa.Table, BinaryIO], None]) -> Callable[[Floats], bytes]:
    def body(X: Floats) -> bytes:
        sink = io.BytesIO()
        write(pa.table(list(X.T.copy()), NAMES), sink)
        return sink.getvalue()

    return body


def _write_stream(columns: pa.Table, sink: BinaryIO) -> None:
    with pa.ipc.new_stream(sink, columns.schema) as writer:
        writer.write_table(columns)


FORMATS: dict[str, tuple[str, Callable[[Floats], bytes]]] = {
    "JSON rows": (JSON, _json),
    "JSON records": (JSON, _records),
    "JSON columns": (JSON, lambda X: _json(dict(zip(NAMES, X.T.copy(), strict=True)))),
    "JSON Lines": (JSON_LINES, _lines),
    "Workbook": (WORKBOOKS["xlsx"], _workbook),
    "CSV": (CSV, _file(pyarrow.csv.write_csv)),
    "Parquet": (PARQUET, _file(pq.write_table)),
    "Arrow": (ARROW, _file(_write_stream)),
}


def _numbers(n_rows: int) -> Floats:
    return np.random.default_rng(0).normal(size=(n_rows, len(NAMES))).round(6)


def _read(payload: Payload) -> Floats:
    _, cells = read_request(payload, FitRequest, lambda _: ())
    return infer_schema(cells, range(cells.width), {})[1]


def _measure(name: str, path: Path, n_rows: int) -> tuple[float, int]:
    media_type, write = FORMATS[name]
    _read(Payload(write(_numbers(1000)), media_type))  # Libraries set themselves up on first use.
    payload, process, done = Payload(path.read_bytes(), media_type), psutil.Process(), threading.Event()
    sizes = [process.memory_info().rss]

    def watch() -> None:
        while not done.wait(0.002):
            with suppress(psutil.Error):
                children = process.children() if name == "Workbook" else []
                sizes.append(sum(each.memory_info().rss for each in (process, *children)))

    threading.Thread(target=watch).start()
    start = time.perf_counter()
    X = _read(payload)
    seconds = time.perf_counter() - start
    done.set()
    peak = max(*sizes, process.memory_info().rss) - sizes[0]
    np.testing.assert_array_equal(X, _numbers(n_rows))
    return seconds, peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument("--formats", nargs="+", choices=FORMATS, default=list(FORMATS))
    arguments, results = parser.parse_args(), []
    spawn = multiprocessing.get_context("spawn")
    with (
        tempfile.TemporaryDirectory() as folder,
        ProcessPoolExecutor(1, spawn, max_tasks_per_child=1) as pool,
    ):
        path = Path(folder) / "body"
        for name in arguments.formats:
            write = FORMATS[name][1]
            for n_rows in arguments.rows:
                n_rows //= 10 if name == "Workbook" else 1  # Writing one takes far longer than reading it.
                size = path.write_bytes(write(_numbers(n_rows)))
                seconds, peak = pool.submit(_measure, name, path, n_rows).result()
                results.append(
                    [name, f"{n_rows:,}", f"{size / 1e6:.0f}", f"{seconds:.3f}", f"{peak / 1e6:.0f}"]
                )
    print(table(["Format", "Rows", "Body (MB)", "Seconds", "Peak memory (MB)"], results))


if __name__ == "__main__":
    main()
