"""What listening makes of a row."""

from typing import Annotated, NamedTuple

from corpuslint.model.columns import Public

FRAMES_A_SECOND = 50
LONGEST_SECONDS = 120  # the work on a clip grows with the square of its length


class Listened(NamedTuple):
    mismatch: Annotated[
        float, Public("How badly the text fits the speech, at `--depth listen`. Higher is worse.")
    ]
