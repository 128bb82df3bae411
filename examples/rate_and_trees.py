"""How the learning rate trades against the number of trees, on Hastie's ten-feature problem.

Start `boostd serve`, then run this file. BOOSTD_URL and BOOSTD_API_KEY are read if they are set.
"""

import os

import httpx
import numpy as np

ROUNDS = (10, 100, 400, 1200)

X = np.random.default_rng(0).normal(size=(6000, 10))
y = (X**2).sum(axis=1) > 9.34
train = {"X": X[:1560].tolist(), "y": y[:1560].tolist()}
test = {"X": X[1560:].tolist(), "y": y[1560:].tolist()}

key = os.environ.get("BOOSTD_API_KEY")
with httpx.Client(
    base_url=os.environ.get("BOOSTD_URL", "http://127.0.0.1:8000"),
    headers={"Authorization": f"Bearer {key}"} if key else {},
    timeout=120,
) as client:
    print("Held-out log loss after so many rounds")
    print(f"{'rate':>6}", *(f"{rounds:>7}" for rounds in ROUNDS), "   best")
    for rate in (1.0, 0.3, 0.1, 0.03):
        params = {"learning_rate": rate, "n_estimators": ROUNDS[-1], "max_depth": 3}
        model = client.post("/models", json=train | {"params": params}).raise_for_status().json()
        scored = client.post(f"/models/{model['id']}/score?staged=true", json=test).raise_for_status().json()
        client.delete(f"/models/{model['id']}")
        losses, best = [stage["log_loss"] for stage in scored["stages"]], scored["best_iteration"]
        print(
            f"{rate:>6}",
            *(f"{losses[rounds - 1]:>7.3f}" for rounds in ROUNDS),
            f"   {losses[best - 1]:.3f} at {best}",
        )
