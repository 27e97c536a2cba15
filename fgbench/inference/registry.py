"""The built-in algorithms. To add one, write a module with an `Algorithm`, and name it below."""

import pkgutil
from functools import cache
from typing import Any

from fgbench import clock
from fgbench.inference.base import Algorithm

ALGORITHMS = {
    "exact": "exact:ALGORITHM",
    "enumeration": "enumeration:ALGORITHM",
    "junction-tree": "junction_tree:ALGORITHM",
    "onsager": "ising.onsager:ALGORITHM",
    "kac-ward": "ising.kac_ward:ALGORITHM",
    "bp": "bp:ALGORITHM",
    "hak": "regions:HAK_ALGORITHM",
    "gbp": "regions:GBP_ALGORITHM",
    "lcbp": "lcbp:ALGORITHM",
    "gibbs": "sampling.gibbs:ALGORITHM",
    "trw": "bp.trw:ALGORITHM",
    "tree-ep": "tree_ep:ALGORITHM",
    "wmb": "wmb:ALGORITHM",
    "ais": "sampling.ais:ALGORITHM",
    "loop-series": "loops:ALGORITHM",
    "mean-field": "mean_field:ALGORITHM",
    "uai-solver": "programs.uai_solver:ALGORITHM",
    "libdai": "programs.libdai:ALGORITHM",
}


@cache
def _built_in(name: str) -> Algorithm:
    with clock.paused():
        return pkgutil.resolve_name(f"fgbench.inference.{ALGORITHMS[name]}")


def find_algorithm(method: Any) -> Algorithm:
    """From a built-in name, an entry point's name, `module:function`, a callable or a `Code`."""
    if isinstance(method, str) and method in ALGORITHMS:
        return _built_in(method)
    from fgbench.inference.plugin import as_algorithm
    from fgbench.plugins import load_function

    return as_algorithm(load_function(method, "algorithm", ALGORITHMS))
