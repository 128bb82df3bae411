"""boostd against other releases of LightGBM, XGBoost and onnxruntime. `make test-releases` runs it.

It downloads them, so its name keeps it out of the ordinary run. Each release is installed alone in a folder,
and all run on one environment whose NumPy and pandas are old enough for the oldest.
"""

import json
import os
import subprocess
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import pytest

from benchmarks.serving import ROOT
from boostd.errors import InvalidModel
from boostd.interop.formats import export_model, import_model
from tests.interop.asking import ask, assert_close, assert_onnx_outputs, fitted, onnx_inputs, outputs

ENVIRONMENT = ROOT / ".venv-releases"
SHARED = ["numpy<2", "pandas<2.2", "scikit-learn<1.4", "setuptools<80", "narwhals", "packaging"]
LIBRARIES = [
    *(f"lightgbm=={release}" for release in ("2.2.1", "2.2.3", "2.3.1", "3.0.0", "3.3.5", "4.5.0", "4.7.0")),
    *(f"xgboost=={release}" for release in ("1.0.2", "1.2.1", "1.3.1", "1.4.2", "1.5.2", "1.6.2", "1.7.6")),
    "xgboost==2.0.3",
    *(f"xgboost-cpu=={release}" for release in ("2.1.4", "3.0.5", "3.1.3", "3.3.0", "3.4.1")),
    "xgboost==3.5.1",
]
RUNTIMES = [f"onnxruntime=={release}" for release in ("1.21.0", "1.22.1", "1.23.2", "1.24.4")]
# The files that do not say enough, and what the refusal names. Every other file must be read.
REFUSED = {
    "lightgbm==2.2.1": dict.fromkeys(("forest_binary", "forest_poisson"), "raw scores"),
    "lightgbm==2.2.3": {"forest_poisson": "raw scores"},
    **{f"xgboost=={each}": {"stopped_forest": "num_parallel_tree"} for each in ("1.0.2", "1.2.1", "1.3.1")},
    **{f"xgboost-cpu=={each}": {"categories_not_ascii": "not ASCII"} for each in ("3.1.3", "3.3.0")},
}


@pytest.fixture(scope="module")
def run_with():
    """Runs a script of this folder with a release of a library."""
    python = ENVIRONMENT / "bin" / "python"
    install = ["uv", "pip", "install", "--quiet", "--python", python, "--only-binary", ":all:"]
    if not python.exists():
        subprocess.run(["uv", "venv", "--quiet", "--python", "3.12", ENVIRONMENT], check=True)
    subprocess.run([*install, *SHARED], check=True)

    def run(release, script, *args):
        subprocess.run([*install, "--no-deps", "--target", ENVIRONMENT / release, release], check=True)
        env = os.environ | {"PYTHONPATH": str(ENVIRONMENT / release), "OMP_NUM_THREADS": "1"}
        subprocess.run([python, "-W", "ignore", Path(__file__).with_name(script), *args], env=env, check=True)

    return run


@pytest.mark.parametrize("release", LIBRARIES)
def test_saved_files_predict_as_their_library_does(run_with, release, tmp_path, subtests):
    library, refused = release.partition("==")[0].removesuffix("-cpu"), REFUSED.get(release, {})
    run_with(release, "save_models.py", library, tmp_path)
    cases = json.loads((tmp_path / "cases.json").read_text())
    assert {"dart", "forest", "one_leaf", *refused} <= cases.keys()
    for name, case in cases.items():
        with subtests.test(name):
            file, X = (tmp_path / case["file"]).read_bytes(), pd.DataFrame(case["X"])
            if name in refused:
                with pytest.raises(InvalidModel, match=f"cannot reproduce.*{refused[name]}"):
                    import_model(file, library)
                continue
            model = import_model(file, library)
            X = X if model.schema.named else X.to_numpy()
            found = ask("predict", model, X)["predictions"] if "labels" in name else outputs(model, X)
            assert_close(found, case["expected"], 1e-12 if library == "lightgbm" else 1e-5)


@pytest.fixture(scope="module")
def exported(frame, targets, tmp_path_factory):
    """A folder of ONNX files with their inputs, and the model and the rows behind each."""
    known = frame.assign(plan=frame["plan"].map("plan {}".format)).astype(object)
    new, numbers = known.copy(), frame[["visits", "age"]].to_numpy()
    new.loc[::5, "town"], new.loc[::7, "plan"], new.loc[::11, "plan"] = "elsewhere", "trial", np.nan
    models = {}
    for target in ("real", "binary", "classes"):
        for preset in ("classic", "leafwise", "symmetric", "auto"):
            models[f"{target}_{preset}"] = fitted(known, targets[target], preset=preset), new
    models["poisson"] = fitted(known, targets["positive"], loss="poisson"), new
    # With three leaves, every root has a leaf on one side and a split on the other.
    models["lopsided"] = fitted(numbers, targets["real"], preset="leafwise", max_leaves=3), numbers

    rng = np.random.default_rng(0)
    shops = pd.DataFrame({name: pd.Categorical(rng.integers(0, 60, 9000)) for name in "abc"})
    y = sum(rng.normal(size=60)[shops[name].cat.codes] for name in shops)
    booster = lightgbm.train({"verbose": -1, "num_threads": 1}, lightgbm.Dataset(shops, y), 40)
    models["nested_sets"] = import_model(booster.model_to_string().encode(), "lightgbm"), shops[:500]

    folder = tmp_path_factory.mktemp("onnx")
    for name, (model, X) in models.items():
        file = export_model(model, "onnx")
        (folder / f"{name}.onnx").write_bytes(file)
        np.savez(folder / f"{name}.npz", **onnx_inputs(file, X))
    return folder, models


@pytest.mark.parametrize("release", RUNTIMES)
def test_onnxruntime_gives_our_answers(run_with, release, exported, subtests):
    folder, models = exported
    run_with(release, "run_onnx.py", folder)
    for name, (model, X) in models.items():
        with subtests.test(name), np.load(folder / f"{name}.out.npz") as found:
            assert_onnx_outputs(found, model, X)
