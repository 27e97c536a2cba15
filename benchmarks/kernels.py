"""Each algorithm beside libDAI, on one core: python benchmarks/kernels.py TESTDAI [ROW]..."""

from pathlib import Path
from statistics import mean
from typing import Any, NamedTuple

import click
from peers import LIBDAI, duration, libdai_seconds, our_seconds, print_table, ratio

import fgbench

WEIGHTS = {"interaction": "attractive", "coupling": 0.5, "field": 0.1}
GRID = {"family": "grid", "size": 10, **WEIGHTS}
ONE_CHAIN = {"chains": 1, "passes": 100_000, "burn_in": 0}


class Case(NamedTuple):
    name: str
    algorithm: str
    model: dict[str, Any]
    batch: int
    targets: tuple[float, float]
    options: dict[str, Any] = {}  # noqa: RUF012
    #: How many of the models libDAI and the single runs get, if not all.
    sample: int | None = None


CASES = [
    Case("BP", "bp", GRID, 256, (100, 20)),
    Case("mean field", "mean-field", GRID, 256, (100, 20)),
    Case("junction tree", "junction-tree", GRID, 256, (20, 3)),
    Case("BP, 5-state Potts", "bp", {**GRID, "family": "potts", "states": 5}, 256, (20, 5)),
    Case("BP, three-wise", "bp", {"family": "higher-order", "size": 100, **WEIGHTS}, 256, (20, 5)),
    Case("HAK", "hak", GRID, 64, (50, 15), sample=8),
    Case("GBP, loops of 4", "gbp", GRID, 64, (50, 15), {"loop_length": 4}, 3),
    Case("LCBP", "lcbp", GRID, 64, (100, 100), sample=3),
    Case("Gibbs, one chain of 10⁵ passes", "gibbs", GRID, 64, (100, 15), ONE_CHAIN, 2),
    Case("TRW", "trw", GRID, 64, (30, 10)),
    Case("TreeEP", "tree-ep", GRID, 64, (10, 5), sample=64),
]


def measure(program: Path, case: Case) -> tuple[str, ...]:
    models = [fgbench.generate(seed=seed, **case.model) for seed in range(case.batch)]
    if models[0].structure != models[1].structure:
        # Each seed draws its own graph. A batch needs one, so all tables go on the first.
        first = models[0].structure
        models = [fgbench.Model.from_flat(first, model.log_values, log=True) for model in models]
    sample, repeats = models[: case.sample], 1 if case.sample else 3
    theirs = mean(libdai_seconds(program, m, LIBDAI[case.algorithm], repeats) for m in sample)
    together = our_seconds(models, case.algorithm, **case.options)
    alone = mean(our_seconds([model], case.algorithm, **case.options) for model in sample)
    return (
        case.name,
        duration(theirs),
        str(case.batch),
        ratio(theirs, together, case.targets[0]),
        ratio(theirs, alone, case.targets[1]),
    )


@click.command()
@click.argument("testdai", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.argument("rows", nargs=-1)
def main(testdai: Path, rows: tuple[str, ...]) -> None:
    cases = [case for case in CASES if not rows or case.algorithm in rows]
    header = ("", "libDAI", "batch", "a model in a batch", "a model alone")
    print_table(header, (measure(testdai.resolve(), case) for case in cases))


if __name__ == "__main__":
    main()
