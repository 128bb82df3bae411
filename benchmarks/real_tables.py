"""A folder of real tables: Parquet files with the column `target`, and an index.json of names and tasks."""

import json
from pathlib import Path

import numpy as np
import pandas

from benchmarks.tables import Table


def load(folder, skip=()):
    """Yields each table's name, its training rows, and every fourth row for testing."""
    for name, frame, task in frames(folder, skip):
        yield name, *split(frame, task)


def frames(folder, skip=()):
    for entry in json.loads((Path(folder) / "index.json").read_text()):
        if entry["name"] not in skip:
            yield entry["name"], pandas.read_parquet(Path(folder) / f"{entry['name']}.parquet"), entry["task"]


def parts(features, turn=0):
    """Training rows, and every fourth row that is no copy of one of them. Each `turn` tests other rows."""
    is_train = (np.arange(len(features)) + turn) % 4 != 3
    hashes = pandas.util.hash_pandas_object(features, index=False)
    return is_train, ~hashes.isin(hashes[is_train]).to_numpy()


def split(frame, task, turn=0):
    """The two `parts`, with categories and classes as numbers."""
    frame, target = frame.drop(columns="target"), frame["target"]
    is_train, is_test = parts(frame, turn)
    classes = [] if task == "regression" else sorted(set(target))
    y = pandas.Index(classes).get_indexer(target) if classes else target.to_numpy()
    X, levels = np.empty(frame.shape), np.zeros(frame.shape[1], np.int64)
    for index, (_, column) in enumerate(frame.items()):
        if not pandas.api.types.is_numeric_dtype(column):
            known = pandas.Index(sorted(set(column[is_train].dropna())))
            unseen = np.where(column.isna(), np.nan, -1)
            codes, levels[index] = known.get_indexer(column), len(known)
            column = np.where(codes < 0, unseen, codes)
        X[:, index] = column
    return tuple(Table(X[rows], y[rows].astype(float), len(classes), levels) for rows in (is_train, is_test))
