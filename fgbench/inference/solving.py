"""What surrounds every algorithm: evidence, the clock, and the reasons for giving no answer."""

from dataclasses import replace
from typing import Any

import numpy as np

from fgbench import clock
from fgbench.errors import NotApplicable, TooLarge
from fgbench.inference.base import ZERO_PARTITION, Algorithm, Job
from fgbench.model import BatchResult, Status
from fgbench.model.conditioning import Conditioned


def solve(job: Job, algorithm: Algorithm, options: Any) -> BatchResult:
    """Run an algorithm on a job whose batch may still have evidence. Every row gets a status."""
    conditioned = Conditioned(job.batch)
    free = replace(job, batch=conditioned.batch)
    result = free.blank()
    possible = _has_weight(free) & (conditioned.offset > -np.inf)
    started = clock.now()
    try:
        if not free.structure.n_variables:
            result.status[:], result.log_z[:] = Status.ok, 0
        elif possible.all():
            result = algorithm.solve(free, options)
        else:
            free.fill(result, possible, lambda part: algorithm.solve(part, options))
    except NotApplicable as error:
        result.give_up(slice(None), Status.not_applicable, str(error))
    except TooLarge as error:
        result.give_up(slice(None), Status.out_of_memory, str(error))
    result.seconds[:] = (clock.now() - started) / len(job)

    for row in np.flatnonzero(~possible | (result.reason == ZERO_PARTITION)):
        result.give_up(row, Status.failed, _why_zero(job, row))
    return conditioned.restore(result, job.factors)


def _has_weight(job: Job) -> np.ndarray:
    """False for the models in which a whole table is zero."""
    logs = job.batch.log_values
    if logs.min(initial=0) > -np.inf:
        return np.ones(len(job), bool)
    return np.maximum.reduceat(logs, job.structure.table_start[:-1], axis=1).min(axis=1) > -np.inf


def _why_zero(job: Job, row: int) -> str:
    tops = np.maximum.reduceat(job.batch.log_values[row], job.structure.table_start[:-1])
    for factor in np.flatnonzero(tops == -np.inf)[:1]:
        return f"{ZERO_PARTITION}, as factor {factor} is zero everywhere"
    return ZERO_PARTITION + ", given the evidence: it is impossible" * bool(job.batch.evidence)
