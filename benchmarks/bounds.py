"""Mini-buckets, Kac–Ward and the loop series: python benchmarks/bounds.py TESTDAI MERLIN"""

from pathlib import Path
from statistics import mean

import click
from peers import LIBDAI, best_of, duration, libdai_seconds, merlin, print_table, ratio

import fgbench
from fgbench.inference.loops.enumeration import find_loops

PROGRAM = click.Path(exists=True, dir_okay=False, resolve_path=True, path_type=Path)
WEIGHTS = {"interaction": "mixed", "coupling": 1.0, "field": 0.1}
MINI_BUCKETS = [
    ("10×10 grid", fgbench.generate("grid", size=10, **WEIGHTS), 4),
    ("30×30 torus", fgbench.generate("torus", size=30, **WEIGHTS), 4),
    ("30×30 torus", fgbench.generate("torus", size=30, **WEIGHTS), 10),
    ("12×12 Potts, 4 states", fgbench.generate("potts", size=12, states=4, **WEIGHTS), 5),
    ("three-wise, 300 spins", fgbench.generate("higher-order", size=300, **WEIGHTS), 10),
]


def mini_buckets(program: Path, name: str, model: fgbench.Model, ibound: int) -> tuple[str, ...]:
    theirs, their_bound = merlin(
        program, model, "wmb", "--ibound", str(ibound), "--iterations", "10"
    )
    ours = best_of(lambda: fgbench.infer(model, "wmb", ibound=ibound))
    bounds = f"{fgbench.infer(model, 'wmb', ibound=ibound).log_z:.2f} against {their_bound:.2f}"
    return (
        f"`wmb`, {name}, i = {ibound}",
        f"Merlin, {duration(theirs)}",
        ratio(theirs, ours, 5),
        bounds,
    )


def kac_ward(program: Path) -> tuple[str, ...]:
    model = fgbench.generate("grid", size=256, interaction="attractive", coupling=0.5)
    # With no field libDAI stops at once, on the symmetric point; a faint one lets it work.
    leaning = fgbench.generate(
        "grid", size=256, interaction="attractive", coupling=0.5, field=0.001, bias="uniform"
    )
    ours = best_of(lambda: fgbench.infer(model, "kac-ward"))
    at_once, working = (libdai_seconds(program, m, LIBDAI["bp"], 1) for m in (model, leaning))
    note = f"without a field of 0.001, it stops after one sweep, in {duration(at_once)}"
    return "`kac-ward`, 256×256", f"libDAI's BP, {duration(working)}", ratio(working, ours, 1), note


def loops(program: Path) -> tuple[str, ...]:
    weights = {"interaction": "attractive", "coupling": 0.5, "field": 0.1}
    models = [fgbench.generate("grid", size=10, seed=seed, **weights) for seed in range(64)]
    batch = fgbench.ModelBatch.stack(models)

    def with_enumeration() -> None:
        find_loops.cache_clear()
        fgbench.infer(batch, "loop-series", max_size=12)

    theirs = mean(libdai_seconds(program, model, LIBDAI["lcbp"], 1) for model in models[:2])
    ours = best_of(with_enumeration) / len(batch)
    note = f"{len(find_loops(batch.structure, 12, 10**6).start) - 1:,} loops, listed once"
    return (
        "`loop-series` to 12 edges, batch of 64",
        f"LCBP, {duration(theirs)}",
        ratio(theirs, ours, 100),
        note,
    )


@click.command()
@click.argument("testdai", type=PROGRAM)
@click.argument("merlin_program", type=PROGRAM)
def main(testdai: Path, merlin_program: Path) -> None:
    def rows():
        yield from (mini_buckets(merlin_program, *case) for case in MINI_BUCKETS)
        yield loops(testdai)
        yield kac_ward(testdai)

    print_table(("", "peer", "fgbench", ""), rows())


if __name__ == "__main__":
    main()
