import os
import random
import re
import resource
import signal
import subprocess
import sys
import time
import urllib.request
from functools import partial

import pytest
import xarray as xr
from oracles import NUMBERS
from processes import finished_cells, slow_workflow, started, wait_for

import fgbench


@pytest.fixture(scope="module")
def unbroken(client, tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    data = fgbench.run(slow_workflow(folder), folder / "s.zarr", client=client, progress=False)
    assert len((folder / "calls").read_text().split()) == 400
    return data[NUMBERS].load()


def has_more(store, cells):
    return finished_cells(store) > cells


def assert_no_torn_cell(store, unbroken):
    stored = xr.open_zarr(store)[NUMBERS].load()
    if stored.status.size:
        done = stored.status != 0
        xr.testing.assert_equal(stored.where(done), unbroken.where(done))


def test_kills_at_random_moments_lose_nothing_and_leave_nothing(tmp_path, unbroken, sweep):
    workflow, store = slow_workflow(tmp_path), tmp_path / "slow.zarr"
    moments = random.Random(0)
    for attempt in range(3):
        before = finished_cells(store)
        with started(tmp_path, "run", workflow, "--workers", 1) as command:
            wait_for(partial(has_more, store, before) if attempt else store.exists)
            time.sleep(moments.random() * (1.0 if before else 0.1))
            command.kill()
            wait_for(lambda: not command.family(), 30)
        if (store / "zarr.json").exists():
            assert_no_torn_cell(store, unbroken)

    left = int((fgbench.open(store).status.sel(algorithm="slow_plugin:solve") == 0).sum())
    assert 0 < left < 400
    (tmp_path / "calls").unlink()
    xr.testing.assert_equal(sweep("slow.zarr", workflow=workflow)[NUMBERS], unbroken)
    assert len((tmp_path / "calls").read_text().split()) == left


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_to_the_whole_group_stops_cleanly(tmp_path, unbroken, number):
    store = tmp_path / "slow.zarr"
    with started(tmp_path, "run", slow_workflow(tmp_path)) as command:
        wait_for(lambda: finished_cells(store))
        os.killpg(command.pid, number)
        assert command.wait(60) == 128 + number
        wait_for(lambda: not command.family(), 30)
    assert "run again to go on" in command.log.read_text()
    assert "Traceback" not in command.log.read_text()
    assert_no_torn_cell(store, unbroken)


def test_a_default_run_is_on_loopback_refuses_a_second_driver_and_outlives_a_worker(
    tmp_path, unbroken
):
    workflow, store = slow_workflow(tmp_path), tmp_path / "slow.zarr"
    with started(tmp_path, "run", workflow) as command:
        wait_for(lambda: finished_cells(store))
        listeners, workers = command.listeners(), command.workers()
        workers[0].kill()
        with pytest.raises(fgbench.InputError, match="another run is writing"):
            fgbench.run(workflow, store)
        assert len(listeners) > len(workers)
        assert {address.ip for address in listeners} == {"127.0.0.1"}
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        for address in listeners:
            with pytest.raises(OSError):  # TLS, or HTTP with no routes
                direct.open(f"http://127.0.0.1:{address.port}/health", timeout=5)
        assert command.wait(240) == 0
        wait_for(lambda: not command.family(), 30)
    xr.testing.assert_equal(fgbench.open(store)[NUMBERS], unbroken)


def test_a_tiny_run_starts_no_worker_process_is_on_loopback_and_stops_cleanly(tmp_path):
    store = tmp_path / "slow.zarr"
    with started(tmp_path, "run", slow_workflow(tmp_path), "--set", "seeds=125") as command:
        wait_for(lambda: (tmp_path / "calls").exists())
        assert not command.workers()
        assert {address.ip for address in command.listeners()} == {"127.0.0.1"}
        os.killpg(command.pid, signal.SIGINT)
        assert command.wait(60) == 130
        wait_for(lambda: not command.family(), 30)
    assert not re.search("Traceback|Warning", command.log.read_text())
    assert fgbench.run(tmp_path / "slow.toml", store, settings={"seeds": 2}).sizes["seed"] == 125


def test_a_disk_that_fills_up_leaves_a_store_that_resumes(tmp_path, unbroken, sweep):
    workflow, store = slow_workflow(tmp_path), tmp_path / "slow.zarr"
    with started(tmp_path, "run", workflow) as command:
        wait_for(lambda: finished_cells(store))
        resource.prlimit(command.pid, resource.RLIMIT_FSIZE, (600, 600))  # writes now fail midway
        assert command.wait(120) == 2
        wait_for(lambda: not command.family(), 30)
    assert "cannot write slow.zarr" in command.log.read_text()
    assert_no_torn_cell(store, unbroken)
    xr.testing.assert_equal(sweep("slow.zarr", workflow=workflow)[NUMBERS], unbroken)


def test_a_script_needs_no_main_guard_and_its_functions_reach_the_workers(tmp_path):
    (tmp_path / "script.py").write_text(
        "import fgbench\nprint('started')\nSCALE = 3\n"
        "def mine(model, *, rng): return fgbench.Result(log_z=SCALE * len(model.factors))\n"
        "workflow = {'algorithms': [mine], 'model': {'family': 'cycle', 'size': 4}}\n"
        "print(fgbench.run(workflow, 's.zarr').log_z.values.item())\n"
    )
    printed = subprocess.check_output([sys.executable, "script.py"], cwd=tmp_path, timeout=240)
    assert printed.split() == [b"started", b"24.0"]
