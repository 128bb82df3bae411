"""Folds keep apart what they promise to, and the tests that choose them raise few false alarms."""

import numpy as np
import pytest
from scipy import stats

from boostd.core.dataset import Dataset
from boostd.core.evaluation.comparison import compare
from boostd.core.evaluation.metrics import Scored
from boostd.core.features.target_statistics import Encoder
from boostd.core.losses import make_loss
from boostd.core.params import Params
from boostd.core.prediction.explainer import Explainer
from boostd.core.prediction.predictor import Predictor
from boostd.core.training.detection.copies import find_copies, joined
from boostd.core.training.fitting import fit
from boostd.core.training.splits import GroupSplit, TimeSplit
from boostd.core.training.trend import YEAR


def all_folds(split, data, seed):
    return [*split.folds(data, 4, seed), split.hold_out(data, 0.2, seed)]


@pytest.mark.parametrize("seed", range(5))
def test_forward_folds_train_on_the_past_despite_ties_and_gaps(seed):
    random = np.random.default_rng(seed)
    time = np.where(random.random(300) < 0.1, np.nan, random.integers(0, 40, 300) ** 2)
    groups = random.integers(0, 60, 300) if seed % 2 else None
    data = Dataset(np.zeros((300, 1)), random.normal(size=300), groups=groups)
    folds = all_folds(TimeSplit(time), data, seed)
    assert len(folds) == 5
    for fold in folds:
        assert time[fold.train].max() < time[fold.held].min()
        assert groups is None or not set(groups[fold.train]) & set(groups[fold.held])


@pytest.mark.parametrize("n_groups", [2, 3, 50])
def test_a_group_is_held_out_whole_and_once(n_groups):
    random = np.random.default_rng(0)
    groups = random.integers(0, n_groups, 300)
    data = Dataset(np.zeros((300, 1)), random.normal(size=300), groups=groups)
    *folds, single = all_folds(GroupSplit(), data, 0)
    assert (sum(fold.is_held for fold in folds) == 1).all()
    for fold in (*folds, single):
        assert set(groups[fold.train]) == set(groups) - set(groups[fold.held]) != set()


def test_target_statistics_give_no_row_its_own_groups_labels():
    random = np.random.default_rng(0)
    groups = np.repeat(np.arange(400), 5)
    X, y = (groups % 10)[:, None] * 1.0, (groups % 10 + random.normal(size=400)[groups] / 4)
    changed = y.copy()
    changed[groups == 7] += [1, -1, 0.5, -0.5, 0]  # The group's mean stays.

    def features(y):
        data = Dataset(X, y, levels=np.array([10]), groups=groups)
        return Encoder(data, np.arange(2000), 2000, 0).encode((0,)).features

    by_group = features(y).reshape(400, 5, -1)
    assert (by_group == by_group[:, :1]).all()
    assert (by_group[:, 0, 0] == 0).sum() == 10  # Each level's first group has nothing to go by.
    np.testing.assert_allclose(features(changed), features(y), atol=1e-9)


def test_a_comparison_of_single_rows_is_the_paired_t_test():
    y, ours, theirs = np.random.default_rng(0).normal(size=(3, 40))
    lead = compare(Scored(make_loss("squared_error", 1), y, ours[:, None]), theirs[:, None], np.arange(40))
    expected = stats.ttest_rel((theirs - y) ** 2, (ours - y) ** 2).confidence_interval(0.9)
    assert lead.rival_loss - lead.loss - lead.margin(0.05) == pytest.approx(expected.low)


@pytest.mark.parametrize("sizes", [[2] * 3, [2] * 10, [3, 4, 5, 6], [100], [40, 30], [2, 2, 500], [6] * 6])
def test_rows_that_are_equal_by_chance_are_no_copies(sizes):
    random = np.random.default_rng(0)
    X = np.column_stack([random.zipf(1.6, 1500) % size for size in sizes]) * 1.0
    for y in (X.sum(axis=1) % 2, random.integers(0, 2, 1500) * 1.0):
        assert find_copies(Dataset(X, y, 2)) is None


def test_a_table_of_few_values_that_is_sent_twice_has_copies():
    cells = np.tile(np.random.default_rng(0).integers(0, 3, (300, 5)) * 1.0, (2, 1))
    copies = find_copies(Dataset(cells[:, 1:], cells[:, 0], 3))
    assert (cells[copies] == cells).all()
    assert set(np.bincount(copies)[copies]) == {2}


def test_groups_that_share_a_copy_become_one():
    assert joined(np.arange(6), np.array([0, 1, 2, 0, 4, 5])).tolist() == [0, 1, 2, 0, 3, 4]


@pytest.mark.parametrize("params", [{"preset": "leafwise"}, {"preset": "auto", "loss": "poisson"}])
def test_a_trend_is_served_and_explained_as_it_was_trained(params):
    years = np.linspace(0, 3, 400)
    X = np.column_stack([np.where(np.arange(400) % 50, years * YEAR, np.nan), years % 1])
    data = Dataset(X, 20 + 10 * years + 3 * np.sin(2 * np.pi * years), trend=0)
    fitted = fit(data, Params.parse({"n_estimators": 5, **params}))
    raw, explainer = Predictor(fitted.ensemble).raw(X), Explainer(fitted.ensemble)
    loss = make_loss(fitted.ensemble.loss, 1)
    assert fitted.ensemble.n_rounds == 5
    assert loss.mean(data.y, raw) == pytest.approx(fitted.train_loss[-1])
    assert np.median(np.abs(loss.link(raw) - data.y)) < 2.5
    np.testing.assert_allclose(explainer.base_value + explainer.contributions(X).sum(axis=2), raw)
