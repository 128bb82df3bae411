"""Choosing what a model may learn from the columns that tell the time, by pilots on forward folds."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...dataset import Dataset
from ...dtypes import Floats
from ...evaluation.comparison import Comparison, compare
from ...evaluation.metrics import Scored
from ...features.calendar import PARTS
from ...losses import Loss
from ..splits import Fold, TimeSplit
from ..trend import YEAR
from .drift import CLOSER_LOOK, YEARLY, has_shocks, parts_of, without_parts
from .sampling import FEWEST_ROWS, is_in_step, pilot, pilot_size, sample

_FOLDS = 5
_RISK, _LEAST_GAIN, _MOST_LOST = 0.1, 0.005, 0.05  # A probability, and two shares of the loss.

_NO_DATE = "The time itself is left out, but for its cycles, as what it taught did not last."
_NO_SEASONS = "The month and the day of the year are left out, as they stood in for a trend."
_TREND = "The model starts from the trend over the years, and holds it level after the last date."


class DateUse(NamedTuple):
    data: Dataset
    note: str = ""  # What was changed, for users.


def settle_dates(data: Dataset, time: Floats, dates: list[int], loss: Loss) -> DateUse:
    """The data set as it is, unless later rows gain by another use of those `dates` that tell the time."""
    rows = sample(len(data), pilot_size(len(data)))
    part, split = data.take(rows), TimeSplit(time[rows])
    dates = [column for column in dates if is_in_step(part.X[:, column], split.time)]
    folds = split.folds(part, _FOLDS, 0)
    if not dates or not folds or len(data) < 2 * FEWEST_ROWS:
        return DateUse(data)
    held = np.concatenate([fold.held for fold in folds])

    def trial(use: Dataset) -> Floats:
        own = use.take(rows)
        return np.concatenate([pilot(_at_new_year(own, dates, fold), [fold], loss) for fold in folds])

    usual, blocks = trial(data), split.blocks(part, held)

    def gain_of(use: Dataset) -> Comparison:
        return compare(Scored(loss, part.y[held], trial(use), part.weight_of(held)), usual, blocks)

    # Seasons can be learnt only from a whole year. Short of one, they would just tell the time again.
    unwanted = (PARTS.index("day"), *(YEARLY if np.nanmax(time) - np.nanmin(time) < YEAR else ()))
    timeless = replace(without_parts(data, dates, unwanted), unused=tuple(dates))
    gain = gain_of(timeless)
    lost = gain.loss - gain.rival_loss
    if lost <= _MOST_LOST * gain.rival_loss:  # So there is no trend that a season could stand in for.
        # After shocks, the last days' luck would last for ever. Few folds are unlucky enough to show that.
        more = sample(len(data), CLOSER_LOOK * len(rows))
        is_better = gain.is_clear(_RISK, _LEAST_GAIN) or (
            lost < gain.margin(_RISK) and has_shocks(data.take(more), time[more], loss)
        )
        has_rest = len(dates) < data.n_columns or timeless.derived
        return DateUse(timeless, _NO_DATE) if is_better and has_rest else DateUse(data)

    uses = []
    if yearly := parts_of(data, dates, YEARLY):
        uses.append(DateUse(without_parts(data, dates, YEARLY), _NO_SEASONS))
        if data.n_outputs == 1:
            uses.append(DateUse(replace(data, trend=yearly[0].columns[0]), _TREND))
    gains = [(gain_of(use.data), use) for use in uses]
    clear = [(gain.loss, use) for gain, use in gains if gain.is_clear(_RISK, _LEAST_GAIN)]
    return min(clear, key=lambda pair: pair[0])[1] if clear else DateUse(data)


def _at_new_year(data: Dataset, dates: list[int], fold: Fold) -> Dataset:
    """With the year turned so that it begins where the fold's held rows do.

    A month that stands in for a trend does its harm only when it wraps round, which few folds would meet.
    """
    yearly = parts_of(data, dates, YEARLY)
    if not yearly:
        return data
    turned = data.X.copy()
    turned[:, dates] -= np.fmin.reduce(data.X[fold.held][:, dates]) % YEAR
    extra, rest = np.hstack([each.compute(turned) for each in yearly]), without_parts(data, dates, YEARLY)
    return replace(
        rest,
        X=np.hstack([data.X, extra]),
        levels=np.pad(data.column_levels, (0, extra.shape[1])),
        monotone=None,
    )
