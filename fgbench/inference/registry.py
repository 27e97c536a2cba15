"""The built-in algorithms. To add one, write a module with an `ALGORITHM`, and name it below."""

from functools import cache
from importlib import import_module

from fgbench import clock
from fgbench.errors import unknown
from fgbench.inference.base import Algorithm

ALGORITHMS = {
    "exact": "exact",
    "enumeration": "enumeration",
    "junction-tree": "junction_tree",
    "onsager": "onsager",
    "bp": "bp",
    "mean-field": "mean_field",
}


@cache
def find_algorithm(name: str) -> Algorithm:
    if name not in ALGORITHMS:
        raise unknown("algorithm", name, ALGORITHMS)
    with clock.paused():
        return import_module(f"fgbench.inference.{ALGORITHMS[name]}").ALGORITHM
