"""A store's labels, and how a workflow's fit into them."""

import json
import shlex
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import zarr

from fgbench.errors import InputError, unknown
from fgbench.model import Ints
from fgbench.workflow import Workflow


def array_of(group: zarr.Group, name: str) -> zarr.Array:
    array = group[name]
    assert isinstance(array, zarr.Array)
    return array


def dims_of(array: zarr.Array) -> tuple[str, ...]:
    return tuple(map(str, array.metadata.dimension_names))  # type: ignore[union-attr,arg-type]


def read_labels(array: zarr.Array) -> list[Any]:
    return np.asarray(array[:]).tolist() if array.shape[0] else []


@dataclass
class Labels:
    #: By dimension, in the store's order.
    axes: dict[str, list[Any]]
    #: By dimension and label: what the label meant when its cells were computed.
    definitions: dict[str, dict[str, Any]]

    @classmethod
    def of(cls, group: zarr.Group) -> Self:
        arrays = {name: array_of(group, name) for name in dims_of(array_of(group, "status"))}
        return cls(
            {name: read_labels(array) for name, array in arrays.items()},
            {name: json.loads(str(a.attrs.get("definitions", "{}"))) for name, a in arrays.items()},
        )

    @classmethod
    def none(cls, workflow: Workflow) -> Self:
        dims = [*workflow.models.axes, "seed", "reduction", "algorithm"]
        return cls({dim: [] for dim in dims}, {dim: {} for dim in dims})

    def extended(self, workflow: Workflow) -> Self:
        """These labels, then the workflow's new ones; and the workflow's meanings."""
        axes, definitions = workflow.axes, workflow.definitions
        if axes.keys() != self.axes.keys():
            raise InputError(
                f"its dimensions are {', '.join(self.axes)}, but the workflow's are "
                f"{', '.join(axes)}. Keep the same keys under [model], or use another store"
            )
        merged = {}
        for name, labels in self.axes.items():
            new = axes[name]
            if labels and type(labels[0]) is float and type(new[0]) is int:
                new = list(map(float, new))
            if labels and type(labels[0]) is not type(new[0]):
                raise InputError(
                    f"{name} holds values such as {labels[0]!r}, so it cannot take {new[0]!r}"
                )
            merged[name] = list(dict.fromkeys([*labels, *new]))
        meanings = {k: old | definitions.get(k, {}) for k, old in self.definitions.items()}
        return type(self)(merged, meanings)

    def places(self, workflow: Workflow) -> dict[str, Ints]:
        """By dimension: the index of each of the workflow's labels."""
        places = {}
        for name, wanted in workflow.axes.items():
            index = {label: place for place, label in enumerate(self.axes[name])}
            places[name] = np.array([index[label] for label in wanted])
        return {name: places[name] for name in self.axes}

    def named(self, workflow: Workflow, names: Iterable[str]) -> set[tuple[str, str]]:
        """The dimensions and labels that `--redo` means. `bp` covers `bp[damping=0.5]` too."""
        ours = [(dim, label) for dim, labels in workflow.definitions.items() for label in labels]
        chosen: set[tuple[str, str]] = set()
        for name in names:
            found = [(d, label) for d, label in ours if name in (label, label.partition("[")[0])]
            if not found and name != "all":
                raise unknown("name to redo", name, ["all", *(label for _, label in ours[:50])])
            chosen.update(found or ours)
        return {(dim, label) for dim, label in chosen if label in self.definitions[dim]}

    def check_meanings(self, workflow: Workflow, redone: set[tuple[str, str]]) -> None:
        changes = [
            (label, f"{dim} {label!r}: {', '.join(found)}")
            for dim, definitions in workflow.definitions.items()
            for label, new in definitions.items()
            if label in self.definitions[dim] and (dim, label) not in redone
            if (found := list(differences(self.definitions[dim][label], new)))
        ]
        if changes:
            redo = " ".join(f"--redo {shlex.quote(label)}" for label, _ in changes[:8])
            raise InputError(
                "it holds results whose labels now mean something else:\n"
                + "".join(f"  {text}\n" for _, text in changes[:8])
                + (f"  and {len(changes) - 8} more\n" if len(changes) > 8 else "")
                + f"To throw those results away and compute them again, add {redo}. "
                "To keep them, use another name or another store"
            )


def differences(old: dict[str, Any], new: dict[str, Any]) -> Iterator[str]:
    for key in sorted(old.keys() | new.keys()):
        before, now = old.get(key), new.get(key)
        if before == now:
            continue
        if key == "options" and old["method"] == new["method"]:
            for option in sorted(old[key].keys() | new[key].keys()):
                before, now = old[key].get(option, "not set"), new[key].get(option, "not set")
                if before != now:
                    yield f"{option} was {before} and is now {now}"
        elif key in ("method", "batch", "checkpoints"):
            yield f"{key} was {json.dumps(before)} and is now {json.dumps(now)}"
        elif key != "options":
            what = {"source": "its source code", "content": "the file, or one beside it,"}
            yield f"{what.get(key, 'its program')} has changed"
