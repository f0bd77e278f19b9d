"""The three kinds of fix, in the order in which they are applied: `values`, `audio` and `text`.

A fix is declared beside its rule, with one of their decorators. Switching the rule off switches it off.
"""

from typing import TypeVar

from corpuslint.engine.policy import Policy
from corpuslint.engine.rule import Rule

Fix = TypeVar("Fix")


def fixes_of(policy: Policy, kind: type[Fix]) -> list[tuple[str, Fix]]:
    """Returns each fix of this kind with its rule's name, in the order of the rules."""
    return [(name, fix) for name, rule in policy.rules.items() for fix in rule.fixes if isinstance(fix, kind)]


def attach(rule: Rule, fix: object) -> None:
    if not isinstance(rule, Rule) or rule.corpus_scope:
        raise TypeError(f"A fix belongs to a row rule, given as its function, not to {rule!r}.")
    rule.fixes.append(fix)
