"""Models from and to other libraries: pgmpy, which also reads BIF, and networkx."""

from collections.abc import Hashable, Mapping
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from fgbench.errors import InputError, unknown
from fgbench.formats.text import read_text
from fgbench.model import Model


def _pgmpy(module: str) -> Any:
    try:
        return import_module(f"pgmpy.{module}")
    except ImportError:
        raise InputError("this needs pgmpy: install fgbench with its extra `pgmpy`") from None


def from_pgmpy(network: Any, evidence: Mapping[Hashable, Hashable] | None = None) -> Model:
    """From a discrete Bayesian network, Markov network or factor graph.

    `evidence` uses its names of variables and states. `model.labels` has the variables' names, and
    a variable's states are in the order of the first factor on it.
    """
    factors = (
        [cpd.to_factor() for cpd in network.cpds] if hasattr(network, "cpds") else network.factors
    )
    states: dict[Hashable, list[Hashable]] = {}
    for factor in factors:
        for name in factor.variables:
            if set(states.setdefault(name, factor.state_names[name])) != set(
                factor.state_names[name]
            ):
                raise InputError(f"the factors do not agree on the states of {name!r}")
    nodes = [node for node in network.nodes if not hasattr(node, "variables")]
    for name in nodes:
        if name not in states:
            raise InputError(f"{name!r} has no factor, so its states are not known")
    numbers = {name: number for number, name in enumerate(dict.fromkeys([*nodes, *states]))}

    def table(factor: Any) -> np.ndarray:
        orders = [
            list(map(factor.state_names[name].index, states[name])) for name in factor.variables
        ]
        return np.asarray(factor.values)[np.ix_(*orders)]

    observed = {}
    for name, state in (evidence or {}).items():
        if name not in numbers:
            raise unknown("variable", name, map(str, numbers))
        if state not in states[name]:
            raise unknown(f"state of {name}:", state, map(str, states[name]))
        observed[numbers[name]] = states[name].index(state)
    tables = [([numbers[name] for name in factor.variables], table(factor)) for factor in factors]
    model = Model([len(states[name]) for name in numbers], tables, observed)
    model.labels = tuple(numbers)
    return model


def to_pgmpy(model: Model) -> Any:
    """A Markov network with the same Z. Evidence becomes factors of zeros and ones."""
    network, factor_class = (
        _pgmpy("models").DiscreteMarkovNetwork(),
        _pgmpy("factors.discrete").DiscreteFactor,
    )
    names, sizes = model.labels or range(len(model.cardinalities)), model.cardinalities
    # pgmpy takes equal factors for one, and has no constant ones, so each scope gets one table.
    tables: dict[tuple[int, ...], Any] = {(i,): np.ones(size) for i, size in enumerate(sizes)}
    for variable, state in model.evidence.items():
        tables[variable,] = np.eye(sizes[variable])[state]
    for scope, table in model.factors:
        key = tuple(sorted(scope)) or (0,)
        tables[key] = tables.get(key, 1) * table.transpose(np.argsort(scope).astype(int))
    network.add_nodes_from(names)
    for scope, table in tables.items():
        network.add_edges_from((names[i], names[j]) for i in scope for j in scope if i < j)
        network.add_factors(factor_class([names[i] for i in scope], table.shape, table))
    return network


def read_model(path: Path) -> Model:
    """A BIF file."""
    reader, text = _pgmpy("readwrite").BIFReader, read_text(path)
    try:
        network = reader(string=text).get_model()
    except Exception as error:
        raise InputError(f"pgmpy cannot read it as BIF: {error}") from None
    if not network.nodes:
        raise InputError("pgmpy finds no variable in it")
    return from_pgmpy(network)


def from_networkx(
    graph: Any, coupling: float | str = 1.0, field: float | str = 0.0, states: int | None = None
) -> Model:
    """An Ising model on a graph; or with `states`, a Potts model. `model.labels` has the nodes.

    `coupling` and `field` are numbers, or the names of attributes of the edges and the nodes. In a
    Potts model a field is one number, for the last state, or a number for each state.
    """
    if graph.is_directed():
        raise InputError("the graph is directed; pass graph.to_undirected()")

    def value(given: Any, attributes: dict[str, Any], owner: Any) -> np.ndarray:
        if isinstance(given, str) and given not in attributes:
            raise InputError(f"{owner!r} has no attribute {given!r}")
        return np.asarray(attributes[given] if isinstance(given, str) else given, float)

    numbers = {node: number for number, node in enumerate(graph)}
    unit, bond = (
        (np.eye(states)[-1], np.eye(states)) if states else (np.array([-1, 1]), 2 * np.eye(2) - 1)
    )
    factors: list[Any] = []
    for node, attributes in graph.nodes(data=True):
        own = value(field, attributes, node)
        factors.append(((numbers[node],), own if own.ndim else own * unit))
    for u, v, attributes in graph.edges(data=True):
        strength = value(coupling, attributes, (u, v))
        factors.append(((), strength) if u == v else ((numbers[u], numbers[v]), strength * bond))
    model = Model([len(unit)] * len(numbers), factors, log=True)
    model.labels = tuple(numbers)
    return model
