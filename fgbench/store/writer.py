"""The one writer of a store. Each step leaves a store that opens, wherever a kill lands.

- The root's zarr.json holds the consolidated metadata, and is replaced in one write. Readers and
  resumed runs trust nothing else.
- To grow: resize, write the labels, and replace the root last. Labels are only ever appended.
- A cell's values are written before its status. To take a cell back, the status goes first.
"""

import json
import math
import time
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from zarr.core.buffer import default_buffer_prototype
from zarr.core.group import ConsolidatedMetadata
from zarr.core.sync import sync

from fgbench.errors import InputError, TooLarge, within
from fgbench.model import Ints
from fgbench.store import schema
from fgbench.store.chunks import ChunkWriter, write_tables
from fgbench.store.labels import Labels, array_of, dims_of
from fgbench.store.location import backend, is_remote, is_vacant, open_group
from fgbench.store.lock import locked
from fgbench.store.provenance import with_run
from fgbench.store.schema import VARIABLES
from fgbench.workflow import MAX_CELLS, Workflow

_FLUSH_SECONDS = 1.0
_FLUSH_BYTES = 2**26


@dataclass
class Records:
    """Values for some places. `places` has a row for each leading dimension of their variables."""

    places: Ints
    values: dict[str, np.ndarray]


@contextmanager
def writing(
    location: str | Path, workflow: Workflow, redo: Iterable[str] = ()
) -> Iterator["Writer"]:
    """Create the store or fit the workflow into it. A refusal changes nothing."""
    if not is_vacant(location):
        open_group(location, read_only=True)  # no lock file beside what is not ours
    with locked(location):
        try:
            yield Writer(location, workflow, redo)
        except _WriteFailed as error:
            raise InputError(
                f"cannot write {location}: {error}. What was stored is safe; run again to go on"
            ) from None


class _WriteFailed(Exception):
    pass


@contextmanager
def _storing() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise _WriteFailed(error.strerror or error) from None


class Writer:
    def __init__(self, location: str | Path, workflow: Workflow, redo: Iterable[str]):
        self.location, self.store = location, backend(location, read_only=False)
        self._waiting: list[Records] = []
        self._waiting_bytes, self._due = 0, time.monotonic() + _FLUSH_SECONDS
        self._chunks = ChunkWriter()
        self._run = uuid.uuid4().hex

        fresh = is_vacant(location)
        if fresh:
            self._root: dict[str, Any] = {schema.VERSION_KEY: schema.FORMAT_VERSION, "runs": "[]"}
            self.arrays: dict[str, zarr.Array] = {}
            old = Labels.none(workflow)
        else:
            group = open_group(location, read_only=False)
            self._root, old = group.attrs.asdict(), Labels.of(group)
            self.arrays = {name: array_of(group, name) for name in group.array_keys()}
        with within(location):
            self.labels, redone = plan_growth(old, workflow, redo, "marginals" in self.arrays)
            self._check_widths()

        with _storing():
            self._claim()
            self._declare(workflow)
            if fresh:
                self._commit()  # the first write says that the folder is ours
            self._forget(old, redone)
            self._grow(old)
        self.places = self.labels.places(workflow)

    @property
    def keeps_marginals(self) -> bool:
        return "marginals" in self.arrays

    def _check_widths(self) -> None:
        """`merge` of 0.1.0, or a copy by xarray, leaves labels of a fixed width."""
        for dim in self.labels.axes.keys() & self.arrays.keys():
            labels, dtype = self.labels.axes[dim], self.arrays[dim].dtype
            if dtype.kind == "U" and np.array(labels, dtype).tolist() != labels:
                raise InputError(
                    f"its labels of {dim} have a fixed width, which would cut a new one short. "
                    "`fgbench merge STORE -o NEW` makes a copy that can grow"
                )

    def _declare(self, workflow: Workflow) -> None:
        """Add the arrays that are missing, for now in memory and of length zero."""
        axes = self.labels.axes
        sizes = {dim: len(labels) for dim, labels in axes.items()}
        lengths = schema.chunk_lengths(sizes)
        if "status" in self.arrays:
            lengths |= dict(zip(axes, self.arrays["status"].chunks, strict=True))

        def add(name: str, dims: tuple[str, ...], chunks: list[int], **details: Any) -> None:
            if name not in self.arrays:
                draft = zarr.create_array(
                    {}, shape=[0] * len(dims), chunks=tuple(chunks), dimension_names=dims, **details
                )
                path = zarr.storage.StorePath(self.store, name)
                self.arrays[name] = zarr.Array(zarr.AsyncArray(draft.metadata, path))

        for dim, labels in axes.items():
            kind = {"dtype": type(labels[0]), "attributes": {"long_name": dim}}
            add(dim, (dim,), [schema.LABELS_A_CHUNK], **kind)
        for name, variable in VARIABLES.items():
            dims = (*list(axes)[:-2], *variable.dims)
            asked = {
                schema.MARGINAL: workflow.settings.marginals,
                schema.CURVE: workflow.settings.checkpoints,
            }
            if not asked.get(variable.dims, True):
                continue
            chunks = schema.chunks_of(variable, dims, lengths)
            details = {"fill_value": variable.fill, "attributes": variable.attributes}
            add(name, dims, chunks, dtype=variable.dtype, **details)

    def _forget(self, old: Labels, redone: set[tuple[str, str]]) -> None:
        arrays = [(self.arrays[name], VARIABLES[name]) for name in VARIABLES if name in self.arrays]
        for (array, variable), dim in product(reversed(arrays), {dim for dim, _ in redone}):
            if array.size and dim in dims_of(array):
                chosen = np.flatnonzero([(dim, label) in redone for label in old.axes[dim]])
                selection: Any = tuple(chosen if d == dim else slice(None) for d in dims_of(array))
                array.oindex[selection] = variable.fill

    def _grow(self, old: Labels) -> None:
        if old == self.labels and all(a.shape[0] for a in self.arrays.values()):
            return
        sizes = {dim: len(labels) for dim, labels in self.labels.axes.items()}
        for name, array in self.arrays.items():
            self._resize(
                name, [sizes.get(d, n) for d, n in zip(dims_of(array), array.shape, strict=True)]
            )
        for dim, labels in self.labels.axes.items():
            known = len(old.axes[dim])
            if len(labels) > known:
                self.arrays[dim][known:] = np.array(labels[known:], self.arrays[dim].dtype)
            if self.labels.definitions[dim]:
                self.arrays[dim].attrs["definitions"] = json.dumps(self.labels.definitions[dim])
        self._commit()

    def _resize(self, name: str, shape: list[int]) -> None:
        sync(self.arrays[name].async_array.resize(tuple(shape), delete_outside_chunks=False))

    def _commit(self) -> None:
        members = ConsolidatedMetadata({name: a.metadata for name, a in self.arrays.items()})
        root = replace(zarr.group().metadata, attributes=self._root, consolidated_metadata=members)
        for key, value in root.to_buffer_dict(default_buffer_prototype()).items():
            sync(self.store.set(key, value))

    def _claim(self) -> None:
        """Object storage has no locks. The newest writer signs the store, and the others stop."""
        if is_remote(self.location):
            self._root["writer"] = self._run
            if self.arrays:
                self._commit()

    def _check_claim(self) -> None:
        if is_remote(self.location) and (
            open_group(self.location, read_only=True).attrs["writer"] != self._run
        ):
            raise InputError(f"{self.location}: another run has taken over this store")

    def record_run(self, workflow: Workflow, details: dict[str, Any]) -> None:
        self._root = with_run(self._root, self._run, workflow, details)
        with _storing():
            self._check_claim()
            self._commit()

    def add(self, records: Iterable[Records]) -> None:
        for part in records:
            self._waiting.append(part)
            self._waiting_bytes += sum(values.nbytes for values in part.values.values())
        if self._waiting_bytes > _FLUSH_BYTES or time.monotonic() > self._due:
            self.flush()

    def flush(self) -> None:
        started = time.monotonic()
        waiting, self._waiting, self._waiting_bytes = self._waiting, [], 0
        with _storing():
            if waiting:
                self._check_claim()
            # By the names that they hold, with the statuses last.
            groups: dict[tuple[str, ...], list[Records]] = {}
            for part in waiting:
                for name in filter(lambda name: VARIABLES[name].extra_dims, part.values):
                    self._write_tables(name, part.places, part.values[name])
                names = tuple(
                    n for n, v in VARIABLES.items() if n in part.values and not v.extra_dims
                )
                groups.setdefault(names, []).append(part)
            for names in sorted(groups, key=lambda names: "status" in names):
                places = np.hstack([part.places for part in groups[names]])
                values = {
                    n: np.concatenate([part.values[n] for part in groups[names]]) for n in names
                }
                self._chunks.write({name: self.arrays[name] for name in names}, places, values)
        if waiting:
            self._chunks.next_round()
        # Where writing is slow, it is done less often.
        pause = min(max(_FLUSH_SECONDS, 25 * (time.monotonic() - started)), 5 * _FLUSH_SECONDS)
        self._due = time.monotonic() + pause

    def _write_tables(self, name: str, places: Ints, tables: np.ndarray) -> None:
        extra, fixed = VARIABLES[name].extra_dims, len(places)
        if any(np.greater(tables.shape[1:], self.arrays[name].shape[fixed:])):
            larger = np.maximum(tables.shape[1:], self.arrays[name].shape[fixed:]).tolist()
            for other in (key for key, v in VARIABLES.items() if v.extra_dims == extra):
                self._resize(other, [*self.arrays[other].shape[:fixed], *larger])
            self._commit()
        write_tables(self.arrays[name], places, tables)


def plan_growth(
    old: Labels, workflow: Workflow, redo: Iterable[str], has_marginals: bool
) -> tuple[Labels, set[tuple[str, str]]]:
    """The labels after the workflow is fitted in, and those whose cells must be thrown away."""
    for dim in workflow.models.axes.keys() & {
        *VARIABLES,
        *schema.MARGINAL,
        *schema.CURVE,
        "log_z_lower",
        "log_z_upper",
    }:
        raise InputError(f"{dim} is a name that stores use, so a parameter cannot have it")
    labels, redone = old.extended(workflow), old.named(workflow, redo)
    old.check_meanings(workflow, redone)
    cells = math.prod(map(len, labels.axes.values()))
    if cells > MAX_CELLS:
        raise TooLarge(f"it would grow to {cells:,} cells; the limit is {MAX_CELLS:,}")
    kept = set(old.axes["algorithm"]) & set(workflow.axes["algorithm"])
    kept -= {label for dim, label in redone if dim == "algorithm"}
    if workflow.settings.marginals and not has_marginals and kept:
        raise InputError(
            "its cells were computed without marginals. To compute them again, add --redo all"
        )
    return labels, redone
