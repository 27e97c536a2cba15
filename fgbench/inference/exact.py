"""The cheapest exact method that applies to each model."""

from contextlib import suppress
from functools import partial

from fgbench.errors import NotApplicable, TooLarge
from fgbench.inference import enumeration, junction_tree, onsager
from fgbench.inference.base import Algorithm, Job
from fgbench.inference.enumeration import Enumeration
from fgbench.inference.junction_tree import JunctionTree
from fgbench.model import BatchResult, Status

#: Up to 2^this many states, summing them all is quicker than planning a tree.
_FEW_STATES = 6


def _by(method: str, result: BatchResult) -> BatchResult:
    result.method[:] = method
    return result


def _sum_out(job: Job, options: JunctionTree) -> BatchResult:
    if enumeration.log2_states(job.structure) > _FEW_STATES:
        try:
            return _by("junction-tree", junction_tree.solve(job, options))
        except TooLarge as error:
            # A dense model may be too wide for the memory and still small enough to count.
            with suppress(NotApplicable):
                return _by("enumeration", enumeration.solve(job, Enumeration()))
            return job.blank().give_up(slice(None), Status.out_of_memory, str(error))
    return _by("enumeration", enumeration.solve(job, Enumeration()))


def solve(job: Job, options: JunctionTree) -> BatchResult:
    if job.factors or not onsager.torus_shape(job.structure):
        return _sum_out(job, options)
    result = _by("onsager", onsager.solve(job, options))
    job.fill(result, ~result.answered, partial(_sum_out, options=options))
    return result


ALGORITHM = Algorithm("The cheapest exact method that applies", JunctionTree, solve)
