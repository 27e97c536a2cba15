"""Whole runs beside a script that calls libDAI a model, on two cores.

python benchmarks/sweeps.py TESTDAI [grids|figure]...
"""

import subprocess
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from functools import partial
from itertools import product
from pathlib import Path

import click
from peers import LIBDAI, LIMITS, duration, print_table, ratio, testdai
from runs import scratch, timed_run

import fgbench
from fgbench.workflow import load

CORES = 2
#: libDAI is stopped after this many seconds on a model, which understates its time.
PATIENCE = 100
GRIDS = ["--set", "seeds=500", "--set", 'algorithms=["exact", "bp", "mean-field"]']
WARM = {"bethe-grid": ["--set", "model.bias=mixed"], "reductions-figure": ["--set", "model.n=4"]}
#: As the paper ran them; its LCBP is libDAI's alias of that name.
FIGURE = [
    LIBDAI["junction-tree"],
    LIBDAI["bp"].replace("SEQFIX", "SEQRND"),
    LIBDAI["hak"],
    LIBDAI["mean-field"],
    LIBDAI["gibbs"],
    f"HAK[doubleloop=1,clusters=LOOP,loopdepth=3,init=UNIFORM,{LIMITS}]",
    LIBDAI["lcbp"],
]


def one_model(program: Path, methods: list[str], labels: dict) -> float:
    started = time.perf_counter()
    with scratch() as folder:
        fgbench.write(fgbench.generate(**labels), folder / "model.fg")
        with suppress(subprocess.TimeoutExpired):
            testdai(program, folder / "model.fg", methods, check=False, timeout=PATIENCE)
    return time.perf_counter() - started


def compare(
    program: Path, name: str, words: list[str], methods: list[str], sample: int, **settings: int
) -> tuple[str, ...]:
    axes = {
        k: v for k, v in load(name, settings).axes.items() if k not in ("reduction", "algorithm")
    }
    models = [dict(zip(axes, labels, strict=True)) for labels in product(*axes.values())]
    with scratch() as folder:
        timed_run(name, folder / "warm.zarr", "--workers", str(CORES), *words, *WARM[name])
        ours = timed_run(name, folder / "timed.zarr", "--workers", str(CORES), *words)
    with ProcessPoolExecutor(CORES) as pool:
        chosen = [models[(2 * k + 1) * len(models) // (2 * sample)] for k in range(sample)]
        each = sum(pool.map(partial(one_model, program, methods), chosen)) / sample
    theirs = each * len(models) / CORES
    return (
        f"`{name}`, {len(models):,} models",
        f"{duration(theirs)} ({duration(each)} a model, from {sample})",
        ratio(theirs, ours.seconds, 30),
        f"{ours.largest_bytes / 1e9:.2f} GB",
    )


@click.command()
@click.argument("program", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.argument("rows", nargs=-1)
def main(program: Path, rows: tuple[str, ...]) -> None:
    three = [LIBDAI[name] for name in ("junction-tree", "bp", "mean-field")]
    cases = {
        "grids": partial(compare, program.resolve(), "bethe-grid", GRIDS, three, 400, seeds=500),
        "figure": partial(compare, program.resolve(), "reductions-figure", [], FIGURE, 6),
    }
    header = ("", "libDAI script", "`fgbench run`", "largest process")
    print_table(header, (cases[row]() for row in rows or cases))


if __name__ == "__main__":
    main()
