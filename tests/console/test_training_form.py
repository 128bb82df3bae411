"""The form that fits and retrains, in a browser, against a real service."""

import re
from typing import get_args

import numpy as np
import pandas as pd
from playwright.sync_api import expect

from boostd.core.params import Preset
from tests.console.steps import (
    CHURN,
    ENDLESS,
    as_csv,
    button,
    card,
    choose,
    expect_accessible,
    expect_no_sideways_scroll,
    fit_csv,
    start_fit,
)
from tests.support import ok
from tests.tables.helpers import as_workbook

QUICK = {"preset": "classic", "n_estimators": 2}
_rng = np.random.default_rng(0)
CUSTOMERS = pd.DataFrame(
    {
        "monthly_fee": _rng.integers(10, 90, 60) + 0.5,
        "zip": _rng.integers(1, 5, 60),
        "region": _rng.choice(["east", "west"], 60),
        "logins": _rng.integers(0, 9, 60),
        "churn": _rng.choice(["yes", "no"], 60),
    }
)


def open_form(page, server, name, table, model=""):
    page.goto(f"{server.url}/#/new/{model}".rstrip("/"))
    choose(page, name, as_csv(table))


def control(page, title):
    return page.get_by_label(title, exact=True)


def use(page, column):
    return control(page, f"Read {column} as")


def column_row(page, name):
    return page.locator(".column", has=page.get_by_role("radio", name=name, exact=True))


def type_parameters(page, text):
    if not control(page, "Parameters").is_visible():
        page.get_by_text("More settings").click()
    control(page, "Parameters").fill(text)


def make_quick(page):
    control(page, "Preset").select_option("classic")
    type_parameters(page, "n_estimators = 2")


def train(page, server, model, version=1):
    """Press the button, and give the description of the version that this makes."""
    button(page, "Train to predict").click()
    expect(page.get_by_role("heading", level=1)).to_contain_text(f"v{version} · serving")
    return ok(server.client.get(f"/models/{model}"))


def types_of(model):
    return {feature["name"]: feature["type"] for feature in model["features"]}


def test_a_retrain_matches_columns_as_the_service_does_and_keeps_its_settings(page, server):
    settings = {"preset": "leafwise", "n_estimators": 3, "max_depth": 2, "positive": "no"}
    fit_csv(server.client, "again", CUSTOMERS, target="churn", categorical="zip", drop="logins", **settings)
    later = CUSTOMERS.drop(columns="region").rename(columns={"monthly_fee": "Monthly Fee", "churn": "Churn"})
    open_form(page, server, "later.csv", later.assign(calls=[1, 5, 2] * 20), "again")

    expect(button(page, "Train to predict Churn")).to_be_visible()
    expect(card(page, "Since the last fit").locator("dl > div")).to_contain_text(
        ["KeptMonthly Fee, zip", "Newcalls", "Absentregion", "TargetChurn, which was spelt churn"]
    )
    expect(column_row(page, "Monthly Fee")).to_contain_text("was monthly_fee")
    expect(use(page, "zip")).to_have_value("categorical")
    expect(use(page, "logins")).to_have_value("drop")
    expect(control(page, "Positive class")).to_have_value("no")
    expect(control(page, "Preset")).to_have_value("leafwise")
    expect(control(page, "Preset").locator("option")).to_contain_text(list(get_args(Preset)))
    expect(control(page, "Parameters")).to_have_value("n_estimators = 3\nmax_depth = 2")
    expect_accessible(page)

    type_parameters(page, "n_estimators = 3\nlearning_rate = 0.5")
    model = train(page, server, "again", 2)
    assert types_of(model) == {"Monthly Fee": "numeric", "zip": "categorical", "calls": "numeric"}
    assert (model["target"], model["positive_class"]) == ("Churn", "no")
    params = [model["params"][name] for name in ("preset", "n_estimators", "learning_rate", "max_depth")]
    assert params == ["leafwise", 3, 0.5, None]


def test_leaving_out_another_column_keeps_the_rule_for_one_that_the_file_lacks(page, server):
    fit_csv(server.client, "lacking", CUSTOMERS, target="churn", drop="logins", **QUICK)
    open_form(page, server, "later.csv", CUSTOMERS.drop(columns="logins"), "lacking")
    use(page, "zip").select_option("Leave out")
    train(page, server, "lacking", 2)
    assert list(types_of(fit_csv(server.client, "lacking", CUSTOMERS))) == ["monthly_fee", "region"]


def test_a_retrain_guesses_no_target_and_inherits_nothing_unseen(page, server):
    fit_csv(server.client, "moved", CUSTOMERS, target="churn", **QUICK)
    open_form(page, server, "later.csv", CUSTOMERS.rename(columns={"churn": "left"}), "moved")
    expect(page.get_by_role("alert")).to_contain_text("no column 'churn', which the last fit's Target names")
    expect(page.get_by_role("radio", checked=True)).to_have_count(0)
    page.get_by_role("radio", name="left").check()
    expect(page.get_by_role("alert")).to_have_count(0)

    fit_csv(server.client, "moved", CUSTOMERS, n_estimators=4)  # Someone else's.
    button(page, "Train to predict left").click()
    expect(page.get_by_role("alert")).to_contain_text("has changed since it was read")
    expect(control(page, "Parameters")).to_have_value("n_estimators = 4")
    assert train(page, server, "moved", 3)["n_iterations"] == 4


def test_choices_survive_a_failed_read_and_a_corrected_file(page, server):
    open_form(page, server, "kept.csv", CUSTOMERS)
    page.get_by_role("radio", name="region").check()
    use(page, "logins").select_option("Leave out")
    use(page, "zip").select_option("Category")
    make_quick(page)

    page.get_by_text("How to read the file").click()
    control(page, "Encoding").fill("klingon")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("klingon")
    expect(card(page, "Columns")).to_be_hidden()
    control(page, "Encoding").fill("")
    page.keyboard.press("Enter")
    expect(use(page, "logins")).to_have_value("drop")

    choose(page, "kept.csv", as_csv(CUSTOMERS.drop(columns="logins")))
    expect(page.get_by_role("list", name="Warnings")).to_contain_text('This table lacks "logins"')
    choose(page, "kept.parquet", CUSTOMERS.rename(columns=str.title).to_parquet())
    expect(use(page, "Logins")).to_have_value("drop")
    model = train(page, server, "kept")
    assert (model["target"], model["n_iterations"]) == ("Region", 2)
    assert types_of(model) == {"Monthly_Fee": "numeric", "Zip": "categorical", "Churn": "categorical"}


def test_types_warnings_and_the_split_are_shown_and_can_be_changed(page, server):
    rng, n = np.random.default_rng(1), 300
    claims = rng.poisson(1 + np.arange(n) / 15)
    table = {
        "opened": pd.date_range("2023-01-01", periods=n).strftime("%Y-%m-%d"),
        "premium": [f"€{value:.2f}" for value in rng.uniform(10, 90, n)],
        "note": rng.choice(["rear bumper", "front door"], n),
        "years": rng.choice([0.9, 1.0], n),
        "paid": claims * 100,
        "claims": claims,
    }
    open_form(page, server, "policies.csv", pd.DataFrame(table))
    expect(use(page, "premium").locator(":checked")).to_have_text("Amount in €")
    expect(page.get_by_role("alert")).to_contain_text("Set Task to classification or regression.")
    control(page, "Task").select_option("Regression")
    expect(column_row(page, "paid")).to_contain_text(re.compile("gives the target away.* choose Leave out"))
    use(page, "paid").select_option("Leave out")
    use(page, "note").select_option("Text")
    page.get_by_text("Held out: the latest rows by opened").click()
    expect(column_row(page, "opened").locator(".tags")).to_have_text("Time")
    control(page, "Hold out").select_option("Random rows")

    make_quick(page)
    expect(page.get_by_text("Held out: no rows")).to_be_visible()
    control(page, "Exposure").select_option("years")
    expect(page.get_by_role("alert")).to_contain_text("Set Loss to one of them")
    control(page, "Loss").select_option("poisson")
    type_parameters(page, "n_estimators = 2\nvalidation_fraction = 0.2")
    model = train(page, server, "policies")
    assert (model["exposure"], model["split"]["kind"]) == ("years", "random")
    assert (types_of(model)["note"], "paid" in types_of(model)) == ("text", False)


def test_a_refusal_names_the_control_that_mends_it(page, server):
    text = "day,size,price\n" + "".join(f"0{n % 9 + 1}/02/2024,{n % 7},{n * 1.5 + 0.25}\n" for n in range(40))
    open_form(page, server, "mended.csv", b"PAR1\x15 is no CSV")
    expect(page.get_by_role("alert").locator("p")).to_have_text(re.compile(r"Save the table as CSV\.$"))
    choose(page, "mended.csv", text.encode())
    expect(column_row(page, "day")).to_contain_text("Date order: day, month, year")
    control(page, "Date order").select_option("dmy")
    expect(column_row(page, "day")).to_contain_text("2024-02-03")

    make_quick(page)
    type_parameters(page, "learnig_rate = 0.5")
    expect(page.get_by_role("alert")).to_contain_text("Did you mean 'learning_rate'?")
    type_parameters(page, "loss = huber")
    button(page, "Train to predict").click()
    expect(page.get_by_role("alert")).to_have_text("Take loss out of Parameters, and use Loss.")
    assert ok(server.client.get("/jobs?model=mended"))["total"] == 0

    type_parameters(page, "max_features = 9")  # Only the fit itself finds this fault.
    button(page, "Train to predict").click()
    page.get_by_role("link", name="Back to the table").click()
    expect(page.get_by_role("alert")).to_contain_text("there are only")
    expect(control(page, "Date order")).to_have_value("dmy")


def test_a_workbooks_sheet_can_be_chosen(page, server):
    rents = [["area", "rent"], *([area % 9, 9.5 * area] for area in range(20, 50))]
    open_form(page, server, "rents.xlsx", as_workbook({"Old": [["a", "b"], [1, 2]], "New": rents}).body)
    expect(button(page, "Train to predict b")).to_be_visible()
    control(page, "Sheet").select_option("New")
    make_quick(page)
    assert train(page, server, "rents")["target"] == "rent"


def test_a_name_in_use_or_being_fitted_is_asked_about_at_once(page, server):
    fit_csv(server.client, "taken", CUSTOMERS, target="churn", drop="zip", **QUICK)
    job = start_fit(server.client, "busy", CHURN.read_bytes(), target="churn", **ENDLESS)
    open_form(page, server, "busy.csv", CUSTOMERS)
    expect(card(page, "Model")).to_contain_text("A model called busy is being trained now.")
    make_quick(page)
    button(page, "Train to predict").click()
    expect(page.get_by_role("dialog")).to_contain_text("is being trained now")
    page.evaluate("location.hash = '#/'")
    expect(page.get_by_role("dialog")).to_have_count(0)
    assert ok(server.client.get("/jobs?model=busy"))["total"] == 1
    ok(server.client.delete(f"/jobs/{job}"))

    page.go_back()
    control(page, "Name").fill("taken")
    expect(card(page, "Model")).to_contain_text("There is already a model called taken.")
    button(page, "Train to predict").click()
    button(page, "Add a version").click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("v2 · serving")
    assert "zip" in types_of(ok(server.client.get("/models/taken")))  # As the form showed it.


def test_a_wide_table_of_long_names_is_searchable_on_a_phone(page, server):
    names = [f"transaction_amount_rolling_mean_over_the_last_{days}_days" for days in range(300)]
    table = pd.DataFrame(np.random.default_rng(2).normal(size=(15, 300)).round(2), columns=names)
    page.set_viewport_size({"width": 360, "height": 700})
    open_form(page, server, "wide.csv", table)
    expect(page.get_by_role("radio").first).to_have_accessible_name(names[-1])
    control(page, "Search columns").fill("last_250")
    page.get_by_role("radio", name=names[250]).check()
    expect(page.get_by_role("radio")).to_have_count(1)
    expect(button(page, f"Train to predict {names[250]}")).to_be_visible()
    expect_no_sideways_scroll(page)


def test_names_and_labels_stay_text(page, server):
    names = ["<img src=x onerror=alert(1)>", "__proto__", 'a,b "c" `drop`', "constructor", "<u>target</u>"]
    table = CUSTOMERS.replace({"yes": "<i>yes</i>"}).assign(zip=1).set_axis(names, axis=1)
    open_form(page, server, "<s>marked.csv", table)
    expect(control(page, "Positive class").locator("option")).to_have_text(["<i>yes</i>", "no"])
    control(page, "Positive class").select_option("<i>yes</i>")
    use(page, names[2]).select_option("Leave out")
    expect(column_row(page, "__proto__")).to_contain_text("Nothing can be learnt")
    expect(page.locator("main :is(img, i, u, s)")).to_have_count(0)
    make_quick(page)
    model = train(page, server, "s-marked")
    assert (list(types_of(model)), model["positive_class"]) == ([*names[:2], names[3]], "<i>yes</i>")
