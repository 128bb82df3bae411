"""From a pandas data frame to a served model.   Run: python examples/data_frame.py

Needs pandas and scikit-learn.
"""

from pathlib import Path

import pandas as pd
from sklearn.model_selection import train_test_split

import boostd

X = pd.read_csv(Path(__file__).with_name("churn.csv"), parse_dates=["joined"])
y = X.pop("churn")
X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.2, random_state=0)

model = boostd.Classifier().fit(X_train, y_train)  # In this process.
print(f"AUC on {len(X_test)} unseen customers: {model.measure(X_test, y_test)['metrics']['auc']:.3f}")

with boostd.Client() as client:
    client.upload("churn", model)
    served = client.predict_proba("churn", X_test)

assert (served == model.predict_proba(X_test)).all()
print(X_test.assign(risk=served[:, 1]).nlargest(5, "risk").to_string())
