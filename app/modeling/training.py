"""From a fit request to a model, and from an evaluation request to its answer."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import orjson
import pyarrow as pa

from ..core.evaluation import baselines, intervals
from ..core.evaluation.comparison import compare, yardstick
from ..core.evaluation.cross_validation import evaluate
from ..core.evaluation.intervals import Intervals
from ..core.evaluation.thresholds import count_mistakes
from ..core.losses import loss_of
from ..core.training.detection.sampling import FEWEST_ROWS
from ..core.training.fitting import fit
from ..core.training.presets import BLENDS
from ..core.training.results import Fit, HeldOut, Progress
from ..core.training.splits import GroupSplit
from ..tables.inference import LARGE_CELLS
from ..tables.payload import Payload
from .limits import Limits
from .lineage import start_fingerprint, with_lineage
from .model import Model, Report
from .reading import read_request
from .recipe import Recipe, changes, named_columns
from .requests import EvaluationRequest, FitRequest
from .tasks import Task
from .training_set import make_training_set, make_validation_set
from .unused import unused_columns

Listener = Callable[[Progress], None]

_SKILL_RISK = 0.02  # How often a model of pure noise may be said to have skill.


def fit_model(
    payload: Payload,
    previous: Recipe | None = None,
    *,
    threads: int = 1,
    progress: Listener | None = None,
    memory_limit: int | None = None,
) -> Model:
    """`previous` is the recipe of the model that this one is to replace."""
    limits, fingerprint = Limits(memory_limit), start_fingerprint(payload, threads)
    expected, reading = partial(named_columns, previous), previous.reading if previous else {}
    request, table = read_request(payload, FitRequest, expected, inherited=reading)
    replaced, previous = previous, None if request.inherit is False else previous
    training = make_training_set(request, table, previous, limits)
    validation = None
    if request.validation:
        validation = make_validation_set(request.validation, table, training, len(payload.body))
    choice = training.choice.given(len(training.data)) if validation else training.choice
    metadata = request.metadata
    del request, table  # The cells can take more memory than the fit does.
    if training.data.X.size >= LARGE_CELLS:
        pa.default_memory_pool().release_unused()
    result = fit(
        training.data,
        training.params,
        split=choice.split,
        validation=validation,
        started=limits.started,
        threads=threads,
        progress=progress,
    )
    figures = held_out_figures(result, training.task, limits.spare_seconds / 2)
    loss = loss_of(result.ensemble)
    other = training.task.metrics(result.alternative.scored(loss)) if result.alternative else None
    report: Report = _as_json(
        {
            "n_samples": len(training.data),
            "params": result.params,
            "history": {"train_loss": result.train_loss, "validation_loss": result.validation_loss},
            **figures,
            "split": choice.describe(other),
            "fit_seconds": limits.elapsed,
            "warnings": [
                *training.warnings,
                *unused_columns(training.schema, result.ensemble),
                *changes(replaced, training.recipe),
                *result.warnings,
                *_without_skill(result, figures["skill"]),
            ],
        }
    )
    model = Model(training.schema, training.task, result.ensemble, report, training.recipe)
    if result.held_out and training.task.has_intervals:
        model = replace(
            model, intervals=_intervals(model, result.held_out, training.params.random_state, threads)
        )
    return with_lineage(
        model, fingerprint(), training.data, result.held_out, metadata, choice.time_range, threads
    )


def held_out_figures(result: Fit, task: Task, seconds: float = math.inf) -> dict[str, Any]:
    """The metrics of the held-out rows and, for a blend, those of simpler models on the same rows.

    A simpler model that would take more than `seconds` is left out.
    """
    if (held_out := result.held_out) is None:
        return {"validation": None, "baselines": None, "skill": None}
    loss = loss_of(result.ensemble)
    scored = held_out.scored(loss)
    scored, simpler = replace(scored, loss=yardstick(scored)), None
    if result.params["preset"] in BLENDS:
        raws = baselines.beside(held_out, loss, result.params["random_state"], seconds)
        simpler = {name: task.metrics(replace(scored, raw=raw)) for name, raw in raws.items()}
    lead = compare(scored, baselines.constants(held_out, loss), held_out.blocks)
    skill = {
        "metric": "loss",
        "model": lead.loss,
        "constant": lead.rival_loss,
        "is_clear": lead.is_clear(_SKILL_RISK),
    }
    mistakes = (
        {"mistakes": count_mistakes(scored, task.describe()["threshold"])} if task.n_classes == 2 else {}
    )
    return {
        "validation": task.metrics(scored) | task.diagnostics(scored) | mistakes,
        "baselines": simpler,
        "skill": skill,
    }


def _intervals(model: Model, held_out: HeldOut, seed: int, threads: int) -> Intervals | None:
    held = held_out.data.take(held_out.rows)
    if len(held) < intervals.FEWEST_ROWS:
        return None
    if isinstance(held_out.split, GroupSplit):
        held = replace(held, groups=held_out.blocks)
    bounds = intervals.bounds_of(held_out.data.y)
    return Intervals.fit(
        held, model.predictions(held_out.raw), model.ensemble.importances(), bounds, seed, threads
    )


def _without_skill(result: Fit, skill: dict[str, Any] | None) -> list[str]:
    """A handful of rows can show no skill, so saying so would tell nothing."""
    if not skill or not result.held_out or skill["is_clear"] or len(result.held_out.data) < FEWEST_ROWS:
        return []
    rows = {"time": "later rows", "group": "new groups"}.get(result.held_out.split.kind, "held-out rows")
    luck = ", beyond what luck would give" * (skill["model"] < skill["constant"])
    return [
        f"On {rows}, the model is no better than the constant{luck}: "
        f"its loss is {skill['model']:.4g}, and that of one answer for all rows {skill['constant']:.4g}."
    ]


def evaluate_model(
    payload: Payload, *, threads: int = 1, progress: Listener | None = None, memory_limit: int | None = None
) -> dict[str, Any]:
    request, table = read_request(payload, EvaluationRequest, partial(named_columns, None))
    # Each fold takes a copy of its rows.
    training, folds = make_training_set(request, table, None, Limits(memory_limit, copies=2)), request.folds
    del request, table
    answer = evaluate(
        training.data,
        training.params,
        training.task.metrics,
        split=training.choice.split,
        folds=folds,
        threads=threads,
        progress=progress,
    )
    warnings = [*training.warnings, *answer.get("warnings", ())]
    context = {
        "task": training.recipe.task,
        "classes": training.task.classes,
        **training.task.describe(),
        "split": training.choice.describe(),
        "n_samples": len(training.data),
    }
    result: dict[str, Any] = _as_json(answer | context | {"warnings": warnings})
    return result


def _as_json(value: object) -> Any:
    """As it will be after it has been stored: plain lists and numbers, and null for what is not finite."""
    return orjson.loads(orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY))
