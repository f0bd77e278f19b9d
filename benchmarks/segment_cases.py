"""The inputs on which `corpuslint segment` is measured."""

import functools
import itertools
import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

import pandas as pd
from joined import Clip, Recording, retyped, spoiled, timed_clips, unspoken, unwritten

TUNED_LANGUAGES = ("ar", "de", "fa", "ja", "ru", "th", "zh-CN")
OTHER_LANGUAGES = ("cv", "pt", "rw", "tr", "tw")
_CLIPS_OF_A_LANGUAGE, _PREAMBLE_SECONDS = 100, 15
Part = TypeVar("Part", Clip, Recording)


class Run(NamedTuple):
    """This is what one command is given."""

    name: str
    recordings: Sequence[Recording]
    language: str | None = None  # which the seed must not have heard


def speaker(recording: Recording) -> str:
    return recording.name.split("-")[0]


def is_tuned(recording: Recording) -> bool:
    """Says whether the aligner's constants were chosen on this speaker or language."""
    number = speaker(recording)
    return int(number) % 3 != 0 if number.isdigit() else recording.name not in OTHER_LANGUAGES


def lasting(parts: Iterable[Part], seconds: float) -> list[Part]:
    """Gives the first ones, until they last so long."""
    taken = []
    for part in parts:
        taken.append(part)
        if (seconds := seconds - part.seconds) <= 0:
            break
    return taken


class Sources:
    def __init__(self, work: Path, corpora: Path, only_tuned: bool = False) -> None:
        self.work, self.corpora, self._only_tuned = work, corpora, only_tuned
        self.languages = TUNED_LANGUAGES if only_tuned else TUNED_LANGUAGES + OTHER_LANGUAGES

    def librispeech(self, name: str) -> pd.DataFrame:
        folder = self.corpora / "librispeech-crowd"
        rows = pd.read_csv(folder / f"{name}.csv", keep_default_na=False)
        return rows.assign(path=[folder / path for path in rows["path"]])

    @functools.cached_property
    def chapters(self) -> list[Recording]:
        clips = timed_clips(self.librispeech("truth"), self.work / "clips/librispeech")
        groups = itertools.groupby(clips, lambda clip: clip.path.stem.rpartition("-")[0])
        chapters = [Recording(name, list(own)) for name, own in groups]
        return [each for each in chapters if is_tuned(each) or not self._only_tuned]

    @property
    def by_speaker(self) -> list[list[Recording]]:
        return [list(own) for _, own in itertools.groupby(self.chapters, speaker)]

    def other(self, chapter: Recording) -> Recording:
        """Gives another chapter, by the same reader if there is one."""
        place = [each.name for each in self.chapters].index(chapter.name)
        others = self.chapters[place + 1 :] + self.chapters[:place]
        return max(others, key=lambda each: speaker(each) == speaker(chapter))

    def spoiled(self, chapter: Recording) -> Recording:
        return spoiled(chapter, lasting(self.other(chapter).clips, _PREAMBLE_SECONDS))

    def language(self, name: str) -> Recording:
        folder = self.corpora / ("common-voice-twi" if name == "tw" else f"common-voice-6.1/{name}")
        rows = pd.read_csv(folder / "validated.tsv", sep="\t", quoting=3).head(_CLIPS_OF_A_LANGUAGE)
        rows = rows.assign(path=[folder / "clips" / path for path in rows["path"]], text=rows["sentence"])
        clips = timed_clips(rows, self.work / "clips" / name)
        return Recording(name, clips, "" if name in ("ja", "zh-CN") else " ")


def chapters(sources: Sources) -> Iterator[Run]:
    yield Run("all", sources.chapters)


def subtitles(sources: Sources) -> Iterator[Run]:
    yield Run("all", [each._replace(has_cues=True) for each in sources.chapters])


def spoiled_chapters(sources: Sources) -> Iterator[Run]:
    yield Run("all", list(map(sources.spoiled, sources.chapters)))


def languages(sources: Sources) -> Iterator[Run]:
    for name in sources.languages:
        yield Run(name, [sources.language(name)], name)


def spoiled_languages(sources: Sources) -> Iterator[Run]:
    for run in languages(sources):
        (whole,) = run.recordings
        preamble = lasting(whole.clips, _PREAMBLE_SECONDS)
        yield run._replace(recordings=[spoiled(whole._replace(clips=whole.clips[len(preamble) :]), preamble)])


def crowd(sources: Sources) -> Iterator[Run]:
    for name in ("libricrowd", "crowdspeech-1"):
        rows = sources.librispeech(name)
        typed = {path.stem: text for path, text in zip(rows["path"], rows["text"], strict=True)}
        yield Run(
            name,
            [
                each._replace(clips=[retyped(clip, typed.get(clip.path.stem, "")) for clip in each.clips])
                for each in sources.chapters
            ],
        )


def _mistaken(sources: Sources, chapter: Recording) -> Recording:
    return chapter._replace(
        clips=[*map(unwritten, chapter.clips), *map(unspoken, sources.other(chapter).clips)]
    )


def wrong_text(sources: Sources) -> Iterator[Run]:
    """No recording of the run has its own text, so there is nothing right to learn from."""
    mistaken = [_mistaken(sources, own[0]) for own in sources.by_speaker]
    yield Run("all", mistaken)
    yield from (Run(each.name, [each]) for each in mistaken[::10])


def three_minutes(sources: Sources) -> Iterator[Run]:
    for own in sources.by_speaker[::2]:
        clips = lasting((clip for chapter in own for clip in chapter.clips), 175)
        yield Run(own[0].name, [own[0]._replace(clips=clips)])


def _rounds(sources: Sources) -> Iterator[Recording]:
    """Yields the chapters without end. After the first round, each has its clips in a new order."""
    yield from sources.chapters
    for turn, each in enumerate(itertools.cycle(sources.chapters)):
        yield Recording(f"{each.name}-{turn}", random.Random(turn).sample(each.clips, len(each.clips)))


def five_hours(sources: Sources) -> Iterator[Run]:
    yield Run("all", lasting(_rounds(sources), 5 * 3600))


def one_recording(hours: int, sources: Sources) -> Iterator[Run]:
    clips = (clip for each in _rounds(sources) for clip in each.clips)
    yield Run("all", [Recording("long", lasting(clips, 3600 * hours))])


CASES: dict[str, Callable[[Sources], Iterator[Run]]] = {
    "chapters": chapters,
    "subtitles": subtitles,
    "spoiled": spoiled_chapters,
    "languages": languages,
    "spoiled-languages": spoiled_languages,
    "crowd": crowd,
    "wrong-text": wrong_text,
    "3-minutes": three_minutes,
    "5-hours": five_hours,
    "1-hour-file": functools.partial(one_recording, 1),
    "10-hour-file": functools.partial(one_recording, 10),
}
