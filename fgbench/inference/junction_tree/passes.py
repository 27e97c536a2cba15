"""The two passes over a plan: forward for Z, and backward for the marginals.

The backward pass finds ∂ log Z / ∂T for each tensor T. For a factor or a prior, T times that is
its marginal. Nothing is divided, so zeros need no care.

Each product is scaled by a power of two, which is exact. If plain floats leave their range all
the same, the models in the lanes get no answer, and the caller repeats them in wide floats.
"""

from typing import NamedTuple

from fgbench.compiled import (
    Pack,
    Pointer,
    helper,
    kernel,
    lanes_in,
    left_range,
    like,
    log,
    maximum,
    plain,
    power_of_two,
    raw,
    where,
    wide,
)
from fgbench.inference.graph import Graph
from fgbench.inference.junction_tree.plan import Plan
from fgbench.inference.lanes import Lanes, Rows, load_group, store_group
from fgbench.inference.tables import weigh
from fgbench.model import Ints


class Work(NamedTuple):
    arena: Pointer
    #: The derivatives of two operands, before they take the operands' place in the arena.
    spare: Pointer
    #: By tensor, the factor that brings its largest entry to between 1 and 2.
    scales: Pointer
    log_priors: Pointer
    #: Where the blocks of a product start in its operands, and the places within a block.
    left_blocks: Ints
    right_blocks: Ints
    left_places: Ints
    right_places: Ints


@helper
def _offsets(p: Plan, first: int, end: int, left: Pointer, right: Pointer) -> int:
    """The offsets in both operands of every state of some axes."""
    left[0] = right[0] = 0
    size = 1
    for axis in range(end - 1, first - 1, -1):
        left_stride, right_stride = p.left_strides[axis], p.right_strides[axis]
        for k in range(size, size * p.axis_states[axis]):
            left[k], right[k] = left[k - size] + left_stride, right[k - size] + right_stride
        size *= p.axis_states[axis]
    return size


@helper
def _lay_out(p: Plan, w: Work, tensor: int) -> tuple[int, int]:
    """Cut a product into blocks of about the root of its size. Returns their number and size."""
    size = p.tensor_start[tensor + 1] - p.tensor_start[tensor]
    first, split, block = p.axis_start[tensor], p.axis_start[tensor + 1], 1
    while split > first and block * block < 4 * size:
        split -= 1
        block *= p.axis_states[split]
    _offsets(p, split, p.axis_start[tensor + 1], w.left_places, w.right_places)
    return _offsets(p, first, split, w.left_blocks, w.right_blocks), block


@helper
def _multiply(p: Plan, w: Work, step: int, tensor: int, terms: int) -> Pack:
    """Returns the product's largest entry."""
    blocks, block = _lay_out(p, w, tensor)
    left_step, right_step = p.left_steps[step], p.right_steps[step]
    scale = w.scales[p.lefts[step]] * w.scales[p.rights[step]]
    high = like(scale, 0.0)
    for b in range(blocks):
        left = w.arena + (p.tensor_start[p.lefts[step]] + w.left_blocks[b])
        right = w.arena + (p.tensor_start[p.rights[step]] + w.right_blocks[b])
        out = w.arena + (p.tensor_start[tensor] + b * block)
        for k in range(block):
            i, j = w.left_places[k], w.right_places[k]
            value = left[i] * right[j]
            for x in range(1, terms):
                value += left[i + x * left_step] * right[j + x * right_step]
            out[k] = value = value * scale
            high = maximum(high, value)
    return high


@helper
def _differentiate(p: Plan, w: Work, step: int, tensor: int, terms: int, right_at: int) -> None:
    blocks, block = _lay_out(p, w, tensor)
    left_step, right_step = p.left_steps[step], p.right_steps[step]
    scale = w.scales[p.lefts[step]] * w.scales[p.rights[step]]
    for b in range(blocks):
        left = w.arena + (p.tensor_start[p.lefts[step]] + w.left_blocks[b])
        right = w.arena + (p.tensor_start[p.rights[step]] + w.right_blocks[b])
        d_left, d_right = w.spare + w.left_blocks[b], w.spare + (right_at + w.right_blocks[b])
        d_out = w.arena + (p.tensor_start[tensor] + b * block)
        for k in range(block):
            i, j, d = w.left_places[k], w.right_places[k], d_out[k] * scale
            for _ in range(terms):
                d_left[i] += d * right[j]
                d_right[j] += d * left[i]
                i, j = i + left_step, j + right_step


@helper
def _settle(values: Pointer, derivatives: Pointer, size: int, leaf: bool) -> None:
    """Replace a product by its derivative, and a leaf by its marginal.

    The derivative at a zero adds to no marginal and has no bound, so it is dropped.
    """
    for k in range(size):
        derivative = where(values[k] > 0.0, derivatives[k], 0.0)
        values[k] = values[k] * derivative if leaf else derivative
        derivatives[k] = like(derivative, 0.0)


@kernel
def run(
    graph: Graph, plan: Plan, work: Work, lane_arrays: Lanes, rows: Rows, guarded: bool
) -> None:
    g, p, w, lanes = raw((graph, plan, work, lane_arrays))
    logs, log_z, marginals, joint = lanes
    steps = len(p.lefts)
    leaves, zero = len(w.scales) - steps, like(w.arena, 0.0)
    priors = w.arena + g.table_start[len(g.table_start) - 1]
    for k in range(len(w.spare)):
        w.spare[k] = zero
    for leaf in range(leaves):
        w.scales[leaf] = like(zero, 1.0)

    for first in range(0, len(rows.logs), lanes_in(logs)):
        load_group(rows, first, lanes)
        left_range()
        offset = weigh(g, logs, w.log_priors, w.arena, priors)
        w.arena[p.tensor_start[leaves - 1]] = power = like(zero, 1.0)
        taken_out = wide(power)
        for step in range(steps):
            # A constant number of terms lets the compiler unroll the usual cases.
            if p.terms[step] == 1:
                high = _multiply(p, w, step, leaves + step, 1)
            elif p.terms[step] == 2:
                high = _multiply(p, w, step, leaves + step, 2)
            else:
                high = _multiply(p, w, step, leaves + step, p.terms[step])
            taken_out *= wide(power)
            power = power_of_two(high)
            w.scales[leaves + step] = 1.0 / power

        z = w.arena[len(w.arena) - 1]
        if guarded and left_range():
            continue
        log_z[0] = offset + log(taken_out * wide(z))

        w.arena[len(w.arena) - 1] = 1.0 / z
        for step in range(steps - 1, -1, -1):
            left, right = p.lefts[step], p.rights[step]
            left_size = p.tensor_start[left + 1] - p.tensor_start[left]
            right_size = p.tensor_start[right + 1] - p.tensor_start[right]
            if p.terms[step] == 1:
                _differentiate(p, w, step, leaves + step, 1, left_size)
            elif p.terms[step] == 2:
                _differentiate(p, w, step, leaves + step, 2, left_size)
            else:
                _differentiate(p, w, step, leaves + step, p.terms[step], left_size)
            _settle(w.arena + p.tensor_start[left], w.spare, left_size, left < leaves)
            _settle(
                w.arena + p.tensor_start[right], w.spare + left_size, right_size, right < leaves
            )
        for state in range(len(marginals)):
            marginals[state] = plain(priors[state])
        for entry in range(len(joint)):
            joint[entry] = plain(w.arena[entry])
        if not (guarded and left_range()):
            store_group(lanes, rows, first)
