"""Queries, figures and reports, from the command to the file."""

import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.peers import Peers
from benchmarks.rows import Row, folded, under, versus
from benchmarks.runs import scratch, timed_run
from fgbench.store.writer import writing
from fgbench.workflow import load

NEEDS = ()
BY_HAND = """
import sys, xarray
data = xarray.open_zarr(sys.argv[1])
others = [dim for dim in data.status.dims if dim not in ("coupling", "algorithm")]
table = xarray.Dataset({name: (data.status == code).sum(others) for name, code in
    [("ok", 1), ("not_converged", 2), ("timeout", 4), ("failed", 6)]})
table["mean"] = data.marginal_error.where(data.status.isin([1, 2])).mean(others)
print(table.to_dataframe().to_csv())
"""


def ten_million_cells(store: Path) -> None:
    """Random numbers: only their count matters here."""
    rng = np.random.default_rng(0)
    with writing(store, load("bethe-grid", {"seeds": 83_334})) as writer:
        shape = writer.arrays["status"].shape
        writer.arrays["marginal_error"][...] = rng.random(shape)
        writer.arrays["status"][...] = rng.choice([1, 2, 4], shape, p=[0.9, 0.09, 0.01])


def measure(*words: object) -> tuple[float, float]:
    """The least seconds of three processes, and the gigabytes of that one."""

    def once() -> tuple[float, float]:
        started = time.perf_counter()
        # A small process in between, as a child's peak memory starts at its parent's.
        program = "import resource as r, subprocess as s, sys; s.check_output(sys.argv[1:]);"
        program += "print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)"
        command = [sys.executable, "-c", program, sys.executable, *map(str, words)]
        peak = int(subprocess.check_output(command))
        return time.perf_counter() - started, peak / 1e6

    return min(once() for _ in range(3))


def rows(peers: Peers) -> Iterator[Row]:
    with scratch() as folder:
        ten_million_cells(large := folder / "large.zarr")
        query = ("-m", "fgbench", "query", large, "-v", "marginal_error", "--format", "csv")
        ours, gigabytes = measure(*query, "--by", "coupling,algorithm")
        theirs, what = measure("-c", BY_HAND, large)[0], "a grouped query of 10⁷ cells"
        yield versus(what, ours, "xarray by hand", theirs, 1)
        yield under(f"{what}, memory", gigabytes, 1, " GB")
        others = (["-s", "ci"], ["--ranks"], ["--compare", "bp", "trw"], ["--worst", 10])
        cases = (
            versus(f"`{words[0]}`", measure(*query, *words)[0], "that", theirs, 1 / 3)
            for words in others
        )
        yield from folded("other queries of it", "that query by hand", cases)

        run = min(timed_run("bethe-grid", folder / f"{k}.zarr").seconds for k in range(3))
        store, command = folder / "0.zarr", ("-m", "fgbench")
        page = measure(*command, "report", store, "-o", folder / "r.html")[0]
        yield versus("the report of `bethe-grid`", page, "its run", run, 1)
        figure = measure(*command, "plot", store, "-o", folder / "f.pdf")[0]
        yield versus("its first figure", figure, "its run", run, 1)
