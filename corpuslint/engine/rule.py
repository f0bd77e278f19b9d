"""What a rule is. Listing, `--select`, the report and the reference page all derive from this."""

import inspect
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from corpuslint.errors import UsageError, did_you_mean
from corpuslint.model.arrays import Mask, Positions, fill
from corpuslint.model.schema import ERROR

if TYPE_CHECKING:
    from corpuslint.engine.needs import Need

FAMILIES = ("manifest", "kaldi", "audio", "signal", "fit", "text", "encoding", "corpus", "custom")
BY_PROFILE = "by profile"


@dataclass
class Hits:
    """A rule's findings in one batch. Each text is one string, or a column as long as `rows`."""

    rows: Positions
    message: Any
    found: Any = None
    expected: Any = None
    severity: str | None = None  # None: the rule's own
    table: str | None = None  # the Kaldi table at fault, if not `text`
    whole_file: bool = False  # the rows only give the place, and are not dropped


def hits(
    where: Mask | Positions,
    template: str,
    severity: str | None = None,
    table: str | None = None,
    **values: Any,
) -> Hits:
    """Findings for these rows of a batch. `values` are scalars or columns of the whole batch.

    `found` and `expected` among them also fill those columns, formatted as the template formats them.
    """
    rows = np.flatnonzero(where) if where.dtype == bool else where.astype(np.intp)
    if not len(rows):
        return Hits(rows, "")
    is_column = np.ndarray | pa.Array | pa.ChunkedArray
    picked = {
        name: value.take(rows) if isinstance(value, is_column) else value for name, value in values.items()
    }

    def text_of(name: str) -> Any:
        field = re.search(rf"\{{{name}(:\d)?\}}", template)
        return fill(field[0] if field else f"{{{name}}}", **picked) if name in picked else None

    return Hits(rows, fill(template, **picked), text_of("found"), text_of("expected"), severity, table)


@dataclass(frozen=True)
class Rule:
    name: str
    family: str
    severity: str
    summary: str
    explanation: str
    remedy: str
    check: Callable[[Any], Iterable[Any] | None]
    needs: tuple["Need", ...] = ()
    corpus_scope: bool = False
    threshold: float | None = None
    # The worst rows have the highest value of this expression over the utterance columns.
    badness: Callable[[Callable[[str], Any]], Any] | None = None

    @property
    def default_severity(self) -> str:
        return ERROR if self.severity == BY_PROFILE else self.severity


RULES: dict[str, Rule] = {}


def require_known(name: str, others: Iterable[str]) -> None:
    """`others` are the rules of a report, which may be custom ones."""
    known = [*RULES, *others]
    if name not in known:
        raise UsageError(f"There is no rule called '{name}'.{did_you_mean(name, known)}")


def described(
    function: Callable[..., Any], name: str | None, family: str, severity: str, **fields: Any
) -> Rule:
    """The docstring's first paragraph says what the rule finds, the last what to do, and the rest why."""
    name = name or function.__name__.strip("_").replace("_", "-")
    if not re.fullmatch(r"[a-z][a-z0-9]*(-[a-z0-9]+)*", name) or name in FAMILIES:
        raise UsageError(
            f"'{name}' cannot name a rule: use lower-case words joined by dashes, and no family's name."
        )
    summary, *rest = (
        " ".join(paragraph.split()) for paragraph in (inspect.getdoc(function) or name).split("\n\n")
    )
    fields.setdefault("check", function)
    return Rule(name, family, severity, summary, " ".join(rest[:-1]), "".join(rest[-1:]), **fields)


def rule(family: str, severity: str, **fields: Any) -> Callable[[Callable[..., Any]], Rule]:
    """Declare a built-in rule, named after its function. Rules run in the order of their declaration."""

    def register(function: Callable[..., Any]) -> Rule:
        made = described(function, None, family, severity, **fields)
        assert made.name not in RULES, f"two rules are called {made.name}"
        RULES[made.name] = made
        return made

    return register
