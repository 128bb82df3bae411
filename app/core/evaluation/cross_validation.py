"""Cross-validation of boosting against cheap baselines."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...errors import InvalidData, InvalidParams
from ..dataset import Dataset
from ..dtypes import Floats
from ..losses import LambdaRank
from ..params import Params
from ..prediction.predictor import Predictor
from ..training.fitting import fit
from ..training.presets import why_classic
from ..training.results import OnProgress, Progress
from ..training.splits import RandomSplit, Split, TimeSplit
from . import baselines
from .comparison import yardstick
from .metrics import Metrics, Scored

MAX_FOLDS = 50

_TITLES = {
    "boosting": "boosting",
    "linear": "the linear model",
    "forest": "the random forest",
    "constant": "a constant",
}


def evaluate(
    data: Dataset,
    params: Params,
    measure: Callable[[Scored], Metrics],
    *,
    split: Split | None = None,
    folds: int = 5,
    threads: int = 1,
    progress: OnProgress | None = None,
) -> dict[str, Any]:
    """Each model's metrics, as means and spreads over the folds, best first."""
    if not 2 <= folds <= min(MAX_FOLDS, len(data)):
        raise InvalidParams(
            f"`folds` should be from 2 to {min(MAX_FOLDS, len(data))} for {len(data)} rows, not {folds}."
        )
    data, loss = data.expanded().normalised(), params.loss_for(data.n_classes)
    loss.check(data.y)
    split = split or RandomSplit()
    parts = split.folds(data, folds, params.random_state)
    if not parts:
        raise InvalidData("No later rows are left to hold out. Send rows of more times or more groups.")
    folds = len(parts)
    scores: dict[str, list[Metrics]] = {name: [] for name in _TITLES}
    lengths: dict[str, int] = {}
    for number, fold in enumerate(parts):

        def report(now: Progress, number: int = number) -> None:
            lengths.setdefault("first", now.rounds)  # A fit lowers its own count as it stops early.
            if progress:
                done = number * lengths["first"] + now.round * lengths["first"] // now.rounds
                progress(now._replace(round=done, rounds=folds * lengths["first"]))

        # Other splits are in the data's groups, or change only what a fit reports.
        inner = split.take(fold.train) if isinstance(split, TimeSplit) else None
        boosted = fit(data.take(fold.train), params, split=inner, threads=threads, progress=report).ensemble
        held = data.take(fold.held)
        raws: dict[str, Floats] = {
            "boosting": Predictor(boosted).raw(held.X, threads, held.texts),
            "linear": baselines.linear(data, fold, loss, params.random_state),
            "forest": baselines.forest(data, fold, loss, params.random_state, threads),
            "constant": baselines.constant(data, fold, loss),
        }
        shared = yardstick(Scored(loss, held.y, raws["constant"], held.weight))
        for name, raw in raws.items():
            scores[name].append(measure(Scored(shared, held.y, raw, held.weight, held.groups)))

    return _summary(scores, loss.metric, folds) | {"warnings": why_classic(params)}


def _summary(scores: dict[str, list[Metrics]], metric: str, folds: int) -> dict[str, Any]:
    results = [
        {"name": name, "metrics": _over(np.mean, each), "std": _over(np.std, each)}
        for name, each in scores.items()
    ]
    ranked_by = "loss" if metric == LambdaRank.metric else metric  # Of NDCG, more is better.
    by_fold = {
        name: np.array([np.inf if m[ranked_by] is None else m[ranked_by] for m in each])
        for name, each in scores.items()
    }
    means = {name: _over(np.mean, each)[metric] for name, each in scores.items()}
    shown = {name: np.inf if mean is None else mean for name, mean in means.items()}
    # A fold in which no model has a figure, as one without a relevant row, says nothing.
    counted = np.isfinite(list(by_fold.values())).any(axis=0)
    results.sort(key=lambda result: by_fold[str(result["name"])][counted].sum())
    best, second = (str(result["name"]) for result in results[:2])
    rival = second if best == "boosting" else "boosting"
    verdict = (
        f"{'Boosting' if best == 'boosting' else 'A baseline'} wins: {_TITLES[best]} has a mean {metric} of "
        f"{shown[best]:.4g} against {shown[rival]:.4g} for {_TITLES[rival]}, "
        f"and is ahead in {(by_fold[best] < by_fold[rival]).sum()} of {folds} folds."
    )
    return {"metric": metric, "folds": folds, "results": results, "best": best, "verdict": verdict}


def _over(summarise: Any, folds: list[Metrics]) -> Metrics:
    """Each metric over the folds that define it."""
    defined = {name: [fold[name] for fold in folds if fold[name] is not None] for name in folds[0]}
    return {name: float(summarise(values)) if values else None for name, values in defined.items()}
