"""Rules that users write: one function from a pandas frame of utterances to the rows at fault."""

import importlib.metadata
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from corpuslint.engine.batch import Batch, utterance_columns
from corpuslint.engine.hits import Hits
from corpuslint.engine.rule import CUSTOM, Rule, described
from corpuslint.errors import BrokenRuleError, UsageError
from corpuslint.schema.findings import ERROR, WARNING

_ENTRY_POINT_GROUP = "corpuslint.rules"
_one_at_a_time = threading.Lock()  # batches are judged in threads, which a user's function need not expect


def rule(
    function: Callable[..., Any] | None = None, *, name: str | None = None, severity: str = WARNING
) -> Any:
    """Turn a function into a rule, for `check(rules=[...])` or the `corpuslint.rules` entry point.

    The function gets a pandas frame with the utterance columns, a batch at a time. It returns one
    value for each row: True or a message where the row is at fault, else False or None. The rule
    is named after the function, and its docstring explains it.
    """
    if severity not in (ERROR, WARNING):
        raise UsageError(f"A rule's severity must be error or warning, not {severity!r}.")
    if isinstance(function, str):
        return rule(name=function, severity=severity)
    if function is None:
        return lambda function: rule(function, name=name, severity=severity)

    def check(batch: Batch) -> Iterator[Hits]:
        frame = utterance_columns(batch).drop_columns(["kept", "rules"]).to_pandas()
        frame.index = frame["row"].to_numpy()
        with _one_at_a_time:
            verdicts = function(frame)
        yield _as_hits(verdicts, frame.index, made.summary)

    made = described(function, name, CUSTOM, severity, checks=[check])
    return made


def _as_hits(verdicts: Any, index: Any, summary: str) -> Hits:
    if np.ndim(verdicts) != 1 or len(verdicts) != len(index):
        raise ValueError(f"it must return one value for each of the {len(index)} rows")
    if hasattr(verdicts, "reindex") and set(verdicts.index) == set(index):
        verdicts = verdicts.reindex(index)
    import pandas as pd

    values = pd.Series(verdicts).dropna()
    known = np.flatnonzero(pd.notna(np.asarray(verdicts, object)))
    if pd.api.types.is_bool_dtype(values):
        return Hits(known[values.to_numpy(bool)], summary)
    if odd := [value for value in values if not isinstance(value, str | bool | np.bool_)]:
        raise TypeError(f"it must return booleans or messages, not {odd[0]!r}")
    messages = [value if isinstance(value, str) else summary for value in values if value]
    return Hits(known[values.to_numpy(object).astype(bool)], pa.array(messages, pa.string()))


def with_custom_rules(built_in: Mapping[str, Rule], extra: Iterable[Any]) -> dict[str, Rule]:
    """Returns the built-in rules, those of installed plug-ins, then the caller's."""
    entries, plugged = importlib.metadata.entry_points(group=_ENTRY_POINT_GROUP), []
    for entry in sorted(entries, key=lambda entry: entry.name):
        try:
            plugged.append(entry.load())
        except Exception as error:
            raise BrokenRuleError(
                f"The plug-in rule '{entry.name}' is broken: it fails to load ({error!r})."
            ) from error
    rules = dict(built_in)
    for each in [*plugged, *extra]:
        if not isinstance(each, Rule) and not hasattr(each, "__name__"):
            raise UsageError(f"'rules' takes functions, not {each!r}.")
        made = each if isinstance(each, Rule) else rule(each)
        if rules.setdefault(made.name, made) is not made:
            raise UsageError(f"Two rules are called '{made.name}'. Rename one.")
    return rules
