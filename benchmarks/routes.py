"""Each question to a model, in each form of table, over HTTP: from the first byte sent to the last received.

The model is `auto`, fitted on numbers with gaps, categories and a date. The client is Python's own, on one
connection, and the server has every core.
"""

import io
import tempfile
from functools import partial
from http.client import HTTPConnection
from pathlib import Path

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from benchmarks.harness import print_table, race
from benchmarks.serving import Server
from boostd.tables.payload import ARROW, CSV, JSON, PARQUET

# Stages and contributions are so many numbers a row that their large size is a smaller one.
SIZES = dict.fromkeys(("predict", "predict_proba", "score"), (1, 100, 100_000))
SIZES |= dict.fromkeys(("staged_predict_proba", "explain"), (1, 100, 1000))
IN_A_ROW = {1: 50, 100: 10}  # A lone small request would mostly time the waking of idle cores.


def customers(n_rows, seed):
    random = np.random.default_rng(seed)
    numbers = random.normal(size=(8, n_rows)).round(4)
    plan, town, day = (random.integers(0, levels, n_rows) for levels in (4, 200, 1000))
    margin = numbers[0] * numbers[1] + numbers[2] + np.sin(town) + plan / 2 - (day % 7 > 4)
    columns = {f"x{k}": pa.array(x, mask=random.random(n_rows) < 0.05) for k, x in enumerate(numbers)}
    columns["plan"] = np.array(["free", "basic", "plus", "team"])[plan]
    columns["town"] = np.char.add("town ", town.astype(str))
    columns["joined"] = (np.datetime64("2022-01-01") + day).astype(str)
    columns["churn"] = np.where(margin + random.logistic(size=n_rows) > 0, "yes", "no")
    return pa.table(columns)


def written(write, rows):
    sink = io.BytesIO()
    write(rows, sink)
    return sink.getvalue()


def write_stream(rows, sink):
    with pa.ipc.new_stream(sink, rows.schema) as writer:
        writer.write_table(rows)


def bodies(rows):
    """The table in each form. It holds the target too, which `score` finds and the other routes ignore."""
    columns = rows.to_pydict()
    cells = list(zip(*columns.values(), strict=True))
    return {
        "Rows": (JSON, orjson.dumps({"X": cells})),
        "Records": (JSON, orjson.dumps({"X": [dict(zip(columns, row, strict=True)) for row in cells]})),
        "Columns": (JSON, orjson.dumps({"X": columns})),
        "CSV": (CSV, written(pyarrow.csv.write_csv, rows)),
        "Parquet": (PARQUET, written(pyarrow.parquet.write_table, rows)),
        "Arrow": (ARROW, written(write_stream, rows)),
    }


def send(connection, method, path, content_type, body):
    connection.request(method, path, body, {"Content-Type": content_type})
    response = connection.getresponse()
    answer = response.read()
    if response.status >= 300:
        raise RuntimeError(answer.decode())
    return answer


def repeat(count, action, *arguments):
    for _ in range(count):
        action(*arguments)


def measure(ask, forms):
    for route, sizes in SIZES.items():
        for size in sizes:
            path, count = f"/models/m/{route}", IN_A_ROW.get(size, 1)
            entrants = {
                form: partial(repeat, count, ask, "POST", path, *body) for form, body in forms[size].items()
            }
            seconds = [each / count for each in race(entrants, repeats=2).values()]
            yield [f"`{route}`", f"{size:,}", *(f"{1000 * each:.3g}" for each in seconds)]


def main():
    forms = {size: bodies(customers(size, seed=1)) for size in set().union(*SIZES.values())}
    with tempfile.TemporaryDirectory() as folder, Server(Path(folder), "--no-access-log") as server:
        ask = partial(send, HTTPConnection("127.0.0.1", server.port))
        model = orjson.loads(ask("PUT", "/models/m?target=churn", *bodies(customers(5000, seed=0))["CSV"]))
        size = f"{model['n_features']} columns and {model['n_iterations']} rounds"
        print(f"Milliseconds, for a model of {size}.\n")
        print_table(["Route", "Batch", *forms[1]], measure(ask, forms))


if __name__ == "__main__":
    main()
