"""Naive mean field: coordinate ascent on a lower bound of log Z.

    q_i(x) ∝ exp Σ_{a ∋ i} E_q[log ψ_a | x_i = x]
    log Z  ≥ Σ_a E_q[log ψ_a] + Σ_i H(q_i)

The bound holds for any q, converged or not. With zeros in the tables it is finite only if q gives
them no weight, so q starts on one state of positive weight, and the ascent keeps it off them.
"""

from typing import NamedTuple

import numpy as np

from fgbench.compiled import (
    Layout,
    Pack,
    Pointer,
    kernel,
    like,
    log,
    minimum,
    raw,
    row,
    where,
)
from fgbench.inference.base import ZERO_PARTITION, Algorithm, Job
from fgbench.inference.graph import Graph, graph_of
from fgbench.inference.iteration import Started, iterate, starting_logs, sweep
from fgbench.inference.search import FOUND, GAVE_UP, IMPOSSIBLE, likely_states
from fgbench.inference.tables import collect, contract, exp_scaled, outer, sum_unaries, total
from fgbench.model import BatchResult, Floats, Ints, Status

#: Stands for log 0, as 0 × −inf must be 0 here. Any weight above 1e-290 on it rules a state out.
_LOG_ZERO = -1e300


class _Plan(NamedTuple):
    graph: Graph
    #: Where the belief of each slot's variable starts.
    sources: Ints
    #: Room for two vectors and one table.
    field: np.ndarray
    term: np.ndarray
    scratch: np.ndarray


class _State(NamedTuple):
    logs: Pointer
    log_priors: Pointer
    beliefs: Pointer


def solve(job: Job, options: Started) -> BatchResult:
    structure, graph, logs = job.structure, graph_of(job.structure), job.batch.log_values
    likely, outcomes = likely_states(job.batch, graph, effort=2e8 + 100 * structure.n_entries)
    start = starting_logs(job, options, likely)
    for model in np.flatnonzero(logs.min(axis=1) == -np.inf):
        hard = np.minimum.reduceat(logs[model], structure.table_start[:-1]) == -np.inf
        pinned = np.zeros(structure.n_variables, bool)
        pinned[structure.scope_variables[hard[structure.slot_factors]]] = True
        start[model, np.repeat(pinned, structure.cardinalities)] = -np.inf
        start[model, (structure.state_start[:-1] + np.maximum(likely[model], 0))[pinned]] = 0

    result = job.blank().give_up(outcomes == IMPOSSIBLE, Status.failed, ZERO_PARTITION)
    result.give_up(outcomes == GAVE_UP, Status.failed, "found no state of positive weight")
    found = outcomes == FOUND
    job.fill(result, found, lambda part: _ascend(part, graph, options, start[found]))
    return result


def _ascend(job: Job, graph: Graph, options: Started, start: Floats) -> BatchResult:
    structure, layout = job.structure, Layout.of(len(job))
    most_states = structure.cardinalities.max()
    sizes = (most_states, most_states, structure.table_sizes.max(initial=1))
    plan = _Plan(
        graph,
        structure.state_start[structure.scope_variables],
        *(layout.empty(size, groups=1) for size in sizes),
    )
    logs = layout.pack(np.maximum(job.batch.log_values, _LOG_ZERO))
    state = _State(logs, layout.empty(structure.n_states), layout.pack(start))
    _begin(graph, state)
    progress = iterate(plan, state, layout, options)
    log_z, joint = layout.empty(1), layout.empty(structure.n_entries if job.factors else 0)
    _conclude(plan, state, log_z, joint)
    return progress.record(collect(job, layout, log_z, state.beliefs, joint))


@kernel
def _begin(graph: Graph, states: _State) -> None:
    g = raw(graph)
    for group in range(len(states.logs)):
        state = row(states, group)
        sum_unaries(g, state.logs, like(state.logs, 0.0), state.log_priors)
        for variable in range(len(g.cardinalities)):
            belief, count = state.beliefs + g.state_start[variable], g.cardinalities[variable]
            exp_scaled(belief, count, belief)
            scale = 1.0 / total(belief, count)
            for x in range(count):
                belief[x] *= scale


@sweep.of(_Plan)
def _sweep(plan: _Plan, state: _State, model: int, iteration: int) -> Pack:
    """The residual is BP's: one minus the smallest ratio of an old belief to a new one."""
    g, field, ratio = plan.graph, plan.field, like(state.beliefs, 1.0)
    for variable in range(len(g.cardinalities)):
        start, count = g.state_start[variable], g.cardinalities[variable]
        for x in range(count):
            field[x] = state.log_priors[start + x]
        for link in range(g.link_start[variable], g.link_start[variable + 1]):
            contract(g, link, state.logs, state.beliefs, plan.sources, plan.scratch, plan.term)
            for x in range(count):
                field[x] += plan.term[x]
        exp_scaled(field, count, field)
        scale = 1.0 / total(field, count)
        for x in range(count):
            belief = field[x] * scale
            ratio = minimum(ratio, state.beliefs[start + x] / belief)
            state.beliefs[start + x] = belief
    return 1.0 - ratio


@kernel
def _conclude(plan_arrays: _Plan, states: _State, log_zs: np.ndarray, joints: np.ndarray) -> None:
    plan = raw(plan_arrays)
    g, weights = plan.graph, plan.scratch
    for group in range(len(log_zs)):
        state, log_z, joint = row((states, log_zs, joints), group)
        bound = like(log_z, 0.0)
        for factor in range(len(g.scope_start) - 1):
            start = g.table_start[factor]
            outer(g, factor, -1, state.beliefs, plan.sources, weights)
            for k in range(g.table_start[factor + 1] - start):
                bound += weights[k] * state.logs[start + k]
                if len(joint):
                    joint[start + k] = weights[k]
        for at in range(len(state.beliefs)):
            belief = state.beliefs[at]
            bound -= where(belief > 0.0, belief * log(belief), 0.0)
        log_z[0] = bound


ALGORITHM = Algorithm("Naive mean field, a lower bound on log Z", Started, solve)
