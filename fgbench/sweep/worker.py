"""What a Dask worker does with a task: build its models, find their truth, and run each cell."""

import hashlib
import json
import threading
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from fgbench import clock
from fgbench.analysis.errors import total_variation
from fgbench.inference.base import Job
from fgbench.model import BatchResult, Ints, ModelBatch, Structure
from fgbench.sweep import steps
from fgbench.sweep.sandbox import Sandbox, Stopped
from fgbench.workflow import Settings, Truth
from fgbench.workflow.entries import Entry
from fgbench.workflow.models import Builder

#: A task that turns out this slow returns what it has, so that a kill loses little.
_PATIENCE_SECONDS = 3.0
#: However short a cell's timeout, building a model may take this long.
_BUILD_SECONDS = 60.0


class Orders(NamedTuple):
    """What all tasks of a run share."""

    run: str
    settings: Settings
    truth: Truth
    reductions: list[Entry]
    algorithms: list[Entry]
    keep_marginals: bool


class Task(NamedTuple):
    #: For each model: its builder and its seed.
    recipes: list[tuple[Builder, int]]
    #: By model, reduction and algorithm: whether the cell is to do.
    cells: np.ndarray


class Piece(NamedTuple):
    """Values for some models of a task: for one reduction and algorithm, one reduction, or none."""

    rows: Ints
    entries: tuple[int, ...]
    values: dict[str, np.ndarray]


@dataclass
class Outcome:
    pieces: list[Piece] = field(default_factory=list)
    #: The time worked, without compiling.
    seconds: float = 0.0
    processor: str = ""


_sandboxes: dict[tuple[str, int], tuple[Sandbox, str]] = {}
_ended: set[str] = set()


def end_run(run: str) -> None:
    """Stop this worker's work for a run, and end its children."""
    _ended.add(run)
    for key in [key for key in _sandboxes if key[0] == run]:
        _sandboxes.pop(key)[0].close()


def perform(orders: Orders, task: Task) -> Outcome:
    key = (orders.run, threading.get_ident())
    if orders.run in _ended:
        return Outcome()
    if key not in _sandboxes:
        sandbox = Sandbox()
        _sandboxes[key] = sandbox, ""
        _sandboxes[key] = sandbox, sandbox.call(steps.processor)
    sandbox, processor = _sandboxes[key]
    started = clock.now()
    pieces = list(_Performance(orders, task, sandbox).pieces())
    return Outcome(pieces, clock.now() - started, processor)


def _digest(*labels: Any) -> int:
    text = json.dumps(labels, sort_keys=True)
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest())


class _Performance:
    def __init__(self, orders: Orders, task: Task, sandbox: Sandbox):
        self.orders, self.task, self.sandbox = orders, task, sandbox
        self.deadline = clock.now() + _PATIENCE_SECONDS
        self.progressed = False
        points = {id(builder): builder.labels for builder, _ in task.recipes}
        digests = {key: _digest(labels) for key, labels in points.items()}
        seeds = np.array([seed for _, seed in task.recipes], np.uint64)
        #: With a digest of the reduction and the algorithm, these seed each cell's stream.
        self.streams = np.array([digests[id(builder)] for builder, _ in task.recipes], np.uint64)
        self.streams += seeds * np.uint64(0xD1342543DE82EF95)

    def out_of_time(self) -> bool:
        return self.progressed and clock.now() > self.deadline

    def pieces(self) -> Iterator[Piece]:
        waiting = [np.arange(len(self.task.recipes))]
        timeout = self.orders.settings.timeout
        while waiting and not self.out_of_time():
            rows = waiting.pop()
            try:
                recipes = [self.task.recipes[row] for row in rows]
                limit = timeout and max(timeout, _BUILD_SECONDS)
                batches = self.sandbox.call(steps.build, recipes, seconds=limit)
            except Stopped as stop:
                if len(rows) > 1:
                    waiting.extend(rows[::-1, None])
                else:
                    yield from self.unbuilt(rows, stop)
                continue
            built = sum(len(part) for part, _ in batches)
            waiting.extend([rows[built:]] if built < len(rows) else [])
            for part, batch in batches:
                if not self.out_of_time():
                    yield from self.evaluate(rows[part], batch)

    def unbuilt(self, rows: Ints, stop: Stopped) -> Iterator[Piece]:
        nothing = BatchResult(Structure([], [], []), 1)
        nothing.give_up(slice(None), stop.status, f"building the model: {stop.reason}")
        yield Piece(rows, (), {"reference": np.array(["none"], object)})
        for entries in np.argwhere(self.task.cells[rows[0]]).tolist():
            yield Piece(rows, tuple(entries), self.cell_values(nothing, nothing))

    def solve(
        self, job: Job, method: Any, given: dict[str, Any], together: bool, **limits: Any
    ) -> Iterator[tuple[Ints, BatchResult]]:
        """Results for some rows at a time. A batch that fails is run again one by one.

        So a limit means the same in a batch as alone, and one bad model harms no other.
        """
        everyone = np.arange(len(job))
        waiting = [everyone] if together else list(everyone[::-1, None])
        while waiting:
            rows = waiting.pop()
            part = job if len(rows) == len(job) else job.take(rows)
            try:
                yield rows, self.sandbox.call(steps.run, part, method, given, **limits)
            except Stopped as stop:
                if len(rows) > 1:
                    waiting.extend(rows[::-1, None])
                else:
                    yield rows, part.blank().give_up(slice(None), stop.status, stop.reason)

    def find_truth(self, rows: Ints, job: Job) -> tuple[BatchResult, bool]:
        """The truth, and whether it is the result of `exact` on the whole batch."""
        budget, truth = self.orders.truth, job.blank()
        given = {"memory_gb": budget.memory_gb}
        calls = 0
        for part, result in self.solve(job, "exact", given, True, seconds=budget.timeout):
            truth.put(part, result)
            calls += 1
        reusable = calls == 1 and bool(truth.answered.all())
        for row in np.flatnonzero(~truth.answered)[:, None]:
            if file := self.task.recipes[rows[row[0]]][0].file:
                with suppress(Stopped):  # a file that cannot be read is no truth
                    truth.put(row, self.sandbox.call(steps.published, file, job.take(row)))
        truth.method[~truth.answered] = "none"
        return truth, reusable

    def evaluate(self, rows: Ints, batch: ModelBatch) -> Iterator[Piece]:
        settings, started = self.orders.settings, clock.now()
        truth, reusable = self.find_truth(rows, Job(batch, self.streams[rows]))
        # Whatever is handed back needs its truth again, so a costly truth buys more patience.
        self.deadline += 10 * (clock.now() - started)
        yield Piece(rows, (), {"log_z_exact": truth.log_z, "reference": truth.method})

        limits = {"seconds": settings.timeout, "gigabytes": settings.memory_gb}
        for r, reduction in enumerate(self.orders.reductions):
            for a, entry in enumerate(self.orders.algorithms):
                chosen = np.flatnonzero(self.task.cells[rows, r, a])
                if not chosen.size or self.out_of_time():
                    continue
                together = settings.batch and entry.batched
                streams = self.streams[rows] ^ np.uint64(_digest(reduction.label, entry.label))
                job = Job(batch, streams).take(chosen)
                same = entry.method == "exact" and entry.definition["options"] == {
                    "memory_gb": self.orders.truth.memory_gb
                }
                if (
                    same
                    and reusable
                    and together
                    and len(chosen) == len(rows)
                    and not any(limits.values())
                ):
                    results: Any = [(chosen, truth)]
                else:
                    results = self.solve(job, entry.method, entry.options, together, **limits)

                done, whole, sizes = [], job.blank(), np.full(len(job), np.nan)
                for part, result in results:
                    whole.put(part, result)
                    sizes[part] = len(part)
                    done.extend(part.tolist())
                    self.progressed = True
                    if self.out_of_time():
                        break
                values = self.cell_values(whole, truth.take(chosen)) | {"batch_size": sizes}
                yield Piece(rows[chosen[done]], (r, a), {k: v[done] for k, v in values.items()})

    def cell_values(self, result: BatchResult, truth: BatchResult) -> dict[str, np.ndarray]:
        structure = result.structure
        mean, largest = total_variation(structure, result.marginals, truth.marginals)
        values = {
            "status": result.status,
            "reason": result.reason,
            "log_z": result.log_z,
            "log_z_error": result.log_z - truth.log_z,
            "marginal_error": np.where(result.answered, mean, np.nan),
            "marginal_error_max": np.where(result.answered, largest, np.nan),
            "iterations": result.iterations,
            "residual": result.residual,
            "seconds": result.seconds,
        }
        if self.orders.keep_marginals and structure.n_variables:
            real = np.arange(structure.cardinalities.max()) < structure.cardinalities[:, None]
            values["marginals"] = np.full((len(result), *real.shape), np.nan)
            values["marginals"][:, real] = result.marginals
        return values
