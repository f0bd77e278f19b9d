"""Long recordings of the made-up language, in which the time of every word is known."""

import re
from typing import NamedTuple

import numpy as np
from builders import encoded, put
from toy_speech import RATE, seconds_until_end_of, sentence, speech

import corpuslint


class Talk(NamedTuple):
    samples: np.ndarray
    sentences: list  # each has its start, its end and its text
    words: list  # likewise

    @property
    def text(self):
        return " ".join(text for _, _, text in self.sentences)

    @property
    def seconds(self):
        return len(self.samples) / RATE

    def said_between(self, start, end):
        """Gives the words that are spoken there. A word that is cut in two ends in a dash."""
        return [
            word + "-" * (first < start - 0.05 or last > end + 0.05)
            for first, last, word in self.words
            if first < end - 0.05 and last > start + 0.05
        ]

    def save(self, path):
        return put(path, encoded(self.samples))


def talk(first, count):
    parts, sentences, words, at = [], [], [], 0.0
    for said in map(sentence, range(first, first + count)):
        written = f"{said.capitalize()}."
        sentences.append((at + seconds_until_end_of(""), at + seconds_until_end_of(said), written))
        words += [
            (
                at + seconds_until_end_of(said[: each.start()]),
                at + seconds_until_end_of(said[: each.end()]),
                each[0],
            )
            for each in re.finditer(r"\S+", written)
        ]
        parts.append(speech(said))
        at += len(parts[-1]) / RATE
    return Talk(np.concatenate(parts), sentences, words)


def subtitles(cues):
    def clock(seconds):
        return f"00:{seconds // 60:02.0f}:{seconds % 60:06.3f}".replace(".", ",")

    return "".join(
        f"{number}\n{clock(start) if start else '00:0O'} --> {clock(end)}\n{text}\n\n"
        for number, (start, end, text) in enumerate(cues, 1)
    )


def segment(inputs=(), output="cut", **options):
    return corpuslint.segment(inputs, output, **{"no_progress": True, "workers": 1} | options)
