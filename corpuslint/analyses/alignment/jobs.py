"""In the child: describing the clips of a sample, and learning from them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import msgspec

from corpuslint.analyses.alignment import FRAMES_A_SECOND, NETWORKS, Example, Lesson, Sampled, TrainedModel
from corpuslint.analyses.alignment.acoustic_model import AcousticModel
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
    """A trainer does one lesson for each item, which is the file that holds it."""

    def __init__(self, beat: Heartbeat) -> None:
        compile_ahead(__package__)
        self._beat = beat

    def work(self, item: str) -> list[TrainedModel]:
        lesson = msgspec.msgpack.decode(Path(item).read_bytes(), type=Lesson)
        examples = msgspec.msgpack.decode(Path(lesson.examples).read_bytes(), type=list[Example])
        offered = utterances_of(examples)
        distinct, rows = without_duplicates(offered), len(examples)
        del examples
        if not lesson.teacher:
            return [self._gaussians(rows, offered, distinct)]
        utterances = within_budget(distinct, *_BUDGET_OF_NETWORKS)
        if lesson.networks:
            return [
                self._tested(list(map(unpacked_fold, lesson.networks)), utterances)._replace(is_network=True)
            ]
        return [self._network(lesson, Model.unpacked(lesson.teacher), utterances)]

    def _gaussians(self, rows: int, offered: list[Utterance], distinct: list[Utterance]) -> TrainedModel:
        utterances = within_budget(distinct, *_BUDGET_OF_GAUSSIANS)
        if len(offered) >= FEWEST_CLIPS and len({each.states.key for each in offered}) == 1:
            return _amount(utterances, TrainedModel(fitting=0.0))  # there is nothing to shuffle
        if len(utterances) < FEWEST_CLIPS or _seconds_of_speech(utterances) < _FEWEST_SECONDS_OF_SPEECH:
            duplicates = len(offered) - len(distinct)
            return TrainedModel(unsuitable=rows - duplicates >= FEWEST_CLIPS > len(utterances))
        learnt = self._tested(train_gaussians(utterances, self._beat), utterances)
        seconds = _seconds_of_speech(within_budget(distinct, *_BUDGET_OF_NETWORKS))
        return learnt._replace(can_teach=bool(learnt.model) and seconds >= _SECONDS_OF_SPEECH_FOR_NETWORKS)

    def _network(self, lesson: Lesson, teacher: Model, utterances: list[Utterance]) -> TrainedModel:
        others = [each for each in utterances if fold_of(each.speech, NETWORKS) != lesson.fold]
        with open(lesson.progress, "wb", buffering=0) as file:

            def progress(share: float) -> None:
                self._beat()
                file.write(b"." * (round(100 * share) - file.tell()))

            return TrainedModel(packed_fold(train_network(others, teacher.folds, progress)))

    def _tested(self, folds: Sequence[AcousticModel], utterances: list[Utterance]) -> TrainedModel:
        return _amount(utterances, self_tested(folds, utterances, self._beat))


def _amount(utterances: list[Utterance], learnt: TrainedModel) -> TrainedModel:
    seconds = sum(len(each.speech.loud) for each in utterances) / FRAMES_A_SECOND
    return learnt._replace(clips=len(utterances), seconds=seconds)


def _seconds_of_speech(utterances: list[Utterance]) -> float:
    return sum(int(each.speech.loud.sum()) for each in utterances) / FRAMES_A_SECOND
