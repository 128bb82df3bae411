"""A fit in this process, with a progress bar, which an interrupt stops."""

import sys
from concurrent.futures import Future, wait
from functools import cache
from threading import Thread

from threadpoolctl import ThreadpoolController

from ..core.training.results import Progress
from ..core.warmup import is_compiled, warm_up
from ..errors import Cancelled
from ..modeling.model import Model
from ..modeling.training import fit_model
from ..tables.payload import Payload
from .feedback import ProgressBar

_thread_pools = cache(ThreadpoolController)  # Finding them takes milliseconds.


@cache
def compile_kernels() -> None:
    if not is_compiled():
        print("boostd is compiling for this machine. It takes about a minute, once.", file=sys.stderr)
        warm_up()


def fit_watched(payload: Payload, threads: int) -> Model:
    """The fit has a thread of its own, since Python cannot interrupt one that is inside a kernel."""
    compile_kernels()
    result: Future[Model] = Future()
    latest: Progress | None = None
    is_wanted = True

    def listen(progress: Progress) -> None:
        nonlocal latest
        if not is_wanted:
            raise Cancelled("The fit was interrupted.")
        latest = progress

    def work() -> None:
        try:
            result.set_result(fit_model(payload, threads=threads, progress=listen))
        except BaseException as error:
            result.set_exception(error)

    try:
        # Products are small, and on a busy machine BLAS's spinning threads slow a fit several times over.
        with _thread_pools().limit(limits=1, user_api="blas"), ProgressBar() as bar:
            Thread(target=work, name="boostd-fit", daemon=True).start()
            while not wait([result], timeout=0.1).done:
                bar.show(latest._asdict()) if latest else bar.say("Reading the table")
    finally:
        is_wanted = False
    return result.result()
