"""Repairs, planned on columns. Nothing here opens a file: converting audio is a stage of the run."""

import pyarrow as pa

from corpuslint.engine.batch import Batch, Context
from corpuslint.engine.lengths import with_labels, with_lengths
from corpuslint.fixes.audio import with_converted_audio
from corpuslint.fixes.declared import with_true_declarations
from corpuslint.fixes.text import with_repaired_text
from corpuslint.model.arrays import with_columns

# The errors that a fix can lift.
FIXABLE = (
    "unfinished-header", "wrong-audio-format", "wrong-sample-rate", "wrong-channel-count", "mojibake",
    "invisible-character", "stray-whitespace", "out-of-alphabet", "unnormalized-text", "mixed-script",
    "unwanted-spelling", "wrong-declared-value", "ctc-infeasible", "too-short",
)  # fmt: skip


def as_measured(table: pa.Table, context: Context) -> pa.Table:
    """Evidence with its lengths, and the columns that fixes fill."""
    nothing = pa.nulls(len(table), pa.string())
    blank = {
        "original_transcript": nothing,
        "original_audio": nothing,
        "redeclared": pa.repeat(False, len(table)),
        "source_hash": table["audio_hash"],
        "source_opener": table["opener"],
    }
    return with_lengths(with_columns(table, blank), context)


def repaired(
    table: pa.Table, context: Context, converted: pa.Table | None, foresee: bool = False
) -> tuple[Batch, list[pa.Table]]:
    """The rows as the options fix them, ready for the rules, and a finding for each fix.

    `converted` is what the run's conversions gave; `foresee` takes their outcome for granted instead.
    """
    drafts: list[pa.Table] = []
    if context.options.fixing.fix and len(table):
        table = with_true_declarations(Batch(table, context), drafts)
        table = with_converted_audio(Batch(table, context), converted, foresee, drafts)
        table = with_repaired_text(Batch(with_lengths(table, context), context), drafts)
    return with_labels(Batch(table, context)), drafts
