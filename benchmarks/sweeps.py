"""Whole runs beside a script that writes each model and calls libDAI, on two cores."""

import subprocess
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from functools import partial
from itertools import product

import tomli_w

import fgbench
from benchmarks.peers import LIBDAI, LIMITS, Peers
from benchmarks.rows import Row, versus
from benchmarks.runs import scratch, timed_run
from fgbench.workflow import load
from fgbench.workflow.documents import locate, read_toml

NEEDS = ("libdai",)
CORES = 2
#: libDAI is stopped after this many seconds on a model, which understates its time.
PATIENCE = 60
THREE = [LIBDAI[name] for name in ("junction-tree", "bp", "mean-field")]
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


def _one_model(peers: Peers, methods: list[str], labels: dict) -> float:
    started = time.perf_counter()
    with scratch() as folder, suppress(subprocess.SubprocessError):
        fgbench.write(fgbench.generate(**labels), folder / "model.fg")
        peers.testdai(folder / "model.fg", methods, PATIENCE)
    return time.perf_counter() - started


def _compare(
    peers: Peers, what: str, document: dict, methods: list[str], sample: int, target: float
) -> Row:
    """libDAI is timed on an even sample of the models."""
    *dims, _, _ = axes = load(document).axes
    models = [dict(zip(dims, labels, strict=True)) for labels in product(*map(axes.get, dims))]
    small = document["model"] | ({"n": 4} if "n" in dims else {})
    with scratch() as folder:
        for name, changes in [
            ("warm", {"seeds": min(8, len(axes["seed"])), "model": small}),
            ("timed", {}),
        ]:
            (folder / "w.toml").write_text(tomli_w.dumps(document | changes))
            ours = timed_run(folder / "w.toml", folder / f"{name}.zarr", "--workers", str(CORES))
    with ProcessPoolExecutor(CORES) as pool:
        chosen = [models[(2 * k + 1) * len(models) // (2 * sample)] for k in range(sample)]
        each = sum(pool.map(partial(_one_model, peers, methods), chosen)) / sample
    what = f"`run`, {what}, in {ours.largest_bytes / 1e9:.2f} GB a process"
    return versus(what, ours.seconds, "a script round libDAI", each * len(models) / CORES, target)


def rows(peers: Peers) -> Iterator[Row]:
    grids = load("bethe-grid").document | {
        "seeds": 500,
        "algorithms": ["exact", "bp", "mean-field"],
    }
    yield _compare(peers, "20,000 grids", grids, THREE, 400, 30)
    model = {"family": "regular", "size": 60, "interaction": "mixed", "coupling": 0.5, "field": 0.1}
    graphs = grids | {"seeds": 4000, "model": model, "figures": []}
    yield _compare(peers, "4,000 different graphs", graphs, THREE, 200, 5)
    figure = read_toml(locate("reductions-figure"))
    yield _compare(peers, "`reductions-figure`", figure, FIGURE, 6, 30)
