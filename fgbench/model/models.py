"""A model, and a batch of models that share one structure."""

import operator
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from fgbench.errors import InputError, NotApplicable
from fgbench.model.structure import Floats, Structure

#: The largest magnitude of the logarithm of a weight that is not zero.
MAX_LOG = 1e8


class Factor(NamedTuple):
    scope: tuple[int, ...]
    table: Floats


class Model:
    """p(x) ∝ Π table[x[scope]] over the factors, given the evidence.

    `factors` are (scope, table) pairs. A table has one axis for each variable of its scope, or is
    flat with the last variable running fastest. With `log=True` the tables hold logarithms, which
    reach weights that floats cannot. `evidence` maps observed variables to their states.
    """

    structure: Structure
    #: The logarithms of all tables, joined. A true zero is −inf.
    log_values: Floats
    evidence: dict[int, int]
    #: What the model's source calls each variable, where that is not 0..n−1.
    labels: tuple[Hashable, ...] | None = None

    def __init__(
        self,
        cardinalities: ArrayLike,
        factors: Iterable[tuple[Sequence[int], ArrayLike]],
        evidence: Mapping[int, int] | None = None,
        *,
        log: bool = False,
    ):
        pairs = list(factors)
        structure = Structure.from_scopes(cardinalities, (scope for scope, _ in pairs))
        flat = np.empty(structure.n_entries)
        for number, target in enumerate(structure.split_tables(flat)):
            table = np.asarray(pairs[number][1], dtype=float)
            if table.shape not in (target.shape, (target.size,)):
                raise InputError(
                    f"factor {number} has a table of shape {table.shape}, "
                    f"but its scope needs {target.shape}"
                )
            target[...] = table.reshape(target.shape)
        self._fill(structure, flat, log)
        self.evidence = _checked_evidence(structure, evidence or {})

    @classmethod
    def from_flat(cls, structure: Structure, flat: Floats, *, log: bool = False) -> Self:
        """A model from its joined tables, which it keeps without copying."""
        model = cls.__new__(cls)
        model._fill(structure, flat, log)
        model.evidence = {}
        return model

    def _fill(self, structure: Structure, flat: Floats, log: bool) -> None:
        self.structure = structure
        if log:
            self.log_values = flat
        else:
            self.__dict__["values"] = flat  # exp(log x) is not always x
            with np.errstate(divide="ignore", invalid="ignore"):
                self.log_values = np.log(flat)
        valid = (np.abs(self.log_values) <= MAX_LOG) | (self.log_values == -np.inf)
        if not valid.all():
            entry = int(valid.argmin())
            rule = f"−inf or within ±{MAX_LOG:g}" if log else "finite and not negative"
            raise InputError(
                f"factor {structure.factor_of(entry)} holds {flat[entry]}, "
                f"but {'log ' * log}weights must be {rule}"
            )

    @cached_property
    def cardinalities(self) -> tuple[int, ...]:
        return tuple(self.structure.cardinalities.tolist())

    @cached_property
    def values(self) -> Floats:
        """All tables, joined."""
        logs = self.log_values
        for entry in np.flatnonzero((np.abs(logs) > 708) & (logs > -np.inf))[:1]:
            raise NotApplicable(
                f"factor {self.structure.factor_of(entry)} holds the weight exp({logs[entry]:g}), "
                "which no float can hold; only `log_factors` has it"
            )
        return np.exp(logs)

    @cached_property
    def factors(self) -> list[Factor]:
        return self._split(self.values)

    @cached_property
    def log_factors(self) -> list[Factor]:
        return self._split(self.log_values)

    def _split(self, flat: Floats) -> list[Factor]:
        frozen = flat.view()
        frozen.flags.writeable = False
        return list(map(Factor, self.structure.scopes, self.structure.split_tables(frozen)))

    def given(self, evidence: Mapping[int, int]) -> Self:
        """The same factors, with this evidence in place of any other."""
        model = copy(self)
        model.evidence = _checked_evidence(self.structure, evidence)
        return model

    def __repr__(self) -> str:
        return (
            f"<Model: {self.structure.n_variables} variables, {self.structure.n_factors} factors, "
            f"{len(self.evidence)} observed>"
        )


def _checked_evidence(structure: Structure, evidence: Mapping[int, int]) -> dict[int, int]:
    checked = {operator.index(key): operator.index(state) for key, state in evidence.items()}
    for variable, state in checked.items():
        if not 0 <= variable < structure.n_variables:
            raise InputError(
                f"the evidence names variable {variable}, "
                f"but the variables are 0 to {structure.n_variables - 1}"
            )
        if not 0 <= state < structure.cardinalities[variable]:
            raise InputError(
                f"the evidence puts variable {variable} in state {state}, "
                f"but its states are 0 to {structure.cardinalities[variable] - 1}"
            )
    return checked


@dataclass(frozen=True, eq=False)
class ModelBatch:
    """Models with one structure and one evidence. `log_values` has a row for each."""

    structure: Structure
    log_values: Floats
    evidence: dict[int, int] = field(default_factory=dict)

    @classmethod
    def stack(cls, models: Iterable[Model]) -> Self:
        models = list(models)
        if not models:
            raise InputError("a batch needs at least one model")
        first = models[0]
        for number, model in enumerate(models):
            if model.structure != first.structure or model.evidence != first.evidence:
                raise InputError(
                    f"model {number} differs from model 0 in its cardinalities, scopes or "
                    "evidence, so they cannot share a batch"
                )
        return cls(first.structure, np.array([m.log_values for m in models]), first.evidence)

    def __len__(self) -> int:
        return len(self.log_values)

    def __getitem__(self, row: int) -> Model:
        return Model.from_flat(self.structure, self.log_values[row], log=True).given(self.evidence)

    def __iter__(self) -> Iterator[Model]:
        return (self[row] for row in range(len(self)))
