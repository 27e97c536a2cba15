"""Evidence, taken out before inference and put back after it, so no algorithm can overlook it."""

import numpy as np

from fgbench.model.models import ModelBatch
from fgbench.model.results import BatchResult
from fgbench.model.structure import Ints, Structure, starts


class Conditioned:
    """A batch without its observed variables, one-state variables and constant factors.

    log Z of the original is log Z of `batch` plus `offset`. If only some states are `allowed`,
    the others go too.
    """

    def __init__(self, original: ModelBatch, allowed: np.ndarray | None = None):
        self.original = original
        self.batch = original
        self.offset = np.zeros(len(original))
        #: Each original variable's number in `batch`, or −1; None if nothing was taken out.
        self.places: Ints | None = None
        structure = original.structure
        if allowed is None and not (original.evidence or structure.has_constants):
            return

        allowed = np.ones(structure.n_states, bool) if allowed is None else allowed.copy()
        for variable, state in original.evidence.items():
            own = allowed[structure.state_start[variable] : structure.state_start[variable + 1]]
            own[:state] = own[state + 1 :] = False
        counts = np.diff(starts(allowed)[structure.state_start])
        free = counts > 1
        free_slots = free[structure.scope_variables]
        agrees = np.ones(structure.n_entries, bool)
        for slot in np.flatnonzero((counts < structure.cardinalities)[structure.scope_variables]):
            factor, variable = structure.slot_factors[slot], structure.scope_variables[slot]
            own = allowed[structure.state_start[variable] : structure.state_start[variable + 1]]
            table = agrees[structure.table_start[factor] : structure.table_start[factor + 1]]
            table.reshape(-1, len(own), structure.strides[slot])[:, ~own] = False

        arities = np.bincount(structure.slot_factors[free_slots], minlength=structure.n_factors)
        constant = np.repeat(arities == 0, structure.table_sizes)
        self.constants = np.flatnonzero(agrees & constant)
        self._entries = np.flatnonzero(agrees & ~constant)
        self.free_states = np.repeat(free, structure.cardinalities) & allowed
        self.fixed_states = np.flatnonzero(allowed & ~self.free_states)

        self.places = np.where(free, np.cumsum(free) - 1, -1)
        renumbered = self.places[structure.scope_variables[free_slots]]
        smaller = Structure(counts[free], arities[arities > 0], renumbered)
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
