"""A model's page, in a browser, against a real service."""

import json
import re
import subprocess

import lightgbm
import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from benchmarks.serving import until
from tests.console.steps import (
    CHURN,
    as_csv,
    button,
    card,
    choose,
    expect_accessible,
    expect_no_sideways_scroll,
    fit_csv,
    plotted,
)
from tests.support import TINY, ok

CUSTOMERS = pd.read_csv(CHURN)
OLD, FRESH = CUSTOMERS[:600], CUSTOMERS[600:]
CUSTOMER = {
    "plan": "plus",
    "region": "east",
    "joined": "2024-11-02",
    "monthly_fee": 31.5,
    "logins": 2,
    "support_calls": 4,
}
QUICK = {"preset": "classic", "n_estimators": 20, "validation_fraction": 0.25}
CSV = {"Content-Type": "text/csv"}


@pytest.fixture(scope="module")
def churn(server):
    """The description of a model that no test changes."""
    return fit_csv(server.client, "page-churn", OLD, target="churn")


def visit(page, server, model):
    page.goto(f"{server.url}/#/models/{model}")
    expect(page.get_by_role("heading", level=1)).to_contain_text(model)


def settle(page):
    expect(page.locator("[aria-busy=true], .stale")).to_have_count(0)


def come_back(page):
    """As a return to the tab does, this has the page look for changes at once."""
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")


def enter(page, record):
    for name, value in record.items():
        control = card(page, "Try it").get_by_label(name, exact=True)
        is_choice = control.evaluate("(element) => element.tagName") == "SELECT"
        (control.select_option if is_choice else control.fill)(str(value))


def confirm(page, verb):
    page.get_by_role("dialog").get_by_role("button", name=verb).click()


def cells(part, row):
    return part.get_by_role("row", name=row).get_by_role("cell")


def predict(server, model, record, route="predict", **query):
    query |= {"monitor": "false"}
    return ok(server.client.post(f"/models/{model}/{route}", json={"X": record}, params=query))


def expect_chance_of_yes(page, server, model, record):
    chance = predict(server, model, record, "predict_proba")["probabilities"][0][1]
    expect(page.locator(".verdict")).to_have_text(f"{chance:.1%}probability of yes")


def test_a_classifiers_page_shows_what_the_service_knows(page, server, churn):
    visit(page, server, "page-churn")
    validation, verdict = churn["validation"], card(page, "Verdict")
    gain = 1 - churn["skill"]["model"] / churn["skill"]["constant"]
    expect(verdict).to_contain_text(f"It gets {validation['accuracy']:.1%} of the rows right")
    for text in ("Clearly better than guessing", f"{gain:.1%} below", "a linear model", "Random rows"):
        expect(verdict).to_contain_text(text)
    scores = [validation, *churn["baselines"].values()]
    expect(cells(verdict, "Log loss")).to_have_text([f"{each['log_loss']:.3f}" for each in scores])
    counts = [str(rows) for row in validation["confusion_matrix"] for rows in row]
    expect(card(page, "Confusion matrix").get_by_role("cell")).to_have_text(counts)
    assert plotted(page, "Learning curve") == list(churn["history"].values())
    assert plotted(page, "Calibration")[0] == validation["calibration"]["observed"]

    enter(page, CUSTOMER)
    expect_chance_of_yes(page, server, "page-churn", CUSTOMER)
    reasons = predict(server, "page-churn", CUSTOMER, "explain")
    logins = reasons["contributions"][0][reasons["features"].index("logins")]
    expect(page.locator(".feature", has_text="logins").locator(".effect")).to_have_text(f"{logins:+.2f}")

    features = card(page, "Features")
    expect(features.get_by_role("button").first).to_contain_text(f"{max(churn['feature_importances']):.1%}")
    button(features, "logins").press("Enter")
    expect(features).to_contain_text("The effect of logins")
    effects = ok(server.client.get("/models/page-churn/effects?feature=logins"))
    assert plotted(page, "Features") == [effects["predictions"]]
    button(features, "plan").click()
    effects = ok(server.client.get("/models/page-churn/effects?feature=plan"))
    chance, plan = max(zip(effects["predictions"], effects["values"], strict=True))
    expect(features.locator(".panel .entry").first).to_have_text(f"{plan}{chance:.1%}")
    settle(page)
    expect_accessible(page)


def test_the_cheapest_threshold_is_found_and_can_be_tried(page, server, churn):
    visit(page, server, "page-churn")
    part = card(page, "Threshold")
    part.get_by_label("Cost of a false negative").fill("many")
    expect(part.get_by_role("alert")).to_contain_text("Cost of a false negative is not valid")
    part.get_by_label("Cost of a false negative").fill("9")
    answer = ok(server.client.get("/models/page-churn/thresholds?cost_fn=9"))
    best, costs = answer["best_threshold"], {each["threshold"]: each["cost"] for each in answer["thresholds"]}
    expect(cells(part, "Cost")).to_have_text([f"{costs[0.5]:,.0f}", f"{costs[best]:,.0f}"])

    row = dict(zip(CUSTOMER, churn["typical"], strict=True)) | {"support_calls": 2}
    enter(page, {"support_calls": 2})
    labels = [predict(server, "page-churn", row, threshold=each)["predictions"] for each in (0.5, best)]
    assert labels == [["no"], ["yes"]]
    expect(card(page, "Try it")).to_contain_text("The prediction is no, at a threshold of 0.5.")
    button(part, f"Use {best} on this page").click()
    expect(card(page, "Try it")).to_contain_text(f"The prediction is yes, at a threshold of {best}.")
    expect(page.locator("pre")).to_contain_text(f"/predict?threshold={best}")

    choose(part, "fresh.csv", as_csv(FRESH))
    path = "/models/page-churn/score?cost_fp=1&cost_fn=9"
    best = ok(server.client.post(path, content=as_csv(FRESH), headers=CSV))["best_threshold"]
    expect(part).to_contain_text(f"A threshold of {best:.6g} costs least on 300 rows")


def test_typed_numbers_are_read_by_the_service_and_answers_show_their_digits(page, server):
    height = np.linspace(1000.5, 5000.5, 200).round(1)
    table = pd.DataFrame({"height": height, "pressure": 1013.25 + height / 2e4 + np.sin(height) / 50})
    text = table.to_csv(index=False, sep=";", decimal=",").encode()
    fit_csv(server.client, "page-pressure", text, target="pressure", **QUICK)
    visit(page, server, "page-pressure")
    part = card(page, "Try it")

    def expect_answer(height, interval):
        answer = predict(server, "page-pressure", {"height": height}, interval=interval)
        value, lower, upper = (f"{answer[name][0]:,.3f}" for name in ("predictions", "lower", "upper"))
        expect(page.locator(".verdict")).to_have_text(f"{value}predicted pressure")
        expect(part).to_contain_text(f"{interval:.0%} of such rows fall between {lower} and {upper}.")

    enter(page, {"height": "4.500"})
    expect_answer(4500, 0.9)
    enter(page, {"Decimal mark": "point", "Interval": "50%"})
    expect_answer(4.5, 0.5)
    assert len(plotted(page, "Residuals")[0]) == 50

    expect(part.get_by_label("Also missing")).to_be_hidden()
    enter(page, {"height": "high"})
    expect(part.get_by_role("alert")).to_contain_text(re.compile("'high' is not a number.* Also missing"))
    expect(page.locator(".verdict")).to_have_count(0)
    enter(page, {"Also missing": "high"})
    expect_answer(None, 0.5)


def test_an_old_answer_never_passes_for_the_new_one(page, server, churn):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    visit(page, server, "page-churn")
    enter(page, CUSTOMER)
    settle(page)
    held = []
    page.route("**/predict?*", lambda route: held.append(route))
    enter(page, {"logins": 30})
    button(page, "Copy").dispatch_event("click")
    assert '"logins": "30"' in page.evaluate("navigator.clipboard.readText()")
    expect(card(page, "Try it").get_by_text("Waiting for the service")).to_be_visible()
    expect(page.locator(".verdict")).to_be_hidden()
    expect(page.locator(".push")).to_have_count(0)

    while not held:
        page.wait_for_timeout(50)
    held[0].abort()
    expect(card(page, "Try it").get_by_role("alert")).to_contain_text("The service does not answer")
    page.unroute_all()
    button(page, "Try again").click()
    expect_chance_of_yes(page, server, "page-churn", CUSTOMER | {"logins": 30})


@pytest.mark.parametrize(
    ("options", "verdict", "answer"),
    [
        ({"loss": "quantile", "quantile": 0.8}, "80% of such rows stay under", "80% quantile of claims"),
        ({"loss": "poisson", "exposure": "years"}, "given each row's years", "logarithm of the prediction"),
        ({"task": "ranking", "group": "query"}, "Whole groups of query", "higher scores come first"),
    ],
)
def test_each_task_is_spoken_of_in_its_own_terms(page, server, options, verdict, answer):
    n = np.arange(200)
    table = pd.DataFrame({"age": n * 7 % 50, "years": n % 3 + 1, "query": n // 10})
    table["claims"] = table.age // 15 * table.years
    model = f"page-{options.get('loss', 'ranking')}"
    fit_csv(server.client, model, table, target="claims", **{"task": "regression"} | QUICK | options)
    visit(page, server, model)
    expect(card(page, "Verdict")).to_contain_text(verdict)
    expect(card(page, "Try it")).to_contain_text(answer)
    settle(page)
    expect(page.get_by_role("alert")).to_have_count(0)
    expect(page.locator("main")).not_to_contain_text(re.compile("NaN|undefined|null"))


def test_an_imported_model_is_unmeasured_until_a_file_measures_it(page, server):
    X, y = FRESH[["logins", "support_calls"]], (FRESH.churn == "yes") * 1
    booster = lightgbm.train(
        {"objective": "binary", "verbose": -1, "num_threads": 1}, lightgbm.Dataset(X, y), 3
    )
    path = "/models/import?format=lightgbm&id=page-imported"
    ok(server.client.post(path, content=booster.model_to_string()), 201)
    visit(page, server, "page-imported")
    expect(card(page, "Verdict")).to_contain_text("No held-out figures")
    expect(card(page, "Drift")).to_contain_text("no summary of its training data")
    enter(page, {"logins": 3, "support_calls": 4})
    expect(page.locator(".verdict")).to_have_text(f"{booster.predict([[3, 4]])[0]:.1%}probability of 1")

    part = card(page, "Score a file")
    choose(part, "labelled.csv", as_csv(X.assign(left=y)))
    button(part, "Measure").click()
    expect(part.get_by_role("alert")).to_contain_text("in Target")
    part.get_by_label("Target").fill("left")
    button(part, "Measure").click()
    expect(cells(part, "Accuracy")).to_have_text([f"{((booster.predict(X) >= 0.5) == y).mean():.1%}"])


def test_a_file_is_answered_measured_and_checked_for_drift(page, server):
    fit_csv(server.client, "page-scored", OLD, target="churn", **QUICK)
    visit(page, server, "page-scored")
    part, drift = card(page, "Score a file"), card(page, "Drift")
    expect(drift).to_contain_text("no requests in that time")
    choose(part, "fresh.csv", as_csv(FRESH))
    part.get_by_label("Answers").select_option("Probabilities")
    part.get_by_label("Columns to copy").fill("plan, logins")
    with page.expect_download() as download:
        button(part, "Download the answers").click()
    assert download.value.suggested_filename == "fresh-page-scored-v1.csv"
    saved = pd.read_csv(download.value.path())
    assert list(saved) == ["plan", "logins", "no", "yes"]
    expected = predict(server, "page-scored", json.loads(FRESH.to_json(orient="records")), "predict_proba")
    assert saved[["no", "yes"]].to_numpy() == pytest.approx(np.array(expected["probabilities"]))

    part.get_by_label("Record as").fill("week 2")
    button(part, "Measure").click()
    expect(card(page, "History")).to_contain_text("v1 was measured as “week 2”")
    [score] = ok(server.client.get("/models/page-scored/scores"))["scores"]
    expect(cells(part, "Accuracy").first).to_have_text(f"{score['metrics']['accuracy']:.1%}")

    dearer = as_csv(FRESH.assign(monthly_fee=2 * FRESH.monthly_fee))
    ok(server.client.post("/models/page-scored/predict", content=dearer, headers=CSV))
    choose(drift, "fresh.csv", as_csv(FRESH))
    expect(drift).to_contain_text("No drift found in the file's 300 rows")
    until(lambda: ok(server.client.get("/models/page-scored/drift"))["n_rows"])
    button(drift, "Check requests").click()
    expect(drift).to_contain_text(
        re.compile(r"Drift in 1 of 6\sfeatures.* 300\srecent rows")
    )  # None of ours.
    expect(drift.locator(".entry").first).to_contain_text("monthly_feehigher")


def test_two_versions_are_compared_and_the_better_is_promoted(page, server):
    fit_csv(server.client, "page-pair", OLD, target="churn", **QUICK | {"n_estimators": 1})
    fit_csv(server.client, "page-pair", OLD, n_estimators=30, activate="false")
    visit(page, server, "page-pair")
    part = card(page, "Compare versions")
    choose(part, "fresh.csv", as_csv(FRESH))
    answer = ok(server.client.post("/models/page-pair/compare", content=as_csv(FRESH), headers=CSV))
    expect(part).to_contain_text("v2 is clearly better")
    expect(cells(part, "Log loss")).to_have_text([f"{each['value']:.3f}" for each in answer["results"]])
    button(part, "Serve v2").click()
    confirm(page, "Serve")
    expect(page.get_by_role("heading", level=1)).to_contain_text("v2 · serving")
    expect(card(page, "History").get_by_role("listitem").first).to_contain_text("v2 was chosen to serve")

    button(page, "Roll back to v1").click()
    fit_csv(server.client, "page-pair", OLD)
    confirm(page, "Roll back")
    expect(page.get_by_role("alert")).to_contain_text("Someone changed this model")
    assert ok(server.client.get("/models/page-pair"))["version"] == 3


def test_the_page_notices_what_others_do(page, server):
    def refit():
        ok(server.client.put("/models/page-shared", json=TINY))

    ok(server.client.put("/models/page-shared?activate=false", json=TINY), 201)
    page.goto(f"{server.url}/#/new")
    visit(page, server, "page-shared")
    title, code = page.get_by_role("heading", level=1), page.locator("pre")
    expect(page.get_by_text("No version serves yet")).to_be_visible()
    expect(code).to_contain_text("?version=1")
    button(page, "Serve v1").first.click()
    confirm(page, "Serve")
    expect(title).to_contain_text("v1 · serving")
    expect(code).not_to_contain_text("?version=")

    with page.expect_download() as download:
        button(page, "Download").click()
    assert download.value.path().read_bytes() == server.client.get("/models/page-shared/export").content

    enter(page, {"x0": "0.25"})
    refit()
    expect(title).to_contain_text("v1 · not serving")
    expect(page.get_by_text("Requests go to version 2")).to_be_visible()
    expect(code).to_contain_text(re.compile(r'\?version=1.*"x0": "0.25"', re.DOTALL))

    button(page, "Delete").click()
    expect(page.get_by_role("dialog")).to_contain_text("2 versions")
    refit()
    confirm(page, "Delete")
    expect(page.get_by_role("alert")).to_contain_text("nothing was done")
    button(page, "Delete").click()
    expect(page.get_by_role("dialog")).to_contain_text("3 versions")
    page.go_back()
    expect(title).to_have_text("Train a model")
    expect(page.get_by_role("dialog")).to_have_count(0)

    visit(page, server, "page-shared")
    server.client.delete("/models/page-shared").raise_for_status()
    come_back(page)
    expect(page.get_by_text("This model has been deleted")).to_be_visible()
    expect(card(page, "Try it")).to_be_hidden()
    ok(server.client.put("/models/page-shared", json=TINY), 201)
    come_back(page)
    button(page, "Show the model as it is now").click()
    expect(title).to_contain_text("v1 · serving")
    button(page, "Delete").click()
    confirm(page, "Delete")
    expect(page).to_have_url(re.compile("#/$"))
    assert server.client.get("/models/page-shared").status_code == 404


def test_many_classes_and_long_names_can_be_read_and_searched_on_a_phone(page, server):
    names = [f"transaction_amount_rolling_mean_by_merchant_over_{k}_days" for k in range(300)]
    table = pd.DataFrame(np.random.default_rng(0).integers(9, size=(200, 300)), columns=names)
    table["kind"] = [f"Household and garden / furniture / type {k % 50}" for k in range(200)]
    fit_csv(server.client, "page-wide", table, target="kind", **QUICK | {"n_estimators": 1, "max_depth": 1})
    page.set_viewport_size({"width": 390, "height": 700})
    visit(page, server, "page-wide")
    expect(card(page, "Verdict")).to_contain_text(re.compile("(No|Not clearly) better than guessing"))
    expect(card(page, "Confusion matrix").locator("tbody tr")).to_have_count(50)
    settle(page)
    expect_no_sideways_scroll(page)

    page.get_by_label("Search classes").fill("type 37")
    expect(card(page, "Probabilities").locator(".entry")).to_have_text([re.compile("type 37")])
    page.get_by_label("Search features").fill("over 299")
    name = card(page, "Features").locator(".entry bdi")
    expect(name).to_have_text([names[299]])
    assert name.evaluate("({ parentElement: box }) => box.scrollWidth <= box.clientWidth")

    fields = page.locator(".feature input")
    button(card(page, "Try it"), "Show more").press("Enter")
    expect(fields.nth(8)).to_be_focused()
    fields.last.fill("7")
    settle(page)
    expect(fields.last).to_be_in_viewport()
    expect(page.locator(".verdict")).to_be_in_viewport(ratio=1)
    expect(page.get_by_label("Search classes")).to_have_value("type 37")


def test_names_and_labels_stay_text_on_the_page_and_in_the_code_to_copy(page, server, tmp_path):
    names = ["<img src=x onerror=alert(1)>", "it's $(touch ran) `touch ran`", "__proto__", 'a,b "c" \\']
    values = ["'; touch ran; '", "${document.title}</script>"]
    labels = ["<b>yes</b>", "<i>no</i>", "&amp;"]
    rows = [[n % 3, values[n % 2], n % 5, n % 4, labels[n % 3 if n % 7 else 0]] for n in range(60)]
    table = pd.DataFrame(rows, columns=[*names, "<u>target</u>"])
    fit_csv(server.client, "page-marked", table, target="<u>target</u>", **QUICK)
    visit(page, server, "page-marked")
    code = page.locator("pre")

    for value in values:
        record = dict(zip(names, [1, value, 3, 2], strict=True))
        enter(page, record)
        answer = predict(server, "page-marked", record, "predict_proba")
        chance, label = max(zip(answer["probabilities"][0], answer["classes"], strict=True))
        expect(page.locator(".verdict")).to_have_text(f"{chance:.1%}probability of {label}")
        page.get_by_role("radio", name="fetch").check()
        assert "</script>" not in code.text_content()
        assert page.evaluate(f"async () => {{ {code.text_content()} return answer; }}") == answer
        page.get_by_role("radio", name="curl").check()
        run = subprocess.run(["sh", "-c", code.text_content()], cwd=tmp_path, capture_output=True)
        assert json.loads(run.stdout) == answer
    assert not list(tmp_path.iterdir())
    settle(page)
    expect(page.locator("main :is(img, b:not(.control), i, u, script)")).to_have_count(0)


def test_numbers_show_the_digits_that_differ(page, server):
    page.goto(server.url)
    script = """async () => {
      const { apart, metric, number, numberTo, percent } = await import("./console/format.js");
      const each = (values, format) => values.map((value) => apart(values, format)(value));
      return [
        each([0.47712, 0.47738]), each([0.5, 0.5]), each([0.91231, 0.91239], percent),
        [1013.25, 250123.4, -0.01234, 3e15 + 25].map(numberTo(0.02)), [250123.4].map(numberTo(3e4)),
        [metric("auc", 0.99996), metric("r2", -1e-9), percent(1e-9), number(2.5e-7)],
      ];
    }"""
    assert page.evaluate(script) == [
        ["0.4771", "0.4774"],
        ["0.500", "0.500"],
        ["91.23%", "91.24%"],
        ["1,013.250", "250,123.400", "−0.0123", "3.00000000000003e+15"],
        ["250,123"],
        ["0.99996", "0.000", "<0.1%", "2.50e−7"],
    ]
