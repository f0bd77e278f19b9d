"""Checking settings against their declared types. msgspec does the checking; the wording is ours."""

import numbers
import os
from collections.abc import Callable, Iterable, Mapping
from typing import Annotated, Any, NamedTuple, get_args, get_origin, get_type_hints

import msgspec.inspect
from msgspec import Meta

from corpuslint.errors import UsageError, did_you_mean

_LARGEST = 10**9
Text = Annotated[str, Meta(pattern=r"\A[^\0]+\Z", description="text that is not empty")]
Positive = Annotated[float, Meta(gt=0, le=_LARGEST)]
NonNegative = Annotated[float, Meta(ge=0, le=_LARGEST)]
Count = Annotated[int, Meta(ge=0, le=_LARGEST)]
PositiveCount = Annotated[int, Meta(ge=1, le=_LARGEST)]
SampleRate = Annotated[int, Meta(ge=1000, le=768_000)]


class Section(msgspec.Struct, frozen=True):
    """A section is a group of settings. Its annotations are the one declaration of their names and types."""


class Expected(Exception):
    """This carries the words after "must be"."""


class ReadBy(NamedTuple):
    """In an annotation, this names the function that takes the place of the plain check of the type."""

    function: Callable[[Any], Any]


def declared_types(section: type[Section]) -> dict[str, Any]:
    return get_type_hints(section, include_extras=True)


def converted(value: Any, kind: Any) -> Any:
    """Converts a value to this type, or raises Expected."""
    for note in getattr(kind, "__metadata__", ()):
        if isinstance(note, ReadBy):
            return note.function(value)
    plain = _plain(value)
    wants_list = get_origin(get_args(kind)[0] if get_origin(kind) is Annotated else kind) is tuple
    try:
        return msgspec.convert([plain] if wants_list and not isinstance(plain, list) else plain, kind)
    except (msgspec.ValidationError, OverflowError, UnicodeError):
        raise Expected(_in_words(msgspec.inspect.type_info(kind))) from None


def _plain(value: Any, depth: int = 1) -> Any:
    """Converts paths, NumPy's numbers and generators, which callers pass and msgspec does not know."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, numbers.Real) and not isinstance(value, bool):
        return int(value) if isinstance(value, numbers.Integral) else float(value)
    if isinstance(value, str):
        return value[:]
    if isinstance(value, Mapping) and depth:
        return {_plain(key, 0): _plain(each, 0) for key, each in value.items()}
    return [_plain(each, 0) for each in value] if isinstance(value, Iterable) and depth else value


def _in_words(kind: Any) -> str:
    types = msgspec.inspect
    if isinstance(kind, types.Metadata):
        return (kind.extra_json_schema or {}).get("description") or _in_words(kind.type)
    if isinstance(kind, types.UnionType):
        return " or ".join(_in_words(each) for each in kind.types if not isinstance(each, types.NoneType))
    if isinstance(kind, types.IntType | types.FloatType):
        lower = f"of at least {kind.ge:g}" if kind.gt is None else f"above {kind.gt:g}"
        upper = f" and at most {kind.le:g}" if kind.le != _LARGEST else ""
        noun = "whole number" if isinstance(kind, types.IntType) else "number"
        return f"a {noun} {lower}{upper}"
    if isinstance(kind, types.LiteralType):
        return "one of " + ", ".join(map(str, kind.values))
    if isinstance(kind, types.VarTupleType):
        return f"a list, each item {_in_words(kind.item_type)}"
    if isinstance(kind, types.DictType):
        is_free = isinstance(kind.value_type, types.AnyType)
        return "a table" + ("" if is_free else f", each value {_in_words(kind.value_type)}")
    return "true or false" if isinstance(kind, types.BoolType) else "text"


def _is_section(kind: Any) -> bool:
    return get_origin(kind) is None and isinstance(kind, type) and issubclass(kind, Section)


def checked(values: Any, types: Mapping[str, Any], where: str, prefix: str = "") -> dict[str, Any]:
    """Checks settings and returns them with keys in snake case. Without `where`, errors name flags."""
    if not isinstance(values, Mapping):
        raise UsageError(f"{where}: '{prefix.rstrip('.')}' must be a table, not {values!r}.")
    result: dict[str, Any] = {}
    for written, value in values.items():
        key, name = written.replace("-", "_"), prefix + written
        if key not in types:
            known = [each.replace("_", "-") if "-" in written else each for each in types]
            raise UsageError(f"{where}: unknown key '{name}'.{did_you_mean(written, known, prefix)}")
        kind = types[key]
        if _is_section(kind):
            result[key] = checked(value, declared_types(kind), where, name + ".")
        elif get_origin(kind) is tuple and _is_section(item := get_args(kind)[0]):
            if not isinstance(value, list | tuple):
                raise UsageError(f"{where}: '{name}' must be a list of tables, not {value!r}.")
            result[key] = [
                checked(each, declared_types(item), where, f"{name}[{index}].")
                for index, each in enumerate(value)
            ]
        else:
            try:
                result[key] = converted(value, kind)
            except Expected as expected:
                subject = f"{where}: '{name}'" if where else "--" + name.replace("_", "-")
                typed = value[0] if isinstance(value, tuple) and len(value) == 1 else value  # a flag's
                raise UsageError(f"{subject} must be {expected}, not {typed!r}.") from None
    return result
