"""The examples at /docs, run in Swagger UI as it fills them in."""

from playwright.sync_api import expect

from tests.support import TINY, ok


def execute(operation):
    """The status of the answer. Clicks are sent as events: waiting for this page to stand still is slow."""
    heading = operation.locator(".opblock-summary-control")
    heading.dispatch_event("click")
    operation.locator("button.execute").dispatch_event("click")
    outcome = operation.locator(".live-responses-table .response .response-col_status, .validation-errors")
    text = outcome.text_content()
    heading.dispatch_event("click")  # The page slows with each one that is open.
    return text


def test_every_example_runs_from_top_to_bottom(server, page):
    page.goto(f"{server.url}/docs")
    operations = page.locator(".opblock")
    paths = ok(server.client.get("/openapi.json"))["paths"]
    expect(operations).to_have_count(sum(map(len, paths.values())))
    statuses = {each.get_attribute("id"): execute(each) for each in operations.all()}
    assert {name: status for name, status in statuses.items() if status not in ("200", "201", "204")} == {}


def test_the_example_refit_keeps_the_tuning(server, page):
    tuning = {"preset": "depthwise", "n_estimators": 7, "learning_rate": 0.3, "random_state": 5}
    first = ok(server.client.put("/models/demo", json=TINY | {"params": tuning}), 201)
    page.goto(f"{server.url}/docs")
    assert execute(page.locator("#operations-Fitting-fit_or_refit")) == "200"
    second = ok(server.client.get("/models/demo"))
    assert (second["version"], second["params"]) == (2, first["params"])
