"""Rules about the manifest itself. Those without a body are raised by the readers."""

from collections.abc import Iterator

import numpy as np

from corpuslint.engine import needs
from corpuslint.engine.batch import Batch
from corpuslint.engine.corpus import Corpus, Matches, repeats
from corpuslint.engine.rule import BY_PROFILE, Hits, hits, rule
from corpuslint.model.arrays import mix
from corpuslint.model.schema import ERROR, WARNING

# A duration is often rounded to a tenth, and a lossy file's is an estimate.
_SECONDS_SLACK, _LOSSY_SECONDS_SLACK = 0.051, 0.1
_FRAMES_SLACK = 2  # what pasting pitch features may cost


@rule("manifest", ERROR)
def malformed_row(batch: Batch) -> None:
    """A record cannot be split into its fields.

    An unquoted comma silently cuts a transcript in DeepSpeech, an unclosed quote swallows the rows
    after it, and a short row or bad JSON stops the trainer. Here it costs that one row.

    Repair the line, which `found` shows, or train on the clean copy.
    """


@rule("manifest", BY_PROFILE)
def manifest_dialect(batch: Batch) -> None:
    """The manifest is readable here, but not by its trainer.

    Semicolons, a byte order mark, UTF-16, a title row or a size such as 1.28E+05 stop DeepSpeech's
    reader, and a missing duration stops NeMo's. It is an error under that trainer's profile and a
    warning under others. No row is dropped.

    Train on the clean copy, which is in the trainer's dialect.
    """


@rule("manifest", ERROR, corpus_scope=True)
def duplicate_id(corpus: Corpus) -> Iterator[Matches]:
    """An explicit id occurs twice in one input.

    Loaders that index by id keep one of the rows and lose the other, or refuse the file. The first
    one stays.

    Give each row its own id.
    """
    key = corpus["id_key"]
    yield repeats(
        mix(key, corpus.source.astype(np.int64)),
        (key != 0) & corpus.kept,
        "Its id is already used at {other}. Give it its own.",
    )


@rule("manifest", WARNING, needs=(needs.header,))
def wrong_declared_value(batch: Batch) -> Iterator[Hits]:
    """A declared size, duration, rate or frame count differs from the measured one.

    Trainers sort, bucket and filter by these values, and NeMo stops reading the audio at the
    declared duration. Every other rule uses what the trainer would really get.

    --fix writes the measured values.
    """
    yield from wrong_declarations(batch).values()
    rows, declared = batch.number("feature_rows"), batch.number("declared_frames")
    message = (
        "It declares {found} frames, but its features have {expected}. The clean dir has the true count."
    )
    yield hits(abs(rows - declared) > 0, message, table="utt2num_frames", found=declared, expected=rows)
    rate = batch.profile.audio.sample_rate
    counted = np.where(batch.has("feature_rows"), rows, declared)
    if batch.profile.manifest == "kaldi" and not np.isnan(counted).all():
        from_audio = batch.profile.geometry.features(np.rint(batch.number("duration") * rate), rate)
        message = "Its features have {found} frames, but its audio gives {expected}. Make the features again."
        table = "feats.scp" if "feats.scp" in batch.context.source.columns else "utt2num_frames"
        differs = (abs(counted - from_audio) > _FRAMES_SLACK) & batch.sound
        yield hits(differs, message, table=table, found=counted, expected=from_audio)


def wrong_declarations(batch: Batch) -> dict[str, Hits]:
    """By the column that holds the declared value."""
    lossy = batch.equals("codec", "mp3", "mp2", "aac", "opus", "vorbis") | batch.has("effects")
    slack = np.where(lossy, _LOSSY_SECONDS_SLACK, _SECONDS_SLACK)
    seconds = batch.number("measured_samples") / batch.number("sample_rate")
    # A Kaldi segment's own overshoot is invalid-segment's business, as is a span that misses its recording.
    span = np.where(batch.has("length"), np.nan, batch.number("end") - batch.number("start"))
    excused = (abs(batch.number("declared_duration") - span) <= slack) | (seconds == 0)
    found = {}
    for column, measured, allowed, table, template in (
        (
            "declared_size",
            batch.number("file_size"),
            0,
            None,
            "It declares {found} bytes, but the file has {expected}.",
        ),
        (
            "declared_rate",
            batch.number("sample_rate"),
            0,
            None,
            "It declares {found} Hz, but the audio is at {expected} Hz.",
        ),
        (
            "declared_duration",
            np.where(excused, np.nan, seconds),
            slack,
            "utt2dur",
            "It declares {found:3} s, but the audio lasts {expected:3} s.",
        ),
        (
            "declared_recording_duration",
            batch.number("recording_duration"),
            slack,
            "reco2dur",
            "It declares {found:3} s, but the recording lasts {expected:3} s.",
        ),
    ):
        declared = batch.number(column)
        wrong = (abs(declared - measured) > allowed) & batch.sound
        found[column] = hits(
            wrong, template + " --fix corrects it.", table=table, found=declared, expected=measured
        )
    return found


@rule("manifest", WARNING)
def empty_manifest(batch: Batch) -> None:
    """An input has no rows.

    Training on it takes no steps, and may still report success.

    Check the export that made it.
    """
