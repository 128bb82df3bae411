"""Each feature from Python, over HTTP and on the command line, and what ten times the rows cost it.

Python gets a pandas frame, and the other two a file. The command line's time includes its own start.
"""

import argparse
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import boostd
from benchmarks.harness import print_table, race
from benchmarks.serving import Server

FIT = {"target": "y", "preset": "leafwise", "n_estimators": 50, "validation_fraction": 0.2}


def numbers(random, n_rows):
    return {name: random.normal(size=n_rows).round(4) for name in "def"}


def text(random, n_rows):
    words = np.array(list(map("".join, np.random.default_rng(0).choice(list("abcdefghij"), (5000, 6)))))
    return {"note": list(map(" ".join, words[random.zipf(1.3, (n_rows, 20)) % len(words)]))}


def amounts(random, n_rows):
    spellings = {"price": "${:,.2f}", "share": "{:.1f}%", "weight": "{:.2f} kg"}
    return {name: list(map(each.format, random.lognormal(5, 2, n_rows))) for name, each in spellings.items()}


def dates(random, n_rows):
    spellings = {"made": "%d.%m.%Y %H:%M", "sent": "%m/%d/%Y %I:%M:%S %p", "due": "%d %b %Y"}
    moments = pd.to_datetime(random.integers(1.6e9, 1.7e9, n_rows), unit="s")
    return {name: moments.strftime(each) for name, each in spellings.items()}


def visits(random, n_rows):
    moments = pd.to_datetime(np.sort(random.integers(1.6e9, 1.7e9, n_rows)), unit="s")
    return {"patient": np.char.add("p", random.integers(0, n_rows // 10, n_rows).astype(str)), "at": moments}


def queries(random, n_rows):
    return {"query": np.arange(n_rows) // 20}


class Feature(NamedTuple):
    columns: Callable  # Beside three of numbers, and the target.
    suffix: str
    action: str = "predict"
    options: Mapping = {}
    fit: Mapping = {}


FEATURES = {
    "Numbers, CSV": Feature(numbers, ".csv"),
    "Numbers, JSON records": Feature(numbers, ".json"),
    "Numbers, workbook (a tenth of the rows)": Feature(numbers, ".xlsx"),
    "Text of 20 words, CSV": Feature(text, ".csv"),
    "Amounts, CSV": Feature(amounts, ".csv"),
    "Dates in three spellings, CSV": Feature(dates, ".csv"),
    "Intervals": Feature(numbers, ".parquet", options={"interval": 0.9}),
    "A ranker's score": Feature(queries, ".parquet", "score", fit={"task": "ranking", "group": "query"}),
    "Drift": Feature(numbers, ".parquet", "drift"),
    "Comparison": Feature(numbers, ".parquet", "compare"),
    "A fit that detects its split": Feature(visits, ".parquet", "fit"),
}
WRITERS = {
    ".csv": partial(pd.DataFrame.to_csv, index=False),
    ".json": lambda frame, path: path.write_text(f'{{"X": {frame.to_json(orient="records")}}}'),
    ".xlsx": partial(pd.DataFrame.to_excel, index=False),
    ".parquet": pd.DataFrame.to_parquet,
}


def frame_of(feature, n_rows):
    random = np.random.default_rng(n_rows)
    a, b, c, noise = random.normal(size=(4, n_rows)).round(4)
    y = (a + b * c + noise).clip(0, 4).round(1)
    return pd.DataFrame({"a": a, "b": b, "c": c, **feature.columns(random, n_rows), "y": y})


def in_python(feature, model, frame):
    if feature.action == "fit":
        return boostd.Regressor(**FIT).fit(frame)
    if feature.options:
        return model.predict_interval(frame, feature.options["interval"])
    return getattr(model, feature.action)(frame)


def over_http(feature, client, path):
    if feature.action == "fit":
        return client.fit("m", path)
    return client.ask("m", feature.action, path, **feature.options)


def on_the_command_line(feature, url, path):
    words = [feature.action, *["--id"] * (feature.action == "fit"), "m", path, "--url", url]
    words += [f"--{name}={value}" for name, value in feature.options.items()]
    subprocess.run([sys.executable, "-m", "boostd", *words], check=True, capture_output=True)


def measure(feature, server, folder, n_rows):
    n_rows //= 10 if feature.suffix == ".xlsx" else 1  # Writing one takes far longer than reading it.
    with boostd.Client(server.url) as client:
        for _ in range(1 + (feature.action == "compare")):
            client.fit("m", frame_of(feature, 2000), **FIT, **feature.fit)
        model, seconds = boostd.load(client.download("m")), []
        for size in (n_rows // 10, n_rows):
            frame, path = frame_of(feature, size), folder / f"rows{feature.suffix}"
            WRITERS[feature.suffix](frame, path)
            ways = {"HTTP": partial(over_http, feature, client, path)}
            if feature.action != "compare" and feature.suffix not in (".json", ".xlsx"):
                ways["Python"] = partial(in_python, feature, model, frame)
            seconds.append(race(ways, enough=1))
        seconds[1] |= race({"command": partial(on_the_command_line, feature, server.url, path)}, repeats=1)
        client.delete("m")
    small, large = seconds
    times = (f"{1000 * large[way]:,.0f}" if way in large else "" for way in ("Python", "HTTP", "command"))
    return [*times, f"{max(large[way] / small[way] for way in small):.1f}x"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=50_000)
    n_rows = parser.parse_args().rows
    warnings.simplefilter("ignore", boostd.BoostdWarning)
    print(
        f"Milliseconds for {n_rows:,} rows. Growth is from a tenth of them, by Python or HTTP, the worse.\n"
    )
    with tempfile.TemporaryDirectory() as name, Server(Path(name), "--no-access-log") as server:
        rows = ([work, *measure(each, server, Path(name), n_rows)] for work, each in FEATURES.items())
        print_table(["Work", "Python", "HTTP", "Command line", "Growth"], rows)


if __name__ == "__main__":
    main()
