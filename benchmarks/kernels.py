"""Each algorithm beside libDAI, on one core: python benchmarks/kernels.py TESTDAI [ROW]..."""

from pathlib import Path
from statistics import mean
from typing import Any, NamedTuple

import click
from peers import LIBDAI, duration, libdai_seconds, our_seconds, print_table, ratio

import fgbench

WEIGHTS = {"interaction": "attractive", "coupling": 0.5, "field": 0.1}
GRID = {"family": "grid", "size": 10, **WEIGHTS}


class Case(NamedTuple):
    name: str
    algorithm: str
    model: dict[str, Any]
    batch: int
    targets: tuple[float, float]


CASES = [
    Case("BP", "bp", GRID, 256, (100, 20)),
    Case("mean field", "mean-field", GRID, 256, (100, 20)),
    Case("junction tree", "junction-tree", GRID, 256, (20, 3)),
    Case("BP, 5-state Potts", "bp", {**GRID, "family": "potts", "states": 5}, 256, (20, 5)),
    Case("BP, three-wise", "bp", {"family": "higher-order", "size": 100, **WEIGHTS}, 256, (20, 5)),
]


def measure(program: Path, case: Case) -> tuple[str, ...]:
    models = [fgbench.generate(seed=seed, **case.model) for seed in range(case.batch)]
    if models[0].structure != models[1].structure:
        # Each seed draws its own graph. A batch needs one, so all tables go on the first.
        first = models[0].structure
        models = [fgbench.Model.from_flat(first, model.log_values, log=True) for model in models]
    theirs = mean(libdai_seconds(program, model, LIBDAI[case.algorithm]) for model in models)
    together = our_seconds(models, case.algorithm)
    alone = mean(our_seconds([model], case.algorithm) for model in models)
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
