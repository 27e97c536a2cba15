import fsspec.config
import pytest
import s3fs
import xarray as xr
from moto.server import ThreadedMotoServer
from oracles import NUMBERS

import fgbench
from fgbench import InputError
from fgbench.store.writer import Writer, writing
from fgbench.workflow import load

WORKFLOW = {"seeds": 2, "algorithms": ["bp"], "model": {"family": "grid", "size": 3, "field": 0.2}}


@pytest.fixture
def bucket(monkeypatch, tmp_path):
    """An S3 server on loopback, which only the driver is told about."""
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    access = {"endpoint_url": "http://{}:{}".format(*server.get_host_and_port())}
    access |= {"key": "test", "secret": "test", "client_kwargs": {"region_name": "eu-west-1"}}
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setitem(fsspec.config.conf, "s3", access)
    name = tmp_path.name.replace("_", "-").lower()
    s3fs.S3FileSystem(skip_instance_cache=True).mkdir(name)
    yield f"s3://{name}"
    server.stop()


def test_a_store_on_s3_resumes_and_grows(bucket, client, sweep):
    where = {"client": client, "progress": False}
    fgbench.run(WORKFLOW, f"{bucket}/s.zarr", **where)
    grown = fgbench.run(WORKFLOW | {"seeds": 5}, f"{bucket}/s.zarr", **where)
    local = sweep(**WORKFLOW | {"seeds": 5})[NUMBERS]
    xr.testing.assert_equal(grown[NUMBERS], local)
    xr.testing.assert_equal(xr.open_zarr(f"{bucket}/s.zarr")[NUMBERS], local)

    s3fs.S3FileSystem().pipe(f"{bucket}/papers/thesis.tex", b"years of work")
    with pytest.raises(InputError, match="not a fgbench store"):
        fgbench.run(WORKFLOW, f"{bucket}/papers", **where)


def test_a_second_driver_is_refused_here_and_stops_the_first_from_elsewhere(bucket):
    store, workflow = f"{bucket}/s.zarr", load(WORKFLOW)
    with writing(store, workflow) as first:
        with pytest.raises(InputError, match="another run is writing"), writing(store, workflow):
            pass
        first.record_run(workflow, {})
        Writer(store, workflow, ())  # as from another machine, which does not see the lock file
        with pytest.raises(InputError, match="taken over"):
            first.record_run(workflow, {})
