from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support import ROWS, TINY, answer, labelled, ok, refused, version_numbers


@pytest.fixture
def client(server):
    return server.client


def test_a_model_is_fitted_described_listed_and_deleted(client):
    fitted = client.post("/models", json=TINY)
    description = ok(fitted, 201)
    location = fitted.headers["location"]
    assert location == f"/models/{description['id']}"
    assert (description["version"], description["classes"]) == (1, [0, 1])

    read = client.get(location)
    assert ok(read) == description
    assert read.headers["etag"] == fitted.headers["etag"]
    assert client.get(location, headers={"If-None-Match": read.headers["etag"]}).status_code == 304
    assert ok(client.get(f"{location}/schema")) == {key: description[key] for key in ("features", "classes")}
    assert ok(client.get("/models"))["models"][0]["id"] == description["id"]
    assert ok(client.post(f"{location}/predict", json={"X": [[0.9, 0.8], [0.1, 0.2]]})) == {
        "predictions": [1, 0],
        "version": 1,
        "warnings": [],
    }

    ok(client.delete(location), 204)
    refused(client.get(location), 404, "not_found")
    refused(client.post(f"{location}/predict", json={"X": ROWS}), 404)
    refused(client.delete(location), 404)


def test_pages_hold_every_model_once(client):
    for number in range(3):
        ok(client.put(f"/models/paged-{number}", json=TINY), 201)
    seen, offset = [], 0
    while offset is not None:
        page = ok(client.get("/models", params={"limit": 2, "offset": offset}))
        seen += [model["id"] for model in page["models"]]
        offset = page["next_offset"]
    assert seen[:3] == ["paged-2", "paged-1", "paged-0"]
    assert len(set(seen)) == len(seen) == page["total"]


def test_versions_are_pinned_staged_rolled_back_and_deleted(client):
    ok(client.put("/models/versioned", json=labelled("a")), 201)
    first = answer(client, "versioned")
    assert ok(client.put("/models/versioned", json=labelled("b")))["version"] == 2
    assert answer(client, "versioned", version=1) == first
    second = answer(client, "versioned")
    assert b"b-yes" in second

    staged = ok(client.put("/models/versioned?activate=false", json=labelled("c")))
    assert (staged["version"], staged["active"]) == (3, False)
    assert answer(client, "versioned") == second
    assert b"c-yes" in answer(client, "versioned", version=3)
    assert ok(client.get("/models/versioned?version=3")) == staged

    assert ok(client.post("/models/versioned/rollback", json={"version": 1}))["active"]
    assert answer(client, "versioned") == first
    refused(client.post("/models/versioned/rollback", json={"version": 9}), 404)
    assert "serving" in refused(client.delete("/models/versioned/versions/1"), 409)

    ok(client.delete("/models/versioned/versions/3"), 204)
    refused(client.post("/models/versioned/predict?version=3", json={"X": ROWS}), 404)
    assert ok(client.put("/models/versioned", json=TINY))["version"] == 4
    assert version_numbers(client, "versioned") == [1, 2, 4]


def test_a_new_model_that_is_only_staged_does_not_serve(client):
    ok(client.put("/models/unveiled?activate=false", json=TINY), 201)
    assert "staged" in refused(client.post("/models/unveiled/predict", json={"X": ROWS}), 409)
    pinned = answer(client, "unveiled", version=1)
    ok(client.post("/models/unveiled/rollback", json={"version": 1}))
    assert answer(client, "unveiled") == pinned


def test_a_pin_never_reaches_a_deleted_model_of_the_same_id(client):
    ok(client.put("/models/reborn", json=labelled("old")), 201)
    answer(client, "reborn", version=1)
    ok(client.delete("/models/reborn"), 204)
    ok(client.put("/models/reborn", json=labelled("new")), 201)
    assert b"new-yes" in answer(client, "reborn", version=1)


def test_a_refit_inherits_from_the_version_that_serves(client):
    ok(client.put("/models/heir", json=TINY | {"params": {"n_estimators": 3}}), 201)
    ok(client.put("/models/heir", json=TINY | {"params": {"n_estimators": 7}}))
    ok(client.post("/models/heir/rollback", json={"version": 1}))
    assert ok(client.put("/models/heir", json={"X": ROWS, "y": TINY["y"]}))["n_iterations"] == 3


def test_conditions_hold_and_an_etag_never_repeats(client):
    def put(**headers):
        return client.put("/models/guarded", json=TINY, headers=headers)

    refused(put(**{"If-Match": "*"}), 412)
    tags = [put(**{"If-None-Match": "*"}).headers["etag"]]
    refused(put(**{"If-None-Match": "*"}), 412, "precondition_failed")
    tags.append(put(**{"If-Match": tags[0]}).headers["etag"])
    refused(put(**{"If-Match": tags[0]}), 412)
    refused(client.delete("/models/guarded", headers={"If-Match": tags[0]}), 412)
    refused(client.post("/models/guarded/rollback", json={"version": 1}, headers={"If-Match": tags[0]}), 412)
    tags.append(client.post("/models/guarded/rollback", json={"version": 1}).headers["etag"])
    ok(client.delete("/models/guarded", headers={"If-Match": tags[-1]}), 204)
    tags.append(put().headers["etag"])
    assert len(set(tags)) == 4


def test_concurrent_refits_lose_nothing_and_share_no_number(client):
    with ThreadPoolExecutor(8) as threads:
        replies = list(threads.map(lambda n: client.put("/models/crowded", json=labelled(n)), range(16)))
    assert sorted(reply.status_code for reply in replies) == [200] * 15 + [201]
    assert sorted(reply.json()["version"] for reply in replies) == list(range(1, 17))
    for name, reply in enumerate(replies):
        assert f'"{name}-yes"'.encode() in answer(client, "crowded", version=reply.json()["version"])


def test_of_concurrent_refits_under_one_etag_only_one_wins(client):
    headers = {"If-Match": client.put("/models/contested", json=TINY).headers["etag"]}
    with ThreadPoolExecutor(6) as threads:
        replies = threads.map(lambda _: client.put("/models/contested", json=TINY, headers=headers), range(6))
    assert sorted(reply.status_code for reply in replies) == [200] + [412] * 5


def test_an_export_imports_to_the_same_answers(client):
    ok(client.put("/models/traveller", json=labelled("t")), 201)
    file = client.get("/models/traveller/export").content
    copy = ok(client.post("/models/import", content=file), 201)["id"]
    assert answer(client, copy) == answer(client, "traveller")
    assert ok(client.post("/models/import?id=traveller", content=file))["version"] == 2
    assert b"TreeEnsemble" in client.get("/models/traveller/export?format=onnx").content


def test_damaged_and_truncated_files_are_refused(client):
    ok(client.put("/models/source", json=TINY), 201)
    file = client.get("/models/source/export").content
    for place in range(0, len(file), len(file) // 12):
        flipped = file[:place] + bytes([file[place] ^ 1]) + file[place + 1 :]
        for broken in (file[:place], flipped):
            refused(client.post("/models/import?id=source", content=broken), 422, "invalid_model")
    for library in ("lightgbm", "xgboost"):
        refused(client.post(f"/models/import?format={library}", content=file), 422, "invalid_model")
    assert version_numbers(client, "source") == [1]


def test_a_misplaced_option_is_refused_before_it_does_harm(client):
    ok(client.put("/models/precious", json=TINY), 201)
    assert "'version'" in refused(client.delete("/models/precious?version=1"), 422)
    assert "'verison'" in refused(client.get("/models/precious?verison=1"), 422)
    assert "verison" in refused(client.post("/models/precious/predict?verison=1", json={"X": ROWS}), 422)
    assert "activat" in refused(client.put("/models/precious?activat=false", json=TINY), 422)
    assert "twice" in refused(client.get("/models/precious?version=1&version=2"), 422)
    assert version_numbers(client, "precious") == [1]


@pytest.mark.parametrize("name", ["a b", "-a", "é", "a" * 129, "%00"])
def test_an_unusable_id_is_explained(client, name):
    assert "letters" in refused(client.put(f"/models/{name}", json=TINY), 422)
    refused(client.get(f"/models/{name}"), 404)
