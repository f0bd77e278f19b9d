"""The rules, by family, each with its fix. They open no files, and nothing lists them."""

from collections.abc import Iterable
from typing import Any

from corpuslint.engine.custom import with_custom_rules
from corpuslint.engine.rule import Rule, built_in_rules
from corpuslint.errors import UsageError, did_you_mean


def all_rules(extra: Iterable[Any] = ()) -> dict[str, Rule]:
    return with_custom_rules(built_in_rules(), extra)


def require_known(name: str, others: Iterable[str]) -> None:
    """Refuses an unknown rule. `others` are the rules of a report, which may be custom ones."""
    known = [*built_in_rules(), *others]
    if name not in known:
        raise UsageError(f"There is no rule called '{name}'.{did_you_mean(name, known)}")
