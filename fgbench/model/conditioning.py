"""Evidence, taken out before inference and put back after it, so no algorithm can overlook it."""

import numpy as np

from fgbench.model.models import ModelBatch
from fgbench.model.results import BatchResult
from fgbench.model.structure import Ints, Structure


class Conditioned:
    """A batch without its observed variables, one-state variables and constant factors.

    log Z of the original is log Z of `batch` plus `offset`.
    """

    def __init__(self, original: ModelBatch):
        self.original = original
        self.batch = original
        self.offset = np.zeros(len(original))
        #: Each original variable's number in `batch`, or −1; None if nothing was taken out.
        self.places: Ints | None = None
        structure = original.structure
        if not (original.evidence or structure.has_constants):
            return

        fixed = np.where(structure.cardinalities == 1, 0, -1)
        fixed[list(original.evidence)] = list(original.evidence.values())
        free = fixed < 0
        free_slots = free[structure.scope_variables]
        agrees = np.ones(structure.n_entries, bool)
        for slot in np.flatnonzero(~free_slots):
            factor, variable = structure.slot_factors[slot], structure.scope_variables[slot]
            table = agrees[structure.table_start[factor] : structure.table_start[factor + 1]]
            table = table.reshape(-1, structure.cardinalities[variable], structure.strides[slot])
            table[:, : fixed[variable]] = table[:, fixed[variable] + 1 :] = False

        arities = np.bincount(structure.slot_factors[free_slots], minlength=structure.n_factors)
        constant = np.repeat(arities == 0, structure.table_sizes)
        self.constants = np.flatnonzero(agrees & constant)
        self._entries = np.flatnonzero(agrees & ~constant)
        self.free_states = np.repeat(free, structure.cardinalities)
        self.fixed_states = (structure.state_start[:-1] + fixed)[~free]

        self.places = np.where(free, np.cumsum(free) - 1, -1)
        renumbered = self.places[structure.scope_variables[free_slots]]
        smaller = Structure(structure.cardinalities[free], arities[arities > 0], renumbered)
        self.batch = ModelBatch(smaller, original.log_values.take(self._entries, axis=1))
        self.offset = original.log_values.take(self.constants, axis=1).sum(axis=1)

    def restore(self, result: BatchResult, factors: bool) -> BatchResult:
        """The result for `batch`, in the variables and factors of the original."""
        if self.batch is self.original:
            return result
        whole = result.on(self.original.structure, factors)
        whole.log_z += self.offset
        for target, source, free, fixed in [
            (whole.marginals, result.marginals, self.free_states, self.fixed_states),
            (whole.factor_marginals, result.factor_marginals, self._entries, self.constants),
        ][: 1 + factors]:
            target[:] = 0
            target[:, fixed] = 1
            target[:, free] = source
            target[np.isnan(source).any(axis=1) | ~result.answered] = np.nan
        return whole
