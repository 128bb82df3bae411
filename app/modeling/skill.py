"""Whether a refit is so much less than the version it would replace that something must have gone wrong."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Self

from ..errors import NoSkill

# Evidence is the gain in log-likelihood over a constant, summed over rows. The first is over two standard
# errors. It takes the second before an honest refit of the same table seldom loses most of it by chance.
STRONG_EVIDENCE, PROTECTED_EVIDENCE = 10.0, 20.0
LEAST_SHARE = 0.25  # Of the serving version's gain, or of its rows.
FEW_ROWS = 50  # Held-out figures from fewer are mostly luck.


@dataclass(frozen=True)
class Skill:
    """A model's held-out loss beside a constant's."""

    metric: str
    model: float
    constant: float
    n_rows: int
    is_clear: bool

    @classmethod
    def of(cls, report: Mapping[str, Any]) -> Self | None:
        """None if no rows were held out, or if the report, which may be a stranger's, lacks the figures."""
        try:
            given = report.get("skill") or _from_format_1(report)
            figures = float(given["model"]), float(given["constant"])
            return cls(str(given["metric"]), *figures, int(report["n_samples"]), bool(given["is_clear"]))
        except (LookupError, TypeError, ValueError):
            return None

    @property
    def gain(self) -> float:
        return _gain(self.metric, self.model, self.constant)

    @property
    def evidence(self) -> float:
        return self.gain * self.n_rows if self.is_clear else 0.0

    def __str__(self) -> str:
        figures = f"{self.metric} {self.model:.4g} beside a constant's {self.constant:.4g}"
        return f"{figures}, from {self.n_rows:,} rows"


def check_refit(
    report: Mapping[str, Any], read_serving: Callable[[], Mapping[str, Any]], number: int
) -> None:
    """Raise `NoSkill` unless a refit with this report may replace the serving version, which has `number`."""
    refit = Skill.of(report)
    if refit is None or (refit.evidence >= STRONG_EVIDENCE and refit.n_rows >= FEW_ROWS):
        return
    serving = Skill.of(read_serving())
    if serving is None or serving.evidence < PROTECTED_EVIDENCE:
        return
    share_of_rows = refit.n_rows / serving.n_rows
    if refit.n_rows < FEW_ROWS and share_of_rows < 2 * LEAST_SHARE:
        fault = "has too few rows to show skill"
    elif refit.evidence >= STRONG_EVIDENCE or (
        refit.gain >= LEAST_SHARE * min(serving.gain, 1) and (refit.is_clear or share_of_rows >= LEAST_SHARE)
    ):
        return
    else:
        fault = "shows no clear skill"
    raise NoSkill(
        f"The refit {fault}: held out, it has {refit}. Version {number} has {serving}, and goes on serving. "
        "Nothing was stored. Check the table, or choose `activate=true` to serve the refit all the same, "
        "or `activate=false` to stage it."
    )


def _gain(metric: str, model: float, constant: float) -> float:
    """The log-likelihood that a row gains. For a number, that is the log of the ratio of the errors."""
    if metric == "log_loss":
        return constant - model
    ratio = math.log(max(constant, 1e-300)) - math.log(max(model, 1e-300))
    return ratio if metric in ("rmse", "mae") else ratio / 2


def _from_format_1(report: Mapping[str, Any]) -> dict[str, Any]:
    """Its curve starts at the constant's loss, and its diagnostics show how many rows were held out."""
    validation, constant = report["validation"], report["history"]["validation_loss"][0]
    metric, model, loss = "loss", validation["loss"], report["params"]["loss"]
    if loss == "squared_error":
        metric, model, constant = "rmse", validation["rmse"], math.sqrt(constant)
    elif loss == "log_loss":
        metric = loss
    if "calibration" in validation:
        n_held = sum(validation["calibration"]["count"])
    else:  # The residuals are at most 500 of them.
        n_held = max(len(validation["residuals"]["actual"]), report["n_samples"] // 10)
    is_clear = _gain(metric, model, constant) * n_held >= STRONG_EVIDENCE / 2
    return {"metric": metric, "model": model, "constant": constant, "is_clear": is_clear}
