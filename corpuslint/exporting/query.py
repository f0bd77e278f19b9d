"""The query of --where. Python's parser reads it, and nothing in it is run: each node maps to a column."""

import ast
import functools
import operator
import re
import threading
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.engine.batch import Batch
from corpuslint.errors import UsageError, did_you_mean, first_line
from corpuslint.formats.fields import AUDIO_NAMES, TEXT_NAMES, plain_name
from corpuslint.formats.roles import parts_of
from corpuslint.formats.writers.carrying import JSON_TEXT, Values, as_texts
from corpuslint.outputs.schemas import UTTERANCES
from corpuslint.pipeline.carried import stated_columns
from corpuslint.report.files import ReportFiles
from corpuslint.schema.arrays import (
    Array,
    Mask,
    by_name,
    flat,
    integers,
    mask,
    mask_at,
    nullable,
    numbers,
    parse_numbers,
    present,
)
from corpuslint.schema.wording import listed

Value = Any  # a column, a constant, or a list of constants

_LONGEST, _DEEPEST = 1 << 20, 50
_TOKEN = re.compile(r""""(?:\\.|[^"\\])*"?|'(?:\\.|[^'\\])*'?|`[^`]*`|[<>=!]=|<>|&&|\|\||\w+|\s+|.""")
# As pandas and SQL spell them.
_SPELLINGS = {"&": "and", "&&": "and", "|": "or", "||": "or", "~": "not", "=": "==", "<>": "!="}
_SPELLINGS |= {word.lower(): word for word in ("and", "or", "not", "in", "is", "True", "False", "None")}
_SPELLINGS["null"] = "None"
_ORDERS = {
    ast.Eq: pc.equal,
    ast.Lt: pc.less,
    ast.LtE: pc.less_equal,
    ast.Gt: pc.greater,
    ast.GtE: pc.greater_equal,
}
_NEGATED = {ast.NotEq: ast.Eq, ast.NotIn: ast.In, ast.IsNot: ast.Is}
_SUMS = {ast.Add: np.add, ast.Sub: np.subtract, ast.Mult: np.multiply, ast.Div: np.divide, ast.Mod: np.mod}
_SEARCHES = {"contains": pc.match_substring_regex, "startswith": pc.starts_with, "endswith": pc.ends_with}
_WORDS = {"false": 0, "true": 1, "inf": np.inf, "infinity": np.inf, "-inf": -np.inf, "-infinity": -np.inf}
_ALIASES = dict.fromkeys(TEXT_NAMES, "transcript") | dict.fromkeys(AUDIO_NAMES, "audio")
_ALWAYS = {*UTTERANCES.names, *_ALIASES, "source", "language"}


class _Unfit(Exception):
    """This says what is wrong with a query."""


class Query:
    def __init__(self, text: str) -> None:
        self.text, self._quoted = text, dict[str, str]()
        if len(text) > _LONGEST:
            raise UsageError(f"--where may have up to {_LONGEST:,} characters.")
        try:
            self._tree = ast.parse(_TOKEN.sub(self._respelt, text).strip(), mode="eval").body
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            raise self._error(
                "it is not a condition such as \"duration < 20 and speaker != 'ann'\""
            ) from None
        called = {node.func for node in ast.walk(self._tree) if isinstance(node, ast.Call)}
        names = (node for node in ast.walk(self._tree) if isinstance(node, ast.Name) and node not in called)
        self.columns = list(dict.fromkeys(map(self._column, names)))
        self.matches(dict.fromkeys(self.columns, pa.nulls(0)), 0)

    def _respelt(self, token: re.Match[str]) -> str:
        if token[0][0] == "`" and len(token[0]) > 1:
            self._quoted[name := f"_quoted_{len(self._quoted)}"] = token[0][1:-1]
            return f" {name} "
        word = _SPELLINGS.get(token[0].lower())
        return f" {word} " if word else " " if token[0].isspace() else token[0]

    def _column(self, node: ast.Name) -> str:
        return plain_name(self._quoted.get(node.id, node.id))

    def _error(self, why: str) -> UsageError:
        return UsageError(f"--where {self.text[:200]!r} fails: {why}.")

    def matches(self, columns: Mapping[str, Value], length: int) -> Mask:
        """`columns` are by their plain names. No comparison but != holds for a value that is absent."""

        def value_of(node: ast.expr, depth: int = 0) -> Value:
            if depth > _DEEPEST:
                raise _Unfit(f"it is nested over {_DEEPEST} deep")
            if isinstance(node, ast.Name):
                column = flat(columns[self._column(node)])
                return as_texts(column) if column.type == JSON_TEXT else column
            return _evaluated(node, functools.partial(value_of, depth=depth + 1), length)

        try:
            with np.errstate(all="ignore"):
                return _truths(value_of(self._tree), length)
        except (_Unfit, pa.ArrowException, OverflowError, UnicodeError) as error:
            raise self._error(first_line(error)) from None


def _evaluated(node: ast.expr, value_of: Callable[[ast.expr], Value], length: int) -> Value:
    def truths(node: ast.expr) -> Mask:
        return _truths(value_of(node), length)

    def figures(node: ast.expr) -> Any:
        return _numbers_in(_as_column(value_of(node), length))

    match node:
        case ast.Constant(str() | int() | float() | None as constant):
            return constant
        case ast.UnaryOp(ast.USub(), ast.Constant(int() | float() as constant)):
            return -constant
        case ast.List(items) | ast.Tuple(items) | ast.Set(items):
            listed = list(map(value_of, items))
            if any(isinstance(each, pa.Array | list) for each in listed):
                raise _Unfit("a list may hold only numbers and texts in quotes")
            return listed
        case ast.BoolOp(how, operands):
            join = operator.and_ if isinstance(how, ast.And) else operator.or_
            return pa.array(functools.reduce(join, map(truths, operands)))
        case ast.UnaryOp(ast.Not(), operand):
            return pa.array(~truths(operand))
        case ast.UnaryOp(ast.USub(), operand):
            return pa.array(-figures(operand), from_pandas=True)
        case ast.BinOp(left, how, right) if type(how) in _SUMS:
            return pa.array(_SUMS[type(how)](figures(left), figures(right)), from_pandas=True)
        case ast.Compare(first, hows, others):
            values = list(map(value_of, [first, *others]))
            each = map(functools.partial(_compared, length=length), map(type, hows), values, values[1:])
            return pa.array(functools.reduce(operator.and_, each))
        case ast.Call(ast.Name(name), [subject, *arguments], []):
            return _called(name, _as_column(value_of(subject), length), list(map(value_of, arguments)))
        case ast.Call(ast.Attribute(ast.Attribute(subject, "str") | subject, name), arguments, []):
            return _called(name, _as_column(value_of(subject), length), list(map(value_of, arguments)))
    raise _Unfit(f"a query runs no code, and cannot hold {ast.unparse(node)[:80]}")


def _called(name: str, column: pa.Array, arguments: list[Value]) -> pa.Array:
    match name, arguments:
        case "len", []:
            is_list = pa.types.is_list(column.type)
            return pc.list_value_length(column) if is_list else pc.utf8_length(as_texts(column))
        case "abs", []:
            return pa.array(abs(_numbers_in(column)), from_pandas=True)
        case "lower", []:
            return pc.utf8_lower(as_texts(column))
        case "isna" | "isnull" | "notna" | "notnull", []:
            return pa.array(_absent(column) != name.startswith("not"))
        case "isin", [list() as listed]:
            return pa.array(_among(column, listed))
        case _, [str() as sought] if name in _SEARCHES:
            return _SEARCHES[name](as_texts(column), sought)
    known = ", ".join(["len", "abs", "lower", "isna", "notna", "isin", *_SEARCHES])
    raise _Unfit(f"a query runs no code, and cannot call {name[:80]} so. It knows {known}")


def _as_column(value: Value, length: int) -> pa.Array:
    if isinstance(value, list):
        raise _Unfit("a list can only follow `in`")
    return value if isinstance(value, pa.Array) else pa.repeat(value, length)


def _numbers_in(column: pa.Array) -> Any:
    """The cells of a table are all text. One that is no number counts as absent."""
    if not pa.types.is_string(column.type):
        return numbers(column)
    texts = pc.replace_substring(
        pc.utf8_trim_whitespace(pc.ascii_lower(pc.utf8_normalize(column, "NFKC"))), ",", "."
    )
    words = pa.array(_WORDS.values(), pa.float64()).take(pc.index_in(texts, pa.array(_WORDS)))
    return np.where(present(words), numbers(words), parse_numbers(texts))


def _absent(column: pa.Array) -> Mask:
    """A loss that failed is written as nan."""
    if not pa.types.is_string(column.type):
        return mask(pc.is_null(column, nan_is_null=True))
    return ~mask(pc.not_equal(pc.ascii_lower(pc.utf8_normalize(column, "NFKC")), "nan"))


def _truths(value: Value, length: int) -> Mask:
    column = _as_column(value, length)
    if pa.types.is_boolean(column.type) or pa.types.is_null(column.type):
        return mask(column)
    if pa.types.is_nested(column.type) or not np.isin(_numbers_in(column.drop_null()), (0, 1)).all():
        raise _Unfit("it needs a condition that is true or false, such as duration < 20")
    return _numbers_in(column) == 1


def _among(column: pa.Array, listed: list[Value]) -> Mask:
    texts = [each for each in listed if isinstance(each, str)]
    figures = [float(each) for each in listed if isinstance(each, int | float)]
    found = _absent(column) & (None in listed)
    if texts:
        found |= mask(pc.is_in(as_texts(column), pa.array(texts, pa.string())))
    return found | np.isin(_numbers_in(column), figures) if figures else found


def _compared(how: type[ast.cmpop], left: Value, right: Value, length: int) -> Mask:
    if how in _NEGATED:
        return ~_compared(_NEGATED[how], left, right, length)
    if how is ast.In and isinstance(right, pa.Array):
        if not isinstance(left, str):
            raise _Unfit("only a text in quotes can be looked for in a column")
        if not pa.types.is_list(right.type):
            return mask(pc.match_substring(as_texts(right), left))
        return mask_at(length, pc.list_parent_indices(right).to_numpy()[_among(right.flatten(), [left])])
    if right is not None and any(isinstance(each, pa.ListArray) for each in (left, right)):
        raise _Unfit("a column of lists cannot be compared. Write 'quiet-audio' in rules, or len(rules) == 0")
    if how in (ast.In, ast.Is) or (how is ast.Eq and (right is None or isinstance(right, list))):
        return _among(_as_column(left, length), right if isinstance(right, list) else [right])
    sides = [_as_column(each, length) for each in (left, right)]
    are_texts = all(pa.types.is_string(each.type) for each in sides)
    if are_texts and (isinstance(left, str) or isinstance(right, str)):
        return mask(_ORDERS[how](*sides))
    one, other = map(_numbers_in, sides)
    by_number = mask(_ORDERS[how](one, other))
    return (
        np.where(np.isnan(one) & np.isnan(other), mask(_ORDERS[how](*sides)), by_number)
        if are_texts
        else by_number
    )


class Where:
    """This gives a query its columns: those of the report, then `source`, then the input's own."""

    def __init__(self, query: Query, files: ReportFiles) -> None:
        self._query, self._files, self._lock = query, files, threading.Lock()

    def matches(self, batch: Batch, source: str) -> tuple[Mask, set[str]]:
        """Also returns the names of the input's own columns, if the query had to look at those."""

        @functools.cache
        def own() -> Values:
            stated = {
                plain_name(name): each for name, each in stated_columns(batch.input, batch.table).items()
            }
            return {f"original_{name}": stated[name] for name in stated.keys() & _ALWAYS} | stated

        with self._lock:
            names = [name for name in self._query.columns if name in UTTERANCES.names]
            columns = by_name(self._files.utterances_at(integers(batch["row"]), ["row", *{*names} - {"row"}]))
        columns |= {"source": pa.repeat(source, len(batch)), "language": batch["language"]}
        if "split" in columns:  # the rows of a test.csv state none
            columns["split"] = pc.coalesce(columns["split"], parts_of(batch.input, batch["split"]))
        for name in self._query.columns:
            if name not in columns:
                columns[name] = own().get(
                    name, batch[_ALIASES[name]] if name in _ALIASES else pa.nulls(len(batch))
                )
            elif columns[name].null_count and name in own():
                columns[name] = _filled(columns[name], own()[name])
        return self._query.matches(columns, len(batch)), set(own()) if own.cache_info().currsize else set()

    def notes(self, stated: Mapping[str, Collection[str]]) -> Iterator[str]:
        """Refuses a column that no input has. `stated` has the own columns of each source."""
        for name in (name for name in self._query.columns if name not in _ALWAYS):
            lacking = [source for source, names in stated.items() if name not in names]
            if len(lacking) == len(stated):
                known = sorted({*UTTERANCES.names, "source", "language"}.union(*stated.values()))
                hint = did_you_mean(name[:80], known) or " If it is a text, it needs quotes."
                raise UsageError(
                    f"--where: neither the report nor an input has a column '{name[:80]}'.{hint}"
                )
            if lacking:
                yield f"--where: the rows of {listed(lacking)} have no {name[:80]}."


def _filled(ours: Array, theirs: Array) -> Array:
    """Where the check has measured nothing, such as a `mismatch`, the input's value is meant."""
    if pa.types.is_nested(theirs.type):
        return ours
    texts = as_texts(flat(theirs))
    return pc.coalesce(
        ours, texts if ours.type == pa.string() else nullable(_numbers_in(texts), pa.float64())
    )
