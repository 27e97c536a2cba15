"""An elimination order as a list of products of two tensors, with their cost known in advance.

The first tensors are the factors, the priors and the number 1; each step adds one. A bucket's
tensors are multiplied smallest first, and the last product sums the variable out, so that the
table of a clique is never built.
"""

from typing import NamedTuple

import numpy as np

from fgbench.compiled import Pointer, helper, kernel, raw
from fgbench.inference.graph import Graph
from fgbench.inference.junction_tree.order import Order
from fgbench.inference.tournament import hold, rekey
from fgbench.model import Floats, Ints


class Plan(NamedTuple):
    #: Tensor t has the places `tensor_start[t:t + 2]` of the arena, and the axes
    #: `axis_start[t:t + 2]`, in the order of their elimination.
    tensor_start: Ints
    axis_start: Ints
    #: By axis: its number of states and, for a product, its strides in the two operands.
    axis_states: Ints
    left_strides: Ints
    right_strides: Ints
    #: By step: the operands, the number of terms in each sum, and the operands' strides for them.
    lefts: Ints
    rights: Ints
    terms: Ints
    left_steps: Ints
    right_steps: Ints

    @property
    def entries(self) -> int:
        """The size of the arena."""
        return int(self.tensor_start[-1])

    @property
    def spare(self) -> int:
        """The room that the backward pass needs besides."""
        sizes = self.tensor_start[1:] - self.tensor_start[:-1]
        return int((sizes[self.lefts] + sizes[self.rights]).max(initial=1))


class _Draft(NamedTuple):
    #: By variable: its place in the order. By axis: that of its variable, and its stride.
    ranks: Ints
    axis_ranks: Ints
    strides: Ints
    #: The buckets, as linked lists of tensors.
    heads: Ints
    links: Ints
    #: The tensors of the bucket at hand, in a queue by size.
    members: Ints
    sizes: Floats
    winners: Ints


def make_plan(graph: Graph, order: Order) -> Plan:
    n, factors = len(graph.cardinalities), len(graph.scope_start) - 1
    steps = n + int(np.count_nonzero(graph.scope_start[1:] - graph.scope_start[:-1] > 1))
    tensors = factors + n + 1 + steps
    axes = len(graph.scope_variables) + n + steps * order.clique

    def room(*lengths: int) -> list[Ints]:
        return [np.empty(length, np.int64) for length in lengths]

    plan = Plan(*room(tensors + 1, tensors + 1, axes, axes, axes, *[steps] * 5))
    ranks, axis_ranks, strides, links, members, winners = room(
        n, axes, axes, tensors, tensors, 2 * tensors
    )
    ranks[order.variables] = np.arange(n)
    heads, sizes = np.full(n, -1), np.empty(tensors)
    _fill(graph, _Draft(ranks, axis_ranks, strides, heads, links, members, sizes, winners), plan)
    return plan


@helper
def _file(d: _Draft, p: Plan, tensor: int) -> None:
    """Put a tensor in the bucket of its first axis."""
    bucket = d.axis_ranks[p.axis_start[tensor]]
    d.links[tensor], d.heads[bucket] = d.heads[bucket], tensor


@helper
def _add_leaf(
    g: Graph, d: _Draft, p: Plan, tensor: int, scope: Pointer, strides: Pointer, arity: int
) -> None:
    first, size = p.axis_start[tensor], 1
    for slot in range(arity):
        rank, axis = d.ranks[scope[slot]], first
        for other in range(arity):
            axis += d.ranks[scope[other]] < rank
        d.axis_ranks[axis], d.strides[axis] = rank, strides[slot]
        p.axis_states[axis] = g.cardinalities[scope[slot]]
        size *= p.axis_states[axis]
    p.axis_start[tensor + 1] = first + arity
    p.tensor_start[tensor + 1] = p.tensor_start[tensor] + size


@helper
def _add_product(d: _Draft, p: Plan, tensor: int, left: int, right: int, summed: bool) -> None:
    """Merge the operands' axes, and drop the first if it is `summed`."""
    step = tensor - (len(p.tensor_start) - 1 - len(p.lefts))
    p.lefts[step], p.rights[step] = left, right
    p.terms[step], p.left_steps[step], p.right_steps[step] = 1, 0, 0
    a, a_end = p.axis_start[left], p.axis_start[left + 1]
    b, b_end = p.axis_start[right], p.axis_start[right + 1]
    axis = p.axis_start[tensor]
    while a < a_end or b < b_end:
        a_rank = d.axis_ranks[a] if a < a_end else len(d.ranks)
        b_rank = d.axis_ranks[b] if b < b_end else len(d.ranks)
        states = p.axis_states[a if a_rank <= b_rank else b]
        a_stride = d.strides[a] if a_rank <= b_rank else 0
        b_stride = d.strides[b] if b_rank <= a_rank else 0
        a, b = a + (a_rank <= b_rank), b + (b_rank <= a_rank)
        if summed:
            p.terms[step], p.left_steps[step], p.right_steps[step] = states, a_stride, b_stride
            summed = False
        else:
            d.axis_ranks[axis], p.axis_states[axis] = min(a_rank, b_rank), states
            p.left_strides[axis], p.right_strides[axis] = a_stride, b_stride
            axis += 1

    p.axis_start[tensor + 1], size = axis, 1
    for back in range(axis - 1, p.axis_start[tensor] - 1, -1):
        d.strides[back] = size
        size *= p.axis_states[back]
    p.tensor_start[tensor + 1] = p.tensor_start[tensor] + size


@kernel
def _fill(graph: Graph, draft: _Draft, plan: Plan) -> None:
    g, d, p = raw((graph, draft, plan))
    n, factors = len(g.cardinalities), len(g.scope_start) - 1
    p.tensor_start[0] = p.axis_start[0] = 0
    for factor in range(factors):
        first = g.scope_start[factor]
        arity = g.scope_start[factor + 1] - first
        _add_leaf(g, d, p, factor, g.scope_variables + first, g.strides + first, arity)
        if arity > 1:
            _file(d, p, factor)
    scope, stride = d.members, d.winners
    stride[0] = 1
    for variable in range(n + 1):
        scope[0] = variable
        _add_leaf(g, d, p, factors + variable, scope, stride, int(variable < n))
        if variable < n:
            _file(d, p, factors + variable)

    # `constant` is the product of the components that are finished; `last` the newest tensor.
    constant = last = factors + n
    for bucket in range(n):
        count, tensor = 0, d.heads[bucket]
        while tensor >= 0:
            d.members[count] = tensor
            d.sizes[count] = p.tensor_start[tensor + 1] - p.tensor_start[tensor]
            count, tensor = count + 1, d.links[tensor]
        hold(d.sizes, d.winners, count)
        for left_to_do in range(count - 1, 0, -1):
            first = d.winners[1]
            rekey(d.sizes, d.winners, count, first, np.inf)
            second, last = d.winners[1], last + 1
            _add_product(d, p, last, d.members[first], d.members[second], left_to_do == 1)
            d.members[second] = last
            size = p.tensor_start[last + 1] - p.tensor_start[last]
            rekey(d.sizes, d.winners, count, second, float(size))

        if count > 1 and p.axis_start[last + 1] > p.axis_start[last]:
            _file(d, p, last)
        else:
            _add_product(d, p, last + 1, constant, last if count > 1 else d.members[0], count == 1)
            constant = last = last + 1
