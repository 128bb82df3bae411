"""boostd and its peers behind one interface: each takes a table and settings, and returns a predict function.

Settings use boostd's names. Predictions are probabilities (rows, classes) or values (rows,).
"""

import catboost
import hessboost
import lightgbm
import numpy as np
import pandas
import xgboost
from sklearn import ensemble
from sklearn.model_selection import KFold, StratifiedKFold
from threadpoolctl import threadpool_limits

from boostd.core.dataset import Dataset
from boostd.core.losses import loss_of
from boostd.core.params import Params
from boostd.core.prediction.predictor import Predictor
from boostd.core.training.fitting import fit


def held_out_loss(table, predicted, quantile=None):
    """Log loss, RMSE or pinball loss."""
    if table.n_classes:
        return -np.log(np.maximum(predicted[np.arange(len(table.y)), table.y.astype(int)], 1e-15)).mean()
    error = predicted - table.y
    return np.sqrt((error**2).mean()) if quantile is None else (error * ((error > 0) - quantile)).mean()


def _columns(predicted, table):
    return np.column_stack([1 - predicted, predicted]) if table.n_classes == 2 else predicted


def _renamed(settings, **names):
    return {names.get(name, name): value for name, value in settings.items()}


def boostd(table, threads, **settings):
    data = Dataset(table.X, table.y, table.n_classes, levels=table.levels)
    model = fit(data, Params.parse(settings), threads=threads).ensemble
    loss, predictor = loss_of(model), Predictor(model)
    return lambda X: loss.link(predictor.raw(X, threads))


def lightgbm_model(table, threads, n_estimators=100, **settings):
    params = {
        "objective": {0: "l2", 2: "binary"}.get(table.n_classes, "multiclass"),
        "num_threads": threads,
        "verbose": -1,
    }
    params |= {"num_class": table.n_classes} if table.n_classes > 2 else {}
    params |= {"subsample_freq": 1} if "subsample" in settings else {}
    params |= _renamed(settings, loss="objective", quantile="alpha", max_features="feature_fraction_bynode")
    data = lightgbm.Dataset(table.X, table.y, categorical_feature=np.flatnonzero(table.levels).tolist())
    return lightgbm.train(params, data, n_estimators)


def light_gbm(table, threads, **settings):
    model = lightgbm_model(table, threads, **settings)
    return lambda X: _columns(model.predict(X, num_threads=threads), table)


def xg_boost(table, threads, n_estimators=100, **settings):
    objective = {0: "reg:squarederror", 2: "binary:logistic"}.get(table.n_classes, "multi:softprob")
    params = {"objective": objective, "nthread": threads} | (
        {"num_class": table.n_classes} if table.n_classes > 2 else {}
    )
    kinds = {"feature_types": ["c" if n else "q" for n in table.levels], "enable_categorical": True}
    data = xgboost.QuantileDMatrix(table.X, table.y, nthread=threads, **kinds)
    model = xgboost.train(params | settings, data, n_estimators)
    return lambda X: _columns(model.inplace_predict(X), table)


def hess_boost(table, threads, **settings):
    """Numeric tables only. It uses float32 rows as they are, and copies any others."""
    objective = {0: "reg:squarederror", 2: "binary:logistic"}.get(table.n_classes, "multi:softprob")
    params = {"objective": objective, "nthread": threads, "tree_method": "hist"}
    params |= {"num_class": table.n_classes} if table.n_classes > 2 else {}
    model = hessboost.train(params | settings, hessboost.DMatrix(table.X, label=table.y), 100)
    return lambda X: _columns(model.predict(X), table)


def one_dal(table, threads, **settings):
    """Numeric tables of classes only. `inexact` is its histogram method, and `float` its faster precision."""
    import daal4py  # It is built for x86 alone.

    daal4py.daalinit(threads)
    common = {"nClasses": table.n_classes, "fptype": "float"}
    training = daal4py.gbt_classification_training(
        **common, splitMethod="inexact", maxIterations=100, **settings
    )
    model = training.compute(table.X, table.y[:, None].astype(table.X.dtype)).model
    prediction = daal4py.gbt_classification_prediction(
        **common, resultsToEvaluate="computeClassProbabilities"
    )
    return lambda X: prediction.compute(X, model).probabilities


def cat_boost(table, threads, validation=None, **settings):
    categorical = np.flatnonzero(table.levels).tolist()

    def cells(X):
        if not categorical:
            return X
        frame = pandas.DataFrame(X)
        frame[categorical] = frame[categorical].fillna(-1).astype(int)
        return frame

    kind = catboost.CatBoostClassifier if table.n_classes else catboost.CatBoostRegressor
    model = kind(thread_count=threads, silent=True, allow_writing_files=False, **settings)
    stops_on = (cells(validation.X), validation.y) if validation else None
    model.fit(cells(table.X), table.y, cat_features=categorical, eval_set=stops_on)
    predict = model.predict_proba if table.n_classes else model.predict
    return lambda X: predict(cells(X), thread_count=threads)


def bagged_cat_boost(table, threads):
    """TabArena's default CatBoost: the mean of eight models, each stopped early on the fold that it lacks."""
    folds = (StratifiedKFold if table.n_classes else KFold)(8, shuffle=True, random_state=0)
    settings = {"n_estimators": 10_000, "learning_rate": 0.05, "early_stopping_rounds": 100}
    models = [
        cat_boost(table.take(train), threads, table.take(held), **settings)
        for train, held in folds.split(table.X, table.y)
    ]
    return lambda X: np.mean([predict(X) for predict in models], axis=0)


def _scikit_learn(model, table, threads):
    with threadpool_limits(threads):
        model.fit(table.X, table.y)
    return model.predict_proba if table.n_classes else model.predict


def hist_gradient_boosting(table, threads, **settings):
    kind = (
        ensemble.HistGradientBoostingClassifier if table.n_classes else ensemble.HistGradientBoostingRegressor
    )
    return _scikit_learn(kind(early_stopping=False, random_state=0, **settings), table, threads)


def gradient_boosting(table, threads, **settings):
    kind = ensemble.GradientBoostingClassifier if table.n_classes else ensemble.GradientBoostingRegressor
    return _scikit_learn(kind(random_state=0, **_renamed(settings, quantile="alpha")), table, threads)
