"""The jobs that one tree's threads share. Each is cut into tasks: runs of rows, or feature groups."""

from ..jit.compiler import routine, step
from . import thread_team
from .finalize import sum_leaves_of_part
from .fixed_point import measure_part, quantize_part
from .leaf_ids import clear_leaf_ids
from .partition import scatter_rows, sweep_rows
from .split_search import build_partial, search_group
from .workspace import Workspace

MEASURE, QUANTIZE, SWEEP, SCATTER, BUILD, SEARCH, SUM_LEAVES = range(7)


@step
def _run(ws: Workspace, job: int, task: int, n_tasks: int, thread_id: int) -> None:
    """Do task number `task` of a job's `n_tasks`."""
    first, stop = ws.n_parts * task // n_tasks, ws.n_parts * (task + 1) // n_tasks
    backwards = 2 * task >= n_tasks
    if job == SEARCH:
        search_group(ws, task, thread_id)
    elif job == BUILD:
        build_partial(ws, task, n_tasks, thread_id)
    elif job == SCATTER:
        scatter_rows(ws, task, n_tasks, thread_id, backwards)
    elif job == SWEEP:
        sweep_rows(ws, ws.part_starts[first], ws.part_starts[stop], thread_id, backwards)
    else:
        for part in range(first, stop):
            if job == MEASURE:
                measure_part(ws, part)
                clear_leaf_ids(ws.partition, ws.part_starts[part], ws.part_starts[part + 1])
            elif job == QUANTIZE:
                quantize_part(ws, part)
            else:
                sum_leaves_of_part(ws, part, thread_id)


@routine
def take_tasks(ws: Workspace, ticket: int, thread_id: int) -> None:
    """Each thread starts at tasks of its own, whose memory is in its cache, and then helps with the rest."""
    job, n_tasks = thread_team.read_ticket(ticket)
    for offset in range(n_tasks):
        task = (thread_id * n_tasks // ws.n_threads + offset) % n_tasks
        if thread_team.claim(ws.board, ticket, task):
            _run(ws, job, task, n_tasks, thread_id)
            thread_team.finish(ws.board)


@step
def run_job(ws: Workspace, job: int, pieces: int) -> None:
    """Post a job of at most `pieces` tasks, work on it with the helpers, and return when it is done."""
    n_tasks = pieces if job == SEARCH else max(1, min(pieces, ws.n_threads))
    take_tasks(ws, thread_team.post(ws.board, job, n_tasks), 0)
    thread_team.await_tasks(ws.board, n_tasks)
