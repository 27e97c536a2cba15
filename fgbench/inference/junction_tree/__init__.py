"""Exact inference by two passes over the tree of an elimination order."""

import math
from typing import Annotated

import numpy as np
import psutil
from msgspec import Meta

from fgbench.compiled import LANES, Layout
from fgbench.errors import TooLarge
from fgbench.inference.base import Algorithm, Job
from fgbench.inference.graph import graph_of
from fgbench.inference.junction_tree import passes
from fgbench.inference.junction_tree.order import MAX_WIDTH, find_order
from fgbench.inference.junction_tree.plan import make_plan
from fgbench.inference.lanes import Lanes, Rows, completed
from fgbench.model import BatchResult, Kind, Status, Structure
from fgbench.options import Options

#: Past this many bytes, several models at once gain nothing: they wait for the memory.
_SHARED_ARENA = 2**28


class JunctionTree(Options, frozen=True, kw_only=True):
    memory_gb: Annotated[
        float, Meta(gt=0, le=1e6, description="the most memory for tables, in GB")
    ] = 4.0


class Tree:
    """The plan for one structure, and its cost."""

    def __init__(self, structure: Structure):
        self.graph = graph_of(structure)
        self.order = find_order(self.graph)
        if self.order.cost == np.inf:
            raise TooLarge(
                "the model is too wide for a junction tree: "
                f"every order tried needs over 2^{MAX_WIDTH} table entries"
            )
        self.plan = make_plan(self.graph, self.order)
        self.spare = self.plan.spare
        #: For one model in plain floats; wide ones take twice as much.
        self.bytes = 8 * (self.plan.entries + self.spare)

    def check_memory(self, options: JunctionTree, wide: bool) -> None:
        needed, limit = self.bytes * (1 + wide), options.memory_gb * 1e9
        cause = f"memory_gb is {options.memory_gb:g}"
        if _SHARED_ARENA < needed <= limit:
            limit = psutil.virtual_memory().available
            cause = f"the machine has {limit / 1e9:.3g} GB free"
        if needed > limit:
            raise TooLarge(
                f"the junction tree has width {self.order.clique - 1} and needs "
                f"{needed / 1e9:.3g} GB{' for weights of this range' * wide}, but {cause}"
            )

    def solve(self, job: Job, options: JunctionTree) -> BatchResult:
        self.check_memory(options, wide=False)
        return job.plain_then_wide(lambda part, _, wide: self._run(part, options, wide))

    def _run(self, job: Job, options: JunctionTree, wide: bool) -> BatchResult:
        try:
            self.check_memory(options, wide)
        except TooLarge as error:
            return job.blank().give_up(slice(None), Status.out_of_memory, str(error))
        structure, plan = job.structure, self.plan
        room = min(_SHARED_ARENA, options.memory_gb * 1e9)
        layout = Layout.of(len(job), wide, together=self.bytes * (1 + wide) * LANES < room)
        sizes = (plan.entries, self.spare, len(plan.tensor_start) - 1)
        block = min(self.spare, (2 * math.isqrt(self.spare) + 2) * structure.most_states)
        work = passes.Work(
            *layout.arrays(*sizes),
            *layout.plain.arrays(structure.n_states),
            *np.empty((4, block), np.int64),
        )
        result = job.blank()
        rows = Rows.of(job, result)
        passes.run(self.graph, plan, work, Lanes.of(rows, layout), rows, not wide)
        return completed(result, kind=Kind.exact)


def tree_width(structure: Structure) -> float:
    """One less than the most variables in a clique; NaN if no order is in reach."""
    if not structure.n_variables:
        return 0
    order = find_order(graph_of(structure))
    return order.clique - 1 if order.cost < np.inf else np.nan


def solve(job: Job, options: JunctionTree) -> BatchResult:
    return Tree(job.structure).solve(job, options)


ALGORITHM = Algorithm("Exact inference on a junction tree", JunctionTree, solve)
