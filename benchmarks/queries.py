"""A large query beside plain xarray, and a report beside its run: python benchmarks/queries.py"""

import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from peers import duration, print_table
from runs import scratch, timed_run

from fgbench.store.writer import writing
from fgbench.workflow import load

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


def main() -> None:
    with scratch() as folder:
        ten_million_cells(large := folder / "large.zarr")
        words = ("--by", "coupling,algorithm", "-v", "marginal_error", "--format", "csv")
        ours, theirs = (
            measure("-m", "fgbench", "query", large, *words),
            measure("-c", BY_HAND, large),
        )
        run = min(timed_run("bethe-grid", folder / f"{k}.zarr").seconds for k in range(2))
        page = measure("-m", "fgbench", "report", folder / "0.zarr", "-o", folder / "r.html")
    rows = [
        (
            "a grouped query of 10⁷ cells",
            *(f"{duration(s)}, {gb:.2f} GB" for s, gb in (ours, theirs)),
        ),
        ("the report of `bethe-grid`", duration(page[0]), f"its run, {duration(run)}"),
    ]
    print_table(("", "fgbench", "by hand in xarray"), rows)


if __name__ == "__main__":
    main()
