"""The UAI competition's files: models, evidence, log10 Z (.PR) and marginals (.MAR)."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np

from fgbench.errors import InputError, within
from fgbench.formats.text import Numbers, joined, weights_as_text, write_lines
from fgbench.model import Floats, Model, Structure
from fgbench.model.structure import ragged_range


def read_model(path: Path) -> Model:
    numbers = Numbers(path, ("MARKOV", "BAYES"))
    n_variables = numbers.count("the number of variables")
    cardinalities = numbers.counts(n_variables, "the cardinalities", least=1)

    n_factors = numbers.count("the number of factors")
    first_slots, arities = numbers.lists(
        n_factors, 1, "the scope of factor {}".format, "the sizes of the scopes"
    )
    slots = ragged_range(first_slots, arities)
    variables = numbers.counts_at(slots, "the variables of a scope")
    for bad in np.flatnonzero(variables >= n_variables)[:1]:
        numbers.fail(
            slots[bad],
            f"a scope names variable {variables[bad]}, "
            f"but the variables are 0 to {n_variables - 1}",
        )
    structure = Structure(cardinalities, arities, variables)

    sizes = structure.table_sizes
    firsts = numbers.position + structure.table_start[:-1] + np.arange(len(sizes))
    present = firsts[firsts < len(numbers.values)]
    for bad in np.flatnonzero(numbers.values[present] != sizes[: len(present)])[:1]:
        numbers.fail(
            firsts[bad],
            f"the table of factor {bad} starts with the size {numbers.values[firsts[bad]]:g}, "
            f"but its scope needs {sizes[bad]} entries",
        )
    numbers.take(
        structure.n_entries + len(sizes), f"the table of factor {max(len(present) - 1, 0)}"
    )
    numbers.finish("the last table")
    return numbers.model(structure, ragged_range(firsts + 1, sizes), slice(None))


def model_lines(model: Model) -> Iterator[str]:
    structure = model.structure
    yield from ("MARKOV", str(structure.n_variables), joined(model.cardinalities))
    yield str(structure.n_factors)
    yield from (joined((len(scope), *scope)) for scope in structure.scopes)
    weights = weights_as_text(model)
    for start, end in pairwise(structure.table_start.tolist()):
        yield f"\n{end - start}\n{' '.join(weights[start:end])}"


def read_evidence(path: str | Path) -> dict[int, int]:
    """`count variable state ...`, perhaps after a sample count of 1: whichever uses up the file."""
    with within(path):
        numbers = Numbers(Path(path))
        values = numbers.counts(numbers.left, "counts, variables and states").tolist()
        if not values:
            raise InputError("the file is empty; one that means no evidence holds a 0")
        if len(values) % 2 == 0 and values[0] == 1 and len(values) == 2 + 2 * values[1]:
            values = values[1:]
        if len(values) != 1 + 2 * values[0]:
            raise InputError(
                f"the count {values[0]} calls for {2 * values[0]} more numbers, but "
                f"{len(values) - 1} follow (evidence is a count, then a variable and a state for "
                "each observation; only one sample can be read)"
            )
        evidence: dict[int, int] = {}
        for variable, state in zip(values[1::2], values[2::2], strict=True):
            if evidence.setdefault(variable, state) != state:
                raise InputError(
                    f"variable {variable} is observed in both state {evidence[variable]} "
                    f"and state {state}"
                )
        return evidence


def write_evidence(path: str | Path, evidence: dict[int, int]) -> None:
    write_lines(Path(path), [joined([len(evidence), *map(joined, sorted(evidence.items()))])])


def read_pr(path: str | Path) -> float:
    """The natural log Z; the file holds log10 Z."""
    with within(path):
        numbers = Numbers(Path(path), ("PR",))
        if numbers.left == 2 and numbers.values[0] == 1:
            numbers.count("the number of samples")
        value = float(numbers.take(1, "log10 Z")[0])
        numbers.finish("log10 Z")
        if not value < math.inf:
            numbers.fail(numbers.position - 1, f"log10 Z cannot be {value}")
        return value * math.log(10)


def write_pr(path: str | Path, log_z: float) -> None:
    write_lines(Path(path), ["PR", repr(float(log_z) / math.log(10))])


def read_mar(path: str | Path) -> list[Floats]:
    with within(path):
        numbers = Numbers(Path(path), ("MAR",))
        # A leading 1 is a sample count, unless the rest is exactly one variable.
        if numbers.left > 2 and numbers.values[0] == 1 and numbers.values[1] != numbers.left - 2:
            numbers.count("the number of samples")
        marginals = []
        for variable in range(numbers.count("the number of variables")):
            what = f"the marginal of variable {variable}"
            marginal = numbers.take(numbers.count(f"the size of {what}"), what)
            if not ((marginal >= 0).all() and abs(marginal.sum() - 1) < 0.01):
                numbers.fail(numbers.position - 1, f"{what} is not a distribution")
            marginals.append(marginal)
        numbers.finish("the last marginal")
        return marginals


def write_mar(path: str | Path, marginals: Sequence[Floats]) -> None:
    rows = (joined([len(marginal), *map(float, marginal)]) for marginal in marginals)
    write_lines(Path(path), ["MAR", joined([len(marginals), *rows])])
