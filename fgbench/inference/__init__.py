"""Inference: log Z and marginals, for one model or a batch."""

from numbers import Integral
from typing import Any, overload

import numpy as np

from fgbench.errors import InputError, NotApplicable, TooLarge, ZeroPartition, within
from fgbench.inference.base import ZERO_PARTITION, Job
from fgbench.inference.registry import find_algorithm
from fgbench.inference.solving import solve
from fgbench.model import BatchResult, Model, ModelBatch, Result, Status
from fgbench.options import parse


@overload
def infer(model: Model, algorithm: str = ..., **options: Any) -> Result: ...
@overload
def infer(model: ModelBatch, algorithm: str = ..., **options: Any) -> BatchResult: ...


def infer(
    model: Model | ModelBatch,
    algorithm: str = "exact",
    *,
    seed: int = 0,
    factor_marginals: bool = False,
    **options: Any,
) -> Result | BatchResult:
    """Run an algorithm, with its options as keywords.

    One model gives a `Result`, or an `InputError` that says why there is none. A batch gives a
    `BatchResult` with a status for each model; row k draws its random numbers from `seed + k`.
    """
    if not isinstance(model, Model | ModelBatch):
        raise InputError(f"infer needs a Model or a ModelBatch, not {type(model).__name__}")
    if not isinstance(seed, Integral) or not 0 <= seed < 2**63:
        raise InputError(f"the seed must be a whole number from 0 up, not {seed!r}")
    found = find_algorithm(algorithm)
    with within(algorithm):
        checked = parse(found.options, options)
    batch = model
    if isinstance(batch, Model):
        batch = ModelBatch(batch.structure, batch.log_values[None], batch.evidence)
    seeds = np.arange(seed, seed + len(batch), dtype=np.uint64)
    result = solve(Job(batch, seeds, factor_marginals), found, checked)
    result.method[result.method == ""] = algorithm
    if isinstance(model, ModelBatch):
        return result
    if result.answered[0]:
        return result[0]

    status, reason = Status(result.status[0]), result.reason[0]
    if reason.startswith(ZERO_PARTITION):
        raise ZeroPartition(reason)
    errors = {Status.not_applicable: NotApplicable, Status.out_of_memory: TooLarge}
    raise errors.get(status, InputError)(f"{algorithm}: {reason}")
