"""When boosting ends, and which round is served. Entry m of a curve is the validation loss after round m."""

from collections.abc import Sequence

import numpy as np

from ..dtypes import Floats
from .presets import BoosterConfig


class Stopping:
    """Follows a curve as it grows."""

    def __init__(self, config: BoosterConfig) -> None:
        self._config = config
        self._seen = self._last_progress = 1

    def is_due(self, n_rounds: int, curve: Sequence[float]) -> bool:
        config = self._config
        for index in range(self._seen, len(curve)):
            if curve[index] < curve[self._last_progress] * (1 - config.tol):
                self._last_progress = index
        self._seen = max(1, len(curve))
        if curve and config.n_iter_no_change:
            patience = max(config.n_iter_no_change, config.patience_share * n_rounds)
            if n_rounds - self._last_progress >= patience:
                return True
        return n_rounds >= config.n_estimators


def served_round(config: BoosterConfig, n_rounds: int, curve: Sequence[float] | Floats) -> int:
    """With early stopping the best round, and otherwise the last."""
    return 1 + int(np.argmin(curve[1:])) if config.n_iter_no_change and len(curve) else n_rounds
