"""Section 3.4: crossings are replaced by variables, or by crossovers of XORs.

Each edge is a wire that carries one end's state past its crossings. The edge's own factor goes
on the last stretch.
"""

import numpy as np

from fgbench.model import Ints, ModelBatch, Structure
from fgbench.options import Options
from fgbench.reductions.base import Reduced, Reduction
from fgbench.reductions.blocks import (
    Block,
    Variables,
    assemble,
    blocks_of,
    constant,
    foresee,
    merged,
)
from fgbench.reductions.drawing import draw, factor_graph_edges, is_planar
from fgbench.reductions.pairwise import is_pairwise, pairwise
from fgbench.reductions.parity import GADGET_ENTRIES, hard_xor


def _ports(routes: list[list[int]]) -> tuple[Ints, list[Ints]]:
    """The two edges at each crossing; and each route as ports, `2 × crossing + side`."""
    wires = np.full((sum(map(len, routes)) // 2, 2), -1)
    ports = []
    for wire, route in enumerate(routes):
        sides = (wires[route, 0] >= 0).astype(int)
        wires[route, sides] = wire
        ports.append(2 * np.array(route, int) + sides)
    return wires, ports


def _crossing_variables(batch: ModelBatch) -> Reduced:
    """A crossing's variable has a state for each pair of the states that its wires carry."""
    batch, states = merged(batch), batch.structure.cardinalities
    blocks, pairs = [], []
    for block in blocks_of(batch):
        if block.arity < 2:
            blocks.append(block)
        elif block.shape[0] <= block.shape[1]:  # carry the end with fewer states
            pairs.append(block)
        else:
            pairs.append(Block(block.scopes[:, ::-1], block.logs.swapaxes(2, 3)))
    edges = np.vstack([np.empty((0, 2), int), *(block.scopes for block in pairs)])
    order = np.lexsort(np.sort(edges).T[::-1])  # drawn in the order of the variables
    routes = draw(tuple(map(tuple, edges[order].tolist())))
    wires, ports = _ports([routes[place] for place in np.argsort(order)])
    carried = states[edges[wires, 0]]
    sizes = carried.prod(axis=1)
    stops = [
        [states[u], *sizes[route // 2], states[v]]
        for (u, v), route in zip(edges, ports, strict=True)
    ]
    foresee(sum(np.dot(s[:-1], np.array(s[1:], float)) for s in stops), "the planar form")

    routed = iter(ports)
    for block in pairs:
        ours = [next(routed) for _ in block.scopes]
        crossed = np.array([len(route) > 0 for route in ours])
        blocks.append(block.take(~crossed))
        for factor in np.flatnonzero(crossed):
            (here, end), values = block.scopes[factor], np.arange(block.shape[0])
            for crossing, side in zip(*divmod(ours[factor], 2), strict=True):
                there = divmod(np.arange(sizes[crossing]), carried[crossing, 1])[side]
                scope = np.array([[here, len(states) + crossing]])
                blocks.append(constant(scope, np.where(values[:, None] == there, 0, -np.inf)))
                here, values = scope[0, 1], there
            blocks.append(Block(np.array([[here, end]]), block.logs[:, [factor]][:, :, values]))
    return Reduced.extending(batch, assemble(len(batch), np.append(states, sizes), blocks))


def crossovers(batch: ModelBatch) -> Reduced:
    """Theorem 11, for bits and factors on at most three, with hard XORs.

    Where wires a and b cross, even parity on (a, b, c), (b, c, a′) and (a, c, b′) makes a′ = a and
    b′ = b. Three-wise factors are nodes of the drawing, so that Leisink's triangle later fits
    there uncrossed: a soft wire could not carry a coupling as strong as itself.
    """
    batch = merged(batch)
    structure, variables = batch.structure, Variables(batch.structure.cardinalities)
    edges = factor_graph_edges(structure)
    order = sorted(range(len(edges)), key=lambda wire: edges[wire][0])
    routes = draw(tuple(edges[wire] for wire in order))
    wires, ports = _ports([routes[place] for place in np.argsort(order)])
    foresee(structure.n_entries + 3 * GADGET_ENTRIES * len(wires), "the crossovers")

    centres, outputs = variables.add((len(wires),)), variables.add((2 * len(wires),))
    inputs, scope_variables = np.empty_like(outputs), structure.scope_variables.copy()
    arities = structure.arities[structure.slot_factors]
    first = np.arange(len(arities)) == structure.scope_start[structure.slot_factors]
    for slot, route in zip(
        np.flatnonzero((arities > 2) | (first & (arities == 2))), ports, strict=True
    ):
        copies = np.append(scope_variables[slot], outputs[route])
        inputs[route], scope_variables[slot] = copies[:-1], copies[-1]

    (a, b), (new_a, new_b) = inputs.reshape(-1, 2).T, outputs.reshape(-1, 2).T
    triples = np.hstack(((a, b, centres), (b, centres, new_a), (a, centres, new_b))).T
    rewired = Structure(variables.cardinalities, structure.arities, scope_variables)
    blocks = [*blocks_of(ModelBatch(rewired, batch.log_values)), constant(triples, hard_xor(False))]
    return Reduced.extending(batch, assemble(len(batch), variables.cardinalities, blocks))


REDUCTION = Reduction(
    "A planar pairwise graph, with a variable at each crossing",
    Options,
    lambda structure: is_pairwise(structure) and is_planar(structure),
    lambda batch, _: pairwise(batch).then(_crossing_variables),
)
