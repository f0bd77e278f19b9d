"""The command `segment`: all that lies between the inputs and the aligner, and between that and the tables.

The decoder children import this file too, for the records of their jobs.
"""

from typing import Annotated, NamedTuple

from corpuslint.schema.facts import AudioFacts
from corpuslint.schema.jobs import CONVERTING, JobKind
from corpuslint.segmenting import Durations


class RecordingToCut(NamedTuple):
    """It names files, as a cluster needs."""

    recording: str  # a packed `Recording`
    model: str
    durations: Durations
    is_own: bool  # the model has learnt from it alone


class Packed(NamedTuple):
    data: Annotated[bytes | None, "A model, or an `Outcome`."] = None
    fault: Annotated[str | None, "Set if the child crashed or stalled."] = None
    detail: Annotated[str | None, "How it did."] = None
    cacheable: Annotated[bool, "Whether it is worth keeping."] = True


UNPACKING = CONVERTING._replace(activity="unpacking", worker=f"{__package__}.jobs:Unpacker")
EXTRACTING = JobKind("speech", "decoding", f"{__package__}.jobs:Extractor", AudioFacts)
LEARNING = JobKind("model", "learning", f"{__package__}.jobs:Learner", Packed, unit="models")
ALIGNING = JobKind("pieces", "aligning", f"{__package__}.jobs:Aligner", Packed, unit="recordings")
