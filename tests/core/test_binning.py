import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from boostd.core.dtypes import as_matrix
from boostd.core.features.bin_mapper import PAGE, BinMapper
from boostd.core.features.binning import bin_columns


def bins_of(x, max_bins=255):
    X = np.asarray(x, float)[:, None]
    return bin_columns(X, np.array([0]), np.array([False]), len(X), max_bins, 1).codes[0, : len(X)]


@settings(max_examples=200, deadline=None, derandomize=True)
@given(
    st.lists(st.floats(allow_nan=False), max_size=30),
    st.lists(st.floats(), max_size=30),
    st.sampled_from([0, 254, 255, 900]),
)
def test_the_bin_mapper_matches_a_binary_search(edges, values, extra):
    edges = np.unique([*edges, *np.random.default_rng(extra).lognormal(size=extra)])
    with np.errstate(over="ignore"):
        x = np.array([*values, *edges, *np.nextafter(edges, np.inf), *np.nextafter(edges, -np.inf), np.nan])
    mapper = BinMapper.of([0], [edges])
    bins = np.zeros((1, mapper.n_bytes, len(x)), np.uint8)
    mapper.fill(as_matrix(x[:, None]), len(x), bins)
    for page, found in enumerate(bins[0]):
        expected = 1 + np.clip(np.searchsorted(edges, x) - page * PAGE, 0, PAGE)
        assert found.tolist() == np.where(np.isnan(x), 0, expected).tolist()


def test_a_heavy_value_takes_one_bin_and_the_rest_share_the_budget():
    for heavy in (0, 150.5, 999):
        bins = bins_of([heavy] * 9700 + list(range(1, 301)))
        assert len(np.unique(bins)) >= 250
        assert (bins == bins[0]).sum() == 9700


def test_bins_have_equal_counts():
    assert np.bincount(bins_of(np.random.default_rng(0).lognormal(size=6400), 64))[1:].tolist() == [100] * 64


def test_a_rare_value_has_its_bin_in_a_table_larger_than_the_sample():
    x = np.zeros(600_000)
    x[::60_000] = np.arange(1, 11)
    assert len(np.unique(bins_of(x))) == 11


@settings(max_examples=100, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from([1, 1, 2, 50, 400]), min_size=1, max_size=60), st.integers(2, 40))
def test_the_budget_of_bins_is_kept(counts, max_bins):
    bins = bins_of(np.repeat(np.arange(len(counts)), counts), max_bins).astype(int)
    assert (np.diff(bins) >= 0).all()
    assert bins.max() == len(counts) if len(counts) <= max_bins else max_bins // 2 < bins.max() <= max_bins
