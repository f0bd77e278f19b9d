"""How much of a Lhotse cut's sound lies inside its supervisions."""

from typing import Annotated, NamedTuple

from corpuslint.schema.plugins import Analysis


class Stored(NamedTuple):
    supervised_share: Annotated[
        float, "Of its cut's energy, where its supervisions leave out much of the cut."
    ]


ANALYSIS = Analysis(Stored, position=40)
