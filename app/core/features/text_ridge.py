"""Learning from a text column inside one fold: ridge regression on TF-IDF, and the most telling words.

A row's own target must not reach its score, or trees would trust the score too much. So the training rows are
cut into parts, and each is scored by a model of the others. Held-out rows, and the ensemble, use a model of
all the parts. These models lie side by side in SIMD vectors, so that one pass over the texts trains them all.
"""

import numpy as np

from ..dataset import Dataset
from ..dtypes import Floats, Indices, Ints, aligned
from ..inputs import take_texts
from ..jit.compiler import kernel
from ..jit.simd import load, store
from .derived import Fitted
from .target_statistics import targets_of
from .terms import IS_WORD
from .text import MOST_SCORES, Hashes, TextScores, Vocabulary, WordFlags

N_PARTS = 7
_MODELS = N_PARTS + 1  # The last one learns from every part.
_PENALTY = 1.0
_PASSES = 5
_SIGNIFICANT = 3.0  # Standard deviations above what noise would show.
_FLAGS = 12
_SCREENED_ROWS = 50_000


def learn(data: Dataset, rows: Indices, n_train: int, seed: int) -> list[Fitted]:
    """Columns derived from each text, with values for `rows`, from the targets of the first `n_train`."""
    if not data.texts:
        return []
    parts = parts_of(data, rows[:n_train], seed)
    return [each for column in data.texts for each in _learn_column(data, column, rows, parts, seed)]


def parts_of(data: Dataset, train: Indices, seed: int) -> Ints:
    """Each training row's part. Copies, and the rows of a group, share one."""
    units = (
        np.arange(len(train))
        if data.groups is None
        else np.unique(data.groups[train], return_inverse=True)[1]
    )
    return np.asarray(np.random.default_rng(seed).permutation(units.max() + 1)[units] % N_PARTS)


def _learn_column(data: Dataset, column: int, rows: Indices, parts: Ints, seed: int) -> list[Fitted]:
    """Nothing, if the texts are noise, as ids are. Of very many rows, a sample is enough to show that."""
    if (stride := len(parts) // _SCREENED_ROWS) > 2:
        sample = slice(0, len(parts), stride)
        if not _learn_column(data, column, rows[sample], parts[sample], seed):
            return []
    vocabulary, train = data.vocabularies[column], rows[: len(parts)]
    texts, weight = data.texts[column].rows[train], data.dense_weight(train)
    if not len(vocabulary.keys):
        return []
    targets = _targets(data, train, weight)
    squares = vocabulary.idf**2
    weights, scores = _ridge(vocabulary, squares, texts, targets, weight, parts, seed)

    found: list[Fitted] = []
    own = take_texts(data.texts, rows)
    if _significance(scores, targets, weight) > _SIGNIFICANT:
        model = TextScores((column,), vocabulary.keys, np.column_stack([weights, squares]).astype(np.float32))
        values = model.compute(data.X, own)
        values[: len(train), :-1] = scores
        found.append(Fitted(model, values))
        if len(words := _telling_words(vocabulary, texts, targets, weight)):
            flags = WordFlags((column,), words, np.eye(len(words), dtype=np.float32))
            found.append(Fitted(flags, flags.compute(data.X, own)))
    return found


def _targets(data: Dataset, train: Indices, weight: Floats) -> Floats:
    """(rows, outputs), centred, and scaled alike in every fold so that the folds' models can be averaged."""
    y = data.y[train]
    if data.n_classes > MOST_SCORES:
        commonest = np.argsort(-np.bincount(data.y.astype(np.int64)), kind="stable")[:MOST_SCORES]
        targets = (y[:, None] == commonest).astype(np.float64)
    else:
        targets = targets_of(y, data.n_classes) / (np.abs(data.y - data.y[0]).max() or 1.0)
    return np.asarray(targets - np.average(targets, axis=0, weights=weight))


def _ridge(
    vocabulary: Vocabulary,
    squares: Floats,
    texts: Ints,
    targets: Floats,
    weight: Floats,
    parts: Ints,
    seed: int,
) -> tuple[Floats, Floats]:
    """The weights (terms, outputs) from all rows, and each row's scores from the other parts."""
    weights, scores = np.empty((len(squares), targets.shape[1])), np.empty_like(targets)
    for output, target in enumerate(targets.T):
        models, duals = aligned((len(squares), _MODELS), np.float64), np.zeros((len(texts), _MODELS))
        random, own, scratch = np.random.default_rng(seed), np.empty(len(texts)), np.zeros((2, _MODELS))
        matrix = vocabulary.terms, vocabulary.starts, squares, texts
        for turn in range(_PASSES + 1):
            order, rate = random.permutation(len(texts)), float(turn < _PASSES)  # The last pass only scores.
            _ascend(
                *matrix, order, target.copy(), _PENALTY / weight, parts, rate, models, duals, own, scratch
            )
        weights[:, output], scores[:, output] = models[:, -1], own
    return weights, scores


@kernel
def _ascend(
    terms: Hashes,
    starts: Ints,
    squares: Floats,
    texts: Ints,
    order: Ints,
    target: Floats,
    penalty: Floats,
    parts: Ints,
    rate: float,
    models: Floats,
    duals: Floats,
    scores: Floats,
    scratch: Floats,
) -> None:
    """One pass of dual coordinate ascent, which updates `models` (terms, models) and `duals` (rows, models).

    It writes to `scores` what each row got from the model that leaves out its part.
    """
    for row in order:
        own = terms[starts[texts[row]] : starts[texts[row] + 1]]
        sums, norm = load(scratch, 0, _MODELS), 0.0
        for term in own:
            sums, norm = sums + load(models, int(term) * _MODELS, _MODELS), norm + squares[term]
        norm, steps = np.sqrt(max(norm, 1.0)), scratch[1]
        store(steps, 0, sums)
        scores[row] = steps[parts[row]] / norm
        if rate:
            for model in range(_MODELS):
                error = target[row] - steps[model] / norm - penalty[row] * duals[row, model]
                change = 0.0 if model == parts[row] else error / (1 + penalty[row])
                duals[row, model] += change
                steps[model] = change / norm
            changes = load(steps, 0, _MODELS)
            for term in own:
                at = int(term) * _MODELS
                store(models, at, load(models, at, _MODELS) + changes * squares[term])


def _significance(scores: Floats, targets: Floats, weight: Floats) -> float:
    """How many standard errors the scores' covariance with the targets is above 0."""
    products = ((scores - np.average(scores, axis=0, weights=weight)) * targets).sum(axis=1) * weight
    return float(products.sum() / max(np.sqrt((products**2).sum()), 1e-300))


def _telling_words(vocabulary: Vocabulary, texts: Ints, targets: Floats, weight: Floats) -> Hashes:
    """The words and pairs whose presence alone says most about the target."""
    sizes, n_texts = np.diff(vocabulary.starts), len(vocabulary.starts) - 1

    def by_term(values: Floats) -> Floats:
        by_text = np.bincount(texts, values, n_texts)
        return np.bincount(vocabulary.terms, np.repeat(by_text, sizes), len(vocabulary.keys)).astype(float)

    present = by_term(weight)
    gains = sum(by_term(weight * target) ** 2 for target in targets.T)
    gains = gains / np.maximum(present * (1 - present / weight.sum()), 1.0) * (vocabulary.keys & IS_WORD)
    best = np.argsort(-gains, kind="stable")[:_FLAGS]
    noise = np.average((targets**2).sum(axis=1), weights=weight)
    return np.sort(vocabulary.keys[best[gains[best] > 2 * np.log(len(gains) + 1) * noise]])
