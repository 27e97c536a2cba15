"""Timing the peers: libDAI, Merlin, pyAgrum and PGMax."""

import json
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import fgbench
from benchmarks.rows import best_of
from benchmarks.runs import scratch

LIMITS = "tol=1e-9,maxiter=10000"
LIBDAI = {
    "bp": f"BP[inference=SUMPROD,updates=SEQFIX,logdomain=0,{LIMITS}]",
    "mean-field": f"MF[init=UNIFORM,updates=NAIVE,{LIMITS}]",
    "junction-tree": "JTREE[inference=SUMPROD,updates=HUGIN]",
    "enumeration": "EXACT[verbose=0]",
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
#: It reads the file and lists the beliefs, and does next to nothing else.
IDLE = "MF[tol=1,maxiter=0,init=UNIFORM,updates=NAIVE]"
_AGRUM = """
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


def output_of(*words: object, timeout: float | None = None, cwd: Path | None = None) -> str:
    """A peer gets 12 GB."""
    command = ["prlimit", f"--as={12 * 10**9}", *map(str, words)]
    done = subprocess.run(
        command, capture_output=True, text=True, check=True, timeout=timeout, cwd=cwd
    )
    return done.stdout


class Peers(NamedTuple):
    libdai: Path
    merlin: Path
    pgmax: Path
    uai: Path

    def testdai(
        self, model: Path, methods: Sequence[str], timeout: float | None = None
    ) -> list[float]:
        """libDAI's own clock: building each algorithm and running it, without reading the file."""
        words = (self.libdai / "tests/testdai", "--filename", model, "--methods", *methods)
        lines = output_of(*words, timeout=timeout).splitlines()
        return [float(line.split()[1]) for line in lines if line and not line.startswith("#")]

    def reading_seconds(self, model: Path) -> float:
        """Its process reads the file, and then stops at a method that does not exist."""
        command = [self.libdai / "tests/testdai", "--filename", model, "--methods", "NONE[]"]
        return best_of(lambda: subprocess.run(command, capture_output=True), repeats=2)

    def libdai_seconds(self, model: fgbench.Model, method: str, repeats: int = 3) -> float:
        with scratch() as folder:
            fgbench.write(model, folder / "m.fg")
            return min(self.testdai(folder / "m.fg", [method] * repeats))

    def merlin_seconds(
        self, model: fgbench.Model, method: str, *words: object, timeout: float = 600
    ) -> tuple[float, float]:
        """The process's time for all marginals, and its log Z."""
        with scratch() as folder:
            fgbench.write(model, folder / "m.uai")
            if not model.evidence:
                (folder / "m.uai.evid").write_text("0")
            files = ("--input-file", "m.uai", "--evidence-file", "m.uai.evid", "--output-file", "o")
            task = ("--task", "MAR", "--algorithm", method, "--output-format", "uai")
            started = time.perf_counter()
            output_of(self.merlin, *files, *task, *words, timeout=timeout, cwd=folder)
            seconds = time.perf_counter() - started
            return seconds, float(next(folder.glob("o*")).read_text().split()[1])

    def pgmax_run(self, size: int, models: int, sweeps: int) -> dict:
        script = Path(__file__).with_name("pgmax_grids.py")
        command = ["taskset", "-c", "0", self.pgmax, "-P", script, size, models, sweeps]
        return json.loads(subprocess.check_output(list(map(str, command))))


def agrum_seconds(model: fgbench.Model, timeout: float) -> float:
    with scratch() as folder:
        # Its reader takes the first variable of a scope to run fastest.
        turned = [(scope, table.T.ravel()) for scope, table in model.factors]
        fgbench.write(fgbench.Model(model.cardinalities, turned), folder / "m.uai")
        return float(output_of(sys.executable, "-c", _AGRUM, folder / "m.uai", timeout=timeout))
