"""Options classes: the one source of each family's and algorithm's defaults, checks and help."""

from collections.abc import Mapping
from functools import cache
from typing import Any, Literal, NamedTuple, TypeVar, get_args, get_origin

import msgspec
import numpy as np

from fgbench.errors import InputError, unknown


class Options(msgspec.Struct, frozen=True, kw_only=True):
    """The base class. Fields are `Annotated[type, msgspec.Meta(description=...)]`."""


class Field(NamedTuple):
    annotation: Any
    description: str
    default: Any  # msgspec.NODEFAULT if a value is required


AnyOptions = TypeVar("AnyOptions", bound=Options)


@cache
def fields(options: type[Options]) -> dict[str, Field]:
    """The fields of a class, each with its choices spelt out in the description."""
    found = {}
    for field in msgspec.structs.fields(options):
        kind, *notes = get_args(field.type)
        description = notes[-1].description
        if get_origin(kind) is Literal:
            description += f" ({', '.join(get_args(kind))})"
        found[field.name] = Field(field.type, description, field.default)
    return found


def check(options: type[Options], key: str, value: Any) -> Any:
    """One value, checked and converted to the type of its field."""
    known = fields(options)
    if key not in known:
        raise unknown("key", key, known)
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        value = int(value)  # 1e4 is how people write a count; a float field converts it back
    try:
        return msgspec.convert(value, known[key].annotation)
    except msgspec.ValidationError as error:
        cause = str(error).replace("`", "")
        raise InputError(
            f"{key} = {value!r}: {cause[0].lower()}{cause[1:]}. It is {known[key].description}"
        ) from None


def parse(options: type[AnyOptions], values: Mapping[str, Any]) -> AnyOptions:
    checked = {key: check(options, key, value) for key, value in values.items()}
    for key, field in fields(options).items():
        if field.default is msgspec.NODEFAULT and key not in checked:
            raise InputError(f"{key} is missing. It is {field.description}")
    return options(**checked)
