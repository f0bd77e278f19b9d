"""Checking the names that rules use.

A misspelt name would otherwise show only on the corpus that reaches its line. Names are plain strings in
a rule's body, so its source is searched for them. The few that are computed raise when they are used.
"""

import inspect
import re

from corpuslint.engine.corpus import CORPUS_KEY_TYPES
from corpuslint.engine.rule import Rule, built_in_rules, rule_modules
from corpuslint.errors import BrokenRuleError, did_you_mean
from corpuslint.outputs.schemas import BATCH, UTTERANCES

_NAME = r"""["'][\w -]*["']"""
_USE = re.compile(
    rf"""^def\ (?P<function>\w+)
    | (?P<comment>\#\ .*)
    | \.(?:runs|drops|severity)\(\s*(?P<any_rule>{_NAME})
    | \.(?:failed|reported|threshold)\((?P<rule>(?:\s*(?:{_NAME}|[*\w.]+),?)++)
    | (?:\b(?:batch|table)\[|\.(?:number|number_or|has|equals|value)\(|\babout=)\s*(?P<column>{_NAME})
    | \bcorpus\[(?P<key>{_NAME})
    | \bcolumn\((?P<public_column>{_NAME})""",
    re.MULTILINE | re.VERBOSE,
)


def check_all():
    for module in rule_modules():
        check_names(module, list(built_in_rules()))


def check_names(module, in_order):
    known = {
        "column": BATCH.names,
        "key": CORPUS_KEY_TYPES,
        "public_column": UTTERANCES.names,
        "rule": in_order,
        "any_rule": in_order,
    }
    source = inspect.getsource(module)
    for use in _USE.finditer(source):
        kind = str(use.lastgroup)
        if kind == "function":
            # What a later rule will find is not known yet, so asking for it would always give False.
            declared = vars(module).get(use[kind])
            known["rule"] = (
                in_order[: in_order.index(declared.name) + 1] if isinstance(declared, Rule) else in_order
            )
        for quoted in re.findall(_NAME, use[kind]) if kind in known else ():
            if (name := quoted[1:-1]) not in known[kind]:
                line = source.count("\n", 0, use.start()) + 1
                what = (
                    "rule that runs before it"
                    if kind == "rule"
                    else kind.removeprefix("any_").replace("_", " ")
                )
                raise BrokenRuleError(
                    f"{module.__file__}:{line}: '{name}' is no {what}.{did_you_mean(name, known[kind])}"
                )
