"""Every column of the product in one place: those of the schema, probes, formats and analyses."""

import pyarrow as pa

from corpuslint.formats.registry import all_formats
from corpuslint.probes import all_probes
from corpuslint.schema.arrays import schema_of
from corpuslint.schema.columns import Columns, columns_of, joined
from corpuslint.schema.decisions import Reviewed
from corpuslint.schema.facts import AudioFacts, MatrixFacts, Unconverted
from corpuslint.schema.findings import DRAFT_COLUMNS, FINDING_COLUMNS, PRIVATE_COLUMNS
from corpuslint.schema.plugins import all_analyses
from corpuslint.schema.rows import DERIVED_COLUMNS, READ_COLUMNS, AsRead, Origin, Stored, Verdict
from corpuslint.version import FORMAT_VERSION

ATTACHMENTS = [attachment for format in all_formats().values() for attachment in format.attachments]

ROW_COLUMNS = joined(READ_COLUMNS, *(format.columns for format in all_formats().values()))
MEASURED_COLUMNS = joined(
    columns_of(AudioFacts), *(probe.columns() for probe in all_probes().values()), columns_of(Stored)
)
ATTACHED_COLUMNS = joined(
    columns_of(MatrixFacts, "feature_"), *(attachment.columns for attachment in ATTACHMENTS)
)
# What a rule can ask a batch for.
BATCH_COLUMNS = joined(
    columns_of(Origin)[:1],
    ROW_COLUMNS,
    MEASURED_COLUMNS,
    ATTACHED_COLUMNS,
    *(columns_of(each.stored) for each in all_analyses().values() if each.by_row),
    *(columns_of(each.derived) for each in all_analyses().values() if each.derived),
    DERIVED_COLUMNS,
    columns_of(Unconverted),
    columns_of(Reviewed),
)

# Programs may count on the positions of these, so newer columns come after them.
_FIRST_RELEASED = (
    "row", "manifest", "line", "id", "speaker", "audio", "start", "end", "transcript", "container", "codec",
    "sample_rate", "channels", "samples", "duration", "frames", "labels", "frames_needed", "peak", "rms_db",
    "clipped_fraction", "bandwidth_hz", "audio_hash", "audio_checked", "kept", "rules", "original_transcript",
    "original_audio",
)  # fmt: skip
_PUBLIC = {
    column.name: column
    for column in joined(columns_of(Origin), BATCH_COLUMNS, columns_of(Verdict))
    if column.is_public
}
UTTERANCE_COLUMNS = tuple(_PUBLIC[name] for name in dict.fromkeys([*_FIRST_RELEASED, *_PUBLIC]))


def _published(columns: Columns) -> pa.Schema:
    shown = tuple(column._replace(type=column.public_type) for column in columns)
    return schema_of(shown).with_metadata({"corpuslint.format_version": str(FORMAT_VERSION)})


UTTERANCES, FINDINGS = _published(UTTERANCE_COLUMNS), _published(FINDING_COLUMNS)
BATCH, DRAFTS, PRIVATE = map(schema_of, (BATCH_COLUMNS, DRAFT_COLUMNS, PRIVATE_COLUMNS))
# A row's audio after --fix converted it. What listening found in the source holds for that too.
_LISTENED = joined(*(probe.columns() for probe in all_probes().values() if probe.listens))
CONVERTED = schema_of(
    (
        *(column for column in columns_of(AsRead) if column.name == "audio"),
        *(column for column in MEASURED_COLUMNS if column not in _LISTENED),
    )
)
