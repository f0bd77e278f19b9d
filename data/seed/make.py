"""Builds the seed that `corpuslint segment` starts from. README.md beside this file names its sources.

python data/seed/make.py CORPORA [--without LANGUAGE ...] [-o FILE]
"""

import argparse
import csv
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import scipy.signal
import soundfile
import soxr
from numpy.typing import NDArray

from corpuslint.analyses.alignment.aligner import fits_of
from corpuslint.analyses.alignment.baum_welch import aligned_from_a_flat_start, statistics_of
from corpuslint.analyses.alignment.gaussians import Gaussians, estimate
from corpuslint.analyses.alignment.mfcc import Features, Floats, MfccExtractor
from corpuslint.analyses.alignment.model import packed_fold
from corpuslint.analyses.alignment.phones import pronunciation_of
from corpuslint.analyses.alignment.states import TRAITS, states_of
from corpuslint.analyses.alignment.utterances import Utterance
from corpuslint.segmenting.model import SEED

CLIPS, RATE = 100, 16_000  # of each language
# A letter, and a place in a word, sound different in each language. Finer traits fit a new one no better.
LETTER, KEPT_TRAITS = list(TRAITS).index("letter"), list(TRAITS).index("far neighbour") + 1


def languages(corpora: Path) -> dict[str, list[tuple[Path, str]]]:
    def rows(table: Path, delimiter: str) -> list[dict[str, str]]:
        return list(csv.DictReader(table.read_text("utf-8").splitlines(), delimiter=delimiter))

    folders = {each.name: each for each in sorted((corpora / "common-voice-6.1").iterdir())}
    found = {
        name: [
            (folder / "clips" / row["path"], row["sentence"]) for row in rows(folder / "validated.tsv", "\t")
        ]
        for name, folder in (folders | {"tw": corpora / "common-voice-twi"}).items()
    }
    english = corpora / "common-voice-en-votes"
    found["en"] = [
        (english / row["path"], row["text"])
        for row in rows(english / "manifest.csv", ",")
        if row["verdict"] == "validated"
    ]
    return {name: clips[:: len(clips) // CLIPS][:CLIPS] for name, clips in found.items()}


class Clip(NamedTuple):
    utterance: Utterance
    variants: list[Floats]  # its features as it is, in an echoing room, and in noise


def in_a_room(samples: NDArray, dice: np.random.Generator) -> NDArray:
    decay = dice.uniform(0.03, 0.08) * RATE  # of the echo's power, in samples
    echo = dice.normal(size=RATE // 2) * np.exp(-np.arange(RATE // 2) / decay / 2)
    echo *= np.sqrt(dice.uniform(0.5, 3) / decay)
    return samples + scipy.signal.fftconvolve(samples, echo)[: len(samples)]


def in_noise(samples: NDArray, dice: np.random.Generator) -> NDArray:
    noise = scipy.signal.lfilter([1], [1, -dice.uniform(0, 0.95)], dice.normal(size=len(samples)))
    return samples + noise * samples.std() / noise.std() / 10 ** (dice.uniform(0, 10) / 20)


def speech_of(samples: NDArray) -> Features | None:
    (extractor := MfccExtractor(RATE, 1)).add((samples * 30_000 / abs(samples).max()).astype(np.int16))
    return extractor.speech()


def clips_of(rows: list[tuple[Path, str]]) -> Iterator[Clip]:
    dice = np.random.default_rng(0)
    for path, text in rows:
        samples, rate = soundfile.read(path)
        samples, pronunciation = soxr.resample(samples, rate, RATE), pronunciation_of(text)
        if (speech := speech_of(samples)) and speech.varies and pronunciation.can_be_judged:
            others = [speech_of(change(samples, dice)) for change in (in_a_room, in_noise)]
            variants = [each.features() for each in (speech, *others)]
            yield Clip(Utterance(speech, text, states_of(pronunciation)), variants)


def seed_of(clips: list[Clip]) -> Gaussians:
    """Aligns the clips as they are, and learns from all their variants."""
    clips = sorted(clips, key=lambda each: each.utterance.speech.key)
    clean = aligned_from_a_flat_start([each.utterance for each in clips], lambda: None)
    teacher, taught = estimate(clean), []
    for ((speech, _, states), variants), own in zip(clips, clean, strict=True):
        fits, transitions, _ = fits_of(teacher, teacher.frame_terms(speech), states)
        states.traits[:, LETTER] = clean[0].traits[0, LETTER]
        taught += [
            statistics_of(states, each, fits, transitions)[1]._replace(weight=own.weight) for each in variants
        ]
    return estimate(taught, KEPT_TRAITS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("corpora", type=Path, help="the folder that holds the Common Voice folders")
    parser.add_argument("--without", nargs="*", default=[], metavar="LANGUAGE")
    parser.add_argument("-o", "--output", type=Path, default=SEED)
    arguments = parser.parse_args()
    found = languages(arguments.corpora)
    if unknown := set(arguments.without) - found.keys():
        parser.error(f"{', '.join(sorted(unknown))}: not among {', '.join(found)}")
    taught = [
        each for name, clips in found.items() if name not in arguments.without for each in clips_of(clips)
    ]
    arguments.output.write_bytes(packed_fold(seed_of(taught)))


if __name__ == "__main__":
    main()
