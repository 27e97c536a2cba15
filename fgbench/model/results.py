"""What inference gives, for one model and for a batch."""

import math
from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, Self

import numpy as np

from fgbench.model.structure import Floats, Ints, Structure


class Status(IntEnum):
    """How a cell ended. Stores hold these numbers, so they never change."""

    pending = 0
    ok = 1
    not_converged = 2
    not_applicable = 3
    timeout = 4
    out_of_memory = 5
    failed = 6


class Kind(IntEnum):
    """What a log Z is known to be, up to rounding. Stores hold these numbers too."""

    none = 0
    exact = 1
    lower = 2
    upper = 3
    stochastic = 4


class Condition(IntEnum):
    """The first of Sudderth, Wainwright and Willsky's conditions that holds at a BP fixed point.

    All but `no_cycle` need a pairwise model that is attractive, perhaps after flips.
    """

    none = 0
    no_cycle = 1
    #: At most one in each component.
    one_cycle = 2
    all_on_one_side = 3
    core_on_one_side = 4


#: A run with a looser tolerance than this may have converged, but proves no bound.
_FIXED_POINT = 1e-8


def has_answer(status: Any) -> Any:
    """Converged or not. For an array of any kind."""
    return (status == int(Status.ok)) | (status == int(Status.not_converged))


@dataclass(frozen=True, eq=False, kw_only=True)
class Result:
    """An algorithm's answer for one model. What it does not compute is None."""

    #: One distribution a variable.
    marginals: Sequence[Any] | None = None
    #: The natural logarithm of the partition function.
    log_z: float | None = None
    converged: bool = True
    #: One joint distribution a factor, in the shape of its table.
    factor_marginals: Sequence[Any] | None = None
    iterations: int | None = None
    residual: float | None = None
    #: The standard error of a stochastic log Z.
    log_z_stderr: float | None = None
    #: fgbench fills in these three: a name from `Kind`, the time without compiling, and the method.
    kind: str = "none"
    seconds: float | None = None
    method: str | None = None

    @property
    def status(self) -> str:
        return (Status.ok if self.converged else Status.not_converged).name


def _filled(shape: tuple[int, int], value: Any = np.nan, dtype: type = float) -> Any:
    array: Any = np.empty(shape, dtype)
    array.fill(value)
    return array


class BatchResult:
    """The answers for a batch, as arrays with a row for each model. What is missing is NaN.

    `marginals` and `factor_marginals` are flat, in the layouts that `Structure` describes.
    """

    #: The results after fewer iterations, if a workflow asked for them.
    checkpoints: Sequence["BatchResult | None"] = ()

    def __init__(self, structure: Structure, size: int, factors: bool = False):
        self.structure = structure
        self.status, self.kind, self.condition = np.zeros((3, size), np.int8)
        self.reason, self.method = _filled((2, size), "", object)
        numbers = _filled((6, size))
        self.log_z, self.log_z_stderr, self.iterations, self.residual, self.seconds = numbers[:5]
        #: Of the loop series' terms.
        self.negative_share = numbers[5]
        self.marginals = _filled((size, structure.n_states))
        self.factor_marginals = _filled((size, structure.n_entries if factors else 0))

    def arrays(self) -> dict[str, Any]:
        return {name: array for name, array in vars(self).items() if isinstance(array, np.ndarray)}

    def put(self, rows: Ints, part: Self) -> None:
        for name, array in self.arrays().items():
            array[rows] = getattr(part, name)

    def on(self, structure: Structure, factors: bool = False) -> Self:
        """The same results for another structure, with its marginals still to fill."""
        other = type(self)(structure, len(self), factors)
        vars(other).update({key: array for key, array in self.arrays().items() if array.ndim == 1})
        return other

    def take(self, rows: Ints) -> Self:
        part = copy(self)
        vars(part).update({name: array[rows] for name, array in self.arrays().items()})
        return part

    def give_up(self, rows: Any, status: Status, reason: str) -> Self:
        """Leave some rows with a reason and without an answer."""
        self.status[rows], self.reason[rows], self.kind[rows] = status, reason, Kind.none
        self.log_z[rows] = self.marginals[rows] = self.factor_marginals[rows] = np.nan
        return self

    @property
    def answered(self) -> np.ndarray:
        return has_answer(self.status)

    @property
    def at_fixed_point(self) -> np.ndarray:
        return (self.status == int(Status.ok)) & (self.residual <= _FIXED_POINT)

    def __len__(self) -> int:
        return len(self.status)

    def __getitem__(self, row: int) -> Result:
        def number(values: Floats, kind: type) -> Any:
            return None if math.isnan(values[row]) else kind(values[row])

        marginals, joint = self.marginals[row], self.factor_marginals[row]
        return Result(
            marginals=None
            if math.isnan(marginals.sum())
            else self.structure.split_states(marginals),
            log_z=number(self.log_z, float),
            converged=int(self.status[row]) == Status.ok,
            factor_marginals=(
                self.structure.split_tables(joint)
                if joint.size and not np.isnan(joint).any()
                else None
            ),
            iterations=number(self.iterations, int),
            residual=number(self.residual, float),
            log_z_stderr=number(self.log_z_stderr, float),
            kind=Kind(int(self.kind[row])).name,
            seconds=number(self.seconds, float),
            method=self.method[row],
        )

    def __iter__(self) -> Iterator[Result]:
        return (self[row] for row in range(len(self)))
