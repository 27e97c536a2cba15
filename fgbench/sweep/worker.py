"""The entry of a task on a Dask worker, which keeps a sandbox for each of its threads."""

import threading
from dataclasses import dataclass, field

from fgbench import clock
from fgbench.sweep import steps
from fgbench.sweep.evaluation import Evaluation, Orders, Piece, Task
from fgbench.sweep.sandbox import Sandbox


@dataclass
class Outcome:
    pieces: list[Piece] = field(default_factory=list)
    #: The time worked, without compiling.
    seconds: float = 0.0
    processor: str = ""


_sandboxes: dict[tuple[str, int], tuple[Sandbox, str]] = {}
_ended: set[str] = set()


def end_run(run: str) -> None:
    """Stop this worker's work for a run, and end its children."""
    _ended.add(run)
    for key in [key for key in _sandboxes if key[0] == run]:
        _sandboxes.pop(key)[0].close()


def perform(orders: Orders, task: Task) -> Outcome:
    key = (orders.run, threading.get_ident())
    if orders.run in _ended:
        return Outcome()
    if key not in _sandboxes:
        sandbox = Sandbox()
        _sandboxes[key] = sandbox, ""
        _sandboxes[key] = sandbox, sandbox.call(steps.processor)
    sandbox, processor = _sandboxes[key]
    started = clock.now()
    pieces = list(Evaluation(orders, task, sandbox).pieces())
    return Outcome(pieces, clock.now() - started, processor)
