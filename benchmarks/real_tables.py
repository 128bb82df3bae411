"""A folder of real tables: Parquet files with the column `target`, and an index.json of names and tasks."""

import json
from pathlib import Path

import numpy as np
import pandas

from benchmarks.tables import Table


def load(folder, skip=()):
    """Yields each table's name, its training rows, and every fourth row for testing."""
    for entry in json.loads((Path(folder) / "index.json").read_text()):
        if entry["name"] in skip:
            continue
        frame = pandas.read_parquet(Path(folder) / f"{entry['name']}.parquet")
        target, is_test = frame.pop("target"), np.arange(len(frame)) % 4 == 3
        classes = [] if entry["task"] == "regression" else sorted(set(target))
        y = pandas.Index(classes).get_indexer(target) if classes else target.to_numpy()
        X, levels = np.empty(frame.shape), np.zeros(frame.shape[1], np.int64)
        for index, (_, column) in enumerate(frame.items()):
            if not pandas.api.types.is_numeric_dtype(column):
                known = pandas.Index(sorted(set(column[~is_test].dropna())))
                unseen = np.where(column.isna(), np.nan, -1)
                codes, levels[index] = known.get_indexer(column), len(known)
                column = np.where(codes < 0, unseen, codes)
            X[:, index] = column
        yield (
            entry["name"],
            *(Table(X[rows], y[rows].astype(float), len(classes), levels) for rows in (~is_test, is_test)),
        )
