"""What a rule is. Listing, `--select`, the report and the reference page all derive from this."""

import functools
import importlib
import inspect
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any

from corpuslint.errors import BrokenRuleError, UsageError
from corpuslint.schema.findings import ERROR, WARNING
from corpuslint.schema.plugins import analysis_modules, import_all

BY_PROFILE = "by profile"
Check = Callable[[Any], Iterable[Any] | None]


@dataclass(frozen=True)
class Family:
    name: str
    position: int  # families run in this order, so that a rule can skip what an earlier one has reported
    about: str = "transcript"  # the column that its findings are usually about

    def __post_init__(self) -> None:
        if FAMILIES.setdefault(self.name, self) != self:
            raise BrokenRuleError(f"Two families of rules are called '{self.name}'.")


@dataclass(frozen=True, eq=False)
class Rule:
    name: str
    family: str
    severity: str
    summary: str
    explanation: str
    remedy: str
    checks: list[Check]
    needs: tuple[Callable[[Any], Any], ...] = ()
    about: str = "transcript"
    corpus_scope: bool = False  # it gets the keys of all rows at once, not a batch
    threshold: float | None = None
    # The worst rows have the highest value of this expression over the utterance columns.
    badness: Callable[[Callable[[str], Any]], Any] | None = None
    if_nearly_all: str = "They probably have one cause."  # what to say when it drops most of an input
    lifted_by_fixes: bool = False  # it has no fix, but those of other rules may make a row pass
    is_binding: bool = False  # it runs, with its own severity, whatever the options and the profile say
    compares_text: bool = False  # with other rows or a model of them, so one row cannot be judged alone
    needs_partner: bool = False  # a finding about two rows ends when the other one is dropped
    after: "Rule | None" = None  # the rule of its family that it follows, if that is in another file
    # These two are filled by the decorators of `engine.fixes`.
    fixes: list[Any] = field(default_factory=list)
    terms: list[Any] = field(default_factory=list)

    @property
    def default_severity(self) -> str:
        return ERROR if self.severity == BY_PROFILE else self.severity

    @property
    def may_read_text(self) -> bool:
        return self.compares_text or (self.about == "transcript" and not self.corpus_scope)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickles a built-in rule by its name alone."""
        if DECLARED.get(self.name) is not self:
            return Rule, tuple(vars(self).values())
        return _built_in, (self.name,)

    def also(self, check: Check) -> Check:
        """Decorates one more check of this rule, such as the part that only one format needs."""
        self.checks.append(check)
        return check


FAMILIES: dict[str, Family] = {}
CUSTOM = Family("custom", position=1000)
DECLARED: dict[str, Rule] = {}


def rule_modules() -> list[ModuleType]:
    of_decisions = importlib.import_module("corpuslint.decisions.rules")
    of_analyses = analysis_modules("audio_rules") + analysis_modules("rules")
    return [*import_all("corpuslint.rules"), of_decisions, *of_analyses]


@functools.cache
def built_in_rules() -> dict[str, Rule]:
    """Returns the rules in the order in which they run: by family, by file, then as they stand in it."""
    modules = [module.__name__ for module in rule_modules()]

    def place(rule: Rule) -> tuple[int, int, int]:
        leader = rule.after or rule
        in_file = list(DECLARED).index(leader.name)
        return FAMILIES[rule.family].position, modules.index(leader.checks[0].__module__), in_file

    return {rule.name: rule for rule in sorted(DECLARED.values(), key=place)}


def _built_in(name: str) -> Rule:
    return built_in_rules()[name]


def described(function: Check, name: str | None, family: Family, severity: str, **fields: Any) -> Rule:
    """Makes a rule from a function, whose docstring says what it finds, then why, and last what to do."""
    name = name or function.__name__.strip("_").replace("_", "-")
    if not re.fullmatch(r"[a-z][a-z0-9]*(-[a-z0-9]+)*", name) or name in FAMILIES:
        raise UsageError(
            f"'{name}' cannot name a rule: use lower-case words joined by dashes, and no family's name."
        )
    summary, *rest = (
        " ".join(paragraph.split()) for paragraph in (inspect.getdoc(function) or name).split("\n\n")
    )
    fields = {"checks": [function], "about": family.about} | fields
    return Rule(name, family.name, severity, summary, " ".join(rest[:-1]), "".join(rest[-1:]), **fields)


def rule(family: Family, severity: str, **fields: Any) -> Callable[[Check], Rule]:
    """Declares a built-in rule, named after its function. A family's rules run in the order of the file."""

    def declare(function: Check) -> Rule:
        made = described(function, None, family, severity, **fields)
        if severity not in (ERROR, WARNING, BY_PROFILE):
            raise BrokenRuleError(
                f"The rule '{made.name}' has the severity {severity!r}, which does not exist."
            )
        for need in made.needs:
            if not callable(need):
                raise BrokenRuleError(f"The rule '{made.name}' needs {need!r}, which is not in `needs`.")
        if DECLARED.setdefault(made.name, made) is not made:
            raise BrokenRuleError(f"Two rules are called '{made.name}'.")
        return made

    return declare
