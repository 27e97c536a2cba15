"""Whole `fgbench run` processes, timed and measured from outside."""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import psutil

import fgbench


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
