"""Whole `fgbench run` processes, timed and measured from outside; and the memory of a call."""

import json
import subprocess
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import psutil

import fgbench
from benchmarks.rows import Row, best_of, duration, figure


class Run(NamedTuple):
    seconds: float
    #: The most resident bytes seen in the driver, and in any process.
    driver_bytes: int
    largest_bytes: int
    driver_cpu: float
    #: What the store recorded of the run.
    record: dict


@contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


def peak_gigabytes(action: Callable[[], object]) -> float:
    """What it allocates. Kernels allocate nothing of their own."""
    tracemalloc.start()
    action()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e9


def growth(what: str, tenth: Callable[[], object], whole: Callable[[], object]) -> Row:
    """The worse of time and memory. Within a factor of 2 of linear leaves room for the caches."""
    small, large = ([best_of(each), peak_gigabytes(each)] for each in (tenth, whole))
    ours, linear = (
        f"{duration(k * s)}, {figure(k * gb)} GB" for k, (s, gb) in [(1, large), (10, small)]
    )
    ratio = min(10 * a / b for a, b in zip(small, large, strict=True))
    return Row(what, ours, f"ten times a tenth, {linear}", ratio, 0.5)


def command(workflow: str | Path, store: Path, *words: str) -> list[str]:
    return [sys.executable, "-m", "fgbench", "run", str(workflow), "-o", str(store), *words]


def timed_run(workflow: str | Path, store: Path, *words: str) -> Run:
    started, quiet = time.perf_counter(), subprocess.DEVNULL
    process = psutil.Popen(command(workflow, store, *words), stdout=quiet, stderr=quiet)
    driver = largest = cpu = 0
    while process.poll() is None:
        with suppress(psutil.Error):
            sizes = [each.memory_info().rss for each in (process, *process.children(True))]
            driver, largest = max(driver, sizes[0]), max(largest, *sizes)
            cpu = sum(process.cpu_times()[:2])
        with suppress(psutil.TimeoutExpired):
            process.wait(0.25)
    seconds = time.perf_counter() - started
    data = fgbench.open(store)
    if not data.status.isin([1, 2]).all():
        raise RuntimeError(f"{workflow} left cells without an answer")
    return Run(seconds, driver, largest, cpu, json.loads(data.runs)[-1])
