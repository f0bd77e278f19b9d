"""What listening makes of a row."""

from typing import Annotated, NamedTuple

from corpuslint.model.columns import Public


class Listened(NamedTuple):
    mismatch: Annotated[
        float, Public("How badly the text fits the speech, at `--depth listen`. Higher is worse.")
    ]
