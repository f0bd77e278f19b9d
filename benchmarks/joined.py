"""Long recordings that are joined from clips, so that the time and the place of every word are known."""

import random
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pysubs2
import soundfile
import soxr
import xxhash
from corpora import RATE
from numpy.typing import NDArray
from rapidfuzz.distance import Levenshtein

import corpuslint

# A row for each word: its first and last place among the text's characters, not counting white space,
# then its start and end in seconds. An unwritten word has no places, and an unspoken one no times.
Words = NDArray[np.float64]
PLACES, TIMES = slice(0, 2), slice(2, 4)
SPOILED_SHARE = 0.05
_DRIFTS = (0.001, 25 / 23.976 - 1, -0.001, 0.01, 23.976 / 25 - 1)  # most come from mistaking a frame rate


class Clip(NamedTuple):
    path: Path | None
    seconds: float
    text: str
    words: Words


class Recording(NamedTuple):
    name: str
    clips: Sequence[Clip]
    separator: str = " "
    has_cues: bool = False

    @property
    def seconds(self) -> float:
        return sum(clip.seconds for clip in self.clips)

    @property
    def text(self) -> str:
        """It is one line, since line breaks would give the clips away."""
        return self.separator.join(clip.text for clip in self.clips if clip.text)

    @property
    def words(self) -> Words:
        sizes = np.array([[len(unspaced(clip.text))] * 2 + [clip.seconds] * 2 for clip in self.clips])
        starts = sizes.cumsum(axis=0) - sizes
        return np.concatenate([clip.words + start for clip, start in zip(self.clips, starts, strict=True)])


def unspaced(text: str) -> str:
    return "".join(text.split())


def places(text: str, words: Sequence[str]) -> Words:
    letters, found, end = unspaced(text), [], 0
    for word in map(unspaced, words):
        start = letters.index(word, end)
        found.append((start, (end := start + len(word)) - 1))
    return np.array(found, float).reshape(-1, 2)


def timed_clips(rows: pd.DataFrame, folder: Path) -> list[Clip]:
    """Decodes each `path` into the folder, once. Listening times the words of its true `text`."""
    paths, stored = [folder / f"{path.stem}.wav" for path in rows["path"]], folder / "words.parquet"
    folder.mkdir(parents=True, exist_ok=True)
    if not stored.exists():
        for source, path in zip(rows["path"], paths, strict=True):
            soundfile.write(path, soxr.resample(*soundfile.read(source), RATE).clip(-1, 1), RATE)
        rows.assign(path=paths).to_csv(folder / "clips.csv", columns=["path", "text"], index=False)
        quietly = {"select": "listening", "no_html": True, "no_progress": True, "no_clean": True}
        corpuslint.check(folder / "clips.csv", folder / "out", depth="listen", **quietly).words().to_parquet(
            stored
        )
    clips = []
    for path, text, (_, words) in zip(
        paths, rows["text"], pd.read_parquet(stored).groupby("row"), strict=True
    ):
        seconds = soundfile.info(path).duration
        # A word that listening cannot time is put at the edge of its neighbour.
        start = words["start"].fillna(words["end"].ffill()).bfill().fillna(seconds / 2)
        times = np.column_stack([start, words["end"].fillna(start)])
        clips.append(Clip(path, seconds, text, np.hstack([places(text, words["word"]), times])))
    return clips


def unwritten(clip: Clip) -> Clip:
    return clip._replace(text="", words=clip.words * [np.nan, np.nan, 1, 1])


def unspoken(clip: Clip) -> Clip:
    return Clip(None, 0, clip.text, clip.words * [1, 1, np.nan, np.nan])


def spoiled(recording: Recording, preamble: Sequence[Clip]) -> Recording:
    dice, clips = random.Random(recording.name), list(recording.clips)
    count = int(SPOILED_SHARE * len(clips) + dice.random())
    for turn, place in enumerate(dice.sample(range(len(clips)), 2 * count)):
        clips[place] = (unwritten, unspoken)[turn % 2](clips[place])
    return recording._replace(clips=[*map(unwritten, preamble), *clips])


def retyped(clip: Clip, text: str) -> Clip:
    """Gives an English clip another text. A word keeps its times if it is still spelt the same."""
    typed = re.findall(r"\w+(?:['’]\w+)*", text)
    true = [unspaced(clip.text)[int(first) : int(last) + 1] for first, last in clip.words[:, PLACES]]
    words = np.hstack([places(text, typed), np.full((len(typed), 2), np.nan)])
    is_lost = np.ones(len(true), bool)
    spellings = ([re.sub(r"\W", "", word.lower()) for word in side] for side in (true, typed))
    for old, new, count in Levenshtein.editops(*spellings).as_matching_blocks():
        words[new : new + count, TIMES] = clip.words[old : old + count, TIMES]
        is_lost[old : old + count] = False
    return clip._replace(text=text, words=np.vstack([words, unwritten(clip).words[is_lost]]))


def subtitles(recording: Recording) -> pysubs2.SSAFile:
    """Cues of 5 to 12 words, which are 2 to 8 s late, drift, and are each a little off besides."""
    dice, cues, first = random.Random(recording.name), pysubs2.SSAFile(), 0
    offset, drift = dice.uniform(2, 8), dice.choice(_DRIFTS)
    words, times = recording.text.split(), recording.words[:, TIMES] * (1 + drift) + offset
    assert len(words) == len(times)
    while first < len(words):
        stop = min(first + dice.randint(5, 12), len(words))
        start = round(1000 * (times[first, 0] + dice.uniform(-0.3, 0.1)))
        end = round(1000 * (times[stop - 1, 1] + dice.uniform(0, 0.4)))
        if cues:
            cues[-1].end = min(cues[-1].end, start)
        cues.append(pysubs2.SSAEvent(start, end, " ".join(words[first:stop])))
        first = stop
    return cues


def write(recording: Recording, folder: Path, store: Path) -> None:
    """Puts the audio and its text into the folder. The audio is joined once, and kept in the store."""
    paths = [clip.path for clip in recording.clips if clip.path]
    audio = store / f"{xxhash.xxh64_hexdigest(' '.join(path.name for path in paths).encode())}.wav"
    if not audio.exists():
        store.mkdir(parents=True, exist_ok=True)
        with soundfile.SoundFile(audio.with_stem("draft"), "w", RATE, 1) as file:
            for path in paths:
                file.write(soundfile.read(path, dtype="int16")[0])
        audio.with_stem("draft").rename(audio)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{recording.name}.wav").hardlink_to(audio)
    if recording.has_cues:
        subtitles(recording).save(str(folder / f"{recording.name}.srt"))
    else:
        (folder / f"{recording.name}.txt").write_text(f"{recording.text}\n", "utf-8")
