"""Reading shards of samples: which members make up a sample, and the row that each sample gives."""

import functools
import json
import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Self

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.errors import UsageError
from corpuslint.formats.base import Format
from corpuslint.formats.fields import (
    FIELD_NAMES,
    TEXT_NAMES,
    is_heard,
    name_among,
    note_choice,
)
from corpuslint.formats.json_records import (
    Malformed,
    Record,
    label_in,
    number_in,
    parse_record,
    prediction_in,
)
from corpuslint.formats.members import Scan, audio_columns, end_of, report_damage
from corpuslint.formats.reading import Dialect, Input, Parsed, Problems, gathered
from corpuslint.formats.roles import split_of_folders
from corpuslint.formats.traits import TraitFinder, may_state_traits
from corpuslint.schema.arrays import Array, by_name, from_tuples, integers, map_distinct
from corpuslint.schema.facts import AUDIO_MEMBERS
from corpuslint.schema.findings import WARNING
from corpuslint.schema.rows import batch_rows
from corpuslint.settings.options import Reading
from corpuslint.storage.tar import MAX_TEXT_BYTES

# By extension, such as `flac` or `en.txt`, the position of each member in its shard.
Parts = dict[str, int]
_METADATA = re.compile(r"__[^/]*__($|/)")  # which webdataset skips


# The roles of a sample's members.
AUDIO, TEXT, JSON, WAV, OTHER = "a", "t", "j", "w", "-"
_NO_TRANSCRIPT = re.compile(r"(?is)(.*/)?(readme|licen[cs]e|copying)")
_NO_CHOICE = re.compile(r"\.(json|np[yz]|pth?|jpe?g|png)$")  # neither audio nor text
_TEXT_MEMBERS = ("txt", *TEXT_NAMES, "lab")
_JSON_FIELDS = FIELD_NAMES | {"split": ("split",)}  # a vaguer name may hold anything
_DECLARED = ("declared_duration", "declared_rate")
_FIELDS = pa.schema(
    {"line": pa.int64(), "id": pa.string(), "transcript": pa.string(), "speaker": pa.string(),
     "language": pa.string(), "pred_text": pa.string(), "declared_duration": pa.float64(),
     "declared_rate": pa.float64(), "traits": pa.list_(pa.string()), "split": pa.string(),
     "record": pa.string(), "cells": pa.list_(pa.string()), "position": pa.int64()}
)  # fmt: skip


Span = tuple[int, int]  # where a member starts and ends in its shard, with its header


class Samples(NamedTuple):
    keys: list[str]
    parts: list[Parts]
    others: list[int]  # members that belong to no sample
    scattered: str | None  # the first key whose members are not neighbours
    by_last_dot: bool


def samples_in(names: list[str | None], by_last_dot: bool) -> Samples:
    """A key is a name up to the first dot of its base name, or to the last one if only that pairs them."""
    samples = _grouped(names, by_last_dot)
    if not by_last_dot and any(
        "." in ending for ending in {each for parts in samples.parts for each in parts}
    ):
        other = _grouped(names, by_last_dot=True)
        return other if _complete(other) > _complete(samples) else samples
    return samples


def is_audio(extension: str) -> bool:
    return extension.rpartition(".")[2] in AUDIO_MEMBERS


def _complete(samples: Samples) -> int:
    return sum(len(set(map(is_audio, parts))) == 2 for parts in samples.parts)


def _grouped(names: list[str | None], by_last_dot: bool) -> Samples:
    keys: list[str] = []
    samples: list[Parts] = []
    others = []
    find_dot: Callable[[str, str, int], int] = str.rfind if by_last_dot else str.find
    last_key, parts = None, Parts()
    for position, name in enumerate(names):
        if name is None:
            continue
        base = name.rfind("/") + 1
        dot = find_dot(name, ".", base)
        if dot < 0 or name[base] == "." or (name[0] == "_" and _METADATA.match(name)):
            if not name.startswith("._", base):  # macOS adds those, and loaders take them for samples
                others.append(position)
            continue
        key, extension = name[:dot], name[dot + 1 :].lower()
        if key != last_key or extension in parts:
            keys.append(last_key := key)
            samples.append(parts := {})
        parts[extension] = position
    found = Samples(keys, samples, others, None, by_last_dot)
    return found if len(set(keys)) == len(keys) else _gathered(found)


def _gathered(runs: Samples) -> Samples:
    """`tar` packs a folder in any order. Runs of one key are one sample unless an extension repeats."""
    keys, samples, scattered = [], [], None
    latest: dict[str, Parts] = {}
    for key, parts in zip(runs.keys, runs.parts, strict=True):
        if key in latest and latest[key].keys().isdisjoint(parts):
            latest[key] |= parts
            scattered = scattered or key
        else:
            latest[key] = parts
            keys.append(key)
            samples.append(parts)
    return runs._replace(keys=keys, parts=samples, scattered=scattered)


class SampleCells(NamedTuple):
    """A row's `cells`. The evidence stores them as texts."""

    shard: int
    roles: str  # a letter for each member
    text_key: str  # in its JSON, if that has the transcript
    spans: list[Span]

    def stored(self) -> list[str]:
        spans = " ".join([f"{start} {end}" for start, end in self.spans])
        return [str(self.shard), self.roles, self.text_key, spans]

    @classmethod
    def of(cls, stored: list[str]) -> Self:
        shard, roles, text_key, spans = stored
        places = list(map(int, spans.split()))
        return cls(int(shard), roles, text_key, list(zip(places[::2], places[1::2], strict=True)))

    @staticmethod
    def shards(cells: Array) -> Array:
        return pc.list_element(cells, 0).cast(pa.int64())


class TarShard(msgspec.Struct):
    samples: int
    is_sound: bool
    others: list[Span]  # the members that belong to no sample


class TarShards(Dialect):
    shards: list[TarShard]
    recoded: bool  # their texts were read in another encoding


class _Roles(NamedTuple):
    """The extensions of a sample that hold each thing."""

    audio: str | None
    text: str | None
    json: str | None
    speaker: str | None
    language: str | None
    letters: str


class _Keys(NamedTuple):
    text: str | None
    fields: dict[str, str | None]  # the key of each of `FIELD_NAMES`
    may_state_traits: bool


def holder_of(record: Record, key: str) -> tuple[Record, str]:
    """Returns the object that has a key such as `meta.text`, and the key's name in it."""
    outer, _, inner = key.partition(".")
    is_nested = key not in record and isinstance(record.get(outer), dict)
    return holder_of(record[outer], inner) if is_nested else (record, key)


class SampleReader:
    def __init__(self, format: Format, input: Input, options: Reading, by_last_dot: bool) -> None:
        self._format, self._input, self._options, self._by_last_dot = format, input, options, by_last_dot
        self._problems = Problems(input.given)
        self._roles = functools.lru_cache(256)(self._roles_of)
        self._keys = functools.lru_cache(256)(self._keys_of)
        self._traits = TraitFinder()
        self._seen: dict[str, None] = {}  # extensions and keys, for an error
        self._has_pairs = False
        self._shards: list[TarShard] = []

    def batches(self, scan: Scan) -> Iterator[Parsed]:
        return gathered(self._batches(scan))

    def _batches(self, scan: Scan) -> Iterator[Parsed]:
        input, is_damaged = self._input, False
        for number, members in enumerate(scan(input.files)):
            is_damaged |= members["damage"].null_count < len(members)
            yield from self._of_shard(number, members)
        input.note_dialect(TarShards(self._shards, bool(self._options.encoding)))
        if self._seen and not self._has_pairs and not is_damaged:
            raise UsageError(
                f"{input.given}: no sample has both audio and a transcript, as NAME.wav with NAME.txt or"
                f" NAME.json would. It has {', '.join(map(repr, list(self._seen)[:15]))}."
                f"{self._advice()} If this is a packed folder, unpack it."
            )

    def _advice(self) -> str:
        """Names only the flags for which there is a member or a key to choose."""
        sounds = {name for name in self._seen if name.startswith(".") and is_audio(name)}
        names = [
            name for name in self._seen.keys() - sounds if not (_NO_CHOICE.search(name) or is_heard(name))
        ]
        if sounds and not self._options.audio_column:
            return " If one of them is the transcript, name it with --text-column." if names else ""
        may_be_audio = sounds or any(name[:1] == "." and name[1:] not in _TEXT_MEMBERS for name in names)
        return " If one of them is the audio, name it with --audio-column." if may_be_audio else ""

    def _of_shard(self, number: int, members: pa.Table) -> Iterator[Parsed]:
        path, problems = self._input.files[number], self._problems
        shown = self._input.shown(path)
        shard = _Shard(members, shown, self._options.encoding)
        samples = samples_in(shard.names, self._by_last_dot)
        is_sound = not report_damage(members, shown, problems) and not samples.scattered
        self._report_oddities(samples, shown)
        others, fields = list(samples.others), list[tuple[Any, ...]]()
        line = 0
        for at, (key, parts) in enumerate(zip(samples.keys, samples.parts, strict=True), 1):
            if row := self._row(shard, number, key, parts, line + 1, len(fields)):
                fields.append(row)
                line += 1
            else:
                others += parts.values()
            if fields and (len(fields) == batch_rows() or at == len(samples.keys)):
                table, fields = from_tuples(_FIELDS, fields), []
                columns = by_name(table) | {"explicit_id": table["id"], "file": shown}
                folders = pc.replace_substring_regex(table["id"], "/?[^/]*$", "", max_replacements=1)
                columns["split"] = pc.coalesce(table["split"], map_distinct(folders, split_of_folders))
                columns |= audio_columns(path, members.take(columns.pop("position")))
                yield Parsed(self._format.rows(len(table), columns), problems.take())
        if is_sound and not line:
            message = "None of its members is audio or text that was understood, so the copy leaves it out."
            problems.add("empty-manifest", message, severity=WARNING, file=shown)
        extras = [shard.spans[at] for at in sorted(others) if at not in shard.damaged]
        self._shards.append(TarShard(line, is_sound, extras))
        yield Parsed(self._format.rows(0, {}), problems.take())

    def _report_oddities(self, samples: Samples, shown: str) -> None:
        if samples.scattered:
            message = (
                f"The members of {samples.scattered} are not neighbours, so loaders take them for separate"
                " samples. Pack with `tar --sort=name`, or train on the clean copy."
            )
            self._problems.add("manifest-dialect", message, file=shown, found=samples.scattered)
        note = (
            f"{self._input.given}: its names were paired by their last dot, as WeNet does. webdataset goes by"
            " the first, and would mix the samples up."
        )
        if samples.by_last_dot and not self._by_last_dot and note not in self._input.notes:
            self._input.notes.append(note)

    def _row(
        self, shard: "_Shard", number: int, key: str, parts: Parts, line: int, position: int
    ) -> tuple[Any, ...] | None:
        """Returns None for a member that is about the shard, such as a licence."""
        roles = self._roles(tuple(parts))
        audio = parts[roles.audio] if roles.audio else None
        try:
            if shard.damaged and not shard.damaged.isdisjoint(parts.values()):
                raise Malformed("The shard is cut off inside this sample.", "damaged-shard")
            text, stated, text_key = self._stated(shard, parts, roles)
        except Malformed as problem:
            if audio is None and roles.text is None and problem.rule != "damaged-shard":
                return None
            self._add(problem.rule, problem.message, shard, line, position)
            return (line, key, *[None] * (len(_FIELDS) - 2))
        if audio is None and (_NO_TRANSCRIPT.fullmatch(key) or (text is None and len(parts) == 1)):
            return None
        if audio is None or shard.sizes[audio] is None:
            why = (
                "no audio member"
                if audio is None
                else f"only a link for {shard.names[audio]}, which loaders skip"
            )
            self._add("missing-audio", f"The sample {key} has {why}.", shard, line, position)
            audio = None
        elif text is None:
            self._add(
                "missing-transcript", f"{shard.names[audio]} has no text with it.", shard, line, position
            )
            return (line, key, None, *stated, None, audio)
        else:
            self._has_pairs = True
        cells = SampleCells(number, roles.letters, text_key, [shard.spans[at] for at in parts.values()])
        return (line, key, text, *stated, cells.stored(), audio)

    def _add(self, rule: str, message: str, shard: "_Shard", line: int, position: int) -> None:
        self._problems.add(rule, message, file=shard.shown, line=line, position=position)

    def _stated(self, shard: "_Shard", parts: Parts, roles: _Roles) -> tuple[Any, tuple[Any, ...], str]:
        """Returns the text, the fields from `speaker` to `record`, and the text's JSON key."""
        text = shard.text(parts[roles.text]) if roles.text else None
        speaker = (shard.text(parts[roles.speaker]) or None) if roles.speaker else None
        language = (shard.text(parts[roles.language]) or None) if roles.language else None
        members = self._other_members(shard, parts, roles) if self._options.to else None
        without_json = text, (speaker, language, *[None] * 5, members and json.dumps(members)), ""
        if not roles.json or (content := shard.text(parts[roles.json])) is None:
            return without_json
        name = shard.names[parts[roles.json]]
        try:
            record = parse_record(content, f"{shard.shown}, {name}")
        except Malformed as problem:
            if text is not None and content.lstrip().startswith("["):  # such as word timings
                return without_json
            raise Malformed(f"{name}: {problem.message}", problem.rule) from None
        keys = self._keys(tuple(record))
        fields = keys.fields
        holder, text_key = holder_of(record, keys.text or "")
        if text is None and text_key in holder and not isinstance(text := holder[text_key] or "", str):
            raise Malformed(f"{name}: its transcript is not a JSON string. Put it in quotes.")
        stated = (
            speaker or label_in(record, fields["speaker"]),
            language or label_in(record, fields["language"]),
            prediction_in(record, fields["pred_text"]),
            *(number_in(record[key]) or None if key else None for key in map(fields.get, _DECLARED)),
            self._traits.values_in(record) if keys.may_state_traits else None,
            label_in(record, fields["split"]),
            members and json.dumps(members | {key: each for key, each in record.items() if key != keys.text}),
        )
        return text, stated, (keys.text or "") if holder.get(text_key) == text else ""

    def _other_members(self, shard: "_Shard", parts: Parts, roles: _Roles) -> Record:
        """Returns what --to carries: the sample's key, and its text members by their extensions."""
        values: Record = {"id": shard.names[next(iter(parts.values()))].removesuffix(f".{next(iter(parts))}")}
        for extension in (each for each in parts if each not in (roles.audio, roles.text, roles.json)):
            try:
                values[extension] = shard.text(parts[extension])
            except Malformed:
                self._input.note_uncarried(extension)
        return values

    def _roles_of(self, extensions: tuple[str, ...]) -> _Roles:
        def chosen(flag: str | None) -> str | None:
            return flag.lower().lstrip(".") if flag and flag.lower().lstrip(".") in extensions else None

        def first(names: tuple[str, ...]) -> str | None:
            like = (each for name in names for each in extensions if each.rpartition(".")[2] == name)
            return next((name for name in names if name in extensions), next(like, None))

        self._see(f".{each}" for each in extensions)
        options, sounds = self._options, list(filter(is_audio, extensions))
        audio = chosen(options.audio_column) if options.audio_column else next(iter(sounds), None)
        if len(sounds) > 1 and not options.audio_column and not self._has_pairs:
            note_choice(self._input, sounds, 0, sounds, "--audio-column")
        text = chosen(options.text_column) if options.text_column else first(_TEXT_MEMBERS)
        named = {audio: AUDIO, text: TEXT, (stated := first(("json",))): JSON}
        letters = "".join(named.get(each, WAV if each.endswith("wav") else OTHER) for each in extensions)
        return _Roles(
            audio, text, stated, first(FIELD_NAMES["speaker"]), first(FIELD_NAMES["language"]), letters
        )

    def _keys_of(self, keys: tuple[str, ...]) -> _Keys:
        self._see(keys)
        flag = self._options.text_column
        text = (name_among(keys, (flag,)) or flag) if flag else name_among(keys, TEXT_NAMES)
        others = tuple(key for key in keys if key != text)
        fields = {field: name_among(others, names) for field, names in _JSON_FIELDS.items()}
        return _Keys(text, fields, may_state_traits(others))

    def _see(self, names: Any) -> None:
        if len(self._seen) < 15:
            self._seen |= dict.fromkeys(name[:40] for name in names)


class _Shard:
    def __init__(self, members: pa.Table, shown: str, encoding: str | None) -> None:
        self.shown, self._encoding = shown, encoding
        self.names, self.sizes, self._contents = (
            members[name].to_pylist() for name in ("name", "size", "content")
        )
        self.damaged = set(pc.indices_nonzero(members["damage"].is_valid()).to_pylist())
        ends = end_of(integers(members["offset"]), integers(members["size"]))
        self.spans = list(zip(integers(members["start"]).tolist(), ends.tolist(), strict=True))

    def text(self, position: int) -> str | None:
        """Returns None for a link."""
        name, content = self.names[position], self._contents[position]
        if self.sizes[position] is None:
            return None
        if content is None:
            raise Malformed(
                f"{name} is too long to be read as text. The limit is {MAX_TEXT_BYTES >> 20} MiB."
            )
        try:
            return content.decode(self._encoding or "utf-8").removeprefix("\ufeff").rstrip("\r\n")
        except UnicodeError:
            message = f"{name} is not {self._encoding or 'UTF-8'}. Save it as UTF-8, or pass --encoding."
            raise Malformed(message, "invalid-encoding") from None
