"""Potts models on an open lattice: p ∝ exp(Σ J [x = x′] + Σ h(x))."""

from functools import lru_cache
from typing import Annotated

import numpy as np
from msgspec import Meta

from fgbench.families import graphs
from fgbench.families.base import Family
from fgbench.families.ising import Lattice
from fgbench.model import Floats, Model, Structure


class Potts(Lattice, frozen=True, kw_only=True):
    states: Annotated[int, Meta(ge=2, le=2**14, description="the states of a variable")] = 3


@lru_cache(maxsize=2)
def _structure(rows: int, columns: int, states: int) -> Structure:
    graphs.check_graph(rows * columns, 2 * rows * columns - rows - columns, 2, states)
    return graphs.with_fields(rows * columns, graphs.lattice(rows, columns, False), states)


def state_fields(fields: Floats, states: int, bias: str) -> Floats:
    """A field of one sign favours the last state, as it does for spins."""
    return fields.reshape(-1, states) * ((bias == "mixed") | (np.arange(states) == states - 1))


def _build(potts: Potts, seed: int) -> Model:
    structure = _structure(potts.size, potts.columns or potts.size, potts.states)
    n_edges = structure.n_factors - structure.n_variables
    couplings, fields = potts.draw(seed, n_edges, structure.n_states)
    tables = (
        state_fields(fields, potts.states, potts.bias),
        couplings[:, None, None] * np.eye(potts.states),
    )
    return Model.from_flat(structure, np.concatenate(tables, axis=None), log=True)


POTTS = Family("Potts model on an open lattice", Potts, _build)
