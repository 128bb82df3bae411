"""The list of models and of fits, in a browser, against a real service."""

from playwright.sync_api import expect

from tests.console.steps import (
    CHURN,
    ENDLESS,
    button,
    expect_accessible,
    expect_no_sideways_scroll,
    fit_csv,
    plotted,
    start_fit,
)
from tests.support import TINY, ok


def test_the_list_is_searched_and_paged_and_back_keeps_the_place(page, server):
    client, names = server.client, [f"shop-{number}" for number in range(53)]
    ok(client.put(f"/models/{names[0]}", json=TINY), 201)
    file = client.get(f"/models/{names[0]}/export").content
    for name in names[1:]:
        ok(client.post("/models/import", params={"id": name}, content=file), 201)
    links = page.locator(".list tbody a")

    page.goto(server.url)
    page.get_by_label("Search models").fill("SHOP-")
    expect(page.get_by_text("53 models found")).to_be_visible()
    expect(links).to_have_count(50)
    ok(client.post("/models/import?id=shop-late", content=file), 201)  # It moves every row's offset.
    button(page, "Show more").click()
    expect(links).to_have_text(names[::-1])

    client.delete("/models/shop-late").raise_for_status()
    links.last.scroll_into_view_if_needed()
    place = links.last.bounding_box()
    links.last.click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("v1 · serving")
    page.go_back()
    expect(links).to_have_text(names[::-1])
    expect(links.last).to_be_focused()
    assert links.last.bounding_box() == place
    expect(page.get_by_label("Search models")).to_have_value("SHOP-")


def test_staged_models_and_failed_fits_are_marked(page, server):
    name = "a-staged-model-with-a-long-name" * 4
    ok(server.client.put(f"/models/{name}?activate=false", json=TINY), 201)
    for model in ("deleted", "repaired", "broken"):
        assert server.client.put(f"/models/{model}", json={"X": {"<b>a</b>": [1, 2]}, "target": "b"}).is_error
    for model in ("deleted", "repaired"):
        fit_csv(server.client, model, b"a,b\n1,2\n3,5\n", target="b", n_estimators=1)
    server.client.delete("/models/deleted").raise_for_status()

    page.goto(server.url)
    expect(page.get_by_role("row", name=name)).to_contain_text("staged, not serving")
    expect(page.get_by_role("columnheader", name="Trained")).to_be_in_viewport(ratio=1)
    failures = page.locator(".failure")
    expect(failures.first).to_contain_text("broken could not be trained")
    expect(failures.first).to_contain_text("no column 'b', which Target names. Its columns are '<b>a</b>'.")
    for model in ("deleted", "repaired"):
        expect(failures.filter(has_text=f"{model} could not")).to_have_count(0)
    page.set_viewport_size({"width": 360, "height": 700})
    expect_no_sideways_scroll(page)
    expect_accessible(page)

    button(page, "Dismiss the failure of broken").click()
    page.reload()
    expect(page.get_by_role("row", name=name)).to_be_visible()
    expect(failures.filter(has_text="broken")).to_have_count(0)


def test_a_fit_under_way_can_be_watched_and_cancelled(page, server):
    start_fit(server.client, "watched", CHURN.read_bytes(), target="churn", **ENDLESS)
    page.goto(server.url)
    page.locator(".notice", has_text="watched is").get_by_role("link", name="Watch").click()
    rounds = page.locator(".figures dd").first
    expect(rounds).to_contain_text("of at most 100,000")
    earlier = plotted(page, "Progress")[0]
    expect(rounds).not_to_have_text(rounds.text_content())
    expect(rounds).not_to_have_text(rounds.text_content())
    assert plotted(page, "Progress")[0][-1] < earlier[-1]

    button(page, "Cancel").click()
    expect(page.get_by_text("Cancelled. Nothing was stored.")).to_be_visible()
    assert server.client.get("/models/watched").status_code == 404
