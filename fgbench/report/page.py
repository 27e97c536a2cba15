"""One HTML file that tells what a store found."""

import base64
import io
import json
from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
import pandas as pd
import tomli_w
import xarray as xr

from fgbench.errors import InputError
from fgbench.formats.text import write_lines
from fgbench.model import Kind, Status, has_answer
from fgbench.queries import selection, statistics
from fgbench.queries.tables import rows_of, short
from fgbench.report.figures import as_data, declared, draw_figure, main_error
from fgbench.report.style import styled
from fgbench.workflow.figures import Figure

_NEEDED = (
    "status",
    "log_z",
    "log_z_error",
    "log_z_exact",
    "log_z_kind",
    "marginal_error",
    "seconds",
    "reference",
)
_ERRORS = {"marginal_error": "the error in the marginals", "abs_log_z_error": "the error in log Z"}
_CAPTIONS = {
    "curve": "Means, with 95% intervals over seeds. A hollow marker includes cells not ok.",
    "bounds": "Estimate minus truth. A grey band is the tightest proven bracket.",
    "convergence": "The share of finished cells that are ok.",
    "pareto": "Mean error against mean time. The line joins those that no other beats in both, of"
    " those that always answered.",
    "profile": "The share of models on which each is within a factor of the best.",
    "anytime": "The mean error at each checkpoint.",
}


def _ranking_error(data: xr.Dataset) -> str:
    """That of the workflow's first figure. Without a field, all true marginals are just ½."""
    first, *_ = declared(data) or [Figure()]
    about_log_z = first.kind == "bounds" or "log_z" in (first.y or "")
    return "abs_log_z_error" if about_log_z else main_error(data)


def _leaderboard(data: xr.Dataset, error: str) -> pd.DataFrame:
    table = statistics.summary(data, statistics=["mean"])
    ranked = statistics.ranks(data, error)
    table = table.assign(rank=ranked["rank"].to_numpy(), win_rate=ranked["win_rate"].to_numpy())
    reductions = np.arange(len(table)) // max(data.sizes["algorithm"], 1)
    return table.iloc[np.lexsort((table["rank"], reductions))]


def _findings(data: xr.Dataset, board: pd.DataFrame, error: str) -> Iterator[str]:
    counts = np.bincount(data["status"].values.ravel(), minlength=len(Status))
    ends = ", ".join(
        f"{counts[s]:,} {s.name.replace('_', ' ')}"
        for s in [*Status][1:] + [*Status][:1]
        if counts[s]
    )
    yield f"{counts.sum():,} cells on {data['reference'].size:,} models: {ends or 'none yet'}."
    if not has_answer(data["status"]).any():
        yield "No cell has an answer, so there is nothing to rank."
        return
    sources, models = np.unique(
        data["reference"].values.astype(object).astype(str), return_counts=True
    )
    yield (
        "The truth: "
        + ", ".join(
            f"{s or 'not yet found'} for {n:,} models" for s, n in zip(sources, models, strict=True)
        )
        + "."
    )

    plain = board[board["reduction"] == "none"] if "reduction" in board else board
    ranked, what = plain.dropna(subset=["rank", f"{error}_mean"]), _ERRORS[error]
    unreduced = " without a reduction" * ("reduction" in board)
    for place, (_, row) in zip(("first", "second"), ranked.iterrows(), strict=False):
        if len(plain) > 1:
            yield (
                f"By {what}{unreduced}, {row['algorithm']} ranks {place}: "
                f"its mean is {short(row[f'{error}_mean'])}, "
                f"and it wins {row['win_rate']:.0%} of its duels."
            )
    claimed = int(
        (data["log_z_kind"].isin([Kind.lower, Kind.upper]) & data["log_z_error"].notnull()).sum()
    )
    wrong = len(statistics.violations(data))
    if claimed or wrong:
        yield (
            f"{claimed:,} estimates with a known truth claim to be bounds; "
            f"{wrong or 'none'} of the claims are wrong."
        )
    shaky = board.groupby("algorithm", sort=False)[["ok", "not_converged"]].sum()
    for label, row in shaky[shaky["not_converged"] > 0].iterrows():
        yield (
            f"{label} did not converge in {row['not_converged']:,} of its {row.sum():,} answers. "
            "Its means include them."
        )


def _figures(data: xr.Dataset, error: str) -> Iterator[dict[str, str]]:
    chosen = declared(data)
    if not chosen:
        chosen = [Figure()] + [Figure(kind="bounds")] * bool(data["log_z_error"].notnull().any())
    convergence = Figure(kind="convergence", x="algorithm" if "file" in data.dims else None)
    extra = [convergence] * bool((data["status"] > Status.ok).any())
    extra += [
        Figure(kind=kind, y=error) for kind in ("pareto", "profile") if data.sizes["algorithm"] > 1
    ]
    extra += [Figure(kind="anytime", y=error, log=True)] * ("curve_seconds" in data)
    for figure in chosen + [each for each in extra if each.kind not in {f.kind for f in chosen}]:
        image = io.BytesIO()
        try:
            with styled():
                draw_figure(data, figure).savefig(image, format="svg", metadata={"Date": None})
        except InputError as error:
            yield {"caption": f"A figure could not be drawn: {error}"}
        else:
            yield {
                "image": base64.b64encode(image.getvalue()).decode(),
                "caption": _CAPTIONS[figure.kind],
            }


def _failures(data: xr.Dataset) -> list[dict[str, Any]]:
    """The commonest causes, each with one of its cells."""
    chosen = np.flatnonzero(data["status"].values.ravel() >= Status.not_applicable)
    if not chosen.size:
        return []
    table = statistics.cells(data, chosen, ["reason"])
    dims = [dim for dim in selection.dimensions(data) if data.sizes[dim] > 1 and dim != "algorithm"]
    groups = table.groupby(["algorithm", "status", table["reason"].map(short)], sort=False)
    return [
        {
            "count": len(rows),
            **rows.iloc[0].to_dict(),
            "cell": ", ".join(f"{d} = {rows.iloc[0][d]}" for d in dims),
        }
        for _, rows in sorted(groups, key=lambda group: -len(group[1]))[:50]
    ]


def _without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nulls(item) for key, item in value.items() if item is not None}
    return (
        list(map(_without_nulls, value))
        if isinstance(value, list)
        else {"inf": np.inf}.get(value, value)
    )


def write_report(store: xr.Dataset | str | Path, output: str | Path) -> None:
    """Write the findings, the figures, a leaderboard, the failures and how to reproduce them."""
    whole = as_data(store)
    whole = whole.assign(whole[list(_NEEDED)].compute().data_vars)
    error = _ranking_error(whole)
    board, runs = _leaderboard(whole, error), json.loads(whole.attrs.get("runs", "[]"))
    answered = bool(has_answer(whole["status"]).any())
    workflow = json.loads(whole.attrs.get("workflow", "{}"))
    environment = jinja2.Environment(autoescape=True, trim_blocks=True)
    template = environment.from_string(files(__package__).joinpath("page.html").read_text("utf-8"))
    page = template.render(
        name=whole.attrs.get("name", "fgbench"),
        description=workflow.get("description", ""),
        findings=list(_findings(whole, board, error)),
        figures=list(_figures(whole, error)) if answered else [],
        columns=[column.removesuffix("_mean").replace("_", " ") for column in board.columns],
        rows=[[(value, short(value)) for value in row] for row in rows_of(board)],
        error=_ERRORS[error],
        failures=_failures(whole),
        workflows=list(
            dict.fromkeys(tomli_w.dumps(_without_nulls(run["workflow"])) for run in runs)
        ),
        runs=runs,
    )
    write_lines(Path(output), [page])
