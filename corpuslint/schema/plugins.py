"""Finding what a package's modules declare, so that adding one edits no list."""

import importlib
import pkgutil
from types import ModuleType
from typing import TypeVar

T = TypeVar("T")


def import_all(package: str) -> list[ModuleType]:
    """The package's modules, and those of its subpackages, in order of name."""
    found = pkgutil.walk_packages(importlib.import_module(package).__path__, f"{package}.")
    return [importlib.import_module(module.name) for module in found]


def declared_in(package: str, base: type[T]) -> list[type[T]]:
    """The subclasses of `base` that the package's modules define."""
    return [
        value
        for module in import_all(package)
        for value in vars(module).values()
        if isinstance(value, type) and issubclass(value, base) and value.__module__ == module.__name__
    ]
