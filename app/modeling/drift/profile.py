"""A summary of a model's training rows, as histograms, and the counting of other rows into the same bins.

There is a histogram for each *measure*: each feature (of a text, its length), then a term of each text
feature, and last the prediction, twice. Its first copy was counted on training rows, which a model knows too
well, and its second on held-out ones, which were scored by a part of the model.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Self

import numpy as np

from ...core.dtypes import Floats, Ints, as_matrix
from ...core.ensemble import UNSEEN
from ...core.features.bin_mapper import BLOCK, BinMapper
from ...core.inputs import Documents, Inputs
from ...tables.schema import Schema
from ...tables.types import Feature

BINS = 32
MISSING, NOVEL, WIDTH = BINS, BINS + 1, BINS + 2  # A histogram's two further counts, and its size.

_LEAST_IN_BIN = 5  # Training rows, so that the edges of a small table do not spell out its values.
_LARGEST = 1e300
_FAR_FUTURE = 30 * 365 * 86400  # So long after the last training date lie only placeholders and mistakes.


class Scale(IntEnum):
    NUMBER = 0
    DATE = 1  # Its last bin holds the dates after the training rows'.
    LEVEL = 2  # Beyond `BINS`, levels share bins.


@dataclass(frozen=True, eq=False)
class Profile:
    features: Sequence[tuple[str, str]]  # Their names and types.
    scales: Ints  # (measures,)
    edges: Floats  # (BINS - 1, measures), rising.
    counts: Ints  # (measures, WIDTH)

    @classmethod
    def of(cls, schema: Schema, X: Floats, sample: Inputs, raw: Floats, held_out: Floats | None) -> Self:
        """`X` is the training matrix, `sample` some of its rows, and `raw` their scores."""
        scales, values = _scales(schema, raw.shape[1]), measures([sample], raw)
        edges = _edges(values)
        for k in np.flatnonzero(scales == Scale.DATE):
            edges[-1, k] = np.fmax.reduce(X[:, k], initial=edges[-1, k])
        for k in np.flatnonzero(scales[: X.shape[1]] == Scale.LEVEL):
            values[_is_alone(values[:, k], X[:, k]), k] = UNSEEN
        counts = _count(scales, edges, values)
        held = np.empty(0) if held_out is None else _prediction(held_out)
        counts[-1:] = _count(scales[-1:], edges[:, -1:], held[:, None])
        return cls.stored(schema, raw.shape[1], edges, counts)

    @classmethod
    def stored(cls, schema: Schema, n_outputs: int, edges: Floats, counts: Ints) -> Self:
        features = [(feature.name, feature.type) for feature in schema.features]
        return cls(features, _scales(schema, n_outputs), edges, counts)

    def count(self, inputs: Sequence[Inputs], raw: Floats) -> Ints:
        """The histograms of several tables together, given the scores of all their rows."""
        return _count(self.scales, self.edges, measures(inputs, raw))

    def is_valid(self) -> bool:
        n, counts = len(self.scales), self.counts
        has_shapes = (self.edges.shape, counts.shape) == ((BINS - 1, n), (n, WIDTH))
        has_types = self.edges.dtype == np.float64 and counts.dtype == np.int64
        if not (has_shapes and has_types and np.isfinite(self.edges).all()):
            return False
        return bool((self.edges[1:] >= self.edges[:-1]).all() and 0 <= counts.min() <= counts.max() < 2**40)


def _scales(schema: Schema, n_outputs: int) -> Ints:
    terms = [Scale.LEVEL for feature in schema.features if feature.type == "text"]
    prediction = Scale.LEVEL if n_outputs > 1 else Scale.NUMBER
    return np.array([*map(_scale, schema.features), *terms, prediction, prediction], np.int64)


def _scale(feature: Feature) -> Scale:
    if feature.type == "datetime" and getattr(feature, "date_order", None) != "hms":
        return Scale.DATE
    return Scale.LEVEL if feature.n_levels and feature.type != "text" else Scale.NUMBER


def measures(inputs: Sequence[Inputs], raw: Floats) -> Floats:
    """(rows, measures)"""
    X, terms = np.concatenate([each.X for each in inputs]), []
    for k in sorted(inputs[0].texts):
        texts = one_term_each([each.texts[k] for each in inputs])
        X[:, k] = np.where(texts.lengths > 0, texts.lengths, np.nan)
        terms.append(np.where(texts.lengths > 0, texts.terms, np.nan))
    return np.column_stack([X, *terms, *[_prediction(raw)] * 2])


def one_term_each(parts: Sequence[Documents]) -> Documents:
    """The parts' rows, each with its length and one of its terms: a text's terms are not independent."""
    n_texts = [len(part.lengths) for part in parts]
    first_text = np.repeat(np.cumsum([0, *n_texts[:-1]]), [len(part.rows) for part in parts])
    rows = np.concatenate([part.rows for part in parts]) + first_text
    sizes = np.diff(np.concatenate([part.starts for part in parts]))
    sizes = np.delete(sizes, np.cumsum(np.add(n_texts[:-1], 1), dtype=np.int64) - 1)  # Where two parts meet.
    middles = np.where(sizes > 0, np.cumsum(sizes) - (sizes + 1) // 2, -1)
    terms = np.concatenate([*(part.terms for part in parts), np.zeros(1, np.uint32)])
    lengths = np.concatenate([part.lengths for part in parts])
    return Documents(terms[middles[rows]], np.arange(len(rows) + 1), lengths[rows], np.arange(len(rows)))


def _prediction(raw: Floats) -> Floats:
    """The raw score, which is in the prediction's order; or the likeliest of several classes."""
    return raw[:, 0] if raw.shape[1] == 1 else raw.argmax(axis=1).astype(np.float64)


def _is_alone(codes: Floats, column: Floats) -> Ints:
    """The rows whose level no other row has. Their share is how often a new row brings an unseen level."""
    sizes = np.bincount(column[column >= 0].astype(np.int64))
    return np.flatnonzero(np.isin(codes, np.flatnonzero(sizes == 1)))


def _edges(values: Floats) -> Floats:
    """Quantiles, each halfway between two rows. A value that many rows share gets a bin to itself."""
    ordered = np.sort(np.asfortranarray(values), axis=0)
    n = (~np.isnan(values)).sum(axis=0)
    steps = np.maximum(2, np.minimum(BINS, n // _LEAST_IN_BIN))
    ranks = np.ceil(np.arange(1, BINS)[:, None] * (steps - 1) / (BINS - 1)).astype(np.int64) * n // steps
    below, above = (np.take_along_axis(ordered, np.maximum(ranks - k, 0), axis=0) for k in (1, 0))
    edges = np.nan_to_num(below.clip(-_LARGEST, _LARGEST) + above.clip(-_LARGEST, _LARGEST)) / 2
    # The margin keeps a shared value in its bin when it has travelled as a float32.
    spread = edges[-1] - edges[0]
    margin = np.minimum(1e-6 * np.abs(edges), np.where(spread > 0, 1e-4 * spread, np.inf)) + 1e-300
    is_repeated = np.diff(edges, axis=0, append=np.inf) == 0
    return np.sort(edges + np.where(is_repeated, -margin, margin), axis=0)


def _count(scales: Ints, edges: Floats, values: Floats) -> Ints:
    n_rows, n_measures = values.shape
    ranks = np.empty((1, n_measures, n_rows + -n_rows % BLOCK), np.uint8)
    BinMapper.of(range(n_measures), list(edges.T)).fill(as_matrix(values), n_rows, ranks)
    counts = np.zeros((n_measures, WIDTH), np.int64)
    for k, scale in enumerate(scales.tolist()):
        column, bins = values[:, k], ranks[0, k, :n_rows]  # Bin 0 is for missing values.
        if scale == Scale.LEVEL:
            codes = column[bins > 0].astype(np.int64)
            counts[k] = np.bincount(np.where(codes == UNSEEN, NOVEL, codes % BINS), minlength=WIDTH)
        else:
            counts[k, :BINS] = np.bincount(bins, minlength=BINS + 1)[1:]
        if scale == Scale.DATE:
            counts[k, NOVEL] = np.count_nonzero(column > edges[-1, k] + _FAR_FUTURE)
            counts[k, BINS - 1] -= counts[k, NOVEL]
    counts[:, MISSING] = n_rows - counts.sum(axis=1)
    return counts
