"""BP beside PGMax, the best vectorised peer, on one core and a message."""

from collections.abc import Iterator

import numpy as np

import fgbench
from benchmarks.peers import Peers
from benchmarks.rows import Row, best_of, versus

NEEDS = ("pgmax",)
SWEEPS = 100


def _row(peers: Peers, what: str, size: int, models: int, target: float) -> Row:
    theirs = peers.pgmax_run(size, models, SWEEPS)
    factors = [((i,), field) for i, field in enumerate(theirs["fields"])]
    factors += zip(theirs["bonds"], theirs["tables"], strict=True)
    batch = fgbench.ModelBatch.stack([fgbench.Model([2] * size**2, factors, log=True)] * models)

    def solve() -> fgbench.BatchResult:
        return fgbench.infer(batch, "bp", schedule="parallel", tolerance=0, max_iterations=SWEEPS)

    result, messages = solve(), 2 * len(theirs["bonds"])
    np.testing.assert_allclose(result.marginals[0], theirs["marginals"], atol=1e-4)
    ours = best_of(solve) / (messages * result.iterations.sum())
    return versus(what, ours, "PGMax", theirs["seconds"] / (messages * SWEEPS * models), target)


def rows(peers: Peers) -> Iterator[Row]:
    yield _row(peers, "`bp`, a message, 256 10×10 grids", 10, 256, 10)
    yield _row(peers, "`bp`, a message, 64 30×30 grids", 30, 64, 10)
    yield _row(peers, "`bp`, a message, one 300×300 grid", 300, 1, 4)
