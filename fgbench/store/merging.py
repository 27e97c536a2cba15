"""One store from several."""

import json
import math
import shutil
import tempfile
import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import xarray as xr
import zarr

from fgbench.errors import InputError
from fgbench.model import has_answer
from fgbench.store import reader, schema
from fgbench.store.labels import differences
from fgbench.store.location import is_remote, is_vacant
from fgbench.store.lock import locked
from fgbench.store.schema import VARIABLES

_IN_MEMORY = 2**28


def _joined(first: xr.Dataset, second: xr.Dataset) -> xr.Dataset:
    dims = first["status"].dims
    if set(dims) != set(second["status"].dims):
        raise InputError(f"their dimensions differ: {dims} and {second['status'].dims}")
    attributes = {}
    for dim in dims:
        ours, theirs = (
            json.loads(each[dim].attrs.get("definitions", "{}")) for each in (first, second)
        )
        for label in ours.keys() & theirs.keys():
            if changes := list(differences(ours[label], theirs[label])):
                raise InputError(f"{dim} {label!r} means two things: {', '.join(changes)}")
        attributes[dim] = first[dim].attrs | (
            {"definitions": json.dumps(ours | theirs)} if ours | theirs else {}
        )

    def padded(data: xr.Dataset, other: xr.Dataset) -> xr.Dataset:
        labels = {
            dim: list(dict.fromkeys([*first[dim].values, *second[dim].values])) for dim in dims
        }
        short = {
            d: (0, n - data.sizes[d])
            for d, n in other.sizes.items()
            if d not in dims and n > data.sizes.get(d, n)
        }
        cells = math.prod(map(len, labels.values()))
        if data.nbytes * cells < _IN_MEMORY * data["status"].size:
            data = data.compute()  # Dask would pad a short axis in as many short pieces
        data = data.pad(short) if short else data
        return data.reindex(labels, fill_value={name: VARIABLES[str(name)].fill for name in data})

    ours, theirs = padded(first, second), padded(second, first)
    answered = [has_answer(each["status"]) for each in (ours, theirs)]
    clash = ours["status"] != theirs["status"]
    for name in ("log_z", "marginal_error"):
        clash |= abs(ours[name] - theirs[name]) > 1e-9 * (1 + abs(ours[name]))
    clash = (clash & answered[0] & answered[1]).compute()
    if clash.any():
        place = np.unravel_index(clash.values.argmax(), clash.shape)
        cell = ", ".join(
            f"{dim}={clash[dim].values[k]}" for dim, k in zip(clash.dims, place, strict=True)
        )
        raise InputError(
            f"they give different answers in {int(clash.sum()):,} cells, such as {cell}"
        )

    # An answer is kept over a failure, and a failure over nothing.
    keep = answered[0] | (~answered[1] & (ours["status"] != 0))
    merged = {}
    for name, variable in VARIABLES.items():
        if name in ours or name in theirs:
            sample = (ours if name in ours else theirs)[name]
            a, b = (each.get(name, xr.full_like(sample, variable.fill)) for each in (ours, theirs))
            known = ~a.isin(["", "none"]) | (b == "") if variable.dtype is str else a.notnull()
            merged[name] = a.where(keep if "algorithm" in a.dims else known, b).assign_attrs(
                variable.attributes
            )
    runs = json.loads(first.attrs["runs"]) + json.loads(second.attrs["runs"])
    result = xr.Dataset(merged, attrs=first.attrs | {"runs": json.dumps(runs)})
    for dim in dims:
        result[dim].attrs = attributes[dim]
    return result


def merge(stores: Sequence[str | Path], output: str | Path) -> None:
    """Write the cells of all to a new local store. Two meanings of a label, or two answers in a
    cell, are refused."""
    if is_remote(output) or not is_vacant(output):
        raise InputError(f"{output} must be a new folder on this machine")
    first, *others = (
        reader.open(store).drop_vars(["log_z_lower", "log_z_upper"]) for store in stores
    )
    for store, other in zip(stores[1:], others, strict=True):
        try:
            first = _joined(first, other)
        except InputError as error:
            raise InputError(f"cannot merge {store} with those before it: {error}") from None

    lengths = schema.chunk_lengths({str(dim): n for dim, n in first["status"].sizes.items()})
    encoding = {}
    for name in map(str, first.data_vars):
        chunks = schema.chunks_of(VARIABLES[name], first[name].dims, lengths)
        first[name] = first[name].chunk(dict(zip(first[name].dims, chunks, strict=True)))
        encoding[name] = {
            "chunks": tuple(chunks),
            "fill_value": VARIABLES[name].fill,
            "_FillValue": None,
        }
    texts = [name for name, array in first.variables.items() if array.dtype.kind in "UOT"]
    labels = [first[name] for name in texts if name in first.dims]
    first = first.drop_vars([each.name for each in labels])
    strings = {name: first[name].astype(np.dtypes.StringDType()) for name in texts if name in first}
    first = first.assign(strings).drop_encoding()
    with locked(output), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Consolidated metadata")
        draft = Path(tempfile.mkdtemp(dir=Path(output).absolute().parent, prefix=".fgbench-"))
        try:
            first.to_zarr(draft / "store", zarr_format=3, encoding=encoding, consolidated=False)
            for each in labels:  # xarray would give them a fixed width, too short for later ones
                zarr.open_group(draft / "store").create_array(
                    str(each.name),
                    data=each.values.astype(np.dtypes.StringDType()),
                    chunks=(schema.LABELS_A_CHUNK,),
                    dimension_names=[str(each.name)],
                    attributes=each.attrs,
                )
            zarr.consolidate_metadata(draft / "store")
            (draft / "store").replace(output)
        finally:
            shutil.rmtree(draft)
