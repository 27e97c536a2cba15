"""Each algorithm on each awkward input, one model at a time, with the same limit on its sweeps.

A peer is stopped once the target holds with a fifth to spare, and after 2 s at the soonest.
An input is left out where we refuse it or the peer breaks down. libDAI's program does not get
through the 1000×1000 grid in three minutes, so it has a 100×100 one, counted 100 times.
"""

import subprocess
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import click

import fgbench
from benchmarks.inputs import AWKWARD, WEIGHTS
from benchmarks.peers import IDLE, LIBDAI, Peers
from benchmarks.rows import Row, best_of, folded, versus
from benchmarks.runs import scratch

NEEDS = ("libdai", "merlin")
TARGET = 5
#: Only these get the million variables, and for a tenth of their sweeps.
LINEAR = ("bp", "mean-field", "trw", "gibbs", "hak")
#: These list millions of cavity states or loops, for minutes or hours in either program.
HOURS = {("lcbp", "arity 10"), ("loop-series", "arity 10")}
#: These get a tenth too.
SLOW = {("gbp", "40 states"), ("gbp", "arity 10"), ("lcbp", "mixed cardinalities")}
SWEEPS = {"bp": 100, "mean-field": 100, "trw": 100, "tree-ep": 20, "hak": 20, "gbp": 20, "lcbp": 20}
SWEEPS |= {"gibbs": 1000, "ais": 1000, "loop-series": 20}


class Input(NamedTuple):
    name: str
    models: list[fgbench.Model]
    files: list[Path]
    #: What libDAI takes to read the first.
    reading: float
    #: How many times the peer's file counts.
    scale: int


def _settings(algorithm: str, sweeps: int) -> tuple[dict, str]:
    """Our options, and libDAI's method for the same work."""
    if algorithm in ("gibbs", "ais"):
        ours = {"chains": 1, "passes": sweeps, "burn_in": 0}
        ours = {"chains": 8, "steps": sweeps // 8} if algorithm == "ais" else ours
        return ours, LIBDAI["gibbs"].replace("100000", str(sweeps))
    ours = {"max_iterations": sweeps} if sweeps else {}
    ours |= {"gbp": {"loop_length": 4}, "loop-series": {"max_size": 4}}.get(algorithm, {})
    theirs = LIBDAI.get(algorithm, LIBDAI["lcbp"])
    return ours, theirs.replace("maxiter=10000", f"maxiter={sweeps}")


def _case(peers: Peers, algorithm: str, given: Input) -> Row:
    slow = given.scale > 1 or (algorithm, given.name) in SLOW
    options, method = _settings(algorithm, SWEEPS.get(algorithm, 0) // (10 if slow else 1))
    options = {"ibound": 3} if algorithm == "wmb" else options
    ours = sum(best_of(partial(fgbench.infer, m, algorithm, **options)) for m in given.models)
    patience, theirs = max(2, 1.2 * TARGET * ours), 0.0
    if given.models[0].log_values.max() > 100:
        method = method.replace("logdomain=0", "logdomain=1")
    try:
        for model, file in zip(given.models, given.files, strict=True):
            limit = patience - theirs + given.reading
            if algorithm == "wmb":
                words = ("wmb", "--ibound", 3, "--iterations", 10)
                theirs += peers.merlin_seconds(model, *words, timeout=limit)[0]
            else:
                theirs += peers.testdai(file, [method], limit)[0] * given.scale
    except subprocess.TimeoutExpired:
        return versus(given.name, ours, "the peer", patience, TARGET, stopped=True)
    return versus(given.name, ours, "the peer", theirs, TARGET if theirs > 0.01 else None)


def _cases(peers: Peers, algorithm: str, inputs: list[Input]) -> Iterator[Row]:
    for given in inputs:
        # LCBP's time grows with the square of the size.
        most = 10**6 if algorithm in LINEAR else 2000 if algorithm == "lcbp" else 10**4
        if given.models[0].structure.n_variables <= most and (algorithm, given.name) not in HOURS:
            try:
                yield _case(peers, algorithm, given)
            except (fgbench.InputError, subprocess.CalledProcessError) as error:
                click.echo(f"{algorithm} on {given.name}: {str(error)[-120:]}", err=True)


def rows(peers: Peers) -> Iterator[Row]:
    with scratch() as folder:
        inputs = []
        for name, build in AWKWARD.items():
            models = build()
            files = [folder / f"{len(inputs)}-{k}.fg" for k in range(len(models))]
            scale = 100 if models[0].structure.n_variables == 10**6 else 1
            for model, file in zip(models, files, strict=True):
                fgbench.write(
                    model if scale == 1 else fgbench.generate("grid", size=100, **WEIGHTS), file
                )
            started = time.perf_counter()
            peers.testdai(files[0], [IDLE])
            inputs.append(Input(name, models, files, time.perf_counter() - started, scale))
        others = {"wmb": "Merlin", "ais": "libDAI's Gibbs", "loop-series": "libDAI's LCBP"}
        for algorithm in (*SWEEPS, "junction-tree", "wmb"):
            cases = _cases(peers, algorithm, inputs)
            yield from folded(f"`{algorithm}`", others.get(algorithm, "libDAI"), cases)

    model = fgbench.generate("complete", size=18, interaction="mixed", field=0.3)
    ours = best_of(partial(fgbench.infer, model, "enumeration"))
    theirs = peers.libdai_seconds(model, LIBDAI["enumeration"], 1)
    yield versus("`enumeration`, 18 spins, all joined", ours, "libDAI", theirs, TARGET)
