"""A structure as the index arrays that kernels walk."""

from typing import NamedTuple

import numpy as np

from fgbench.compiled import kernel, raw
from fgbench.model import Ints, Structure


class Graph(NamedTuple):
    """The first six arrays are those of `Structure`.

    A *link* is a slot of a factor on two or more variables; the factors on one variable are
    multiplied into its *prior*. Variable `i` owns the links `link_start[i:i + 2]`. Those before
    `link_split[i]` lead to factors that have an earlier variable too.
    """

    cardinalities: Ints
    state_start: Ints
    scope_start: Ints
    scope_variables: Ints
    table_start: Ints
    strides: Ints
    link_start: Ints
    link_split: Ints
    link_slots: Ints
    link_factors: Ints
    #: Where each link's message starts, in an array with a number for each state of each link.
    message_start: Ints
    #: The link of each slot that has one.
    slot_links: Ints


def graph_of(structure: Structure) -> Graph:
    n_links = len(structure.scope_variables) - np.count_nonzero(structure.arities == 1)
    graph = Graph(
        structure.cardinalities,
        structure.state_start,
        structure.scope_start,
        structure.scope_variables,
        structure.table_start,
        structure.strides,
        link_start=np.zeros(structure.n_variables + 1, np.int64),
        link_split=np.zeros(structure.n_variables, np.int64),
        link_slots=np.empty(n_links, np.int64),
        link_factors=np.empty(n_links, np.int64),
        message_start=np.zeros(n_links + 1, np.int64),
        slot_links=np.zeros(len(structure.scope_variables), np.int64),
    )
    _link(graph, np.empty(structure.n_variables, np.int64))
    return graph


@kernel
def _link(graph: Graph, next_link: Ints) -> None:
    g, free = raw(graph), raw(next_link)
    for factor in range(len(g.scope_start) - 1):
        if g.scope_start[factor + 1] - g.scope_start[factor] > 1:
            for slot in range(g.scope_start[factor], g.scope_start[factor + 1]):
                g.link_start[g.scope_variables[slot] + 1] += 1
    for variable in range(len(free)):
        g.link_start[variable + 1] += g.link_start[variable]
        free[variable] = g.link_start[variable]

    for leading in range(2):
        for variable in range(len(free)):
            g.link_split[variable] = free[variable]
        for factor in range(len(g.scope_start) - 1):
            first, end = g.scope_start[factor], g.scope_start[factor + 1]
            earliest = len(free)
            for slot in range(first, end):
                earliest = min(earliest, g.scope_variables[slot])
            for slot in range(first, end):
                variable = g.scope_variables[slot]
                if end - first > 1 and (variable == earliest) == leading:
                    link = free[variable]
                    free[variable] += 1
                    g.link_slots[link], g.link_factors[link], g.slot_links[slot] = slot, factor, link

    for link in range(len(g.link_slots)):
        states = g.cardinalities[g.scope_variables[g.link_slots[link]]]
        g.message_start[link + 1] = g.message_start[link] + states


def breadth_first(graph: Graph) -> Ints:
    """The variables in an order in which each, but the first of a component, follows a neighbour."""
    order = np.empty(len(graph.cardinalities), np.int64)
    _breadth_first(graph, np.zeros(len(order), np.int8), order)
    return order


@kernel
def _breadth_first(graph: Graph, seen_array: np.ndarray, order_array: Ints) -> None:
    g, seen, order = raw((graph, seen_array, order_array))
    count = root = 0
    for place in range(len(order)):
        if place == count:
            while seen[root]:
                root += 1
            order[count], seen[root] = root, 1
            count += 1
        for link in range(g.link_start[order[place]], g.link_start[order[place] + 1]):
            factor = g.link_factors[link]
            for slot in range(g.scope_start[factor], g.scope_start[factor + 1]):
                neighbour = g.scope_variables[slot]
                if not seen[neighbour]:
                    order[count], seen[neighbour] = neighbour, 1
                    count += 1
