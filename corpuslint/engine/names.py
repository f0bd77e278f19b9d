"""Checking the names that rules use, when they are imported.

A misspelt name would otherwise show only on the corpus that reaches that line. Names are plain strings in
a rule's body, so its source is looked through. `Batch` checks the few that are computed.
"""

import ast
import inspect
from collections.abc import Collection, Iterator
from types import ModuleType

from corpuslint.engine.corpus import KEY_TYPES
from corpuslint.engine.rule import Rule
from corpuslint.errors import BrokenRuleError, did_you_mean
from corpuslint.store.schemas import BATCH, UTTERANCES

_COLUMN, _KEY, _PUBLIC, _RULE = "column", "key", "public column", "rule that runs before it"
_BY_SUBJECT = {"batch": _COLUMN, "corpus": _KEY}
_BY_CALL = {"number": _COLUMN, "has": _COLUMN, "equals": _COLUMN, "value": _COLUMN, "column": _PUBLIC}


def _named(node: ast.AST) -> Iterator[tuple[str, ast.expr]]:
    """The expressions in this node that name something, each with what it must name."""
    if isinstance(node, ast.Subscript) and isinstance(node.value, ast.Name):
        if node.value.id in _BY_SUBJECT:
            yield _BY_SUBJECT[node.value.id], node.slice
    elif isinstance(node, ast.Call):
        called = getattr(node.func, "attr", None) or getattr(node.func, "id", None)
        if called in ("failed", "threshold"):
            yield from ((_RULE, argument) for argument in node.args)
        elif called in _BY_CALL and node.args:
            yield _BY_CALL[called], node.args[0]
        yield from ((_COLUMN, keyword.value) for keyword in node.keywords if keyword.arg == "about")


def check_names(module: ModuleType, in_order: list[str]) -> None:
    """`in_order` has the names of all rules, as they run."""
    known: dict[str, Collection[str]] = {_COLUMN: BATCH.names, _KEY: KEY_TYPES, _PUBLIC: UTTERANCES.names}
    for statement in ast.parse(inspect.getsource(module)).body:
        declared = vars(module).get(getattr(statement, "name", ""))
        # What a later rule will find is not known yet, so asking for it would always give False.
        known[_RULE] = (
            in_order[: in_order.index(declared.name) + 1] if isinstance(declared, Rule) else in_order
        )
        for node in ast.walk(statement):
            for kind, name in _named(node):
                if isinstance(name, ast.Constant) and name.value not in known[kind]:
                    raise BrokenRuleError(
                        f"{module.__file__}:{name.lineno}: {name.value!r} is no {kind}."
                        + did_you_mean(str(name.value), known[kind])
                    )
