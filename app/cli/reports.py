"""The service's answers, laid out for people. Every cell is `Text`, which rich never reads as markup."""

import json
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime

import click
from rich.console import Console
from rich.text import Text

from ..python.summary import (
    SHOWN_FEATURES,
    UNBROKEN,
    Json,
    metric_names,
    show_description,
    show_line,
    show_split,
    show_table,
)
from ..python.text import count_of, escape, number


def show_json(answer: Json) -> None:
    click.echo(json.dumps(answer))  # In ASCII, so with every control character escaped.


def show_model(model: Json) -> None:
    state = "serving" if model["active"] else "not serving"
    _echo(Text.assemble((model["id"], "bold"), f", version {model['version']}, {state}"))
    show_description(_console(), model)
    if "versions" in model:
        _list("Version", model["versions"], lambda v: f"{v['version']}{' (serving)' * v['active']}")
    _warn(model["warnings"])


def show_evaluation(evaluation: Json) -> None:
    results, main = evaluation["results"], evaluation["metric"]
    _echo(f"{evaluation['task'].capitalize()}, {evaluation['n_samples']:,} rows, {evaluation['folds']} folds")
    names = [name for name in metric_names(results[0]["metrics"]) if name not in (main, "average_precision")]
    rows = (
        [
            result["name"],
            f"{number(result['metrics'][main])} ± {number(result['std'][main])}",
            *(number(result["metrics"][name]) for name in names),
        ]
        for result in results
    )
    _table(["Model", main, *names], rows, numeric=[main, *names])
    show_split(_console(), evaluation)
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
    _echo(f"Version {score['version']}, {count_of(score['n_samples'], 'row')}")
    names = metric_names(score["metrics"])
    _table(names, [[number(score["metrics"][name]) for name in names]], numeric=names)
    _warn(score["warnings"])


def show_thresholds(answer: Json) -> None:
    best, names = answer["best_threshold"], ["threshold", "cost", "precision", "recall"]
    _echo(f"Version {answer['version']}, {count_of(answer['n_samples'], 'held-out row')}")
    shown = (
        row for row in answer["thresholds"] if row["threshold"] in (best, *(k / 10 for k in range(1, 10)))
    )
    _table(names, ([number(row[name]) for name in names] for row in shown), numeric=names)
    _echo(f"The cheapest threshold is {number(best)}.")


def show_comparison(comparison: Json) -> None:
    results, main, interval = comparison["results"], comparison["metric"], comparison["interval"]
    groups = f", grouped by {escape(comparison['group'])}" if comparison["group"] else ""
    _echo(f"{count_of(comparison['n_samples'], 'row')}{groups}")
    names = [name for name in metric_names(results[0]["metrics"]) if name != main]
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
    _echo(f"Version {drift['version']}, {count_of(drift['n_rows'], 'row')}: {verdict}")
    ranked = sorted(drift["features"], key=lambda each: (-each["drifted"], -each["distance"]))
    shown = ranked[: max(SHOWN_FEATURES, sum(each["drifted"] for each in ranked))]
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
        names = list(dict.fromkeys(name for each in scores for name in metric_names(each["metrics"])))
        rows = (
            [_time(s["created_at"]), s["version"], s["name"], *(number(s["metrics"].get(n)) for n in names)]
            for s in scores
        )
        _table(["Scored", "version", "name", *names], rows, numeric=["version", *names])


def _time(moment: str | None) -> str:
    return f"{datetime.fromisoformat(moment).astimezone():%Y-%m-%d %H:%M}" if moment else "-"


def _list(title: str, summaries: Iterable[Json], name: Callable[[Json], str], gap: int = 1) -> None:
    def row(summary: Json) -> list[str]:
        metrics = summary["validation"] or {}
        metric = next((name for name in ("log_loss", "ndcg", "deviance") if name in metrics), "rmse")
        held_out = f"{metric} {number(metrics[metric])}" if metric in metrics else "-"
        rows = "-" if summary["n_samples"] is None else f"{summary['n_samples']:,}"
        return [name(summary), summary["task"], rows, held_out, _time(summary["created_at"])]

    _table([title, "task", "rows", "held out", "fitted"], map(row, summaries), numeric=["rows"], gap=gap)


def _console() -> Console:
    console = Console()
    console.width = console.width if console.is_terminal else UNBROKEN  # For grep, a row is one line.
    return console


def _table(
    header: Sequence[str], rows: Iterable[Sequence[object]], numeric: Sequence[str], gap: int = 1
) -> None:
    show_table(_console(), header, rows, numeric, gap)


def _echo(text: Text | str) -> None:
    show_line(_console(), text)


def _warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        click.echo(f"{click.style('Warning:', fg='yellow')} {escape(warning)}", err=True)
