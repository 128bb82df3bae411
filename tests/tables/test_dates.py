import datetime as dt

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from boostd.core.features.calendar import PARTS, CalendarParts
from boostd.errors import InvalidData
from boostd.tables.schema import Schema
from boostd.tables.types import Datetime
from tests.tables.helpers import as_arrow, as_csv, as_json, encoded, typed

HALF_PAST_SIX = [
    "2024-01-31 18:30:00-05",
    "20240131T183000",
    "20240131T1830Z",
    "20240131T183000+0100",
    "20240131_183000",
    "2024:01:31 18:30:00",
    "18:30 31/01/2024",
    "31/01/2024 18h30",
    "31JAN24:18:30",
    "31JAN2024:18:30:00",
    "Wed, 31 Jan 2024 18:30:00 -0500",
    "Wed, 31 Jan 2024 18:30:00 +0100 (CET)",
    "Wednesday, 31-Jan-24 18:30:00 GMT",
    "Wed Jan 31 18:30:00 2024",
    "Wed Jan 31 18:30:00 PST 2024",
    "Wed Jan 31 18:30:00 +0000 2024",
    "Wed Jan 31 2024 18:30:00 GMT+0100 (Central European Standard Time)",
    "2024-01-31 18:30:00 EST",
    "2024-01-31 18:30:00 +0900 JST",
    "2024-01-31 18:30:00 America/New_York",
    "2024-01-31T18:30:00+01:00[Europe/Paris]",
    "31/Jan/2024:18:30:00 +0000",
    "31-JAN-24 06.30.00.000000 PM",
]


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
        ("2024-01-31T20:00:00.250+01:30", (2024, 1, 31, 20, 0, 0, 250_000)),
        *((text, (2024, 1, 31, 18, 30)) for text in HALF_PAST_SIX),
        *((text, (2024, 1, 31)) for text in ("31Jan2024", "31JAN24", "2024-W05-3", "2024年1月31日")),
        *((text, (2024, 4, 1)) for text in ("2024Q2", "2024M04", "04.2024", "Q2 2024", "APR2024")),
        ("2024-01-31 18", (2024, 1, 31, 18)),
        ("2024-01-30 24:00:00", (2024, 1, 31)),
        ("2024-01-30T25:10", (2024, 1, 31, 1, 10)),
        ("1/31/2024 6:30 PM", (2024, 1, 31, 18, 30)),
        ("1/31/2024, 12:05:09 AM", (2024, 1, 31, 0, 5, 9)),
        ("Wed, 31 Jan 2024 18:30:00 GMT", (2024, 1, 31, 18, 30)),
        *((text, (1970, 1, 1, 18, 30)) for text in ("18:30", "18.30.00", "6:30 pm")),
    ],
)
def test_usual_spellings_give_the_time_on_the_clock(text, fields, copies):
    schema, X, _ = typed(column(*[text, "NA"] * copies))
    assert schema.features[0].type == "datetime"
    np.testing.assert_array_equal(X[:2, 0], [seconds(*fields), np.nan])
    assert encoded(schema, as_json(X=[[text]]))[0][0, 0] == seconds(*fields)


@pytest.mark.parametrize(
    "spelling",
    ["%d.%m.%Y %H:%M", "%m/%d/%y %I:%M:%S %p", "%b %d, %Y, %I:%M%p", "%Y/%m/%d %H:%M:%S", "%d %b %Y"],
)
def test_many_timestamps_are_read_as_each_one_alone(spelling):
    moments = (dt.datetime(2020, 1, 1) + dt.timedelta(seconds=100_003 * k) for k in range(600))
    texts = [moment.strftime(spelling) for moment in moments]
    expected = [seconds(*dt.datetime.strptime(text, spelling).timetuple()[:6]) for text in texts]
    schema, X, _ = typed(column(*texts, "NA", None, "2024-01-31T18:30", "31 Jan 2024 25:10"))
    others = [np.nan, np.nan, seconds(2024, 1, 31, 18, 30), seconds(2024, 2, 1, 1, 10)]
    np.testing.assert_array_equal(X[:, 0], expected + others)
    for wrong in ("31 Jan 2024 13:10 PM", "31 Jan 2024 10:60", "32 Jan 2024 10:10"):
        with pytest.raises(InvalidData, match=f"row 601 .* '{wrong}' is not a date"):
            encoded(schema, column(*texts, wrong))


@pytest.mark.parametrize(
    "texts",
    [
        ["May", "June"],
        ["1.2.3", "1.4.0"],
        ["10-20", "20-30"],
        ["3/4", "1/2"],
        ["Jun 03 08:05:00"],
        ["1040 1/2"],
    ],
)
def test_other_text_is_not_a_date(texts):
    assert typed(column(*texts))[0].features[0].type == "categorical"


def test_an_unsettled_order_is_refused_until_it_is_given():
    with pytest.raises(InvalidData, match=r"'01/02/2024' is ambiguous.*`date_order=dmy` or `date_order=mdy`"):
        typed(column("01/01/2024", "01/02/2024"))
    assert typed(column("01/02/2024", query="date_order=dmy"))[1][0, 0] == seconds(2024, 2, 1)
    assert typed(column("01/02/2024", query="date_order=mdy"))[1][0, 0] == seconds(2024, 1, 2)
    assert typed(column("24-01-15", query="date_order=ymd"))[1][0, 0] == seconds(2024, 1, 15)


def test_dotted_dates_in_a_file_of_decimal_commas_start_with_the_day():
    assert typed(as_csv("when;size\n01.02.2024;1,5\n"))[1][0, 0] == seconds(2024, 2, 1)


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


@pytest.mark.parametrize("copies", [1, 100])
@pytest.mark.parametrize("fitted", ["2024-01-31T09:00+01:00", "2024-01-31T09:00", "2024-01-31T09:00+09:00"])
@pytest.mark.parametrize("sent", ["2024-07-01T09:00+02:00", "2024-07-01 09:00", "2024-07-01 09:00 CEST"])
def test_the_hour_is_local_with_or_without_an_offset(fitted, sent, copies):
    schema, X, _ = typed(column(*[fitted] * copies))
    values, warnings = encoded(schema, column(*[sent] * copies))
    assert (X[0, 0], values[0, 0], warnings) == (seconds(2024, 1, 31, 9), seconds(2024, 7, 1, 9), [])


def test_typed_timestamps_are_taken_in_their_own_zone():
    instants = [dt.datetime(2024, 1, 31, 8, tzinfo=dt.UTC), dt.datetime(2024, 7, 1, 7, tzinfo=dt.UTC)]
    _, X, _ = typed(as_arrow({"when": pa.array(instants, pa.timestamp("ms", "Europe/Berlin"))}))
    assert X[:, 0].tolist() == [seconds(2024, 1, 31, 9), seconds(2024, 7, 1, 9)]


def test_utc_sent_to_a_model_of_local_times_is_reported():
    schema, _, _ = typed(column("2024-01-31T09:00+09:00"))
    assert "has some in UTC" in encoded(schema, column("2024-01-31T00:00Z"))[1][0]


@pytest.mark.parametrize("copies", [1, 100])
@pytest.mark.parametrize(
    ("text", "fields"), [("2024-01-31T20:00+01:30", (2024, 1, 31, 18, 30)), ("06/15/55", (2055, 6, 15))]
)
def test_a_model_of_format_1_reads_dates_as_it_did(text, fields, copies):
    schema = Schema((Datetime("when", to_utc=True),))
    assert encoded(schema, column(*[text] * copies))[0][0, 0] == seconds(*fields)


@pytest.mark.parametrize(
    "years", [[1955], range(1940, 2006), range(1920, 2000), [1955, 2024], range(2020, 2045), [1999, 2001]]
)
def test_two_digit_years_take_the_century_that_makes_sense(years):
    cells, expected = [f"06/15/{year % 100:02}" for year in years], [seconds(year, 6, 15) for year in years]
    schema, X, _ = typed(column(*cells))
    assert X[:, 0].tolist() == expected
    assert encoded(schema, column(cells[0]))[0][0, 0] == expected[0]


def test_the_fitted_years_give_later_short_ones_their_century():
    schema, _, _ = typed(column("1940-01-01", "1999-01-01"))
    assert encoded(schema, column("06/15/55"))[0][0, 0] == seconds(1955, 6, 15)


@pytest.mark.parametrize("kind", [int, str])
def test_eight_digits_are_dates_only_if_all_are(kind):
    schema, X, _ = typed(column(*map(kind, [20240131, 20240201, 20231224])))
    assert X[0, 0] == encoded(schema, column(kind(20240131)))[0][0, 0] == seconds(2024, 1, 31)
    assert typed(column(*map(kind, [20240131, 20240201, 20240232])))[0].features[0].type == "numeric"


@pytest.mark.parametrize("copies", [1, 100])
@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["41:07", "2:30"], [148020, 9000]),
        (["123:45:06", "0:00:01.5"], [445506, 1.5]),
        (["59:07", "1:02:03"], [3547, 3723]),
        (["1:23.456", "0:59.100"], [83.456, 59.1]),
        (["PT1H30M", "P2DT1S"], [5400, 172801]),
        (["1 days 02:00:00", "-1 days +23:00:00", "2 days, 0:00:01"], [93600, -3600, 172801]),
        (["2h 50m", "19h", "5 minutes"], [10200, 68400, 300]),
    ],
)
def test_durations_are_seconds(cells, values, copies):
    schema, X, _ = typed(column(*[*cells, "NA"] * copies))
    assert X[: len(values), 0] == pytest.approx(values)
    assert encoded(schema, column(*[cells[0], 60] * copies))[0][:2, 0] == pytest.approx([values[0], 60])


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
