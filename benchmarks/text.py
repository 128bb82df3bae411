"""Tables with text, beside a hand-built pipeline and CatBoost: `python -m benchmarks.text FOLDER`.

The folder is as `real_tables` describes, and its index also lists each table's `text_columns`. The peers
are told of those, and boostd is not. Every fourth row is held out.
"""

import argparse
import json
import time
from pathlib import Path

import catboost
import lightgbm
import numpy as np
import orjson
import pandas
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, cross_val_predict
from threadpoolctl import threadpool_limits

from benchmarks.accuracy import geometric_mean
from benchmarks.harness import print_table
from benchmarks.learners import held_out_loss
from benchmarks.tables import Table
from boostd.jobs.warmup import warm_up_service
from boostd.modeling import answers
from boostd.modeling.training import fit_model
from boostd.tables.payload import PARQUET, Payload


def boostd(X, y, n_classes, texts, threads):
    options = {"target": "target", "task": "classification" if n_classes else "regression"}
    model = fit_model(Payload(X.assign(target=y).to_parquet(index=False), PARQUET, options), threads=threads)
    ask, key = (answers.predict_proba, "probabilities") if n_classes else (answers.predict, "predictions")

    def predict(rows):
        return ask(model, Payload(rows.to_parquet(index=False), PARQUET))[key]

    row = Payload(orjson.dumps({"X": json.loads(X[:1].to_json(orient="records", date_format="iso"))}))
    predict.one_row = lambda: ask(model, row)
    return predict


def _for_peers(X):
    """Dates as seconds, and missing texts as empty ones."""
    dates = {name: (X[name] - pandas.Timestamp(0)).dt.total_seconds() for name in X.select_dtypes("datetime")}
    X = X.assign(**dates)
    return X.fillna(dict.fromkeys(X.select_dtypes(exclude="number"), ""))


def pipeline(X, y, n_classes, texts, threads):
    """TF-IDF of words and pairs, an out-of-fold ridge score and the length, into LightGBM at its defaults."""
    X, targets = _for_peers(X), np.eye(n_classes)[y] if n_classes else y[:, None]
    kinds = {name: pandas.CategoricalDtype(X[name].unique()) for name in X.select_dtypes(exclude="number")}
    scorers, scores = {}, {}
    for name in texts:
        words = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True)
        terms = words.fit_transform(X[name])
        scores[name] = cross_val_predict(Ridge(), terms, targets, cv=KFold(5, shuffle=True, random_state=0))
        scorers[name] = words, Ridge().fit(terms, targets)

    def features(rows, scores):
        known = {name: rows[name].where(rows[name].isin(kind.categories)) for name, kind in kinds.items()}
        plain = rows.assign(**known).astype(kinds).drop(columns=texts).reset_index(drop=True)
        added = np.column_stack([*scores.values(), *(rows[name].str.len() for name in texts)])
        joined = pandas.concat([plain, pandas.DataFrame(added)], axis=1)
        return joined.set_axis([f"x{k}" for k in range(joined.shape[1])], axis=1)

    kind = lightgbm.LGBMClassifier if n_classes else lightgbm.LGBMRegressor
    model = kind(n_jobs=threads, verbose=-1).fit(features(X, scores), y)

    def predict(rows):
        rows = _for_peers(rows)
        scores = {
            name: ridge.predict(words.transform(rows[name])) for name, (words, ridge) in scorers.items()
        }
        return (model.predict_proba if n_classes else model.predict)(features(rows, scores))

    return predict


def cat_boost(X, y, n_classes, texts, threads):
    X, kind = _for_peers(X), catboost.CatBoostClassifier if n_classes else catboost.CatBoostRegressor
    categorical = [name for name in X.select_dtypes(exclude="number") if name not in texts]
    model = kind(iterations=300, thread_count=threads, silent=True, allow_writing_files=False)
    model.fit(X, y, cat_features=categorical, text_features=texts)
    return lambda rows: (model.predict_proba if n_classes else model.predict)(_for_peers(rows))


def trials(folder, learners, threads):
    """For each table, its name and each learner's loss, seconds and predict function."""
    for entry in json.loads((Path(folder) / "index.json").read_text()):
        X = pandas.read_parquet(Path(folder) / f"{entry['name']}.parquet")
        y, is_test, n_classes = X.pop("target").to_numpy(), np.arange(len(X)) % 4 == 3, 0
        if entry["task"] != "regression":
            classes, y = np.unique(y, return_inverse=True)
            n_classes = len(classes)
        results = []
        for learner in learners:
            start = time.perf_counter()
            with threadpool_limits(threads):
                predict = learner(X[~is_test], y[~is_test], n_classes, entry["text_columns"], threads)
            seconds = time.perf_counter() - start
            loss = held_out_loss(Table(None, y[is_test], n_classes, None), predict(X[is_test]))
            results.append((loss, seconds, predict))
        yield entry["name"], results


def compare(folder, threads):
    ratios = []
    for name, (ours, built, cat) in trials(folder, (boostd, pipeline, cat_boost), threads):
        ratios.append([ours[0] / built[0], ours[0] / cat[0], ours[1] / cat[1]])
        start = time.perf_counter()
        for _ in range(200):
            ours[2].one_row()
        one_row = f"{(time.perf_counter() - start) / 200 * 1000:.2f}"
        yield [name, f"{ours[0]:.4g}", f"{ours[1]:.1f}", *(f"{ratio:.3f}" for ratio in ratios[-1]), one_row]
    yield [
        "geometric mean",
        "",
        "",
        *(f"{geometric_mean(each):.3f}" for each in zip(*ratios, strict=True)),
        "",
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--threads", type=int, default=2)
    arguments = parser.parse_args()
    warm_up_service()
    header = [
        "Table",
        "Loss",
        "Seconds",
        "Over the pipeline",
        "Over CatBoost",
        "Time over CatBoost's",
        "One row, ms",
    ]
    print_table(header, compare(arguments.folder, arguments.threads))


if __name__ == "__main__":
    main()
