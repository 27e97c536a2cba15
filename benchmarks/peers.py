"""Timing fgbench and its peers side by side, and printing the result as a Markdown table."""

import subprocess
import tempfile
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import fgbench
from fgbench import clock

LIMITS = "tol=1e-9,maxiter=10000"
LIBDAI = {
    "bp": f"BP[inference=SUMPROD,updates=SEQFIX,logdomain=0,{LIMITS}]",
    "mean-field": f"MF[init=UNIFORM,updates=NAIVE,{LIMITS}]",
    "junction-tree": "JTREE[inference=SUMPROD,updates=HUGIN]",
    "hak": f"HAK[doubleloop=1,clusters=MIN,init=UNIFORM,{LIMITS}]",
    "gbp": f"HAK[doubleloop=1,clusters=LOOP,loopdepth=4,init=UNIFORM,{LIMITS}]",
    "lcbp": (
        "LC[cavity=FULL,reinit=1,updates=SEQFIX,cavainame=BP,"
        f"cavaiopts=[updates=SEQFIX,logdomain=0,{LIMITS}],{LIMITS}]"
    ),
    "trw": f"TRWBP[inference=SUMPROD,updates=SEQFIX,logdomain=0,nrtrees=8,{LIMITS}]",
    "tree-ep": f"TREEEP[type=ORG,{LIMITS}]",
    "gibbs": "GIBBS[maxiter=100000,burnin=0,restart=100000]",
}


class Timing(NamedTuple):
    seconds: float
    #: Against the first method of the call, to four digits; NaN for that method itself.
    log_z_error: float


def testdai(
    program: Path,
    model: Path,
    methods: Sequence[str],
    check: bool = True,
    timeout: float | None = None,
) -> list[Timing]:
    """libDAI's own clock: building the algorithm and running it, without reading the file."""
    command = [program, "--filename", model, "--methods", *methods]
    lines = subprocess.run(
        command, capture_output=True, text=True, check=check, timeout=timeout
    ).stdout.splitlines()
    rows = [line.split() for line in lines if line and not line.startswith("#")]
    return [
        Timing(float(row[1]), float(row[7]) if len(row) > 7 and row[7] != "N/A" else float("nan"))
        for row in rows
    ]


def libdai_seconds(program: Path, model: fgbench.Model, method: str, repeats: int = 3) -> float:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.fg"
        fgbench.write(model, path)
        return min(timing.seconds for timing in testdai(program, path, [method] * repeats))


def merlin(
    program: Path, model: fgbench.Model, method: str, *words: str, timeout: float = 600
) -> tuple[float, float]:
    """The process's time for all marginals, and its log Z."""
    with tempfile.TemporaryDirectory() as folder:
        fgbench.write(model, Path(folder) / "m.uai")
        if not model.evidence:
            (Path(folder) / "m.uai.evid").write_text("0")
        files = ["--input-file", "m.uai", "--evidence-file", "m.uai.evid", "--output-file", "out"]
        command = [
            program,
            *files,
            "--task",
            "MAR",
            "--algorithm",
            method,
            "--output-format",
            "uai",
            *words,
        ]
        started = clock.now()
        subprocess.run(command, cwd=folder, capture_output=True, check=True, timeout=timeout)
        seconds = clock.now() - started
        return seconds, float(next(Path(folder).glob("out*")).read_text().split()[1])


def best_of(action: Callable[[], object], repeats: int = 3) -> float:
    """The least wall time, without compiling. A slow action runs only once."""
    times: list[float] = []
    while len(times) <= repeats and sum(times) < 1:
        start = clock.now()
        action()
        times.append(clock.now() - start)
    return min(times)


def our_seconds(models: Sequence[fgbench.Model], algorithm: str, **options: object) -> float:
    """One whole `infer` call on these models as a batch, a model's share. Each call plans anew."""
    given = fgbench.ModelBatch.stack(models) if len(models) > 1 else models[0]
    return best_of(lambda: fgbench.infer(given, algorithm, **options)) / len(models)


def duration(seconds: float) -> str:
    for unit, size in [("s", 1.0), ("ms", 1e-3), ("µs", 1e-6)]:
        if seconds >= size:
            return f"{float(f'{seconds / size:.3g}'):g} {unit}"
    return f"{seconds * 1e9:.3g} ns"


def ratio(theirs: float, ours: float, target: float) -> str:
    missed = "" if theirs / ours >= target else ", MISSED"
    return f"{duration(ours)}, **{theirs / ours:.3g}×** (target {target:g}×{missed})"


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print("|", " | ".join(header), "|")
    print("|" + " --- |" * len(header))
    for row in rows:
        print("|", " | ".join(map(str, row)), "|", flush=True)
