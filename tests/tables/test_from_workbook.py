import datetime as dt
import io
import zipfile
from dataclasses import replace

import numpy as np
import pytest
import xlwt

from boostd.errors import InvalidData, InvalidRequest, TooLarge, UnreadableBody
from boostd.modeling.answers import predict
from boostd.modeling.training import fit_model
from boostd.tables.payload import CSV, WORKBOOKS, Payload
from tests.tables.helpers import as_arrow, as_csv, as_workbook, table_of, typed

ROWS = [["city", "rent"], ["Köln", 700.5], ["Oslo", 1200], ["Rome", 900]]


def as_ods(rows):
    """From the XML of a sheet's rows."""
    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text")
    )
    sink = io.BytesIO()
    with zipfile.ZipFile(sink, "w") as archive:
        archive.writestr("mimetype", WORKBOOKS["ods"])
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f'<office:document-content {spaces}><office:body><office:spreadsheet><table:table table:name="A">'
            f"{rows}</table:table></office:spreadsheet></office:body></office:document-content>",
        )
    return Payload(sink.getvalue(), WORKBOOKS["ods"])


def ods_row(cells, down=1, across=1):
    texts = (
        f'<table:table-cell table:number-columns-repeated="{across}" '
        f'office:value-type="{"string" if isinstance(cell, str) else "float"}" '
        f'office:{"string-" * isinstance(cell, str)}value="{cell}"/>'
        for cell in cells
    )
    return f'<table:table-row table:number-rows-repeated="{down}">{"".join(texts)}</table:table-row>'


def as_xls(rows):
    book, sink = xlwt.Workbook(), io.BytesIO()
    sheet = book.add_sheet("A")
    for down, row in enumerate(rows):
        for across, cell in enumerate(row):
            sheet.write(down, across, cell)
    book.save(sink)
    return Payload(sink.getvalue(), WORKBOOKS["xls"])


@pytest.mark.parametrize("target", ["price", "sold", "rooms", "city"])
def test_a_workbook_gives_the_model_that_arrow_gives(target):
    rng, start = np.random.default_rng(0), dt.datetime(2024, 1, 1)
    columns = {
        "price": rng.normal(size=80).round(3).tolist(),
        "area": [None, *rng.normal(size=79).round(3).tolist()],
        "rooms": rng.integers(1, 4, 80).tolist(),
        "city": rng.choice(["Köln", "Oslo", "Rome"], 80).tolist(),
        "sold": (rng.random(80) > 0.5).tolist(),
        "day": [start.date() + dt.timedelta(int(days)) for days in rng.integers(0, 900, 80)],
        "seen": [start + dt.timedelta(hours=int(hours)) for hours in rng.integers(0, 900, 80)],
        "opens": [dt.time(int(hour), 30) for hour in rng.integers(0, 24, 80)],
        "took": [dt.timedelta(minutes=int(minutes)) for minutes in rng.integers(0, 3000, 80)],
    }
    query = f"target={target}&n_estimators=5&split=random"
    payloads = (
        as_workbook([list(columns), *zip(*columns.values(), strict=True)], query),
        as_arrow(columns, query),
    )
    ours, theirs = map(fit_model, payloads)
    assert (ours.schema, ours.classes) == (theirs.schema, theirs.classes)
    expected = predict(theirs, as_arrow(columns))["predictions"]
    np.testing.assert_array_equal(predict(ours, replace(payloads[0], options={}))["predictions"], expected)


@pytest.mark.parametrize("write", [as_workbook, as_xls, lambda rows: as_ods("".join(map(ods_row, rows)))])
def test_each_kind_is_read_below_its_title_and_above_its_total(write):
    schema, X, warnings = typed(write([["Rents"], *ROWS, ["Total", 2800.5]]))
    assert (schema.names, X[:, 1].tolist()) == (["city", "rent"], [700.5, 1200, 900])
    assert "line 2" in warnings[0]
    assert "line 6" in warnings[1]


def test_the_bytes_tell_a_workbook_from_a_csv_file_of_the_same_label():
    assert table_of(as_csv("a,b\n1,2\n", content_type=WORKBOOKS["xls"])).format == "csv"
    assert table_of(replace(as_workbook(ROWS), content_type=CSV)).format == "workbook"


def test_a_table_may_stand_anywhere_and_messages_name_the_sheets_own_line():
    rows = [[], [], [None, "Rents"], [], *([None, None, *row] for row in ROWS), [None, None, "Riga", "lots"]]
    table = table_of(as_workbook(rows))
    assert (table.labels, table.place(3)) == (["city", "rent"], "row 4 (line 9)")
    assert table_of(as_workbook(rows, "skip_rows=5&header=false")).n_rows == 4


def test_errors_are_missing_and_merged_cells_fill_their_rows():
    rows = [["city", "rent", "floor"], ["Oslo", "#DIV/0!", 1], [None, 2.5, "3+"], ["#N/A", 4, "ground"]]
    schema, X, _ = typed(as_workbook(rows, change=lambda book: book.active.merge_cells("A2:A3")), [2])
    np.testing.assert_array_equal(X[:, :2], [[0, np.nan], [0, 2.5], [np.nan, 4]])
    assert set(schema.features[2].categories) == {"1", "3+", "ground"}


def test_the_first_sheet_with_a_table_is_read_unless_another_is_named():
    sheets = {"Empty": [], "Notes": [["Rents"], ["By the month"]], "2023": ROWS, "2024": [["a", "b"], [1, 2]]}
    table = table_of(as_workbook(sheets))
    assert (table.name, table.all_names) == ("2023", list(sheets))
    assert "give `sheet`" in table.warnings[0]
    assert table_of(as_workbook(sheets), ["b"]).name == "2024"
    assert [table_of(as_workbook(sheets, f"sheet={name}")).name for name in ("2024", "2")] == ["2024", "2023"]
    with pytest.raises(InvalidData, match=r"no sheet 'Q1'.*'2023', '2024'"):
        table_of(as_workbook(sheets, "sheet=Q1"))
    with pytest.raises(InvalidRequest, match="'sheet' is for workbooks"):
        table_of(as_csv("a,b\n1,2\n", "sheet=Q1"))


def test_a_refit_keeps_its_sheet_and_never_takes_another_of_several():
    sheets = {"A": ROWS, "B": ROWS[:3]}
    assert table_of(as_workbook(sheets), inherited={"sheet": "B"}).n_rows == 2
    assert table_of(as_workbook(ROWS), inherited={"sheet": "B"}).n_rows == 3
    with pytest.raises(InvalidData, match="last fit's `sheet`"):
        table_of(as_workbook(sheets), inherited={"sheet": "C"})


@pytest.mark.parametrize("far", ["XFD1048576", "Z1000000", "E1000000"])
def test_a_far_away_cell_is_refused(far):
    with pytest.raises(TooLarge, match="far from the table"):
        table_of(as_workbook(ROWS, change=lambda book: book.active.__setitem__(far, 1)))


@pytest.mark.parametrize(
    ("cell", "down", "across"),
    [(1, 10**6, 10**4), (1, 10**6, 20), ("x" * 10**4, 10**5, 2)],
    ids=["vast", "large", "long texts"],
)
def test_repeated_rows_are_refused(cell, down, across):
    with pytest.raises(TooLarge, match="unpacks"):
        table_of(as_ods(ods_row([cell], down, across)))


def test_a_damaged_or_empty_workbook_says_so():
    payload = as_workbook(ROWS)
    for body in (payload.body[:-200], b"a,b\n1,2\n", b""):
        with pytest.raises(UnreadableBody, match="not a readable workbook"):
            table_of(replace(payload, body=body))
    for rows in ([], ROWS[:1]):
        with pytest.raises(InvalidData, match="no rows"):
            table_of(as_workbook(rows))
