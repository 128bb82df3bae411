"""The generated tables that the stored sample was fitted on, and the rows that it was asked about."""

from datetime import datetime, timedelta

import numpy as np

N_ROWS = 400
OFFSETS = ["+01:00", "-08:00", "+05:30", "Z"]


def as_csv(columns, separator=","):
    rows = [list(columns), *zip(*columns.values(), strict=True)]
    text = "".join(separator.join(map(str, row)) + "\n" for row in rows)
    return {"content": text.encode(), "headers": {"Content-Type": "text/csv"}}


def customers(seed):
    """Two text labels, with numbers, few levels, a boolean, and timestamps in several offsets."""
    random = np.random.default_rng(seed)
    spend = random.gamma(2, 30, N_ROWS).round(2)
    plan = random.choice(["basic", "plus", "café", "NA", ""], N_ROWS)
    seen = [datetime(2022, 1, 1) + timedelta(minutes=int(m)) for m in random.integers(0, 10**6, N_ROWS)]
    trial = random.random(N_ROWS) < 0.4
    risk = (spend - 60) / 40 + 1.5 * (plan == "NA") - 1.5 * (plan == "") + trial
    risk += [2 * (when.hour < 9) + 2 * (when.weekday() > 4) - 2 * (when.month < 5) - 1 for when in seen]
    return as_csv(
        {
            "id": [f"c{row}" for row in range(N_ROWS)],
            "spend": np.where(random.random(N_ROWS) < 0.1, "NA", spend.astype(str)),
            "plan": plan,
            "seen": [when.isoformat() + random.choice(OFFSETS) for when in seen],
            "trial": trial,
            "exposure": random.choice([0, 0.5, 1, 2], N_ROWS, p=[0.05, 0.25, 0.5, 0.2]),
            "churn": np.where(risk + random.normal(0, 0.5, N_ROWS) > 0, "yes", "no"),
        }
    )


CUSTOMER_ROWS = {
    "spend": [12.5, "NA", None, "", "1e3", -4, "?", 61, "70.25", 55],
    "plan": ["basic", "NA", None, "", "never seen", " plus ", "cafe\u0301", "Basic", "n/a", "plus"],
    "seen": [
        "2023-05-01T00:30:00+05:30",  # In UTC, another month, day, weekday and hour.
        "2022-12-31T23:30:00-08:00",
        "2023-03-04T08:00:00Z",
        "2023-03-04 08:00:00",
        "2023-03-06T09:15:00+14:00",
        "2022-07-01T20:00:00-11:00",
        "2031-01-05",
        "NA",
        None,
        "4 Mar 2023",
    ],
    "trial": [True, False, "True", "false", None, True, False, "", "maybe", True],
}


def orders(seed):
    """Two columns of many levels whose combination decides the target, so that the pair is encoded."""
    random = np.random.default_rng(seed)
    shop = random.integers(0, 40, N_ROWS)
    item = (shop + random.integers(0, 2, N_ROWS)) % 40
    sold = random.normal(0, 1, 40)[shop] + 3 * (shop == item) + random.normal(0, 0.3, N_ROWS)
    return as_csv({"shop": [f"s{n}" for n in shop], "item": item + 100, "sold": sold.round(3)})


ORDER_ROWS = {
    "shop": ["s3", "s3", "s3", "s7", "new", "s9", None, "NA", "s39", "s20"],
    "item": [103, "104", 130, 107.0, 103, 999, 105, None, 100, "0120"],
}


def rents(seed):
    """A European spreadsheet: semicolons, decimal commas, two-digit years and times of day."""
    random = np.random.default_rng(seed)
    area = random.uniform(20, 2500, N_ROWS)
    built = [datetime(1970, 1, 1) + timedelta(days=int(d)) for d in random.integers(0, 20_000, N_ROWS)]
    minutes = random.integers(0, 24 * 60, N_ROWS)
    rent = area / 5 + minutes / 4 + random.gamma(2, 20, N_ROWS)
    rent += [8 * (day.year - 1970) + 25 * day.month for day in built]
    swap = str.maketrans(",.", ".,")
    columns = {
        "area": [f"{value:,.2f}".translate(swap) for value in area],
        "built": [f"{day:%d/%m/%y}" for day in built],
        "opens": [f"{m // 60:02}:{m % 60:02}" for m in minutes],
        "rent": [f"{value:.1f}".translate(swap) for value in rent],
    }
    return as_csv(columns, ";")


RENT_ROWS = {
    "area": ["1.234,5", "1,234", "80,25", 1500.5, "NA", None, "2 000,5", "-", "900", "33,3"],
    "built": [
        "03/11/99",
        "11/03/05",
        "01/01/68",  # 2068
        "01/01/69",  # 1969
        "15/06/45",
        "31/12/30",
        "03/04/2024",
        "2001-09-10",
        "NA",
        None,
    ],
    "opens": ["00:00", "23:59", "6:30 PM", "06:30:15", "12:00 AM", "NA", None, "", "12:00", "9:05"],
}


def matrix(seed):
    random = np.random.default_rng(seed)
    return random.normal(size=(N_ROWS, 3)).round(3), random


def species(seed):
    """Rows without names, three integer labels, and a list of weights."""
    X, random = matrix(seed)
    y = np.array([10, 20, 30])[(X + random.normal(0, 0.3, X.shape)).argmax(axis=1)]
    return {"json": {"X": X.tolist(), "y": y.tolist(), "sample_weight": [1, 2] * (N_ROWS // 2)}}


def counts(seed):
    """A CSV without a header, whose first column is a count."""
    X, random = matrix(seed)
    rows = zip(random.poisson(np.exp(1 + X[:, 0] / 2 - X[:, 1] / 3)), *X.T, strict=True)
    text = "".join(",".join(map(str, row)) + "\n" for row in rows)
    return {"content": text.encode(), "headers": {"Content-Type": "text/csv"}}


def flags(seed):
    """Named JSON columns, and boolean labels."""
    X, _ = matrix(seed)
    return {"json": {"X": dict(zip("abc", X.T.tolist(), strict=True)), "y": (X[:, 0] > X[:, 2]).tolist()}}


MATRIX_ROWS = [[0, 0, 0], [1.5, -1, 0.2], [None, 2, -1], ["NA", "0.5", "inf"], [-1e30, 1e-40, None]]


def loans(seed):
    """Named JSON columns, one of them a category, and labels of 0 and 1."""
    X, random = matrix(seed)
    grade = random.choice(["A", "B", "C", "NA"], N_ROWS)
    y = (X[:, 0] + 2 * np.isin(grade, ["B", "NA"]) + random.normal(0, 0.3, N_ROWS) > 1).astype(int)
    return {"json": {"X": {"net_income": X[:, 0].tolist(), "grade": grade.tolist()}, "y": y.tolist()}}


LOAN_ROWS = {"net income": [0.3, None, "NA", -2, 0, 1.1], "grade": ["A", "B", "NA", None, "Z", "C"]}
