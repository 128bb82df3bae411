import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def frame():
    """Numbers with gaps and zeros, and categories of text and of integers, not in sorted order."""
    rng, n_rows = np.random.default_rng(0), 600
    towns = [f"town {index}" for index in rng.permutation(40)]
    frame = pd.DataFrame(
        {
            "net income": rng.normal(size=n_rows),
            "town": pd.Categorical(rng.choice(towns, n_rows), towns),
            "visits": rng.integers(-3, 4, n_rows).astype(float),
            "plan": pd.Categorical(rng.choice([30, 10, 20], n_rows), [30, 10, 20]),
            "age": rng.uniform(-40, 40, n_rows),
        }
    )
    for name in ("net income", "town", "visits"):
        frame.loc[rng.random(n_rows) < 0.1, name] = np.nan
    return frame


@pytest.fixture(scope="session")
def targets(frame):
    """One signal, to which every column and its gaps matter, as each kind of target."""
    signal = (
        frame["net income"].fillna(2)
        + frame["town"].cat.codes % 3
        + 2 * (frame["visits"] == 0)
        + frame["visits"].fillna(-4) / 3
        + (frame["plan"] == 10)
        + frame["age"] / 30
    ).to_numpy()
    return {
        "real": signal,
        "positive": np.exp(signal / 3),
        "binary": (signal > np.median(signal)).astype(int),
        "classes": np.digitize(signal, np.quantile(signal, [0.3, 0.7])),
    }
