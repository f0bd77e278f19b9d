"""Whether the speech is what the row says, by a model that its corpus taught."""

import importlib
from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from corpuslint.analyses.alignment import FRAMES_A_SECOND, SkipReason
from corpuslint.analyses.alignment.condition import Condition, condition_of
from corpuslint.analyses.alignment.mfcc import MfccExtractor
from corpuslint.audio.kernels import Samples, compile_ahead
from corpuslint.probes import Clip, ClipProbe, Meter, Unrounded
from corpuslint.schema.columns import Columns, Public, columns_of

_MOST_PHONES = 3500  # a few characters can be many phones


class _Result(NamedTuple):
    mismatch: Annotated[
        float | None,
        Public("How badly the text fits the speech, at `--depth listen`. 0 is usual, and higher is worse."),
    ] = None
    misfit: Annotated[str | None, "What seems wrong if that is high, one of `Misfit`."] = None
    misfit_seconds: Annotated[float | None, "Where the text ends or starts, with speech beyond it."] = None
    unspoken: Annotated[str | None, "The first or last words, which are not spoken."] = None
    word_frames: Annotated[bytes | None, "Where each word starts and ends, as 16-bit frames."] = None
    word_mismatch: Annotated[
        float | None,
        Public("How badly the worst stretch of the text or of the speech fits, on the same scale."),
    ] = None
    word_scores: Annotated[bytes | None, "The same for each word, as 16-bit floats. NaN is not judged."] = (
        None
    )
    stretch_start: Annotated[float | None, "Where the worst stretch starts, in seconds."] = None
    stretch_end: Annotated[float | None, "Where it ends."] = None
    stretch_text: Annotated[str | None, "Its words. It is empty where speech has none."] = None
    stretch_after: Annotated[str | None, "The two words before it, or fewer at the start of the text."] = None
    unheard: Annotated[str | None, "Why the model could not judge it, one of `SkipReason`."] = None


def word_times(word_frames: bytes | None) -> NDArray[np.float64]:
    """Reads that column as the second at which each word starts, and the one at which it ends."""
    return np.frombuffer(word_frames or b"", "<u2").reshape(-1, 2) / FRAMES_A_SECOND


class _Scorer(Meter):
    def __init__(self, clip: Clip) -> None:
        self.clip, self._speed = clip, clip.output.speed if clip.output else 1
        self._extractor = MfccExtractor(clip.sample_rate, clip.channels)

    def add(self, samples: Samples, unrounded: Unrounded) -> None:
        self._extractor.add(samples)

    def result(self) -> tuple[Any, ...]:
        powers = self._extractor.powers
        return (
            *(self._fit() or _Result()),
            *(Condition() if powers is None else condition_of(powers, self._speed)),
        )

    def _fit(self) -> _Result | None:
        from corpuslint.analyses.alignment.model import model_at
        from corpuslint.analyses.alignment.phones import pronunciation_of

        text, model = self.clip.reference
        if not (text and model):
            return None
        speech, pronunciation = self._extractor.speech(), pronunciation_of(text)
        if self._extractor.is_too_long or len(pronunciation.phones) > _MOST_PHONES:
            return _Result(unheard=SkipReason.TOO_LONG.value)
        if speech is None:
            return _Result(unheard=SkipReason.TOO_SHORT.value)
        if not (pronunciation.can_be_judged and (score := model_at(model).score(speech, pronunciation))):
            return _Result(unheard=SkipReason.FEW_LETTERS.value)
        result = _Result(
            round(score.mismatch, 2),
            score.misfit.value,
            score.seconds and score.seconds / self._speed,
            score.unspoken and text[slice(*score.unspoken)],
        )
        if not (words := score.words):
            return result

        def quoted(spans: list[tuple[int, int]]) -> str:
            return text[spans[0][0] : spans[-1][1]] if spans else ""

        return result._replace(
            word_frames=(words.frames / self._speed).astype("<u2").tobytes(),
            word_mismatch=round(words.mismatch, 2),
            word_scores=words.scores.astype("<f2").tobytes(),
            stretch_start=words.worst_frames.start / FRAMES_A_SECOND / self._speed,
            stretch_end=words.worst_frames.stop / FRAMES_A_SECOND / self._speed,
            stretch_text=quoted(pronunciation.words[words.worst]),
            stretch_after=quoted(pronunciation.words[: words.worst.start][-2:]),
        )


class Mismatch(ClipProbe):
    Result, meter = _Result, _Scorer
    listens = reads_reference = True

    @classmethod
    def columns(cls) -> Columns:
        return columns_of(_Result) + columns_of(Condition)

    @classmethod
    def prepare(cls) -> None:
        importlib.import_module("corpuslint.analyses.alignment.model")
        compile_ahead(__package__)
