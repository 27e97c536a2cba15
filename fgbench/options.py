"""Options classes: the one source of each family's and algorithm's defaults, checks and help."""

import inspect
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import Any, Literal, NamedTuple, get_args, get_origin

import msgspec
import numpy as np

from fgbench.errors import InputError, unknown


class Options(msgspec.Struct, frozen=True, kw_only=True):
    """The base class. Fields are `Annotated[type, msgspec.Meta(description=...)]`."""

    def located(self, folder: Path) -> tuple[dict[str, Any], list[Path]]:
        """The options that name files, made absolute from `folder`; and those files."""
        return {}, []


class Field(NamedTuple):
    annotation: Any
    description: str
    default: Any  # msgspec.NODEFAULT if a value is required
    #: The attribute, where the key cannot be one.
    attribute: str = ""

    @property
    def depth(self) -> int:
        """How many lists deep one value is."""
        depth, kind = 0, self.annotation
        while kind := next(iter(get_args(kind)), None):
            depth += get_origin(kind) is tuple
        return depth


class Keywords:
    """The options of a user's function, from its signature. They are parsed into a dict.

    Its first `positional` parameters are not options, and nor are those in `supplied`.
    """

    def __init__(self, function: Callable[..., Any], positional: int, supplied: tuple[str, ...]):
        parameters = list(inspect.signature(function).parameters.values())[positional:]
        named = {
            p.name: p for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)
        }
        self.open = any(p.kind is p.VAR_KEYWORD for p in parameters)
        #: Those of `supplied` that the function asks for.
        self.wanted = [name for name in supplied if name in named]
        self.supplied = supplied
        self.fields = {
            name: Field(
                Any, "a parameter", msgspec.NODEFAULT if p.default is p.empty else p.default
            )
            for name, p in named.items()
            if name not in supplied
        }


Schema = type[Options] | Keywords


@cache
def fields(schema: Schema) -> dict[str, Field]:
    """The fields of a schema, each with its choices spelt out in the description."""
    if isinstance(schema, Keywords):
        return schema.fields
    found = {}
    for field in msgspec.structs.fields(schema):
        kind, *notes = get_args(field.type)
        description = notes[-1].description
        if get_origin(kind) is Literal:
            description += f" ({', '.join(get_args(kind))})"
        found[field.encode_name] = Field(field.type, description, field.default, field.name)
    return found


def check(schema: Schema, key: str, value: Any) -> Any:
    """One value, checked and converted to the type of its field."""
    known = fields(schema)
    if isinstance(value, np.generic):
        value = value.item()
    if (
        isinstance(schema, Keywords)
        and key not in schema.supplied
        and (schema.open or key in known)
    ):
        return value
    if key not in known:
        raise unknown("key", key, known)
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        value = int(value)  # 1e4 is how people write a count; a float field converts it back
    try:
        return msgspec.convert(value, known[key].annotation)
    except msgspec.ValidationError as error:
        cause = str(error).replace("`", "")
        raise InputError(
            f"{key} = {value!r}: {cause[0].lower()}{cause[1:]}. It is {known[key].description}"
        ) from None


def parse(schema: Schema, values: Mapping[str, Any]) -> Any:
    checked = {key: check(schema, key, value) for key, value in values.items()}
    for key, field in fields(schema).items():
        if field.default is msgspec.NODEFAULT and key not in checked:
            raise InputError(f"{key} is missing. It is {field.description}")
    if isinstance(schema, Keywords):
        return checked
    return schema(**{fields(schema)[key].attribute: value for key, value in checked.items()})


def defaults(schema: Schema) -> dict[str, Any]:
    known = fields(schema).items()
    return {key: field.default for key, field in known if field.default is not msgspec.NODEFAULT}


def check_seed(seed: Any) -> int:
    if not isinstance(seed, int | np.integer) or not 0 <= seed < 2**63:
        raise InputError(f"the seed must be a whole number from 0 up, not {seed!r}")
    return int(seed)
