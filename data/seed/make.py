"""Builds the seed that `corpuslint segment` starts from. README.md beside this file names its sources.

python data/seed/make.py CORPORA [--without LANGUAGE ...] [-o FILE]
"""

import argparse
import csv
from collections.abc import Iterator
from pathlib import Path

import soundfile

from corpuslint.analyses.alignment.baum_welch import aligned_from_a_flat_start
from corpuslint.analyses.alignment.gaussians import Gaussians, estimate
from corpuslint.analyses.alignment.mfcc import MfccExtractor
from corpuslint.analyses.alignment.model import packed_fold
from corpuslint.analyses.alignment.phones import pronunciation_of
from corpuslint.analyses.alignment.states import TRAITS, states_of
from corpuslint.analyses.alignment.utterances import Utterance
from corpuslint.segmenting.model import SEED

CLIPS = 100  # of each language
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


def utterances(clips: list[tuple[Path, str]]) -> Iterator[Utterance]:
    for path, text in clips:
        samples, rate = soundfile.read(path, dtype="int16", always_2d=True)
        (extractor := MfccExtractor(rate, samples.shape[1])).add(samples.ravel())
        pronunciation = pronunciation_of(text)
        if (speech := extractor.speech()) and speech.varies and pronunciation.can_be_judged:
            yield Utterance(speech, text, states_of(pronunciation))


def seed_of(taught: list[Utterance]) -> Gaussians:
    aligned = aligned_from_a_flat_start(sorted(taught, key=lambda each: each.speech.key), lambda: None)
    one_letter = aligned[0].traits[0, LETTER]
    for clip in aligned:
        clip.traits[:, LETTER] = one_letter
    return estimate(aligned, KEPT_TRAITS)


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
        each for name, clips in found.items() if name not in arguments.without for each in utterances(clips)
    ]
    arguments.output.write_bytes(packed_fold(seed_of(taught)))


if __name__ == "__main__":
    main()
