"""Having the children train the models, and keeping those for later runs."""

import threading
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
import pyarrow as pa

from corpuslint.analyses.alignment import NETWORKS, NetworksToTest, NetworkToTrain, TrainedModel
from corpuslint.errors import RunError
from corpuslint.measure.measurer import Measurer
from corpuslint.measure.runner import progress_bar
from corpuslint.measure.tasks import REQUESTS
from corpuslint.measure.versions import job_version
from corpuslint.outputs.cache import Cache
from corpuslint.schema.arrays import Keys, Positions, conform, from_tuples, schema_of
from corpuslint.schema.columns import columns_of
from corpuslint.schema.jobs import JobKind

_GAUSSIANS = JobKind("learn", "learning", f"{__package__}.jobs:GaussianTrainer", TrainedModel, unit="models")
_NETWORK = _GAUSSIANS._replace(worker=f"{__package__}.jobs:NetworkTrainer")
_TEST = _GAUSSIANS._replace(worker=f"{__package__}.jobs:NetworkTester")
_SECONDS_BETWEEN_LOOKS = 0.5
_SAME_SAMPLE = 0.9  # a new model would mean scoring every row again
_SCHEMA = schema_of(columns_of(TrainedModel)).append(pa.field("sample", pa.large_binary()))
_MOST_KEPT = 16  # beside those of this run


class Training(NamedTuple):
    """This has the children train the Gaussians, and then the networks that those can teach."""

    measurer: Measurer
    quiet: Measurer  # for the networks, which have a progress bar of their own
    no_progress: bool

    def models(self, examples: dict[int, str]) -> Iterator[tuple[int, TrainedModel]]:
        """Yields a model for each file of examples as soon as it is done, so a stopped run loses few."""
        gaussians = dict(zip(examples, _done(self.measurer, _GAUSSIANS, [*examples.values()]), strict=True))
        yield from ((number, model) for number, model in gaussians.items() if not model.can_teach)
        tasks = {
            number: [
                NetworkToTrain(path, gaussians[number].model or b"", fold, f"{path}-progress-{fold}")
                for fold in range(NETWORKS)
            ]
            for number, path in examples.items()
            if gaussians[number].can_teach
        }
        at_once = -(-self.measurer.runner.workers // NETWORKS)
        with self._progress([Path(each.progress) for own in tasks.values() for each in own]):
            for start in range(0, len(tasks), at_once):
                numbers = list(tasks)[start : start + at_once]
                trained = iter(_done(self.quiet, _NETWORK, [each for at in numbers for each in tasks[at]]))
                tests = [
                    NetworksToTest(examples[number], [next(trained).model or b"" for _ in range(NETWORKS)])
                    for number in numbers
                ]
                for number, tested in zip(numbers, _done(self.quiet, _TEST, tests), strict=True):
                    yield number, tested if tested.model else gaussians[number]

    @contextmanager
    def _progress(self, files: list[Path]) -> Iterator[None]:
        """Follows the files in which the trainers count, since one task takes a minute."""
        hidden, over = self.no_progress or not files, threading.Event()
        with progress_bar(100 * len(files), "learning words", "steps", hidden=hidden) as bar:

            def follow() -> None:
                while not (hidden or over.wait(_SECONDS_BETWEEN_LOOKS)):
                    bar.update(sum(each.stat().st_size for each in files if each.exists()) - bar.n)

            (follower := threading.Thread(target=follow, daemon=True)).start()
            try:
                yield
            finally:
                over.set()
                follower.join()


def _done(measurer: Measurer, kind: JobKind, tasks: Sequence[object]) -> list[TrainedModel]:
    paths = [str(measurer.scratch / f"training-{uuid.uuid4().hex}") for _ in tasks]
    for path, task in zip(paths, tasks, strict=True):
        Path(path).write_bytes(msgspec.msgpack.encode(task))
    models = [TrainedModel()] * len(tasks)

    def keep(place: int, answer: pa.Table) -> None:
        models[place] = own = TrainedModel(**answer.to_pylist()[0])
        if own.fault:
            raise RunError(f"Learning to listen failed: {own.detail}. That says nothing about the data.")

    measurer.ask_each(kind, conform(REQUESTS, len(paths), {"path": paths}), keep)
    return models


class ModelCache:
    """The models of earlier runs serve again while their samples are nearly the same."""

    def __init__(self, folder: Path | None) -> None:
        self._cache = Cache(folder, "models", job_version(_GAUSSIANS), _SCHEMA) if folder else None
        self._known = self._cache.load() if self._cache else _SCHEMA.empty_table()
        self._used: set[int] = set()

    def like(self, sample: Keys, inputs: Positions) -> TrainedModel | None:
        """Finds the newest model that saw most of a sample and some of each input. A failure needs all."""
        for place in reversed(range(len(self._known))):
            theirs = np.frombuffer(self._known["sample"][place].as_py(), np.uint64)
            needed = _SAME_SAMPLE if self._known["model"][place].is_valid else 1
            is_known = np.isin(sample, theirs)
            knows_each = np.isin(inputs, inputs[is_known]).all()
            if knows_each and is_known.sum() >= needed * max(len(sample), len(theirs)):
                self._used.add(place)
                return TrainedModel(*(self._known[name][place].as_py() for name in TrainedModel._fields))
        return None

    def forget_old(self) -> None:
        if self._cache:
            self._cache.remove(
                place for place in range(len(self._known) - _MOST_KEPT) if place not in self._used
            )

    def add(self, sample: Keys, learnt: TrainedModel) -> None:
        if self._cache:
            self._cache.add(from_tuples(_SCHEMA, [(*learnt, sample.tobytes())]))
