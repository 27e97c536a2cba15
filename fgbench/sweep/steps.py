"""The steps of a task that run in the sandbox. Each is a plain function of its arguments."""

from functools import lru_cache
from typing import Any

import numpy as np

from fgbench import clock, formats, options
from fgbench.errors import InputError
from fgbench.inference.base import Algorithm, Job
from fgbench.inference.registry import find_algorithm
from fgbench.inference.solving import solve
from fgbench.model import BatchResult, Ints, Model, ModelBatch, Status
from fgbench.plugins import Code
from fgbench.workflow.models import Builder, ModelFile

#: The most table entries that a worker holds at once, unless one model has more.
_MOST_ENTRIES = 2**22


def build(recipes: list[tuple[Builder, int]]) -> list[tuple[Ints, ModelBatch]]:
    """The first models, as many as fit, in batches; with the rows that each batch stands for."""
    groups: dict[Any, list[tuple[int, Model]]] = {}
    entries = 0
    for row, (builder, seed) in enumerate(recipes):
        model = builder.build(seed)
        groups.setdefault((model.structure, *model.evidence.items()), []).append((row, model))
        entries += model.structure.n_entries + model.structure.n_states
        if entries > _MOST_ENTRIES:
            break
    return [
        (np.array([row for row, _ in group]), ModelBatch.stack(model for _, model in group))
        for group in groups.values()
    ]


@lru_cache(maxsize=256)
def _algorithm(method: str | Code) -> Algorithm:
    with clock.paused():
        return find_algorithm(method)


def run(job: Job, method: str | Code, given: dict[str, Any]) -> BatchResult:
    algorithm = _algorithm(method)
    return solve(job, algorithm, options.parse(algorithm.options, given))


def published(file: ModelFile, job: Job) -> BatchResult:
    """The answers that lie beside a model's file."""
    result = job.blank()
    if pr := formats.beside(file.path, ".PR"):
        result.log_z[:] = formats.read_pr(pr)
    if mar := formats.beside(file.path, ".MAR"):
        marginals = formats.read_mar(mar)
        if list(map(len, marginals)) != job.structure.cardinalities.tolist():
            raise InputError(f"{mar} does not fit the variables of {file.path}")
        result.marginals[:] = np.concatenate(marginals)
    if pr or mar:
        result.status[:], result.method[:] = Status.ok, "published"
    return result


def processor() -> str:
    import platform

    import llvmlite.binding

    return f"{platform.system()} {platform.machine()} {llvmlite.binding.get_host_cpu_name()}"
