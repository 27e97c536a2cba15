"""The one command: measure each group, print one table, and rank the gaps."""

import os
from importlib import import_module
from pathlib import Path

import click

from benchmarks.peers import Peers
from benchmarks.rows import HEADER

GROUPS = (
    "algorithms",
    "awkward",
    "vectorised",
    "exact",
    "large",
    "models",
    "commands",
    "sweeps",
    "scale",
    "queries",
)
PATH = click.Path(exists=True, path_type=Path)


@click.command()
@click.argument("groups", nargs=-1, type=click.Choice(GROUPS))
@click.option("--libdai", type=PATH, help="Its folder, with tests/testdai and utils/uai2fg built.")
@click.option("--merlin", type=PATH, help="Its program.")
@click.option("--pgmax", type=PATH, help="The Python of an environment that has it.")
@click.option("--uai", type=PATH, help="A folder of the UAI competition's models.")
def main(groups: tuple[str, ...], **paths: Path | None) -> None:
    """Time these groups, or all. Each measurement goes to stderr, and the table to stdout."""
    peers, rows = Peers(**{key: path and path.absolute() for key, path in paths.items()}), []
    modules = [import_module(f"benchmarks.{group}") for group in groups or GROUPS]
    for missing in {name for module in modules for name in module.NEEDS if not paths[name]}:
        raise click.UsageError(f"these groups need --{missing}")
    for module in modules:
        for row in module.rows(peers):
            click.echo(row.line, err=True)
            rows.append(row)

    click.echo("\n".join([HEADER, *(row.line for row in rows if not row.detail)]))
    click.echo(f"\nThe widest gaps, and then the narrowest margins:\n\n{HEADER}")
    for row in sorted(rows, key=lambda row: row.margin)[: 10 + sum(r.margin < 1 for r in rows)]:
        click.echo(row.line)


if __name__ == "__main__":
    os.environ |= dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
    main()
