"""Generated customers, for the tests of refits, comparison and drift."""

import numpy as np
import pandas as pd

from boostd.modeling.training import fit_model
from boostd.tables.payload import CSV, Payload

# Quick to fit, and with rows held out.
QUICK = {"preset": "auto", "n_estimators": "15", "max_depth": "3", "learning_rate": "0.3"}
WORDS = ["late", "parcel", "broken", "refund", "thanks", "great", "slow", "price", "again", "never", "kind"]


def customers(n, seed=0):
    """The best possible AUC for `left` is about 0.87."""
    random = np.random.default_rng(seed)
    age, price = random.normal(45, 13, n).round(), random.lognormal(3, 0.45, n).round(2)
    plan = random.choice(["basic", "plus", "team"], n, p=[0.6, 0.3, 0.1])
    margin = (age - 45) / 9 + 2.2 * (np.log(price) - 3) + (plan == "basic") - 0.6
    columns = {
        "age": age,
        "price": price,
        "plan": plan,
        "visits": np.where(random.random(n) < 0.1, np.nan, random.poisson(3, n)),
        "joined": (np.datetime64("2023-01-01") + random.integers(0, 700, n)).astype(str),
        "left": np.where(margin + random.logistic(size=n) > 0, "yes", "no"),
    }
    return pd.DataFrame(columns)


def shuffled(frame, seed=0):
    return frame.assign(left=np.random.default_rng(seed).permutation(frame["left"]))


def csv(frame, **query):
    """The arguments of a request that sends the frame."""
    return {"content": frame.to_csv(index=False), "headers": {"Content-Type": CSV}, "params": query}


def payload(frame, **options):
    return Payload(frame.to_csv(index=False).encode(), CSV, options)


def fitted(frame, **options):
    return fit_model(payload(frame, **{"target": "left"} | QUICK | options))


def drifted(report):
    return {each["name"]: each["change"] for each in report["features"] if each["drifted"]}
