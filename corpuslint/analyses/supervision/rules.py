"""The rule about a cut whose text is not that of its audio as a whole."""

from collections.abc import Iterator

import numpy as np

from corpuslint.engine import needs
from corpuslint.engine.batch import Batch
from corpuslint.engine.hits import Hits, hits
from corpuslint.engine.rule import BY_PROFILE, rule
from corpuslint.rules.fit import FIT
from corpuslint.schema.findings import ERROR, WARNING

_REMEDY = "Cut along the supervisions, with Lhotse's trim_to_supervisions."


@rule(
    FIT,
    BY_PROFILE,
    needs=(needs.unless(lambda batch: ~batch.has("supervised_end"), needs.value("supervised_share")),),
    threshold=0.5,
    if_nearly_all=f"The cuts may be whole recordings. {_REMEDY}",
)
def partial_supervision(batch: Batch) -> Iterator[Hits]:
    """A Lhotse cut has several supervisions, or less of its sound than the threshold is supervised.

    The model hears speech that has no text. icefall also gets more texts than inputs from a cut with two
    supervisions, and hears as much of a cut as its supervision lasts, counted from the start of the cut.
    Under `zipformer` all of these are errors. Elsewhere the texts of a cut are joined, and unsupervised sound
    is a warning. Sound is measured as energy, so silence and padding do not count.

    Cut along the supervisions.
    """
    is_strict, trainer = batch.profile.limits.one_supervision, batch.profile.name
    count, share = batch.number("supervisions"), batch.number("supervised_share")
    is_own = is_strict and not batch.context.is_converted  # --to writes one supervision for the whole cut
    several = (count > 1) & is_own
    message = f"It has {{found}} supervisions, so {{trainer}} gets more texts than inputs. {_REMEDY}"
    yield hits(several, message, ERROR, found=count, trainer=trainer)
    uncovered = (share < batch.threshold("partial-supervision")) & ~several & ~batch.failed("silent-audio")
    message = f"Only {{found}}% of its sound is supervised, so the rest may have no text. {_REMEDY}"
    yield hits(uncovered, message, ERROR if is_strict else WARNING, found=np.floor(100 * share))
    start = batch.number("supervised_start")
    late = (2 * start > batch.number("supervised_end") - start) & is_own & ~several & ~uncovered
    message = f"Its supervision starts at {{found:2}} s, but {{trainer}} hears it from 0 s. {_REMEDY}"
    yield hits(late, message, ERROR, found=start, trainer=trainer)
