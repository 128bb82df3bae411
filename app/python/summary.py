"""A model's description, laid out for people. Every cell is `Text`, which rich never reads as markup."""

import io
import json
from collections.abc import Iterable, Sequence
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from .text import count_of, escape, number

Json = dict[str, Any]

SHOWN_FEATURES = 10
UNBROKEN = 10_000  # A width at which no row wraps.
_METRICS = (
    "log_loss",
    "accuracy",
    "auc",
    "average_precision",
    "brier",
    "ndcg",
    "deviance",
    "rmse",
    "mae",
    "r2",
    "actual_over_expected",
)
_SHOWN_CLASSES = 8
_BAR_WIDTH = 24


def summary(model: Json) -> str:
    text = io.StringIO()
    show_description(Console(file=text, width=UNBROKEN, color_system=None, force_jupyter=False), model)
    return "\n".join(line.rstrip() for line in text.getvalue().splitlines())


def show_description(console: Console, model: Json) -> None:
    show_line(console, _task_line(model))
    facts = [count_of(model["n_samples"], "row"), count_of(model["n_features"], "feature")]
    facts.append(count_of(model["n_iterations"], "round"))
    if model["fit_seconds"] is not None:
        facts.append(f"preset {model['params'].get('preset')}, fitted in {model['fit_seconds']:.2f} s")
    show_line(console, ", ".join(filter(None, facts)))
    if data := model.get("data"):
        period = f", from {' to '.join(map(str, data['time_range']))}" if data["time_range"] else ""
        show_line(console, escape(f"Data {data['sha256'][:12]}{period}"))
    if model.get("metadata"):
        show_line(console, escape(f"Metadata {json.dumps(model['metadata'], ensure_ascii=False)}"))

    if model["validation"]:
        scores = {"this model": model["validation"]} | (model.get("baselines") or {})
        split = model.get("split") or {}
        if other := split.get("alternative"):
            scores[f"this model, {other['kind']} split"] = other["validation"]
        names = metric_names(model["validation"], model["params"].get("loss"))
        rows = ([name, *(number(each.get(metric)) for metric in names)] for name, each in scores.items())
        show_table(console, ["Held out", *names], rows, numeric=names)
        show_split(console, model)
    elif losses := model["history"]["train_loss"]:
        show_line(
            console, f"Training loss {number(losses[0])} to {number(losses[-1])}; no rows were held out."
        )
    _show_importances(console, model)


def _task_line(model: Json) -> str:
    target = "" if model["target"] is None else f" of {escape(model['target'])}"
    labels = [
        escape(label if isinstance(label, str) else json.dumps(label)) for label in model["classes"] or ()
    ]
    if len(labels) > _SHOWN_CLASSES:
        labels[_SHOWN_CLASSES:] = [f"and {len(labels) - _SHOWN_CLASSES} more"]
    return f"{model['task'].capitalize()}{target}{': ' * bool(labels)}{', '.join(labels)}"


def _show_importances(console: Console, model: Json) -> None:
    ranked = sorted(zip(model["feature_importances"], model["features"], strict=True), key=lambda p: -p[0])
    top = ranked[0][0] or 1
    rows = [
        [feature["name"], feature["type"], f"{share:.1%}", "█" * round(_BAR_WIDTH * share / top)]
        for share, feature in ranked[:SHOWN_FEATURES]
    ]
    if rest := ranked[SHOWN_FEATURES:]:
        rows.append([f"and {len(rest):,} more", "", f"{sum(share for share, _ in rest):.1%}", ""])
    show_table(console, ["Feature", "type", "gain", ""], rows, numeric=["gain"])


def show_split(console: Console, answer: Json) -> None:
    if split := answer.get("split"):
        show_line(console, escape(split["reason"]))


def metric_names(metrics: Json, loss: str | None = None) -> list[str]:
    """With the model's own loss, where no usual metric measures it."""
    return ["loss"] * (loss in ("huber", "quantile")) + [n for n in _METRICS if n in metrics]


def show_table(
    console: Console,
    header: Sequence[str],
    rows: Iterable[Sequence[object]],
    numeric: Sequence[str],
    gap: int = 1,
) -> None:
    table = Table(box=None, pad_edge=False)
    for title in header:
        table.add_column(Text(title), justify="right" if title in numeric else "left", overflow="fold")
    for row in rows:
        table.add_row(*(Text(escape(cell)) for cell in row))
    console.line(gap)
    console.print(table)


def show_line(console: Console, text: Text | str) -> None:
    console.print(Text(text) if isinstance(text, str) else text, soft_wrap=True)
