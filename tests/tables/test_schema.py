"""How columns get their types at a fit, and how the schema then reads other tables."""

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from boostd.core.ensemble import UNSEEN
from boostd.errors import InvalidData
from boostd.tables.columns import distinct, pack
from boostd.tables.schema import Schema
from boostd.tables.spelling import category_text, category_texts, filled, means_missing
from boostd.tables.types import Numeric
from tests.tables.helpers import FORMS, as_arrow, as_csv, as_form, as_json, as_parquet, encoded, typed

COPIES = pytest.mark.parametrize("copies", [1, 50], ids=["few", "many"])


def column(cells, query=""):
    return as_json(query, X={"a": cells})


@COPIES
@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["3.5", " 2 ", "", "1e3", 4], [3.5, 2, np.nan, 1000, 4]),
        (["NA", "?", "0", "0.5", "-inf"], [np.nan, np.nan, 0, 0.5, -np.inf]),
        (["1,234", "2,5"], [1.234, 2.5]),
        (["1,234", "1,234,567"], [1234, 1234567]),
        (["1.234", "1.234,5"], [1234, 1234.5]),
        (["1.234", "2.500"], [1.234, 2.5]),
        (["1'234.5", "\uff11\uff12"], [1234.5, 12]),
    ],
)
def test_cells_that_read_as_numbers_are_numeric(cells, values, copies):
    schema, X, _ = typed(column(cells * copies))
    assert schema.features[0].type == "numeric"
    np.testing.assert_array_equal(X[:, 0], values * copies)


@COPIES
@pytest.mark.parametrize(
    ("cells", "categories"),
    [
        (["007", "7"], ("007", "7")),
        ([" 007", "7"], ("007", "7")),
        (["NA", "FR", "FR", ""], ("FR", "NA")),
        ([True, "FALSE", "True"], ("true", "false")),
        (["a", "A", " a "], ("a", "A")),
    ],
)
def test_other_cells_are_categories_as_typed(cells, categories, copies):
    assert typed(column(cells * copies))[0].features[0].categories == categories


@pytest.mark.parametrize("stray", ["abc", "1_0", "0x10", "$5", "5 kg", "10²", True])
def test_a_stray_cell_never_turns_numbers_into_categories(stray):
    cells = [str(value / 2) for value in range(60)] + [stray]
    with pytest.raises(InvalidData, match=r"column 'a', row 61 \(index 60\).*not a number.*`categorical`"):
        typed(column(cells))
    assert len(typed(column(cells), categorical=[0])[0].features[0].categories) == 61


@pytest.mark.parametrize("cells", [["0", "1", "2", "3+"] * 5, ["2 BHK", "3 BHK", "1 RK"] * 5])
def test_a_column_that_only_resembles_numbers_is_reported(cells):
    schema, _, warnings = typed(column(cells))
    assert schema.features[0].type == "categorical"
    assert "is categorical because" in warnings[0]


def test_a_mark_with_two_readings_is_refused_until_it_is_named():
    with pytest.raises(InvalidData, match=r"'1,234' is ambiguous.*decimal=point"):
        typed(column(["1,234", "12"]))
    assert typed(column(["1,234"], "decimal=comma"))[1][0, 0] == 1.234
    assert typed(column(["1.234"], "decimal=comma"))[1][0, 0] == 1234
    assert typed(column(["1,234"], "decimal=point"))[1][0, 0] == 1234


def test_the_fitted_notation_reads_later_numbers():
    commas, thousands = typed(column(["2,5"]))[0], typed(column(["1,234.5"]))[0]
    assert encoded(commas, as_json(X=[["1,234"], [1.234]]))[0][:, 0].tolist() == [1.234, 1.234]
    assert encoded(commas, as_json(X=[["3.5"], ["1.234"]]))[0][:, 0].tolist() == [3.5, 1.234]
    assert encoded(thousands, as_json(X=[["1,234"]]))[0][0, 0] == 1234
    with pytest.raises(InvalidData, match="ambiguous"):
        encoded(commas, as_json(X=[["1.234"]]))


@COPIES
@pytest.mark.parametrize(
    ("fitted", "cell", "alone"),
    [
        ("2.5", "1.234", 1.234),
        ("1,234.5", "1.234", 1.234),
        ("1,234.5", "1,234", 1234),
        ("2,5", "1,234", 1.234),
    ],
)
def test_no_batch_changes_what_a_cell_means_alone(fitted, cell, alone, copies):
    schema = typed(as_csv(f"a;b\n{fitted};x\n"))[0]
    agreeing, disputing = ("7,5", "7.5") if fitted == "2,5" else ("7.5", "7,5")
    for form in FORMS:
        for other in (cell, "7", agreeing):
            batch = as_form(form, {"a": [cell, other] * copies, "b": ["x", "x"] * copies})
            assert encoded(schema, batch)[0][0, 0] == alone
        with pytest.raises(InvalidData, match="ambiguous"):
            encoded(schema, as_form(form, {"a": [cell, disputing] * copies, "b": ["x", "x"] * copies}))


def test_a_file_of_decimal_commas_speaks_for_its_whole_numbers_too():
    schema = typed(as_csv("a;b\n900;2,5\n"))[0]
    assert encoded(schema, as_csv("a;b\n1.234;2,5\n"))[0][0, 0] == 1234
    with pytest.raises(InvalidData, match="ambiguous"):
        encoded(schema, as_csv("a;b\n1.234;2\n"))
    assert encoded(schema, as_csv("a;b\n1.234;2\n", "decimal=point"))[0][0, 0] == 1.234


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("cells", [[1, 2], [1.0, 2.0], ["1", "2"], ["1.0", "2.00"]])
def test_a_category_is_the_same_in_every_type_and_form(form, cells):
    schema, X, _ = typed(as_form(form, {"a": cells}), categorical=[0])
    assert (schema.features[0].categories, X[:, 0].tolist()) == (("1", "2"), [0, 1])
    assert encoded(schema, as_json(X=[[2], [1.0], ["2"]]))[0][:, 0].tolist() == [1, 0, 1]


def test_the_schema_decides_at_predict_not_a_fresh_guess():
    schema, _, _ = typed(as_csv("code,land,n\n007,NA,1\n7,FR,2\n"))
    assert encoded(schema, as_csv("code,land,n\n7,NA,007\n"))[0].tolist() == [[1, 1, 7]]


@COPIES
def test_unseen_categories_are_marked_and_named(copies):
    X, warnings = encoded(typed(column(["a", "b"]))[0], as_json(X=[["b"], ["new"], [None]] * copies))
    np.testing.assert_array_equal(X[:3, 0], [1, UNSEEN, np.nan])
    assert warnings == [f"Column 'a' has unseen categories in {copies} row{'s' * (copies > 1)}: 'new'."]


@pytest.mark.parametrize("form", FORMS)
def test_names_are_matched_whatever_their_order(form):
    schema, _, _ = typed(as_json(X={"a": [1, 2], "mean radius": [3, 4]}))
    assert encoded(schema, as_form(form, {"Mean_Radius ": [20], "id": ["x"], "a": [10]}))[0].tolist() == [
        [10, 20]
    ]
    with pytest.raises(InvalidData, match=r"lacks the model's column 'mean radius'.*'mean radus'"):
        encoded(schema, as_form(form, {"a": [10], "mean radus": [20]}))


def test_one_column_cannot_stand_for_two():
    schema, _, _ = typed(as_json(X={"a": [1, 2], "A": [3, 4]}))
    assert encoded(schema, as_json(X={"A": 1, "a": 2}))[0].tolist() == [[2, 1]]
    with pytest.raises(InvalidData, match="lacks the model's column 'A'"):
        encoded(schema, as_json(X={"a": 1}))


def test_a_model_without_names_takes_no_records():
    schema, _, _ = typed(as_json(X=[[1, 2], [3, 4]]))
    assert encoded(schema, as_json(X={"x1": 2, "x0": 1}))[0].tolist() == [[1, 2]]
    with pytest.raises(InvalidData, match="fitted without column names"):
        encoded(schema, as_json(X={"b": 2, "a": 1}))
    with pytest.raises(InvalidData, match="have 3 columns, but the model takes 2"):
        encoded(schema, as_json(X=[[1, 2, 3]]))


def test_empty_and_constant_columns_are_kept_and_named():
    schema, _, warnings = typed(as_json(X={"none": [None, ""], "same": [5, 5], "flag": [1, None]}))
    assert schema.names == ["none", "same", "flag"]
    assert [warning.split(" from ")[1] for warning in warnings] == [
        "constant columns: 'same'.",
        "empty columns: 'none'.",
    ]
    np.testing.assert_array_equal(encoded(schema, as_json(X=[["text", 6, 1]]))[0], [[np.nan, 6, 1]])


def test_many_bad_cells_give_one_short_message():
    with pytest.raises(InvalidData) as caught:
        encoded(typed(column([1, 2]))[0], column([f"{index} {'x' * 500}" for index in range(2000)]))
    assert len(caught.value.detail) < 250


def test_a_dictionary_of_integers_is_categorical():
    schema, _, _ = typed(as_arrow({"a": pa.array([10, 20, 20]).dictionary_encode()}))
    assert schema.features[0].categories == ("20", "10")


def test_codes_that_a_file_calls_text_are_categories_but_one_typo_is_named():
    codes = ["428", "250.83", "401", "276"] * 20
    schema, _, warnings = typed(as_parquet({"a": [*codes, "V57", "V57", "E909"]}))
    assert schema.features[0].type == "categorical"
    assert "'V57'" in warnings[0]
    with pytest.raises(InvalidData, match="'4o1' is not a number"):
        typed(as_parquet({"a": [*codes, "4o1"]}))


def test_short_cuts_for_many_texts_agree_with_the_rules_for_one():
    odd = ["True", "FALSE", "1.0", "-12345.000", "x.0", " a", "abcdef ", "e\u0301tage 1", "", None, "a\n1"]
    odd += ["Err:502", "#DIV/0!", "0000-00-00 00:00:00", "n/a", "\0abcdef", "10", "1:5"]
    cells = distinct(pack(odd + [f"id{k}" for k in range(600)]))
    assert cells.array is not None
    assert category_texts(cells) == list(map(category_text, cells.cells))
    assert filled(cells) == [k for k, cell in enumerate(cells.cells) if not means_missing(cell)]


def test_a_sample_of_cells_ignores_their_order_and_holds_the_common_ones():
    texts = [f"id{k}" for k in range(2000)] + ["0"] * 500
    first, second = (
        {cells.cells[k] for k in cells.sample(50)}
        for cells in map(distinct, (pack(texts), pack(texts[::-1])))
    )
    assert first == second
    assert "0" in first


def test_zero_can_stand_for_missing():
    schema = Schema((Numeric("a", zero_is_missing=True),))
    np.testing.assert_array_equal(encoded(schema, as_json(X=[[0], [1]]))[0], [[np.nan], [1]])


NUMBERS = st.one_of(
    st.none(), st.floats(), st.integers(-9, 9), st.booleans(), st.sampled_from(["3.5", "NA", " 7"])
)
CATEGORIES = st.sampled_from(["a", " a", "b", "new", 1, 1.0, "1", True, "", None])
DATES = st.sampled_from(["2024-01-31", "2024-06-01T08:00:00.123456Z", "05/06/2024", "3 May 1999", None, ""])


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.tuples(NUMBERS, CATEGORIES, DATES), min_size=1, max_size=4))
def test_a_row_is_read_the_same_alone_and_in_a_batch(rows):
    fitted = {"n": [1, 2, 3], "c": ["a", "b", "1"], "d": ["31/01/2024", "01/02/2024", "01/01/2025"]}
    schema, _, _ = typed(as_json(X=fitted))
    alone = [encoded(schema, as_json(X=[row]))[0][0] for row in rows]
    np.testing.assert_array_equal(encoded(schema, as_json(X=rows * 200))[0][: len(rows)], alone)
