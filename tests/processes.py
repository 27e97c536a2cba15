"""Real `fgbench` processes, for the tests that signal them."""

import os
import subprocess
import sys
import time
import uuid
from contextlib import contextmanager, suppress

import psutil
import zarr

SLOW_PLUGIN = """
import os, time, fgbench
def solve(model, *, rng):
    value = rng.random()
    time.sleep(0.02)
    with open(os.path.join(os.path.dirname(__file__), "calls"), "a") as log:
        log.write(f"{value}\\n")
    return fgbench.Result(log_z=value)
"""
SLOW_WORKFLOW = """seeds = 200
algorithms = ["bp", "slow_plugin:solve"]
[model]
family = "grid"
size = 3
interaction = "mixed"
coupling = [0.3, 0.6]
"""


def slow_workflow(folder):
    """One that takes several seconds, and logs each cell of its plug-in in the file `calls`."""
    (folder / "slow_plugin.py").write_text(SLOW_PLUGIN)
    (folder / "slow.toml").write_text(SLOW_WORKFLOW)
    return folder / "slow.toml"


def wait_for(condition, seconds=240):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.2)
    return value


def finished_cells(store):
    try:
        return int(
            (zarr.open_group(store, mode="r", use_consolidated=True)["status"][...] != 0).sum()
        )
    except (FileNotFoundError, KeyError, ValueError):
        return 0


class Command(subprocess.Popen):
    def __init__(self, folder, words, **options):
        self.mark, self.log = uuid.uuid4().hex, folder / "output.txt"
        with self.log.open("w") as log:
            super().__init__(
                [sys.executable, "-m", "fgbench", *map(str, words)],
                cwd=folder,
                env=os.environ | {"FGBENCH_TEST_MARK": self.mark} | options.pop("env", {}),
                stdout=log,
                stderr=log,
                start_new_session=True,
                **options,
            )

    def family(self):
        """All its descendants that are alive, orphans too."""
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.environ().get("FGBENCH_TEST_MARK") == self.mark:
                    found.append(process)
        return found

    def workers(self):
        return [p for p in psutil.Process(self.pid).children() if "spawn_main" in str(p.cmdline())]

    def listeners(self):
        found = set()
        for process in self.family():
            with suppress(psutil.Error):
                found |= {c.laddr for c in process.net_connections() if c.status == "LISTEN"}
        return found


@contextmanager
def started(folder, *words, **options):
    command = Command(folder, words, **options)
    try:
        yield command
    finally:
        for process in command.family():
            with suppress(psutil.Error):
                process.kill()
        command.wait()
