import lightgbm
import numpy as np
import pytest
import xgboost

from tests.interop.asking import assert_close, cells, run_onnx
from tests.support import ok, refused


@pytest.mark.parametrize("library", ["lightgbm", "xgboost"])
def test_an_imported_model_answers_on_every_route(server, frame, targets, library, tmp_path):
    y, client = targets["binary"], server.client
    if library == "lightgbm":
        classifier = lightgbm.LGBMClassifier(n_estimators=10, n_jobs=1, verbose=-1).fit(frame, y)
        classifier.booster_.save_model(path := tmp_path / "model.txt")
    else:
        classifier = xgboost.XGBClassifier(n_estimators=10, n_jobs=1, enable_categorical=True).fit(frame, y)
        classifier.save_model(path := tmp_path / "model.json")
    expected, body = classifier.predict_proba(frame), {"X": cells(frame.astype(object).replace(np.nan, None))}

    described = ok(client.post("/models/import", params={"format": library}, content=path.read_bytes()), 201)
    url = f"/models/{described['id']}"
    assert (described["classes"], described["n_iterations"]) == ([0, 1], 10)
    assert ok(client.post(f"{url}/predict", json=body))["predictions"] == classifier.predict(frame).tolist()
    as_csv = {"content": frame.to_csv(), "headers": {"Content-Type": "text/csv"}}
    assert_close(ok(client.post(f"{url}/predict_proba", **as_csv))["probabilities"], expected)
    assert_close(ok(client.post(f"{url}/staged_predict_proba", json=body))["stages"][-1], expected)
    scored = ok(client.post(f"{url}/score", json=body | {"y": y.tolist()}))
    assert scored["metrics"]["accuracy"] == pytest.approx(classifier.score(frame, y))

    explained = ok(client.post(f"{url}/explain", json=body))
    log_odds = explained["base_value"] + np.sum(explained["contributions"], axis=1)
    assert_close(1 / (1 + np.exp(-log_odds)), expected[:, 1])

    file = client.get(f"{url}/export", params={"format": "onnx"}).content
    assert_close(run_onnx(file, frame.set_axis(explained["features"], axis=1))["predict_proba"], expected)

    half = path.read_bytes()[: path.stat().st_size // 2]
    refused(client.post("/models/import", params={"format": library}, content=half), 422, "invalid_model")
