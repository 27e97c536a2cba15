"""A store as a lazy xarray Dataset."""

from pathlib import Path

import numpy as np
import xarray as xr

from fgbench.model import Kind, Status
from fgbench.store.location import open_group
from fgbench.store.schema import CELL, VARIABLES


def open(store: str | Path) -> xr.Dataset:
    """Numeric axes come sorted, and what a run has not finished is masked.

    `log_z_lower` and `log_z_upper` are derived here, so that they are never out of date.
    """
    group = open_group(store, read_only=True)
    consolidated = group.metadata.consolidated_metadata is not None
    data = xr.open_zarr(group.store, consolidated=consolidated, zarr_format=3)
    finished = data["status"] != Status.pending
    for name in data.data_vars.keys() & VARIABLES.keys() - {"status"}:
        if "algorithm" in data[name].dims:
            masked = data[name].where(finished, VARIABLES[name].fill)
            data[name] = masked.assign_attrs(data[name].attrs)
    for name, kind, best in [("lower", Kind.lower, "max"), ("upper", Kind.upper, "min")]:
        bounds = data["log_z"].where(data["log_z_kind"].isin([kind, Kind.exact]))
        tightest = (
            getattr(bounds, best)(["reduction", "algorithm"]) if bounds.size else bounds.sum(CELL)
        )
        attributes = {"long_name": f"tightest proven {name} bound on log Z", "units": "nat"}
        data[f"log_z_{name}"] = tightest.assign_attrs(attributes)
    for dim, index in data.indexes.items():
        if index.dtype.kind in "iuf" and not index.is_monotonic_increasing:
            data = data.isel({dim: np.argsort(index.values)})
    return data
