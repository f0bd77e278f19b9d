"""From files of timed text to cues that each know their recording."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import pyarrow.compute as pc

from corpuslint.errors import UsageError
from corpuslint.formats.fields import TIMED_FILE, timed_form
from corpuslint.formats.json_records import Malformed
from corpuslint.formats.junk import Junk
from corpuslint.formats.reading import Input, Problems
from corpuslint.formats.textfile import TextFile
from corpuslint.formats.timed.cues import Annotations, Cue, Link
from corpuslint.formats.timed.elan import parse_elan
from corpuslint.formats.timed.recordings import Recordings, is_recording, name_of
from corpuslint.formats.timed.stm import parse_stm
from corpuslint.formats.timed.subtitles import parse_subtitles
from corpuslint.formats.timed.textgrid import parse_textgrid
from corpuslint.formats.timed.tiers import named_tiers, speaker_of, spoken_tiers
from corpuslint.schema.arrays import are_whitespace
from corpuslint.settings.options import Reading
from corpuslint.storage import files

# Where a recording has several texts, the first is taken: subtitles are mostly exported from the others.
PARSERS = {
    "elan": parse_elan,
    "textgrid": parse_textgrid,
    "stm": parse_stm,
    "vtt": parse_subtitles,
    "srt": parse_subtitles,
}
# Every few lines of a valid file look so.
_TYPICAL_LINES = {"elan": "<", "textgrid": '"', "stm": r"^\s*\S+\s+\S+\s+\S+\s+[\d.]+\s+[\d.]"}
_TYPICAL_LINES |= dict.fromkeys(("vtt", "srt"), r"\d:\d.*>.*\d:\d")
_LANGUAGE = re.compile(r"([a-z]{2}|[a-z]{3}(?=-))(-[A-Za-z0-9]+)*")
_MAX_BYTES, _MAX_TIERS = 1 << 28, 500
_NAMES_LISTED = 8


def stem_of(path: str) -> str:
    name = files.name_of(path)
    return TIMED_FILE.sub("", name) if timed_form(name) else os.path.splitext(name)[0]


class Text(NamedTuple):
    """A file of timed text, with the recording that its name points at."""

    path: str
    form: str
    audio: str | None = None
    qualifier: str = ""  # what its name has beyond that of the recording, such as `en`

    @property
    def language(self) -> str | None:
        found = _LANGUAGE.fullmatch(self.qualifier.partition(".")[0].removesuffix("-orig"))
        return found[0] if found else None

    @property
    def tag(self) -> str:
        """Returns what may name its language in any way: `en`, `eng` or `English`."""
        return re.split("[-_.]", self.qualifier)[0]

    def is_called(self, name: str) -> bool:
        return name in (self.qualifier, self.language, self.tag, self.form)


class Row(NamedTuple):
    cue: Cue
    text: Text
    audio: str | None


class Reader:
    """One reading of an input. It adds to the input's notes once all rows are read."""

    def __init__(self, input: Input, options: Reading, recordings: Recordings) -> None:
        self._input, self._options, self._recordings = input, options, recordings
        self.problems = Problems(input.given)
        self._notes: list[str] = []
        self._taken: dict[str, None] = {}  # the names of tiers, in order
        self._left: dict[str, None] = {}

    def rows(self, forms: dict[str, str]) -> Iterator[Row]:
        """`forms` are by the path of each text."""
        used: set[str] = set()
        for text in self._chosen([self._paired(*each) for each in forms.items()]):
            for row in self._rows_of(text, used):
                used.add(row.audio or "")
                yield row
        if self._input.path not in forms:
            inside = os.path.join(self._input.root, "")
            for audio in (each for each in self._recordings.others(used) if each.startswith(inside)):
                message = "No timed text has its name or links to it. Add its text, or move it away."
                yield Row(Cue(None, problem=Malformed(message, "missing-transcript")), Text(audio, ""), audio)
        self._note_tiers()
        self._input.notes += [f"{self._input.given}: {note}" for note in dict.fromkeys(self._notes)]

    def _paired(self, path: str, form: str) -> Text:
        return Text(path, form, *self._recordings.of_text(stem_of(path), os.path.dirname(path)))

    def _chosen(self, texts: list[Text]) -> list[Text]:
        """Takes one text for each recording. Subtitles in further languages are translations."""
        by_audio = defaultdict[str, list[Text]](list)
        for text in texts:
            by_audio[text.audio or text.path].append(text)
        wanted = self._options.text_column

        def merit(text: Text) -> tuple[bool, bool, bool]:
            return bool(wanted and text.is_called(wanted)), not text.tag, text.qualifier.endswith("-orig")

        chosen = []
        for own in by_audio.values():
            own.sort(key=lambda text: (list(PARSERS).index(text.form), len(text.qualifier)))
            best = max(own, key=merit)
            languages = {text.tag for text in own if merit(text) == merit(best)}
            if len(languages) > 1:
                raise UsageError(
                    f"{self._input.shown(best.audio or '')} has texts in {_listed(sorted(languages))}. Name"
                    " the language that is spoken with --text-column."
                )
            chosen.append(best)
        if left := sorted({text.path for text in texts} - {text.path for text in chosen}):
            names = _listed([files.name_of(path) for path in left])
            self._notes.append(
                f"left out {names}, since one text is read for each recording. --text-column chooses."
            )
        return chosen

    def _rows_of(self, text: Text, used: set[str]) -> Iterator[Row]:
        folder, audio, origin = os.path.dirname(text.path), text.audio, 0.0
        try:
            annotations, invalid = self._parsed(text)
            linked = [
                (path, link.origin) for link in annotations.links if (path := self._linked(link, folder))
            ]
            used.update(path for path, _ in linked)
            audio, origin = linked[0] if linked else (audio, origin)
            cues = self._cues(annotations, text)
        except Malformed as problem:
            if text.path == self._input.path and problem.rule == "malformed-row":
                raise UsageError(f"{self._input.given} cannot be read. {problem.message}") from None
            yield Row(Cue(None, problem=problem), text, audio)
            return
        named = {
            name: self._recordings.find(name, folder) for name in {cue.recording for cue in cues} if name
        }
        if len(named) > 1:
            audio = None
        for cue in cues:
            own = named.get(cue.recording or "") or audio
            if origin and cue.start is not None and cue.end is not None:
                cue = cue._replace(start=round(cue.start + origin, 6), end=round(cue.end + origin, 6))
            if invalid and "\\x" in f"{cue.text}{cue.speaker}":
                message = "It holds bytes that are not UTF-8. Retype them, or pass --encoding."
                cue = cue._replace(problem=Malformed(message, "invalid-encoding"))
            elif not own and not cue.problem:
                name = cue.recording or next((name_of(each.path) for each in annotations.links), None)
                message = (
                    f"No audio or video file for '{(name or stem_of(text.path))[:200]}' lies beside it. Add"
                    " the recording, or pass --audio-root."
                )
                cue = cue._replace(problem=Malformed(message, "missing-audio"))
            yield Row(cue, text, own)

    def _linked(self, link: Link, folder: str) -> str | None:
        """A link mostly names a folder on the annotator's machine, so its last part counts too."""
        path = os.path.join(folder, link.path)
        if is_recording(path) and not files.is_url(folder) and os.path.isfile(path):
            return os.path.join(files.normalized_folder(os.path.dirname(path)), os.path.basename(path))
        return self._recordings.find(os.path.basename(link.path), folder)

    def _parsed(self, text: Text) -> tuple[Annotations, bool]:
        """Also returns whether some of its bytes are not text."""
        shown, pieces, size, invalid = self._input.shown(text.path), [], 0, False
        junk = Junk(shown)
        try:
            file = TextFile(text.path, shown, self._options.encoding, _MAX_BYTES, kind="text file")
            for block in file.blocks():
                if (size := size + block.texts.nbytes) > _MAX_BYTES:
                    raise UsageError(f"{shown} is over {_MAX_BYTES >> 20} MiB, the limit for timed text.")
                typical = pc.sum(pc.match_substring_regex(block.texts, _TYPICAL_LINES[text.form])).as_py()
                others = len(block.texts) - typical - int(are_whitespace(block.texts).sum())
                junk.count(others, typical, f"They are not in the format {text.form}.")
                pieces += block.texts.to_pylist()
                invalid |= bool(block.invalid)
        except UsageError as error:
            if text.path == self._input.path:
                raise
            raise Malformed(str(error)) from None  # one file of thousands must not stop the run
        if file.is_legacy:
            found = {"file": shown, "found": file.encoding, "expected": "utf-8"}
            self.problems.add("invalid-encoding", file.legacy_message(), **found)
        if not any(map(str.strip, pieces)):
            raise Malformed("The file is empty. Export it again.", "missing-transcript")
        return PARSERS[text.form]("\n".join(pieces)), invalid

    def _cues(self, annotations: Annotations, text: Text) -> list[Cue]:
        self._notes += annotations.notes
        tiers, wanted = annotations.tiers, self._options.text_column
        if len(tiers) == 1 and not tiers[0].name:
            chosen = list(tiers)
        elif len(tiers) > _MAX_TIERS:
            raise Malformed(f"It has over {_MAX_TIERS} tiers, the limit for a file.")
        else:
            chosen = named_tiers(tiers, wanted) if wanted else []
            if not chosen and (not wanted or wanted in PARSERS or text.is_called(wanted)):
                chosen = spoken_tiers(tiers)
            self._taken |= dict.fromkeys(tier.name for tier in chosen)
            self._left |= dict.fromkeys(tier.name for tier in tiers if any(cue.text for cue in tier.cues))
        cues = [
            cue._replace(speaker=speaker) if speaker else cue
            for tier, speaker in zip(chosen, map(speaker_of, chosen), strict=True)
            for cue in tier.cues
        ]
        if not cues:
            names = [tier.name for tier in tiers if tier.name and any(cue.text for cue in tier.cues)]
            message = f"It has no transcript, but the tiers {_listed(names)}. --text-column chooses."
            raise Malformed(message if names else "It has no cue with words.", "missing-transcript")
        return sorted(cues, key=lambda cue: cue.start or 0) if len(chosen) > 1 else cues

    def _note_tiers(self) -> None:
        left = [name for name in self._left if name not in self._taken]
        if self._taken:
            others = f", not {_listed(left)}. --text-column chooses" if left else ""
            noun = "tiers" if len(self._taken) > 1 else "tier"
            self._notes.append(f"read the {noun} {_listed(list(self._taken))}{others}.")
        elif left and (wanted := self._options.text_column):
            raise UsageError(
                f"{self._input.given} has no tier of intervals called '{wanted}'. It has {_listed(left)}."
            )


def _listed(names: Sequence[str]) -> str:
    shown = ", ".join(f"'{name[:80]}'" for name in names[:_NAMES_LISTED])
    return f"{shown} and {len(names) - _NAMES_LISTED:,} more" if len(names) > _NAMES_LISTED else shown
