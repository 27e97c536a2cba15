"""Kill a sweep at random moments and resume it: python -m benchmarks.kills [KILLS]

After each kill, every cell marked done must equal an unbroken run's, and no process may be left.
"""

import random
import signal
import subprocess
import sys
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil
import xarray as xr

from benchmarks.runs import command, scratch, timed_run

NUMBERS = ["status", "log_z", "log_z_error", "marginal_error", "iterations", "residual"]
WORDS = ("--workers", "2", "--set", "seeds=1000")


def is_complete(store: Path, unbroken: xr.Dataset) -> bool:
    if not (store / "zarr.json").exists():
        return False
    stored = xr.open_zarr(store)[NUMBERS].load()
    done = stored.status != 0
    if done.size:
        xr.testing.assert_equal(stored.where(done), unbroken.where(done))
    return bool(done.size and done.all())


def strike(store: Path, chance: random.Random, seconds: float) -> str | None:
    """Returns what was done, or None if the run had ended by then."""
    quiet = subprocess.DEVNULL
    driver = psutil.Popen(command("bethe-grid", store, *WORDS), stdout=quiet, stderr=quiet)
    time.sleep(chance.uniform(0.1, 0.8) * seconds)
    if driver.poll() is not None:
        return None
    family = driver.children(recursive=True)
    blow = chance.choice(["SIGKILL", "SIGKILL", "SIGTERM", "SIGINT", "a worker, then SIGKILL"])
    if "worker" in blow and family:
        with suppress(psutil.Error):
            chance.choice(family).kill()
        time.sleep(chance.random())
    with suppress(psutil.Error):
        family += driver.children(recursive=True)
        driver.send_signal(getattr(signal, blow.split()[-1]))
    driver.wait(60)
    deadline = time.monotonic() + 20
    while left := [p for p in family if alive(p)]:
        assert time.monotonic() < deadline, f"left behind after {blow}: {left}"
        time.sleep(0.1)
    return blow


def alive(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def main(kills: int) -> None:
    chance, blows, finished = random.Random(0), Counter(), 0
    with scratch() as folder:
        timed_run("bethe-grid", folder / "warm.zarr")
        seconds = timed_run("bethe-grid", folder / "unbroken.zarr", *WORDS).seconds
        unbroken = xr.open_zarr(folder / "unbroken.zarr")[NUMBERS].load()
        while blows.total() < kills:
            store = folder / f"{finished}.zarr"
            blows.update(filter(None, [strike(store, chance, seconds)]))
            finished += is_complete(store, unbroken)
        timed_run("bethe-grid", store, *WORDS)
        assert is_complete(store, unbroken)
    print(f"{dict(blows)}: no torn cell, no process left; {finished} stores finished under fire")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 100)
