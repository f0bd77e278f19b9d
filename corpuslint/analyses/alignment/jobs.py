"""In the child: describing the clips of a sample, and learning from them."""

from pathlib import Path
from typing import Annotated, Any, NamedTuple, TypeVar

import msgspec

from corpuslint.analyses.alignment import (
    FRAMES_A_SECOND,
    NETWORKS,
    Example,
    NetworksToTest,
    NetworkToTrain,
    Sampled,
    TrainedModel,
)
from corpuslint.analyses.alignment.baum_welch import train_gaussians
from corpuslint.analyses.alignment.mfcc import MfccExtractor
from corpuslint.analyses.alignment.model import Model, fold_of, packed_fold, unpacked_fold
from corpuslint.analyses.alignment.network_training import train_network
from corpuslint.analyses.alignment.self_test import self_tested
from corpuslint.analyses.alignment.utterances import (
    FEWEST_CLIPS,
    Utterance,
    utterances_of,
    within_budget,
    without_duplicates,
)
from corpuslint.audio.kernels import Samples, compile_ahead
from corpuslint.measure.decoding import Decoder
from corpuslint.probes import Clip, ClipProbe, Meter, Unrounded
from corpuslint.schema.columns import Hash
from corpuslint.schema.facts import AudioFacts
from corpuslint.schema.jobs import Worker
from corpuslint.storage.blob import Heartbeat

T = TypeVar("T")

_FEWEST_SECONDS_OF_SPEECH, _SECONDS_OF_SPEECH_FOR_NETWORKS = 25, 15 * 60
# In frames, and in cells of one state at one frame: a little over one hour, and over four.
_BUDGET_OF_GAUSSIANS, _BUDGET_OF_NETWORKS = (200_000, 60_000_000), (750_000, 600_000_000)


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

    @classmethod
    def prepare(cls) -> None:
        compile_ahead(MfccExtractor.__module__)  # every child samples, and few of them train


class Sampler(Decoder):
    joins_runs = False

    def __init__(self, beat: Heartbeat) -> None:
        super().__init__(beat, _Description)

    def finish(self, results: list[Any]) -> list[list[Sampled]]:
        def sampled(answer: tuple[Any, ...]) -> Sampled:
            *facts, speech, key = answer
            return Sampled(speech, key, cacheable=AudioFacts(*facts).cacheable)

        return [list(map(sampled, views)) for views in super().finish(results)]


class _Trainer(Worker):
    """Each item is the path of a file that says what to do."""

    def __init__(self, beat: Heartbeat) -> None:
        super().__init__(beat)
        compile_ahead(__package__)


class GaussianTrainer(_Trainer):
    def work(self, item: str) -> list[TrainedModel]:
        rows, offered = _offered(_read(item, str))
        distinct = without_duplicates(offered)
        utterances = within_budget(distinct, *_BUDGET_OF_GAUSSIANS)
        if len(offered) >= FEWEST_CLIPS and len({each.states.key for each in offered}) == 1:
            return [_amount(utterances, TrainedModel(fitting=0.0))]  # there is nothing to shuffle
        if len(utterances) < FEWEST_CLIPS or _seconds_of_speech(utterances) < _FEWEST_SECONDS_OF_SPEECH:
            duplicates = len(offered) - len(distinct)
            return [TrainedModel(unsuitable=rows - duplicates >= FEWEST_CLIPS > len(utterances))]
        learnt = self_tested(train_gaussians(utterances, self._beat), utterances, self._beat)
        seconds = _seconds_of_speech(within_budget(distinct, *_BUDGET_OF_NETWORKS))
        can_teach = bool(learnt.model) and seconds >= _SECONDS_OF_SPEECH_FOR_NETWORKS
        return [_amount(utterances, learnt._replace(can_teach=can_teach))]


class NetworkTrainer(_Trainer):
    def work(self, item: str) -> list[TrainedModel]:
        task = _read(item, NetworkToTrain)
        others = [
            each for each in _for_networks(task.examples) if fold_of(each.speech, NETWORKS) != task.fold
        ]
        teachers = Model.unpacked(task.teacher).folds
        with open(task.progress, "wb", buffering=0) as file:

            def progress(share: float) -> None:
                self._beat()
                file.write(b"." * (round(100 * share) - file.tell()))

            return [TrainedModel(packed_fold(train_network(others, teachers, progress)))]


class NetworkTester(_Trainer):
    def work(self, item: str) -> list[TrainedModel]:
        task = _read(item, NetworksToTest)
        utterances = _for_networks(task.examples)
        learnt = self_tested(list(map(unpacked_fold, task.networks)), utterances, self._beat)
        return [_amount(utterances, learnt._replace(is_network=True))]


def _read(path: str, kind: type[T]) -> T:
    return msgspec.msgpack.decode(Path(path).read_bytes(), type=kind)


def _offered(path: str) -> tuple[int, list[Utterance]]:
    """Counts the examples in a file, and gives those that can be learnt from."""
    examples = _read(path, list[Example])
    return len(examples), utterances_of(examples)


def _for_networks(path: str) -> list[Utterance]:
    return within_budget(without_duplicates(_offered(path)[1]), *_BUDGET_OF_NETWORKS)


def _amount(utterances: list[Utterance], learnt: TrainedModel) -> TrainedModel:
    seconds = sum(len(each.speech.loud) for each in utterances) / FRAMES_A_SECOND
    return learnt._replace(clips=len(utterances), seconds=seconds)


def _seconds_of_speech(utterances: list[Utterance]) -> float:
    return sum(int(each.speech.loud.sum()) for each in utterances) / FRAMES_A_SECOND
