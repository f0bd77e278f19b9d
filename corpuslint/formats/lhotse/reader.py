"""Reading Lhotse's cuts, or its supervisions with their recordings, into batches of rows."""

import functools
import json
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Annotated, Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.formats.base import Format
from corpuslint.formats.commands import mapped_commands, shell_locations
from corpuslint.formats.json_records import Malformed, Record, label_in, prediction_in, translation_in
from corpuslint.formats.junk import Junk
from corpuslint.formats.lhotse.audio_source import (
    CutAudio,
    audio_of_cut,
    audio_of_span,
    invalid_segment,
    require_own_audio,
)
from corpuslint.formats.lhotse.manifests import Manifest, Records, found_at
from corpuslint.formats.lhotse.records import (
    SAME_SECONDS,
    TOLERANCE,
    Cut,
    Recording,
    Supervision,
    audible_supervisions,
    decoded,
    samples_in,
    seconds_of,
)
from corpuslint.formats.reading import SLACK_SECONDS, Input, Parsed, Problems
from corpuslint.formats.traits import Traits, traits_in_json
from corpuslint.formats.writers.carrying import Values, in_records, parsed_records
from corpuslint.schema.arrays import (
    Array,
    by_name,
    fill,
    flat,
    from_tuples,
    is_blank,
    lists_of,
    map_distinct,
    mask,
    only,
    present,
    replace_at,
    with_columns,
)
from corpuslint.schema.columns import columns_of
from corpuslint.schema.effects import unpacked_mix
from corpuslint.schema.findings import WARNING
from corpuslint.schema.locations import MIX, UNOPENED, Decoding
from corpuslint.schema.urls import hidden, is_url
from corpuslint.settings.options import Reading
from corpuslint.storage.files import is_file, stamp


class _Own(NamedTuple):
    declared_samples: Annotated[int, "The samples of its recording, as a Lhotse manifest states them."]
    is_doubted: Annotated[bool, "Whether its record has a flaw that the clean copy may have to mend."]
    recording_id: Annotated[str, "The recording that a supervision names, where that is in another file."]
    supervisions: Annotated[int, "How many its cut has, if that is not one."]
    supervised_start: Annotated[float, "Where in its cut they start, if they leave out much of it."]
    supervised_end: Annotated[float, "Where they end."]


_OF_SUPERVISIONS = ("language", "gender", "alignment")
_RECORDING_ID = r'"recording(?:_id"|"\s*:\s*\{\s*"id")\s*:\s*(?P<id>"(?:[^"\\]|\\.)*"|[1-9][0-9]{0,18}|0)'
_MOSTLY_SUPERVISED = 2 / 3

_TEXT, _NUMBER, _COUNT = pa.string(), pa.float64(), pa.int64()
_FIELDS = pa.schema(
    {"id": _TEXT, "transcript": _TEXT, "speaker": _TEXT, "language": _TEXT, "pred_text": _TEXT,
     "split": _TEXT, "translated_into": _TEXT, "audio": _TEXT, "start": _NUMBER, "end": _NUMBER,
     "channel": _COUNT, "effects": _TEXT, "command": _TEXT, "byte_offset": _COUNT, "storage": _TEXT,
     "address": _TEXT, "cut": _NUMBER, "declared_duration": _NUMBER, "declared_recording_duration": _NUMBER,
     "declared_rate": _NUMBER, "declared_samples": _COUNT,
     "supervisions": _COUNT, "supervised_start": _NUMBER, "supervised_end": _NUMBER}
)  # fmt: skip
_NOTHING = (None,) * len(_FIELDS)
_AS_IT_SAYS = Decoding()


class LhotseFormat(Format):
    """What manifests and Shar share. The first cell of a row is its cut, or its supervision."""

    columns = columns_of(_Own)
    holds_spans = unique_ids = True

    def recordings(self, input: Input, rows: pa.Table) -> Array:
        """Returns the first recording that each record names."""
        found = pc.extract_regex(records_of(rows), _RECORDING_ID)
        quoted = only(present(found), pc.struct_field(found, "id"))
        return pc.coalesce(rows["recording_id"], map_distinct(quoted, lambda text: str(json.loads(text))))

    def traits(self, input: Input, rows: pa.Table) -> Traits:
        return traits_in_json(records_of(rows), _supervisions_in)

    def other_columns(self, input: Input, rows: pa.Table) -> Values:
        return in_records(map(_others_in, parsed_records(records_of(rows))))


def records_of(rows: pa.Table) -> Array:
    """Returns each row's cut or supervision, as JSON."""
    return pc.list_element(rows["cells"], 0)


def paired_recordings(rows: pa.Table) -> Array:
    """Returns the recording of each row's supervision, as JSON."""
    return pc.list_element(rows["cells"], 1)


def _others_in(record: Record) -> Record:
    """Several supervisions give the value that they share, or else a list."""
    by_key = defaultdict(list)
    for each in _supervisions_in(record):
        for key, value in ({key: each.get(key) for key in _OF_SUPERVISIONS} | _custom(each)).items():
            by_key[key].append(value)
    spoken = {key: own[0] if own.count(own[0]) == len(own) else own for key, own in by_key.items()}
    own = {
        f"cut_{key}" if spoken.get(key) not in (None, value) else key: value
        for key, value in _custom(record).items()
    }
    return (
        {key: value for key, value in spoken.items() if value is not None} | own | {"id": str(record["id"])}
    )


def _custom(record: Record) -> Record:
    return custom if isinstance(custom := record.get("custom"), dict) else {}


def _supervisions_in(record: Record) -> list[Record]:
    if "recording_id" in record:
        return [record]
    if tracks := record.get("tracks"):
        return [each for track in tracks if not track.get("mute") for each in _supervisions_in(track["cut"])]
    return record.get("supervisions", [])


class Labels(NamedTuple):
    transcript: str
    speaker: str | None
    language: str | None
    pred_text: str | None
    split: str | None
    translated_into: str | None


class Supervised(NamedTuple):
    """What a cut's supervisions cover, where that is unusual."""

    supervisions: int | None = None
    start: float | None = None
    end: float | None = None


class Utterance(NamedTuple):
    labels: Labels
    seconds: float
    audio: CutAudio
    recording: Recording | None  # unless it has several
    doubts: list[tuple[str, str]]  # warnings, each a rule and a message
    supervised: Supervised = Supervised()


def labels_of(supervision: Supervision) -> Labels:
    speaker, language, custom = supervision.speaker, supervision.language, supervision.custom
    return Labels(
        supervision.text or "",
        None if speaker in (None, "") else str(speaker),
        language if language and isinstance(language, str) else None,
        prediction_in(custom, "pred_text") if isinstance(custom, dict) else None,
        _split_in(custom),
        translation_in(custom) if isinstance(custom, dict) else None,
    )


def _split_in(custom: Any) -> str | None:
    return label_in(custom, "split") if isinstance(custom, dict) and "split" in custom else None


def _joined_labels(cut: Cut, each: list[Labels]) -> Labels:
    def shared(values: set[str | None]) -> str | None:
        return values.pop() if len(values) == 1 else None

    in_order = [each[at] for at in in_spoken_order(cut)]
    predictions = [labels.pred_text for labels in in_order if labels.pred_text is not None]
    return Labels(
        " ".join(labels.transcript for labels in in_order),
        shared({labels.speaker for labels in each}),
        shared({labels.language for labels in each}),
        " ".join(predictions) if len(predictions) == len(in_order) > 0 else None,
        shared({labels.split for labels in each}),
        shared({labels.translated_into for labels in each}),
    )


def in_spoken_order(cut: Cut) -> list[int]:
    """Returns the places, in `audible_supervisions`, of those whose texts make up the transcript."""
    spoken = audible_supervisions(cut)
    return sorted((at for at, (_, each) in enumerate(spoken) if each.text), key=lambda at: spoken[at][0])


def utterance_of_cut(cut: Cut, audio_of: Callable[[Cut], CutAudio] = audio_of_cut) -> Utterance:
    audio, seconds, spoken = audio_of(cut), seconds_of(cut), audible_supervisions(cut)
    doubts = []
    if cut.type is None:
        raise Malformed("It has no type, such as MonoCut, so Lhotse does not take it for a cut.")
    for start, each in spoken:
        if each.duration <= 0:
            raise invalid_segment(f"Its supervision {each.id} lasts {each.duration:g} s. Correct the times.")
        if (outside := max(-start, start + each.duration - seconds)) > 2 * SAME_SECONDS:
            message = f"Its supervision {each.id} reaches {outside:.3f} s outside the cut"
            if outside > min(TOLERANCE, each.duration / 2):
                raise invalid_segment(
                    f"{message}, so some of its text is not heard. Cut along the supervisions."
                )
            doubts.append(("invalid-segment", f"{message}, which icefall refuses. The clean copy trims it."))
        if cut.recording and each.recording_id != cut.recording.id:
            message = (
                f"Its supervision {each.id} belongs to the recording {each.recording_id}, but the cut to"
                f" {cut.recording.id}. Check that the text is the cut's."
            )
            doubts.append(("invalid-segment", message))
    labels = (
        labels_of(spoken[0][1])
        if len(spoken) == 1
        else _joined_labels(cut, [labels_of(each) for _, each in spoken])
    )
    if cut.custom and isinstance(cut.custom, dict):
        split, language = labels.split or _split_in(cut.custom), translation_in(cut.custom)
        labels = labels._replace(split=split, translated_into=labels.translated_into or language)
    return Utterance(labels, seconds, audio, cut.recording, doubts, _supervised(spoken, seconds))


def _supervised(spoken: list[tuple[float, Supervision]], seconds: float) -> Supervised:
    count = None if len(spoken) == 1 else len(spoken)
    if not spoken or (not count and spoken[0][1].duration >= seconds - SAME_SECONDS):
        return Supervised(count)
    start, end = min(start for start, _ in spoken), max(start + each.duration for start, each in spoken)
    is_most = end - start >= _MOSTLY_SUPERVISED * seconds
    return Supervised(count) if is_most else Supervised(count, max(start, 0), min(end, seconds))


def _fields(name: str, utterance: Utterance) -> tuple[Any, ...]:
    labels, seconds, audio, recording, doubts, supervised = utterance
    if audio.mix or audio.unknown or not recording:
        storage, address = (MIX, audio.mix.packed()) if audio.mix else (UNOPENED, audio.unknown)
        stated = (None, seconds, None, recording.sampling_rate if recording and not audio.mix else None, None)
        return (name, *labels, audio.path, *_NOTHING[:6], storage, address, *stated, *supervised)
    rate = recording.sampling_rate
    if abs(recording.num_samples / rate - recording.duration) > SLACK_SECONDS:
        message = (
            f"Its recording declares {recording.num_samples:.0f} samples at {rate} Hz, but also"
            f" {recording.duration:.3f} s. The clean copy has the measured length."
        )
        doubts.append(("wrong-declared-value", message))
    if audio.start is None:  # Lhotse then reads the whole file, and trims it to the declared samples
        lengths = ((samples_in(seconds, rate) + 0.25) / rate, seconds, None)
    else:
        lengths = (None, None, recording.duration)  # type: ignore[assignment]
    return (name, *labels, *audio[:7], None, None, *lengths, rate, int(recording.num_samples), *supervised)


def parsed(
    format: Format,
    records: Records,
    kind: type[Cut] | type[Supervision],
    utterance_of: Callable[[Any], Utterance],
    shown: str,
) -> Parsed:
    """`audio` is as written, and `cells` holds the record."""
    fields, decodings, is_valid = [], {}, np.ones(len(records.lines), bool)
    problems, is_doubted = Problems(shown), np.zeros(len(records.lines), bool)
    for position, (line, text) in enumerate(zip(records.lines, records.texts.to_pylist(), strict=True)):
        name = None
        try:
            if line in records.invalid:
                raise Malformed(records.invalid[line], "invalid-encoding")
            record = decoded(kind, text, shown, line)  # type: ignore[type-var]
            name = str(record.id)
            utterance = utterance_of(record)
        except Malformed as problem:
            problems.add(problem.rule, problem.message, position=position, line=line, found=text[:300])
            fields.append((name, *_NOTHING[1:]))
            is_valid[position] = False
            continue
        fields.append(_fields(name, utterance))
        if utterance.audio.decoding != _AS_IT_SAYS and not utterance.audio.unknown:
            decodings[position] = utterance.audio.decoding
        for rule, message in utterance.doubts:
            is_doubted[position] = True
            problems.add(rule, message, severity=WARNING, position=position, line=line)
    columns = by_name(from_tuples(_FIELDS, fields))
    cells = pa.ListArray.from_arrays(np.arange(len(fields) + 1, dtype=np.int32), records.texts)
    columns |= {"line": records.lines, "explicit_id": columns["id"], "cells": only(is_valid, cells)}
    columns["is_doubted"] = is_doubted
    if decodings:
        for at, name in enumerate(Decoding._fields):
            columns[name] = [decodings.get(position, _AS_IT_SAYS)[at] for position in range(len(fields))]
    return Parsed(format.rows(len(fields), columns), problems.take())


def completed(batches: Iterator[Parsed], input: Input, options: Reading) -> Iterator[Parsed]:
    """Adds what needs the input's root: the files of each mix, and the commands for a shell."""
    for batch in batches:
        rows = batch.rows
        input.has_spans |= not is_blank(rows["start"])
        if (is_mix := mask(pc.equal(rows["storage"], MIX))).any():
            rows = _with_mixes_located(rows, np.flatnonzero(is_mix), input, options)
        if (is_opaque := present(rows["command"]) & ~present(rows["audio"])).any():
            commands = mapped_commands(only(is_opaque, rows["command"]), options)
            changes = {"command": commands} | (
                shell_locations(commands, input.root) if options.run_commands else {}
            )
            rows = with_columns(rows, {name: pc.coalesce(new, rows[name]) for name, new in changes.items()})
        yield batch._replace(rows=rows)


def _with_mixes_located(rows: pa.Table, at: np.ndarray, input: Input, options: Reading) -> pa.Table:
    mixes = [unpacked_mix(address) for address in rows["address"].take(at).to_pylist()]
    excerpts = [excerpt for mix in mixes for excerpt in mix.excerpts()]

    @functools.cache
    def stamp_of(path: str) -> str:
        return str(stamp(path)) if options.depth != "manifest" and is_file(path) else ""

    def obstacle(path: str) -> str | None:
        if is_url(path) and not (options.allow_remote or path.startswith(f"{input.root}/")):
            return "one of its tracks is at a URL, which only --allow-remote opens"
        return "one of its tracks is at a signed URL, which is not mixed" if hidden(path) != path else None

    for excerpt, path in zip(
        excerpts, found_at([each.path for each in excerpts], input, options), strict=True
    ):
        excerpt.path, excerpt.stamp = path, "" if obstacle(path) else stamp_of(path)
    reasons = [next(filter(None, (obstacle(each.path) for each in mix.excerpts())), None) for mix in mixes]
    addresses = [reason or mix.packed() for mix, reason in zip(mixes, reasons, strict=True)]
    changes = {"address": addresses, "storage": [UNOPENED if reason else MIX for reason in reasons]}
    return with_columns(rows, {name: replace_at(rows[name], at, new) for name, new in changes.items()})


class _Recordings:
    """Holds each as its line of JSON, which is far smaller than the objects made of it."""

    def __init__(self, manifest: Manifest, problems: Problems) -> None:
        self._shown = shown = manifest.file.shown
        self._places: dict[str, int] = {}
        self._lines: list[int] = []
        texts, names, junk = [], [], Junk(shown)
        for records in manifest.batches():
            texts.append(records.texts.cast(pa.large_string()))
            for line, text in zip(records.lines, records.texts.to_pylist(), strict=True):
                name = None
                try:
                    if line in records.invalid:
                        raise Malformed(records.invalid[line], "invalid-encoding")
                    name = str(decoded(Recording, text, shown, line).id)
                    if (first := self._places.setdefault(name, len(self._lines))) < len(self._lines):
                        message = f"The id {name} is already used at line {self._lines[first]}, which counts."
                        raise Malformed(message, "duplicate-id")
                except Malformed as problem:
                    problems.add(problem.rule, problem.message, line=line, found=text[:300])
                    junk.count(1, 0, f"{shown}:{line}: {problem.message}")
                else:
                    junk.parsed += 1
                self._lines.append(line)
                names.append(name)
        manifest.report(problems)
        self._texts = flat(pa.chunked_array(texts, pa.large_string()))
        self._names = pa.array(names, pa.string())
        self._is_used = np.zeros(len(self._lines), bool)
        self._at = functools.lru_cache(maxsize=16)(self._decoded)
        self._asked: list[int] = []  # the recording of each utterance that was made

    def _decoded(self, place: int) -> Recording:
        return decoded(Recording, self._texts[place].as_py(), self._shown, self._lines[place])

    def utterance_of(self, supervision: Supervision) -> Utterance:
        if (place := self._places.get(str(supervision.recording_id))) is None:
            message = f"Its recording {supervision.recording_id} is not in {self._shown}. Add it there."
            raise Malformed(message, "missing-audio")
        self._is_used[place] = True
        recording = self._at(place)
        require_own_audio(recording)
        audio = audio_of_span(recording, supervision.channel, supervision.start, supervision.duration)
        self._asked.append(place)
        return Utterance(labels_of(supervision), supervision.duration, audio, recording, [])

    def joined(self, rows: pa.Table) -> pa.Table:
        """The recording becomes the second cell of each row."""
        is_valid = present(rows["cells"])
        places = np.zeros(len(rows), np.intp)
        places[is_valid], self._asked = self._asked, []
        known = pa.array(places, mask=~is_valid)
        cells = lists_of([records_of(rows), self._texts.take(known).cast(pa.string())])
        return with_columns(rows, {"cells": only(is_valid, cells), "recording_id": self._names.take(known)})

    def report_unused(self, problems: Problems) -> None:
        unused = {
            name: self._lines[place] for name, place in self._places.items() if not self._is_used[place]
        }
        names = pa.array(list(unused), pa.string())
        message = fill(
            "The recording {name} has no supervision, and is left out of the clean copy.", name=names
        )
        problems.add_many(
            "unlisted-audio", len(unused), message, severity=WARNING, line=list(unused.values()), found=names
        )


def read_pair(
    format: Format, supervisions: Manifest, recordings: Manifest, is_shared: bool
) -> Iterator[Parsed]:
    """`is_shared` says that other supervisions use these recordings too."""
    shown = supervisions.file.shown
    problems, about_recordings = Problems(shown), Problems(recordings.file.shown)
    known = _Recordings(recordings, about_recordings)
    for records in supervisions.batches():
        batch = parsed(format, records, Supervision, known.utterance_of, shown)
        yield batch._replace(rows=known.joined(batch.rows))
    supervisions.report(problems)
    if not is_shared:
        known.report_unused(about_recordings)
    yield Parsed(problems=pa.concat_tables([about_recordings.take(), problems.take()]))
