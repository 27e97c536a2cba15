"""Loopy belief propagation, with the Bethe approximation to log Z."""

from typing import Annotated, Any, Literal

import numpy as np
from msgspec import Meta

from fgbench.compiled import Layout
from fgbench.inference.base import ZERO_PARTITION, Algorithm, Job
from fgbench.inference.bp import schedules, states  # noqa: F401 (states has methods of the driver)
from fgbench.inference.bp.updates import General, Odds
from fgbench.inference.graph import Graph, graph_of, specialised
from fgbench.inference.iteration import Started, iterate, starting_logs
from fgbench.inference.search import IMPOSSIBLE, likely_states
from fgbench.model import BatchResult, Floats, Status


class BP(Started, frozen=True, kw_only=True):
    schedule: Annotated[
        Literal["sequential", "random", "parallel", "residual"],
        Meta(description="the order of the messages"),
    ] = "sequential"
    damping: Annotated[
        float, Meta(ge=0, lt=1, description="d, where a message becomes old^d × new^(1 − d)")
    ] = 0.0


def solve(job: Job, options: BP) -> BatchResult:
    structure, graph = job.structure, graph_of(job.structure)
    likely, outcomes = likely_states(job.batch, graph)
    start = starting_logs(job, options, likely)
    kinds = -(outcomes == IMPOSSIBLE).astype(int)
    if structure.is_binary_pairwise:
        kinds += job.batch.log_values[:, structure.table_start[:-1]].min(1, initial=0) > -np.inf

    def run(kind: int, rows: Any) -> BatchResult:
        if kind < 0:
            return job.take(rows).blank().give_up(slice(None), Status.failed, ZERO_PARTITION)
        return job.take(rows).plain_then_wide(
            lambda part, some, wide: propagate(
                part, graph, options, start[rows][some], wide, kind > 0
            )
        )

    return job.by_kind(kinds, run)


def propagate(
    job: Job, graph: Graph, options: BP, start: Floats, wide: bool, odds: bool
) -> BatchResult:
    """BP in one kind of float, on vectors or on odds."""
    structure, graph = job.structure, specialised(graph)
    layout = Layout.of(len(job), wide, together=options.schedule in ("sequential", "parallel"))
    n, by_state, links = structure.n_variables, structure.n_states, len(graph.link_slots)
    by_link, largest = int(graph.message_start[-1]), structure.largest_table
    state: Any = General(
        graph,
        graph.message_start[graph.slot_links],
        options.damping,
        *layout.arrays(
            structure.n_entries, by_state, by_link, by_link, by_state, by_state, largest
        ),
        *layout.plain.arrays(by_state, 1),
    )
    refill_cost = 4
    if odds:
        partners = graph.slot_links[
            2 * graph.scope_start[graph.link_factors] + 1 - graph.link_slots
        ]
        arrays: Any = (*layout.arrays(3 * links, n, links, links, n), state)
        state, refill_cost = Odds(graph, partners, options.damping, *arrays), 12
    schedule = _schedule(job, links, options)
    return iterate(
        job, options, layout, schedule, state, state.messages, start, refill_cost, not wide
    )


def _schedule(job: Job, links: int, options: BP) -> Any:
    if options.schedule == "random":
        return schedules.Random(job.seeds, np.zeros(job.structure.n_variables, np.int64))
    if options.schedule == "residual":
        return schedules.Residual(options.tolerance, np.empty(links), np.empty(2 * links, np.int64))
    return schedules.Parallel() if options.schedule == "parallel" else schedules.Sequential()


ALGORITHM = Algorithm("Loopy belief propagation, and the Bethe log Z", BP, solve)
