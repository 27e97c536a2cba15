"""libDAI's .fg models: sparse tables whose first variable runs fastest, over labelled variables."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from fgbench.formats.text import Numbers, joined, weights_as_text
from fgbench.model import Ints, Model, Structure
from fgbench.model.structure import ragged_range


def _transposed(structure: Structure, factors: Ints, indices: Ints) -> Ints:
    """The flat entries that libDAI numbers `indices` within `factors`."""
    entries, rest = structure.table_start[factors], indices.copy()
    live = np.arange(len(factors))
    for place in range(structure.arities.max(initial=0)):
        live = live[structure.arities[factors[live]] > place]
        slots = structure.scope_start[factors[live]] + place
        states = structure.cardinalities[structure.scope_variables[slots]]
        rest[live], state = np.divmod(rest[live], states)
        entries[live] += state * structure.strides[slots]
    return entries


def read_model(path: Path) -> Model:
    numbers = Numbers(path)
    n_factors = numbers.count("the number of factors")
    # A factor is a count of variables with two numbers each, then a count of entries with two each.
    heads, counts = numbers.lists(
        2 * n_factors, 2, lambda k: f"factor {k // 2}", "the numbers of variables and of entries"
    )
    numbers.finish("the last factor")
    (first_slots, first_pairs), (arities, listed_counts) = (
        each.reshape(-1, 2).T for each in (heads, counts)
    )

    slots = ragged_range(first_slots, arities)
    labels, first_seen, variables = np.unique(
        numbers.counts_at(slots, "labels"), return_index=True, return_inverse=True
    )
    slots += np.repeat(arities, arities)
    states = numbers.counts_at(slots, "numbers of states", least=1)
    cardinalities = states[first_seen]
    for bad in np.flatnonzero(states != cardinalities[variables])[:1]:
        numbers.fail(
            slots[bad],
            f"variable {labels[variables[bad]]} has {states[bad]} states here, "
            f"but {cardinalities[variables[bad]]} in an earlier factor",
        )
    structure = Structure(cardinalities, arities, variables)

    factors = np.repeat(np.arange(len(arities)), listed_counts)
    pairs = first_pairs[factors] + 2 * ragged_range(0 * listed_counts, listed_counts)
    indices = numbers.counts_at(pairs, "the indices of entries")
    for bad in np.flatnonzero(indices >= structure.table_sizes[factors])[:1]:
        numbers.fail(
            pairs[bad],
            f"factor {factors[bad]} has no entry {indices[bad]}: "
            f"its table has {structure.table_sizes[factors[bad]]}",
        )
    entries = _transposed(structure, factors, indices)
    order = np.argsort(entries, kind="stable")
    for bad in order[1:][np.diff(entries[order]) == 0][:1]:
        numbers.fail(pairs[bad], f"factor {factors[bad]} lists entry {indices[bad]} twice")

    model = numbers.model(structure, pairs + 1, entries)
    if len(labels) and labels[-1] != len(labels) - 1:
        model.labels = tuple(labels.tolist())
    return model


def numeric_labels(model: Model) -> Sequence[int]:
    """The model's own, if reading them back gives the variables in the same order."""
    labels: Any = model.labels or ()
    usable = (
        labels and all(type(x) is int and x >= 0 for x in labels) and sorted(labels) == list(labels)
    )
    return labels if usable else range(model.structure.n_variables)


def model_lines(model: Model) -> Iterator[str]:
    structure = model.structure
    factors = np.repeat(np.arange(structure.n_factors), structure.table_sizes)
    indices = np.arange(structure.n_entries) - structure.table_start[factors]
    weights = weights_as_text(model)
    entries = iter(_transposed(structure, factors, indices).tolist())
    zero = (model.log_values == -np.inf).tolist()
    labels = numeric_labels(model)

    def block(scope: tuple[int, ...], listed: list[str]) -> Iterator[str]:
        yield from ("", str(len(scope)), joined(labels[i] for i in scope))
        yield from (joined(model.cardinalities[i] for i in scope), str(len(listed)), *listed)

    # The format knows a variable only through a factor.
    unused = np.setdiff1d(np.arange(structure.n_variables), structure.scope_variables).tolist()
    yield str(structure.n_factors + len(unused))
    for scope in structure.scopes:
        size = math.prod(model.cardinalities[i] for i in scope)
        table = zip(range(size), entries, strict=False)
        yield from block(scope, [f"{k} {weights[entry]}" for k, entry in table if not zero[entry]])
    for variable in unused:
        yield from block((variable,), [f"{k} 1" for k in range(model.cardinalities[variable])])
