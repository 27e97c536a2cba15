"""A figure from a store: its defaults, its panels and its legend."""

import json
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.figure import Figure as Canvas
from matplotlib.lines import Line2D

from fgbench import options
from fgbench.errors import InputError, unknown, within
from fgbench.model import Status
from fgbench.queries import accessor, selection
from fgbench.report import panels
from fgbench.report.style import literal, looks, save, styled
from fgbench.workflow.figures import Figure

_MOST_PANELS = 48
_Y_LABELS = {"convergence": "share of cells that converged", "profile": "share of models"}


def as_data(store: xr.Dataset | str | Path) -> xr.Dataset:
    return store.fg.where() if isinstance(store, xr.Dataset) else accessor.open(store)


def declared(data: xr.Dataset) -> list[Figure]:
    """The figures of the workflow that ran last."""
    listed = json.loads(data.attrs.get("workflow", "{}")).get("figures", [])
    return [options.parse(Figure, figure) for figure in listed]


def main_error(data: xr.Dataset) -> str:
    return "marginal_error" if data["marginal_error"].notnull().any() else "abs_log_z_error"


def _default_x(data: xr.Dataset, figure: Figure) -> str:
    taken = ("seed", "algorithm", figure.row, figure.col)
    free = [dim for dim in selection.dimensions(data) if dim not in taken and data.sizes[dim] > 1]
    return max(
        free, key=lambda dim: (data[dim].dtype.kind in "iuf", data.sizes[dim]), default="algorithm"
    )


def _legend_label(data: xr.Dataset, label: str) -> str:
    counts = np.bincount(data["status"].sel(algorithm=label).values.ravel(), minlength=len(Status))
    notes = [
        f"{counts[s]:,} {s.name.replace('_', ' ')}" for s in Status if counts[s] and s != Status.ok
    ]
    return literal(f"{label} (of {counts.sum():,}: {', '.join(notes)})" if notes else label)


def draw_figure(data: xr.Dataset, figure: Figure) -> Canvas:
    every = looks(data["algorithm"].values.tolist())
    data = selection.select(data, figure.where or {})
    x = figure.x or _default_x(data, figure)
    y = figure.y or ("log_z_error" if figure.kind == "bounds" else main_error(data))
    selection.check_dimensions(data, [dim for dim in (figure.row, figure.col) if dim])
    slanted, along_x = 0, figure.kind in ("curve", "bounds", "convergence")
    if along_x:
        selection.check_dimensions(data, [x])
        if data[x].dtype.kind not in "iuf":
            slanted = max((len(str(label)) for label in data[x].values), default=0)
    if y not in selection.variable_names(data):
        raise unknown("variable", y, selection.variable_names(data))
    wanted = {"status", "seconds", "log_z_kind", "log_z_error", y.removeprefix("abs_")}
    data = data[
        [
            name
            for name in data
            if name in wanted or (figure.kind == "anytime" and "curve" in str(name))
        ]
    ].load()

    rows: Any
    columns: Any
    rows, columns = (
        [{dim: [k]} for k in range(data.sizes[dim])] if dim else [{}]
        for dim in (figure.row, figure.col)
    )
    timings = selection.timings(data)
    if (
        (figure.kind == "pareto" or y == "seconds")
        and len(set(timings.values())) > 1
        and figure.kind != "profile"
    ):
        kinds = np.array(list(timings.values()))  # the two kinds of time never share a panel
        columns = [
            c | {"algorithm": np.flatnonzero(kinds == k)}
            for c in columns
            for k in ("batched", "alone")
        ]
    if len(rows) * len(columns) > _MOST_PANELS:
        raise InputError(f"that is {len(rows) * len(columns)} panels; the limit is {_MOST_PANELS}")
    labels = [_legend_label(data, label) for label in data["algorithm"].values]
    width = max(6.0, 3.1 * len(columns))
    across = max(1, min(len(labels), int(width * 14 / (8 + max(map(len, labels), default=0)))))

    with styled():
        height = (
            0.9 + (2.3 if len(rows) > 1 else 2.9) * len(rows) + 0.19 * -(-len(labels) // across)
        )
        canvas = Canvas((width, height + 0.05 * slanted), layout="constrained")
        one_x: Any = "col" if along_x and x != figure.row else False
        shape = len(rows) or 1, len(columns) or 1
        grid = canvas.subplots(*shape, sharex=one_x, sharey=True, squeeze=False)
        for axes, (row, column) in zip(grid.flat, product(rows, columns), strict=False):
            part = data.isel(row | column)
            if part["status"].size:
                getattr(panels, figure.kind)(axes, part, x, y, every)
            names = [f"{dim} = {part[dim].values[0]}" for dim in (figure.row, figure.col) if dim]
            names += (
                [f"timed {selection.timings(part).popitem()[1]}"]
                if "algorithm" in column and figure.col != "algorithm"
                else []
            )
            axes.set_title(literal(", ".join(names)), fontsize=9)
            if one_x:
                axes.label_outer()
            if not any(
                np.isfinite(np.asarray(line.get_ydata(), float)).any() for line in axes.lines
            ):
                axes.text(0.5, 0.5, "no values", ha="center", transform=axes.transAxes)
            elif figure.log and any(
                (np.asarray(line.get_ydata(), float) > 0).any() for line in axes.lines
            ):
                axes.set_yscale("log", nonpositive="mask")
        name_y = canvas.supylabel if len(rows) > 1 else grid[0, 0].set_ylabel
        name_y(literal(_Y_LABELS.get(figure.kind, selection.long_name(data, y))), fontsize=9)
        canvas.suptitle(
            literal(figure.title or (f"Profile of {y}" if figure.kind == "profile" else ""))
        )
        handles = [Line2D([], [], **every[label]) for label in data["algorithm"].values]
        if handles:
            canvas.legend(handles, labels, loc="outside lower center", ncols=across, handlelength=3)
    return canvas


def plot(
    store: xr.Dataset | str | Path,
    output: str | Path | None = None,
    *,
    figure: int | None = None,
    **keys: Any,
) -> Canvas:
    """Draw the figure that the keys describe, or the workflow's own `figure`, counted from 1.

    With neither, that is its first. Returns a Matplotlib figure, and saves it if asked.
    """
    data = as_data(store)
    own = declared(data)
    if figure is not None and not 1 <= figure <= len(own):
        raise InputError(
            f"the workflow declares {len(own)} figures, so there is no figure {figure}"
        )
    base = own[(figure or 1) - 1] if own and (figure or not keys) else Figure()
    with within("plot"):
        chosen = options.parse(
            Figure, {key: getattr(base, key) for key in options.fields(Figure)} | keys
        )
        canvas = draw_figure(data, chosen)
    if output:
        save(canvas, output)
    return canvas
