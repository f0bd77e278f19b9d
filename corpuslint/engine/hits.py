"""What a rule yields: the rows at fault, each with its message."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.schema.arrays import Mask, Positions, as_text, fill, lists_of, map_distinct
from corpuslint.text.census import Occurrences
from corpuslint.text.characters import code_point, describe

_FIGURE = re.compile(r"\{(found|expected):(\d)\}")
_MOST_DECIMALS = 7
_LARGEST = 1e9  # that has room for them all


@dataclass
class Hits:
    """These are a rule's findings in one batch. Each text is one string, or a column as long as `rows`."""

    rows: Positions
    message: Any
    found: Any = None
    expected: Any = None
    severity: str | None = None  # None: the rule's own
    about: str | None = None  # the column at fault, if not the rule's own; it decides the file and line
    whole_file: bool = False  # the rows only give the place, and are not dropped
    marks: Any = None  # for each row, a list of the characters to highlight, counted from 1
    has_line: bool = True  # without one, what several batches say of a whole file is one finding
    partners: Positions | None = None  # for each row, the `row` of the one that it clashes with
    seconds: Any = None  # for each row, the time within its clip that the finding is about


def hits(
    where: Mask | Positions,
    template: str,
    severity: str | None = None,
    about: str | None = None,
    **values: Any,
) -> Hits:
    """Makes findings for these rows of a batch. `values` are scalars or columns of the whole batch.

    `found` and `expected` among them also fill those columns, formatted as the template formats them.
    `at` is the time within the clip that a finding is about, which a player then takes in.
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

    message, seconds = fill(template, **picked), picked.get("at")
    return Hits(rows, message, text_of("found"), text_of("expected"), severity, about, seconds=seconds)


def character_hits(found: Occurrences, template: str, severity: str | None = None, **values: Any) -> Hits:
    """Makes findings about each row's first occurrence. The template may use {character} and {column}."""
    if not len(found.rows):
        return Hits(found.rows, "")
    names = map_distinct(found.codes, lambda code: describe(chr(code)))
    message = fill(template, character=names, column=found.columns, **values)
    points = map_distinct(found.codes, lambda code: code_point(chr(code)))
    return Hits(found.rows, message, points, severity=severity, marks=lists_of([pa.array(found.columns)]))


class Hit(NamedTuple):
    """A hit is one finding of a rule that has to look at its rows one by one."""

    row: int
    message: str
    found: str
    expected: str | None
    marks: list[int] | None = None


def one_by_one(found: Iterable[Hit], severity: str | None = None) -> Hits:
    columns = list(zip(*found, strict=True)) or [()] * len(Hit._fields)
    rows, messages, values, expected, marks = map(list, columns)
    return Hits(np.array(rows, np.intp), messages, values, expected, severity, marks=marks)


def comparing(where: Mask, template: str, severity: str | None = None, **values: Any) -> Hits:
    """Makes findings as `hits` does, with more decimals where {found} and {expected} would look equal."""
    decimals = {name: int(count) for name, count in _FIGURE.findall(template)}
    if len(decimals) < 2 or not where.any():
        return hits(where, template, severity, **values)
    figures = {name: np.where(where, values[name], np.nan) for name in decimals}
    texts = {name: as_text(figures[name], count) for name, count in decimals.items()}
    gap = figures["found"] - figures["expected"]
    pending = (abs(gap) > 10.0**-_MOST_DECIMALS) & (abs(figures["found"]) < _LARGEST)
    for count in range(min(decimals.values()) + 1, _MOST_DECIMALS + 1):
        shown = {name: figures[name].round(decimals[name]) for name in decimals}
        pending &= np.sign(shown["found"] - shown["expected"]) != np.sign(gap)
        decimals = {name: max(fewest, count) for name, fewest in decimals.items()}
        for name in decimals if pending.any() else ():
            finer = as_text(np.where(pending, figures[name], np.nan), decimals[name])
            texts[name] = pc.coalesce(finer, texts[name])
    return hits(where, _FIGURE.sub(r"{\1}", template), severity, **values | texts)
