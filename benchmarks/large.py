"""Large single models: python benchmarks/large.py UAI2FG

UAI2FG is libDAI's converter, the one of its programs that reads UAI files.
"""

import subprocess
import sys
import tracemalloc
from collections.abc import Callable
from functools import partial

from peers import best_of, duration, print_table
from runs import scratch

import fgbench
from fgbench import clock
from fgbench.sweep import clusters

WEIGHTS = {"interaction": "mixed", "field": 0.5}


def time_and_memory(action: Callable[[], object]) -> str:
    seconds = best_of(action)
    tracemalloc.start()
    action()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return f"{duration(seconds)}, {peak / 1e9:.3g} GB"


def rows(converter: str):
    grid = fgbench.generate("grid", size=24, **WEIGHTS)
    yield "24×24 grid, all marginals", time_and_memory(partial(fgbench.infer, grid))

    sliced, seconds = fgbench.generate("complete", size=30, **WEIGHTS), []
    for count in (1, 2):
        with clusters.local(count) as workers:
            workers.client.run(fgbench.infer, fgbench.generate("grid", size=4, **WEIGHTS))
            started = clock.now()
            fgbench.infer(sliced, memory_gb=0.25, client=workers.client)
            seconds.append(clock.now() - started)
    yield (
        "slices of 30 spins, all joined, in 0.25 GB",
        (f"{duration(seconds[0])} on one worker, {seconds[0] / seconds[1]:.2f}× quicker on two"),
    )

    with scratch() as folder:
        for size in (130, 411):
            fgbench.write(
                fgbench.generate("grid", size=size, **WEIGHTS), path := folder / f"{size}.uai"
            )
            name = f"reading {path.stat().st_size / 1e6:.0f} MB"
            yield name, time_and_memory(partial(fgbench.read, path))
        (folder / "130.uai.evid").write_text("1\n0\n")
        command = [converter, str(folder / "130"), "0", "0"]
        convert = partial(subprocess.run, command, check=True, capture_output=True)
        yield "libDAI converting the first", duration(best_of(convert))

    for length in (10**5, 10**6):
        chain = fgbench.generate("grid", size=1, columns=length, **WEIGHTS)
        for method in ("bp", "exact"):
            yield (
                f"`{method}` on a chain of {length:,}",
                time_and_memory(partial(fgbench.infer, chain, method)),
            )


if __name__ == "__main__":
    print_table(("", "measured"), rows(sys.argv[1]))
