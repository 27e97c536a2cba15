"""Families with whole random tables on random scopes, each variable under a field."""

from functools import lru_cache
from typing import Annotated

import numpy as np
from msgspec import Meta

from fgbench.families import graphs
from fgbench.families.base import Family
from fgbench.families.ising import HigherOrder
from fgbench.families.potts import state_fields
from fgbench.model import Model, Structure


class RandomTables(HigherOrder, frozen=True, kw_only=True):
    arity: Annotated[int, Meta(ge=1, le=28, description="the variables in a factor")] = 2
    states: Annotated[int, Meta(ge=2, le=2**14, description="the states of a variable")] = 3


@lru_cache(maxsize=2)
def _structure(size: int, count: int, arity: int, states: int, seed: int) -> Structure:
    graphs.check_graph(size, count, arity, states)
    return graphs.with_fields(size, graphs.random_scopes(size, count, arity, seed), states)


def _random(o: RandomTables, seed: int) -> Model:
    structure = _structure(o.size, o.count, o.arity, o.states, seed)
    logs, fields = o.draw(seed, structure.n_entries - structure.n_states, structure.n_states)
    return Model.from_flat(
        structure, np.append(state_fields(fields, o.states, o.bias), logs), log=True
    )


def _supermodular(o: HigherOrder, seed: int) -> Model:
    """exp(J [all down] + J′ [all up]), which is log-supermodular unless a J is negative."""
    couplings, fields = o.draw(seed, 2 * o.count, o.size)
    structure, tables = (
        _structure(o.size, o.count, o.arity, 2, seed),
        np.zeros((o.count, 2**o.arity)),
    )
    tables[:, [0, -1]] = 2 * couplings.reshape(-1, 2)  # on a pair, an Ising bond if J = J′
    return Model.from_flat(structure, np.append(np.outer(fields, [-1, 1]), tables), log=True)


RANDOM = Family(
    "Each log table entry drawn as a coupling, on random subsets", RandomTables, _random
)
SUPERMODULAR = Family(
    "Spins rewarded for being all alike, on random subsets", HigherOrder, _supermodular
)
