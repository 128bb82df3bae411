"""The console as a whole, in a browser, against a real service: the first visit, keys and addresses."""

import pytest
from playwright.sync_api import expect

from tests.console.steps import CHURN, button, card, expect_accessible, expect_no_sideways_scroll, fit_csv


def test_the_keyboard_alone_gives_the_key_and_trains_the_sample_offline(page, start_server):
    server, urls = start_server(BOOSTD_API_KEY="open-sesame", BOOSTD_PREDICT_KEY="lesser"), []
    page.on("request", lambda request: urls.append(request.url))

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
    expect(page.get_by_role("alert")).to_have_text("The key is not valid.")
    type_key("lesser")
    expect(page.get_by_role("alert")).to_contain_text("The predict key may only predict")
    page.keyboard.press("Escape")
    tab_to(button(page, "Try again"))
    type_key("open-sesame")
    expect(button(page, "Try the sample")).to_be_visible()
    expect_accessible(page)
    tab_to(button(page, "Try the sample"))
    tab_to(button(page, "Train to predict churn"))
    expect(card(page, "Try it")).to_contain_text("probability of")
    expect(page.locator("pre")).to_contain_text("Bearer $BOOSTD_API_KEY")
    assert "open-sesame" not in page.content()
    assert server.client.get("/models/churn").json()["params"]["preset"] == "auto"

    page.get_by_role("link", name="Models", exact=True).click()
    tab_to(button(page, "Forget key"))
    expect(page.get_by_label("API key")).to_be_visible()
    assert all(url.startswith(server.url) for url in urls)


def test_a_late_refusal_does_not_ask_again_for_a_key_that_was_declined(page, start_server):
    server, held = start_server(BOOSTD_API_KEY="open-sesame"), []
    page.route("**/models?*", lambda route: held.append(route), times=1)
    with page.expect_request("**/models?*"):
        page.goto(server.url)
    expect(page.get_by_label("API key")).to_be_focused()
    page.keyboard.press("Escape")
    expect(button(page, "Enter the key")).to_be_visible()
    with page.expect_event("requestfinished", lambda request: "/models?" in request.url):
        held[0].continue_()
    page.wait_for_timeout(300)  # Nothing is to happen, so there is nothing else to wait for.
    assert page.locator("dialog").count() == 0
    button(page, "Enter the key").click()
    expect(page.get_by_label("API key")).to_be_focused()


def test_a_table_can_be_dropped_in(page, server):
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(f"{server.url}/#/new")
    carrying = """(text) => {
        const data = new DataTransfer();
        data.items.add(new File([text], "Our Customers.csv"));
        return data;
    }"""
    page.locator(".dropzone").dispatch_event(
        "drop", {"dataTransfer": page.evaluate_handle(carrying, CHURN.read_text())}
    )
    expect(card(page, "Columns")).to_contain_text("900 rows and 7 columns")
    expect(page.get_by_label("Name", exact=True)).to_have_value("our-customers")
    expect_no_sideways_scroll(page)


def test_an_address_without_a_page_says_so_in_the_consoles_words(page, server):
    for address, text in (
        ("new/absent", "There is no model 'absent'."),
        ("nowhere", "The console has no page at this address."),
    ):
        page.goto(f"{server.url}/#/{address}")
        expect(page.get_by_role("alert").locator("p")).to_have_text(text)


def test_the_fit_of_a_deleted_model_says_that_the_model_is_gone(page, server):
    fit_csv(server.client, "gone", CHURN.read_bytes(), target="churn", n_estimators=2)
    (job,) = server.client.get("/jobs", params={"model": "gone"}).json()["jobs"]
    server.client.delete("/models/gone").raise_for_status()
    page.goto(f"{server.url}/#/jobs/{job['id']}")
    expect(page.get_by_role("alert").locator("p")).to_have_text("There is no model 'gone'.")
