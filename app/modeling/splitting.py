"""Which rows a fit holds out: as the request says, or else as the data call for."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ..core.dataset import Dataset
from ..core.dtypes import Floats, Ints
from ..core.losses import Loss
from ..core.training.detection.copies import find_copies, joined
from ..core.training.detection.date_use import settle_dates
from ..core.training.detection.drift import find_drift
from ..core.training.detection.sampling import FEWEST_ROWS, cells_of, sample, whole_columns
from ..core.training.detection.subjects import Labels, do_return, find_subjects, groups_of
from ..core.training.splits import GivenSplit, GroupSplit, RandomSplit, Split, SubjectSplit, TimeSplit
from ..errors import InvalidData, InvalidRequest, quote
from ..tables.columns import BadCell, distinct, take
from ..tables.inference import infer_schema, recognise
from ..tables.schema import Schema
from ..tables.spelling import category_texts, counted
from ..tables.table import Table
from ..tables.types import Datetime, Feature, Numeric, Untyped
from .requests import TrainingOptions

_GLANCE = 200  # Rows of a dropped column that say whether it is worth reading.
_OTHERWISE = "To choose otherwise, give `time=COLUMN`, `group=COLUMN` or `split=random`."


class Stated(NamedTuple):
    """What the request says about the split. Columns are positions in the table."""

    time: int | None
    group: int | None
    is_random: bool

    @classmethod
    def of(cls, request: TrainingOptions, table: Table, reserved: Collection[int]) -> "Stated":
        found = {}
        for name in ("time", "group"):
            if (reference := getattr(request, name)) not in (None, ""):
                found[name] = table.require(reference, f"`{name}`")
                if request.split:
                    raise InvalidRequest(
                        f"`split=random` says that the rows are independent, and `{name}` that they are not. "
                        "Keep one of them."
                    )
                if found[name] in reserved:
                    raise InvalidRequest(
                        f"`{name}` names {quote(table.labels[found[name]])}, which is the target or the "
                        "weight. Name another column."
                    )
        if len(set(found.values())) < len(found):
            raise InvalidRequest("`time` and `group` name the same column. Keep one of them.")
        return cls(found.get("time"), found.get("group"), bool(request.split))


class Clock(NamedTuple):
    """A column that orders the rows."""

    feature: Feature
    values: Floats


@dataclass(frozen=True)
class Choice:
    split: Split
    column: str | None
    chosen_by: str
    reason: str
    clock: Clock | None = None

    def describe(self, alternative: dict[str, Any] | None = None) -> dict[str, Any] | None:
        """`alternative` are the metrics on random folds. They matter only where the data chose."""
        if self is NOT_SOUGHT:
            return None
        other = {"kind": RandomSplit.kind, "column": None, "validation": alternative}
        return {
            "kind": self.split.kind,
            "column": self.column,
            "chosen_by": self.chosen_by,
            "reason": self.reason,
            "alternative": other if alternative and self.chosen_by == "data" else None,
        }

    def given(self, n_train: int) -> "Choice":
        reason = "The figures are those of the `validation` set. Without one, rows of the table are held out."
        return Choice(GivenSplit(n_train), None, "request", reason, self.clock)

    @property
    def time_range(self) -> list[str | float] | None:
        if self.clock is None:
            return None
        feature, values = self.clock
        return [feature.show(float(end(values))) for end in (np.nanmin, np.nanmax)]


NOT_SOUGHT = Choice(RandomSplit(), None, "", "")


@dataclass(frozen=True)
class Chooser:
    table: Table
    schema: Schema
    positions: Sequence[int]  # Of the features in the table.
    dropped: Collection[int]
    loss: Loss

    def choose(self, data: Dataset, stated: Stated, holds_out: bool) -> tuple[Dataset, Choice]:
        """The split, and the data set with its groups and with the use of its dates settled."""
        if stated.is_random:
            reason = "Rows are held out at random, as `split=random` says. Without it, the data decide."
            return data, Choice(RandomSplit(), None, "request", reason)
        is_plain = not self.dropped and not any(map(_is_date, self.schema.features))
        if is_plain and not holds_out and stated.time is None and stated.group is None:
            # Nothing would come of a search. But no encoder may learn a row's target from its copy.
            is_encoded = data.column_levels.any() or data.texts
            return replace(data, groups=find_copies(data) if is_encoded else None), NOT_SOUGHT
        clock = None if stated.time is None else self._stated_clock(data, stated.time)
        copies = find_copies(data, clock.values if clock else None)
        groups = copies if stated.group is None else joined(self._stated_groups(stated.group), copies)
        data = replace(data, groups=groups)
        # A copy is no further evidence, and would make every column look like a subject.
        rows = None if copies is None else np.unique(copies)
        if clock is None and stated.group is None:
            choice = self._as_found(data, rows)
        else:
            choice = self._as_stated(stated, clock or self._drifting(data, rows)[0])
        clock = choice.clock
        notes = []
        if clock:
            columns = [k for k, f in enumerate(self.schema.features) if _is_date(f) or f == clock.feature]
            data, note = settle_dates(data, clock.values, columns, self.loss)
            notes += [note] * bool(note)
        if rows is not None:
            notes.append(f"Copies stay with their originals: {counted(len(data) - len(rows), 'row')}.")
        return data, replace(choice, reason=" ".join([choice.reason, *notes, _OTHERWISE]))

    def _as_stated(self, stated: Stated, clock: Clock | None) -> Choice:
        group = None if stated.group is None else self.table.labels[stated.group]
        if stated.time is None or clock is None:
            reason = f"Whole groups of {quote(group)} are held out, as `group` says."
            return Choice(GroupSplit(), group, "request", reason, clock)
        reason = f"The latest rows by {quote(clock.feature.name)} are held out, as `time` says."
        if group is not None:
            reason += f" No group of {quote(group)} is on both sides."
        return Choice(TimeSplit(clock.values, is_stated=True), clock.feature.name, "request", reason, clock)

    def _as_found(self, data: Dataset, rows: Ints | None) -> Choice:
        choice, (clock, goes_on) = self._by_subject(data, rows), self._drifting(data, rows)
        if clock and isinstance(choice.split, SubjectSplit):
            if do_return(
                choice.split.subjects, clock.values
            ):  # Then the next rows will be of known ones too.
                return _by_time(clock)
            # Subjects that come and go look like drift, so each may speak only once.
            clock, goes_on = self._drifting(data, _one_each(choice.split.subjects))
        return _by_time(clock) if clock and goes_on else choice

    def _by_subject(self, data: Dataset, rows: Ints | None) -> Choice:
        candidates = dict(self._labels(data)) if len(data) >= FEWEST_ROWS else {}
        position = find_subjects(data, candidates, self.loss, rows)
        if position is None:
            reason = "Rows are held out at random: no drift along a date and no repeated subjects were found."
            return Choice(RandomSplit(), None, "data", reason)
        name = self.table.labels[position]
        reason = (
            f"Rows with the same {quote(name)} are alike, so whole groups are held out, and the figures are "
            "those for new ones. Known ones will get the figures of random rows."
        )
        subjects = joined(groups_of(candidates[position].values), data.groups)
        return Choice(SubjectSplit(subjects), name, "data", reason)

    def _labels(self, data: Dataset) -> Iterator[tuple[int, Labels]]:
        is_whole = whole_columns(data.X)
        for column, (position, feature) in enumerate(zip(self.positions, self.schema.features, strict=True)):
            if is_whole[column] and not isinstance(feature, Datetime):
                yield position, Labels(cells_of(data, column), isinstance(feature, Numeric), column)
        for position in self.dropped:
            with suppress(InvalidData, BadCell):  # A fault in a dropped column is nobody's concern.
                is_ordered = isinstance(kind := self._glance(position), Numeric)
                values = self._read(position).values if is_ordered else group_codes(self.table, position)
                if whole_columns(values[:, None])[0] and not isinstance(kind, Datetime):
                    yield position, Labels(values, is_ordered, None)

    def _drifting(self, data: Dataset, rows: Ints | None) -> tuple[Clock | None, bool]:
        """A date along which these rows change, and whether they go on changing."""
        clocks = [Clock(f, data.X[:, k]) for k, f in enumerate(self.schema.features) if _is_date(f)]
        for position in self.dropped:
            with suppress(InvalidData, BadCell):
                clocks += [self._read(position)] if _is_date(self._glance(position)) else []
        drift = find_drift(data, [clock.values for clock in clocks], self.loss, rows)
        return (clocks[drift.candidate], drift.goes_on) if drift else (None, False)

    def _stated_clock(self, data: Dataset, position: int) -> Clock:
        if position in self.positions:
            column = self.positions.index(position)
            clock = Clock(self.schema.features[column], data.X[:, column])
        else:
            clock = self._read(position)
        name = quote(clock.feature.name)
        if not isinstance(clock.feature, Datetime | Numeric):
            raise InvalidData(f"`time` needs dates or numbers, but column {name} is {clock.feature.type}.")
        if not np.fmin.reduce(clock.values) < np.fmax.reduce(clock.values):
            raise InvalidData(f"`time` needs two different values or more, and column {name} has fewer.")
        return clock

    def _stated_groups(self, position: int) -> Ints:
        codes = group_codes(self.table, position)
        if not np.fmin.reduce(codes) < np.fmax.reduce(codes):
            raise InvalidData(
                f"`group` needs two groups or more, but column {quote(self.table.labels[position])} has no "
                "two different values."
            )
        return groups_of(codes)

    def _read(self, position: int) -> Clock:
        schema, X, _, _ = infer_schema(self.table, [position], {})
        return Clock(schema.features[0], X[:, 0])

    def _glance(self, position: int) -> Feature:
        column = take(self.table.unmarked(position), sample(self.table.n_rows, _GLANCE))
        return recognise(Untyped("", column, self.table, [])).feature


def group_codes(table: Table, position: int) -> Floats:
    """A number from 1 for each different cell of a column, and NaN for a missing one."""
    try:
        cells = distinct(table.unmarked(position))
    except BadCell as error:
        raise table.blame(error, position) from None
    codes: dict[str | None, float] = {None: np.nan}
    return cells.spread([codes.setdefault(text, len(codes)) for text in category_texts(cells)])


def _by_time(clock: Clock) -> Choice:
    name = clock.feature.name
    reason = f"The data change along {quote(name)}, so the latest rows are predicted from earlier ones."
    return Choice(TimeSplit(clock.values), name, "data", reason, clock)


def _one_each(groups: Ints | None) -> Ints | None:
    """One row of each group, at random."""
    if groups is None:
        return None
    order = np.random.default_rng(0).permutation(len(groups))
    return np.sort(order[np.unique(groups[order], return_index=True)[1]])


def _is_date(feature: Feature) -> bool:
    return isinstance(feature, Datetime) and feature.date_order != "hms"
