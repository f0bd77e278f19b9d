"""Column names as people write them, and what to say when one is missing."""

import difflib
import functools
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from corpuslint.errors import UsageError
from corpuslint.formats.reading import Input
from corpuslint.schema.urls import without_query
from corpuslint.settings.options import Reading
from corpuslint.storage.status import AUDIO_EXTENSIONS

# Each in order of preference.
AUDIO_NAMES = (
    "wav_filename", "audio_filepath", "audio_filename", "audio_file", "audio_path", "wav_path", "wav_file",
    "file_name", "filename", "file_path", "filepath", "path", "audio", "wav", "file", "clip",
    "audio_file_name",
)  # fmt: skip
TEXT_NAMES = (
    "transcript", "transcription", "sentence", "text", "normalized_text", "wrd", "words", "utterance", "txt",
)  # fmt: skip
SPEAKER_NAMES = ("speaker", "speaker_id", "speaker_name", "client_id", "spk_id", "spk")
# `source_lang` is what is spoken in the manifests of NeMo's multitask models.
LANGUAGE_NAMES = (
    "source_lang", "language", "lang", "locale", "language_code", "lang_code", "language_id", "lang_id",
    "language_name", "source_language", "src_lang",
)  # fmt: skip
SPLIT_NAMES = ("split", "data_split", "split_name", "subset", "partition", "set", "fold")
PREDICTION_NAMES = ("pred_text", "predicted_text")
ID_NAMES = ("utterance_id", "utt_id", "id")
AUDIO_FILE = rf"(?i)\.({'|'.join(name[1:] for name in AUDIO_EXTENSIONS)}|aif|aac|wma|mp4|oga|amr)\s*$"
VIDEO_EXTENSIONS = (
    ".mp4", ".mkv", ".webm", ".mov", ".m4v", ".avi", ".mpg", ".mpeg", ".wmv", ".flv", ".ogv", ".3gp", ".mka",
)  # fmt: skip
TIMED_FILE = re.compile(r"(?i)\.(eaf|textgrid|stm|vtt|srt)(\.gz)?$")
RATE_NAMES = ("sample_rate", "sampling_rate")
START_NAMES, END_NAMES = ("start", "start_time", "offset"), ("end", "end_time")
# The columns of a row that a table may state, each with the names that it goes by.
FIELD_NAMES = {
    "explicit_id": ID_NAMES,
    "speaker": SPEAKER_NAMES,
    "language": LANGUAGE_NAMES,
    "split": SPLIT_NAMES,
    "pred_text": PREDICTION_NAMES,
    "declared_duration": ("duration",),
    "declared_rate": RATE_NAMES,
}
CHANNEL = "channel"
SPAN_NAMES = (*START_NAMES, *END_NAMES, "stop")

# The names of columns that look as if they select a part of the audio.
_SELECTING = re.compile(
    r"(((seg|segment|audio|utt|utterance|clip|speech|time|timestamp|sample|frame|t)_?)?"
    r"(start|begin|beg|onset|offset|from|end|stop|to)"
    # Any other prefix will do, unless it counts places in a text.
    r"|(?!(answer|char|line|page|text|token|word)s?_)[a-z]+_(start|begin|onset|offset|end|stop))"
    r"(_?(time|timestamp|ts|s|secs?|seconds?|ms|msec|millis(econds)?|samples?|frames?|idx|index|pos|offset|in))"
    r"{0,2}|[tx]_?(min|max)|t[01]|[se]_?time"
    r"|(audio_)?channel(_(selector|id|idx|index))?"
)
_OF_BOTH_ENDS = re.compile(r"(time_?)?(stamps?|segment|span|interval|range|bounds)|times?|offsets?")
CLOCK = re.compile(r"(?:(?P<hours>\d+):)?(?P<minutes>\d+):(?P<seconds>[\d.]+)")
_HEARD = re.compile(
    r"pred|hypo|whisper|wav2vec|pseudo|decod|recogni[sz]|machine|generated|(?<![a-z])(hyps?|asr|stt|auto|model)"
)
_SIDE = re.compile(r"(?i)[ablr]|left|right|(ch|channel)[ _-]?[0-9]+")
_LONGEST_NAME = 1000  # any line near the top is tried as the header


@functools.lru_cache(maxsize=1024)
def plain_name(name: str) -> str:
    return re.sub(r"[\s-]+", "_", name.strip().lower())


def find_name(columns: Sequence[str], wanted: Iterable[str]) -> int | None:
    names = [plain_name(column) if len(column) <= _LONGEST_NAME else "" for column in columns]
    return next((names.index(plain_name(name)) for name in wanted if plain_name(name) in names), None)


def name_among(columns: Sequence[str], wanted: Iterable[str]) -> str | None:
    return None if (index := find_name(columns, wanted)) is None else columns[index]


def note_choice(input: Input, columns: Sequence[str], index: int, rivals: Iterable[str], flag: str) -> None:
    others = [name for i, name in enumerate(columns) if i != index and plain_name(name) in rivals]
    if others:
        input.notes.append(f"{input.given}: read '{columns[index]}', not '{others[0]}'. {flag} chooses.")


def timed_form(path: str) -> str | None:
    """Returns the format of timed text that its extension names."""
    found = TIMED_FILE.search(path)
    return found[1].lower().replace("eaf", "elan") if found else None


def missing_column(
    shown: str,
    columns: Sequence[str],
    options: Reading,
    noun: str = "column",
    audio_names: tuple[str, ...] = AUDIO_NAMES,
    records: Sequence[Mapping[str, Any]] = (),
    unfit: Collection[str] = (),
) -> UsageError:
    """It advises no column that is `unfit` and, with the first `records`, only one whose values would do."""
    audio = (options.audio_column,) if options.audio_column else audio_names
    text = (options.text_column,) if options.text_column else TEXT_NAMES
    has_audio = (own := name_among(columns, audio)) is not None
    role, wanted, flag = (
        ("transcript", text, "--text-column") if has_audio else ("audio", audio, "--audio-column")
    )
    listed = ", ".join(repr(column[:40]) for column in columns[:15])
    heard = [column for column in columns[:50] if has_audio and is_heard(column)]
    usable = [
        column
        for column in columns[:50]
        if column not in (own, *heard, *unfit)
        and (not records or any((_is_words if has_audio else _is_path)(each.get(column)) for each in records))
    ]
    pairs = [
        (difflib.SequenceMatcher(None, plain_name(column[:40]), name).ratio(), column, name)
        for column in usable
        for name in wanted
    ]
    score, column, name = max(pairs, default=(0.0, "", ""))
    if any(re.search(AUDIO_FILE, column) for column in columns):
        hint = (
            "The header seems to be missing: add a first line such as wav_filename,wav_filesize,transcript."
        )
    elif columns and re.search(AUDIO_FILE, columns[0].partition(" ")[0]):
        hint = "A space seems to part the path from the text: put a tab there."
    elif score >= 0.7:
        hint = f"The nearest is '{column}': rename it to '{name}', or pass {flag} '{column}'."
    elif usable and records and not has_audio:
        hint = f"{column[:80]!r} holds paths, so name it with {flag}."
    elif usable:
        hint = f"If one of them is that, name it with {flag}."
    else:
        hint = f"Add one with {'what was said' if has_audio else 'the path of each audio file'}."
    if heard:
        hint = f"'{heard[0][:40]}' is what a recogniser heard, and no transcript. {hint}"
    return UsageError(f"{shown} has no {role} {noun} (such as '{wanted[0]}'). It has {listed}. {hint}")


def is_heard(column: str) -> bool:
    """Tells whether it is named like the output of a recogniser."""
    return bool(_HEARD.search(plain_name(column[:40])))


def _is_path(value: Any) -> bool:
    path = value.get("path") if isinstance(value, dict) else value
    return isinstance(path, str) and bool(re.search(AUDIO_FILE, without_query(path)))


def _is_words(value: Any) -> bool:
    return isinstance(value, str) and any(map(str.isalpha, value)) and not _is_path(value)


@functools.lru_cache(maxsize=1024)
def may_select_audio(name: str) -> bool:
    return bool(_SELECTING.fullmatch(re.sub(r"[()\[\]]", "", plain_name(name))))


@functools.lru_cache(maxsize=1024)
def may_hold_span(name: str) -> bool:
    return bool(_OF_BOTH_ENDS.fullmatch(plain_name(name)))


def names_a_channel(value: Any) -> bool:
    """Returns whether it is a value such as `A` or `left`, which says nothing sure about the number."""
    return isinstance(value, str) and bool(_SIDE.fullmatch(value.strip()))


def is_span(value: Any) -> bool:
    """Returns whether it is a JSON value such as [1.5, 3] or {"start": 1.5, "end": 3}."""
    if isinstance(value, dict):
        value = [each for key, each in value.items() if may_select_audio(key)]
    return isinstance(value, list) and len(value) == 2 and all(type(each) in (int, float) for each in value)
