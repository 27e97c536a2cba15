"""All marginals of the UAI competition's models, beside the quickest of three peers, on one core.

It needs pyAgrum. A peer gets 20 s, or the time of the quickest before it. With no answer from
any, the ratio is against 20 s.
"""

import subprocess
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from statistics import geometric_mean

import fgbench
from benchmarks.peers import LIBDAI, Peers, agrum_seconds
from benchmarks.rows import Row, best_of, under, versus
from benchmarks.runs import peak_gigabytes, scratch
from fgbench.model.conditioning import Conditioned

NEEDS = ("libdai", "merlin", "uai")
LIMIT = 20.0


def merged(model: fgbench.Model) -> fgbench.Model:
    """With the evidence applied and one factor a scope, so that every peer can read it."""
    free = Conditioned(fgbench.ModelBatch.stack([model])).batch[0]
    tables: dict = {(i,): [0.0] * states for i, states in enumerate(free.cardinalities)}
    for scope, table in free.log_factors:
        key = tuple(sorted(scope))
        tables[key] = table.transpose([scope.index(i) for i in key]) + tables.get(key, 0)
    return fgbench.Model(free.cardinalities, tables.items(), log=True)


def quickest(peers: Peers, model: fgbench.Model) -> tuple[float, str]:
    best = LIMIT, "all three"
    with scratch() as folder:
        fgbench.write(model, file := folder / "m.fg")
        for name, seconds in {
            "pyAgrum": lambda limit: agrum_seconds(model, limit),
            "Merlin": lambda limit: peers.merlin_seconds(model, "bte", timeout=limit)[0],
            "libDAI": lambda limit: peers.testdai(file, [LIBDAI["junction-tree"]], limit)[0],
        }.items():
            with suppress(subprocess.SubprocessError, StopIteration, ValueError, IndexError):
                best = min(best, (seconds(best[0] + 1), name))
    return best


def rows(peers: Peers) -> Iterator[Row]:
    cases, peak = [], 0.0
    for path in sorted(peers.uai.glob("*.uai")):
        model = fgbench.read(path)
        solve = partial(fgbench.infer, model)
        peak = max(peak, peak_gigabytes(solve))
        ours, (theirs, peer) = best_of(solve), quickest(peers, merged(model))
        target = 1 if 0.1 < theirs < LIMIT else None
        cases.append(versus(path.stem, ours, peer, theirs, target, theirs == LIMIT))
        yield cases[-1]._replace(detail=True)
    mean, worst = geometric_mean(row.ratio for row in cases), min(cases, key=lambda r: r.margin)
    what = f"`exact`, {len(cases)} UAI models"
    yield Row(f"{what}, in the mean", "", "the quickest of three", mean, 5, stopped=True)
    yield worst._replace(what=f"{what}, at worst ({worst.what})")
    yield under(f"{what}, the most memory", peak, 8, " GB")
