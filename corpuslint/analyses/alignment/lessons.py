"""Ordering the training of models: first the Gaussians, and then the networks that they can teach."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec
import pyarrow as pa

from corpuslint.analyses.alignment import NETWORKS, Lesson, TrainedModel
from corpuslint.errors import RunError
from corpuslint.measure.measurer import Measurer
from corpuslint.measure.runner import progress_bar
from corpuslint.measure.tasks import REQUESTS
from corpuslint.schema.arrays import conform
from corpuslint.schema.jobs import JobKind

TRAINING = JobKind("learn", "learning", f"{__package__}.jobs:Trainer", TrainedModel, unit="models")
_SECONDS_BETWEEN_LOOKS = 0.5


class Tutor:
    def __init__(self, measurer: Measurer, quiet: Measurer, no_progress: bool) -> None:
        self._measurer, self._quiet, self._no_progress = measurer, quiet, no_progress
        self._at_once = -(-measurer.runner.workers // NETWORKS)

    def train(self, examples: dict[int, Path]) -> Iterator[tuple[int, TrainedModel]]:
        """Yields a model for each file of examples as soon as it is done, so a stopped run loses few."""
        first = _done(self._measurer, [Lesson(str(path)) for path in examples.values()])
        gaussians = dict(zip(examples, first, strict=True))
        yield from ((number, model) for number, model in gaussians.items() if not model.can_teach)
        lessons = {
            number: [
                Lesson(str(examples[number]), model.model or b"", fold, f"{examples[number]}-progress-{fold}")
                for fold in range(NETWORKS)
            ]
            for number, model in gaussians.items()
            if model.can_teach
        }
        with self._progress([Path(each.progress) for own in lessons.values() for each in own]):
            for start in range(0, len(lessons), self._at_once):
                numbers = list(lessons)[start : start + self._at_once]
                networks = iter(_done(self._quiet, [each for number in numbers for each in lessons[number]]))
                tests = [
                    lessons[number][0]._replace(
                        networks=tuple(next(networks).model or b"" for _ in range(NETWORKS))
                    )
                    for number in numbers
                ]
                for number, tested in zip(numbers, _done(self._quiet, tests), strict=True):
                    yield number, tested if tested.model else gaussians[number]

    @contextmanager
    def _progress(self, files: list[Path]) -> Iterator[None]:
        """Follows the files in which the trainers count, since one task takes a minute."""
        hidden, over = self._no_progress or not files, threading.Event()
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


def _done(measurer: Measurer, lessons: list[Lesson]) -> list[TrainedModel]:
    paths = [f"{each.examples}-lesson-{each.fold}" for each in lessons]
    for path, lesson in zip(paths, lessons, strict=True):
        Path(path).write_bytes(msgspec.msgpack.encode(lesson))
    models = [TrainedModel()] * len(lessons)

    def keep(place: int, answer: pa.Table) -> None:
        models[place] = own = TrainedModel(**answer.to_pylist()[0])
        if own.fault:
            raise RunError(f"Learning to listen failed: {own.detail}. That says nothing about the data.")

    measurer.ask_each(TRAINING, conform(REQUESTS, len(paths), {"path": paths}), keep)
    return models
