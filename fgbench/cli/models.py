"""The commands on one model."""

import json
import math
import signal
import sys
from contextlib import redirect_stdout
from pathlib import Path

import click

from fgbench.cli.common import FILE, pairs
from fgbench.errors import InputError, within

_SHOWN_MARGINALS = 20

option_values = click.option("-O", "--option", "options", multiple=True, metavar="KEY=VALUE")
seed_option = click.option("--seed", default=0, show_default=True, help="Of the random numbers.")


@click.command()
@click.argument("model", type=FILE)
@click.option("--evidence", type=FILE, help="Default: MODEL.evid, if it exists.")
@click.option("--no-evidence", is_flag=True, help="Leave out MODEL.evid.")
@click.option("-a", "--algorithm", default="exact", show_default=True, help="See `fgbench list`.")
@option_values
@seed_option
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object, with all marginals.")
@click.option("--pr", type=FILE, help="Write log10 Z to this .PR file.")
@click.option("--mar", type=FILE, help="Write the marginals to this .MAR file.")
def infer(
    model: Path,
    evidence: Path | None,
    no_evidence: bool,
    algorithm: str,
    options: tuple[str, ...],
    seed: int,
    as_json: bool,
    pr: Path | None,
    mar: Path | None,
) -> None:
    """Compute log Z and the marginals of a .uai or .fg model."""
    from fgbench import formats, inference

    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Python would wait for compiled code to return
    if evidence and no_evidence:
        raise InputError("give only one of --evidence and --no-evidence")
    read = formats.read(model, evidence or not no_evidence)
    with within(model), redirect_stdout(sys.stderr):
        result = inference.infer(
            read, algorithm, **{"seed": seed} | pairs(options, ("model", "algorithm"))
        )
    for path, answer, what in [(pr, result.log_z, "log Z"), (mar, result.marginals, "marginals")]:
        if path and answer is None:
            raise InputError(f"{algorithm} gives no {what} to write to {path}")
    if pr and result.log_z is not None:
        formats.write_pr(pr, result.log_z)
    if mar and result.marginals is not None:
        formats.write_mar(mar, result.marginals)
    if not result.converged:
        click.echo(f"Warning: {algorithm} did not converge", err=True)

    residual = result.residual if result.residual and math.isfinite(result.residual) else None
    facts = {
        "status": result.status,
        "method": result.method,
        "log_z": result.log_z,
        "iterations": result.iterations,
        "residual": 0.0 if result.residual == 0 else residual,
        "seconds": result.seconds,
    }
    marginals = result.marginals
    if as_json:
        lists = None if marginals is None else [marginal.tolist() for marginal in marginals]
        click.echo(json.dumps(facts | {"marginals": lists}, allow_nan=False))
        return
    for key, value in facts.items():
        if value is not None:
            text = f"{value:.3g}" if key in ("residual", "seconds") else value
            click.echo(f"{key:<11} {text}")
    labels = read.labels or range(read.structure.n_variables)
    for label, marginal in zip(labels[:_SHOWN_MARGINALS], marginals or (), strict=False):
        click.echo(f"{f'p(x{label})':<11} {' '.join(f'{p:.6g}' for p in marginal)}")
    if marginals and len(marginals) > _SHOWN_MARGINALS:
        click.echo(f"... and {len(marginals) - _SHOWN_MARGINALS:,} more: see --json and --mar")


@click.command()
@click.argument("family")
@click.argument("parameters", nargs=-1, metavar="[KEY=VALUE]...")
@seed_option
@click.option("-o", "--output", type=FILE, required=True, help="A .uai or .fg file, perhaps .gz.")
def generate(family: str, parameters: tuple[str, ...], seed: int, output: Path) -> None:
    """Write one model of a family."""
    from fgbench import families, formats

    formats.write(
        families.generate(family, **{"seed": seed} | pairs(parameters, ("family",))), output
    )
