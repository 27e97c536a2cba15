"""Model, evidence and result files."""

import logging
from collections.abc import Mapping
from pathlib import Path
from types import ModuleType

from fgbench.errors import InputError, within
from fgbench.formats import bridges, libdai, uai
from fgbench.formats.text import ending, write_lines
from fgbench.formats.uai import read_evidence, read_mar, read_pr, write_mar, write_pr
from fgbench.model import Model

__all__ = [
    "FORMATS",
    "beside",
    "read",
    "read_evidence",
    "read_mar",
    "read_pr",
    "write",
    "write_mar",
    "write_pr",
]

FORMATS = {".uai": uai, ".fg": libdai, ".bif": bridges}
log = logging.getLogger("fgbench")


def _format(path: Path) -> ModuleType:
    if ending(path) not in FORMATS:
        raise InputError(f"a model's name must end in {', '.join(FORMATS)}, and then perhaps .gz")
    return FORMATS[ending(path)]


def beside(model: Path, suffix: str) -> Path | None:
    """The file MODEL.suffix, in either case and with or without .gz, if there is one."""
    stems = [model, model.with_suffix("")] if model.suffix.lower() == ".gz" else [model]
    names = [
        Path(f"{stem}{cased}{zipped}")
        for stem in stems
        for cased in (suffix.lower(), suffix.upper())
        for zipped in ("", ".gz")
    ]
    return next((name for name in names if name.is_file()), None)


def read(path: str | Path, evidence: str | Path | Mapping[int, int] | bool = True) -> Model:
    """Read a UAI, libDAI or BIF model.

    `evidence` is a file, a mapping of variables to states, False for none, or True for the file
    MODEL.evid if it exists. A file names the variables as the model's file does.
    """
    path = Path(path)
    with within(path):
        model = _format(path).read_model(path)
    if evidence is True:
        evidence = beside(path, ".evid") or False
        if evidence:
            log.info("Using the evidence in %s", evidence)
        elif path.with_suffix(".evid").is_file():
            log.info("Not using %s: only %s.evid is read unasked", path.with_suffix(".evid"), path)
    if isinstance(evidence, bool):
        return model
    if isinstance(evidence, Mapping):
        return model.given(evidence)

    observed = read_evidence(evidence)
    with within(evidence):
        if ending(path) == ".fg" and model.labels:
            places = {label: place for place, label in enumerate(model.labels)}
            for label in observed.keys() - places.keys():
                raise InputError(f"the evidence names variable {label}, which {path} does not have")
            observed = {places[label]: state for label, state in observed.items()}
        return model.given(observed)


def write(model: Model, path: str | Path) -> None:
    """Write a model in the format that the name ends in, and any evidence to MODEL.evid."""
    path = Path(path)
    with within(path):
        file_format = _format(path)
        if file_format is bridges:
            raise InputError("BIF can be read but not written; use .uai or .fg")
        evidence_file = beside(path, ".evid")
        if evidence_file and not model.evidence and read_evidence(evidence_file):
            raise InputError(
                f"the evidence in {evidence_file} would be read with this model, which has none. "
                "Remove it or choose another name"
            )
    write_lines(path, file_format.model_lines(model))
    if model.evidence:
        labels = libdai.numeric_labels(model) if file_format is libdai else None
        observed = {labels[i] if labels else i: state for i, state in model.evidence.items()}
        uai.write_evidence(evidence_file or f"{path}.evid", observed)
