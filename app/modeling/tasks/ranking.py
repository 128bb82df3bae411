"""Putting the rows of each query in order."""

from dataclasses import dataclass

from ...core.evaluation import metrics
from ...core.evaluation.metrics import Metrics, Scored
from .base import Task


@dataclass(frozen=True)
class Ranking(Task):
    """The target is a row's relevance. A prediction is a score, which means something only beside others."""

    name, noun = "ranking", "ranker"

    def metrics(self, rows: Scored) -> Metrics:
        return metrics.of_rankings(rows)
