"""The rules, by family, each with its fix. They open no files, and nothing lists them."""

from collections.abc import Iterable
from typing import Any

from corpuslint.engine.custom import with_custom_rules
from corpuslint.engine.names import check_names
from corpuslint.engine.rule import DECLARED, FAMILIES, Rule
from corpuslint.errors import UsageError, did_you_mean
from corpuslint.schema.plugins import import_all

_modules = import_all(__name__)
# In the order in which they run.
BUILT_IN = dict(sorted(DECLARED.items(), key=lambda item: FAMILIES[item[1].family].position))
for _module in _modules:
    check_names(_module, list(BUILT_IN))


def all_rules(extra: Iterable[Any] = ()) -> dict[str, Rule]:
    return with_custom_rules(BUILT_IN, extra)


def require_known(name: str, others: Iterable[str]) -> None:
    """`others` are the rules of a report, which may be custom ones."""
    known = [*BUILT_IN, *others]
    if name not in known:
        raise UsageError(f"There is no rule called '{name}'.{did_you_mean(name, known)}")
