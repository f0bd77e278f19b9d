"""Rules about the files that a corpus is stored in. The readers raise them."""

from collections.abc import Iterator

from corpuslint.engine.batch import Batch
from corpuslint.engine.hits import Hits, hits
from corpuslint.engine.rule import Family, rule
from corpuslint.schema.facts import Fault
from corpuslint.schema.findings import ERROR, WARNING

STORE = Family("store", position=15)


@rule(STORE, ERROR)
def damaged_shard(batch: Batch) -> Iterator[Hits]:
    """A tar shard, a Parquet file or a part of one cannot be read.

    A tar that was cut at a member's header ends without an error, and training silently goes on without the
    rest. Other damage stops the trainer when it gets there. The rows that can still be read are checked as
    usual.

    Copy or download the file again. The clean copy holds what could be saved.
    """
    yield hits(batch.equals("fault", Fault.DAMAGED), "{detail}. Fetch it again.", detail=batch["detail"])


@rule(STORE, ERROR)
def missing_shard(batch: Batch) -> None:
    """A shard that a pattern, a list or a numbered series calls for does not exist.

    A loader that goes by the pattern stops there, and one that goes by a wildcard trains on less data
    than you think.

    Copy or download the file again. The clean copy is numbered without the gap.
    """


@rule(STORE, ERROR)
def missing_transcript(batch: Batch) -> None:
    """A clip has no text file, member or line to go with it.

    Loaders stop at such a sample, or skip it silently.

    Add the text, or train on the clean copy.
    """


@rule(STORE, WARNING)
def unlisted_audio(batch: Batch) -> None:
    """The store holds audio that its manifest does not name.

    NeMo expects a tarred manifest and its shards to agree. Other trainers never load that audio.

    Add the rows, or train on the clean copy, which leaves that audio out.
    """


@rule(STORE, ERROR)
def stale_metadata(batch: Batch) -> None:
    """A dataset's card or metadata file states a count that the data does not have.

    `datasets` refuses to load a split whose rows differ from its card's, and NeMo works out the length of
    an epoch from such counts.

    Train on the clean copy, whose counts are true.
    """
