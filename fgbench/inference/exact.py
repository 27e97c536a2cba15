"""The cheapest exact method that applies to each model."""

from contextlib import suppress

from fgbench.errors import NotApplicable, TooLarge
from fgbench.inference import enumeration
from fgbench.inference.base import Algorithm, Job
from fgbench.inference.enumeration import Enumeration
from fgbench.inference.ising import as_lattice, couplings_of, onsager
from fgbench.inference.junction_tree import JunctionTree, Tree
from fgbench.model import BatchResult, Status

#: Up to 2^this many states, summing them all is quicker than planning a tree.
_FEW_STATES = 6
#: From this many table entries a variable on, a determinant is quicker than a tree.
_WIDE = 20_000


def _by(method: str, result: BatchResult) -> BatchResult:
    result.method[:] = method
    return result


def _determinants(job: Job, result: BatchResult) -> None:
    if job.structure.is_binary_pairwise and not job.factors:
        pure = couplings_of(job.batch).pure & ~result.answered
        if pure.any():
            from fgbench.inference.ising import kac_ward  # which imports SciPy

            with suppress(NotApplicable, TooLarge):
                job.fill(
                    result,
                    pure,
                    lambda part: _by("kac-ward", kac_ward.solve(part, kac_ward.KacWard())),
                )


def solve(job: Job, options: JunctionTree) -> BatchResult:
    structure, result = job.structure, job.blank()
    if not job.factors and as_lattice(structure, periodic=True):
        result = _by("onsager", onsager.solve(job, options))
    if result.answered.all():
        return result
    if enumeration.log2_states(structure) <= _FEW_STATES:
        job.fill(
            result,
            ~result.answered,
            lambda part: _by("enumeration", enumeration.solve(part, Enumeration())),
        )
        return result

    try:
        tree = Tree(structure)
        if tree.order.cost > _WIDE * structure.n_variables:
            _determinants(job, result)
        job.fill(
            result, ~result.answered, lambda part: _by("junction-tree", tree.solve(part, options))
        )
    except TooLarge as error:
        left = ~result.answered
        if (result.method[left] != "kac-ward").all():
            _determinants(job, result)
        left = ~result.answered
        try:  # a dense model may be too wide for the memory and still small enough to count
            job.fill(
                result,
                left,
                lambda part: _by("enumeration", enumeration.solve(part, Enumeration())),
            )
        except NotApplicable:
            lost = left & (result.method == "kac-ward")
            reasons = [f"{error}; and {reason}" for reason in result.reason[lost]]
            result.give_up(left, Status.out_of_memory, str(error)).reason[lost] = reasons
    return result


ALGORITHM = Algorithm("The cheapest exact method that applies", JunctionTree, solve)
