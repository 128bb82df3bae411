"""When boosting ends, and which round is served."""

import time

from app.core.presets import Settings


class Stopping:
    """Follows a validation curve, whose entry m is the loss after round m."""

    def __init__(self, settings: Settings, started: float) -> None:
        self._settings = settings
        self._deadline = started + (settings.time_budget or float("inf"))
        self._seen = self._last_progress = self._best = 1
        self.is_out_of_time = False

    def is_due(self, n_rounds: int, curve: list[float]) -> bool:
        for index in range(self._seen, len(curve)):
            if curve[index] < curve[self._best]:
                self._best = index
            if curve[index] < curve[self._last_progress] * (1 - self._settings.tol):
                self._last_progress = index
        self._seen = max(1, len(curve))
        patience = self._settings.n_iter_no_change
        if n_rounds >= self._settings.n_estimators or (
            curve and patience and n_rounds - self._last_progress >= patience
        ):
            return True
        self.is_out_of_time = time.monotonic() >= self._deadline
        return self.is_out_of_time

    def served(self, n_rounds: int) -> int:
        """With early stopping the best round, and otherwise the last."""
        return self._best if self._settings.n_iter_no_change and self._seen > 1 else n_rounds
