"""Loopy belief propagation, with the Bethe approximation to log Z."""

from typing import Annotated, Any, Literal

import numpy as np
from msgspec import Meta

from fgbench.compiled import Layout
from fgbench.inference.base import ZERO_PARTITION, Algorithm, Job
from fgbench.inference.bp import schedules, states
from fgbench.inference.bp.updates import General, Odds, Rules
from fgbench.inference.graph import Graph, graph_of
from fgbench.inference.iteration import Started, iterate, starting_logs
from fgbench.inference.search import IMPOSSIBLE, likely_states
from fgbench.inference.tables import collect
from fgbench.model import BatchResult, Floats, Status

#: Plain floats reach e^±708.
_PLAIN_RANGE = 690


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
    likely, outcomes = likely_states(job.batch, graph, effort=1e5 + 20 * structure.n_entries)
    start = starting_logs(job, options, likely)
    ranges, log_states = np.empty(len(job)), np.log(structure.cardinalities)
    states.log_ranges(graph, job.batch.log_values, log_states, np.empty(len(log_states)), ranges)

    result = job.blank().give_up(outcomes == IMPOSSIBLE, Status.failed, ZERO_PARTITION)
    kinds = (ranges > _PLAIN_RANGE).astype(int) + (ranges == np.inf)
    kinds[outcomes == IMPOSSIBLE] = -1
    for kind in set(kinds.tolist()) - {-1}:
        rows = np.flatnonzero(kinds == kind)
        odds = kind < 2 and structure.is_binary_pairwise
        result.put(rows, propagate(job.take(rows), graph, options, start[rows], kind > 0, odds))
    return result


def propagate(
    job: Job, graph: Graph, options: BP, start: Floats, wide: bool, odds: bool
) -> BatchResult:
    """BP in one kind of float, on vectors or on odds."""
    structure = job.structure
    layout = Layout.of(len(job), wide, together=options.schedule in ("sequential", "parallel"))
    rules = Rules(
        graph,
        graph.message_start[graph.slot_links],
        options.damping,
        fresh=layout.empty(structure.cardinalities.max(), groups=1),
        scratch=layout.empty(structure.table_sizes.max(initial=1), groups=1),
    )
    entries, by_state, by_link = structure.n_entries, structure.n_states, graph.message_start[-1]
    state = General(*map(layout.empty, (entries, by_state, by_link, by_link, by_state)))
    log_z, marginals = layout.plain.empty(1), layout.plain.empty(by_state)
    logs = layout.pack(job.batch.log_values)
    states.begin(rules, logs, layout.pack(start), marginals[:1], state, log_z)

    if odds:
        n, links = structure.n_variables, len(graph.link_slots)
        in_odds = Odds(*map(layout.empty, (3 * links, n, links, links, n)))
        states.to_odds(graph, state, in_odds)
        other_slots = 2 * graph.scope_start[graph.link_factors] + 1 - graph.link_slots
        plan = _plan(job, rules._replace(sources=graph.slot_links[other_slots]), options)
        progress = iterate(plan, in_odds, layout, options)
        states.from_odds(rules, in_odds.messages, state)
    else:
        progress = iterate(_plan(job, rules, options), state, layout, options)

    joint = layout.plain.empty(entries if job.factors else 0)
    converged = layout.pack(progress.converged[:, None].astype(float))
    states.conclude(rules, state, converged, log_z, marginals, joint)
    return progress.record(collect(job, layout, log_z, marginals, joint))


def _plan(job: Job, rules: Rules, options: BP) -> Any:
    if options.schedule == "random":
        return schedules.Random(rules, job.seeds, np.zeros(job.structure.n_variables, np.int64))
    if options.schedule == "residual":
        links = len(rules.graph.link_slots)
        winners = np.empty(2 * links, np.int64)
        return schedules.Residual(rules, options.tolerance, np.empty(links), winners)
    return (schedules.Parallel if options.schedule == "parallel" else schedules.Sequential)(rules)


ALGORITHM = Algorithm("Loopy belief propagation, and the Bethe log Z", BP, solve)
