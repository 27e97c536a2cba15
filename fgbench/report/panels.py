"""Each kind of figure, drawn on one panel. A hollow marker has cells that are not `ok`."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from fgbench.analysis.errors import contested
from fgbench.errors import InputError
from fgbench.model import Kind, Status
from fgbench.queries import selection
from fgbench.queries.statistics import Groups, interval, known_mean
from fgbench.report.style import literal

Looks = dict[str, dict[str, Any]]


def _positions(axes: Axes, data: xr.Dataset, x: str) -> tuple[np.ndarray, bool]:
    """Where the labels go, and whether they are numbers that a line may join."""
    labels = data[x].values
    axes.set_xlabel(literal(x))
    if labels.dtype.kind in "iuf" and np.isfinite(labels).all():
        return labels, True
    axes.set_xticks(
        range(len(labels)), map(literal, labels), rotation=45, ha="right", rotation_mode="anchor"
    )
    return np.arange(len(labels)), False


def _lines(axes: Axes, data: xr.Dataset, x: str, y: str, looks: Looks) -> None:
    places, joined = _positions(axes, data, x)
    labels = data["algorithm"].values.tolist()
    groups = Groups(data, ["algorithm", x])
    values, shape = groups.values(y), (len(labels), len(places))
    means, clean = (
        known_mean(values).reshape(shape),
        (groups.status == Status.ok).all(axis=(1, 2)).reshape(shape),
    )
    lows, highs = (end.reshape(shape) for end in interval(values))
    for k, label in enumerate(labels):
        look = looks[label]
        mean, low, high, ok = (each[k] for each in (means, lows, highs, clean))
        at = places if joined else places + 0.6 * ((k + 0.5) / len(labels) - 0.5)
        if joined:
            axes.plot(at, mean, color=look["color"], linestyle=look["linestyle"])
            axes.fill_between(at, low, high, color=look["color"], alpha=0.18, linewidth=0)
        else:
            axes.vlines(at, low, high, color=look["color"], linewidth=1)
        sparse = np.arange(len(at)) % (1 + len(at) // 30 * joined) == 0
        for mask, face in [
            (ok & sparse, look["color"]),
            (~ok & (sparse | (np.mean(ok) > 0.5)), "white"),
        ]:
            dots: dict[str, Any] = look | {"linestyle": "none", "markerfacecolor": face}
            axes.plot(at[mask], mean[mask], **dots)


def curve(axes: Axes, data: xr.Dataset, x: str, y: str, looks: Looks) -> None:
    if x != "algorithm":
        _lines(axes, data, x, y, looks)
        return
    groups, (places, _) = Groups(data, [x]), _positions(axes, data, x)
    values = groups.values(y)
    for at, label, mean, low, high in zip(
        places, data[x].values, known_mean(values), *interval(values), strict=True
    ):
        face = looks[label]["color"] if (groups.status[at] == Status.ok).all() else "white"
        axes.vlines(at, low, high, color=looks[label]["color"], linewidth=1)
        axes.plot(at, mean, **looks[label], markerfacecolor=face)


def bounds(axes: Axes, data: xr.Dataset, x: str, y: str, looks: Looks) -> None:
    """The errors round the truth, over the tightest proven bracket."""
    curve(axes, data, x, y, looks)
    axes.axhline(0, color="black", linewidth=0.8)
    if x == "algorithm":
        return
    groups = Groups(data, [x], last=["reduction", "algorithm"])
    errors = groups.values("log_z_error")
    kinds = selection.load(data, "log_z_kind", groups.order).reshape(groups.shape)
    ends = []
    for side, sign in [(Kind.lower, 1), (Kind.upper, -1)]:
        best = np.where(np.isin(kinds, [side, Kind.exact]), sign * errors, -np.inf).max(axis=(3, 4))
        ends.append(
            np.nan_to_num(sign * best.mean(axis=(1, 2)), nan=np.nan, posinf=np.nan, neginf=np.nan)
        )
    axes.fill_between(_positions(axes, data, x)[0], *ends, color="#000000", alpha=0.07, linewidth=0)


def convergence(axes: Axes, data: xr.Dataset, x: str, y: str, looks: Looks) -> None:
    share = (data["status"] == Status.ok).where(data["status"] != Status.pending)
    everyone = data.assign(share=share, status=(data["status"] != Status.pending).astype(np.int8))
    curve(axes, everyone, x, "share", looks)
    axes.set_ylim(-0.04, 1.04)


def pareto(axes: Axes, data: xr.Dataset, x: str, y: str, looks: Looks) -> None:
    """One front for batched times and one for single ones, of algorithms that always answered."""
    groups, labels = Groups(data, ["algorithm"]), data["algorithm"].values.tolist()
    values = groups.values(y)
    errors, times = known_mean(values), known_mean(groups.values("seconds"))
    complete = ~(np.isnan(values) & ~np.isnan(values).all(axis=0)).any(axis=(1, 2))
    for k, label in enumerate(labels):
        face = looks[label]["color"] if (groups.status[k] == Status.ok).all() else "white"
        axes.plot(times[k], errors[k], **looks[label], markerfacecolor=face, markersize=7)
        if "[" in label and np.isfinite(times[k] + errors[k]):  # variants share their marker
            option = literal(label.partition("[")[2].removesuffix("]"))
            place = (times[k], errors[k])
            axes.annotate(option, place, (5, 4), textcoords="offset points", fontsize=7)
    timings = np.array(list(selection.timings(data).values()))
    for timing in set(timings):
        rivals = np.flatnonzero((timings == timing) & complete & ~np.isnan(errors))
        rivals = rivals[np.argsort(times[rivals])]
        front = rivals[errors[rivals] <= np.minimum.accumulate(errors[rivals])]
        axes.step(times[front], errors[front], where="post", color="grey", linewidth=0.8, zorder=1)
    axes.set_xlabel(
        "seconds a model" + (", in a batch" if set(timings) == {"batched"} else ", alone")
    )
    if (times > 0).any():
        axes.set_xscale("log")
        decades = np.log10(times[times > 0])
        axes.set_xlim(10 ** np.floor(decades.min() - 0.05), 10 ** np.ceil(decades.max() + 0.05))
        axes.tick_params(which="minor", labelbottom=False)


def profile(axes: Axes, data: xr.Dataset, x: str, y: str, looks: Looks) -> None:
    """Dolan and Moré: the share of models on which each is within a factor of the best."""
    selection.check_fair(data, y)
    groups = Groups(data, [], last=["algorithm"])
    values = np.maximum(np.abs(groups.values(y)), 1e-12).reshape(-1, groups.shape[-1])
    values = values[contested(values, groups.status.reshape(values.shape))]
    axes.set_xlabel("factor of the best")
    if len(values):
        ratios = np.sort(values / np.nanmin(values, axis=1, keepdims=True), axis=0)
        factors = np.geomspace(1, max(2, np.nanmax(ratios) * 1.1), 400)
        for label, column in zip(data["algorithm"].values, ratios.T, strict=True):
            shares = np.searchsorted(column, factors * (1 + 1e-9)) / len(column)
            axes.plot(factors, shares, **looks[label], drawstyle="steps-post", markevery=0.15)
        axes.set_xscale("log")
    axes.set_ylim(-0.04, 1.04)


def anytime(axes: Axes, data: xr.Dataset, x: str, y: str, looks: Looks) -> None:
    name = f"curve_{y.removeprefix('abs_')}"
    if name not in data:
        raise InputError(
            f"the store has no {name}: give the workflow `checkpoints`, and plot an error"
        )
    along = "curve_seconds" if x == "seconds" else "curve_iterations"
    selection.check_fair(data, x)
    for label in data["algorithm"].values:
        xs, ys = (
            data[each].sel(algorithm=label).transpose("checkpoint", ...).values
            for each in (along, name)
        )
        if not np.isnan(ys).all():
            xs, ys = xs.reshape(len(xs), -1), ys.reshape(len(ys), -1)
            axes.plot(
                known_mean(xs, 1),
                known_mean(np.abs(ys) if y.startswith("abs_") else ys, 1),
                **looks[label],
            )
            axes.set_xscale("log")
    axes.set_xlabel("seconds a model" if x == "seconds" else "iterations")
