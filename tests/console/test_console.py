"""The console, in a browser, against a real service."""

import csv
import io
import json
import re
import subprocess

import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.console.steps import CHURN, button, card, choose, expect_accessible, plotted
from tests.support import TINY, ok
from tests.tables.helpers import as_workbook

CUSTOMER = {
    "plan": "plus",
    "region": "east",
    "joined": "2024-11-02",
    "monthly_fee": 31.5,
    "logins": 2,
    "support_calls": 4,
}


def drop(page, name, text):
    carrying = (
        "([name, text]) => { const d = new DataTransfer(); d.items.add(new File([text], name)); return d; }"
    )
    page.locator(".dropzone").dispatch_event(
        "drop", {"dataTransfer": page.evaluate_handle(carrying, [name, text])}
    )


def train(page, parameters=""):
    page.get_by_label("Parameters").fill(parameters)
    button(page, "Train to predict").click()


def enter(page, record):
    for name, value in record.items():
        control = card(page, "Try it").get_by_label(name, exact=True)
        is_choice = control.evaluate("(element) => element.tagName") == "SELECT"
        (control.select_option if is_choice else control.fill)(str(value))


def expect_probability(page, client, model, record):
    """The page shows what the API answers, which is returned."""
    answer = ok(client.post(f"/models/{model}/predict_proba", json={"X": record}))
    probability, label = max(zip(answer["probabilities"][0], answer["classes"], strict=True))
    expect(page.locator(".verdict")).to_have_text(f"{probability:.1%}probability of {label}")
    return answer


def fit_churn(client, model, **query):
    query = {"target": "churn", "n_iter_no_change": 5} | query
    headers = {"Content-Type": "text/csv"}
    response = client.put(f"/models/{model}", params=query, headers=headers, content=CHURN.read_bytes())
    return response.raise_for_status().json()


def test_from_a_csv_to_a_probability_and_a_rollback(page, start_server):
    server, urls = start_server(), []
    client = server.client
    page.on("request", lambda request: urls.append(request.url))
    page.goto(server.url)

    drop(page, "Our Customers.csv", CHURN.read_text())
    expect(card(page, "Columns")).to_contain_text("900 rows and 7 columns")
    expect(page.get_by_label("Read joined as").locator(":checked")).to_have_text("Date or time")
    page.get_by_role("radio", name="plan").check()
    expect(button(page, "Train to predict plan")).to_be_visible()
    page.get_by_role("radio", name="churn").check()
    train(page)

    enter(page, CUSTOMER)
    first = expect_probability(page, client, "our-customers", CUSTOMER)
    model = ok(client.get("/models/our-customers"))
    losses = card(page, "Metrics").get_by_role("row", name="Log loss").get_by_role("cell")
    scores = [model["validation"], *model["baselines"].values()]
    expect(losses).to_have_text([f"{each['log_loss']:.3f}" for each in scores])
    assert plotted(page, "Learning curve") == list(model["history"].values())
    assert plotted(page, "Calibration")[0] == model["validation"]["calibration"]["observed"]
    expect(card(page, "Importances").locator(".share").first).to_contain_text(
        f"{max(model['feature_importances']):.1%}"
    )
    explanation = ok(client.post("/models/our-customers/explain", json={"X": CUSTOMER}))
    logins = explanation["contributions"][0][explanation["features"].index("logins")]
    expect(page.locator(".feature", has_text="logins").locator(".effect")).to_have_text(f"{logins:+.2f}")

    page.get_by_role("link", name="Retrain").click()
    choose(page, "more.csv", CHURN.read_bytes())
    page.get_by_label("Read region as").select_option("Leave out")
    train(page, "n_estimators = 3")
    expect(page.get_by_role("heading", level=1)).to_contain_text("v2 · serving")
    second = ok(client.get("/models/our-customers"))
    assert (second["n_features"], second["n_iterations"]) == (5, 3)

    button(page, "Roll back to v1").click()
    page.get_by_role("dialog").get_by_role("button", name="Roll back").click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("v1 · serving")
    enter(page, CUSTOMER)
    assert expect_probability(page, client, "our-customers", CUSTOMER) == first
    assert all(url.startswith(server.url) for url in urls)


def test_the_keyboard_alone_gives_the_key_and_trains_the_sample(page, start_server):
    server = start_server(BOOSTD_API_KEY="open-sesame", BOOSTD_PREDICT_KEY="lesser")

    def type_key(key):
        expect(page.get_by_label("API key")).to_be_focused()
        page.keyboard.type(f"{key}\n")

    def tab_to(target):
        expect(target).to_be_enabled()
        for _ in range(40):
            if target.evaluate("(element) => element === document.activeElement"):
                return page.keyboard.press("Enter")
            page.keyboard.press("Tab")
        return pytest.fail(f"Tab never reaches {target}.")

    page.goto(server.url)
    type_key("wrong")
    expect(page.get_by_role("alert")).to_contain_text("The key is not valid")
    type_key("lesser")
    expect(page.get_by_role("alert")).to_contain_text("The predict key may only predict")
    page.keyboard.press("Escape")
    tab_to(button(page, "Try again"))
    type_key("open-sesame")
    tab_to(button(page, "Try the sample"))
    tab_to(button(page, "Train to predict churn"))
    expect(page.locator(".verdict")).to_contain_text("probability of")
    expect(page.locator("pre")).to_contain_text("Bearer $BOOSTD_API_KEY")
    assert "open-sesame" not in page.content()

    with page.expect_download() as download:
        tab_to(button(page, "Download"))
    assert download.value.path().read_bytes() == server.client.get("/models/churn/export").content
    tab_to(button(page, "Forget key"))
    expect(page.get_by_label("API key")).to_be_visible()


def test_the_curve_grows_while_it_trains_and_cancel_stores_nothing(page, server):
    page.goto(f"{server.url}/#/new")
    choose(page, "watched.csv", CHURN.read_bytes())
    train(page, "n_estimators = 100000\nlearning_rate = 0.0001\nmax_depth = 6")
    rounds = page.locator(".figures dd").first
    expect(rounds).to_contain_text("of at most 100,000")
    earlier = plotted(page, "Progress")[0]
    expect(rounds).not_to_have_text(rounds.text_content())
    expect(rounds).not_to_have_text(rounds.text_content())
    assert plotted(page, "Progress")[0][-1] < earlier[-1]

    page.get_by_role("link", name="Models").click()
    page.locator(".notice", has_text="watched is training").get_by_role("link", name="Watch").click()
    button(page, "Cancel").click()
    expect(page.get_by_text("Cancelled. Nothing was stored.")).to_be_visible()
    assert server.client.get("/models/watched").status_code == 404


def test_faults_are_shown_as_the_api_words_them_and_can_be_mended(page, server):
    text = "day,size,price\n" + "".join(f"0{n % 9 + 1}/02/2024,{n},{n * 1.5 + 0.25}\n" for n in range(40))

    def detail(path, **options):
        return server.client.post(path, **options).json()["detail"]

    def fit_detail(**query):
        return detail(
            "/models", params={"target": "price"} | query, content=text, headers={"Content-Type": "text/csv"}
        )

    page.goto(f"{server.url}/#/new")
    choose(page, "mended.csv", text.encode())
    expect(card(page, "Columns")).to_contain_text(fit_detail())
    page.get_by_label("Date order").select_option("dmy")
    expect(card(page, "Columns")).to_contain_text("2024-02-03")
    train(page, "learnig_rate = 0.5")
    expect(page.get_by_role("alert")).to_contain_text(fit_detail(learnig_rate=0.5))
    train(page, "learning_rate = 50")  # A value is checked by the job, which has a page of its own.
    expect(page.get_by_role("alert")).to_contain_text("learning_rate")
    page.get_by_role("link", name="Back to the table").click()
    train(page, "validation_fraction = 0.25")

    expect(page.locator(".verdict")).to_contain_text("predicted price")
    assert len(plotted(page, "Residuals")[0]) == 10
    enter(page, {"size": "big"})
    expect(page.get_by_role("alert")).to_have_text(
        detail("/models/mended/predict", json={"X": {"day": None, "size": "big"}})
    )
    expect(page.locator(".verdict")).to_have_count(0)

    page.goto(f"{server.url}/#/models/absent")
    expect(page.get_by_role("alert")).to_contain_text(server.client.get("/models/absent").json()["detail"])


def test_names_and_labels_stay_text_on_the_page_and_in_the_code_to_copy(page, server, tmp_path):
    names = ["<img src=x onerror=alert(1)>", "it's $(touch ran) `touch ran`", "__proto__", 'a,b "c" \\']
    values = ["'; touch ran; '", "${document.title}</script>"]
    labels = ["<b>yes</b>", "<i>no</i>", "&amp;"]
    rows = [[n % 3, values[n % 2], n % 5, n % 4, labels[n % 3 if n % 7 else 0]] for n in range(60)]
    file = io.StringIO()
    csv.writer(file).writerows([[*names, "<u>target</u>"], *rows])

    page.goto(f"{server.url}/#/new")
    choose(page, "<s>marked.csv", file.getvalue().encode())
    for name in names:
        expect(page.get_by_role("radio", name=name)).to_be_visible()
    page.get_by_label("Name", exact=True).fill("marked")
    train(page, "n_iter_no_change = 3\nn_estimators = 10")

    for value in values:
        record = dict(zip(names, [1, value, 3, 2], strict=True))
        enter(page, record)
        answer = expect_probability(page, server.client, "marked", record)
        page.get_by_role("radio", name="fetch").check()
        expect(page.locator("pre")).to_contain_text(value[:8])
        assert "</script>" not in page.locator("pre").text_content()
        assert (
            page.evaluate(f"async () => {{ {page.locator('pre').text_content()} return answer; }}") == answer
        )
        page.get_by_role("radio", name="curl").check()
        run = subprocess.run(
            ["sh", "-c", page.locator("pre").text_content()], cwd=tmp_path, capture_output=True
        )
        assert json.loads(run.stdout) == answer
    assert not list(tmp_path.iterdir())
    expect(page.locator("main :is(img, b, i, u, s, script)")).to_have_count(0)


def test_a_name_in_use_is_not_replaced_unasked(page, server):
    fit_churn(server.client, "taken")
    page.goto(f"{server.url}/#/new")
    choose(page, "taken.parquet", pd.read_csv(CHURN).to_parquet())
    train(page)
    page.get_by_role("dialog").get_by_role("button", name="Cancel").click()
    assert ok(server.client.get("/jobs?model=taken"))["total"] == 1
    train(page)
    button(page, "Add a version").click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("v2 · serving")


def test_retraining_starts_from_the_columns_of_the_last_fit(page, server):
    fit_churn(server.client, "again", target="plan", drop="region", categorical="support_calls")
    page.goto(f"{server.url}/#/new/again")
    choose(page, "churn.csv", CHURN.read_bytes())
    expect(button(page, "Train to predict plan")).to_be_visible()
    expect(page.get_by_label("Read support_calls as")).to_have_value("categorical")
    expect(page.get_by_label("Read region as")).to_have_value("drop")
    page.get_by_label("Read region as").select_option("Category")
    train(page)
    expect(page.get_by_role("list", name="Warnings")).to_contain_text(
        "The refit added the features 'region'."
    )


def test_a_workbooks_sheet_can_be_chosen(page, server):
    rents = [["area", "rent"], *([area, 9.5 * area] for area in range(20, 50))]
    page.goto(f"{server.url}/#/new")
    choose(page, "rents.xlsx", as_workbook({"Old": [["a", "b"], [1, 2]], "New": rents}).body)
    expect(button(page, "Train to predict b")).to_be_visible()
    expect_accessible(page)
    page.get_by_label("Sheet").select_option("New")
    expect(button(page, "Train to predict rent")).to_be_visible()
    train(page, "n_estimators = 5")
    expect(page.get_by_role("heading", level=1)).to_contain_text("v1 · serving")
    assert ok(server.client.get("/models/rents"))["target"] == "rent"


def test_a_staged_model_without_names_can_be_tried_served_and_deleted(page, server):
    ok(server.client.put("/models/bare?activate=false", json=TINY), 201)
    page.goto(f"{server.url}/#/models/bare")
    expect(page.locator("pre")).to_contain_text("/models/bare/predict_proba?version=1")
    button(page, "Serve v1").first.click()
    page.get_by_role("dialog").get_by_role("button", name="Serve").click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("v1 · serving")
    enter(page, {"x0": 1, "x1": 0})
    expect_probability(page, server.client, "bare", [[1, 0]])

    button(page, "Delete").click()
    page.get_by_role("dialog").get_by_role("button", name="Delete").click()
    expect(page).to_have_url(re.compile("#/$"))
    assert server.client.get("/models/bare/versions").status_code == 404


def test_every_view_fits_a_phone(page, server):
    model = "a-model-with-a-long-name" * 4
    page.set_viewport_size({"width": 360, "height": 700})

    def expect_to_fit(landmark):
        expect(landmark).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") == 360

    page.goto(f"{server.url}/#/new")
    expect_to_fit(button(page, "Choose a file"))
    choose(page, "churn.csv", CHURN.read_bytes().replace(b"churn", b"churn" * 20, 1))
    expect_to_fit(card(page, "Columns"))
    page.get_by_label("Name", exact=True).fill(model)
    train(page, "n_iter_no_change = 3")
    expect_to_fit(page.locator(".push").first)
    page.get_by_role("link", name="Models").click()
    expect_to_fit(page.get_by_role("link", name=model))


def test_the_api_reference_works_offline_and_its_examples_run(page, server):
    page.goto(f"{server.url}/docs")
    page.get_by_text("/tables/preview").click()
    button(page, "Execute").click()
    expect(page.locator(".live-responses-table")).to_contain_text('"n_rows": 2')
