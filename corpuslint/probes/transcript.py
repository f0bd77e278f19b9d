"""Whether the speech is what the row says, by a model that its corpus taught."""

import importlib
from typing import Annotated, NamedTuple

from corpuslint.audio.kernels import Samples, compile_ahead
from corpuslint.listening.cepstra import Analyser
from corpuslint.probes import Clip, ClipProbe, Meter, Unrounded
from corpuslint.schema.columns import Public
from corpuslint.schema.listening import LISTENING_CODE, Unheard

_MOST_SOUNDS = 3500  # a few characters can be many sounds


class _Result(NamedTuple):
    mismatch: Annotated[
        float | None,
        Public("How badly the text fits the speech, at `--depth listen`. 0 is usual, and higher is worse."),
    ] = None
    misfit: Annotated[str | None, "What seems wrong if that is high, one of `Misfit`."] = None
    misfit_seconds: Annotated[float | None, "Where the text ends or starts, with speech beyond it."] = None
    unspoken: Annotated[str | None, "The first or last words, which are not spoken."] = None
    word_frames: Annotated[bytes | None, "Where each word starts and ends, as 16-bit frames."] = None
    unheard: Annotated[str | None, "Why the model could not judge it, one of `Unheard`."] = None


class _Aligner(Meter):
    def __init__(self, clip: Clip) -> None:
        self.clip = clip
        self._analyser = Analyser(clip.sample_rate, clip.channels) if clip.reference.model else None

    def add(self, samples: Samples, unrounded: Unrounded) -> None:
        if self._analyser:
            self._analyser.add(samples)

    def result(self) -> _Result | None:
        from corpuslint.listening.judging import can_be_judged, model_at
        from corpuslint.text.sounds import spelling_of

        text, model = self.clip.reference
        if not (self._analyser and text and model):
            return None
        speech, spelling = self._analyser.speech(), spelling_of(text)
        if self._analyser.is_too_long or len(spelling.sounds) > _MOST_SOUNDS:
            return _Result(unheard=Unheard.TOO_LONG.value)
        if speech is None:
            return _Result(unheard=Unheard.TOO_SHORT.value)
        if not (can_be_judged(spelling) and (verdict := model_at(model).verdict(speech, spelling))):
            return _Result(unheard=Unheard.FEW_LETTERS.value)
        speed = self.clip.output.speed if self.clip.output else 1
        frames = verdict.word_frames
        return _Result(
            round(verdict.mismatch, 2),
            verdict.misfit.value,
            verdict.seconds and verdict.seconds / speed,
            verdict.unspoken and text[slice(*verdict.unspoken)],
            None if frames is None else (frames / speed).astype("<u2").tobytes(),
        )


class Transcript(ClipProbe):
    Result, meter, code = _Result, _Aligner, LISTENING_CODE
    listens = reads_reference = True

    @classmethod
    def prepare(cls) -> None:
        importlib.import_module("corpuslint.listening.judging")
        compile_ahead("corpuslint.listening")
