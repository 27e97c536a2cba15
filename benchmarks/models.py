"""Making models: families, reductions and files.

Families and reductions have no peer. Their floor is that making a model should take no longer than
libDAI takes to read it.
"""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import count

import fgbench
from benchmarks.inputs import AWKWARD, WEIGHTS
from benchmarks.peers import Peers, output_of
from benchmarks.rows import Row, best_of, folded, versus
from benchmarks.runs import growth, scratch
from fgbench.reductions import REDUCTIONS, drawing

NEEDS = ("libdai",)
FLOOR = "libDAI reading the result"
FAMILIES = {
    "grid": {"size": 100},
    "torus": {"size": 100},
    "tree": {"size": 10_000},
    "cycle": {"size": 10_000},
    "complete": {"size": 100},
    "regular": {"size": 10_000},
    "potts": {"size": 50, "states": 8},
    "higher-order": {"size": 5000, "arity": 4},
    "supermodular": {"size": 5000},
    "random": {"size": 5000},
    "ldpc": {"size": 3000},
    "one-of-n": {"n": 100, "strength": 2},
    "zero-of-n": {"n": 100},
}


def _against_floor(peers: Peers, what: str, seconds: float, model: fgbench.Model) -> Row:
    with scratch() as folder:
        fgbench.write(model, folder / "m.fg")
        return versus(what, seconds, FLOOR, peers.reading_seconds(folder / "m.fg"), 1)


def _families(peers: Peers) -> Iterator[Row]:
    """Each call has a new seed, and so a new graph if the graph is random."""
    for name, parameters in FAMILIES.items():
        weights, seeds = {} if name == "ldpc" or "n" in parameters else WEIGHTS, count()

        def build(name=name, given=parameters | weights, seeds=seeds) -> fgbench.Model:
            return fgbench.generate(name, seed=next(seeds), **given)

        yield _against_floor(peers, f"`{name}`", best_of(build), build())


def _reductions(peers: Peers) -> Iterator[Row]:
    models = {name: AWKWARD[name]()[0] for name in ("mixed cardinalities", "zeros")}
    models["Potts"] = fgbench.generate("potts", size=8, **WEIGHTS)
    for name in [*REDUCTIONS][1:]:
        for kind, model in models.items():

            def reduce(model=model, name=name) -> fgbench.Model:
                drawing.draw.cache_clear()
                options = {"strength": 5} if "binary-pairwise" in name else {}
                return fgbench.reduce(model, name, **options).model

            with suppress(fgbench.TooLarge):
                yield _against_floor(peers, f"`{name}` of {kind}", best_of(reduce), reduce())


def _files(peers: Peers) -> Iterator[Row]:
    small, large = (fgbench.generate("grid", size=size, **WEIGHTS) for size in (130, 411))
    with scratch() as folder:
        (folder / "m.uai.evid").write_text("1\n0\n")
        converting = (peers.libdai / "utils/uai2fg", folder / "m", 0, 0)
        uai, fg = folder / "m.uai", folder / "n.fg"
        writing = best_of(partial(fgbench.write, small, uai))
        fgbench.write(small, fg)
        converter = best_of(partial(output_of, *converting))
        yield versus("writing 4 MB of UAI", writing, "libDAI's converter", converter, 1)
        reading = best_of(partial(fgbench.read, uai))
        # Only its converter reads UAI, and writes too; so both stand beside its reading of `.fg`.
        theirs = peers.reading_seconds(fg)
        yield versus("reading 4 MB of UAI", reading, "libDAI on its `.fg`", theirs, 1)
        yield versus("reading it as `.fg`", best_of(partial(fgbench.read, fg)), "libDAI", theirs, 1)
        fgbench.write(large, folder / "large.uai")
        tenth, whole = (partial(fgbench.read, path) for path in (uai, folder / "large.uai"))
        yield growth("reading 40 MB of UAI", tenth, whole)


def rows(peers: Peers) -> Iterator[Row]:
    yield from folded("families", FLOOR, _families(peers))
    yield from folded("reductions", FLOOR, _reductions(peers))
    yield from _files(peers)
