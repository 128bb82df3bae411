"""Predicting a number."""

from dataclasses import dataclass

from ...core.evaluation import metrics
from ...core.evaluation.metrics import Metrics, Scored
from .base import Task


@dataclass(frozen=True)
class Regression(Task):
    name, noun, has_intervals = "regression", "regressor", True

    def metrics(self, rows: Scored) -> Metrics:
        return metrics.of_numbers(rows)

    def diagnostics(self, rows: Scored) -> Metrics:
        return {"residuals": metrics.residuals(rows)}
