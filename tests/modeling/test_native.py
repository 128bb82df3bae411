import hashlib
import json
import struct
from pathlib import Path

import numpy as np
import orjson
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from boostd.errors import BoostdError, InvalidModel
from boostd.modeling import answers, packing
from boostd.modeling.answers import explain, predict, predict_proba
from boostd.modeling.native import VERSION, dump_model, load_model
from boostd.modeling.training import fit_model
from tests.tables.helpers import as_json

SAMPLES = Path(__file__).parent / "samples"
FILES = [path.read_bytes() for path in sorted(SAMPLES.glob("*.boostd"))]
FILE = (SAMPLES / f"v{VERSION}.boostd").read_bytes()
ROWS = json.loads((SAMPLES / f"v{VERSION}.json").read_bytes())[0]["request"]["X"]
PROPERTY = settings(max_examples=300, derandomize=True, deadline=None)


def sealed(content):
    """With a right checksum, as someone who edits a file on purpose would leave it."""
    return content + hashlib.sha256(content).digest()


def with_header(change, file=FILE):
    size = struct.unpack_from("<I", file, 12)[0]
    header = json.loads(file[16 : 16 + size])
    change(header)
    text = json.dumps(header).encode()
    return sealed(file[:12] + struct.pack("<I", len(text)) + text + file[16 + size : -32])


def unpacked(file):
    start = 16 + struct.unpack_from("<I", file, 12)[0]
    return sealed(file[:start] + pa.input_stream(pa.py_buffer(file[start:-32]), "zstd").read())


def assert_refused_or_usable(file):
    try:
        model = load_model(file)
    except InvalidModel:
        return
    orjson.dumps(load_model(dump_model(model)).describe())
    try:
        for question in (predict, explain):
            orjson.dumps(question(model, as_json(X=ROWS)), option=orjson.OPT_SERIALIZE_NUMPY)
        predict(model, as_json(X=ROWS, interval=0.8))
    except BoostdError as error:
        assert error.status == 422  # noqa: PT017


def test_the_stored_file_of_format_1_still_answers():
    expected = json.loads((SAMPLES / "v1.json").read_bytes())
    answer = predict_proba(load_model((SAMPLES / "v1.boostd").read_bytes()), as_json(X=expected["X"]))
    assert list(answer["classes"]) == expected["classes"]
    np.testing.assert_allclose(answer["probabilities"], expected["probabilities"], rtol=1e-12)


@pytest.mark.parametrize(
    "name", [*(f"v{version}" for version in range(2, VERSION + 1)), "v2-exposure", "v2-derived"]
)
def test_the_stored_files_of_each_later_format_still_answer(name):
    model = load_model((SAMPLES / f"{name}.boostd").read_bytes())
    for each in json.loads((SAMPLES / f"{name}.json").read_bytes()):
        answer = getattr(answers, each["route"])(model, as_json(**each["request"]))
        for key in each["answer"].keys() - {"warnings"}:
            found, stored = np.ravel(answer[key]), np.ravel(each["answer"][key])
            assert found.tolist() == (
                pytest.approx(stored, rel=1e-12) if stored.dtype == float else stored.tolist()
            )


@pytest.mark.parametrize("y", [[0.5, 1, 2] * 10, [True, False] * 15, [1.0, 2.5] * 15, ["1", "b", "c"] * 10])
def test_a_model_comes_back_as_it_was(y):
    X = {"n": [f"{x},5" for x in range(30)], "id": [f"u{x % 20}" for x in range(30)], "none": [None] * 30}
    model = fit_model(as_json(X=X, y=y))
    file = dump_model(model)
    loaded = load_model(file)
    assert (loaded.schema, loaded.recipe, repr(loaded.classes)) == (
        model.schema,
        model.recipe,
        repr(model.classes),
    )
    assert loaded.describe() == model.describe()
    assert list(predict(loaded, as_json(X=X))["predictions"]) == list(
        predict(model, as_json(X=X))["predictions"]
    )
    assert dump_model(loaded) == file


def test_a_file_that_is_only_sealed_again_loads():
    """Otherwise the forged files below would be refused for their checksum, whatever else they held."""
    assert load_model(with_header(lambda _: None)).describe() == load_model(FILE).describe()


@PROPERTY
@given(st.integers(0, len(FILE) - 1), st.integers(1, 255))
def test_a_damaged_or_cut_file_is_always_refused(position, flip):
    flipped = FILE[:position] + bytes([FILE[position] ^ flip]) + FILE[position + 1 :]
    for file in (flipped, FILE[:position], FILE + FILE[position:]):
        with pytest.raises(InvalidModel):
            load_model(file)


@PROPERTY
@given(st.sampled_from([FILE, *map(unpacked, FILES[1:])]), st.floats(0, 1), st.binary(min_size=1, max_size=4))
def test_a_file_with_forged_bytes_is_refused_or_usable(file, place, patch):
    position = 8 + int(place * (len(file) - 41))
    assert_refused_or_usable(sealed(file[:position] + patch + file[position + len(patch) : -32]))


def test_arrays_are_compressed_but_also_load_as_they_are():
    assert len(FILE) < 0.7 * len(unpacked(FILE))
    assert dump_model(load_model(unpacked(FILE))) == FILE


def test_a_small_file_cannot_unpack_into_a_huge_model():
    zeros = {"base": np.zeros(10**6)}
    listed = {"base": packing.Array(**packing.describe(zeros["base"]))}
    assert packing.unpack(listed, memoryview(pa.compress(zeros["base"].tobytes(), "zstd"))) is None
    assert len(packing.unpack(listed, memoryview(packing.pack(zeros)))["base"]) == 10**6


@PROPERTY
@given(
    st.data(), st.sampled_from([None, True, -1, 0, 7, 2**70, 0.5, "", "poisson", "hms", [], [0], [[]], {}])
)
def test_a_file_with_a_forged_header_is_refused_or_usable(data, value):
    def change(node):
        key = data.draw(st.sampled_from(list(node) if isinstance(node, dict) else range(len(node))))
        if isinstance(node[key], dict | list) and node[key] and data.draw(st.integers(0, 5)):
            change(node[key])
        else:
            node[key] = value

    assert_refused_or_usable(with_header(change, data.draw(st.sampled_from(FILES))))


@pytest.mark.parametrize(
    "change",
    [
        lambda header: header["arrays"]["nodes"].update(shape=[2**31 - 1, 2**31 - 1]),
        lambda header: header["arrays"]["base"].update(type="object"),
        lambda header: header["scalars"].update(loss="squared_error"),
        lambda header: header["scalars"].update(loss="unheard_of"),
        lambda header: header["task"]["labels"].pop(),
        lambda header: header["features"].pop(0),
    ],
)
def test_parts_that_do_not_fit_together_are_refused(change):
    with pytest.raises(InvalidModel, match="damaged"):
        load_model(with_header(change))


def test_a_later_version_and_a_foreign_file_are_named():
    with pytest.raises(InvalidModel, match=f"format version {VERSION + 1}"):
        load_model(sealed(FILE[:8] + struct.pack("<I", VERSION + 1) + FILE[12:-32]))
    with pytest.raises(InvalidModel, match="not a boostd model"):
        load_model(b"tree\nversion=v4\n")
