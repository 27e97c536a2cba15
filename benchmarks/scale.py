"""How a run scales with its cells and its workers: python benchmarks/scale.py"""

import time

import numpy as np
from peers import duration, print_table
from runs import scratch, timed_run

import fgbench
from fgbench import clock
from fgbench.inference.base import Job
from fgbench.store.schema import CELL, VARIABLES
from fgbench.store.writer import Records, writing
from fgbench.sweep import clusters, steps
from fgbench.sweep.sandbox import Sandbox
from fgbench.workflow import load

WORKFLOW = """seeds = 25_000
algorithms = ["bp", "mean-field"]
[model]
family = "grid"
size = 6
interaction = "attractive"
coupling = { from = 0.05, to = 1.0, steps = 20 }
field = 0.1
"""


def cost_of_limits() -> float:
    """A batch through the sandbox with both limits, over the same call made directly."""
    parameters = {"size": 10, "interaction": "attractive", "coupling": 0.5, "field": 0.1}
    batch = fgbench.ModelBatch.stack(
        fgbench.generate("grid", seed=s, **parameters) for s in range(2048)
    )
    job, sandbox = Job(batch, np.zeros(len(batch), np.uint64)), Sandbox()
    times = np.zeros((2, 9))
    for repeat, method in np.ndindex(9, 3):
        arguments = (job, ["exact", "bp", "mean-field"][method], {})
        started = time.perf_counter()
        steps.run(*arguments)
        middle = time.perf_counter()
        sandbox.call(steps.run, *arguments, seconds=60, gigabytes=4)
        times[:, repeat] += middle - started, time.perf_counter() - middle
    sandbox.close()
    return float(np.median(times[1] / times[0]) - 1)


def cost_of_a_task() -> float:
    """The processor time of the driver and its scheduler."""
    with clusters.local(2, 2) as workers:
        workers.client.submit(int).result()
        started = time.process_time()
        for _ in range(500):
            workers.client.submit(bytes, 100_000, pure=False).result()
        return (time.process_time() - started) / 500


def cost_of_a_cell(workflow: object) -> float:
    """The writer's time, with 8,000 cells a flush."""
    with scratch() as folder, writing(folder / "s.zarr", load(workflow)) as writer:
        shape, rng = writer.arrays["status"].shape, np.random.default_rng(0)
        names = [name for name, v in VARIABLES.items() if v.dims == CELL and v.dtype is np.float64]
        started = clock.now()
        for first in range(0, 80_000, 8000):
            places = np.array(np.unravel_index(np.arange(first, first + 8000), shape))
            values = {name: rng.random(8000) for name in names}
            values |= {"status": np.ones(8000), "reason": np.full(8000, "", object)}
            writer.add([Records(places, values)])
            writer.flush()
        return (clock.now() - started) / 80_000


def main() -> None:
    with scratch() as folder:
        path = folder / "scale.toml"
        path.write_text(WORKFLOW)
        timed_run(path, folder / "warm.zarr", "--set", "seeds=100")
        tenth = timed_run(path, folder / "tenth.zarr", "--workers", "2", "--set", "seeds=2500")
        two = timed_run(path, folder / "two.zarr", "--workers", "2")
        again = timed_run(path, folder / "two.zarr")
        one = timed_run(path, folder / "one.zarr", "--workers", "1")
        cell = cost_of_a_cell(path)
    busy = two.record["worker_seconds"] / (2 * two.record["seconds"])
    rows = [
        ("a million cells on two workers", duration(two.seconds), ""),
        ("the driver's memory", f"{two.driver_bytes / 1e9:.2f} GB", "under 1 GB"),
        ("the workers' time in tasks", f"{busy:.0%}", "over 85%"),
        ("against a tenth of the cells", f"{two.seconds / tenth.seconds:.1f}×", "at most 11×"),
        ("two workers against one", f"{one.seconds / two.seconds:.2f}×", "1.8×"),
        ("a rerun with nothing pending", duration(again.seconds), "under 3 s"),
        ("the cost of the cell limits", f"{cost_of_limits():.1%}", "under 5%"),
        ("the driver's time a task", duration(cost_of_a_task()), ""),
        ("the driver's time a cell written", duration(cell), ""),
    ]
    print_table(("", "measured", "target"), rows)


if __name__ == "__main__":
    main()
