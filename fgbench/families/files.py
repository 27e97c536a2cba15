"""Models from files."""

from typing import Annotated

from msgspec import Meta

from fgbench.families.base import Family
from fgbench.formats import read
from fgbench.options import Options


class Files(Options, frozen=True, kw_only=True):
    path: Annotated[str, Meta(description="a model file; in a workflow, a glob or a list of them")]


FILES = Family("UAI and libDAI files, with MODEL.evid", Files, lambda files, _: read(files.path))
