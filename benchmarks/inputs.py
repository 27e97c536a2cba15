"""Models of the kinds that break assumptions."""

from collections.abc import Callable

import numpy as np

from fgbench import Model, generate

WEIGHTS = {"interaction": "mixed", "coupling": 0.5, "field": 0.3}


def random_tables(states: list[int], scopes: list[tuple[int, ...]], scale: float = 0.7) -> Model:
    rng, every = np.random.default_rng(0), [(i,) for i in range(len(states))] + scopes
    tables = [scale * rng.standard_normal([states[i] for i in scope]) for scope in every]
    return Model(states, zip(every, tables, strict=True), log=True)


def _mixed() -> Model:
    states = np.random.default_rng(1).integers(2, 8, 300).tolist()
    triples = [(i + 2, i, i + 1) for i in range(0, 297, 3)]
    return random_tables(states, triples + [(i, i + 4) for i in range(0, 296, 2)])


def _ladder(rungs: int, states: int) -> Model:
    rails = [(i, i + 2) for i in range(2 * rungs - 2)]
    return random_tables([states] * 2 * rungs, rails + [(2 * i, 2 * i + 1) for i in range(rungs)])


def _wheel(spokes: int) -> Model:
    rim = [(i, i % spokes + 1) for i in range(1, spokes + 1)]
    return random_tables([2] * (spokes + 1), rim + [(0, i) for i in range(1, spokes + 1)], 0.3)


AWKWARD: dict[str, Callable[[], list[Model]]] = {
    "a 4×4 grid": lambda: [generate("grid", size=4, **WEIGHTS)],
    "mixed cardinalities": lambda: [_mixed()],
    "40 states": lambda: [_ladder(12, 40)],
    "arity 10": lambda: [
        random_tables(
            [2] * 120, [tuple((i + k) % 120 for k in range(10)) for i in range(0, 120, 7)]
        )
    ],
    "a hub of degree 1,000": lambda: [_wheel(1000)],
    "zeros": lambda: [generate("ldpc", size=60, bit_degree=2, check_degree=4, noise=0.1)],
    "couplings of 100": lambda: [generate("grid", size=12, **WEIGHTS | {"coupling": 100})],
    "50 different graphs": lambda: [
        generate("regular", size=30, seed=seed, **WEIGHTS) for seed in range(50)
    ],
    "a 6×1000 strip": lambda: [generate("grid", size=1000, columns=6, **WEIGHTS)],
    "a 1000×1000 grid": lambda: [generate("grid", size=1000, **WEIGHTS)],
}
