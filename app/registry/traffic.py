"""Live traffic as counts. A prediction only leaves its rows in a list; the rest happens in the background.

Every process adds its counts to the same rows of the database, so any of them can answer for all.
"""

import asyncio
import time
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from cachetools import FIFOCache
from prometheus_client import Metric
from prometheus_client.core import GaugeMetricFamily
from sqlalchemy import Connection, delete, insert, select, update

from ..core.dtypes import Floats, Ints
from ..core.inputs import Inputs
from ..errors import BoostdError
from ..modeling.drift import findings
from ..modeling.drift.profile import Profile
from ..modeling.drift.sampling import Seen
from . import catalog
from .catalog import Version
from .database import Database
from .registry import Served
from .tables import traffic

COUNT_SECONDS, SAVE_SECONDS = 0.5, 2.0
WINDOW_HOURS, KEPT_HOURS = 24, 168
BATCH_CELLS = 2**17  # For one version and one count. Beyond it, rows are tallied but not looked at.
WATCHED_MODELS, SHOWN_FEATURES = 100, 5  # In the metrics.
_REQUEST_CELLS = 100  # What a request costs in time and memory beyond its cells.
_REFRESHED_AT_ONCE = 5


@dataclass
class _Batch:
    """Rows that wait to be counted."""

    version: Version
    profile: Profile
    n_rows: int = 0
    n_cells: int = 0
    inputs: list[Inputs] = field(default_factory=list)
    raws: list[Floats] = field(default_factory=list)

    def tally(self) -> "_Tally":
        counts = self.profile.count(self.inputs, np.concatenate(self.raws))
        return _Tally(self.version, self.profile, self.n_rows, counts)


class _Tally(NamedTuple):
    version: Version
    profile: Profile
    n_rows: int
    counts: Ints


@dataclass
class _Watch:
    """A serving version that appears in the metrics."""

    version: Version
    profile: Profile
    report: dict[str, Any] | None = None
    read_at: float = 0.0


class Traffic:
    """Used from the event loop only."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._batches: dict[str, _Batch] = {}  # By the version's key, like the next.
        self._unsaved: dict[str, _Tally] = {}
        self._watched: FIFOCache[str, _Watch] = FIFOCache(WATCHED_MODELS)  # By the model's id.
        self._counting, self._saving = asyncio.Lock(), asyncio.Lock()

    def add(self, served: Served, seen: Seen | None) -> None:
        if seen is None:
            return
        version, model = served
        if (batch := self._batches.get(version.key)) is None:
            assert model.profile
            batch = self._batches[version.key] = _Batch(version, model.profile)
        n_rows, inputs, raw = seen
        batch.n_rows += n_rows
        if batch.n_cells < BATCH_CELLS:
            batch.n_cells += _REQUEST_CELLS + inputs.X.size + raw.size
            batch.inputs.append(inputs)
            batch.raws.append(raw)

    async def count(self) -> None:
        """Turn the waiting rows into counts. It needs no database, so memory stays flat in an outage."""
        async with self._counting:
            if batches := list(self._batches.values()):
                self._batches = {}
                for tally in await asyncio.to_thread(lambda: [batch.tally() for batch in batches]):
                    self._hold(tally)

    async def save(self) -> None:
        async with self._saving:
            await self.count()
            if tallies := list(self._unsaved.values()):
                self._unsaved = {}
                try:
                    await self._database.add(lambda db: _save(db, tallies))
                except BoostdError:
                    for tally in tallies:
                        self._hold(tally)
                    raise

    async def synchronise(self) -> None:
        """Save this process's counts, and bring the oldest figures in the metrics up to date."""
        await self.save()
        for watch in sorted(self._watched.values(), key=lambda each: each.read_at)[:_REFRESHED_AT_ONCE]:
            watch.read_at = time.monotonic()
            watch.report = await self._database.read(partial(_report_if_serving, watch=watch))
            if watch.report is None and self._watched.get(watch.version.model) is watch:
                del self._watched[watch.version.model]

    async def close(self) -> None:
        with suppress(BoostdError, TimeoutError):
            await asyncio.wait_for(self.save(), SAVE_SECONDS)

    async def report(self, version: Version, profile: Profile, hours: int) -> dict[str, Any]:
        with suppress(BoostdError):  # What is stored can still be read from a full disk.
            await self.save()
        return await self._database.read(lambda db: _report(db, version, profile, hours))

    def metrics(self) -> Iterator[Metric]:
        rows, features, prediction, distance = (
            GaugeMetricFamily(f"boostd_drift_{name}", meaning, labels=["model", *labels])
            for name, meaning, *labels in [
                ("rows", "Rows that the serving version was asked about in the last day."),
                ("features", "Features that have drifted."),
                ("prediction", "Whether the prediction has drifted."),
                ("distance", "Distance from the training rows, for the features that lead.", "feature"),
            ]
        )
        for model, watch in self._watched.items():
            if report := watch.report:
                rows.add_metric([model], report["n_rows"])
                features.add_metric([model], sum(each["drifted"] for each in report["features"]))
                prediction.add_metric([model], report["prediction"]["drifted"])
                ranked = sorted(report["features"], key=lambda each: (-each["drifted"], -each["distance"]))
                for name, value in {e["name"][:100]: e["distance"] for e in ranked[:SHOWN_FEATURES]}.items():
                    distance.add_metric([model, name], value)
        yield from (family for family in (rows, features, prediction, distance) if family.samples)

    def _hold(self, tally: _Tally) -> None:
        version = tally.version
        if earlier := self._unsaved.get(version.key):
            tally = tally._replace(n_rows=earlier.n_rows + tally.n_rows, counts=earlier.counts + tally.counts)
        self._unsaved[version.key] = tally
        watch = self._watched.get(version.model)
        if version.active and (watch is None or watch.version.key != version.key):
            self._watched[version.model] = _Watch(version, tally.profile)


def _save(db: Connection, tallies: list[_Tally]) -> None:
    hour = _hour()
    for version, _, n_rows, counts in tallies:
        row = (traffic.c.key == version.key, traffic.c.hour == hour)
        if earlier := db.execute(select(traffic).where(*row)).first():
            sums = {
                "n_rows": earlier.n_rows + n_rows,
                "counts": _pack(_unpack(earlier.counts) + counts.ravel()),
            }
            db.execute(update(traffic).where(*row), sums)
        elif catalog.is_stored(db, version):
            db.execute(
                insert(traffic), {"key": version.key, "hour": hour, "n_rows": n_rows, "counts": _pack(counts)}
            )
    db.execute(delete(traffic).where(traffic.c.hour < hour - KEPT_HOURS))


def _report(db: Connection, version: Version, profile: Profile, hours: int) -> dict[str, Any]:
    """Of this hour so far, and the `hours` whole ones before it."""
    n_rows, counts = 0, np.zeros_like(profile.counts)
    for row in db.execute(
        select(traffic).where(traffic.c.key == version.key, traffic.c.hour >= _hour() - hours)
    ):
        n_rows += row.n_rows
        counts += _unpack(row.counts).reshape(counts.shape)
    return findings.report(profile, counts, n_rows)


def _report_if_serving(db: Connection, watch: _Watch) -> dict[str, Any] | None:
    serving = catalog.serving(db, watch.version.model)
    if serving is None or serving.key != watch.version.key:
        return None
    return _report(db, serving, watch.profile, WINDOW_HOURS)


def _hour() -> int:
    return int(time.time() // 3600)


def _pack(counts: Ints) -> bytes:
    return zlib.compress(counts.astype("<i8").tobytes(), 1)


def _unpack(stored: bytes) -> Ints:
    return np.frombuffer(zlib.decompress(stored), "<i8")
