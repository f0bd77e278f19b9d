"""The columns that only a data dir's rows have, and the archives that are measured beside its audio."""

from typing import Annotated, NamedTuple

from corpuslint.schema.columns import columns_of, joined
from corpuslint.schema.facts import MatrixFacts
from corpuslint.schema.locations import location_columns, location_names
from corpuslint.schema.surveys import Attachment, Survey


class _Own(NamedTuple):
    features: Annotated[str, "The archive that its line in feats.scp names."]
    features_range: Annotated[str, "The rows and columns that this line selects."]
    cmvn: Annotated[str, "The archive that its speaker's line in cmvn.scp names."]
    cell_lines: Annotated[list[int], "Each cell's line in its own table."]


OWN_COLUMNS = joined(columns_of(_Own), location_columns("features_"), location_columns("cmvn_"))

_MATRICES = Survey("features", "features", "corpuslint.formats.kaldi.matrices:MatrixReader", MatrixFacts)
ARCHIVES = {
    "feats.scp": Attachment(
        "features",
        _MATRICES,
        location_names("features", "features_") | {"part": "features_range"},
        "feature_",
    ),
    "cmvn.scp": Attachment("cmvn", _MATRICES, location_names("cmvn", "cmvn_"), "cmvn_"),
}
