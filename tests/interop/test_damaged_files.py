"""Whatever is done to a file, it is either refused or gives a model that works."""

import json
import re

import lightgbm
import numpy as np
import pytest
import xgboost
from hypothesis import given, settings
from hypothesis import strategies as st

from boostd.core.inputs import Inputs
from boostd.errors import InvalidModel
from boostd.interop.foreign import MAX_DEPTH
from boostd.interop.formats import export_model, import_model

NUMBERS = [-(2**63), -2, -1, 0, 1, 2, 3, 31, 2**24, 2**31, 2**32, 2**63 - 1, 10**30, 0.5, 1e38, 1e308]
TOKENS = [*map(str, NUMBERS), "", "nan", "inf", "-inf", "x", "\n", "1 1", "[", "\\ud800", "\0", "9" * 5000]
VALUES = [*NUMBERS, *TOKENS, None, True, float("nan"), float("inf"), "\ud800", [], {}, [[]], [1], {"a": 1}]
SEEDED = settings(max_examples=700, derandomize=True, deadline=None, database=None)


@pytest.fixture(scope="module")
def files(frame, targets):
    y = targets["classes"]
    params = {"objective": "multiclass", "num_class": 3, "num_leaves": 5, "min_data_per_group": 5}
    text = lightgbm.train(params | {"verbose": -1, "num_threads": 1}, lightgbm.Dataset(frame, y), 2)
    params = {"objective": "multi:softprob", "num_class": 3, "max_depth": 2, "booster": "dart", "nthread": 1}
    tree = xgboost.train(params, xgboost.DMatrix(frame, y, enable_categorical=True), 2)
    tree.set_attr(best_iteration="1")
    # Of the parameters, only those that are read are left as something to damage.
    brief = re.sub(r"\n\[(?!categorical_feature|alpha).*", "", text.model_to_string())
    return {"lightgbm": brief.encode(), "xgboost": bytes(tree.save_raw("json"))}


def refused_or_sound(data, library):
    try:
        model = import_model(data, library)
    except InvalidModel as error:
        detail = error.detail
    else:
        X = np.random.default_rng(0).choice([np.nan, -1, 0, 1, 2, 35], (20, model.ensemble.n_columns))
        raw, (base, parts) = model.raw(Inputs(X)), model.explain(Inputs(X))
        scale = np.abs(model.ensemble.nodes["value"][model.ensemble.nodes["feature"] < 0]).max()
        np.testing.assert_allclose(base + parts.sum(2), raw, atol=1e-9 * scale)
        assert import_model(export_model(model, "native"), "native").describe() == model.describe()
        assert export_model(model, "onnx")
        return
    assert len(detail.encode()) < 500


def places(value):
    """Every slot in a JSON document, as its container and its key."""
    keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    for key in keys:
        yield value, key
        yield from places(value[key])


@pytest.mark.parametrize("library", ["lightgbm", "xgboost"])
def test_the_files_import_before_they_are_damaged(files, library):
    """Otherwise every file below would be refused, and pass."""
    assert import_model(files[library], library).ensemble.n_rounds == 2


@SEEDED
@given(st.sampled_from(["lightgbm", "xgboost"]), st.randoms(use_true_random=True))
def test_changed_words(files, library, random):
    words = re.split(r"([ =:,\n\[\]\"]+)", files[library].decode())
    for _ in range(random.choice([1, 1, 2, 5])):
        words[random.randrange(len(words))] = random.choice(TOKENS)
    refused_or_sound("".join(words).encode(), library)


@SEEDED
@given(st.randoms(use_true_random=True))
def test_changed_json_values(files, random):
    document = json.loads(files["xgboost"])
    container, key = random.choice(list(places(document)))
    if random.random() < 0.2:
        del container[key]
    else:
        container[key] = random.choice(VALUES)
    refused_or_sound(json.dumps(document).encode(), "xgboost")


@SEEDED
@given(st.sampled_from(["lightgbm", "xgboost"]), st.randoms(use_true_random=True), st.binary(max_size=4))
def test_spliced_bytes(files, library, random, patch):
    data = files[library]
    start = random.randrange(len(data))
    refused_or_sound(data[:start] + patch + data[start + random.choice([0, 1, 50, len(data)]) :], library)


@pytest.mark.parametrize(
    ("library", "old", "new", "cause"),
    [
        ("lightgbm", rb"left_child=\S+", b"left_child=0", "do not form trees"),
        ("lightgbm", rb"num_leaves=\d+", b"num_leaves=2000000000", "wrong length"),
        ("lightgbm", rb"split_feature=\d+", b"split_feature=5", "names no feature"),
        ("lightgbm", rb"leaf_value=\S+", b"leaf_value=nan", "not a number"),
        ("lightgbm", rb"leaf_value=\S+", b"leaf_value=1e308", "too large"),
        ("lightgbm", rb"num_tree_per_iteration=3", b"num_tree_per_iteration=2000000000", "classes"),
        ("lightgbm", rb"\n", b"", "--data-binary"),
        ("xgboost", rb'"left_children":\[1', b'"left_children":[0', "do not form trees"),
        ("xgboost", rb'"num_feature":"5"', b'"num_feature":"2000000000"', "features"),
        ("xgboost", rb'"categories":\[\d+', b'"categories":[2000000000', "category"),
        ("xgboost", rb'"best_iteration":"1"', b'"best_iteration":"2"', "best iteration"),
        ("xgboost", rb'"version":', b'"version":' + b"[" * 100_000, "malformed"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_absurd_files_name_their_fault(files, library, old, new, cause):
    with pytest.raises(InvalidModel, match=cause):
        import_model(re.sub(old, new, files[library]), library)


def test_the_other_librarys_file_is_refused(files):
    for library, other in (("lightgbm", "xgboost"), ("xgboost", "lightgbm")):
        for data in (files[other], b"", b"\x80\x04\x95pickle"):
            with pytest.raises(InvalidModel, match="This is not a"):
                import_model(data, library)


def test_depth_is_limited():
    def chain(depth):
        fields = {"num_leaves": [depth + 1], "left_child": range(-1, -depth - 1, -1)}
        fields |= {"right_child": [*range(1, depth), -depth - 1], "threshold": range(depth)}
        fields |= dict.fromkeys(
            ("split_feature", "split_gain", "decision_type", "internal_count"), [0] * depth
        )
        fields |= dict.fromkeys(("leaf_value", "leaf_count"), range(depth + 1))
        tree = "\n".join(f"{key}={' '.join(map(str, values))}" for key, values in fields.items())
        head = "tree\nversion=v4\nnum_tree_per_iteration=1\nmax_feature_idx=0\n"
        head += "feature_names=x\nfeature_infos=[0:1]"
        return f"{head}\nTree=0\n{tree}\nend of trees\n\npandas_categorical:null\n".encode()

    assert import_model(chain(MAX_DEPTH), "lightgbm").predictor.raw(np.array([[1e9]])) == MAX_DEPTH
    with pytest.raises(InvalidModel, match="levels deep"):
        import_model(chain(MAX_DEPTH + 1), "lightgbm")
