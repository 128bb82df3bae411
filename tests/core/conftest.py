import numpy as np
import pytest

from boostd.core.dataset import Dataset
from boostd.core.evaluation.metrics import likeliest
from boostd.core.losses import loss_of
from boostd.core.params import Params
from boostd.core.prediction.predictor import Predictor
from boostd.core.training.fitting import fit
from boostd.modeling.tasks import Classification, Regression
from boostd.modeling.training import held_out_figures


def matrix(X):
    X = np.asarray(X, np.float64)
    return X[:, None] if X.ndim == 1 else X


class Fitted:
    """A fit from plain lists, with its predictions."""

    def __init__(self, X, y, classes=0, weight=None, levels=None, validation=None, threads=1, **params):
        monotone = params.get("monotone_constraints")
        data = Dataset(
            matrix(X),
            np.asarray(y, np.float64),
            classes,
            *(None if a is None else np.asarray(a) for a in (weight, levels, monotone)),
        )
        if validation:
            validation = Dataset(matrix(validation[0]), np.asarray(validation[1], np.float64), classes)
        self.fit = fit(data, Params.parse(params), validation=validation, threads=threads)
        self.model = self.fit.ensemble
        self.loss = loss_of(self.model)
        self.task = Classification(tuple(range(classes))) if classes else Regression()

    @property
    def validation(self):
        return held_out_figures(self.fit, self.task)["validation"]

    @property
    def baselines(self):
        return held_out_figures(self.fit, self.task)["baselines"]

    def raw(self, X):
        return Predictor(self.model).raw(matrix(X))

    def __call__(self, X):
        return self.loss.link(self.raw(X))

    def labels(self, X):
        return likeliest(self.raw(X)).tolist()


@pytest.fixture(scope="session")
def train():
    return Fitted


@pytest.fixture(params=["classic", "leafwise", "depthwise", "symmetric"])
def preset(request):
    return request.param


@pytest.fixture
def closely(preset):
    """Fits with each preset, given enough rounds and no floor on a leaf's size."""
    enough = {"n_estimators": 300, "learning_rate": 0.3, "min_samples_leaf": 1, "min_child_weight": 0}
    extra = {} if preset == "classic" else enough
    return lambda *data, **params: Fitted(*data, preset=preset, **extra | params)


@pytest.fixture(scope="session")
def mixed():
    """Makes numbers, missing values, and categories of few and many levels, all telling of the target."""

    def make(n, classes=0, seed=0):
        random = np.random.default_rng(seed)
        X = np.column_stack([random.normal(size=(n, 6)), random.integers(0, 6, n), random.integers(0, 60, n)])
        signal = X[:, 0] + X[:, 1] * X[:, 2] + (X[:, 6] % 2) + np.sin(X[:, 7]) + random.normal(size=n) / 2
        X[random.random(X.shape) < 0.05] = np.nan
        y = (
            np.digitize(signal, np.quantile(signal, np.arange(1, classes) / classes))
            if classes
            else np.exp(signal / 4)
        )
        return {"X": X, "y": y, "classes": classes, "levels": [0] * 6 + [6, 60]}

    return make
