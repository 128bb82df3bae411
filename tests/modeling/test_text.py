"""Text columns: what is learnt from them, and what is never kept."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge

from boostd.core.dataset import Dataset
from boostd.core.features import text_ridge
from boostd.core.features.terms import documents_of
from boostd.errors import CannotExport
from boostd.interop.formats import export_model
from boostd.modeling.answers import explain, predict, predict_proba, score, staged_predict_proba
from boostd.modeling.native import dump_model, load_model
from boostd.modeling.training import evaluate_model, fit_model
from tests.interop.asking import assert_onnx_agrees
from tests.tables.helpers import as_json

FILLER = [
    f"{a}{b}{c}" for a in "bdfklmnprstv" for b in ("a", "e", "io", "u") for c in ("ck", "mp", "rn", "st")
]
HANZI = [chr(0x4E00 + 7 * k) for k in range(200)]
THAI = [chr(code) for code in range(0x0E01, 0x0E2E)]
QUICK = {"preset": "leafwise", "n_estimators": 40}


def reviews(n, seed=0, words=FILLER, endings=("awful", "superb"), space=" "):
    """Random words, of which only the last says anything."""
    random = np.random.default_rng(seed)
    y = random.integers(0, len(endings), n)
    texts = [space.join([*random.choice(words, random.integers(8, 30)), endings[k]]) for k in y]
    return {"review": texts, "noise": random.normal(size=n).tolist()}, y.tolist()


def fit(X, y, params=QUICK, **options):
    return fit_model(as_json(X=X, y=y, params=params, **options))


def types(model):
    return [feature["type"] for feature in model.describe()["features"]]


@pytest.mark.parametrize("preset", ["auto", "classic", "leafwise", "depthwise", "symmetric"])
def test_the_last_word_of_a_review_is_found_in_every_preset(preset):
    model = fit(*reviews(300), {"preset": preset, "n_estimators": 40})
    X, y = reviews(200, 1)
    assert types(model) == ["text", "numeric"]
    answer = score(model, as_json(X=X, y=y))
    assert answer["metrics"]["auc"] > 0.99
    assert answer["warnings"] == []


@pytest.mark.parametrize(
    "script",
    [
        {"words": HANZI, "endings": ("很差", "很好"), "space": ""},
        {"words": THAI, "endings": ("แย่มาก", "ดีมาก"), "space": ""},
        {"endings": ("ख़राब", "बढ़िया")},
        {"endings": ("😡", "😍")},
        {"endings": ("bad", "fair", "good", "great")},
    ],
)
def test_other_scripts_and_more_classes(script):
    model = fit(*reviews(400, **script))
    X, y = reviews(200, 1, **script)
    assert score(model, as_json(X=X, y=y))["metrics"]["accuracy"] > 0.97


def test_dirty_job_titles_carry_over_to_new_spellings():
    random = np.random.default_rng(0)
    ranks, trades = {"Junior": 0, "Senior": 20, "Chief": 50}, {"Engineer": 60, "Cleaner": 25, "Nurse": 45}
    rows = [(random.choice([*ranks]), random.choice([*trades]), random.choice(FILLER)) for _ in range(600)]
    pay = [ranks[rank] + trades[trade] + random.normal() for rank, trade, _ in rows]
    model = fit({"title": [f"{rank} {trade}, {unit}" for rank, trade, unit in rows]}, pay, {})
    asked = ["CHIEF ENGINEER", "engineer (senior)", "Junior  Cleaner - night", "Senior Nurse, ward 9"]
    assert types(model) == ["text"]
    assert predict(model, as_json(X={"title": asked}))["predictions"] == pytest.approx(
        [110, 80, 25, 65], abs=12
    )


def test_texts_that_are_noise_show_no_skill_and_are_named():
    X, _ = reviews(400)
    y = np.random.default_rng(5).integers(0, 2, 400).tolist()
    model = fit(X, y, {})
    assert model.report["validation"]["auc"] < 0.58
    assert any("'review'" in warning for warning in model.report["warnings"])
    assert model.ensemble.derived == ()


def test_the_held_out_figure_is_what_new_texts_get():
    def noisy(n, seed):
        X, y = reviews(n, seed)
        return X, (np.array(y) ^ (np.random.default_rng(seed + 9).random(n) < 0.25)).tolist()

    model, (X, y) = fit(*noisy(1500, 0), {}), noisy(3000, 1)
    real = score(model, as_json(X=X, y=y))["metrics"]["log_loss"]
    assert model.report["validation"]["log_loss"] == pytest.approx(real, abs=0.03)
    assert real < 0.6


def test_a_text_model_explains_stages_saves_and_evaluates():
    X, y = reviews(300)
    model, rows = fit(X, y, {"n_estimators": 20, "preset": "auto"}), as_json(X=reviews(70, 1)[0])
    probabilities = predict_proba(model, rows)["probabilities"]
    assert np.array_equal(predict_proba(load_model(dump_model(model)), rows)["probabilities"], probabilities)
    assert np.array_equal(staged_predict_proba(model, rows)["stages"][-1], probabilities)
    alone = predict_proba(model, as_json(X={name: cells[:1] for name, cells in reviews(70, 1)[0].items()}))
    assert np.array_equal(alone["probabilities"], probabilities[:1])
    reasons = explain(model, rows)
    assert reasons["features"] == ["review", "noise"]
    assert reasons["base_value"] + reasons["contributions"].sum(axis=1) == pytest.approx(reasons["raw"])
    assert model.describe()["feature_importances"][0] > 0.9
    results = evaluate_model(as_json(X=X, y=y, params=QUICK, folds=3))["results"]
    assert {each["name"] for each in results if each["metrics"]["auc"] > 0.95} == {
        "boosting",
        "forest",
        "linear",
    }


def test_a_validation_set_and_missing_texts():
    X, y = reviews(300)
    X["review"][::10] = [None] * 30
    model = fit(X, y, validation=dict(zip("Xy", reviews(100, 1), strict=True)))
    assert model.report["validation"]["auc"] > 0.99
    blank = predict_proba(model, as_json(X={"review": [None, "", "  ", 7], "noise": [0] * 4}))[
        "probabilities"
    ]
    assert blank[0].tolist() == blank[1].tolist() == blank[2].tolist()


def test_onnx_is_refused_only_where_words_are_used():
    X, y = reviews(300)
    with pytest.raises(CannotExport, match="'review'"):
        export_model(fit(X, y), "onnx")
    X = {"email": [f"user{k}@example.org" for k in range(300)], "noise": X["noise"]}
    assert_onnx_agrees(fit(X, [value > 0 for value in X["noise"]]), pd.DataFrame(X))


def test_addresses_are_named_in_a_warning_and_never_stored():
    random = np.random.default_rng(0)
    emails = [f"{a}.{b}{k}@example.org" for k, (a, b) in enumerate(random.choice(FILLER, (400, 2)))]
    emails[1] = emails[0]
    x = random.normal(size=400)
    model = fit({"email": emails, "x": x.tolist()}, (x > 0).tolist())
    assert any("'email'" in warning and "`drop`" in warning for warning in model.report["warnings"])
    for file in (dump_model(model), export_model(model, "onnx"), repr(model.describe()).encode()):
        assert b"example.org" not in file


def test_huge_cells_make_a_small_model():
    X, y = reviews(60)
    X["review"] = [" ".join(FILLER * 100) + text for text in X["review"]]
    model = fit(X, y)
    assert len(dump_model(model)) < 200_000
    assert score(model, as_json(X=X, y=y))["metrics"]["auc"] > 0.99


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        ([f"{word} county" for word in FILLER[:60]] * 10, {}, "categorical"),
        (["I agree with all of this", "I do not agree with any of this"] * 300, {}, "categorical"),
        (["red shoe", "blue hat"] * 300, {"text": ["c"]}, "text"),
        (reviews(600)[0]["review"], {"categorical": ["c"]}, "categorical"),
    ],
)
def test_labels_that_repeat_stay_categories_unless_told(cells, options, expected):
    assert types(fit({"c": cells}, [0, 1] * 300, **options)) == [expected]


def test_each_row_s_score_is_that_of_ridge_on_the_other_parts(monkeypatch):
    monkeypatch.setattr(text_ridge, "_PASSES", 60)
    X, y = reviews(140)
    weight, rows = np.random.default_rng(0).uniform(0.5, 2, 140), np.arange(140)
    data = Dataset(
        np.zeros((140, 1)), np.array(y, float), 2, weight, texts={0: documents_of(X["review"], rows)}
    )
    parts, vocabulary = text_ridge.parts_of(data, rows, 0), data.vocabularies[0]
    found = text_ridge.learn(data, rows, 140, 0)[0].features[:, 0]

    matrix = np.zeros((140, len(vocabulary.keys)))
    matrix[np.repeat(rows, np.diff(vocabulary.starts)), vocabulary.terms] = vocabulary.idf[vocabulary.terms]
    matrix /= np.linalg.norm(matrix, axis=1, keepdims=True)
    centred = y - np.average(y, weights=weight)
    for part in range(text_ridge.N_PARTS):
        seen = parts != part
        ridge = Ridge(text_ridge._PENALTY, fit_intercept=False).fit(matrix[seen], centred[seen], weight[seen])
        np.testing.assert_allclose(found[~seen], ridge.predict(matrix[~seen]), atol=1e-6)
