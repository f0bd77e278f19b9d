"""In the child: listing a shard's members and measuring its audio, in the same pass."""

from typing import Any

from corpuslint.audio.facts import HeaderReader
from corpuslint.measure.decoding import Decoder
from corpuslint.schema.facts import Member
from corpuslint.schema.jobs import ColumnAnswers, Worker
from corpuslint.schema.locations import Job, Location, job_of
from corpuslint.storage.blob import Blob, Heartbeat
from corpuslint.storage.tar import members_of


class Lister(Worker):
    """The answer for a shard is its members, the offsets of those that were measured, and their answers."""

    _measurer: Decoder | HeaderReader | None = None

    def work(self, item: str | Job) -> tuple[list[tuple[Any, ...]], list[int | None], list[Any]]:
        path, measurer = str(job_of(item).location.path), self._measurer
        offsets, results = [], []

        def measure(member: Member, content: bytes | None) -> None:
            assert measurer
            job = Job(Location(path, member.storage, member.offset, member.size))
            blob = None if content is None else Blob(memoryview(content), len(content), self._beat)
            offsets.append(member.offset)
            results.append(measurer.work(job, blob))

        members = members_of(path, self._beat, measure if measurer else None, isinstance(measurer, Decoder))
        answers = measurer.finish(results) if measurer else []  # type: ignore[arg-type]
        # Plain tuples pickle several times faster.
        answers = [each if isinstance(each, ColumnAnswers) else [tuple(each[0])] for each in answers]
        return list(map(tuple, members)), offsets, answers


class HeaderLister(Lister):
    def __init__(self, beat: Heartbeat) -> None:
        super().__init__(beat)
        self._measurer = HeaderReader(beat)


class DecodingLister(Lister):
    def __init__(self, beat: Heartbeat, *probes: str) -> None:
        super().__init__(beat)
        self._measurer = Decoder(beat, *probes)
