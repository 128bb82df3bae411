"""Running a job from the terminal: a progress bar while it lasts, and Ctrl-C to cancel it."""

import signal
import time

from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

from .client import Client, Json, Upload
from .errors import Exit, Failure
from .options import Query
from .reports import number

_PENDING = ("queued", "running")


class _ProgressBar(Progress):
    """On standard error, and only if that is a terminal."""

    def __init__(self) -> None:
        console = Console(stderr=True)
        columns = SpinnerColumn(), BarColumn(24), TimeElapsedColumn(), TextColumn("{task.description}")
        super().__init__(*columns, console=console, transient=True, disable=not console.is_terminal)
        self._task = self.add_task("Sending the table", total=None)

    def show(self, job: Json) -> None:
        if not (now := job["progress"]):
            waiting = "Waiting in the queue" if job["status"] == "queued" else "Reading the table"
            self.update(self._task, description=waiting)
            return
        kind = "train" if now["validation_loss"] is None else "validation"
        text = (
            f"Round {now['round']:,} of at most {now['rounds']:,}, {kind} loss {number(now[f'{kind}_loss'])}"
        )
        self.update(self._task, description=text, completed=now["round"], total=now["rounds"] + 1)


def run(client: Client, method: str, path: str, upload: Upload, query: Query) -> Json:
    """Start a job, and return its result."""
    job = None
    try:
        with _ProgressBar() as bar:
            # An upload that is cut short starts nothing, but a whole one does. So from its last byte until
            # the job's id is known, a first Ctrl-C has to wait.
            upload.on_sent = lambda: signal.signal(signal.SIGINT, _hold_interrupt)
            job = client.json(method, path, upload, query=query, headers={"Prefer": "respond-async"})
            if signal.signal(signal.SIGINT, signal.default_int_handler) is signal.default_int_handler:
                raise KeyboardInterrupt
            job = _follow(client, job, bar)
    except KeyboardInterrupt:
        if job is None:
            raise Failure("Interrupted.", Exit.INTERRUPTED) from None
        job = client.json("DELETE", f"/jobs/{job['id']}")
        if job["status"] == "cancelled":
            raise Failure("The job is cancelled, and nothing was stored.", Exit.INTERRUPTED) from None
    if job["error"]:
        raise client.failure_for(job["error"])
    if job["result"] is None:
        raise Failure("The job succeeded, but its version has since been deleted.", Exit.NOT_FOUND)
    result: Json = job["result"]
    return result


def _hold_interrupt(*_: object) -> None:
    """Restore the usual handler. `run` takes that as a sign of Ctrl-C, and a second one interrupts."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


def _follow(client: Client, job: Json, bar: _ProgressBar) -> Json:
    name = job["id"]
    try:
        while job["status"] in _PENDING:
            for job in client.watch(name):
                bar.show(job)
            if job["status"] in _PENDING:  # A proxy or the service closed the stream early.
                time.sleep(1)
    except Failure as failure:
        detail = f"{failure.message} The job may still be running: see /jobs/{name}."
        raise Failure(detail, Exit(failure.exit_code)) from None
    return job
