"""In the child: describing the clips of a sample, and learning from them."""

from pathlib import Path
from typing import Annotated, Any, NamedTuple

import msgspec

from corpuslint.analyses.alignment import Example, Sampled, TrainedModel
from corpuslint.analyses.alignment.mfcc import MfccExtractor
from corpuslint.analyses.alignment.training import train_model
from corpuslint.audio.kernels import Samples, compile_ahead
from corpuslint.measure.decoding import Decoder
from corpuslint.probes import Clip, ClipProbe, Meter, Unrounded
from corpuslint.schema.columns import Hash
from corpuslint.schema.facts import AudioFacts
from corpuslint.schema.jobs import Worker
from corpuslint.storage.blob import Heartbeat


class _Result(NamedTuple):
    speech: Annotated[bytes, "Packed."]
    speech_key: Annotated[Hash, "A hash of its samples."]


class _Extractor(Meter):
    def __init__(self, clip: Clip) -> None:
        self._extractor = MfccExtractor(clip.sample_rate, clip.channels)

    def add(self, samples: Samples, unrounded: Unrounded) -> None:
        self._extractor.add(samples)

    def result(self) -> _Result | None:
        speech = self._extractor.speech()
        return speech and _Result(speech.packed(), Hash(speech.key))


class _Description(ClipProbe):
    Result, meter = _Result, _Extractor


class Sampler(Decoder):
    joins_runs = False

    def __init__(self, beat: Heartbeat) -> None:
        super().__init__(beat, _Description)
        compile_ahead(__package__)

    def finish(self, results: list[Any]) -> list[list[Sampled]]:
        def sampled(answer: tuple[Any, ...]) -> Sampled:
            *facts, speech, key = answer
            return Sampled(speech, key, cacheable=AudioFacts(*facts).cacheable)

        return [list(map(sampled, views)) for views in super().finish(results)]


class Trainer(Worker):
    """A trainer trains one model for each item, which is a file of examples."""

    def __init__(self, beat: Heartbeat) -> None:
        compile_ahead(__package__)
        self._beat = beat

    def work(self, item: str) -> list[TrainedModel]:
        return [train_model(msgspec.msgpack.decode(Path(item).read_bytes(), type=list[Example]), self._beat)]
