"""Speed of `check` on the manifests that people really have, beside plain English in a CSV.

    python benchmarks/forms.py WORK_DIR [FORM...]

All forms list the same 120,000 WAV clips. Nothing else should be running.
"""

import csv
import functools
import hashlib
import json
import random
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from corpora import LINKED, POOL, RATE, Corpus
from processes import baseline
from speed import WORKERS, check, medians

_WORDS = """в на с по и а но что как это не он она мы они вы уже ещё очень только всегда сегодня завтра
    утром вечером город река дорога работа время человек вопрос решение страна история учитель письмо
    собрание библиотека путешествие правительство возможность исследование объявление новый старый большой
    тихий зелёный последний важный общий международный следующий говорит знает читает ждёт решили пришли
    увидели рассказал продолжается обсуждали согласился необходимо хорошо быстро поэтому например""".split()  # noqa: SIM905
_HYPHENATED = ("кто-то", "по-прежнему", "из-за", "всё-таки", "северо-запад", "научно-технический")
_NAMES = ("Россия", "Москва", "Сергей", "Анна", "Греция", "Волга", "ООН")
_UNSPEAKABLE = ("2019", "15", "3,5", "Google", "iPhone", "XX")
# What becomes of a word, and how often.
_SHAPES = {"{}": 830, "{},": 110, "{} —": 15, "{}:": 6, "«{}»": 8, '"{}"': 8, "({})": 1, "{}...": 2, "{}.": 5}
_ENDINGS = {".": 80, "?": 9, "!": 7, "...": 2, "…": 1, "?!": 1}
_SHARE_OF_UNSPEAKABLE_ROWS = 0.02
_CHARACTERS_A_SECOND = 13
_WAV_HEADER_BYTES = 44
_VOICE_COLUMNS = ("client_id", "path", "sentence", "up_votes", "down_votes", "age", "gender", "accents",
                  "locale", "segment")  # fmt: skip
_COMMANDS = (
    "sox {} -t wav -r 16000 - |",
    "/usr/bin/sox -t wav {} -c 1 -b 16 -t wav - |",
    "cat {} | sox -t wav - -t wav - speed 0.9 |",
    "sox {} -t wav - | sox -t wav - -t wav - speed 1.1 |",
)


class Clip(NamedTuple):
    path: str  # from the folder `clips`
    size: int
    seconds: float
    speaker: str
    text: str


def sentence(chance: random.Random, length: float) -> str:
    def one_of(weights: dict[str, int]) -> str:
        return chance.choices(list(weights), list(weights.values()))[0]

    def word() -> str:
        return chance.choice(chance.choices((_WORDS, _HYPHENATED, _NAMES), (93, 2, 5))[0])

    words = [word()]
    while sum(map(len, words)) + len(words) < length - 10:
        words.append(one_of(_SHAPES).format(word()))
    if chance.random() < _SHARE_OF_UNSPEAKABLE_ROWS:
        words.append(chance.choice(_UNSPEAKABLE))
    text = " ".join([*words, word()]) + one_of(_ENDINGS)
    return text[0].upper() + text[1:]


class Forms:
    """The corpus's clips under other manifests, in `folder`. Built once, then found again."""

    def __init__(self, corpus: Corpus, folder: Path) -> None:
        self._corpus, self.folder = corpus, folder
        if not (folder / "clips").exists():
            folder.mkdir(parents=True, exist_ok=True)
            self._build()
            (folder / "clips").symlink_to(corpus.folder / "clips")

    def _clips(self) -> Iterable[Clip]:
        chance = random.Random(0)
        for line in self._corpus.csv.read_text().splitlines()[1:]:
            path, size, _ = line.removeprefix("clips/").split(",")
            seconds = (int(size) - _WAV_HEADER_BYTES) / 2 / RATE
            text = sentence(chance, seconds * _CHARACTERS_A_SECOND)
            yield Clip(path, int(size), round(seconds, 3), path.partition("/")[0], text)

    def _build(self) -> None:
        clips = list(self._clips())
        for name, record in (
            (
                "nemo.json",
                lambda path, clip: {"audio_filepath": path, "duration": clip.seconds, "text": clip.text},
            ),
            (
                "generic.jsonl",
                lambda path, clip: {"path": path, "speaker": clip.speaker, "sentence": clip.text},
            ),
        ):
            records = (record(f"clips/{clip.path}", clip) for clip in clips)
            self._write(name, (json.dumps(each, ensure_ascii=False) for each in records))
        client = functools.cache(lambda speaker: hashlib.sha512(speaker.encode()).hexdigest())
        voices = [_VOICE_COLUMNS] + [
            (client(clip.speaker), clip.path, clip.text, "2", "0", "thirties", "male", "", "ru", "")
            for clip in clips
        ]
        self._write("raw.tsv", map("\t".join, voices))
        self._write_quoted("quoted.tsv", "\t", voices)
        table = ((f"clips/{clip.path}", clip.size, clip.text) for clip in clips)
        self._write_quoted("quoted.csv", ",", [("wav_filename", "wav_filesize", "transcript"), *table])
        (self.folder / "commands").mkdir(exist_ok=True)
        for name in ("text", "utt2spk", "spk2utt"):
            (self.folder / "commands" / name).write_bytes((self._corpus.kaldi / name).read_bytes())
        entries = (line.split(" ", 1) for line in (self._corpus.kaldi / "wav.scp").read_text().splitlines())
        self._write(
            "commands/wav.scp",
            (
                f"{id} {_COMMANDS[row % len(_COMMANDS)].format(path)}"
                for row, (id, path) in enumerate(entries)
            ),
        )

    def _write(self, name: str, lines: Iterable[str]) -> None:
        (self.folder / name).write_text("".join(f"{line}\n" for line in lines), "utf-8")

    def _write_quoted(self, name: str, delimiter: str, rows: Iterable[Iterable[object]]) -> None:
        with (self.folder / name).open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, delimiter=delimiter, lineterminator="\n").writerows(rows)


_RUSSIAN = ("--alphabet", "ru")
_UNSAFE = (*_RUSSIAN, "--unsafe-fixes")
# The manifest, and the flags.
FORMS = {
    "nemo": ("nemo.json", _UNSAFE),
    "nemo-unfixed": ("nemo.json", _RUSSIAN),
    "nemo-fix": ("nemo.json", (*_RUSSIAN, "--fix")),
    "nemo-normalize": ("nemo.json", (*_RUSSIAN, "--normalize", "lower,punctuation")),
    "jsonl": ("generic.jsonl", _UNSAFE),
    "common-voice": ("raw.tsv", _UNSAFE),
    "common-voice-quoted": ("quoted.tsv", _UNSAFE),
    "quoted-csv": ("quoted.csv", _UNSAFE),
    "commands": ("commands", ("--alphabet", "en")),
}


def compare(work: Path, names: Iterable[str]) -> None:
    corpus = Corpus(work, 120_000, POOL)
    forms = Forms(corpus, work / "forms")
    baseline("read", corpus.paths, WORKERS)
    sides = {
        name: functools.partial(check, work, forms.folder / FORMS[name][0], *FORMS[name][1], *LINKED)
        for name in names
    }
    plain, *others = medians(lambda: check(work, corpus.csv, "--alphabet", "en", *LINKED), *sides.values())
    print(f"{corpus.rows:,} rows of plain English in a CSV: {plain:.1f} s")
    for name, seconds in zip(sides, others, strict=True):
        flags = " ".join(FORMS[name][1])
        print(f"  {name}, with {flags}: {seconds:.1f} s, {seconds / plain:.2f} times as long")


if __name__ == "__main__":
    if len(sys.argv) < 2 or not set(sys.argv[2:]) <= FORMS.keys():
        sys.exit(f"{__doc__}\nForms: {', '.join(FORMS)}")
    compare(Path(sys.argv[1]).resolve(), sys.argv[2:] or FORMS)
