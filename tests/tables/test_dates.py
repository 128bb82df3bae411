import datetime as dt

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from boostd.core.features.calendar import PARTS, CalendarParts
from boostd.errors import InvalidData
from tests.tables.helpers import as_json, encoded, typed


def seconds(*fields):
    return dt.datetime(*fields, tzinfo=dt.UTC).timestamp()


def column(*cells, query=""):
    return as_json(query, X={"when": cells})


@pytest.mark.parametrize("copies", [1, 100])
@pytest.mark.parametrize(
    ("text", "fields"),
    [
        *(
            (text, (2024, 1, 31))
            for text in ("2024-01-31", "2024/1/31", "31/01/2024", "1/31/2024", "1/31/24")
        ),
        *((text, (2024, 1, 31)) for text in ("31.01.2024", "31.01.24", "31 Jan 2024", "31-JAN-24")),
        ("January 31st, 2024", (2024, 1, 31)),
        ("2024-01", (2024, 1, 1)),
        ("Jan 2024", (2024, 1, 1)),
        ("2024-01-31T18:30:00Z", (2024, 1, 31, 18, 30)),
        ("2024-01-31 18:30", (2024, 1, 31, 18, 30)),
        ("2024-01-31T20:00:00.250+01:30", (2024, 1, 31, 18, 30, 0, 250_000)),
        ("2024-01-31 13:30:00-05", (2024, 1, 31, 18, 30)),
        ("1/31/2024 6:30 PM", (2024, 1, 31, 18, 30)),
        ("1/31/2024, 12:05:09 AM", (2024, 1, 31, 0, 5, 9)),
        ("Wed, 31 Jan 2024 18:30:00 GMT", (2024, 1, 31, 18, 30)),
        *((text, (1970, 1, 1, 18, 30)) for text in ("18:30", "18.30.00", "6:30 pm")),
    ],
)
def test_usual_spellings_give_the_same_instant(text, fields, copies):
    schema, X, _ = typed(column(*[text, "NA"] * copies))
    assert schema.features[0].type == "datetime"
    np.testing.assert_array_equal(X[:2, 0], [seconds(*fields), np.nan])
    assert encoded(schema, as_json(X=[[text]]))[0][0, 0] == seconds(*fields)


@pytest.mark.parametrize("texts", [["May", "June"], ["1.2.3", "1.4.0"], ["10-20", "20-30"], ["3/4", "1/2"]])
def test_other_text_is_not_a_date(texts):
    assert typed(column(*texts))[0].features[0].type == "categorical"


def test_an_unsettled_order_is_refused_until_it_is_given():
    with pytest.raises(InvalidData, match=r"'01/02/2024' is ambiguous.*date_order=dmy or date_order=mdy"):
        typed(column("01/01/2024", "01/02/2024"))
    assert typed(column("01/02/2024", query="date_order=dmy"))[1][0, 0] == seconds(2024, 2, 1)
    assert typed(column("01/02/2024", query="date_order=mdy"))[1][0, 0] == seconds(2024, 1, 2)
    assert typed(column("24-01-15", query="date_order=ymd"))[1][0, 0] == seconds(2024, 1, 15)


def test_the_fitted_order_reads_later_dates():
    schema, _, _ = typed(column("31/01/2024", "01/02/2024"))
    assert encoded(schema, column("03/04/2024"))[0][0, 0] == seconds(2024, 4, 3)
    assert encoded(schema, column("2024-04-03"))[0][0, 0] == seconds(2024, 4, 3)
    assert encoded(schema, column("03/04/2024", query="date_order=mdy"))[0][0, 0] == seconds(2024, 3, 4)
    with pytest.raises(InvalidData, match="date_order"):
        encoded(schema, column("03/04/2024", "03/31/2024"))


def test_a_model_fitted_on_iso_dates_does_not_guess():
    with pytest.raises(InvalidData, match="ambiguous"):
        encoded(typed(column("2024-01-31"))[0], column("03/04/2024"))


@pytest.mark.parametrize(
    ("fitted", "sent", "cause"),
    [
        ("2024-01-31", 45322, "not a date"),
        ("2024-01-31", "2024-02-30", "not a date"),
        ("2024-01-31", "18:30", "not a date"),
        ("18:30", "2024-01-31", "not a time"),
    ],
)
def test_what_is_not_of_the_column_s_kind_is_refused(fitted, sent, cause):
    with pytest.raises(InvalidData, match=cause):
        encoded(typed(column(fitted))[0], as_json(X=[[sent]]))


def test_mixed_orders_and_stray_cells_are_refused():
    with pytest.raises(InvalidData, match=r"row 2.*order of day, month and year"):
        typed(column("31/01/2024", "01/31/2024"))
    with pytest.raises(InvalidData, match="'soon' is not a date"):
        typed(column("2024-01-31", "2024-02-01", "soon"))


def test_only_the_parts_that_tell_something_are_kept():
    days = [dt.date(2024, 1, 1) + dt.timedelta(day) for day in range(60)]
    schema, X, _ = typed(column(*days))
    assert [PARTS[part] for part in schema.derive(X)[0].parts] == ["day", "weekday"]


@settings(derandomize=True, deadline=None)
@given(st.datetimes(dt.datetime(1000, 1, 1), dt.datetime(9999, 1, 1), timezones=st.just(dt.UTC)))
def test_parts_match_the_calendar(moment):
    moment = moment.replace(second=0, microsecond=0)
    values = CalendarParts((0,), np.arange(5)).compute(np.array([[moment.timestamp()], [np.nan]])).T
    hour = moment.hour + moment.minute / 60
    assert values[:, 0] == pytest.approx(
        [moment.month, moment.day, moment.weekday(), moment.timetuple().tm_yday, hour]
    )
    assert np.isnan(values[:, 1]).all()
