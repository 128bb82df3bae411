"""Has one release of LightGBM or XGBoost save models, each beside its own predictions.

It runs in that release's environment, which has no boostd: `python save_models.py LIBRARY FOLDER`.
"""

import importlib
import json
import re
import sys
from pathlib import Path

import numpy as np
import pandas as pd

pd.Int64Index = pd.RangeIndex  # XGBoost before 1.6 imports it, and pandas no longer has it.

rng, N_ROWS = np.random.default_rng(0), 500
NUMBERS = pd.DataFrame(rng.normal(size=(N_ROWS, 3)), columns=["a", "b", "c"]).assign(
    visits=rng.integers(-2, 3, N_ROWS).astype(float)
)
NUMBERS.loc[::9, "a"] = np.nan
CODES = rng.integers(-1, 24, N_ROWS)
REAL = (NUMBERS["a"].fillna(2) + NUMBERS["b"] + (NUMBERS["visits"] == 0) + CODES % 3).to_numpy()
POSITIVE, BINARY, CLASSES = np.exp(REAL / 3), (REAL > 2) * 1, np.digitize(REAL, [0.5, 2])
NOISY = REAL + rng.normal(0, 3, N_ROWS)


def with_categories(names, **options):
    return NUMBERS.assign(kind=pd.Categorical.from_codes(CODES, names, **options))


TOWNS = [f"town {index}" for index in rng.permutation(24)]
TABLES = {
    "text": with_categories(TOWNS),
    "integers": with_categories(rng.permutation(24) * 7 - 20),
    "not_ascii": with_categories([f"{'é東🙂'[index % 3]}{index}" for index in range(24)]),
}


def with_gaps(X):
    """Gaps in a column that had none in training."""
    return X.assign(b=X["b"].mask(X.index % 7 == 0))


def lightgbm_models(lightgbm, release):
    def case(y, X=NUMBERS, **params):
        params = {"verbose": -1, "num_threads": 1, "min_data_per_group": 5} | params
        group = [len(y)] if params.get("objective") == "lambdarank" else None
        booster = lightgbm.train(params, lightgbm.Dataset(X, y, group=group), 6)
        return booster, with_gaps(X), booster.predict(with_gaps(X))

    three = {"objective": "multiclass", "num_class": 3}
    forest = {"boosting": "rf", "bagging_freq": 1, "bagging_fraction": 0.7, "feature_fraction": 0.8}
    for name in ("regression", "regression_l1", "huber", "fair", "mape", "quantile"):
        yield name, case(REAL, objective=name)
    for name in ("poisson", "gamma", "tweedie"):
        yield name, case(POSITIVE, objective=name)
    for name in ("binary", "xentropy", "lambdarank"):
        yield name, case(BINARY, objective=name, sigmoid=0.7)
    yield "classes", case(CLASSES, **three)
    yield "dart", case(REAL, boosting="dart", drop_rate=0.5, skip_drop=0)
    yield "forest", case(REAL, **forest)
    yield "forest_binary", case(BINARY, objective="binary", **forest)
    yield "forest_poisson", case(POSITIVE, objective="poisson", **forest)
    if release >= (2, 2, 2):
        yield "forest_classes", case(CLASSES, **three, **forest)
    yield "one_leaf", case(REAL, min_gain_to_split=1e9)
    yield "some_one_leaf", case(CLASSES, **three, min_gain_to_split=40)
    yield "absent_class", case(CLASSES, **three | {"num_class": 4})
    yield "zero_as_missing", case(REAL, zero_as_missing=True)
    yield "no_missing", case(REAL, use_missing=False)
    yield "monotone", case(REAL, monotone_constraints=[0, 1, 0, 0])
    for name, X in TABLES.items():
        yield f"categories_{name}", case(REAL, X)
    yield "categories_ordered", case(REAL, with_categories(TOWNS, ordered=True))


def xgboost_models(xgboost, release):
    def case(y, X=NUMBERS, stop_early=False, **params):
        options = {"enable_categorical": True} if "kind" in X else {}
        data, asked = xgboost.DMatrix(X, y, **options), with_gaps(X)
        if params.get("objective") == "survival:aft":
            for bound in ("lower", "upper"):
                data.set_float_info(f"label_{bound}_bound", y)
        params = {"nthread": 1, "max_depth": 3, "tree_method": "hist", "verbosity": 0} | params
        if stop_early:
            stopping = {"evals": [(data.slice(range(250, 500)), "held")], "early_stopping_rounds": 2}
            booster = xgboost.train(params, data.slice(range(250)), 99, verbose_eval=False, **stopping)
            if release < (1, 4):
                best = {"ntree_limit": booster.best_ntree_limit}
            else:
                best = {"iteration_range": (0, booster.best_iteration + 1)}
        else:
            booster, best = xgboost.train(params, data, 6), {}
        expected = booster.predict(xgboost.DMatrix(asked, **options), **best)
        if options and release < (3, 1):  # The file has only the categories' codes.
            asked["kind"] = np.where(CODES < 0, np.nan, CODES)
        return booster, asked, expected

    def estimator(kind, y, stop_early=False, **params):
        model = kind(n_estimators=20, max_depth=3, n_jobs=1, **params)
        stopping = {"early_stopping_rounds": 5} if stop_early else {}
        if release >= (1, 6):
            model.set_params(**stopping)
            stopping = {}
        model.fit(NUMBERS[:250], y[:250], eval_set=[(NUMBERS[250:], y[250:])], verbose=False, **stopping)
        return model, NUMBERS, model.predict(NUMBERS)

    three = {"objective": "multi:softprob", "num_class": 3}
    forest = {"num_parallel_tree": 3, "subsample": 0.7}
    since = {
        (1, 0): "reg:squarederror reg:squaredlogerror reg:gamma reg:tweedie count:poisson survival:cox",
        (1, 2): "reg:pseudohubererror survival:aft",
        (1, 7): "reg:absoluteerror",
    }
    for name in " ".join(names for first, names in since.items() if release >= first).split():
        yield name, case(POSITIVE, objective=name)
    for name in ("binary:logistic", "binary:logitraw", "reg:logistic", "rank:pairwise", "rank:ndcg"):
        yield name, case(BINARY, objective=name)
        yield f"{name}_base", case(BINARY, objective=name, base_score=0.3)
    if release >= (2, 0):
        yield "quantile", case(REAL, objective="reg:quantileerror", quantile_alpha=0.2)
    if release >= (3, 3):
        yield "expectile", case(REAL, objective="reg:expectileerror", expectile_alpha=0.2)
    yield "classes", case(CLASSES, **three)
    yield "dart", case(REAL, booster="dart", rate_drop=0.5)
    yield "dart_classes", case(CLASSES, booster="dart", rate_drop=0.5, **three)
    yield "forest", case(REAL, **forest)
    yield "forest_classes", case(CLASSES, **forest, **three)
    yield "one_leaf", case(REAL, gamma=1e9)
    yield "pruned", case(REAL, tree_method="exact", gamma=8, max_depth=8)
    yield "stopped", case(NOISY, stop_early=True)
    yield "stopped_forest", case(NOISY, stop_early=True, **forest)
    yield "stopped_forest_classes", case(np.digitize(NOISY, [0, 3]), stop_early=True, **forest, **three)
    yield "estimator_stopped_forest", estimator(xgboost.XGBRegressor, NOISY, stop_early=True, **forest)
    yield "estimator_forest", estimator(xgboost.XGBRFRegressor, REAL)
    yield "estimator_labels", estimator(xgboost.XGBClassifier, CLASSES + (release < (1, 6)))
    if release < (2, 0):  # Later releases do not save `missing`.
        yield "estimator_missing_zero", estimator(xgboost.XGBRegressor, REAL, missing=0.0)
    if release >= (1, 6):
        for name, X in TABLES.items():
            yield f"categories_{name}", case(REAL, X)
        yield "categories_one_hot", case(REAL, TABLES["text"], max_cat_to_onehot=99)
        yield "categories_dart", case(REAL, TABLES["text"], booster="dart", rate_drop=0.5)
        for dtype in (np.uint8, np.uint16, np.uint32) if release >= (3, 4) else (np.uint8,):
            largest = np.iinfo(dtype).max - np.arange(24, dtype=dtype)
            yield f"categories_{dtype.__name__}", case(REAL, with_categories(largest))


def main(name, folder):
    library = importlib.import_module(name)
    release = tuple(map(int, re.findall(r"\d+", library.__version__)[:3]))
    models, suffix = {"lightgbm": (lightgbm_models, "txt"), "xgboost": (xgboost_models, "json")}[name]
    saved = {}
    for case, (model, X, expected) in models(library, release):
        file = f"{len(saved)}.{suffix}"
        model.save_model(str(folder / file))
        saved[case] = {"file": file, "X": X.astype(object).to_dict("list"), "expected": expected.tolist()}
    (folder / "cases.json").write_text(json.dumps(saved))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
