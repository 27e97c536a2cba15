"""Gibbs sampling: each pass draws every variable in turn, given all the others.

The marginals are the shares of the passes after the burn-in, over all chains. Each chain has its
own stream, and its own random start of positive weight. The residual is R̂ − 1 at the worst state
(Gelman and Rubin, on half chains), which is infinite if chains are stuck apart.
"""

from typing import Annotated, Any, NamedTuple

import numpy as np
from msgspec import Meta

from fgbench.compiled import (
    LANES,
    Layout,
    Pack,
    Pointer,
    first_lane,
    kernel,
    like,
    method,
    raw,
    where,
)
from fgbench.inference.base import ZERO_PARTITION, Algorithm, Job
from fgbench.inference.graph import Graph, graph_of
from fgbench.inference.lanes import completed
from fgbench.inference.search import FOUND, IMPOSSIBLE, likely_states
from fgbench.inference.streams import draw_lanes
from fgbench.inference.tables import total, weigh
from fgbench.model import BatchResult, Floats, Ints, ModelBatch, Status, Structure
from fgbench.options import Options


class Gibbs(Options, frozen=True, kw_only=True):
    passes: Annotated[int, Meta(ge=4, le=2**50, description="the passes counted, a chain")] = 10_000
    burn_in: Annotated[int, Meta(ge=0, le=2**50, description="the passes before those")] = 1000
    chains: Annotated[int, Meta(ge=1, le=4096, description="the chains a model")] = 8
    tolerance: Annotated[
        float, Meta(ge=0, le=1e6, description="the largest R̂ − 1 that counts as converged")
    ] = 0.01


class _General(NamedTuple):
    """One chain on any model."""

    graph: Graph
    tables: Pointer
    priors: Pointer
    weights: Pointer
    #: In plain packs: each variable's state; how often each state and, if wanted, each entry came.
    states: Pointer
    counts: Pointer
    entry_counts: Pointer
    #: The current entry of each factor.
    entries: Ints


class _Spins(NamedTuple):
    """A chain a lane on binary pairwise models. It draws the same samples as `_General`."""

    graph: Graph
    tables: Pointer
    priors: Pointer
    weights: Pointer
    states: Pointer
    counts: Pointer
    #: For each link: the other variable, and the entries (0, 0), (0, 1), (1, 0) and (1, 1).
    neighbours: Ints
    corners: Ints


@method
def _pass(chain: Any, stream: Pointer) -> None:
    """Draw each variable once, and count."""


@_pass.of(_General)
def _general_pass(chain: _General, stream: Pointer) -> None:
    g, weights = chain.graph, chain.weights
    for variable in range(len(g.cardinalities)):
        first, end = g.link_start[variable], g.link_start[variable + 1]
        count, old = g.cardinalities[variable], int(first_lane(chain.states[variable]))
        for x in range(count):
            weight = chain.priors[g.state_start[variable] + x]
            for link in range(first, end):
                step = (x - old) * g.strides[g.link_slots[link]]
                weight *= chain.tables[chain.entries[g.link_factors[link]] + step]
            weights[x] = weight

        # A draw is below 1, so a state of weight zero is never reached.
        level, below, new = like(weights, draw_lanes(stream)) * total(weights, count), weights[0], 0
        for x in range(1, count):
            new += int(first_lane(where(level < below, 0.0, 1.0)))
            below += weights[x]
        for link in range(first, end):
            chain.entries[g.link_factors[link]] += (new - old) * g.strides[g.link_slots[link]]
        chain.states[variable] = like(chain.states, new)
        chain.counts[g.state_start[variable] + new] += 1.0
    for factor in range(len(chain.entries) if len(chain.entry_counts) else 0):
        chain.entry_counts[chain.entries[factor]] += 1.0


@_pass.of(_Spins)
def _spin_pass(chain: _Spins, stream: Pointer) -> None:
    g = chain.graph
    for variable in range(len(g.cardinalities)):
        down, up = chain.priors[2 * variable], chain.priors[2 * variable + 1]
        for link in range(g.link_start[variable], g.link_start[variable + 1]):
            other, at = chain.states[chain.neighbours[link]] > 0.0, chain.corners + 4 * link
            down *= where(other, chain.tables[at[1]], chain.tables[at[0]])
            up *= where(other, chain.tables[at[3]], chain.tables[at[2]])
        new = where(like(up, draw_lanes(stream)) * (down + up) < down, 0.0, 1.0)
        chain.states[variable] = new
        chain.counts[2 * variable] += 1.0 - new
        chain.counts[2 * variable + 1] += new


@kernel
def _run(chain_arrays: Any, stream_array: np.ndarray, passes: int) -> None:
    chain, stream = raw((chain_arrays, stream_array))
    for _ in range(passes):
        _pass(chain, stream)


@kernel
def _weigh(graph: Graph, logs: Pack, log_priors: Pack, tables: Pack, priors: Pack) -> None:
    weigh(*raw((graph, logs, log_priors, tables, priors)))


def sample(
    job: Job, graph: Graph, states: Ints, seeds: np.ndarray, options: Gibbs, wide: bool, spins: bool
) -> tuple[Floats, Floats]:
    """`states` and `seeds` have a row a chain, by model. Returns counts by chain, half and state,
    and by chain and entry."""
    structure, layout = job.structure, Layout(LANES if spins else 1, wide)
    n, n_states, n_entries = structure.n_variables, structure.n_states, structure.n_entries
    tables, priors, weights = layout.arrays(n_entries, n_states, structure.cardinalities.max())
    lengths = (n_entries, n_states, n, n_states, n_entries * job.factors, 4)
    logs, log_priors, current, counts, entry_counts, stream = layout.plain.arrays(*lengths)
    entries = np.zeros(structure.n_factors, np.int64)
    chain: Any = _General(graph, tables, priors, weights, current, counts, entry_counts, entries)
    if spins:
        other_slots = 2 * graph.scope_start[graph.link_factors] + 1 - graph.link_slots
        own, other = graph.strides[graph.link_slots], graph.strides[other_slots]
        corners = (
            graph.table_start[graph.link_factors, None] + np.c_[0 * own, other, own, own + other]
        )
        chain = _Spins(*chain[:6], graph.scope_variables[other_slots], corners)  # type: ignore[call-arg]

    halves = np.empty((len(states), 2, n_states))
    by_entry = np.empty((len(states), len(entry_counts)))
    stretch = 1 + 2**24 // (n + len(graph.link_slots))  # so that Ctrl-C is heard
    for first in range(0, len(states), layout.width):
        rows = np.minimum(np.arange(first, first + layout.width), len(states) - 1)
        logs["lanes"][:, 0] = job.batch.log_values[rows // options.chains].T
        current["lanes"][:, 0], stream["lanes"][:, 0] = states[rows].T, seeds[rows].view(float).T
        entries[:] = structure.table_start[:-1]
        np.add.at(
            entries,
            structure.slot_factors,
            states[first, structure.scope_variables] * graph.strides,
        )
        _weigh(graph, logs, log_priors, tables, priors)
        for part, passes in enumerate([options.burn_in, *_halves(options)]):
            counts["lanes"] = 0
            if part < 2:
                entry_counts["lanes"] = 0
            for done in range(0, passes, stretch):
                _run(chain, stream, min(stretch, passes - done))
            halves[rows, max(part - 1, 0)] = counts["lanes"][:, 0].T
        by_entry[rows] = entry_counts["lanes"][:, 0].T
    return halves, by_entry


def _halves(options: Gibbs) -> list[int]:
    return [options.passes // 2, options.passes - options.passes // 2]


def starts_of(job: Job, chains: int) -> tuple[Ints, np.ndarray, Ints]:
    """By model and chain: a random state of positive weight, and a seed. And each search's end."""
    structure, n = job.structure, job.structure.n_variables
    states = np.empty((len(job), chains, n), np.int64)
    seeds, outcomes = np.empty((len(job), chains, 4), np.uint64), np.zeros(len(job), np.int64)
    # The search sees only the zeros, and one more factor a variable with random preferences.
    arities = np.append(structure.arities, np.ones(n, int))
    tempted = Structure(structure.cardinalities, arities, np.r_[structure.scope_variables, :n])
    graph = graph_of(tempted)
    for model, logs in enumerate(job.batch.log_values):
        rng, zeros = np.random.default_rng(job.seeds[model]), np.where(logs > -np.inf, 0, logs)
        seeds[model] = rng.integers(2**64, size=(chains, 4), dtype=np.uint64)
        for chain in range(chains):
            guide = ModelBatch(tempted, np.append(zeros, rng.random(structure.n_states))[None])
            chosen, (outcomes[model],) = likely_states(guide, graph, thorough=True)
            states[model, chain] = np.flatnonzero(chosen) - structure.state_start[:-1]
            if outcomes[model] != FOUND:
                break
    return states, seeds, outcomes


def _needs_wide(structure: Structure, logs: Floats) -> np.ndarray:
    """Whether the product of some variable's factors can leave the range of plain floats."""
    first = structure.table_start[:-1]
    lows = np.minimum.reduceat(np.where(logs > -np.inf, logs, np.inf), first, axis=1)
    ranges = np.zeros((len(logs), structure.n_variables))
    widths = (np.maximum.reduceat(logs, first, axis=1) - lows)[:, structure.slot_factors]
    np.add.at(ranges, (slice(None), structure.scope_variables), widths)
    return ranges.max(axis=1) > 650


def _disagreement(halves: Floats, options: Gibbs) -> Floats:
    """R̂ − 1 for each model, from counts by model, chain, half and state."""
    n = options.passes // 2
    shares = (halves / np.array(_halves(options))[:, None]).reshape(
        len(halves), -1, halves.shape[-1]
    )
    within = (shares * (1 - shares)).mean(axis=1) * n / (n - 1)
    between = shares.var(axis=1, ddof=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        ratios = np.where(between > 0, between / within, 0)
    worst = np.maximum(np.sqrt((n - 1) / n + ratios.max(axis=1)) - 1, 0)
    # One chain that never moves agrees with itself, which shows nothing.
    return np.where((options.chains == 1) & (within.max(axis=1) == 0), np.inf, worst)


def solve(job: Job, options: Gibbs) -> BatchResult:
    structure, graph = job.structure, graph_of(job.structure)
    states, seeds, outcomes = starts_of(job, options.chains)

    def run(kind: int, rows: Any) -> BatchResult:
        part = job.take(rows)
        result, chains = part.blank(), len(part) * options.chains
        if kind < 0:
            reason = ZERO_PARTITION if -kind == IMPOSSIBLE else "found no state of positive weight"
            return result.give_up(slice(None), Status.failed, reason)
        spins = structure.is_binary_pairwise and not job.factors
        flat = (states[rows].reshape(chains, -1), seeds[rows].reshape(chains, 4))
        halves, by_entry = sample(part, graph, *flat, options, kind == 1, spins)
        halves = halves.reshape(len(part), options.chains, 2, -1)
        samples = options.chains * options.passes
        result.marginals = halves.sum(axis=(1, 2)) / samples
        result.factor_marginals = (
            by_entry.reshape(len(part), options.chains, -1).sum(axis=1) / samples
        )
        result.residual, result.iterations[:] = _disagreement(halves, options), options.passes
        result.log_z[:] = 0
        completed(
            result, np.where(result.residual <= options.tolerance, Status.ok, Status.not_converged)
        )
        result.log_z[:] = np.nan
        return result

    wide = _needs_wide(structure, job.batch.log_values)
    return job.by_kind(np.where(outcomes != FOUND, -outcomes, wide), run)


ALGORITHM = Algorithm("Gibbs sampling in several chains; marginals only", Gibbs, solve)
