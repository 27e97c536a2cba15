"""What a store remembers of each run."""

import json
import platform
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

from fgbench import __version__
from fgbench.workflow import Workflow

_PACKAGES = ("numpy", "numba", "scipy", "networkx", "xarray", "zarr", "distributed")


def with_run(
    root: dict[str, Any], run: str, workflow: Workflow, details: dict[str, Any]
) -> dict[str, Any]:
    """The root's attributes with a run added or brought up to date.

    What is nested is held as JSON text, so that a Dataset can still be saved as NetCDF.
    """
    runs = json.loads(root["runs"])
    if not runs or runs[-1]["id"] != run:
        versions = {"fgbench": __version__, "python": platform.python_version()}
        versions |= {package: version(package) for package in _PACKAGES}
        started = datetime.now(UTC).isoformat(timespec="seconds")
        runs.append({"id": run, "started": started, "versions": versions})
    runs[-1] |= {"workflow": workflow.document, **details}
    texts = {"workflow": json.dumps(workflow.document), "runs": json.dumps(runs)}
    return root | {"name": workflow.name} | texts
