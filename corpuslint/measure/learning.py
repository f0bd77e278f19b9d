"""In the child: describing the clips of a sample, and learning from them."""

from pathlib import Path
from typing import Annotated, Any, NamedTuple

import msgspec

from corpuslint.audio.kernels import Samples, compile_ahead
from corpuslint.listening.cepstra import Analyser
from corpuslint.listening.teaching import teach
from corpuslint.measure.decoding import Decoder
from corpuslint.probes import Clip, ClipProbe, Meter, Unrounded
from corpuslint.schema.columns import Hash
from corpuslint.schema.facts import AudioFacts
from corpuslint.schema.jobs import Worker
from corpuslint.schema.listening import Example, Learnt, Sampled
from corpuslint.storage.blob import Heartbeat


class _Result(NamedTuple):
    speech: Annotated[bytes, "Packed."]
    speech_key: Annotated[Hash, "A hash of its samples."]


class _Extractor(Meter):
    def __init__(self, clip: Clip) -> None:
        self._analyser = Analyser(clip.sample_rate, clip.channels)

    def add(self, samples: Samples, unrounded: Unrounded) -> None:
        self._analyser.add(samples)

    def result(self) -> _Result | None:
        speech = self._analyser.speech()
        return speech and _Result(speech.packed(), Hash(speech.key))


class _Description(ClipProbe):
    Result, meter = _Result, _Extractor


class Sampler(Worker):
    def __init__(self, beat: Heartbeat) -> None:
        compile_ahead("corpuslint.listening")
        self._decoder = Decoder(beat, _Description)

    def expect(self, items: list[Any]) -> None:
        self._decoder.expect(items)

    def work(self, item: Any) -> Any:
        return self._decoder.work(item)

    def finish(self, results: list[Any]) -> list[list[Sampled]]:
        def sampled(answer: tuple[Any, ...]) -> Sampled:
            *facts, speech, key = answer
            return Sampled(speech, key, cacheable=AudioFacts(*facts).cacheable)

        return [list(map(sampled, views)) for views in self._decoder.finish(results)]


class Learner(Worker):
    """Each item is a file of examples."""

    def __init__(self, beat: Heartbeat) -> None:
        compile_ahead("corpuslint.listening")
        self._beat = beat

    def work(self, item: str) -> list[Learnt]:
        return [teach(msgspec.msgpack.decode(Path(item).read_bytes(), type=list[Example]), self._beat)]
