"""The jobs that the threads of one tree share."""

import numpy as np

from ..jit.compiler import pasted, routine
from . import thread_team as crew
from .fixed_point import measure_part, total_part
from .partition import deal_share, sweep_share
from .routing import route_part
from .search import build_share, search_block
from .sweeping import clear_leaves
from .workspace import Workspace

MEASURE, TOTAL, SWEEP, DEAL, BUILD, SEARCH, ROUTE = range(7)


@pasted
def _run(w: Workspace, job: int, task: int, n_tasks: int, seat: int) -> None:
    n_parts, backwards = len(w.leaf_sums), 2 * task >= n_tasks
    first, stop = n_parts * task // n_tasks, n_parts * (task + 1) // n_tasks
    if job == SEARCH:
        search_block(w, task, seat)
    elif job == BUILD:
        build_share(w, task, n_tasks, seat)
    elif job == DEAL:
        deal_share(w, task, n_tasks, seat, backwards)
    elif job == SWEEP:
        sweep_share(w, w.part_starts[first], w.part_starts[stop], seat, backwards)
    else:
        for part in range(first, stop):
            if job == MEASURE:
                measure_part(w, part)
                clear_leaves(w, w.part_starts[part], w.part_starts[part + 1])
            elif job == TOTAL:
                total_part(w, part)
            else:
                route_part(w, part, seat)


@routine
def take_tasks(w: Workspace, ticket: int, seat: int) -> None:
    """Each thread starts at tasks of its own, whose memory is in its cache, and then helps with the rest."""
    job, n_tasks = crew.read_ticket(ticket)
    for offset in range(n_tasks):
        task = (seat * n_tasks // len(w.row_buffers) + offset) % n_tasks
        if crew.claim(w.board, ticket, task):
            _run(w, job, task, n_tasks, seat)
            crew.finish(w.board)


@pasted
def share(w: Workspace, job: int, pieces: int) -> None:
    """Do a job that falls in so many pieces, with whichever helpers are there."""
    n_tasks = pieces if job == SEARCH else max(1, min(pieces, len(w.row_buffers)))
    seat: int = np.int64(0)  # type: ignore[assignment]  # A literal would get its own compilation.
    take_tasks(w, crew.post(w.board, job, n_tasks), seat)
    crew.await_tasks(w.board, n_tasks)
