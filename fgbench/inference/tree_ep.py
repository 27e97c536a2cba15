"""Expectation propagation with a tree (Minka and Qi, 2003), on libDAI's tree of `type=ORG`.

The approximation q is a root's marginal times a conditional for each edge. To update a factor ψ,
the root moves to its first variable. On the subtree that reaches its other variables,

    cavity = q / site,    q ← the tree marginals of cavity × ψ / Z_ψ,    site ← q / cavity.

log Z = Σ log cardinality + Σ log Z_ψ, as q starts uniform and stays normalised. The tree depends
on a model's numbers, so models run one at a time.
"""

from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from scipy.special import rel_entr, softmax

from fgbench.compiled import (
    Layout,
    Pack,
    Pointer,
    helper,
    kernel,
    like,
    log,
    minimum,
    plain,
    raw,
    saturate,
    where,
)
from fgbench.errors import TooLarge
from fgbench.inference.base import ZERO_PARTITION, Algorithm, Job
from fgbench.inference.forests import greedy_forest
from fgbench.inference.graph import Graph, graph_of
from fgbench.inference.iteration import Iterative, conclude, iterate, prepare, refresh, sweep
from fgbench.inference.lanes import Lanes
from fgbench.inference.search import IMPOSSIBLE, likely_states
from fgbench.inference.tables import exp_checked, total
from fgbench.model import BatchResult, Floats, Ints, Kind, Status, Structure
from fgbench.model.structure import starts

_MOST_SITE_ENTRIES = 2**27


class _Tree(NamedTuple):
    #: By variable: its parent or −1; and where their table starts. The lower one's axis is slow.
    parents: Ints
    edges: Ints
    #: Room for a list of variables; and by variable, whether it is listed, and its fixed state.
    nodes: Ints
    marks: Ints
    fixed: Ints


class _State(NamedTuple):
    graph: Graph
    tree: _Tree
    #: The factors, those on the tree first; how many those are; and where each one's site starts.
    order: Ints
    on_tree: int
    site_start: Ints
    #: The variables depth first, so that the root can visit them all in linear time.
    walk: Ints
    tables: Pointer
    sites: Pointer
    #: By edge: q's conditionals, the cavity, and the new joint marginals.
    conditionals: Pointer
    cavities: Pointer
    joints: Pointer
    #: By state: the marginals, of which only the roots' are current; the root's cavity; one
    #: slice's beliefs, and its messages from below; and the root's new marginal.
    marginals: Pointer
    root_cavity: Pointer
    beliefs: Pointer
    gathered: Pointer
    fresh: Pointer
    #: In plain packs, by factor: the log of its scale, and log Z_ψ.
    tops: Pointer
    log_zs: Pointer


class _InOrder(NamedTuple):
    reverse: bool = False


def _information(structure: Structure, logs: Floats) -> tuple[Ints, Floats]:
    """The pairs that share a factor, and their mutual information under their own factors alone."""
    priors = [np.zeros(states) for states in structure.cardinalities.tolist()]
    pairs: dict[tuple[int, int], Floats] = {}
    for scope, table in zip(structure.scopes, structure.split_tables(logs), strict=True):
        if len(scope) == 1:
            priors[scope[0]] += table
        for a, b in combinations(sorted(range(len(scope)), key=scope.__getitem__), 2):
            others = tuple(set(range(len(scope))) - {a, b})
            marginal = np.logaddexp.reduce(table, others) if others else table
            key = scope[a], scope[b]
            pairs[key] = pairs.get(key, 0) + (marginal if a < b else marginal.T)
    keys, weights = list(pairs), np.zeros(len(pairs))
    shapes: dict[tuple[int, ...], list[int]] = {}
    for number, table in enumerate(pairs.values()):
        shapes.setdefault(table.shape, []).append(number)
    for members in shapes.values():
        tables = [
            pairs[i, j] + priors[i][:, None] + priors[j] for i, j in map(keys.__getitem__, members)
        ]
        with np.errstate(invalid="ignore"):
            joint = softmax(np.array(tables), axis=(1, 2))
        apart = joint.sum(axis=2, keepdims=True) * joint.sum(axis=1, keepdims=True)
        weights[members] = rel_entr(joint, np.maximum(apart, 1e-300)).sum(axis=(1, 2))
    return np.array(keys, np.int64).reshape(-1, 2), weights


def _one_model(job: Job, graph: Graph, options: Iterative, wide: bool) -> BatchResult:
    structure, n, layout = job.structure, job.structure.n_variables, Layout(1, wide)
    pairs, weights = _information(structure, job.batch.log_values[0])
    strongest = np.argsort(-weights, kind="stable")
    pairs = pairs[greedy_forest(n, 2 * np.arange(len(pairs) + 1), pairs.ravel(), strongest)]
    edge_start = starts(structure.cardinalities[pairs].prod(axis=1))

    skeleton = graph_of(Structure(structure.cardinalities, np.full(len(pairs), 2), pairs.ravel()))
    tree = _Tree(np.full(n, -1), *np.zeros((3, n), np.int64), np.full(n, -1))  # type: ignore[call-arg]
    sizes, walk = np.zeros(structure.n_factors, np.int64), np.empty(n, np.int64)
    _root_and_measure(graph, skeleton, edge_start, tree, sizes, walk)
    if sizes.sum() > _MOST_SITE_ENTRIES:
        raise TooLarge(f"the factors' subtrees need {sizes.sum():,} entries, which is too many")
    first_states = structure.cardinalities[structure.scope_variables[structure.scope_start[:-1]]]
    off_tree = (structure.arities > 2) | (sizes > first_states + structure.table_sizes)

    lengths = (structure.n_entries, sizes.sum(), *[edge_start[-1]] * 3, *[structure.n_states] * 5)
    state = _State(
        graph,
        tree,
        np.argsort(off_tree, kind="stable"),
        int(np.count_nonzero(~off_tree)),
        starts(sizes),
        walk,
        *layout.arrays(*lengths),
        *layout.plain.arrays(structure.n_factors, structure.n_factors),
    )
    # With one lane nothing is ever frozen and taken up again, so the memory may be empty.
    alone = Job(job.batch, job.seeds)
    result = iterate(
        alone, options, layout, _InOrder(), state, state.sites[:0], np.empty((1, 0)), 1, not wide
    )
    result.kind[result.at_fixed_point & ~off_tree.any()] = Kind.exact
    whole = result.on(structure, job.factors)
    whole.marginals = result.marginals
    return whole


def solve(job: Job, options: Iterative) -> BatchResult:
    graph, result = graph_of(job.structure), job.blank()
    impossible = likely_states(job.batch, graph)[1] == IMPOSSIBLE
    for row in np.flatnonzero(~impossible)[:, None]:
        one = job.take(row).plain_then_wide(
            lambda part, _, wide: _one_model(part, graph, options, wide)
        )
        result.put(row, one)
    return result.give_up(impossible, Status.failed, ZERO_PARTITION)


@helper
def _path(t: _Tree, variable: int) -> int:
    """List the variables from this one up to its root. Returns their number."""
    count = 0
    while variable >= 0:
        t.nodes[count], count, variable = variable, count + 1, t.parents[variable]
    return count


@helper
def _turn(t: _Tree, root: int, child: int) -> None:
    t.parents[root], t.edges[root], t.parents[child] = child, t.edges[child], -1


@helper
def _subtree(g: Graph, t: _Tree, factor: int) -> int:
    """List the root and the variables that join the factor's others to it, parents first."""
    count = 0
    for slot in range(g.scope_start[factor], g.scope_start[factor + 1]):
        variable, begun = g.scope_variables[slot], count
        while variable >= 0 and not t.marks[variable]:
            t.nodes[count], t.marks[variable] = variable, 1
            count, variable = count + 1, t.parents[variable]
        for k in range((count - begun) // 2):
            t.nodes[begun + k], t.nodes[count - 1 - k] = t.nodes[count - 1 - k], t.nodes[begun + k]
    for k in range(count):
        t.marks[t.nodes[k]] = 0
    return count


@kernel
def _root_and_measure(
    graph: Graph, skeleton: Graph, edge_start: Ints, tree: _Tree, size_array: Ints, walk_array: Ints
) -> None:
    """Root the tree, list its variables depth first, and find the size of each factor's site."""
    g, s, t, sizes, walk = raw((graph, skeleton, tree, size_array, walk_array))
    count = 0
    for start in range(len(walk)):
        waiting = int(t.fixed[start] < 0)
        t.nodes[0] = start
        while waiting:
            waiting -= 1
            variable = walk[count] = t.nodes[waiting]
            t.fixed[variable], count = 0, count + 1
            for link in range(s.link_start[variable], s.link_start[variable + 1]):
                child = s.scope_variables[s.link_slots[link] ^ 1]
                if child != t.parents[variable]:
                    t.parents[child], t.edges[child] = variable, edge_start[s.link_factors[link]]
                    t.nodes[waiting], waiting = child, waiting + 1
    for variable in range(len(walk)):
        t.fixed[variable] = -1
    for factor in range(len(sizes)):
        for k in range(_path(t, g.scope_variables[g.scope_start[factor]]) - 1, 0, -1):
            _turn(t, t.nodes[k], t.nodes[k - 1])
        for k in range(_subtree(g, t, factor)):
            above = g.cardinalities[t.parents[t.nodes[k]]] if k else 1
            sizes[factor] += g.cardinalities[t.nodes[k]] * above


@helper
def _edge(g: Graph, t: _Tree, child: int) -> tuple[int, int, int, int]:
    """The parent, where their table starts, and the strides of the child and of the parent."""
    parent = t.parents[child]
    if child < parent:
        return parent, t.edges[child], g.cardinalities[parent], 1
    return parent, t.edges[child], 1, g.cardinalities[child]


@helper
def _quotient(top: Pack, bottom: Pack) -> Pack:
    return where(bottom > 0.0, top / bottom, 0.0)


@helper
def _move_root(state: _State, variable: int) -> None:
    """By Bayes' rule, one edge at a time."""
    g, t, tables = state.graph, state.tree, state.conditionals
    for k in range(_path(t, variable) - 2, -1, -1):
        child = t.nodes[k]
        root, at, down, up = _edge(g, t, child)
        above = state.marginals + g.state_start[root]
        for x in range(g.cardinalities[child]):
            mass = like(tables, 0.0)
            for y in range(g.cardinalities[root]):
                tables[at + x * down + y * up] *= above[y]
                mass += tables[at + x * down + y * up]
            state.marginals[g.state_start[child] + x], norm = mass, _quotient(like(mass, 1.0), mass)
            for y in range(g.cardinalities[root]):
                tables[at + x * down + y * up] *= norm
        _turn(t, root, child)


@helper
def _add_slice(state: _State, count: int, table: Pointer, stride: int) -> None:
    """Add the tree marginals of cavity × ψ, with the factor's other variables fixed."""
    g, t = state.graph, state.tree
    for k in range(count):
        node = t.nodes[k]
        for x in range(g.cardinalities[node]):
            allowed = t.fixed[node] < 0 or t.fixed[node] == x
            state.gathered[g.state_start[node] + x] = like(table, 1.0 if allowed else 0.0)
    for k in range(count - 1, 0, -1):
        child = t.nodes[k]
        parent, at, down, up = _edge(g, t, child)
        below = state.gathered + g.state_start[child]
        for y in range(g.cardinalities[parent]):
            mass = like(below, 0.0)
            for x in range(g.cardinalities[child]):
                mass += state.cavities[at + x * down + y * up] * below[x]
            state.gathered[g.state_start[parent] + y] *= mass

    first = g.state_start[t.nodes[0]]
    for x in range(g.cardinalities[t.nodes[0]]):
        belief = state.root_cavity[first + x] * table[x * stride] * state.gathered[first + x]
        state.beliefs[first + x] = belief
        state.fresh[first + x] += belief
    for k in range(1, count):
        child = t.nodes[k]
        parent, at, down, up = _edge(g, t, child)
        below, belief = state.gathered + g.state_start[child], state.beliefs + g.state_start[child]
        for x in range(g.cardinalities[child]):
            belief[x] = like(belief, 0.0)
        for y in range(g.cardinalities[parent]):
            mass = like(belief, 0.0)
            for x in range(g.cardinalities[child]):
                mass += state.cavities[at + x * down + y * up] * below[x]
            share = _quotient(state.beliefs[g.state_start[parent] + y], mass)
            for x in range(g.cardinalities[child]):
                joint = state.cavities[at + x * down + y * up] * below[x] * share
                state.joints[at + x * down + y * up] += joint
                belief[x] += joint


@helper
def _update(state: _State, factor: int) -> Pack:
    """Returns the smallest ratio of an old entry of q to a new one."""
    g, t, first = state.graph, state.tree, state.graph.scope_start[factor]
    root, zero = g.scope_variables[first], like(state.sites, 0.0)
    _move_root(state, root)
    count, site, states = (
        _subtree(g, t, factor),
        state.sites + state.site_start[factor],
        g.cardinalities[root],
    )
    marginal, cavity = (
        state.marginals + g.state_start[root],
        state.root_cavity + g.state_start[root],
    )
    fresh, place = state.fresh + g.state_start[root], states
    for x in range(states):
        cavity[x], fresh[x] = _quotient(marginal[x], site[x]), zero
    for k in range(1, count):
        at = t.edges[t.nodes[k]]
        for entry in range(
            at, at + g.cardinalities[t.nodes[k]] * g.cardinalities[t.parents[t.nodes[k]]]
        ):
            state.cavities[entry] = _quotient(state.conditionals[entry], site[place])
            state.joints[entry], place = zero, place + 1

    for entry in range(g.strides[first]):
        for slot in range(first + 1, g.scope_start[factor + 1]):
            variable = g.scope_variables[slot]
            t.fixed[variable] = entry // g.strides[slot] % g.cardinalities[variable]
        _add_slice(state, count, state.tables + (g.table_start[factor] + entry), g.strides[first])
    for slot in range(first, g.scope_start[factor + 1]):
        t.fixed[g.scope_variables[slot]] = -1

    z, ratio, place = total(fresh, states), like(state.tops, 1.0), states
    state.log_zs[factor] = state.tops[factor] + log(z)
    for x in range(states):
        new = saturate(fresh[x] / z)
        ratio = minimum(ratio, plain(marginal[x] / new))
        marginal[x], site[x] = new, _quotient(new, cavity[x])
    for k in range(1, count):
        child = t.nodes[k]
        parent, at, down, up = _edge(g, t, child)
        for y in range(g.cardinalities[parent]):
            mass = zero
            for x in range(g.cardinalities[child]):
                mass += state.joints[at + x * down + y * up]
            for x in range(g.cardinalities[child]):
                entry = at + x * down + y * up
                new = saturate(_quotient(state.joints[entry], mass))
                ratio = minimum(ratio, plain(state.conditionals[entry] / new))
                state.conditionals[entry] = new
                site[place + entry - at] = _quotient(new, state.cavities[entry])
        place += g.cardinalities[child] * g.cardinalities[parent]
    return ratio


@prepare.of(_State)
def _prepare(state: _State, logs: Pointer, start: Pointer) -> None:
    g, t = state.graph, state.tree
    for factor in range(len(state.tops)):
        at = g.table_start[factor]
        state.tops[factor] = exp_checked(
            logs + at, g.table_start[factor + 1] - at, state.tables + at
        )
    for k in range(len(state.sites)):
        state.sites[k] = like(state.sites, 1.0)
    for variable in range(len(g.cardinalities)):
        states, parent = g.cardinalities[variable], t.parents[variable]
        for x in range(states):
            state.marginals[g.state_start[variable] + x] = like(state.sites, 1 / states)
        for k in range(states * g.cardinalities[parent] if parent >= 0 else 0):
            state.conditionals[t.edges[variable] + k] = like(state.sites, 1 / states)


@refresh.of(_State)
def _refresh(state: _State) -> None:
    """There is nothing to derive."""


@sweep.of(_InOrder)
def _sweep(schedule: _InOrder, state: _State, model: int, iteration: int) -> Pack:
    """A factor on the tree is exact after its first update."""
    ratio = like(state.tops, 1.0)
    for place in range(state.on_tree if iteration else 0, len(state.order)):
        ratio = minimum(ratio, _update(state, state.order[place]))
    return 1.0 - ratio


@conclude.of(_State)
def _conclude(state: _State, converged: Any, lanes: Lanes) -> None:
    g, log_z = state.graph, like(converged, 0.0)
    for factor in range(len(state.tops)):
        log_z += state.log_zs[factor]
    for place in range(len(state.walk)):
        variable = state.walk[place]
        _move_root(state, variable)
        log_z += log(like(log_z, g.cardinalities[variable]))
        for at in range(g.state_start[variable], g.state_start[variable + 1]):
            lanes.marginals[at] = plain(state.marginals[at])
    lanes.log_z[0] = log_z


ALGORITHM = Algorithm("Expectation propagation with a spanning tree", Iterative, solve)
