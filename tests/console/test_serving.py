"""What the service gives the console: its files, and previews of tables."""

import io

import pandas as pd
import pytest

from benchmarks.serving import ROOT
from tests.support import ok, refused

CSV = {"Content-Type": "text/csv"}


def preview(server, text, **query):
    return ok(server.client.post("/tables/preview", content=text, headers=CSV, params=query))


@pytest.mark.parametrize("path", ["/", "/docs"])
def test_pages_may_load_nothing_from_elsewhere(server, path):
    policy = server.client.get(path).headers["content-security-policy"]
    rules = {name: sources for name, *sources in map(str.split, policy.split(";"))}
    assert rules["default-src"] == rules["frame-ancestors"] == ["'none'"]
    assert rules["script-src"] == rules["style-src"] == rules["connect-src"] == ["'self'"]


def test_only_the_consoles_own_files_are_served(server):
    assert server.client.get("/console/main.js").headers["cache-control"] == "no-cache"
    for path in ("/console/absent.js", "/console/%2e%2e/index.html", "/console/%00", "/console/views"):
        refused(server.client.get(path), 404)


def test_a_preview_shows_cells_as_they_were_read(server):
    text = "Sales\n;fee;day;at;zip\n0;1,5;31.01.2024;08:30;007\n1;?;01.02.2024;17:00;7\n2;1,5;;17:00;NA\n"
    answer = preview(server, text)
    facts = ("type", "cells", "n_distinct", "n_missing")
    index, *columns = answer["columns"]
    assert {column["name"]: [column[fact] for fact in facts] for column in columns} == {
        "fee": ["numeric", [1.5, None, 1.5], 1, 1],
        "day": ["datetime", ["2024-01-31", "2024-02-01", None], 2, 1],
        "at": ["datetime", ["08:30:00", "17:00:00", "17:00:00"], 2, 0],
        "zip": ["categorical", ["007", "7", "NA"], 3, 0],
    }
    assert (answer["n_rows"], index["is_index"]) == (3, True)
    assert "'Sales'" in answer["warnings"][0]


def test_a_preview_is_the_same_in_every_format_and_agrees_with_a_fit(server):
    text = (ROOT / "examples" / "churn.csv").read_text()
    frame, answer = pd.read_csv(io.StringIO(text), parse_dates=["joined"]), preview(server, text)
    parquet = {"content": frame.to_parquet(), "headers": {"Content-Type": "application/vnd.apache.parquet"}}
    assert ok(server.client.post("/tables/preview", **parquet)) == answer
    records = frame.to_json(orient="records", date_format="iso")
    assert ok(server.client.post("/tables/preview", content=f'{{"X": {records}}}')) == answer

    model = ok(server.client.post("/models?target=churn&n_estimators=1", content=text, headers=CSV), 201)
    assert [(f["name"], f["type"]) for f in model["features"]] == [
        (c["name"], c["type"]) for c in answer["columns"][:-1]
    ]


def test_a_faulty_column_has_a_fits_message_and_spares_the_others(server):
    text = "size,y\n" + "".join(f"{'big' if n == 7 else n},{n % 2}\n" for n in range(30))
    size, y = preview(server, text)["columns"]
    assert size["error"] == refused(server.client.post("/models?target=y", content=text, headers=CSV), 422)
    assert (size["type"], y["type"], y["error"]) == (None, "numeric", None)
    assert preview(server, text, categorical="size")["columns"][0]["n_distinct"] == 30


def test_extreme_cells_are_shown_briefly(server):
    numbers, texts = preview(server, f"a,b\ninf,{'x' * 5000}\n-1e308,y\n")["columns"]
    assert (numbers["cells"], texts["cells"]) == (["inf", -1e308], ["x" * 200, "y"])


def test_a_body_that_is_no_table_is_refused(server):
    assert "workbook" in refused(
        server.client.post("/tables/preview", content=b"PK\3\4\0\0", headers=CSV), 400
    )
    assert "'seperator'" in refused(
        server.client.post("/tables/preview?seperator=tab", content="a\n1", headers=CSV), 422
    )
