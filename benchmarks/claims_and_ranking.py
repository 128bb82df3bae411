"""Insurance losses and ranking beside LightGBM: `python -m benchmarks.claims_and_ranking FOLDER`.

The folder holds belgian_claims.parquet (CASdatasets' beMTPL97) and mq2008.parquet (LETOR 4.0, with the
columns qid and target). docs/insurance.md and docs/ranking.md give the method.
"""

import argparse
from pathlib import Path

import lightgbm
import numpy as np
import pandas
from sklearn.metrics import mean_tweedie_deviance, ndcg_score

from benchmarks.harness import Result, print_results, print_table, race
from boostd.core.dataset import Dataset
from boostd.core.params import Params
from boostd.core.training.fitting import fit
from boostd.jobs.warmup import warm_up_service
from boostd.modeling import answers
from boostd.modeling.training import fit_model
from boostd.tables.payload import PARQUET, Payload

POWERS = {"poisson": 1.0, "tweedie": 1.5, "gamma": 2.0}


def boostd(train, test, threads, **options):
    """Its predictions for both tables, with no parameter set but the loss."""
    payload = Payload(train.to_parquet(index=False), PARQUET, {"target": "target", **options})
    model = fit_model(payload, threads=threads)
    payloads = (Payload(rows.to_parquet(index=False), PARQUET) for rows in (train, test))
    return [answers.predict(model, each)["predictions"] for each in payloads]


def tuned_lightgbm(train, test, loss, threads):
    """The best of three sizes of tree, stopped early on a fifth of the rows and then fitted on them all."""

    def features(rows):
        return rows.drop(columns=["target", "exposure", "weight"], errors="ignore")

    def dataset(rows):
        exposure = rows.get("exposure", 1.0)
        weight = rows.get("weight", pandas.Series(1.0, rows.index)) * exposure ** (2 - POWERS[loss])
        return lightgbm.Dataset(features(rows), rows.target / exposure, weight=weight)

    shared = {"objective": loss, "learning_rate": 0.03, "min_child_samples": 100, "verbose": -1}
    shared |= {"feature_fraction": 0.8, "subsample": 0.8, "subsample_freq": 1, "num_threads": threads}
    is_held, trials = np.arange(len(train)) % 5 == 0, []
    for leaves in (4, 8, 31):
        params, stop = shared | {"num_leaves": leaves}, lightgbm.early_stopping(50, verbose=False)
        trial = lightgbm.train(
            params, dataset(train[~is_held]), 3000, [dataset(train[is_held])], callbacks=[stop]
        )
        trials.append((trial.best_score["valid_0"][loss], trial.best_iteration, params))
    _, rounds, params = min(trials, key=lambda trial: trial[0])
    model = lightgbm.train(params, dataset(train), rounds)
    return [model.predict(features(rows)) * rows.get("exposure", 1.0) for rows in (train, test)]


def belgian_claims(folder):
    table = pandas.read_parquet(folder / "belgian_claims.parquet")
    X = table.drop(columns=["expo", "nclaims", "amount", "average"])
    is_test, claimed = np.arange(len(X)) % 4 == 3, (table.nclaims > 0).to_numpy()
    for loss, rows, tested in (
        ("poisson", X.assign(target=table.nclaims, exposure=table.expo), is_test),
        ("gamma", X.assign(target=table.average, weight=table.nclaims)[claimed], is_test[claimed]),
        ("tweedie", X.assign(target=table.amount, exposure=table.expo), is_test),
    ):
        yield "belgian_claims", loss, rows[~tested], rows[tested]


def rare_claims(n_rows=40_000, seed=0):
    """One policy in fifty has a claim, and three of ten columns move its odds a little."""
    random, n = np.random.default_rng(seed), n_rows + 200_000
    X = pandas.DataFrame(random.normal(size=(n, 10))).add_prefix("x")
    exposure = random.uniform(0.1, 1, n)
    counts = random.poisson(0.03 * exposure * np.exp(0.3 * X.x0 + 0.3 * (X.x1 > 0) - 0.2 * X.x2.clip(0)))
    amounts = random.gamma(counts, 1500 * np.exp(0.2 * X.x1))
    is_test, claimed = np.arange(n) >= n_rows, counts > 0
    for loss, rows, tested in (
        ("poisson", X.assign(target=counts, exposure=exposure), is_test),
        ("gamma", X.assign(target=amounts / counts.clip(1), weight=counts)[claimed], is_test[claimed]),
        ("tweedie", X.assign(target=amounts, exposure=exposure), is_test),
    ):
        yield "rare claims", loss, rows[~tested], rows[tested]


def deviance(rows, predicted, loss):
    return mean_tweedie_deviance(rows.target, predicted, sample_weight=rows.get("weight"), power=POWERS[loss])


def claims(folder, threads):
    for name, loss, train, test in (*belgian_claims(folder), *rare_claims()):
        roles = {role: role for role in ("exposure", "weight") if role in train}
        fits = boostd(train, test, threads, loss=loss, **roles), tuned_lightgbm(train, test, loss, threads)
        ours, theirs = (deviance(test, predicted, loss) for _, predicted in fits)
        weight = train.get("weight", 1.0)
        totals = (f"{(own * weight).sum() / (train.target * weight).sum():.3f}" for own, _ in fits)
        yield [name, loss, f"{ours:.5g}", f"{theirs:.5g}", f"{ours / theirs:.4f}", *totals]


def lgbm_ranker(train, test, threads):
    X, sizes = train.drop(columns=["qid", "target"]), train.groupby("qid", sort=False).size()
    return (
        lightgbm.LGBMRanker(n_jobs=threads, verbose=-1)
        .fit(X, train.target, group=sizes)
        .predict(test[X.columns])
    )


def ndcgs(rows, scores):
    queries = (query for _, query in rows.assign(score=scores).groupby("qid") if query.target.any())
    return [ndcg_score([2**query.target - 1], [query.score], k=10) for query in queries]


def ranking(folder, threads):
    """Each fifth of the queries is held out in turn. boostd gets its rows shuffled."""
    table = pandas.read_parquet(folder / "mq2008.parquet")
    number = pandas.factorize(table.qid)[0]
    for most in (number.max() + 1, 250):
        ours, theirs = [], []
        for fold in range(5):
            train, test = table[(number % 5 != fold) & (number < most)], table[number % 5 == fold]
            shuffled = train.sample(frac=1, random_state=fold)
            ours += ndcgs(test, boostd(shuffled, test, threads, task="ranking", group="qid")[1])
            theirs += ndcgs(test, lgbm_ranker(train, test, threads))
        error = np.std(np.subtract(ours, theirs)) / len(ours) ** 0.5
        yield [train.qid.nunique(), f"{np.mean(ours):.4f}", f"{np.mean(theirs):.4f}", f"{error:.4f}"]


def speeds(folder, threads):
    """100 rounds of 31 leaves at a rate of 0.1, from a matrix: `leafwise`, and LightGBM's defaults."""
    queries = pandas.read_parquet(folder / "mq2008.parquet")
    tables = [(loss, train) for _, loss, train, _ in belgian_claims(folder)] + [("lambdarank", queries)]
    for loss, rows in tables:
        columns = rows.drop(columns=["target", "weight", "qid", "exposure"], errors="ignore")
        X = columns.apply(lambda c: c.cat.codes if c.dtype == "category" else c).to_numpy(float)
        y, weight = rows.target.to_numpy(float), rows.weight.to_numpy(float) if "weight" in rows else None
        data, theirs = Dataset(X, y, weight=weight), {"label": y, "weight": weight}
        if "exposure" in rows:
            data = Dataset(np.column_stack([X, rows.exposure]), y, exposure=X.shape[1])
            theirs = {"label": y / rows.exposure, "weight": rows.exposure ** (2 - POWERS[loss])}
        if "qid" in rows:
            data = Dataset(X, y, groups=pandas.factorize(rows.qid)[0])
            theirs["group"] = np.bincount(data.groups)
        yield Result.of(f"{loss}, {len(y):,} rows", _race(data, X, theirs, loss, threads))


def _race(data, X, theirs, loss, threads):
    ours = Params.parse({"preset": "leafwise", "loss": loss})
    params = {"objective": loss, "num_threads": threads, "verbose": -1}
    entrants = {
        "boostd": lambda: fit(data, ours, threads=threads),
        "LightGBM": lambda: lightgbm.train(params, lightgbm.Dataset(X, **theirs), 100),
    }
    return race(entrants, pause=0.1)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--only", choices=["claims", "ranking", "speeds"])
    arguments = parser.parse_args()
    given = arguments.folder, arguments.threads
    warm_up_service()
    if arguments.only in (None, "claims"):
        header = ["Table", "Loss", "Deviance", "LightGBM's", "Ratio", "Share of the total", "LightGBM's"]
        print_table(header, claims(*given))
    if arguments.only in (None, "ranking"):
        print_table(
            ["Training queries", "NDCG@10", "LGBMRanker's", "Standard error of the gap"], ranking(*given)
        )
    if arguments.only in (None, "speeds"):
        print_results(speeds(*given))


if __name__ == "__main__":
    main()
