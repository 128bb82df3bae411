"""What a person sees of work in progress: a bar on a terminal or in a notebook, and warnings."""

import shutil
import sys
import warnings
from collections.abc import Iterable, Mapping
from typing import Any, Self

from tqdm import tqdm

from ..errors import BoostdWarning
from .text import number


class ProgressBar:
    """On standard error, once the work has lasted `delay` seconds. It leaves no trace."""

    def __init__(self, delay: float = 1.0) -> None:
        is_watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
        width, height = shutil.get_terminal_size()  # tqdm hides on a terminal that reports no size.
        layout = "{elapsed} |{bar:16}| {desc}"
        self._bar = tqdm(
            total=1,
            ncols=width - 1,
            nrows=height,
            bar_format=layout,
            delay=delay,
            mininterval=0,
            miniters=0,
            leave=False,
            disable=not is_watched,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._bar.close()

    def say(self, text: str, share: float = 0.0) -> None:
        self._bar.set_description_str(text, refresh=False)
        self._bar.update(share - self._bar.n)

    def show(self, progress: Mapping[str, Any]) -> None:
        """A job's `progress`."""
        done, most = progress["round"], progress["rounds"]
        kind = "train" if progress["validation_loss"] is None else "validation"
        loss = number(progress[f"{kind}_loss"])
        self.say(f"Round {done:,} of at most {most:,}, {kind} loss {loss}", done / (max(done, most) + 1))


def warn(messages: Iterable[str]) -> None:
    """Python warnings that point at the user's own line."""
    for message in messages:
        frame, level = sys._getframe(), 1
        while frame.f_back and frame.f_globals.get("__package__") == __package__:
            frame, level = frame.f_back, level + 1
        warnings.warn(message, BoostdWarning, stacklevel=level)
