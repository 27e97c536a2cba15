"""Whole commands: start-up, and `infer` on a large file."""

import subprocess
import sys
import time
from collections.abc import Iterator
from itertools import count

import fgbench
from benchmarks.inputs import WEIGHTS
from benchmarks.peers import LIBDAI, Peers
from benchmarks.rows import Row, best_of, versus
from benchmarks.runs import scratch

NEEDS = ("libdai",)
TINY = 'algorithms = ["bp"]\n[model]\nfamily = "grid"\nsize = 4\ncoupling = [0.2, 0.4]\n'
ON_PROCESSES = (
    "from fgbench import cli; from fgbench.sweep import driver; driver._FEW_CELLS = 0; cli.main()"
)


def _in_turns(*commands: list[object], rounds: int = 9) -> list[float]:
    """The least time of each, with Python's words. The first round warms the caches."""

    def once(words: list[object], number: int) -> float:
        started = time.perf_counter()
        command = [sys.executable, *(str(word).format(number) for word in words)]
        subprocess.run(command, check=True, capture_output=True)
        return time.perf_counter() - started

    numbers = count()
    times = [[once(words, next(numbers)) for words in commands] for _ in range(rounds)]
    return [min(column) for column in zip(*times, strict=True)]


def rows(peers: Peers) -> Iterator[Row]:
    ours, theirs = _in_turns(["-m", "fgbench", "--help"], ["-c", "import numpy"])
    yield versus("`fgbench --help`", ours, "`import numpy`", theirs, 1 / 3)
    with scratch() as folder:
        small, large, tiny = folder / "small.uai", folder / "large.fg", folder / "tiny.toml"
        fgbench.write(fgbench.generate("grid", size=5, **WEIGHTS), small)
        ours, theirs = _in_turns(["-m", "fgbench", "infer", small], ["-c", "import numba"])
        yield versus("`fgbench infer`, a small file", ours, "`import numba`", theirs, 1 / 1.5)

        fgbench.write(fgbench.generate("grid", size=200, **WEIGHTS), large)
        (ours,) = _in_turns(["-m", "fgbench", "infer", large, "-a", "bp"], rounds=3)
        theirs = best_of(lambda: peers.testdai(large, [LIBDAI["bp"]]))
        yield versus("`fgbench infer -a bp`, a 200×200 grid", ours, "libDAI", theirs, 5)

        tiny.write_text(TINY)
        run = ["run", tiny, "-o", folder / "{}.zarr"]
        ours, theirs = _in_turns(["-m", "fgbench", *run], ["-c", ON_PROCESSES, *run], rounds=4)
        yield versus("`fgbench run`, two cells", ours, "on worker processes", theirs, 1)
