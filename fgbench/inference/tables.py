"""The operations on factor tables that several algorithms share."""

import numpy as np

from fgbench.compiled import Layout, Pack, Pointer, exp, helper, like, maximum, minimum, where
from fgbench.inference.base import ZERO_PARTITION, Job
from fgbench.inference.graph import Graph
from fgbench.model import BatchResult, Status
from fgbench.model.structure import ragged_range


@helper
def sum_unaries(g: Graph, logs: Pointer, zero: Pack, priors: Pointer) -> None:
    """log prior_i(x) = Σ log ψ_a(x), over the factors on variable i alone."""
    for state in range(len(priors)):
        priors[state] = zero
    for factor in range(len(g.scope_start) - 1):
        if g.scope_start[factor + 1] - g.scope_start[factor] == 1:
            variable = g.scope_variables[g.scope_start[factor]]
            prior, table = priors + g.state_start[variable], logs + g.table_start[factor]
            for x in range(g.cardinalities[variable]):
                prior[x] += table[x]


@helper
def exp_scaled(logs: Pointer, count: int, out: Pointer) -> tuple[Pack, Pack]:
    """out = exp(logs − top). Returns the largest log, and the lowest finite one less that."""
    top, low = logs[0], like(logs, np.inf)
    for k in range(count):
        top = maximum(top, logs[k])
        low = minimum(low, where(logs[k] > -np.inf, logs[k], np.inf))
    top = where(top > -np.inf, top, 0.0)
    for k in range(count):
        out[k] = exp(out, logs[k] - top)
    return top, low - top


@helper
def weigh(
    g: Graph, logs: Pointer, log_priors: Pointer, tables: Pointer, priors: Pointer
) -> tuple[Pack, Pack]:
    """Tables and priors from their logs, each scaled to a largest entry of 1.

    Returns the log of the scale taken out, and of the smallest entry that is not zero.
    """
    offset = lowest = like(logs, 0.0)
    sum_unaries(g, logs, offset, log_priors)
    for variable in range(len(g.cardinalities)):
        start = g.state_start[variable]
        top, low = exp_scaled(log_priors + start, g.cardinalities[variable], priors + start)
        offset, lowest = offset + top, minimum(lowest, low)
    for factor in range(len(g.scope_start) - 1):
        if g.scope_start[factor + 1] - g.scope_start[factor] > 1:
            start = g.table_start[factor]
            top, low = exp_scaled(logs + start, g.table_start[factor + 1] - start, tables + start)
            offset, lowest = offset + top, minimum(lowest, low)
    return offset, lowest


@helper
def total(values: Pointer, count: int) -> Pack:
    result = values[0]
    for k in range(1, count):
        result += values[k]
    return result


@helper
def outer(
    g: Graph, factor: int, skip: int, vectors: Pointer, slot_start: Pointer, out: Pointer
) -> None:
    """The outer product of one vector for each slot of a factor but `skip`.

    The vector of a slot starts at `vectors[slot_start[slot]]`.
    """
    out[0] = like(out, 1.0)
    size = 1
    for slot in range(g.scope_start[factor + 1] - 1, g.scope_start[factor] - 1, -1):
        if slot != skip:
            vector, states = vectors + slot_start[slot], g.cardinalities[g.scope_variables[slot]]
            for x in range(states - 1, -1, -1):
                weight, block = vector[x], out + x * size
                for k in range(size):
                    block[k] = out[k] * weight
            size *= states


@helper
def contract(
    g: Graph,
    link: int,
    tables: Pointer,
    vectors: Pointer,
    slot_start: Pointer,
    scratch: Pointer,
    out: Pointer,
) -> None:
    """out(x) = Σ table(y) Π vector_j(y_j), over the y in which the link's variable is x."""
    factor, own = g.link_factors[link], g.link_slots[link]
    states, stride = g.message_start[link + 1] - g.message_start[link], g.strides[own]
    first, end = g.scope_start[factor], g.scope_start[factor + 1]
    table = tables + g.table_start[factor]
    if end - first == 2:
        other = first + end - 1 - own
        vector, step = vectors + slot_start[other], g.strides[other]
        count = g.cardinalities[g.scope_variables[other]]
        for x in range(states):
            entries = table + x * stride
            result = entries[0] * vector[0] + entries[step] * vector[1]
            for y in range(2, count):
                result += entries[y * step] * vector[y]
            out[x] = result
        return

    outer(g, factor, own, vectors, slot_start, scratch)
    size = g.table_start[factor + 1] - g.table_start[factor]
    for x in range(states):
        result, block, weights = like(out, 0.0), x * stride, scratch
        while block < size:
            for k in range(stride):
                result += table[block + k] * weights[k]
            block, weights = block + states * stride, weights + stride
        out[x] = result


def collect(
    job: Job, layout: Layout, log_z: np.ndarray, marginals: np.ndarray, joint: np.ndarray
) -> BatchResult:
    """A result from packed arrays. `joint` need not hold the factors on one variable.

    A row with a NaN is `failed`.
    """
    result = job.blank()
    result.status[:] = Status.ok
    result.log_z = layout.unpack(log_z)[:, 0]
    result.marginals = layout.unpack(marginals)
    if job.factors:
        structure = job.structure
        unary = np.flatnonzero(structure.arities == 1)
        sizes = structure.table_sizes[unary]
        states = structure.state_start[structure.scope_variables[structure.scope_start[unary]]]
        result.factor_marginals = layout.unpack(joint)
        result.factor_marginals[:, ragged_range(structure.table_start[unary], sizes)] = (
            result.marginals[:, ragged_range(states, sizes)]
        )
    broken = ~np.isfinite(result.log_z + result.marginals.sum(axis=1))
    if broken.any():
        zero = result.log_z == -np.inf
        result.give_up(broken, Status.failed, "the arithmetic gave NaN")
        result.give_up(zero, Status.failed, ZERO_PARTITION)
    return result
