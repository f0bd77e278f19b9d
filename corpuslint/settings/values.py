"""Checks for single settings. Each returns the value in its normal form or says what it must be."""

import math
import numbers
import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from corpuslint.errors import UsageError, did_you_mean

Check = Callable[[Any], Any]


class Expected(Exception):
    """Carries the words after "must be"."""


def flag(value: Any) -> bool:
    if not isinstance(value, bool):
        raise Expected("true or false")
    return value


def text(value: Any) -> str:
    if not isinstance(value, str | os.PathLike) or not os.fspath(value) or "\0" in os.fspath(value):
        raise Expected("text that is not empty")
    return os.fspath(value)


def number(low: float, high: float = 1e9, whole: bool = False, above: bool = False) -> Check:
    def check(value: Any) -> float:
        is_number = isinstance(value, numbers.Integral if whole else numbers.Real) and not isinstance(
            value, bool
        )
        if not is_number or not math.isfinite(value) or not low <= value <= high or (above and value == low):
            upper = f" and at most {high:g}" if high < 1e9 else ""
            raise Expected(f"a {'whole ' * whole}number {'above' if above else 'of at least'} {low:g}{upper}")
        return int(value) if whole else float(value)

    return check


def one_of(*choices: str) -> Check:
    def check(value: Any) -> str:
        if not isinstance(value, str) or value not in choices:
            raise Expected("one of " + ", ".join(choices))
        return value

    return check


def list_of(item: Check) -> Check:
    def check(value: Any) -> tuple[Any, ...]:
        several = isinstance(value, Iterable) and not isinstance(value, str | Mapping)
        try:
            return tuple(item(each) for each in (value if several else [value]))
        except Expected as expected:
            raise Expected(f"a list, each item {expected}") from None

    return check


def table_of(item: Check) -> Check:
    def check(value: Any) -> dict[str, Any]:
        if not isinstance(value, Mapping):
            raise Expected("a table")
        try:
            return {text(key): item(each) for key, each in value.items()}
        except Expected as expected:
            raise Expected(f"a table, each value {expected}") from None

    return check


def checked(values: Any, checks: Mapping[str, Any], where: str, prefix: str = "") -> dict[str, Any]:
    """`values` with keys in snake case. Each of `checks` is a check, nested checks, or [nested checks]."""
    if not isinstance(values, Mapping):
        raise UsageError(f"{where}: '{prefix.rstrip('.')}' must be a table, not {values!r}.")
    result: dict[str, Any] = {}
    for written, value in values.items():
        key = written.replace("-", "_")
        if key not in checks:
            known = [name.replace("_", "-") if "-" in written else name for name in checks]
            raise UsageError(
                f"{where}: unknown key '{prefix}{written}'.{did_you_mean(written, known, prefix)}"
            )
        check, name = checks[key], prefix + written
        if isinstance(check, dict):
            result[key] = checked(value, check, where, name + ".")
        elif isinstance(check, list):
            if not isinstance(value, list | tuple):
                raise UsageError(f"{where}: '{name}' must be a list of tables, not {value!r}.")
            result[key] = [checked(each, check[0], where, f"{name}[{i}].") for i, each in enumerate(value)]
        else:
            try:
                result[key] = check(value)
            except Expected as expected:
                subject = f"{where}: '{name}'" if where else "--" + name.replace("_", "-")
                raise UsageError(f"{subject} must be {expected}, not {value!r}.") from None
    return result
