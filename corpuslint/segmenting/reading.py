"""A recording with its text, as the aligner takes them."""

from typing import NamedTuple

from corpuslint.analyses.alignment.gaussians import Gaussians
from corpuslint.analyses.alignment.mfcc import Floats, with_deltas
from corpuslint.schema.arrays import Mask, Positions
from corpuslint.segmenting import Recording
from corpuslint.segmenting.speech import Speech
from corpuslint.segmenting.transcript import Transcript


class Heard(NamedTuple):
    terms: Floats  # as `AcousticModel.frame_terms` gives them
    loud: Mask


class Reading(NamedTuple):
    speech: Speech
    transcript: Transcript

    @classmethod
    def of(cls, recording: Recording) -> "Reading":
        return cls(Speech.load(recording.features), Transcript(recording.passages))

    def first(self, frames: int) -> "Reading":
        """Keeps the start of the speech, and all of the text."""
        return self._replace(speech=self.speech.first(frames))

    def heard(self, model: Gaussians, frames: Positions) -> Heard:
        return Heard(model.terms_of(with_deltas(self.speech.cepstra[frames])), self.speech.loud[frames])
