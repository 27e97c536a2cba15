"""The Ising torus with one coupling K and no field, by Kaufman's finite form of Onsager's solution.

    Z = ½ (2 sinh 2K)^(mn/2) Σ_{f ∈ {cosh, sinh}} Σ_{p ∈ {0, 1}} Π_{r < n} 2 f(m γ_{2r+p} / 2)
    cosh γ_l = cosh 2K coth 2K − cos(π l / n),  except γ_0 = 2K + ln tanh K, which keeps its sign

The torus is recognised from the model, so a file serves as well as the family. Its sites must be
numbered row by row.
"""

import math

import numpy as np

from fgbench.errors import NotApplicable
from fgbench.families.graphs import lattice
from fgbench.inference.base import Algorithm, Job
from fgbench.model import BatchResult, Floats, Ints, Status, Structure
from fgbench.options import Options

#: Fields and differences of couplings below this, relative to the logs, are rounding errors.
_ROUNDING = 1e-14


def torus_shape(structure: Structure) -> tuple[int, int] | None:
    sites = structure.n_variables
    bonds = np.count_nonzero(structure.arities == 2)
    if not structure.is_binary_pairwise or bonds not in (sites, 2 * sites):
        return None

    def sorted_bonds(pairs: Ints) -> Ints:
        low, high = pairs.min(axis=1), pairs.max(axis=1)
        return np.sort((low * sites + high)[low != high])

    paired = structure.arities[structure.slot_factors] == 2
    ours = sorted_bonds(structure.scope_variables[paired].reshape(-1, 2))
    # Site 0 is joined to the site below it, whose number is the length of a row.
    for columns in np.unique(ours[ours < sites]).tolist():
        rows = sites // columns
        if rows * columns == sites and np.array_equal(
            ours, sorted_bonds(lattice(rows, columns, periodic=True))
        ):
            return rows, columns
    return None


def torus_log_z(rows: int, columns: int, coupling: Floats) -> Floats:
    """For couplings from 0 up. Everything is in logs, and nothing is subtracted that cancels."""
    k = np.maximum(coupling, 1e-150)[:, None]  # below this, K² is lost next to ln 2
    log_sinh = 2 * k + np.log(-np.expm1(-4 * k)) - math.log(2)
    # With s = sinh 2K: sinh²(γ/2) = 2 sinh²(ln s / 2) + sin²(π l / 2n).
    bounded = np.minimum(np.abs(log_sinh), 80)
    sines = np.sin(np.pi * np.arange(2 * columns) / (2 * columns))
    gamma = 2 * np.arcsinh(np.sqrt(2 * np.sinh(bounded / 2) ** 2 + sines**2))
    half = rows * (gamma + (np.abs(log_sinh) - bounded)) / 2

    with np.errstate(divide="ignore"):
        cosh, sinh = np.log1p(np.exp(-2 * half)), np.log(-np.expm1(-2 * half))
    terms = np.array([(half + f)[:, p::2].sum(axis=1) for f in (cosh, sinh) for p in (0, 1)])
    top = terms.max(axis=0)
    weights = np.exp(terms - top)
    weights[2] *= np.sign(log_sinh[:, 0])  # the sign of γ_0
    scale = rows * columns / 2 * (math.log(2) + log_sinh[:, 0])
    return scale + top + np.log(weights.sum(axis=0) / 2)


def solve(job: Job, options: Options) -> BatchResult:
    structure, logs = job.structure, job.batch.log_values
    shape = torus_shape(structure)
    if shape is None:
        raise NotApplicable("the model is not a torus of binary variables, numbered row by row")
    rows, columns = shape

    def tables(arity: int) -> Floats:
        first = structure.table_start[:-1][structure.arities == arity]
        return logs[:, first + np.arange(2**arity)[:, None]].transpose(1, 0, 2)

    (down, up), (both_down, mixed, mixed_too, both_up) = tables(1), tables(2)
    with np.errstate(invalid="ignore"):
        couplings = (both_down - mixed) / 2
        coupling = couplings[:, 0]
        gaps = (up - down, both_up - both_down, mixed_too - mixed, couplings - coupling[:, None])
        noise = _ROUNDING * np.maximum(1, np.abs(logs).max(axis=1))
        fits = np.abs(np.concatenate(gaps, axis=1)).max(axis=1) <= noise
    # Flipping every other spin changes the sign of K, if the torus has no cycle of odd length.
    bipartite = all(side == 1 or side % 2 == 0 for side in shape)
    fits &= np.isfinite(noise) & ((coupling >= 0) | bipartite)

    result = job.blank()
    result.status[:] = Status.ok
    result.marginals[:] = 0.5
    strength = np.abs(coupling[fits])
    # The formula counts the bonds from a site to itself, which a side of 1 gives.
    own_bonds = 2 * rows * columns - couplings.shape[1]
    sums = [np.ascontiguousarray(part[fits]).sum(axis=1) for part in (up, both_down, mixed)]
    constant = sums[0] + (sums[1] + sums[2]) / 2 - own_bonds * strength
    result.log_z[fits] = torus_log_z(rows, columns, strength) + constant
    return result.give_up(
        ~fits,
        Status.not_applicable,
        "Onsager's solution needs no field, and one coupling, not negative if a side is odd",
    )


ALGORITHM = Algorithm("The closed form for the Ising torus without field", Options, solve)
