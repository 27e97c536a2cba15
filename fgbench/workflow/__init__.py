"""Workflows: which models, reductions and algorithms to cross."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta, structs

from fgbench import options
from fgbench.errors import InputError, TooLarge, unknown, within
from fgbench.inference.registry import ALGORITHMS, find_algorithm
from fgbench.reductions import REDUCTIONS, find_reduction
from fgbench.workflow.documents import apply_settings, locate, read_toml
from fgbench.workflow.entries import Entry, entries_of
from fgbench.workflow.figures import Figure
from fgbench.workflow.models import Models, models_of
from fgbench.workflow.values import as_record

MAX_CELLS = 10**9

Seconds = Annotated[float, Meta(gt=0, le=1e9)] | None
Gigabytes = Annotated[float, Meta(gt=0, le=1e6)]


class Settings(options.Options, frozen=True, kw_only=True):
    description: Annotated[str, Meta(description="one line on what the workflow is for")] = ""
    seeds: Annotated[int, Meta(ge=1, le=10**7, description="the number of seeds, from 0 on")] = 1
    timeout: Annotated[Seconds, Meta(description="the most seconds for a cell")] = None
    memory_gb: Annotated[Gigabytes | None, Meta(description="the most GB for a cell")] = None
    batch: Annotated[bool, Meta(description="false to run and time one model at a time")] = True
    marginals: Annotated[bool, Meta(description="true to store the marginals")] = False
    checkpoints: Annotated[
        tuple[Annotated[int, Meta(ge=1, le=2**50)], ...],
        Meta(max_length=1000, description="numbers of iterations at which to store the error too"),
    ] = ()


class Truth(options.Options, frozen=True, kw_only=True):
    timeout: Annotated[Seconds, Meta(description="the most seconds for a model's truth")] = None
    memory_gb: Annotated[Gigabytes, Meta(description="the most GB for its tables")] = 4.0
    max_products: Annotated[float, Meta(ge=1, le=1e20, description="the most work")] = 5e10

    @property
    def options(self) -> dict[str, float]:
        """Those of `exact`."""
        return {"memory_gb": self.memory_gb, "max_products": self.max_products}


_TABLES = ("model", "algorithms", "reductions", "truth", "figures")


@dataclass(frozen=True)
class Workflow:
    name: str
    #: What the user wrote, with any settings from the command line.
    document: dict[str, Any]
    settings: Settings
    truth: Truth
    models: Models
    reductions: list[Entry]
    algorithms: list[Entry]

    @property
    def axes(self) -> dict[str, list[Any]]:
        """The labels of every dimension."""
        return self.models.axes | {
            "seed": list(range(self.settings.seeds)),
            "reduction": [entry.label for entry in self.reductions],
            "algorithm": [entry.label for entry in self.algorithms],
        }

    @property
    def definitions(self) -> dict[str, dict[str, Any]]:
        return self.models.definitions | {
            "reduction": {entry.label: entry.definition for entry in self.reductions},
            "algorithm": {entry.label: entry.definition for entry in self.algorithms},
        }


def load(given: str | Path | Mapping[str, Any], settings: Mapping[str, Any] = {}) -> Workflow:
    """From a file, the name of a shipped workflow, or a dict with the keys of a file."""
    if isinstance(given, Mapping):
        return _build("fgbench", apply_settings(dict(given), dict(settings)), Path.cwd())
    path = locate(given)
    # A shipped workflow has no files of its own, and a path that is set is typed from here.
    folder = path.absolute().parent if Path(given).is_file() else Path.cwd()
    with within(given):
        document = apply_settings(read_toml(path), dict(settings))
        typed = "model.path" in settings or "model" in settings
        return _build(path.stem, document, folder, Path.cwd() if typed else None)


def _build(
    name: str, document: dict[str, Any], folder: Path, model_folder: Path | None = None
) -> Workflow:
    known = [*options.fields(Settings), *_TABLES]
    for key in document.keys() - known:
        raise unknown("key", key, known)
    model = document.get("model", {})
    for key in [*known, "seed", "reduction", "algorithm"]:
        if isinstance(model, dict) and key in model:
            raise InputError(
                f"[model]: {key} cannot be a parameter of the model. In TOML, the keys "
                f"{', '.join(known[1:6])}, algorithms and reductions must come before [model]"
            )
    if "algorithms" not in document:
        raise InputError('algorithms is missing. It is a list such as ["bp", "mean-field"]')

    settings = options.parse(Settings, {k: v for k, v in document.items() if k not in _TABLES})
    with within("[truth]"):
        if not isinstance(document.get("truth", {}), dict):
            raise InputError("it must be a table")
        truth = options.parse(Truth, document.get("truth", {}))
    with within("[model]"):
        models = models_of(model, model_folder or folder)
    listed = document.get("reductions", ["none"])
    reductions = entries_of(listed, "reduction", REDUCTIONS, find_reduction, folder)
    settings = structs.replace(settings, checkpoints=tuple(sorted(set(settings.checkpoints))))
    curves = {"checkpoints": list(settings.checkpoints)} if settings.checkpoints else {}
    algorithms = [
        replace(
            entry,
            definition=entry.definition | {"batch": settings.batch and entry.batched} | curves,
        )
        for entry in entries_of(
            document["algorithms"], "algorithm", ALGORITHMS, find_algorithm, folder
        )
    ]

    figures = document.get("figures", [])
    for number, table in enumerate(figures if isinstance(figures, list) else [None], 1):
        with within(f"figure {number}"):
            if not isinstance(table, dict):
                raise InputError("each figure must be a table under [[figures]]")
            figure, dims = (
                options.parse(Figure, table),
                [*models.axes, "seed", "reduction", "algorithm"],
            )
            for dim in {figure.x, figure.row, figure.col, *(figure.where or ())} - {
                None,
                "seconds",
                *dims,
            }:
                raise unknown("dimension", dim, dims)

    sizes = [*map(len, models.axes.values()), settings.seeds, len(reductions), len(algorithms)]
    if math.prod(sizes) > MAX_CELLS:
        raise TooLarge(f"{math.prod(sizes):,} cells are more than the limit of {MAX_CELLS:,}")
    return Workflow(name, as_record(document), settings, truth, models, reductions, algorithms)
