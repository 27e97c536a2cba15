"""All marginals of the UAI competition's models, beside three peers, on one core.

python benchmarks/exact.py FOLDER TESTDAI MERLIN

It needs pyAgrum. A peer gets 20 s and 12 GB, and counts as 20 s where it has no answer.
"""

import resource
import subprocess
import sys
from pathlib import Path
from statistics import geometric_mean

import click
from peers import LIBDAI, best_of, duration, merlin, print_table, testdai
from runs import scratch

import fgbench
from fgbench.model.conditioning import Conditioned

LIMIT = 20
PATH = click.Path(exists=True, resolve_path=True, path_type=Path)
AGRUM = """
import sys, time, pyagrum
pyagrum.setNumberOfThreads(1)
model = pyagrum.loadMRF(sys.argv[1])
started = time.perf_counter()
inference = pyagrum.ShaferShenoyMRFInference(model)
inference.makeInference()
for node in model.nodes():
    inference.posterior(node)
print(time.perf_counter() - started)
"""


def merged(model: fgbench.Model) -> fgbench.Model:
    """With the evidence applied and one factor a scope, so that every peer can read it."""
    free = Conditioned(fgbench.ModelBatch.stack([model])).batch[0]
    tables: dict = {(i,): [0.0] * states for i, states in enumerate(free.cardinalities)}
    for scope, table in free.log_factors:
        key = tuple(sorted(scope))
        tables[key] = table.transpose([scope.index(i) for i in key]) + tables.get(key, 0)
    return fgbench.Model(free.cardinalities, tables.items(), log=True)


def peer_seconds(model: fgbench.Model, libdai: Path, merlin_program: Path) -> list[float | None]:
    def agrum() -> float:
        # Its reader takes the first variable of a scope to run fastest.
        turned = [(scope, table.T.ravel()) for scope, table in model.factors]
        fgbench.write(fgbench.Model(model.cardinalities, turned), folder / "m.uai")
        command = [sys.executable, "-c", AGRUM, folder / "m.uai"]
        return float(subprocess.run(command, capture_output=True, check=True, timeout=LIMIT).stdout)

    def attempt(action) -> float | None:
        try:
            return action()
        except (subprocess.SubprocessError, StopIteration, ValueError, IndexError):
            return None

    with scratch() as folder:
        fgbench.write(model, folder / "m.fg")
        method = [LIBDAI["junction-tree"]]
        return [
            attempt(lambda: testdai(libdai, folder / "m.fg", method, timeout=LIMIT)[0].seconds),
            attempt(lambda: merlin(merlin_program, model, "bte", timeout=LIMIT)[0]),
            attempt(agrum),
        ]


@click.command()
@click.argument("folder", type=PATH)
@click.argument("libdai", type=PATH)
@click.argument("merlin_program", type=PATH)
def main(folder: Path, libdai: Path, merlin_program: Path) -> None:
    resource.setrlimit(resource.RLIMIT_AS, (12 * 10**9, resource.RLIM_INFINITY))
    ratios = []

    def row(path: Path) -> list[str]:
        model = fgbench.read(path)
        ours, theirs = (
            best_of(lambda: fgbench.infer(model)),
            peer_seconds(merged(model), libdai, merlin_program),
        )
        ratios.append(min(seconds or LIMIT for seconds in theirs) / ours)
        times = [duration(seconds) if seconds else "none" for seconds in (*theirs, ours)]
        return [path.stem, *times, f"{'' if any(theirs) else 'over '}{ratios[-1]:.3g}×"]

    header = ("model", "libDAI", "Merlin", "pyAgrum", "fgbench", "against the best")
    print_table(header, map(row, sorted(folder.glob("*.uai"))))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(f"\nGeometric mean: {geometric_mean(ratios):.3g}× (target 5×). Our peak: {peak:.1f} GB.")


if __name__ == "__main__":
    main()
