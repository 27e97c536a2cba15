"""The products of a large model, with a run of its own entries in the lanes.

Where the plan gives a step a run, the product's last axes are the left operand's last axes too,
and the right operand has either the same ones or none of them.
"""

from fgbench.compiled import (
    LANES,
    Pointer,
    helper,
    lane_maximum,
    lane_sum,
    like,
    maximum,
    regrouped,
)


@helper
def multiply_run(
    left: Pointer,
    right: Pointer,
    out: Pointer,
    run: int,
    along: bool,
    steps: tuple[int, int, int],
    scale: float,
) -> float:
    """On doubles. `steps` are the number of terms and their strides. Returns the largest entry."""
    terms, left_step, right_step = steps
    full = regrouped(out, LANES)
    high = like(full, 0.0)
    for k in range(0, run - LANES + 1, LANES):
        value = like(full, 0.0)
        for x in range(terms):
            other = (
                regrouped(right + (x * right_step + k), LANES)[0]
                if along
                else like(full, right[x * right_step])
            )
            value += regrouped(left + (x * left_step + k), LANES)[0] * other
        regrouped(out + k, LANES)[0] = value = value * scale
        high = maximum(high, value)
    top = lane_maximum(high)
    for k in range(run - run % LANES, run):
        single = 0.0
        for x in range(terms):
            single += left[x * left_step + k] * right[x * right_step + k * along]
        out[k] = single * scale
        top = max(top, out[k])
    return top


@helper
def differentiate_run(
    left: Pointer,
    right: Pointer,
    d_left: Pointer,
    d_right: Pointer,
    d_out: Pointer,
    run: int,
    along: bool,
    scale: float,
) -> None:
    """For one term."""
    total = like(regrouped(d_out, LANES), 0.0)
    for k in range(0, run - LANES + 1, LANES):
        d = regrouped(d_out + k, LANES)[0] * scale
        other = regrouped(right + k, LANES)[0] if along else like(d, right[0])
        regrouped(d_left + k, LANES)[0] += d * other
        if along:
            regrouped(d_right + k, LANES)[0] += d * regrouped(left + k, LANES)[0]
        else:
            total += d * regrouped(left + k, LANES)[0]
    d_right[0] += lane_sum(total)
    for k in range(run - run % LANES, run):
        d_left[k] += d_out[k] * scale * right[k * along]
        d_right[k * along] += d_out[k] * scale * left[k]
