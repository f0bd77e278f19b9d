"""Telling JSON Lines from other text, and parsing one line within limits."""

import contextlib
import itertools
import json
import math
import re
from collections.abc import Callable, Iterator
from typing import Any

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.errors import UsageError
from corpuslint.formats.fields import missing_column
from corpuslint.formats.textfile import TextFile
from corpuslint.schema.arrays import count_in_rows, utf8_bytes
from corpuslint.settings.options import Reading

MAX_NESTING = 64
LARGEST_NUMBER = 1e12
_KEYS_SEARCHED = 10_000
_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"?')
_OBJECT = re.compile(r"""\{\s*["']""")  # a table's row may start with {noise}
_LONE_SURROGATE = re.compile("[\ud800-\udfff]")
Record = dict[str, Any]
_decode_record = msgspec.json.Decoder(dict).decode


class Malformed(Exception):
    def __init__(self, message: str, rule: str = "malformed-row") -> None:
        self.message, self.rule = message, rule


def is_json(file: TextFile) -> bool:
    lines = [line.strip() for line in file.head(50) if line.strip()]
    return bool(lines) and (
        bool(re.match(r'\{|\[\s*([\[{"\]]|$)', lines[0]))
        or 2 * sum(bool(_OBJECT.match(line)) for line in lines) >= len(lines)
    )


def first_key(record: Record, names: tuple[str, ...]) -> str | None:
    for name in names:
        if name in record:
            return name
    return None


def parse_json(text: str) -> Any:
    """Returns what `json.loads` would, several times sooner."""
    try:
        return msgspec.json.decode(text)
    except (msgspec.DecodeError, ValueError):  # `json` also takes NaN, and words its errors better
        return json.loads(text)


def syntax_error(error: json.JSONDecodeError) -> str:
    return f"{error.msg.lower().removesuffix(' at')} at column {error.colno}"


def parse_record(line: str, place: str) -> Record:
    if line.count("[") + line.count("{") > MAX_NESTING:
        steps = (1 if mark in "[{" else -1 for mark in re.findall(r"[\[\]{}]", _STRING.sub("", line)))
        if max(itertools.accumulate(steps), default=0) > MAX_NESTING:
            raise UsageError(f"{place}: this JSON is nested over {MAX_NESTING} deep, the limit for a record.")
    try:
        record = parse_json(line)
    except json.JSONDecodeError as error:
        message = f"It is not valid JSON: {syntax_error(error)}."
        if error.msg == "Extra data":
            message = f"More follows the object, at column {error.colno}. Put each on its own line."
        raise Malformed(message) from None
    except ValueError:
        raise Malformed("It holds a number too long to read.") from None
    if not isinstance(record, dict):
        raise Malformed("It is not a JSON object.")
    if ("\\ud" in line or "\\uD" in line) and _LONE_SURROGATE.search(json.dumps(record, ensure_ascii=False)):
        raise Malformed("It escapes half of a surrogate pair, which is no character.", "invalid-encoding")
    return record


def parse_records(lines: pa.Array, place: Callable[[int], str]) -> tuple[list[Record], dict[int, Malformed]]:
    """Parses a column of lines. One that is no record gives an empty one, and the reason by its position."""
    octets, offsets = utf8_bytes(lines)
    may_be_deep = count_in_rows((octets | 0x20) == ord("{"), offsets) > MAX_NESTING  # [ counts too
    records, refusals = list[Record](), {}
    for at, line in enumerate(pc.if_else(may_be_deep, "", lines).to_numpy(zero_copy_only=False)):
        try:
            records.append(_decode_record(line))
        except (msgspec.DecodeError, ValueError):
            try:
                records.append(parse_record(lines[at].as_py(), place(at)))
            except Malformed as problem:
                records.append({})
                refusals[at] = Malformed(problem.message, problem.rule)  # tracebacks would pile up
    return records, refusals


def first_records(file: TextFile) -> Iterator[Record]:
    for number, line in enumerate(file.head(200), 1):
        with contextlib.suppress(Malformed):
            yield parse_record(line, f"{file.shown}:{number}")


def first_keys(file: TextFile) -> list[str]:
    """Returns those of the first records, in order."""
    keys: dict[str, Any] = {}
    for record in first_records(file):
        keys |= record
        if len(keys) > _KEYS_SEARCHED:
            break
    return list(itertools.islice(keys, _KEYS_SEARCHED))


def missing_key(file: TextFile, options: Reading) -> UsageError:
    return missing_column(file.shown, first_keys(file), options, "key", records=list(first_records(file)))


def unreadable_json(file: TextFile, options: Reading) -> UsageError:
    if first_keys(file) and not is_one_document(file):
        return missing_key(file, options)
    kind = "one JSON document (pretty-printed, or an array)" if is_one_document(file) else "not valid JSON"
    return UsageError(
        f"{file.shown} is {kind}, not JSON Lines. Write one object on each line, as `jq -c '.[]'` does."
    )


def is_one_document(file: TextFile) -> bool:
    lines = [line.strip() for line in file.head(50) if line.strip()]
    objects = sum(line[0] == "{" and line[-1] == "}" for line in lines)
    opens = lines[0].startswith("[") or lines[0] == "{" or (len(lines) > 1 and lines[1].startswith('"'))
    return opens and 2 * objects < len(lines)


def label_in(record: Record, key: str | None) -> str | None:
    value = record.get(key) if key else None
    return str(value) if isinstance(value, str | int) and value != "" else None


def prediction_in(record: Record, key: str | None) -> str | None:
    """An empty one counts: the recogniser heard nothing."""
    value = record.get(key) if key else None
    return value if isinstance(value, str) else None


def translation_in(record: Record) -> str | None:
    """Returns the language of the text, if Canary's keys say that another is spoken."""
    source, target = (label_in(record, key) for key in ("source_lang", "target_lang"))
    if not source or not target or source == target:
        return None
    spoken, written = (re.split("[-_]", each.strip("<|> ").lower())[0] for each in (source, target))
    return None if spoken == written else target


def number_in(value: Any) -> float | None:
    try:
        number = math.nan if isinstance(value, bool) else float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return number if abs(number) < LARGEST_NUMBER else None


def is_number(value: Any) -> bool:
    return type(value) is int or (type(value) is float and math.isfinite(value))
