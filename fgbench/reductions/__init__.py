"""The reductions of Eaton and Ghahramani (2011).

To add one, write a module with a `Reduction`, and name it below.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fgbench import options
from fgbench.errors import InputError, ZeroPartition, unknown, within
from fgbench.model import Ints, Model, ModelBatch
from fgbench.model.conditioning import Conditioned
from fgbench.options import Options
from fgbench.reductions import binary, binary_pairwise, one_hot, pairwise, planar
from fgbench.reductions.base import Mixed, Reduced, Reduction, StateMap

REDUCTIONS = {
    "none": Reduction(
        "The model as it is", Options, lambda _: True, lambda b, _: Reduced.unchanged(b)
    ),
    "pairwise": pairwise.REDUCTION,
    "binary": binary.REDUCTION,
    "binary-3wise": one_hot.REDUCTION,
    "binary-pairwise": binary_pairwise.REDUCTION,
    "planar": planar.REDUCTION,
    "planar-binary-pairwise": binary_pairwise.PLANAR,
}


def find_reduction(name: str) -> Reduction:
    if name not in REDUCTIONS:
        raise unknown("reduction", name, REDUCTIONS)
    return REDUCTIONS[name]


def _condition(batch: ModelBatch) -> Reduced:
    """An observed state holds always, and so stands for no literal; its rivals never hold."""
    conditioned = Conditioned(batch)
    if conditioned.batch is batch:
        return Reduced.unchanged(batch)
    if (conditioned.offset == -np.inf).any():
        raise ZeroPartition("Z = 0: a factor is zero whatever the state, given any evidence")
    possible = conditioned.free_states.copy()
    possible[conditioned.fixed_states] = True
    mapped = StateMap.of(conditioned.free_states, np.arange(conditioned.batch.structure.n_states))
    mapped = mapped._replace(possible=possible)
    return Reduced(batch.structure, conditioned.batch, conditioned.offset, mapped)


def _apply(batch: ModelBatch, reduction: Reduction, chosen: Any) -> Reduced:
    if reduction.holds(batch.structure):
        return Reduced.unchanged(batch)
    return reduction.apply(batch, chosen)


def reduce_batch(batch: ModelBatch, name: str, chosen: Any) -> Iterator[tuple[Ints, Reduced]]:
    """Rows and their reduction, for each group of models that need the same construction."""
    reduction = find_reduction(name)
    if reduction.holds(batch.structure):
        yield np.arange(len(batch)), Reduced.unchanged(batch)
        return
    try:
        yield np.arange(len(batch)), _condition(batch).then(_apply, reduction, chosen)
    except Mixed as mixed:
        for kind in np.unique(mixed.kinds):
            rows = np.flatnonzero(mixed.kinds == kind)
            part = replace(batch, log_values=batch.log_values[rows])
            yield from ((rows[some], done) for some, done in reduce_batch(part, name, chosen))


@dataclass(frozen=True)
class ReducedModel:
    """A reduced model and the way back. `infer` and `reduce` take it in place of a model."""

    reduced: Reduced

    @property
    def model(self) -> Model:
        return self.reduced.batch[0]

    @property
    def log_z_offset(self) -> float:
        """log Z of the original, less log Z of `model`."""
        return float(self.reduced.offset[0])

    @property
    def strength(self) -> float | None:
        """That of the soft XORs, or None if the reduction is exact."""
        return None if self.reduced.strength is None else float(self.reduced.strength[0])

    def map(self, assignment: Mapping[int, int]) -> dict[int, int] | None:
        """The partial assignment of `model` with the same mass; None if evidence rules it out."""
        original, mapped = self.reduced.original, self.reduced.map
        first_states = self.reduced.batch.structure.state_start
        result: dict[int, int] = {}
        for variable, state in assignment.items():
            if not (
                0 <= variable < original.n_variables
                and 0 <= state < original.cardinalities[variable]
            ):
                raise InputError(
                    f"the original model has no variable {variable} with a state {state}"
                )
            at = original.state_start[variable] + state
            if not mapped.possible[at]:
                return None
            literals = mapped.literals[mapped.start[at] : mapped.start[at + 1]]
            owners = np.searchsorted(first_states, literals, side="right") - 1
            result |= dict(
                zip(owners.tolist(), (literals - first_states[owners]).tolist(), strict=True)
            )
        return result


def reduce(model: Model | ReducedModel, name: str, **given: Any) -> ReducedModel:
    """Bring a model to a form, with the reduction's options as keywords."""
    if not isinstance(model, Model | ReducedModel):
        raise InputError(f"reduce needs a Model, not {type(model).__name__}")
    reduction = find_reduction(name)
    start = (
        Reduced.unchanged(ModelBatch.stack([model])) if isinstance(model, Model) else model.reduced
    )
    with within(name):
        chosen = options.parse(reduction.options, given)
        return ReducedModel(start.then(lambda batch: next(reduce_batch(batch, name, chosen))[1]))
