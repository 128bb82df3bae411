"""Each of these needs an interpreter of its own."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]

COUNT_KERNELS = """
import gc, numba, numpy as np
from boostd.core.dataset import Dataset
from boostd.core.evaluation.cross_validation import evaluate
from boostd.core.prediction.explainer import Explainer
from boostd.core.training.fitting import fit
from boostd.core.losses import loss_of
from boostd.core.params import Params
from boostd.core.prediction.predictor import Predictor
from boostd.core.warmup import warm_up

def compiled():
    kernels = [k for k in gc.get_objects() if isinstance(k, numba.core.registry.CPUDispatcher)]
    return {(k.__name__, str(s)) for k in kernels if k.targetoptions.get("nogil") for s in k.signatures}

warm_up()
before = compiled()
random = np.random.default_rng(0)
X = np.column_stack([random.normal(size=(9000, 3)), random.integers(0, [4, 50, 60], (9000, 3))])
for order, classes, weight, params in [
    ("C", 0, None, {"preset": "auto", "loss": "huber"}),
    ("F", 3, np.arange(1, 9001), {"preset": "symmetric", "subsample": 0.5}),
    ("F", 2, None, {"preset": "depthwise", "max_depth": 12, "learning_rate": 2, "max_bins": 999}),
]:
    X = np.array(X, order=order)
    X.flags.writeable = False
    data = Dataset(X, X[:, 4] % max(2, classes), classes, weight, np.array([0, 0, 0, 4, 50, 60]))
    model = fit(data, Params.parse({"n_estimators": 2, **params}), threads=2).ensemble
    for rows in (X[:0], X[:1], X[:600], X):
        loss_of(model).link(Predictor(model).raw(rows, 2))
        list(Predictor(model).staged_raw(rows))
    Explainer(model).contributions(X[:1])
    evaluate(data.take(np.arange(200)), Params(n_estimators=1), lambda rows: {rows.loss.metric: 0.0}, folds=2)
print(len(before) > 20, compiled() - before)
"""

SMALL_FITS = """
import numpy as np
from boostd.core.dataset import Dataset
from boostd.core.training.fitting import fit
from boostd.core.params import Params
from boostd.core.prediction.predictor import Predictor

random = np.random.default_rng(0)
X = np.column_stack([random.normal(size=(280, 2)), random.integers(0, 4, 280)])
X[::9, 1] = np.nan
y = X[:, 0] + X[:, 2] % 2 + random.normal(size=280)
for classes, params in [(0, {"loss": "huber"}), (2, {"preset": "leafwise"}), (3, {"preset": "symmetric"})]:
    target = np.digitize(y, [0, 1][: classes - 1]) if classes else y
    data = Dataset(X, target, classes, levels=np.array([0, 0, 4]))
    params = Params.parse({"n_estimators": 1, "max_depth": 2, "subsample": 0.9, **params})
    predictor = Predictor(fit(data, params).ensemble)
    print(predictor.raw(X[:20]).round(9).tolist(), predictor.raw(X[:2]).round(9).tolist())
tall = np.arange(10_001.0)[:, None] % 7
stump = fit(Dataset(tall, tall[:, 0] ** 2), Params(n_estimators=1, max_depth=1)).ensemble
print(stump.nodes["gain"].round(3))
"""

PREDICTIONS = """
import numpy as np
from boostd.core.prediction.predictor import Predictor
from tests.core.handmade import random_ensemble, random_rows

random = np.random.default_rng(0)
print(Predictor(random_ensemble(random, "log_loss", 3, 20)).raw(random_rows(random, 1103)).tolist())
"""


def run(script, **environment):
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=ROOT, env=os.environ | environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_warming_up_leaves_nothing_to_compile_during_a_request():
    assert run(COUNT_KERNELS) == "True set()\n"


def test_the_core_gives_the_same_models_with_the_compiler_off():
    assert run(SMALL_FITS, NUMBA_DISABLE_JIT="1") == run(SMALL_FITS)


def test_a_processor_without_wide_vectors_predicts_the_same_bits():
    assert run(PREDICTIONS, NUMBA_CPU_NAME="generic") == run(PREDICTIONS)


def test_each_helper_of_a_first_start_takes_only_its_half():
    """Their faults are otherwise silent, and only make that start slower."""

    def compiled(half):
        script = f"import boostd.core.warmup as w; w.compile_half({half!r})"
        return run(f"{script}; print(*(k.__name__ for k in w.KERNELS if k.signatures))").split()

    assert compiled("trees") == ["_run_thread"]
    assert {"_run_thread", "walk"} & set(compiled("others")) == {"walk"}


def test_cached_kernels_load_without_the_compiler():
    script = "import sys, boostd.core.warmup as w; w.warm_up(); print('numba.np.arraymath' in sys.modules)"
    assert run(script) == "False\n"
