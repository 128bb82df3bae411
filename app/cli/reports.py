"""The service's answers, laid out for people. Every cell is `Text`, which rich never reads as markup."""

import json
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime

import click
from rich.console import Console
from rich.table import Table
from rich.text import Text

from .client import Json
from .errors import escape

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
_SHOWN_FEATURES = 10
_SHOWN_CLASSES = 8
_BAR_WIDTH = 24


def number(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:,.0f}" if 999.95 <= abs(value) < 1e15 else f"{value:#.4g}"


def show_json(answer: Json) -> None:
    click.echo(json.dumps(answer))  # In ASCII, so with every control character escaped.


def show_model(model: Json) -> None:
    state = "serving" if model["active"] else "not serving"
    _echo(Text.assemble((model["id"], "bold"), f", version {model['version']}, {state}"))
    _echo(_task_line(model))
    facts = [_count_of(model["n_samples"], "row"), _count_of(model["n_features"], "feature")]
    facts.append(_count_of(model["n_iterations"], "round"))
    if model["fit_seconds"] is not None:
        facts.append(f"preset {model['params'].get('preset')}, fitted in {model['fit_seconds']:.2f} s")
    _echo(", ".join(filter(None, facts)))
    if data := model.get("data"):
        period = f", from {' to '.join(map(str, data['time_range']))}" if data["time_range"] else ""
        _echo(escape(f"Data {data['sha256'][:12]}{period}"))
    if model.get("metadata"):
        _echo(escape(f"Metadata {json.dumps(model['metadata'], ensure_ascii=False)}"))

    if model["validation"]:
        scores = {"this model": model["validation"]} | (model.get("baselines") or {})
        split = model.get("split") or {}
        if other := split.get("alternative"):
            scores[f"this model, {other['kind']} split"] = other["validation"]
        names = _metric_names(model["validation"], model["params"].get("loss"))
        rows = ([name, *(number(each.get(metric)) for metric in names)] for name, each in scores.items())
        _table(["Held out", *names], rows, numeric=names)
        _show_split(model)
    elif losses := model["history"]["train_loss"]:
        _echo(f"Training loss {number(losses[0])} to {number(losses[-1])}; no rows were held out.")
    _show_importances(model)
    if "versions" in model:
        _list("Version", model["versions"], lambda v: f"{v['version']}{' (serving)' * v['active']}")
    _warn(model["warnings"])


def show_evaluation(evaluation: Json) -> None:
    results, main = evaluation["results"], evaluation["metric"]
    _echo(f"{evaluation['task'].capitalize()}, {evaluation['n_samples']:,} rows, {evaluation['folds']} folds")
    names = [name for name in _metric_names(results[0]["metrics"]) if name not in (main, "average_precision")]
    rows = (
        [
            result["name"],
            f"{number(result['metrics'][main])} ± {number(result['std'][main])}",
            *(number(result["metrics"][name]) for name in names),
        ]
        for result in results
    )
    _table(["Model", main, *names], rows, numeric=[main, *names])
    _show_split(evaluation)
    _echo(f"\n{evaluation['verdict']}")
    _warn(evaluation["warnings"])


def show_models(page: Json) -> None:
    if page["models"]:
        _list("Model", page["models"], lambda model: f"{model['id']} v{model['version']}", gap=0)
    else:
        _echo("There are no models yet. Fit one with: boostd fit FILE --target COLUMN")


def show_rollback(model: Json) -> None:
    _echo(f"{model['id']} now serves version {model['version']}.")


def show_score(score: Json) -> None:
    _echo(f"Version {score['version']}, {_count_of(score['n_samples'], 'row')}")
    names = _metric_names(score["metrics"])
    _table(names, [[number(score["metrics"][name]) for name in names]], numeric=names)
    _warn(score["warnings"])


def show_comparison(comparison: Json) -> None:
    results, main, interval = comparison["results"], comparison["metric"], comparison["interval"]
    groups = f", grouped by {escape(comparison['group'])}" if comparison["group"] else ""
    _echo(f"{_count_of(comparison['n_samples'], 'row')}{groups}")
    names = [name for name in _metric_names(results[0]["metrics"]) if name != main]
    rows = (
        [each["version"], number(each["value"]), *(number(each["metrics"][name]) for name in names)]
        for each in results
    )
    _table(["Version", main, *names], rows, numeric=[main, *names])
    within = f", 95% interval {number(interval[0])} to {number(interval[1])}" if interval else ""
    _echo(f"\nDifference in {main}: {number(comparison['difference'])}{within}")
    winner = f"Version {comparison['better']}" if comparison["better"] else "Neither version"
    _echo(f"{winner} is clearly better{', and now serves' * comparison['activated']}.")
    _warn(comparison["warnings"])


def show_drift(drift: Json) -> None:
    verdict = "drift found" if drift["drifted"] else "no drift found"
    _echo(f"Version {drift['version']}, {_count_of(drift['n_rows'], 'row')}: {verdict}")
    ranked = sorted(drift["features"], key=lambda each: (-each["drifted"], -each["distance"]))
    shown = ranked[: max(_SHOWN_FEATURES, sum(each["drifted"] for each in ranked))]
    shares = ("missing", "training_missing", "unseen")
    rows = [
        [
            each.get("name", "(prediction)"),
            each["change"] or "",
            f"{each['distance']:.3f}",
            *(f"{each[name]:.1%}" if name in each else "" for name in shares),
        ]
        for each in (*shown, drift["prediction"])
    ]
    if drift["n_rows"]:
        numeric = ["distance", "missing", "in training", "unseen"]
        _table(["Feature", "drift", *numeric], rows, numeric)
    _warn(drift["warnings"])


def show_history(history: Json) -> None:
    rows = ([_time(e["at"]), e["version"], e["event"], e["cause"] or "-"] for e in history["events"])
    _table(["When", "version", "event", "by"], rows, numeric=["version"], gap=0)
    if scores := history["scores"]:
        names = list(dict.fromkeys(name for each in scores for name in _metric_names(each["metrics"])))
        rows = (
            [_time(s["created_at"]), s["version"], s["name"], *(number(s["metrics"].get(n)) for n in names)]
            for s in scores
        )
        _table(["Scored", "version", "name", *names], rows, numeric=["version", *names])


def _time(moment: str | None) -> str:
    return f"{datetime.fromisoformat(moment).astimezone():%Y-%m-%d %H:%M}" if moment else "-"


def _show_split(answer: Json) -> None:
    if split := answer.get("split"):
        _echo(escape(split["reason"]))


def _task_line(model: Json) -> str:
    target = "" if model["target"] is None else f" of {escape(model['target'])}"
    labels = [
        escape(label if isinstance(label, str) else json.dumps(label)) for label in model["classes"] or ()
    ]
    if len(labels) > _SHOWN_CLASSES:
        labels[_SHOWN_CLASSES:] = [f"and {len(labels) - _SHOWN_CLASSES} more"]
    return f"{model['task'].capitalize()}{target}{': ' * bool(labels)}{', '.join(labels)}"


def _metric_names(metrics: Json, loss: str | None = None) -> list[str]:
    """With the model's own loss, where no usual metric measures it."""
    return ["loss"] * (loss in ("huber", "quantile")) + [n for n in _METRICS if n in metrics]


def _show_importances(model: Json) -> None:
    ranked = sorted(zip(model["feature_importances"], model["features"], strict=True), key=lambda p: -p[0])
    top = ranked[0][0] or 1
    rows = [
        [feature["name"], feature["type"], f"{share:.1%}", "█" * round(_BAR_WIDTH * share / top)]
        for share, feature in ranked[:_SHOWN_FEATURES]
    ]
    if rest := ranked[_SHOWN_FEATURES:]:
        rows.append([f"and {len(rest):,} more", "", f"{sum(share for share, _ in rest):.1%}", ""])
    _table(["Feature", "type", "gain", ""], rows, numeric=["gain"])


def _list(title: str, summaries: Iterable[Json], name: Callable[[Json], str], gap: int = 1) -> None:
    def row(summary: Json) -> list[str]:
        metrics = summary["validation"] or {}
        metric = next((name for name in ("log_loss", "ndcg", "deviance") if name in metrics), "rmse")
        held_out = f"{metric} {number(metrics[metric])}" if metric in metrics else "-"
        rows = "-" if summary["n_samples"] is None else f"{summary['n_samples']:,}"
        return [name(summary), summary["task"], rows, held_out, _time(summary["created_at"])]

    _table([title, "task", "rows", "held out", "fitted"], map(row, summaries), numeric=["rows"], gap=gap)


def _table(
    header: Sequence[str], rows: Iterable[Sequence[object]], numeric: Sequence[str], gap: int = 1
) -> None:
    table = Table(box=None, pad_edge=False)
    for title in header:
        table.add_column(Text(title), justify="right" if title in numeric else "left", overflow="fold")
    for row in rows:
        table.add_row(*(Text(escape(cell)) for cell in row))
    console = Console()
    console.width = console.width if console.is_terminal else 10_000  # For grep, a row is one line.
    console.line(gap)
    console.print(table)


def _count_of(count: int | None, noun: str) -> str:
    return "" if count is None else f"{count:,} {noun}{'s' * (count != 1)}"


def _echo(text: Text | str) -> None:
    Console().print(Text(text) if isinstance(text, str) else text, soft_wrap=True)


def _warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        click.echo(f"{click.style('Warning:', fg='yellow')} {escape(warning)}", err=True)
