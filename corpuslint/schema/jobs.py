"""The kinds of work that a decoder child can be given."""

from collections.abc import Callable
from typing import Any, NamedTuple

from corpuslint.schema.columns import Columns, columns_of
from corpuslint.schema.facts import AudioFacts, Converted, Status


class Worker:
    """A worker is made in the child for each request, from a heartbeat and the probes of its JobKind.

    `work` gets each item: a Job, or a bare path for a whole plain file, which pickles several times
    faster. After `finish` each item must have a list with an answer for each view, or its `ColumnAnswers`.
    """

    def __init__(self, beat: Callable[[], None]) -> None:
        self._beat = beat

    def expect(self, items: list[Any]) -> None:
        """Announces the items that are about to come, so that remote ones can be prefetched."""

    def work(self, item: Any) -> Any:
        raise NotImplementedError

    def finish(self, results: list[Any]) -> list[Any]:
        return results


class ColumnAnswers(NamedTuple):
    """These answer many items of one view each, in their order. Tuples would cost far more to send."""

    length: int
    columns: list[Any]  # each is a list, or one value for all


class JobKind(NamedTuple):
    name: str  # of its cache
    activity: str  # on the progress bar
    worker: str  # "module:Class", so that only the child has to import it
    answer: Any  # the record that the worker gives for each view, before the values of any probes
    probes: tuple[str, ...] = ()
    cached: bool = True
    lists_members: bool = False  # each item is a tar shard, with an answer for each of its members
    unit: str = "files"  # on the progress bar


class Attachment(NamedTuple):
    """An attachment is content beside the audio that a format has measured too, such as features."""

    name: str  # of its files in the evidence
    kind: JobKind
    request: dict[str, str]  # for each field of a Job, the column of a row that holds it
    prefix: str  # of the answer's columns

    @property
    def columns(self) -> Columns:
        return columns_of(self.kind.answer, self.prefix)


FILE_STATUS = JobKind("status", "finding", "corpuslint.storage.status:Finder", Status, cached=False)
READING = JobKind("read", "reading", "corpuslint.measure.child:PlainReader", None, cached=False)
HEADERS = JobKind("header", "headers", "corpuslint.audio.facts:HeaderReader", AudioFacts)
DECODING = JobKind("decode", "decoding", "corpuslint.measure.decoding:Decoder", AudioFacts)
CONVERTING = JobKind("convert", "converting", "corpuslint.audio.convert:Converter", Converted, cached=False)
PLAYING = CONVERTING._replace(worker="corpuslint.audio.excerpts:Excerpter")
BY_DEPTH = {"header": HEADERS, "decode": DECODING, "listen": DECODING}

LISTING = JobKind("list", "listing", "corpuslint.measure.tar_worker:Lister", AudioFacts, lists_members=True)
WITH_LISTING = {
    kind.name: kind._replace(worker=f"corpuslint.measure.tar_worker:{worker}", lists_members=True)
    for kind, worker in ((HEADERS, "HeaderLister"), (DECODING, "DecodingLister"))
}
