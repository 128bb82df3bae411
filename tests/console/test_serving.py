"""What the service gives the console: its files, and previews of tables."""

import io

import pandas as pd
import pytest

from benchmarks.serving import ROOT
from tests.console.steps import fit_csv
from tests.support import TINY, ok, refused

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


FEES = pd.DataFrame(
    {
        "monthly_fee": [f"€{n % 7}.50" for n in range(40)],
        "zip": [n % 3 for n in range(40)],
        "region": ["east", "west"] * 20,
        "leak": [n % 5 < 2 for n in range(40)],
        "churn": ["yes" if n % 5 < 2 else "no" for n in range(40)],
    }
)


def test_a_preview_with_a_target_gives_the_task_and_places_warnings(server):
    answer = preview(server, FEES.to_csv(index=False), target="churn", drop="zip", positive="no")
    fee, *_, leak, _ = answer["columns"]
    assert (answer["task"], answer["classes"], answer["positive_class"]) == (
        "classification",
        ["no", "yes"],
        "no",
    )
    assert [column["is_feature"] for column in answer["columns"]] == [True, False, True, True, False]
    assert (fee["unit"], fee["warnings"]) == ("€", [])
    assert "gives the target away" in leak["warnings"][0]
    assert "log_loss" in answer["losses"]
    assert "poisson" not in answer["losses"]


def test_a_preview_of_a_refit_matches_columns_as_the_refit_does(server):
    fit_csv(
        server.client,
        "fees",
        FEES,
        target="churn",
        drop="leak",
        categorical="zip",
        n_estimators=2,
        max_depth=2,
    )
    later = FEES.drop(columns="region").rename(
        columns={"monthly_fee": "Monthly Fee", "churn": "Churn", "zip": "ZIP"}
    )
    text = later.assign(calls=[1, 5, 2, 2] * 10).to_csv(index=False)
    response = server.client.post("/tables/preview?model=fees", content=text, headers=CSV)
    answer, last = ok(response), response.json()["last_fit"]
    assert answer["options"] == {"target": "Churn", "drop": ["leak"], "categorical": ["ZIP"]}
    assert [(each["was"], each["name"]) for each in last["kept"]] == [
        ("monthly_fee", "Monthly Fee"),
        ("zip", "ZIP"),
    ]
    assert (last["new"], last["absent"]) == (["calls"], ["region"])
    assert last["params"] == {"preset": "classic", "n_estimators": "2", "max_depth": "2"}

    headers = CSV | {"If-Match": response.headers["ETag"]}
    refit = ok(server.client.put("/models/fees?max_depth=", content=text, headers=headers))
    assert [f["name"] for f in refit["features"]] == [c["name"] for c in answer["columns"] if c["is_feature"]]
    assert refit["params"]["max_depth"] == 3
    assert "The refit removed the features 'region'." in refit["warnings"]


def test_a_partial_preview_gives_the_columns_beside_a_fits_refusal(server):
    text = FEES.to_csv(index=False)
    detail = refused(server.client.post("/tables/preview?target=chrun", content=text, headers=CSV), 422)
    answer = preview(server, text, target="chrun", partial=True)
    assert (answer["error"], len(answer["columns"]), answer["task"]) == (detail, 5, None)


def test_a_problem_has_a_message_without_its_advice_on_http(server):
    problem = server.client.get("/models/absent").json()
    assert problem["message"] == "There is no model 'absent'."
    assert problem["detail"] == "There is no model 'absent'. GET /models lists them."


def test_a_cursor_neither_skips_nor_repeats_as_models_come_and_go(server):
    def page(**query):
        answer = ok(server.client.get("/models", params={"search": "PAGED_", "limit": 2} | query))
        return [model["id"] for model in answer["models"]], answer["next_cursor"]

    for name in ("paged_a", "paged_b", "paged-x", "paged_c", "paged_d"):
        ok(server.client.put(f"/models/{name}", json=TINY), 201)
    first, cursor = page()
    assert first == ["paged_d", "paged_c"]
    ok(server.client.put("/models/paged_e", json=TINY), 201)
    assert page(cursor=cursor) == (["paged_b", "paged_a"], None)
    for name in ("paged_e", "paged_c"):
        server.client.delete(f"/models/{name}").raise_for_status()
    assert page(cursor=cursor) == (["paged_b", "paged_a"], None)
