"""Summaries and comparisons. Each says how many cells ended in each way, so none is lost unseen."""

import math
import warnings
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
import xarray as xr

from fgbench.analysis.errors import contested, mean_ranks
from fgbench.errors import InputError, unknown
from fgbench.model import Floats, Kind, Status, has_answer
from fgbench.queries import selection
from fgbench.queries.selection import check_dimensions, check_fair, dimensions, load

STATISTICS = ("mean", "ci", "median", "std", "min", "max", "count")
DEFAULT_VARIABLES = ("abs_log_z_error", "marginal_error", "seconds")
_RESAMPLES = 1000


class Groups:
    """The cells as (group, unit, rest). A unit is a seed or, where there is one seed, a file.

    A seed's models share their noise, so intervals resample whole units.
    """

    def __init__(self, data: xr.Dataset, by: Iterable[str], last: Sequence[str] = ()):
        self.data, self.by = data, check_dimensions(data, by)
        free = [dim for dim in dimensions(data) if dim not in (*self.by, *last)]
        unit = [dim for dim in ("seed", "file") if dim in free and data.sizes[dim] > 1][:1]
        rest = [dim for dim in free if dim not in unit]
        self.order = [*self.by, *unit, *rest, *last]
        sizes = [math.prod(data.sizes[dim] for dim in dims) for dims in (self.by, unit, rest)]
        self.shape = (*sizes, *(data.sizes[dim] for dim in last))
        self.status = load(data, "status", self.order).reshape(self.shape)

    def values(self, name: str) -> Floats:
        """NaN where a cell has no answer."""
        if name not in selection.variable_names(self.data):
            raise unknown("variable", name, selection.variable_names(self.data))
        values = load(self.data, name, self.order).reshape(self.shape)
        answered = has_answer(self.status)
        return values if answered.all() else np.where(answered, values, np.nan)

    def table(self) -> pd.DataFrame:
        labels = [self.data[dim].values for dim in self.by]
        if not labels:
            return pd.DataFrame(index=[0])
        return pd.MultiIndex.from_product(labels, names=self.by).to_frame(index=False)


def status_counts(status: np.ndarray, prefix: str = "") -> dict[str, np.ndarray]:
    """By group. The rarer statuses get a column only if they occur."""
    always = (Status.ok, Status.not_converged, Status.timeout, Status.failed)
    axes = tuple(range(1, status.ndim))
    counts = {code: np.count_nonzero(status == int(code), axis=axes) for code in [*Status][1:]}
    counts[Status.pending] = math.prod(status.shape[1:]) - sum(counts.values())
    return {prefix + code.name: n for code, n in counts.items() if code in always or n.any()}


def known_mean(values: Floats, axis: int | tuple[int, ...] = (1, 2)) -> Floats:
    """Over what is not NaN; by default, of each group."""
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        return values.mean(axis=axis, where=~np.isnan(values))


def interval(values: Floats, level: float = 0.95) -> tuple[Floats, Floats]:
    """The percentile bootstrap of each group's mean, over units. NaN with under two of them."""
    sums, counts = np.nansum(values, axis=2), np.count_nonzero(~np.isnan(values), axis=2) * 1.0
    units, rng, means = sums.shape[1], np.random.default_rng(0), []
    if units < 2 or not len(sums):
        return np.full(len(sums), np.nan), np.full(len(sums), np.nan)
    for draws in np.array_split(np.arange(_RESAMPLES), min(_RESAMPLES, 1 + units // 4000)):
        weights = np.array(
            [np.bincount(rng.integers(units, size=units), minlength=units) for _ in draws]
        )
        with np.errstate(invalid="ignore"):
            means.append(sums @ weights.T / (counts @ weights.T))
    enough = np.count_nonzero(counts, axis=1) > 1
    ends = np.full((2, len(sums)), np.nan)
    if enough.any():
        ends[:, enough] = np.nanquantile(
            np.hstack(means)[enough], [0.5 - level / 2, 0.5 + level / 2], axis=1
        )
    return ends[0], ends[1]


def _statistic(values: Floats, name: str) -> dict[str, np.ndarray]:
    if name not in STATISTICS:
        raise unknown("statistic", name, STATISTICS)
    if name == "ci":
        return dict(zip(("low", "high"), interval(values), strict=True))
    flat = values.reshape(len(values), values.shape[1] * values.shape[2])
    if name == "count":
        return {name: np.count_nonzero(~np.isnan(flat), axis=1)}
    if not flat.size:
        return {name: np.full(len(flat), np.nan)}
    if name == "mean":
        return {name: known_mean(flat, 1)}
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # groups of only NaN
        return {
            name: getattr(np, f"nan{name}")(flat, axis=1, **{"ddof": 1} if name == "std" else {})
        }


def summary(
    data: xr.Dataset,
    variables: str | Iterable[str] = DEFAULT_VARIABLES,
    by: Iterable[str] | None = None,
    statistics: Iterable[str] = ("mean", "ci"),
) -> pd.DataFrame:
    """Statistics over the cells with an answer, converged or not. `ci` is a 95% interval."""
    groups = Groups(data, selection.entries(data) if by is None else by)
    columns, table = status_counts(groups.status), groups.table()
    for name in [variables] if isinstance(variables, str) else variables:
        if name == "seconds" and "algorithm" in groups.by:
            columns["timing"] = table["algorithm"].map(selection.timings(data)).to_numpy()
        else:
            check_fair(data, name)
        values = groups.values(name)
        for statistic in statistics:
            columns |= {f"{name}_{key}": v for key, v in _statistic(values, statistic).items()}
    return table.assign(**columns)


def _contest(
    data: xr.Dataset, variable: str, by: Iterable[str] | None
) -> tuple[Groups, Floats, np.ndarray]:
    """The values with the algorithm last and no answer as inf; and the models that count."""
    check_fair(data, variable)
    groups = Groups(data, selection.entries(data)[:-1] if by is None else by, last=["algorithm"])
    values = groups.values(variable)
    return groups, np.where(np.isnan(values), np.inf, values), contested(values, groups.status)


def _wins(values: Floats, variable: str) -> Floats:
    """Ranks along the last axis. Times have no rounding to forgive."""
    return mean_ranks(values, 0 if variable == "seconds" else 1e-8)


def ranks(
    data: xr.Dataset, variable: str = "marginal_error", by: Iterable[str] | None = None
) -> pd.DataFrame:
    """Each algorithm's mean rank, and the share of its duels that it wins. Less is better.

    A cell without a value loses to all that have one, and a tie is half a win.
    """
    groups, values, counted = _contest(data, variable, by)
    algorithms, models = data["algorithm"].values, counted.sum(axis=(1, 2))
    with np.errstate(invalid="ignore", divide="ignore"):
        means = (_wins(values, variable) * counted[..., None]).sum(axis=(1, 2)) / models[:, None]
        rates = (len(algorithms) - means) / (len(algorithms) - 1)
    status = np.moveaxis(groups.status, -1, 1).reshape(means.size, math.prod(groups.shape[1:3]))
    table = groups.table().merge(pd.DataFrame({"algorithm": algorithms}), how="cross")
    numbers = {
        "models": np.repeat(models, len(algorithms)),
        "rank": means.ravel(),
        "win_rate": rates.ravel(),
    }
    return table.assign(**status_counts(status), **numbers)


def compare(
    data: xr.Dataset,
    first: str,
    second: str,
    variable: str = "marginal_error",
    by: Iterable[str] | None = None,
) -> pd.DataFrame:
    """`first` minus `second` on the models where both have a value; and wins over all models."""
    pair = [
        selection.select(data, {"algorithm": name})["algorithm"].values.tolist()
        for name in (first, second)
    ]
    if len(pair[0]) > 1 or len(pair[1]) > 1 or pair[0] == pair[1]:
        raise InputError(f"compare needs two single algorithms, not {pair[0]} and {pair[1]}")
    groups, values, counted = _contest(data.sel(algorithm=pair[0] + pair[1]), variable, by)
    paired, rank = np.isfinite(values).all(axis=-1), _wins(values, variable)[..., 0]
    differences = np.subtract(
        values[..., 0], values[..., 1], out=np.full(paired.shape, np.nan), where=paired
    )
    columns = status_counts(groups.status[..., 0], "first_") | status_counts(
        groups.status[..., 1], "second_"
    )
    columns["pairs"] = paired.sum(axis=(1, 2))
    for statistic in ("mean", "ci"):
        columns |= {f"difference_{key}": v for key, v in _statistic(differences, statistic).items()}
    for name, outcome in [("wins", rank < 1.5), ("ties", rank == 1.5), ("losses", rank > 1.5)]:
        columns[name] = (outcome & counted).sum(axis=(1, 2))
    return groups.table().assign(**columns)


def cells(data: xr.Dataset, flat: np.ndarray, variables: Iterable[str]) -> pd.DataFrame:
    """A row for each of some cells, given by their flat indices, with flags by name."""
    dims = dimensions(data)
    places = np.unravel_index(flat, data["status"].shape) if len(flat) else [flat] * len(dims)
    table = pd.DataFrame({dim: data[dim].values[at] for dim, at in zip(dims, places, strict=True)})
    for name in dict.fromkeys(["status", *variables]):
        table[name] = values = load(data, name, dims)[tuple(places)]
        if meanings := data[name.removeprefix("abs_")].attrs.get("flag_meanings"):
            table[name] = np.array(meanings.split())[values]
    return table


def tidy(data: xr.Dataset, variables: Iterable[str] | None = None) -> pd.DataFrame:
    """A row for every cell."""
    every = [
        str(n) for n, array in data.data_vars.items() if set(array.dims) <= set(data["status"].dims)
    ]
    return cells(data, np.arange(data["status"].size), every if variables is None else variables)


def worst(data: xr.Dataset, variable: str = "marginal_error", count: int = 10) -> pd.DataFrame:
    """The cells with the largest values. Those that failed or passed a limit come first."""
    check_fair(data, variable)
    groups = Groups(data, dimensions(data))
    badness = np.nan_to_num(groups.values(variable).ravel(), nan=-np.inf, neginf=-np.inf)
    badness[groups.status.ravel() >= Status.timeout] = np.inf
    chosen = pd.Series(badness).nlargest(count).index.to_numpy()
    return cells(data, chosen[badness[chosen] > -np.inf], [variable, "reason"])


def violations(data: xr.Dataset, tolerance: float = 1e-8) -> pd.DataFrame:
    """The cells whose log Z is claimed to be exact or a bound, and is not.

    `tolerance` is relative to a log Z above 100. A published truth is trusted to six digits.
    """
    dims = dimensions(data)
    kind, error, truth = (
        load(data, name, dims) for name in ("log_z_kind", "log_z_error", "log_z_exact")
    )
    published = load(data.assign(published=data["reference"] == "published"), "published", dims)
    slack = np.where(published, 5e-6 * np.abs(truth), 0) + tolerance * np.maximum(
        1, np.abs(truth) / 100
    )
    high, low = (np.isin(kind, [Kind.exact, side]) for side in (Kind.lower, Kind.upper))
    wrong = (high & (error > slack)) | (low & (error < -slack))
    return cells(data, np.flatnonzero(wrong), ["log_z_kind", "log_z", "log_z_exact"])
