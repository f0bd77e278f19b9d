"""Finding what the modules declare, so that adding a probe, a format or an analysis edits no list."""

import functools
import importlib
import importlib.util
import pkgutil
from types import ModuleType
from typing import Any, NamedTuple, TypeVar

T = TypeVar("T")
ANALYSES = "corpuslint.analyses"


class Analysis(NamedTuple):
    """An analysis is a measurement that needs a model, options or the whole corpus.

    The `__init__.py` of its folder declares it as `ANALYSIS`, and imports only from `schema`. The folder's
    `step.py` does the work, and it may also have a `probe.py` and a `rules.py`. The rules of an
    `audio_rules.py` run before those.
    """

    stored: Any  # a NamedTuple that declares the columns which its step leaves in the evidence
    derived: Any = None  # the same for the columns which follow from those while judging
    by_row: bool = True  # otherwise it stores one table for the whole corpus
    position: int = 100  # analyses run in this order, and each may use what the earlier ones stored
    version: int = 1  # its caches are rebuilt when this or its code changes
    code: tuple[str, ...] = ()  # the files outside its folder that its caches depend on
    file_name: str | None = None  # in the evidence, if that is not the name of its folder


@functools.cache
def all_analyses() -> dict[str, Analysis]:
    """Gives them by the names of their folders, in the order in which they run."""
    names = [each.name for each in pkgutil.iter_modules(importlib.import_module(ANALYSES).__path__)]
    found = {name: importlib.import_module(f"{ANALYSES}.{name}").ANALYSIS for name in names}
    return dict(sorted(found.items(), key=lambda item: item[1].position))


def analysis_modules(name: str) -> list[ModuleType]:
    """Imports the module of this name from each analysis that has one."""
    names = (f"{ANALYSES}.{analysis}.{name}" for analysis in all_analyses())
    return [importlib.import_module(each) for each in names if importlib.util.find_spec(each)]


def analysis_of(module: str) -> str | None:
    """Gives the name of the analysis that this module belongs to."""
    return module.split(".")[2] if module.startswith(f"{ANALYSES}.") else None


def import_all(package: str) -> list[ModuleType]:
    """Imports the package's modules, and those of its subpackages, in order of name."""
    found = pkgutil.walk_packages(importlib.import_module(package).__path__, f"{package}.")
    return [importlib.import_module(module.name) for module in found]


def declared_in(modules: list[ModuleType], base: type[T]) -> list[type[T]]:
    """Gives the subclasses of `base` that these modules define."""
    return [
        value
        for module in modules
        for value in vars(module).values()
        if isinstance(value, type) and issubclass(value, base) and value.__module__ == module.__name__
    ]
