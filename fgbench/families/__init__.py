"""Generators of models. To add one, write a module with a `Family`, and name it below."""

from numbers import Integral
from typing import Any

from fgbench import options
from fgbench.errors import InputError, unknown, within
from fgbench.families import files, ising, potts
from fgbench.families.base import Family
from fgbench.model import Model

FAMILIES = {
    "grid": ising.GRID,
    "torus": ising.TORUS,
    "tree": ising.TREE,
    "cycle": ising.CYCLE,
    "complete": ising.COMPLETE,
    "regular": ising.REGULAR,
    "potts": potts.POTTS,
    "higher-order": ising.HIGHER_ORDER,
    "files": files.FILES,
}


def find_family(name: str) -> Family:
    if name not in FAMILIES:
        raise unknown("family", name, FAMILIES)
    return FAMILIES[name]


def generate(family: str, *, seed: int = 0, **parameters: Any) -> Model:
    """The model that a workflow builds for these parameters and this seed."""
    found = find_family(family)
    if not isinstance(seed, Integral) or seed < 0:
        raise InputError(f"the seed must be a whole number from 0 up, not {seed!r}")
    with within(family):
        return found.build(options.parse(found.options, parameters), int(seed))
