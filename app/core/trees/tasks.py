"""The jobs that the threads of one tree share."""

import numpy as np

from app.core.machine.jit import routine, step
from app.core.trees import crew
from app.core.trees.pairs import measure_part, quantise_part
from app.core.trees.partition import divide_rows
from app.core.trees.routing import route_part
from app.core.trees.search import build_share, search_block
from app.core.trees.workspace import Workspace

MEASURE, QUANTISE, DIVIDE, BUILD, SEARCH, ROUTE = range(6)


@step
def _run(w: Workspace, job: int, task: int, n_tasks: int) -> None:
    if job == SEARCH:
        search_block(w, task)
    elif job == BUILD:
        build_share(w, task, n_tasks)
    elif job == DIVIDE:
        divide_rows(w, task, n_tasks)
    else:
        n_parts = len(w.leaf_sums)
        for part in range(n_parts * task // n_tasks, n_parts * (task + 1) // n_tasks):
            if job == MEASURE:
                measure_part(w, part)
            elif job == QUANTISE:
                quantise_part(w, part)
            else:
                route_part(w, part, task)


@routine
def take_tasks(w: Workspace, ticket: int, seat: int) -> None:
    """Each thread starts at tasks of its own, whose memory is in its cache, and then helps with the rest."""
    job, n_tasks = crew.read_ticket(ticket)
    for offset in range(n_tasks):
        task = (seat * n_tasks // len(w.row_buffers) + offset) % n_tasks
        if crew.claim(w.board, ticket, task):
            _run(w, job, task, n_tasks)
            crew.finish(w.board)


@step
def share(w: Workspace, job: int, pieces: int) -> None:
    """Do a job that falls in so many pieces, with whichever helpers are there."""
    n_tasks = pieces if job == SEARCH else max(1, min(pieces, len(w.row_buffers)))
    seat: int = np.int64(0)  # type: ignore[assignment]  # A literal would get its own compilation.
    take_tasks(w, crew.post(w.board, job, n_tasks), seat)
    crew.await_tasks(w.board, n_tasks)
