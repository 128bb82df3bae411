"""What a classifier's mistakes would have cost on the rows that its fit held out."""

from typing import Any

from pydantic import TypeAdapter, ValidationError

from ..core.evaluation.thresholds import Mistakes, priced
from ..errors import Conflict, InvalidRequest, WrongTask
from .model import Model

MOST_COST = 1e100

_MISTAKES = TypeAdapter(Mistakes)


def held_out_trade_off(model: Model, cost_fp: float, cost_fn: float) -> dict[str, Any]:
    if model.task.n_classes != 2:
        raise WrongTask("Only a model of two classes has a threshold.")
    if not (0 < cost_fp <= MOST_COST and 0 < cost_fn <= MOST_COST):
        raise InvalidRequest(f"`cost_fp` and `cost_fn` must be above 0, and at most {MOST_COST:g}.")
    try:  # The report may be a stranger's.
        mistakes = _MISTAKES.validate_python((model.report["validation"] or {}).get("mistakes"))
    except ValidationError:
        raise Conflict(
            "This version kept no count of its mistakes on held-out rows. "
            "Give `cost_fp` and `cost_fn` to score, with labelled rows that it has not seen."
        ) from None
    about = {"positive_class": model.task.positive_class, "n_samples": mistakes.n_samples}
    return about | priced(mistakes, cost_fp, cost_fn)
