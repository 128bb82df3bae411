"""Which histograms differ from the training rows', by more than chance and by enough to matter."""

from typing import Any, NamedTuple

import numpy as np

from ...core.dtypes import Floats, Ints
from .profile import BINS, MISSING, NOVEL, Profile, Scale

FALSE_ALARMS = 0.02  # The most that the chance of any alarm may be, for rows like the training rows.
LEAST_DISTANCE = 0.05
# Neither histogram of the prediction is quite what new rows get, so it takes more to call that drifted.
LEAST_FOR_PREDICTION, LEAST_FOR_PREDICTION_ALONE = 0.1, 0.3
LEAST_HELD_OUT = 500  # Rows. With fewer, the prediction drifts only together with a feature.


class Test(NamedTuple):
    """One way to differ. Each field has an entry for each measure."""

    change: Any  # Its name in the answer.
    distance: Floats  # The share of rows that would have to move to undo it.
    chance: Floats  # Its p-value.


class Finding(NamedTuple):
    distance: float
    change: str | None = None


def report(profile: Profile, counts: Ints, n_rows: int) -> dict[str, Any]:
    """The API's answer. `counts` are of `n_rows` or a sample of them."""
    features, findings = profile.features, _findings(profile, counts)
    now, then = (each / np.maximum(each.sum(axis=1, keepdims=True), 1) for each in (counts, profile.counts))
    terms, shown = iter(findings[len(features) :]), []
    for k, (name, kind) in enumerate(features):
        finding = findings[k]
        if kind == "text":
            length = finding._replace(change=_OF_LENGTHS.get(finding.change, finding.change))
            words = next(terms)
            finding = _worst(length, words._replace(change="words" if words.change == "levels" else None))
        shares = {"missing": now[k, MISSING], "training_missing": then[k, MISSING]}
        if profile.scales[k] != Scale.NUMBER:
            shares["unseen"] = now[k, NOVEL]
        if profile.scales[k] == Scale.DATE:
            shares["later"] = now[k, BINS - 1]
        shown.append({"name": name, "type": kind, **_shown(finding)} | {s: float(shares[s]) for s in shares})

    any_feature, has_held_out = any(each["drifted"] for each in shown), profile.counts[-1].any()
    prediction = min(findings[-2:] if has_held_out else findings[-2:-1], key=_severity)
    is_well_known = profile.counts[-1].sum() >= LEAST_HELD_OUT
    least = LEAST_FOR_PREDICTION if any_feature else LEAST_FOR_PREDICTION_ALONE if is_well_known else np.inf
    if prediction.distance < least:
        prediction = Finding(prediction.distance)
    drifted = any_feature or prediction.change is not None
    return {"n_rows": n_rows, "drifted": drifted, "features": shown, "prediction": _shown(prediction)}


_OF_LENGTHS: dict[str | None, str] = {"higher": "longer", "lower": "shorter", "spread": "length"}


def _shown(finding: Finding) -> dict[str, Any]:
    return {"distance": finding.distance, "drifted": finding.change is not None, "change": finding.change}


def _severity(finding: Finding) -> tuple[bool, float]:
    return finding.change is not None, finding.distance


def _worst(*findings: Finding) -> Finding:
    return max(findings, key=_severity)


@np.errstate(divide="ignore", invalid="ignore")
def _findings(profile: Profile, counts: Ints) -> list[Finding]:
    old, new, scales = profile.counts.astype(np.float64), counts.astype(np.float64), profile.scales
    levels, order = _levels(old[:, :BINS], new[:, :BINS]), _order(old[:, :BINS], new[:, :BINS], scales)
    shape = Test(*(np.where(scales == Scale.LEVEL, *pair) for pair in zip(levels, order, strict=True)))
    tests = [_share("missing", old, new, MISSING), _share("unseen", old, new, NOVEL), shape]
    distances = np.nan_to_num([test.distance for test in tests])
    # Bonferroni's correction, over all the tests that can fail: for most columns, only that of the shape.
    can_fail = np.array([test.chance < 1 for test in tests])
    level = FALSE_ALARMS / max(1, can_fail.sum())
    fails = np.array([test.chance < level for test in tests]) & (distances >= LEAST_DISTANCE)
    worst = (distances + fails).argmax(axis=0)
    return [
        Finding(float(distances[test, k]), str(tests[test].change[k]) if fails[test, k] else None)
        for k, test in enumerate(worst)
    ]


def _share(change: str, old: Floats, new: Floats, slot: int) -> Test:
    """The share of missing values, or of unseen ones. To have fewer of the latter is no drift."""
    split = [np.column_stack([each[:, slot], each.sum(axis=1) - each[:, slot]]) for each in (old, new)]
    _, distance, chance = _levels(*split)
    if slot == NOVEL:
        distance *= _shares(new)[:, slot] > _shares(old)[:, slot]
    return Test(np.full(len(old), change), distance, chance)


def _levels(old: Floats, new: Floats) -> Test:
    """The total variation, and the G-test with Williams's correction for thinly filled bins."""
    from scipy.special import chdtrc, xlogy  # Slow to import, and predicting has no use for it.

    pooled = _shares(old + new)
    g = 2 * sum(xlogy(each, np.where(each > 0, _shares(each) / pooled, 1)).sum(axis=1) for each in (old, new))
    used = (pooled > 0).sum(axis=1)
    chance = chdtrc(used - 1, g / (1 + (used + 1) / (6 * _size(old, new))))
    distance = np.abs(_shares(old) - _shares(new)).sum(axis=1) / 2
    return Test(np.full(len(old), "levels"), distance, np.where(used > 1, chance, 1))


def _order(old: Floats, new: Floats, scales: Ints) -> Test:
    """The Kolmogorov-Smirnov distance and test, and the Mann-Whitney test, which sees a shift sooner."""
    from scipy.special import ndtr

    size, pooled, moved = _size(old, new), _shares(old + new), _shares(new) - _shares(old)
    gaps, ranks = moved.cumsum(axis=1), pooled.cumsum(axis=1) - pooled / 2
    shift = (moved * ranks).sum(axis=1) * np.sqrt(size / (pooled * (ranks - 0.5) ** 2).sum(axis=1))
    is_date = scales == Scale.DATE  # Time passes, so only earlier dates count.
    distance = np.where(is_date, gaps.max(axis=1).clip(0), np.abs(gaps).max(axis=1))
    chance = 2 * np.fmin(
        2 * np.exp(-2 * size * distance**2), 2 * ndtr(np.where(is_date, shift, -np.abs(shift)))
    )
    is_both_ways = np.minimum(gaps.max(axis=1), -gaps.min(axis=1)) > distance / 2
    is_lower = gaps.max(axis=1) > -gaps.min(axis=1)
    change = np.select([is_date, is_both_ways, is_lower], ["earlier", "spread", "lower"], "higher")
    return Test(change, distance, np.minimum(chance, 0.99))


def _shares(counts: Floats) -> Floats:
    return np.asarray(counts / counts.sum(axis=1, keepdims=True))


def _size(old: Floats, new: Floats) -> Floats:
    """The size of one sample that would say as much about a known distribution."""
    return np.asarray(1 / (1 / old.sum(axis=1) + 1 / new.sum(axis=1)))
