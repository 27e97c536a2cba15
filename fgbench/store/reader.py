"""A store as a lazy xarray Dataset."""

from pathlib import Path

import numpy as np
import xarray as xr

from fgbench.model import Status
from fgbench.store.location import open_group
from fgbench.store.schema import VARIABLES


def open(store: str | Path) -> xr.Dataset:
    """Numeric axes come sorted, and what a run has not finished is masked."""
    group = open_group(store, read_only=True)
    consolidated = group.metadata.consolidated_metadata is not None
    data = xr.open_zarr(group.store, consolidated=consolidated, zarr_format=3)
    finished = data["status"] != Status.pending
    for name in data.data_vars.keys() & VARIABLES.keys() - {"status"}:
        if "algorithm" in data[name].dims:
            data[name] = data[name].where(finished, VARIABLES[name].fill)
    for dim, index in data.indexes.items():
        if index.dtype.kind in "iuf" and not index.is_monotonic_increasing:
            data = data.isel({dim: np.argsort(index.values)})
    return data
