"""The driver of every algorithm that sweeps until nothing changes.

Models take turns in the lanes of one working state. A model that has converged is copied out,
and the next takes its lane, so no model waits for a slower one or gets an extra sweep.
"""

import math
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from msgspec import Meta

from fgbench.compiled import Layout, Pack, doubles, helper, kernel, method, raw, row
from fgbench.inference.base import Job
from fgbench.model import BatchResult, Floats, Ints, Status
from fgbench.options import Options


class Iterative(Options, frozen=True, kw_only=True):
    tolerance: Annotated[
        float, Meta(ge=0, lt=1, description="the largest residual that counts as converged")
    ] = 1e-9
    max_iterations: Annotated[int, Meta(ge=1, le=2**53, description="the most sweeps")] = 10_000


class Started(Iterative, frozen=True, kw_only=True):
    init: Annotated[
        Literal["tilted", "uniform", "random"],
        Meta(description="the start; tilted is all but uniform, and leaves a symmetric point"),
    ] = "tilted"


def starting_logs(job: Job, options: Started, likely: Ints) -> Floats:
    """Log weights by model and state, for the first messages or beliefs.

    The tilt leans every variable towards one likely state of the whole model. Where uniform
    beliefs are an unstable fixed point, the lean grows into one phase, with no domain walls. It is
    far above the tolerance, so that its growth is seen, and far below ordinary fields.
    """
    structure = job.structure
    if options.init == "random":
        streams = map(np.random.default_rng, job.seeds)
        return np.array([stream.standard_normal(structure.n_states) for stream in streams])
    logs = np.zeros((len(job), structure.n_states))
    if options.init == "tilted":
        states = structure.state_start[:-1] + np.maximum(likely, 0)
        logs[np.arange(len(job))[:, None], states] = max(1e-3, math.sqrt(options.tolerance))
    return logs


@method
def sweep(plan: Any, state: Any, model: int, iteration: int) -> Pack:
    """Update all of `state` once, and return the residual.

    `state` is a named tuple of packs of one kind, with all that belongs to a model. `model` and
    `iteration` are those of the first lane, for plans that run one model at a time.
    """


class Progress(NamedTuple):
    iterations: Ints
    residuals: Floats
    converged: np.ndarray

    def record(self, result: BatchResult) -> BatchResult:
        result.iterations[:], result.residual[:] = self.iterations, self.residuals
        result.status[result.answered & ~self.converged] = Status.not_converged
        return result


def iterate(plan: Any, states: Any, layout: Layout, options: Iterative) -> Progress:
    """Sweep each model of `states` in place, until it converges or runs out of sweeps."""
    work = type(states)(*(layout.empty(array.shape[1], groups=1) for array in states))
    progress = Progress(
        np.zeros(layout.size, np.int64), np.zeros(layout.size), np.zeros(layout.size, bool)
    )
    lanes = np.full(layout.width + 1, -1)
    # Compiled code cannot hear Ctrl-C, so it comes back several times a second.
    sweeps = 1 + 2**25 // sum(array.shape[1] for array in states)
    limits = (options.tolerance, options.max_iterations, sweeps)
    residual = layout.plain.empty(1, groups=1)
    while not _iterate(plan, states, work, residual, lanes, progress, *limits):
        pass
    return progress


@helper
def _copy_lane(source: Any, source_lane: int, target: Any, target_lane: int, width: int) -> None:
    for field in range(len(source)):
        old, new = doubles(source[field]), doubles(target[field])
        for k in range(len(old) // width):
            new[k * width + target_lane] = old[k * width + source_lane]


@kernel
def _iterate(
    plan_arrays: Any,
    states: Any,
    work_arrays: Any,
    residual_array: np.ndarray,
    lane_array: Ints,
    progress_arrays: Progress,
    tolerance: float,
    max_iterations: int,
    sweeps: int,
) -> bool:
    """`lanes` holds the model in each lane, or −1, and then the last model taken."""
    plan, work, residual, lanes, progress = raw(
        (plan_arrays, work_arrays, residual_array, lane_array, progress_arrays)
    )
    width, size = len(lanes) - 1, len(progress.iterations)
    for _ in range(sweeps):
        busy = False
        for lane in range(width):
            if lanes[lane] < 0 and lanes[width] + 1 < max(size, width):
                lanes[width] += 1
                model = lanes[width]
                _copy_lane(row(states, model // width), model % width, work, lane, width)
                lanes[lane] = model if model < size else -1
            busy |= lanes[lane] >= 0
        if not busy:
            return True

        first = max(lanes[0], 0)
        residual[0] = sweep(plan, work, first, progress.iterations[first])
        for lane in range(width):
            model = lanes[lane]
            if model >= 0:
                progress.iterations[model] += 1
                progress.residuals[model] = doubles(residual)[lane]
                progress.converged[model] = progress.residuals[model] <= tolerance
                if progress.converged[model] or progress.iterations[model] == max_iterations:
                    _copy_lane(work, lane, row(states, model // width), model % width, width)
                    lanes[lane] = -1
    return False
