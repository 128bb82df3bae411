"""Prometheus metrics. Requests are tallied in plain lists, as the client library's locks cost 5 µs."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import accumulate

from prometheus_client import Metric, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.parser import text_string_to_metric_families

from ..jobs.service import Service

BOUNDS = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1, 2.5, 10, 60, 600)
_EDGES = (*map(str, map(float, BOUNDS)), "+Inf")


@dataclass
class _Families:
    families: Iterable[Metric]

    def collect(self) -> Iterable[Metric]:
        return self.families


class Metrics:
    def __init__(self) -> None:
        self._process = ProcessCollector(registry=None)
        # By method, route and status: a count for each bucket, and then the sum of the seconds.
        self._requests: dict[tuple[str, str, int], list[float]] = defaultdict(lambda: [0] * (len(_EDGES) + 1))

    def observe(self, method: str, route: str, status: int, seconds: float) -> None:
        tally = self._requests[method, route, status]
        tally[bisect_left(BOUNDS, seconds)] += 1
        tally[-1] += seconds

    def text(self, service: Service) -> bytes:
        own = generate_latest(_Families(self._collect(service)))
        if service.settings.workers == 1:
            return own
        # A scrape reaches one of the processes behind the port, which answers for them all. Its own figures
        # go through text too, because writing moves some samples into families of their own.
        texts = {service.liveness.name: own.decode()}
        for path in service.liveness.folder.glob("*.metrics"):
            with suppress(FileNotFoundError):
                texts.setdefault(path.stem, path.read_text())
        merged: dict[str, Metric] = {}
        for process, text in texts.items():
            for family in text_string_to_metric_families(text):
                whole = merged.setdefault(family.name, Metric(family.name, family.documentation, family.type))
                whole.samples += [s._replace(labels=s.labels | {"process": process}) for s in family.samples]
        return generate_latest(_Families(merged.values()))

    async def share(self, service: Service) -> None:
        """Leave this process's figures where the others can read them."""
        liveness = service.liveness
        draft = liveness.folder / f"{liveness.name}.draft"
        with suppress(OSError):
            draft.write_bytes(generate_latest(_Families(self._collect(service))))
            draft.replace(draft.with_suffix(".metrics"))

    def _collect(self, service: Service) -> Iterator[Metric]:
        names = ["method", "route", "status"]
        counts = CounterMetricFamily("boostd_requests", "Requests answered.", labels=names)
        times = HistogramMetricFamily("boostd_request_duration_seconds", "Time to answer.", labels=names)
        for key, (*buckets, seconds) in self._requests.items():
            labels = [*map(str, key)]
            counts.add_metric(labels, sum(buckets))
            times.add_metric(labels, [*zip(_EDGES, accumulate(buckets), strict=True)], seconds)
        yield from (counts, times)

        statuses = [run.job.status for run in service.jobs.runs.values()]
        waiting = len(service.budget.api.waiting) + len(service.budget.public.waiting)
        for name, meaning, value in [
            ("jobs_queued", "Jobs that wait for their turn.", statuses.count("queued")),
            ("jobs_running", "Jobs under way.", statuses.count("running")),
            ("models_loaded", "Model versions in memory.", len(service.registry.cache)),
            ("model_bytes", "Memory held by loaded models.", service.registry.cache.currsize),
            ("body_bytes", "Memory held by request bodies.", service.budget.body_bytes),
            ("work_bytes", "Memory granted to jobs, large requests and unsent answers.", service.budget.held),
            ("requests_waiting", "Requests that wait for memory.", waiting),
            ("database_up", "Whether the database answers.", service.database_up),
            ("threads", "Threads that one fit or large prediction uses.", service.settings.threads),
        ]:
            yield GaugeMetricFamily(f"boostd_{name}", meaning, value)
        yield from (family for family in service.jobs.durations.collect() if family.samples)
        yield from service.traffic.metrics()
        yield from self._process.collect()
