"""The flags of `check`, which other commands borrow. An unset flag is None, so the config file applies."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any, Literal, get_args, get_origin

import click
import msgspec.inspect as types

from corpuslint.errors import CorpuslintError, UsageError
from corpuslint.settings.config import config_file
from corpuslint.settings.options import TYPES, Flag, Options

Decorator = Callable[[Any], Any]
_DEFAULTS = Options().flat()


def _click_settings(kind: types.Type) -> dict[str, Any]:
    if isinstance(kind, types.Metadata):
        return _click_settings(kind.type)
    if isinstance(kind, types.UnionType):
        return _click_settings(kind.types[0])
    if isinstance(kind, types.BoolType):
        return {"is_flag": True, "default": None}
    if isinstance(kind, types.VarTupleType | types.DictType):
        return {"multiple": True}
    return {"type": {types.IntType: int, types.FloatType: float}.get(type(kind), str)}


def _option(name: str, flag: Flag) -> Decorator:
    kind, default = TYPES[name], _DEFAULTS[name]
    if get_origin(kind.__origin__) is Literal:
        settings: dict[str, Any] = {"type": click.Choice(get_args(kind.__origin__))}
    else:
        settings = _click_settings(types.type_info(kind))
    shown = f"  [default: {str(default).removesuffix('.0')}]" if default else ""
    names = filter(None, [flag.short, "--" + name.replace("_", "-")])
    return click.option(*names, metavar=flag.metavar, help=flag.help + shown, **settings)


def with_options(*names: str) -> Decorator:
    """Adds the flags of these options, or of all."""

    def decorate(function: Any) -> Any:
        for name in reversed(names or TYPES):
            for flag in TYPES[name].__metadata__:
                if isinstance(flag, Flag):
                    function = _option(name, flag)(function)
        return function

    return decorate


def given(flags: dict[str, Any]) -> dict[str, Any]:
    """The flags that were typed, as options of the Python API."""
    options = {name: value for name, value in flags.items() if value is not None and value != ()}
    if "threshold" in options:
        try:
            options["threshold"] = {
                rule: float(value) for rule, value in (pair.split("=") for pair in options["threshold"])
            }
        except ValueError:
            raise UsageError("--threshold takes RULE=NUMBER, such as quiet-audio=0.02.") from None
    return options


@contextlib.contextmanager
def naming_the_config() -> Iterator[None]:
    """An error may come from a setting that the user never typed."""
    config = config_file()
    try:
        yield
    except CorpuslintError as error:
        if config and config not in str(error):
            raise type(error)(f"{error} Settings were read from {config}.") from error
        raise
