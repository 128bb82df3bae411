"""The examples at /docs, run in Swagger UI as it fills them in."""

from playwright.sync_api import expect

from tests.support import TINY, ok


def execute(operation):
    """The status of the answer. Clicks are sent as events: waiting for this page to stand still is slow."""
    heading = operation.locator(".opblock-summary-control")
    heading.dispatch_event("click")
    # The button is drawn before the responses and the examples are, and a click that soon does nothing.
    operation.locator(".responses-table").wait_for(state="attached")
    operation.evaluate("() => new Promise((idle) => requestIdleCallback(idle, { timeout: 5000 }))")
    operation.locator("button.execute").dispatch_event("click")
    outcome = operation.locator(".live-responses-table .response .response-col_status, .validation-errors")
    text = outcome.text_content()
    heading.dispatch_event("click")  # The page slows with each one that is open.
    return text


def test_the_examples_that_fit_and_follow_jobs_run_in_order(server, page):
    """The page fills in more of these than the document says. tests/api/test_openapi.py runs the rest."""
    page.goto(f"{server.url}/docs")
    operations = page.locator(".opblock[id^=operations-Fitting-], .opblock[id^=operations-Jobs-]")
    expect(operations).to_have_count(9)
    statuses = {each.get_attribute("id"): execute(each) for each in operations.all()}
    assert {name: status for name, status in statuses.items() if status not in ("200", "201")} == {}


def test_the_example_refit_keeps_the_tuning(server, page):
    tuning = {"preset": "depthwise", "n_estimators": 7, "learning_rate": 0.3, "random_state": 5}
    server.client.delete("/models/demo")
    first = ok(server.client.put("/models/demo", json=TINY | {"params": tuning}), 201)
    page.goto(f"{server.url}/docs")
    assert execute(page.locator("#operations-Fitting-fit_or_refit")) == "200"
    second = ok(server.client.get("/models/demo"))
    assert (second["version"], second["params"]) == (2, first["params"])
