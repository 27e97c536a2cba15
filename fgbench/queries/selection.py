"""Picking cells by label, and loading a variable of them."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import xarray as xr

from fgbench.errors import InputError, TooLarge, unknown

#: The most cells that a query holds at once.
MAX_CELLS = 2 * 10**8


def dimensions(data: xr.Dataset) -> list[str]:
    return list(map(str, data["status"].dims))


def check_dimensions(data: xr.Dataset, names: Iterable[str]) -> list[str]:
    chosen = list(dict.fromkeys([names] if isinstance(names, str) else names))
    for name in chosen:
        if name not in dimensions(data):
            raise unknown("dimension", name, dimensions(data))
    return chosen


def entries(data: xr.Dataset) -> list[str]:
    """The dimensions that tell apart the things compared."""
    return ["reduction"] * (data.sizes.get("reduction", 1) > 1) + ["algorithm"] * (
        "algorithm" in data.dims
    )


def definitions(data: xr.Dataset, dim: str) -> dict[str, Any]:
    return json.loads(data[dim].attrs.get("definitions", "{}")) if dim in data.coords else {}


def _matches(labels: np.ndarray, wanted: Any) -> np.ndarray:
    """A value, a slice with both ends included, or text such as "0.1,0.3" or "0.1:0.5"."""
    if isinstance(wanted, list | tuple | np.ndarray):
        return np.any([_matches(labels, one) for one in wanted], axis=0)
    if labels.dtype.kind not in "iuf":
        texts = [str(label).lower() if labels.dtype.kind == "b" else label for label in labels]
        wanted = str(wanted).lower() if labels.dtype.kind == "b" else str(wanted)
        found = np.array([wanted in (text, text.partition("[")[0]) for text in texts], bool)
        if wanted in texts:
            return np.array([text == wanted for text in texts])
    elif isinstance(wanted, str) and "," not in wanted:
        try:
            ends = [float(end) if end.strip() else None for end in wanted.split(":")]
        except ValueError:
            raise InputError(
                f"{wanted!r} is neither a number nor a range such as 0.1:0.5"
            ) from None
        return _matches(labels, slice(*ends[:2]) if ":" in wanted else ends[0])
    elif isinstance(wanted, slice):
        low, high = (
            (-np.inf if wanted.start is None else wanted.start),
            (np.inf if wanted.stop is None else wanted.stop),
        )
        near = np.isclose(labels[:, None], [low, high], rtol=1e-12, atol=0).any(axis=1)
        found = near | ((labels > low) & (labels < high))
    else:
        found = np.isclose(
            labels, np.nan if isinstance(wanted, str | None) else wanted, rtol=1e-12, atol=0
        )
    if not found.any() and isinstance(wanted, str) and "," in wanted:
        return _matches(labels, [part.strip() for part in wanted.split(",")])
    if not found.any():
        raise unknown("label", wanted, [*map(str, labels[:40]), *["..."] * (len(labels) > 40)])
    return found


def select(data: xr.Dataset, filters: Mapping[str, Any]) -> xr.Dataset:
    """No dimension is dropped."""
    for dim in check_dimensions(data, filters):
        try:
            data = data.isel({dim: np.flatnonzero(_matches(data[dim].values, filters[dim]))})
        except InputError as error:
            raise InputError(f"{dim}: {error}") from None
    return data


def variable_names(data: xr.Dataset) -> list[str]:
    """Those with one number a cell or fewer; each signed error also as `abs_...`."""
    plain = [
        str(name)
        for name, array in data.data_vars.items()
        if array.dtype.kind == "f" and set(array.dims) <= set(data["status"].dims)
    ]
    return sorted(plain + [f"abs_{name}" for name in plain if name.endswith("log_z_error")])


def long_name(data: xr.Dataset, name: str) -> str:
    stored = data[name.removeprefix("abs_")]
    text = stored.attrs.get("long_name", name)
    text = f"|{text}|" if name.startswith("abs_") else text
    return f"{text} ({stored.attrs['units']})" if "units" in stored.attrs else text


def load(data: xr.Dataset, name: str, order: list[str]) -> np.ndarray:
    """A variable with a value for each cell, with its axes in this order."""
    if data["status"].size > MAX_CELLS:
        raise TooLarge(
            f"a query can hold {MAX_CELLS:,} cells; select fewer than {data['status'].size:,}"
        )
    if name not in data and name not in variable_names(data):
        raise unknown("variable", name, variable_names(data))
    array = data[name.removeprefix("abs_")].variable.set_dims(dict(data["status"].sizes))
    values = array.transpose(*order).values
    return np.abs(values) if name.startswith("abs_") else values


def timings(data: xr.Dataset) -> dict[str, str]:
    """By algorithm: "batched" or "alone"."""
    meanings = definitions(data, "algorithm")
    labels = np.atleast_1d(data["algorithm"].values).tolist()
    return {
        label: "batched" if meanings.get(label, {}).get("batch") else "alone" for label in labels
    }


def check_fair(data: xr.Dataset, name: str) -> None:
    if name == "seconds" and len(set(timings(data).values())) > 1:
        alone = ", ".join(label for label, how in timings(data).items() if how == "alone")
        raise InputError(
            f"the times of {alone} are of one model alone, and the others' are shares of a batch, "
            "so they cannot be ranked or pooled; select one kind, or run with batch = false"
        )
