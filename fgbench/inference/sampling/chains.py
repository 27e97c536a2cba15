"""Gibbs chains: one at a time on any model, or one a lane on binary pairwise models."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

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
from fgbench.inference.graph import Graph
from fgbench.inference.streams import draw_lanes
from fgbench.inference.tables import total, weigh
from fgbench.model import Floats, Ints, Structure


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
    #: By factor: its current entry, and the slot of its last variable.
    entries: Ints
    last_slots: Ints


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


@method
def _energy(chain: Any, logs: Pointer, log_priors: Pointer) -> Pack:
    """The log weight of the current state."""


@_energy.of(_General)
def _general_energy(chain: _General, logs: Pointer, log_priors: Pointer) -> Pack:
    g, result = chain.graph, like(logs, 0.0)
    for variable in range(len(g.cardinalities)):
        result += log_priors[g.state_start[variable] + int(first_lane(chain.states[variable]))]
        for link in range(g.link_start[variable], g.link_split[variable]):
            if g.link_slots[link] == chain.last_slots[g.link_factors[link]]:
                result += logs[chain.entries[g.link_factors[link]]]
    return result


@_energy.of(_Spins)
def _spin_energy(chain: _Spins, logs: Pointer, log_priors: Pointer) -> Pack:
    g, result = chain.graph, like(logs, 0.0)
    for variable in range(len(g.cardinalities)):
        own = chain.states[variable] > 0.0
        result += where(own, log_priors[2 * variable + 1], log_priors[2 * variable])
        for link in range(g.link_start[variable], g.link_split[variable]):
            other, at = chain.states[chain.neighbours[link]] > 0.0, chain.corners + 4 * link
            down, up = (
                where(other, logs[at[1]], logs[at[0]]),
                where(other, logs[at[3]], logs[at[2]]),
            )
            result += where(own, up, down)
    return result


@kernel
def _anneal(chain_arrays: Any, arrays: tuple[Pointer, ...], steps: int) -> None:
    """Add the state's log weight under one step's model, multiply that in, and make a pass."""
    chain, (stream, logs, log_priors, log_weight, tables, priors) = raw((chain_arrays, arrays))
    for _ in range(steps):
        log_weight[0] += _energy(chain, logs, log_priors)
        for k in range(len(tables)):
            chain.tables[k] *= tables[k]
        for k in range(len(priors)):
            chain.priors[k] *= priors[k]
        _pass(chain, stream)


class Chains:
    """The arrays of one pack of chains. What goes in and out has a row a lane."""

    def __init__(self, structure: Structure, graph: Graph, wide: bool, count_entries: bool = False):
        spins = structure.is_binary_pairwise and not count_entries
        self.structure, self.graph = structure, graph
        self.layout = layout = Layout(LANES if spins else 1, wide)
        n, n_states, n_entries = structure.n_variables, structure.n_states, structure.n_entries
        numbers = layout.arrays(n_entries, n_states, structure.most_states)
        lengths = (n_entries, n_states, 4, n, n_states, n_entries * count_entries)
        self._logs, self._log_priors, self._stream, *tallies = layout.plain.arrays(*lengths)
        self.states, self.counts, self.entry_counts = (each["lanes"][:, 0].T for each in tallies)
        self._entries = np.zeros(structure.n_factors, np.int64)
        if spins:
            others = 2 * graph.scope_start[graph.link_factors] + 1 - graph.link_slots
            own, other = graph.strides[graph.link_slots], graph.strides[others]
            corners = (
                graph.table_start[graph.link_factors, None]
                + np.c_[0 * own, other, own, own + other]
            )
            rest: Any = (*tallies[:2], graph.scope_variables[others], corners)
        else:
            last_slots = np.zeros(structure.n_factors, np.int64)
            by_variable = np.argsort(structure.scope_variables, kind="stable")
            last_slots[structure.slot_factors[by_variable]] = by_variable
            rest = (*tallies, self._entries, last_slots)
        self._chain: Any = (_Spins if spins else _General)(graph, *numbers, *rest)

    def groups(self, chains: int) -> Iterator[Ints]:
        """The chains of each pack. Spare lanes repeat the last."""
        for first in range(0, chains, self.layout.width):
            yield np.minimum(np.arange(first, first + self.layout.width), chains - 1)

    def load(self, logs: Floats, states: Ints, seeds: np.ndarray) -> None:
        structure = self.structure
        self._logs["lanes"][:, 0], self._stream["lanes"][:, 0] = logs.T, seeds.view(float).T
        self.states[:], self.counts[:], self._entries[:] = states, 0, structure.table_start[:-1]
        steps = states[0, structure.scope_variables] * structure.strides
        np.add.at(self._entries, structure.slot_factors, steps)
        self._chain.tables["lanes"] = 1  # `weigh` passes over the factors on one variable
        _weigh(self.graph, self._logs, self._log_priors, self._chain.tables, self._chain.priors)

    def _stretches(self, passes: int) -> Iterator[int]:
        """Short enough that Ctrl-C is heard."""
        most = 1 + 2**24 // (self.structure.n_entries + self.structure.n_states)
        return (min(most, passes - done) for done in range(0, passes, most))

    def run(self, passes: int) -> None:
        for stretch in self._stretches(passes):
            _run(self._chain, self._stream, stretch)

    def anneal(self, steps: int) -> Floats:
        """From uniform to the loaded model's `steps`-th power. Returns the log weights."""
        one_step = self._chain.tables.copy(), self._chain.priors.copy()
        for numbers in (self._chain.tables, self._chain.priors):
            numbers["lanes"][:, 0], numbers["lanes"][:, 1:] = 1, 0
        (log_weight,) = self.layout.plain.arrays(1)
        log_weight["lanes"] = 0
        arrays = (self._stream, self._logs, self._log_priors, log_weight, *one_step)
        for stretch in self._stretches(steps):
            _anneal(self._chain, arrays, stretch)
        return log_weight["lanes"][0, 0]


def needs_wide(structure: Structure, logs: Floats) -> np.ndarray:
    """Whether the product of some variable's factors can leave the range of plain floats."""
    first = structure.table_start[:-1]
    lows = np.minimum.reduceat(np.where(logs > -np.inf, logs, np.inf), first, axis=1)
    ranges = np.zeros((len(logs), structure.n_variables))
    widths = (np.maximum.reduceat(logs, first, axis=1) - lows)[:, structure.slot_factors]
    np.add.at(ranges.T, structure.scope_variables, widths.T)
    return ranges.max(axis=1) > 650
