"""Numbers with units, as features and as targets."""

import re

import numpy as np
import pytest

from boostd.errors import InvalidData
from boostd.modeling.answers import score
from boostd.modeling.native import dump_model, load_model
from boostd.modeling.training import fit_model
from tests.tables.helpers import FORMS, as_csv, as_form, as_json, encoded, typed

COPIES = pytest.mark.parametrize("copies", [1, 50], ids=["few", "many"])


def column(cells, query=""):
    return as_json(query, X={"a": cells})


@COPIES
@pytest.mark.parametrize(
    ("cells", "values", "unit"),
    [
        (["3366 CC", "998 CC", "796cc", "CC"], [3366, 998, 796, np.nan], "CC"),
        (["3,366 kms", "40 kms", "1 km"], [3366, 40, 1], "kms"),
        (["EUR 3366", "EUR -2.5", "7 €"], [3366, -2.5, 7], "EUR"),
        (["$3,366", "-$5", "$-6", "($7.50)", "$ (8)", "$.99"], [3366, -5, -6, -7.5, -8, 0.99], "$"),
        (["$1.1M", "$300K", "$950"], [1_100_000, 300_000, 950], "$"),
        (["33.6%", "%7", "(2 %)", "+1%"], [33.6, 7, -2, 1], "%"),
        (["(3)", "1,200", "45-", "NA"], [-3, 1200, -45, np.nan], ""),
        (["4,66,000", "80000.00", "1,00,00,000"], [466_000, 80_000, 10**7], ""),
        (["Rs.500", "Rs. 4,66,000/-", "Rs. 7"], [500, 466_000, 7], "Rs."),
        (["1.682,49 €", "1.200\u00a0€", "12,- €", "5,00- €"], [1682.49, 1200, 12, -5], "€"),
        (["1\u202f234,5 zł", "\u22127 zł"], [1234.5, -7], "zł"),
        (["CHF 1'234.50", "CHF 12.-"], [1234.5, 12], "CHF"),
        (["47 m²", "50 m²", "60 m2"], [47, 50, 60], "m2"),
        (["5.4 l/100km", "0"], [5.4, 0], "l/100km"),
        (["-3.5°C", "21 °C"], [-3.5, 21], "°C"),
        (["45,000 kms", "0,000 kms", "1,20,000 kms"], [45_000, 0, 120_000], "kms"),
        (["60W", "100W"], [60, 100], "W"),
        (["6 ft", "5 ft 3 in", "5ft 10.5in", "NA"], [72, 63, 70.5, np.nan], "in"),
        (["5'3\"", "5' 11''", "6'", "5'1"], [63, 71, 72, 61], "in"),
        (["7 lb 4 oz", "12 oz"], [116, 12], "oz"),
        (["11st 4lb", "9 st"], [158, 126], "lb"),
        (["1.1M", "950", "1.2K", "2B"], [1_100_000, 950, 1200, 2e9], ""),
        (["$5/month", "$7/month"], [5, 7], "$ /month"),
    ],
)
def test_amounts_are_numbers_at_the_fit_and_after(cells, values, unit, copies):
    schema, X, warnings = typed(column(cells * copies))
    np.testing.assert_array_equal(X[:, 0], values * copies)
    assert (schema.features[0].describe().get("unit", ""), warnings) == (unit, [])
    for sent in (cells[0], values[0], str(values[0])):
        assert encoded(schema, column([sent] * copies))[0][0, 0] == values[0]


@COPIES
@pytest.mark.parametrize(
    "cells",
    [
        ["A12", "A13"],
        ["V57", "V45"],
        ["12A", "14A"],
        ["4th", "5th"],
        ["3rd floor", "23rd floor"],
        ["10-19", "20-29"],
        ["2 BHK", "3 RK"],
        ["Room 12", "Room 14"],
        ["5-year", "10-year"],
        ["<5", "<10"],
        ["+", "-", "?"],
    ],
)
def test_codes_are_not_amounts(cells, copies):
    assert set(typed(column(cells * copies))[0].features[0].categories) == set(cells)


@pytest.mark.parametrize(("usual", "other"), [("{} kg", "5 lb"), ("${}", "€5"), ("{} MW", "5 mW")])
def test_two_units_are_never_mixed(usual, other):
    cells = [usual.format(value) for value in range(60)]
    with pytest.raises(InvalidData, match=r"row 61.*is in '.*', but most of the column is in"):
        typed(column([*cells, *[other] * 30]))
    with pytest.raises(InvalidData, match="but the model was fitted on"):
        encoded(typed(column(cells))[0], column([other]))
    with pytest.raises(InvalidData, match="fitted on bare numbers"):
        encoded(typed(column([1, 2]))[0], column([other]))


@pytest.mark.parametrize(
    "cells",
    [
        [*(f"{k} {'kg' if k % 3 else 'lb'}" for k in range(60)), "heavy"],
        [f"{k} {['USD', 'EUR', 'GBP', 'CHF', 'JPY', 'SEK', 'NOK'][k % 7]}" for k in range(60)],
    ],
)
def test_neither_a_stray_word_nor_many_currencies_hide_mixed_units(cells):
    with pytest.raises(InvalidData, match="Convert the cells to one unit"):
        typed(column(cells))


@pytest.mark.parametrize(
    ("cells", "warning"),
    [
        ([f"{k}{' kg' * (k % 4 == 0)}" for k in range(900)], "is text because .* not in one unit"),
        (["1 kg", "2 kg", "3 lb"] * 9, "is categorical because .* not in one unit"),
        ([f"Jun 03 08:{k:02}:00" for k in range(60)], "is text because .* cannot be read as dates"),
        ([f"{k} {chr(65 + k % 9)}ton Street" for k in range(60)], ""),
        (["yes", "no"] * 50 + ["4", "8"], ""),
    ],
)
def test_a_warning_gives_the_true_type_and_reason(cells, warning):
    assert re.search(warning or "^$", "".join(typed(column(cells))[2]))


def test_bare_numbers_among_amounts_are_reported():
    assert "1 number without a unit" in typed(column(["5 kg", "6 kg", "7"]))[2][0]


@COPIES
@pytest.mark.parametrize("cells", [["1.682", "477"], ["477", "2.000"], ["1.682 kg", "477 kg"], ["1.682 €"]])
def test_dots_that_may_separate_thousands_are_not_guessed(cells, copies):
    with pytest.raises(InvalidData, match="decimal=comma"):
        typed(column(cells * copies))
    assert typed(column(cells * copies, "decimal=comma"))[1].max() > 1000
    assert typed(column(cells * copies, "decimal=point"))[1].min() < 3


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    ("spelling", "scale"),
    [("${},000", 1000), ("{}.000,00 €", 1000), ("{} kg", 1), ("{}:00", 3600), ("{} ft 0 in", 12)],
)
def test_amounts_as_the_target_are_a_regression(form, spelling, scale):
    x = [1 + k % 45 for k in range(60)]
    rows = {"x": x, "price": [spelling.format(value) for value in x]}
    model = load_model(dump_model(fit_model(as_form(form, rows, "target=price&n_estimators=30"))))
    assert model.task.name == "regression"
    spelt = score(model, as_form(form, rows))["metrics"]
    assert spelt == score(model, as_json(X={"x": x}, y=[value * scale for value in x]))["metrics"]
    with pytest.raises(InvalidData, match="'5 lb'"):
        score(model, as_json(X={"x": [1]}, y=["5 lb"]))


def test_a_few_amounts_as_the_target_are_labels():
    model = fit_model(as_csv("x,y\n" + "1,2 BHK\n2,3 BHK\n3,4 BHK\n" * 10, "target=y&n_estimators=2"))
    assert model.classes == ("2 BHK", "3 BHK", "4 BHK")


def test_a_validation_set_is_read_in_the_target_s_unit():
    fitted = {"X": [[k] for k in range(30)], "y": [f"${k}" for k in range(30)], "params": {"n_estimators": 2}}
    assert fit_model(as_json(**fitted, validation={"X": [[1]], "y": ["$1,000"]})).report["validation"]
    with pytest.raises(InvalidData, match="is in '€'"):
        fit_model(as_json(**fitted, validation={"X": [[1]], "y": ["€1"]}))


def test_numeric_takes_padded_numbers_and_rare_units():
    text = "a,b,y\n" + "".join(f"{k:03},{k}{' kg' * (k < 9)},{k / 2}\n" for k in range(30))
    model = fit_model(as_csv(text, "target=y&numeric=a,b&n_estimators=2"))
    assert [feature.type for feature in model.schema.features] == ["numeric", "numeric"]
