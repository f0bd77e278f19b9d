"""The same clips under the manifests that people really have."""

import functools
import hashlib
import json
import random
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from corpora import RATE, Corpus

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


class Manifests:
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
        records = (
            {"audio_filepath": f"clips/{clip.path}", "duration": clip.seconds, "text": clip.text}
            for clip in clips
        )
        self._write("nemo.json", (json.dumps(each, ensure_ascii=False) for each in records))
        client = functools.cache(lambda speaker: hashlib.sha512(speaker.encode()).hexdigest())
        voices = [_VOICE_COLUMNS] + [
            (client(clip.speaker), clip.path, clip.text, "2", "0", "thirties", "male", "", "ru", "")
            for clip in clips
        ]
        self._write("raw.tsv", map("\t".join, voices))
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
