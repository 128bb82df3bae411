"""What the console's tests do and check on a page."""

import pandas as pd
from axe_playwright_python.sync_playwright import Axe

from benchmarks.serving import ROOT

CHURN = ROOT / "examples" / "churn.csv"
ENDLESS = {"n_estimators": 100_000, "learning_rate": 0.0001, "max_depth": 6}  # It runs until it is cancelled.


def button(page, name):
    return page.get_by_role("button", name=name)


def card(page, name):
    return page.get_by_role("region", name=name)


def choose(page, name, content):
    page.locator("input[type=file]").set_input_files({"name": name, "mimeType": "", "buffer": content})


def plotted(page, name):
    """The y values of each series that a card's chart holds."""
    series = "(canvas) => Chart.getChart(canvas).data.datasets.map(({ data }) => data.map(({ y }) => y))"
    return card(page, name).locator("canvas").evaluate(series)


def as_csv(table):
    return table.to_csv(index=False).encode() if isinstance(table, pd.DataFrame) else table


def fit_csv(client, model, table, **query):
    """Fit a data frame, or the bytes of a CSV file, without the browser."""
    headers = {"Content-Type": "text/csv"}
    response = client.put(f"/models/{model}", params=query, headers=headers, content=as_csv(table))
    assert response.is_success, response.text
    return response.json()


def start_fit(client, model, table, **query):
    """The same without waiting. Gives the job's id."""
    headers = {"Content-Type": "text/csv", "Prefer": "respond-async"}
    response = client.put(f"/models/{model}", params=query, headers=headers, content=as_csv(table))
    return response.raise_for_status().json()["id"]


def expect_accessible(page):
    """axe finds nothing serious on the page as it stands, in either colour scheme."""
    for scheme, rules in (("dark", {"runOnly": ["color-contrast"]}), ("light", {})):
        page.emulate_media(color_scheme=scheme)
        found = Axe().run(page, options={"resultTypes": ["violations"]} | rules)
        impacts = {violation["impact"] for violation in found.response["violations"]}
        assert impacts.isdisjoint({"serious", "critical"}), found.generate_report()


def expect_no_sideways_scroll(page):
    assert page.evaluate("document.documentElement.scrollWidth") == page.viewport_size["width"]
