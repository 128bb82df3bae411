"""Cells that mean "no value"."""

import numpy as np
import pytest

from boostd.core.ensemble import UNSEEN
from boostd.errors import InvalidData
from boostd.modeling.training import fit_model
from boostd.tables.schema import Schema
from boostd.tables.types import Categorical
from tests.tables.helpers import FORMS, as_csv, as_form, as_json, encoded, typed

COLUMNS = pytest.mark.parametrize("spelling", ["{}.5", "${}", "2024-01-{:02}", "{}0:07"])


def column(cells, query=""):
    return as_json(query, X={"a": cells})


@COLUMNS
@pytest.mark.parametrize("marker", ["..", ":", "0000-00-00", "#NV", "\\N", "#WERT!", "#ДЕЛ/0!", "…"])
def test_usual_markers_need_no_evidence(spelling, marker):
    for copies in (1, 30):
        _, X, warnings = typed(column([spelling.format(3), marker, spelling.format(4)] * copies))
        assert (np.isnan(X[:3, 0]).tolist(), warnings) == ([False, True, False], [])


@COLUMNS
@pytest.mark.parametrize("word", ["k.A.", "brak danych", "不明"])
def test_a_word_that_recurs_among_many_values_is_missing_and_remembered(spelling, word):
    cells = [spelling.format(k) for k in range(1, 31)]
    schema, X, warnings = typed(column([word, *cells, word]))
    assert np.flatnonzero(np.isnan(X)).tolist() == [0, 31]
    assert f"{word!r} was taken to mean no value" in warnings[0]
    assert np.isnan(encoded(schema, column([word]))[0][0, 0])
    with pytest.raises(InvalidData, match=r"'oops' is not a.*`missing`"):
        typed(column([word, *cells, word, "oops"]))


def test_a_word_among_few_values_is_a_level():
    assert typed(column(["2", "4"] * 30 + ["more"] * 2))[0].features[0].categories == ("2", "4", "more")


@pytest.mark.parametrize("form", FORMS)
def test_the_option_is_remembered(form):
    rows = {"n": [1.5, -999, 2], "t": ["a", "unknown", "b"]}
    schema, X, _ = typed(as_form(form, rows, "missing=-999,unknown"))
    assert np.isnan(X).tolist() == [[False] * 2, [True] * 2, [False] * 2]
    for copies in (1, 30):
        later = as_form(form, {name: cells * copies for name, cells in rows.items()})
        np.testing.assert_array_equal(encoded(schema, later)[0][:3], X)


def test_the_option_reaches_a_table_of_plain_numbers():
    schema, X, _ = typed(as_json("missing=-1", X=[[-1, 2], [3, 4]] * 50))
    assert np.isnan(X[0, 0])
    assert np.isnan(encoded(schema, as_json(X=[[-1, 2]] * 100))[0][:, 0]).all()


@pytest.mark.parametrize("marker", ["-200,0", "-200 kg"])
def test_a_number_in_the_option_is_missing_however_it_is_written(marker):
    unit = " kg" * marker.endswith("kg")
    text = f"a;y\n{marker};1,5\n3,5{unit};{marker}\n" + f"1,5{unit};2,5{unit}\n2,5{unit};3,5{unit}\n" * 5
    model = fit_model(as_csv(text, "target=y&missing=-200&n_estimators=2&task=regression"))
    assert model.report["n_samples"] == 11
    assert np.isnan(typed(as_csv(text, "missing=-200"))[1][0, 0])
    for sent in (marker, "-2e2"):
        assert np.isnan(encoded(model.schema, column([sent]))[0][0, 0])


def test_a_marker_goes_before_a_category_of_the_same_text():
    """The codes are what ONNX is given."""
    assert np.isnan(typed(column([True, False], "missing=1"))[0].features[0].codes["1"])


def test_rows_whose_target_is_a_marker_are_left_out():
    text = "x,price\n" + "".join(f"{k},{k}.5\n" for k in range(30)) + "1,Ask For Price\n" * 5
    report = fit_model(as_csv(text, "target=price&n_estimators=2")).report
    assert report["n_samples"] == 30
    assert any("'Ask For Price'" in warning for warning in report["warnings"])


@pytest.mark.parametrize("null", ["NA", "NULL", "\\N", None])
def test_null_and_its_spellings_are_one_level(null):
    schema, X, _ = typed(column(["own", "rent", null]))
    values, warnings = encoded(schema, column([None, "NA", "NULL", "\\N"]))
    np.testing.assert_array_equal(values[:, 0], [X[2, 0]] * 4)
    assert not warnings


def test_they_stay_apart_if_the_fit_saw_both_or_is_of_format_1():
    schema, X, _ = typed(column(["FR", "NA", None]))
    np.testing.assert_array_equal(encoded(schema, column(["NA", None]))[0][:, 0], [X[1, 0], np.nan])
    old = Schema((Categorical("a", ("FR", "NA")),))
    np.testing.assert_array_equal(encoded(old, column([None, "NULL"]))[0][:, 0], [np.nan, UNSEEN])
