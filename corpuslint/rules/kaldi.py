"""Rules about Kaldi's tables, segments and features. Those without a body are raised by the reader."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.engine import needs
from corpuslint.engine.batch import Batch
from corpuslint.engine.findings import run_rule
from corpuslint.engine.fixes.audio import Terms, conversion_terms
from corpuslint.engine.fixes.values import Correction, value_fix
from corpuslint.engine.hits import Hits, comparing, hits
from corpuslint.engine.rule import Family, rule
from corpuslint.formats.kaldi.entries import CmvnFaults, cmvn_faults, last_end, table_values
from corpuslint.rules.audio import unchecked_audio
from corpuslint.rules.manifest import wrong_declared_value
from corpuslint.schema.arrays import Mask, Numbers, Positions, fill, flat, integers, mask, present
from corpuslint.schema.findings import ERROR, WARNING

KALDI = Family("kaldi", position=20)

_MAX_OVERSHOOT = 0.5  # what extract-segments clips
_MOST_PADDING = 1.0  # of a clip that was cut to its span
_ROUNDING = 0.0101  # segment times have two decimals
_RESERVED = r"(?:^|[^\pL\pN_])(?P<symbol></?s>|#0)(?:$|[^\pL\pN_])"
_EPSILON = r"(^|[ \t])<eps>($|[ \t])"
_FRAMES_SLACK = 2  # what pasting pitch features may cost
_WORDS_SHOWN = 5


@rule(KALDI, ERROR)
def unsorted_table(batch: Batch) -> None:
    """A table is not in byte order.

    Kaldi reads its tables side by side and refuses any that are not sorted as `LC_ALL=C sort` does.

    Train on the clean dir, which is sorted.
    """


@rule(KALDI, ERROR)
def unmatched_id(batch: Batch) -> None:
    """An id is in one table and not in another.

    An utterance without text, speaker or audio is dropped. A missing or extra line in any other table drops
    no utterance: the clean dir rebuilds that table or leaves it out.

    Add the missing line, or train on the clean dir.
    """


@rule(KALDI, ERROR)
def invalid_table(batch: Batch) -> None:
    """A table is absent, or has a line that Kaldi refuses or misreads.

    This covers blank lines, CRLF, a byte order mark, a missing last newline, wrong field counts,
    values out of range, swapped columns and wav.scp values that name nothing.

    Repair the line, or train on the clean dir.
    """


@rule(KALDI, ERROR, if_nearly_all="Kaldi cannot use these ids until they are renamed.")
def speaker_order(batch: Batch) -> None:
    """Sorting by utterance and sorting by speaker disagree.

    s10_1 sorts before s1_1, yet s1 sorts before s10. No valid dir has such ids, so none is written.

    Rename the utterances so that each starts with its speaker id and a dash.
    """


def _recording_seconds(batch: Batch) -> Numbers:
    declared = np.where(batch.intact, batch.number("declared_recording_duration"), np.nan)
    return batch.number_or("recording_duration", declared)


def _small_overshoot(batch: Batch) -> Hits:
    limit, end = batch.number("recording_duration"), batch.number("end")
    over = (end - limit > _ROUNDING) & (end - limit <= _MAX_OVERSHOOT + 1e-9)
    over &= (batch.number("start") < limit) & ~batch.has("length")
    message = (
        "It ends at {found:2} s, a little past its recording's {expected:2} s, and is clipped there. --fix"
        " corrects it."
    )
    return hits(over, message, WARNING, found=end, expected=limit, at=batch["duration"])


def _lacks_its_channel(batch: Batch) -> Mask:
    """Marks the rows that name an absent channel. A dataset's mono clip names the one it was taken from."""
    channels = batch.number("channels")
    is_taken = batch.has("original_audio") | (batch.has("member") & (channels == 1))
    return (batch.number("channel") >= channels) & ~is_taken


def _unplaced_spans(batch: Batch) -> Iterator[Hits]:
    length, whole = batch.number("unplaced_length"), batch.number("recording_duration")
    values: dict[str, Any] = {"found": length, "expected": whole}
    is_cell, surplus = batch.has("member"), np.where(length > 0, whole - length, 0)
    message = "It lasts {found:2} s of a recording of {expected:2} s, and has no start. Fill that in."
    yield hits(~is_cell & (surplus > _MAX_OVERSHOOT), message, **values)
    message = (
        "Its start and end select {found:2} s, but a loader gets all {expected:2} s of its audio. Cut the"
        " audio, or list its file in a table of paths."
    )
    yield hits(is_cell & (surplus > np.maximum(_MOST_PADDING, length / 2)), message, **values)


@rule(
    KALDI,
    ERROR,
    needs=(
        needs.only_if(lambda batch: batch.input.has_spans, needs.length),
        needs.unless(lambda batch: ~batch.has("channel") & ~batch.has("unplaced_length"), needs.header),
    ),
    about="start",
)
def invalid_segment(batch: Batch) -> Iterator[Hits]:
    """A segment is malformed, or does not lie inside its recording.

    Kaldi skips it with a line in a log that nobody reads, and NeMo raises. An end up to 0.5 s late, an end of
    -1 and a channel field all work in Kaldi's tools, so they are warnings. In other formats, the rule also
    finds a channel that the file lacks, and a span of a longer recording that has a duration but no start.

    Correct the times, or check that the recording is the right one.
    """
    if batch.has("unplaced_length").any():
        yield from _unplaced_spans(batch)
    if not (batch.has("start") | batch.has("channel")).any():
        return
    start, end, limit = batch.number("start"), batch.number("end"), _recording_seconds(batch)
    kind = pc.if_else(batch.has("recording_duration"), "", "declared ")
    backwards = (start < 0) | (end <= start)
    yield hits(backwards, "It runs from {found:2} s to {end:2} s. Correct the times.", found=start, end=end)
    late = (start >= limit) & ~backwards
    message = (
        "It starts at {found:2} s, but the {kind}length of its recording is {expected:2} s. Correct the"
        " times."
    )
    yield comparing(late, message, found=start, expected=limit, kind=kind)
    overlong = (end - limit > _MAX_OVERSHOOT + 1e-9) & ~late & ~backwards & ~batch.has("length")
    message = (
        "It ends at {found:2} s, over 0.5 s past the {kind}length of its recording, {expected:2} s. Correct"
        " the times."
    )
    yield hits(overlong, message, found=end, expected=limit, kind=kind)
    channel, channels = batch.number("channel"), batch.number("channels")
    message = "It names channel {found}, counting from 0, but its recording has {channels}."
    yield hits(_lacks_its_channel(batch) & ~late & ~overlong, message, found=channel, channels=channels)
    yield _small_overshoot(batch)


@value_fix(invalid_segment)
def _end_with_the_recording(batch: Batch) -> Iterator[Correction]:
    found = _small_overshoot(batch)
    ends = last_end(batch.number("start"), batch.number("recording_duration"))
    yield Correction(found, "end", {"end": ends[found.rows]})


@conversion_terms(invalid_segment)
def _cut_no_invalid_segment(batch: Batch, terms: Terms) -> None:
    run_rule(batch, "invalid-segment")
    terms.forbid(batch.needs_own_clip() & batch.failed("invalid-segment"), "its segment is invalid")
    terms.forbid(_lacks_its_channel(batch), "it lacks the channel that the row names")


@rule(KALDI, ERROR)
def reserved_symbol(batch: Batch) -> Iterator[Hits]:
    """A transcript holds <s>, </s>, #0 or <eps>.

    Kaldi's validator refuses the first three, and in training they give an empty graph that loses the
    utterance. <eps> passes the validator and trains, but stands for no word at all, so it is a warning.

    Remove the symbol; the language model adds sentence marks itself.
    """
    if batch.context.splits_words and batch.census.has("<#".__contains__):
        symbol = pc.struct_field(pc.extract_regex(batch.census.texts, _RESERVED), "symbol")
        message = "The transcript holds {found}, which Kaldi reserves. Remove it."
        yield hits(present(symbol), message, found=symbol)
        empty = mask(pc.match_substring_regex(batch.census.texts, _EPSILON)) & ~present(symbol)
        message = "The transcript holds {found}, which Kaldi aligns as no word at all. Remove it."
        yield hits(empty, message, WARNING, found="<eps>")


def _has_table(batch: Batch, name: str) -> bool:
    return batch.input.format == "kaldi" and name in batch.input.columns


def _features(batch: Batch) -> needs.Lacks:
    if _has_table(batch, "feats.scp"):
        yield "the features were not read", ~batch.has("feature_rows") & ~batch.has("feature_fault")


@unchecked_audio.also
def _features_from_a_command(batch: Batch) -> Iterator[Hits]:
    if _has_table(batch, "feats.scp") and not batch.options.reading.run_commands:
        message = "Its features come from a command that was not run. Pass --run-commands if you trust it."
        entries = table_values(batch.input, batch.table, "feats.scp")
        yield hits(present(entries) & ~batch.has("features"), message, about="features")


@wrong_declared_value.also
def _frame_counts(batch: Batch) -> Iterator[Hits]:
    rows, declared = batch.number("feature_rows"), batch.number("declared_frames")
    message = (
        "It declares {found} frames, but its features have {expected}. The clean dir has the true count."
    )
    yield hits(abs(rows - declared) > 0, message, about="declared_frames", found=declared, expected=rows)
    rate = batch.profile.audio.sample_rate
    counted = batch.number_or("feature_rows", declared)
    if batch.profile.manifest == "kaldi" and not np.isnan(counted).all():
        from_audio = batch.profile.geometry.features(np.rint(batch.number("duration") * rate), rate)
        message = "Its features have {found} frames, but its audio gives {expected}. Make the features again."
        about = "features" if _has_table(batch, "feats.scp") else "declared_frames"
        differs = (abs(counted - from_audio) > _FRAMES_SLACK) & batch.intact
        yield hits(differs, message, about=about, found=counted, expected=from_audio)


def _once_for_each_speaker(batch: Batch, rows: Mask) -> Positions:
    at = np.flatnonzero(rows)
    speakers = flat(batch["speaker"].take(at))
    return at[np.unique(integers(pc.index_in(speakers, speakers)))] if len(at) else at


def _cmvn_faults(batch: Batch) -> CmvnFaults:
    return cmvn_faults(batch.table, batch.norms.feature_columns or np.nan)


def _about_cmvn(batch: Batch, rows: Mask, problem: str, **values: Any) -> Hits:
    """Reports a fault of CMVN statistics. They are derived, so it costs the table and never the speaker."""
    message = f"The entry of {{speaker}} {problem}. The clean dir leaves cmvn.scp out."
    firsts = _once_for_each_speaker(batch, rows)
    return replace(hits(firsts, message, about="cmvn", speaker=batch["speaker"], **values), whole_file=True)


@rule(KALDI, ERROR, needs=(_features,), about="features")
def unreadable_features(batch: Batch) -> Iterator[Hits]:
    """A feats.scp or cmvn.scp entry cannot be read, or has another dimension than the rest.

    The job that reaches it dies, often hours into training.

    Make the features again with steps/make_mfcc.sh and steps/compute_cmvn_stats.sh.
    """
    message = "Its features in {found} cannot be read: {detail}. Make them again."
    yield hits(batch.has("feature_fault"), message, found=batch["features"], detail=batch["feature_detail"])
    cmvn = _cmvn_faults(batch)
    yield _about_cmvn(batch, cmvn.unreadable, "cannot be read: {detail}", detail=batch["cmvn_detail"])
    if usual := batch.norms.feature_columns:
        columns = batch.number("feature_columns")
        message = (
            "Its features have {found} columns, and most have {expected}. Make them again with one config."
        )
        differs = (abs(columns - usual) > 0) & (batch.number("feature_rows") > 0)
        yield hits(differs, message, found=columns, expected=usual)
        yield _about_cmvn(batch, cmvn.misshapen, f"is not a 2 x {usual + 1} matrix")


@rule(KALDI, ERROR, needs=(_features,), about="features")
def non_finite_features(batch: Batch) -> Iterator[Hits]:
    """Features hold NaN or infinity.

    One such value spreads through CMVN to every utterance of the speaker, and can end in an
    assertion hours into chain training. Only the utterance that has it is dropped.

    Train on the clean dir, after steps/compute_cmvn_stats.sh.
    """
    count = batch.number("feature_non_finite")
    message = "{found} of its feature values are NaN or infinite. Drop it, then compute CMVN again."
    yield hits(count > 0, message, found=count)
    yield _about_cmvn(batch, _cmvn_faults(batch).non_finite, "holds NaN or infinity")


def _lexicon(batch: Batch) -> needs.Lacks:
    yield "no --lang was given", batch.all_if(batch.context.lexicon is None and batch.context.splits_words)


@rule(KALDI, WARNING, needs=(_lexicon,))
def out_of_vocabulary(batch: Batch) -> Iterator[Hits]:
    """A word is not in the words.txt of --lang.

    Training maps it to the unknown word and names only the first 20 in its log. Case and
    punctuation count.

    Add the word to the lexicon, or normalise the text.
    """
    if batch.context.lexicon is not None:
        words, owners, _ = batch.unknown_words
        rows, first, counts = np.unique(owners, return_index=True, return_counts=True)
        lists = pa.ListArray.from_arrays(np.append(first, len(words)).astype(np.int32), words)
        shown = pc.binary_join(pc.list_slice(lists, 0, _WORDS_SHOWN), " ")
        message = fill("The lexicon lacks {count} of its words: {words}", count=counts, words=shown)
        yield Hits(rows, message, shown)
