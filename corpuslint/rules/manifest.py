"""Rules about the manifest itself. Those without a body are raised by the readers."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from corpuslint.engine import needs
from corpuslint.engine.batch import Batch
from corpuslint.engine.corpus import Corpus, Matches, repeats
from corpuslint.engine.fixes.audio import Terms, conversion_terms
from corpuslint.engine.fixes.values import Correction, value_fix
from corpuslint.engine.hits import Hits, hits
from corpuslint.engine.rule import BY_PROFILE, Family, rule
from corpuslint.formats.reading import SLACK_SECONDS
from corpuslint.formats.tables.nemo import NeMo, has_misleading_rate, whole_seconds
from corpuslint.schema.arrays import mask, mask_at, present
from corpuslint.schema.facts import LOSSY_CODECS
from corpuslint.schema.findings import ERROR, WARNING
from corpuslint.schema.keys import mix

MANIFEST = Family("manifest", position=10)

_LOSSY_SLACK_SECONDS = 0.1  # such a file's duration is an estimate
_DISAGREEMENTS = {
    "declared_size": "{found} bytes, but the file has {expected}",
    "declared_rate": "{found} Hz, but the audio is at {expected} Hz",
    "declared_duration": "{found:3} s, but the audio lasts {expected:3} s",
    "declared_recording_duration": "{found:3} s, but the recording lasts {expected:3} s",
}


@rule(
    MANIFEST,
    ERROR,
    if_nearly_all="The columns may be swapped or misnamed, or the delimiter may occur in the text.",
)
def malformed_row(batch: Batch) -> None:
    """A record cannot be split into its fields.

    An unquoted comma silently cuts a transcript in DeepSpeech, an unclosed quote swallows the rows after it,
    and a short row or bad JSON stops the trainer. corpuslint drops only that one row.

    Repair the line, which `found` shows, or train on the clean copy.
    """


@rule(MANIFEST, WARNING)
def unread_column(batch: Batch) -> None:
    """A column looks as if it selects a span or a channel, and is not one that corpuslint understands.

    The rules then judge audio that the trainer may never load, such as a whole talk for one sentence.
    No audio is converted and no duration corrected, and --to is refused, since it would lose the column.

    Give spans as start and end, in seconds. If the files are cut already, pass --ignore unread-column.
    """


def _has_unread_column(batch: Batch) -> bool:
    return bool(batch.input.unread) and batch.policy.runs("unread-column")


@conversion_terms(unread_column)
def _only_what_is_understood(batch: Batch, terms: Terms) -> None:
    terms.forbid(batch.all_if(_has_unread_column(batch)), "an unread column may select a part of it")
    terms.forbid(mask(batch["has_more_files"]), "its row lists several files")


@rule(MANIFEST, BY_PROFILE)
def manifest_dialect(batch: Batch) -> Iterator[Hits]:
    """The manifest is readable here, but not by its trainer.

    Semicolons, a byte order mark, UTF-16, a title row or a size such as 1.28E+05 stop DeepSpeech's
    reader, and a missing duration stops NeMo's. It is an error under that trainer's profile and a
    warning under others. A row is dropped only if the copy cannot give it what the trainer needs, such as a
    duration, or the `source_lang` and `target_lang` of Canary.
    An audio folder that `datasets` would load only in part, because of the names in it, gets a warning.

    Train on the clean copy, which is in the trainer's dialect.
    """
    target, is_measured = batch.context.copy_format, batch.options.reading.depth != "manifest"
    is_open = batch.intact & batch.has("cells") & batch.has("audio")
    if target.needs_durations and is_measured:
        message = "NeMo needs its duration, which is neither declared nor measurable. Convert the audio."
        yield hits(is_open & ~batch.has("length_seconds"), message, ERROR)
    if target.needs_rates and batch.context.is_converted and is_measured:
        message = f"A {target.name} manifest needs its rate and length, which could not be measured."
        yield hits(is_open & ~batch.has("samples") & ~batch.needs_own_clip(), message, ERROR)


@manifest_dialect.also
def _as_nemo_loads_it(batch: Batch) -> Iterator[Hits]:
    context, profile = batch.context, batch.profile
    if context.input.format == NeMo.name and not context.is_converted and batch.has("declared_rate").any():
        message = (
            "Beside a sample rate, NeMo's Lhotse loader takes a row for a whole mono file of that rate and"
            " duration, and some are not. Train on the clean copy, which gives those no rate."
        )
        severity = ERROR if context.trainer_reads(context.format) else WARNING
        first = np.flatnonzero(has_misleading_rate(batch.table) & batch.intact)[:1]
        yield replace(hits(first, message, severity), whole_file=True, has_line=False)
    if not context.trainer_reads(context.copy_format):
        return
    if profile.nemo_loader == "lhotse":
        message = "It lists several files, which {trainer} cannot load. Join them into one."
        yield hits(mask(batch["has_more_files"]), message, ERROR, trainer=profile.name)
    if not profile.required_keys:
        return
    pending = batch.has("cells")
    stated = context.format.other_columns(batch.input, batch.table.filter(pending))
    rows = np.flatnonzero(pending)
    for key in profile.required_keys:
        has_key = mask_at(len(batch), rows[present(stated[key])]) if key in stated else batch.none()
        lacking = pending & ~has_key & ~(batch.has("language") & context.is_converted)
        remedy = "Give its input a language column." if context.is_converted else "Add it."
        message = f"It has no {{expected}}, without which {{trainer}} stops. {remedy}"
        yield hits(lacking, message, ERROR, expected=key, trainer=profile.name)
        pending = pending & ~lacking


@rule(MANIFEST, ERROR)
def skipped_row(batch: Batch) -> Iterator[Hits]:
    """A NeMo manifest marks the row with `_skipme`.

    NeMo's Lhotse loader skips it silently, while its classic loader and every other trainer learn from it.
    The clean copy leaves it out, so that all of them get the same rows.

    Remove the mark from a row that you want.
    """
    yield hits(
        batch.has("skip_mark"), "Its _skipme is '{found}', so NeMo skips it.", found=batch["skip_mark"]
    )


@rule(MANIFEST, WARNING)
def translated_text(batch: Batch) -> Iterator[Hits]:
    """A row's text is a translation, and the trainer takes it for a transcript.

    A `target_lang` that differs from `source_lang` tells Canary to translate. Other models would learn the
    text as what is said. Under `nemo-canary` and `generic` there is no finding. Under every profile, such a
    text is not compared with the speech, and its row may share its audio with the row of the transcript.

    Pass --drop translated-text.
    """
    if "target_lang" not in batch.profile.required_keys and not batch.profile.audio.compare_with_corpus:
        message = "Its text is a translation into {found}, which {trainer} would learn as a transcript."
        yield hits(
            batch.has("translated_into"), message, found=batch["translated_into"], trainer=batch.profile.name
        )


@rule(MANIFEST, ERROR, corpus_scope=True, needs_partner=True)
def duplicate_id(corpus: Corpus) -> Iterator[Matches]:
    """An explicit id occurs twice in one input, whose format or trainer looks rows up by it.

    Such loaders keep one of the rows and lose the other, or refuse the file. The first row is kept. In other
    formats an id may name a sentence that several people read, as in FLEURS. It then gets a warning only if
    its rows have different texts.

    Give each row its own id.
    """
    key = mix(corpus["id_key"], corpus.input.astype(np.int64))
    among = (corpus["id_key"] != 0) & corpus.standing
    must_be_unique = np.array([context.needs_unique_ids for context in corpus.contexts])[corpus.input]
    message = "Its id is already used at {other}. Give it its own."
    clashes = repeats(mix(key, corpus["id_scope"]), among & must_be_unique, message)
    yield clashes
    among[clashes.rows] = False
    message = "Its id is already used, for another text, at {other}."
    found = repeats(key, among, message, corpus.known_duplicates.get("duplicate-id"))
    texts = corpus["text_key"]
    yield found.narrowed(texts[found.rows] != texts[found.others])._replace(severity=WARNING)


@rule(MANIFEST, WARNING, needs=(needs.header,))
def wrong_declared_value(batch: Batch) -> Iterator[Hits]:
    """A declared size, duration, rate or frame count differs from the measured one.

    Trainers sort, bucket and filter by these values, and NeMo stops reading the audio at the
    declared duration. Every other rule uses what the trainer would really get.

    --fix writes the measured values.
    """
    for correction in _true_declarations(batch):
        yield correction.found


def _true_declarations(batch: Batch) -> Iterator[Correction]:
    lossy = batch.equals("codec", *LOSSY_CODECS) | batch.has("effects")
    slack = np.where(lossy, _LOSSY_SLACK_SECONDS, SLACK_SECONDS)
    seconds = batch.number("measured_samples") / batch.number("sample_rate")
    # A segment's own overshoot is invalid-segment's business, as is a span that misses its recording.
    span = np.where(batch.has("length"), np.nan, batch.number("end") - batch.number("start"))
    excused = (abs(batch.number("declared_duration") - span) <= slack) | (seconds == 0)
    seconds = np.where(excused | _has_unread_column(batch), np.nan, seconds)
    for column, measured, allowed in (
        ("declared_size", batch.number("file_size"), 0),
        ("declared_rate", batch.number("sample_rate"), 0),
        ("declared_duration", seconds, slack),
        ("declared_recording_duration", batch.number("recording_duration"), slack),
    ):
        declared, what = batch.number(column), column.removeprefix("declared_").replace("_", " ")
        wrong = (abs(declared - measured) > allowed) & batch.intact
        message = f"It declares {_DISAGREEMENTS[column]}. --fix corrects it."
        found = hits(wrong, message, about=column, found=declared, expected=measured)
        yield Correction(found, what, {column: measured[found.rows]})


@value_fix(wrong_declared_value)
def _write_measured_values(batch: Batch) -> Iterator[Correction]:
    for correction in _true_declarations(batch):
        if (seconds := correction.values.get("declared_duration")) is not None:
            rounded = np.vectorize(whole_seconds, otypes=[float])(seconds)
            correction.values.update(declared_duration=rounded, cut=np.nan)
        yield correction


@rule(MANIFEST, WARNING)
def empty_manifest(batch: Batch) -> None:
    """An input has no rows.

    Training on it takes no steps, and may still report success.

    Check the export that made it.
    """
