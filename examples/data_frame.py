"""Fit on a pandas data frame, and get probabilities back as one.   Run: python examples/data_frame.py

Frames travel as Parquet, which is quick and keeps their types. Needs httpx, pandas and pyarrow.
"""

import os
from pathlib import Path
from typing import Any

import httpx
import pandas as pd

key = os.environ.get("BOOSTD_API_KEY")
client = httpx.Client(
    base_url=os.environ.get("BOOSTD_URL", "http://127.0.0.1:8000"),
    headers={"Authorization": f"Bearer {key}"} if key else None,
    timeout=None,  # A fit answers when it is done.
)


def send(method: str, path: str, frame: pd.DataFrame, **options: str) -> Any:
    headers = {"Content-Type": "application/vnd.apache.parquet"}
    body = frame.to_parquet(index=False)
    response = client.request(method, path, params=options, headers=headers, content=body)
    if response.is_error:
        raise SystemExit(response.json()["detail"])
    return response.json()


customers = pd.read_csv(Path(__file__).with_name("churn.csv"), parse_dates=["joined"])
train = customers.sample(frac=0.8, random_state=0)
test = customers.drop(train.index)

send("PUT", "/models/churn", train, target="churn")

metrics = send("POST", "/models/churn/score", test)["metrics"]
print(f"AUC on {len(test)} unseen customers: {metrics['auc']:.3f}")

answer = send("POST", "/models/churn/predict_proba", test)
probabilities = pd.DataFrame(answer["probabilities"], test.index, answer["classes"])
print(test.assign(risk=probabilities["yes"]).nlargest(5, "risk").to_string())
