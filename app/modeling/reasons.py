"""Reasons that people can use: a row's largest contributions, and how predictions move with one feature."""

from typing import Any

import numpy as np

from ..core.dtypes import Floats
from ..core.evaluation.effects import partial_dependence
from ..errors import InvalidRequest, quote
from ..tables.allowance import VALUE_BYTES, require
from ..tables.spelling import fold, listing, suggestion
from .drift.profile import BINS, NOVEL, Scale
from .model import Model

_MOST_VALUES, _TYPICAL_ROWS = 50, 16


def largest_contributions(model: Model, contributions: Floats, raw: Floats, top: int) -> dict[str, Any]:
    """Each row's `top` by size, and the sum of the `rest`. Of many classes, those for the predicted one."""
    chosen, names = raw.argmax(axis=1), model.schema.names
    own = contributions[np.arange(len(raw)), chosen]
    order = np.argsort(-np.abs(own), axis=1, kind="stable")[:, :top]
    require(len(raw), other_bytes=order.size * (8 * VALUE_BYTES + 2 * max(map(len, names))))
    largest = np.take_along_axis(own, order, axis=1)
    rows = [
        [{"feature": names[k], "contribution": value} for k, value in zip(places, values, strict=True)]
        for places, values in zip(order.tolist(), largest.tolist(), strict=True)
    ]
    answer = {"top": rows, "rest": own.sum(axis=1) - largest.sum(axis=1)}
    return answer | ({"predictions": model.predictions(raw)} if raw.shape[1] > 1 else {})


def effects(model: Model, name: str) -> dict[str, Any]:
    """The prediction at each of a feature's usual values, with the other features as in the training rows."""
    column = _column_of(name, model.schema.names)
    feature = model.schema.features[column]
    if column in model.schema.text_features:
        raise InvalidRequest(f"{quote(name)} is text, which has no scale. Use explain on a few examples.")
    values = (
        np.arange(min(feature.n_levels, _MOST_VALUES), dtype=float)
        if feature.n_levels
        else _grid(model, column)
    )
    raw = partial_dependence(model.ensemble, column, values, _typical_rows(model))
    answer: dict[str, Any] = {"feature": feature.name, "values": list(map(feature.show, values.tolist()))}
    if not model.classes:
        return answer | {"predictions": model.predictions(raw)}
    chances = model.loss.link(raw)
    answer["predictions"] = np.ascontiguousarray(chances[:, 1] if len(model.classes) == 2 else chances)
    return answer | {"classes": model.classes, "positive_class": model.task.positive_class}


def _typical_rows(model: Model) -> Floats | None:
    """Made-up rows in which each column, by itself, is spread as it was in training."""
    if (profile := model.profile) is None:
        return None
    shares, columns = (np.arange(_TYPICAL_ROWS) + 0.5) / _TYPICAL_ROWS, []
    for column in range(model.ensemble.n_columns):
        edges, counts = profile.edges[:, column], profile.counts[column, :NOVEL].cumsum()
        middles = (np.append(edges[0], edges) + np.append(edges, edges[-1])) / 2
        in_bins = np.arange(BINS) if profile.scales[column] == Scale.LEVEL else middles
        columns.append(np.append(in_bins, np.nan)[np.searchsorted(counts, shares * counts[-1])])
    return np.random.default_rng(0).permuted(np.column_stack(columns), axis=0)


def _column_of(name: str, names: list[str]) -> int:
    for spell in (str, fold):
        if spell(name) in (spelt := list(map(spell, names))):
            return spelt.index(spell(name))
    advice = suggestion(name, names) or f" Its features are {listing(names, 8)}."
    raise InvalidRequest(f"The model has no feature {quote(name)}.{advice}")


def _grid(model: Model, column: int) -> Floats:
    """Quantiles of the training rows or, for a model that kept none, of the trees' thresholds."""
    if model.profile:
        points = model.profile.edges[:, column]
    else:
        nodes = model.ensemble.nodes
        cuts = nodes["value"][(nodes["feature"] == column) & (np.abs(nodes["value"]) < 1e300)]
        points = np.quantile(cuts if len(cuts) else [0.0], np.linspace(0, 1, _MOST_VALUES - 1))
        points = np.append(points, points[-1] + (np.ptp(points) or 1) / 10)
    # Three digits of the range are all that a chart can show.
    digits = 2 - int(np.floor(np.log10(max(np.ptp(points), 1e-5 * np.abs(points).max(), 1e-200))))
    return np.unique(points.round(digits) + 0.0)
