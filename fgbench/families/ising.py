"""Ising models: p ∝ exp(Σ J Π s + Σ h s), where state 0 is the spin −1 and state 1 is +1."""

from collections.abc import Callable
from functools import lru_cache
from typing import Annotated, Any, NamedTuple

import numpy as np
from msgspec import Meta

from fgbench.errors import InputError
from fgbench.families import graphs
from fgbench.families.base import Family
from fgbench.families.spins import Columns, Side, Size, Weights
from fgbench.model import Floats, Ints, Model, Structure
from fgbench.reductions.parity import spin_products


class _Shape(NamedTuple):
    structure: Structure
    #: Π s over an interaction's table, and over a field's.
    products: Floats
    spins: Floats
    #: Which bonds join a site to itself. They give the constant factor exp(J).
    loops: np.ndarray


@lru_cache(maxsize=2)
def _shape(
    variables: int, count: int, arity: int, graph: Callable[..., Ints], *args: Any
) -> _Shape:
    graphs.check_graph(variables, count, arity)
    scopes = graph(*args)
    loops = (scopes[:, 0] == scopes[:, -1]) & (arity > 1)
    structure = graphs.with_fields(variables, scopes[~loops])
    if loops.any():
        arities = np.concatenate((structure.arities, np.zeros(loops.sum(), int)))
        structure = Structure(structure.cardinalities, arities, structure.scope_variables)
    return _Shape(structure, spin_products(arity), spin_products(1), loops)


def _family(summary: str, options: type[Weights], shape_of: Callable[[Any, int], _Shape]) -> Family:
    def build(weights: Weights, seed: int) -> Model:
        structure, products, spins, loops = shape_of(weights, seed)
        couplings, fields = weights.draw(seed, len(loops), structure.n_variables)
        tables = (fields[:, None] * spins, couplings[~loops, None] * products, couplings[loops])
        return Model.from_flat(structure, np.concatenate(tables, axis=None), log=True)

    return Family(summary, options, build)


class Sized(Weights, frozen=True, kw_only=True):
    size: Size


class Lattice(Weights, frozen=True, kw_only=True):
    size: Side
    columns: Columns = None


class Regular(Sized, frozen=True, kw_only=True):
    degree: Annotated[int, Meta(ge=0, description="the number of neighbours of a variable")] = 3

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.degree >= self.size or self.degree * self.size % 2:
            raise InputError(
                f"no graph of size {self.size} has degree {self.degree} everywhere: "
                "the degree must be below the size, and one of them even"
            )


class HigherOrder(Sized, frozen=True, kw_only=True):
    arity: Annotated[int, Meta(ge=1, le=28, description="the variables in an interaction")] = 3
    factors: Annotated[
        Annotated[int, Meta(ge=0, le=2**28)] | None,
        Meta(description="the number of interactions, if it is not `size`"),
    ] = None

    @property
    def count(self) -> int:
        return self.size if self.factors is None else self.factors

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.arity > self.size:
            raise InputError(f"arity {self.arity} is more than the size, {self.size}")


def _lattice(o: Lattice, periodic: bool) -> _Shape:
    columns = o.columns or o.size
    sites = o.size * columns
    return _shape(sites, 2 * sites, 2, graphs.lattice, o.size, columns, periodic)


def _higher_order(o: HigherOrder, seed: int) -> _Shape:
    return _shape(o.size, o.count, o.arity, graphs.random_scopes, o.size, o.count, o.arity, seed)


GRID = _family("Ising model on an open lattice", Lattice, lambda o, _: _lattice(o, False))
TORUS = _family("Ising model on a periodic lattice", Lattice, lambda o, _: _lattice(o, True))
TREE = _family(
    "Ising model on a uniformly random tree",
    Sized,
    lambda o, seed: _shape(o.size, o.size, 2, graphs.tree, o.size, seed),
)
CYCLE = _family(
    "Ising model on a ring", Sized, lambda o, _: _shape(o.size, o.size, 2, graphs.cycle, o.size)
)
COMPLETE = _family(
    "Ising model on a complete graph",
    Sized,
    lambda o, _: _shape(o.size, o.size * (o.size - 1) // 2, 2, graphs.complete, o.size),
)
REGULAR = _family(
    "Ising model on a random regular graph",
    Regular,
    lambda o, seed: _shape(
        o.size, o.size * o.degree // 2, 2, graphs.regular, o.size, o.degree, seed
    ),
)
HIGHER_ORDER = _family(
    "Spins with interactions exp(J Π s) on random subsets", HigherOrder, _higher_order
)
