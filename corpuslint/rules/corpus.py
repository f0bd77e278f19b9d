"""Rules that compare rows. Leaks go before duplicates, so that the copy which stays is one that survives."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from corpuslint.engine import needs
from corpuslint.engine.batch import Batch
from corpuslint.engine.corpus import (
    LONGEST_SECONDS,
    Corpus,
    Matches,
    first_with_same,
    furthest_so_far,
    matches,
    partners,
    repeats,
)
from corpuslint.engine.rule import Family, rule
from corpuslint.formats.reading import HELD_OUT, TRAIN
from corpuslint.formats.roles import roles_in
from corpuslint.schema.arrays import Keys, Mask, Positions
from corpuslint.schema.findings import ERROR, WARNING
from corpuslint.schema.keys import are_first, count_distinct, firsts, groups, mix

CORPUS = Family("corpus", position=80)

# A closed vocabulary has short transcripts that each recur. Sentences read many times are no such thing.
_CLOSED_MAX_CHARACTERS, _CLOSED_MAX_DISTINCT_SHARE = 20, 0.35
_NO_SPEAKER = "the manifest names no speaker"
# A speaker may pick up a few words again. Fewer are enough where the neighbouring rows do the same,
# or where this share of the input does.
_WORDS_ALONE, _WORDS_IF_COMMON, _WORDS_IN_A_RUN = 7, 4, 3
_COMMON_SHARE = 0.02
_PROMPTS_OF_A_SCRIPT = 5


def is_closed_vocabulary(texts: Keys, characters: NDArray[Any]) -> bool:
    is_short = np.median(characters) <= _CLOSED_MAX_CHARACTERS
    return bool(is_short and count_distinct(texts) <= _CLOSED_MAX_DISTINCT_SHARE * len(texts))


def _sides(corpus: Corpus) -> tuple[Mask, Mask]:
    """Marks training and held-out rows. The rest count as training unless their input has that split."""
    held_out = corpus.with_role(HELD_OUT)
    names_one = np.array([TRAIN in roles_in(context.input) for context in corpus.contexts], bool)
    apart = corpus.with_role(None) & names_one[corpus.input]
    return ~held_out & ~apart, held_out


def _note_unchecked(corpus: Corpus, rule_name: str) -> None:
    def note(reason: str, rows: Mask) -> None:
        corpus.unchecked.append((rule_name, reason, int(rows.sum())))

    train, held_out = _sides(corpus)
    note("its split is neither for training nor held out", ~train & ~held_out)
    if not held_out.any():
        note("no input is held out; name one with --held-out", train)
    if not train.any():
        note("no input is for training; name one with --train", held_out)


class Leak(NamedTuple):
    """These are two sets of rows that must share no audio."""

    rows: Mask
    others: Mask
    where: str  # the others are
    advice: str
    only_warns: bool


def possible_leaks(corpus: Corpus) -> Iterator[Leak]:
    train, held_out = _sides(corpus)
    if train.any() and held_out.any():
        yield Leak(train, held_out, "held out", "Train on the clean copy.", False)
    for tuning, testing in corpus.held_out_pairs():
        yield Leak(tuning, testing, "in another held-out set", "Keep it in only one of the two.", True)


def _overlapping(corpus: Corpus, train: Mask, held_out: Mask) -> Positions:
    """Finds for each row a held-out row of its file that shares over half of the shorter span, or -1."""
    place = corpus["place"]
    found = np.full(len(place), -1)
    file_of = partners(place, train | held_out, place, held_out)
    rows, held = np.flatnonzero(train & (file_of >= 0)), np.flatnonzero(held_out & (file_of >= 0))
    if not len(rows):
        return found
    # All files on one time line, each in a stretch of its own.
    start, end = (file_of * (2 * LONGEST_SECONDS) + corpus[name] for name in ("start", "end"))
    middle = (start + end) / 2
    by_middle = held[np.argsort(middle[held], kind="stable")]
    inside = by_middle[np.minimum(np.searchsorted(middle[by_middle], start[rows], "right"), len(held) - 1)]
    by_start = held[np.argsort(start[held], kind="stable")]
    # Of the held-out spans that have begun, the one that ends last.
    ends_last = furthest_so_far(end[by_start])
    around = by_start[ends_last[np.maximum(np.searchsorted(start[by_start], middle[rows]) - 1, 0)]]
    holds_theirs = (start[rows] < middle[inside]) & (middle[inside] < end[rows])
    is_held = (start[around] < middle[rows]) & (middle[rows] < end[around])
    found[rows] = np.select([holds_theirs, is_held], [inside, around], -1)
    return found


def same_audio(corpus: Corpus, rows: Mask, others: Mask) -> Positions:
    found = _overlapping(corpus, rows, others)
    for name in ("source_hash", "hash"):
        found = np.where(found >= 0, found, partners(corpus[name], rows, corpus[name], others))
    return found


@rule(
    CORPUS,
    ERROR,
    corpus_scope=True,
    needs=(needs.signal,),
    if_nearly_all="A held-out input is probably a copy of this one.",
)
def leaked_audio(corpus: Corpus) -> Iterator[Matches]:
    """A training row has the audio of a held-out row.

    The score then measures what the model has memorised. Rows match by their decoded samples or by their
    position in the same file, so a FLAC copy, a speed-perturbed variant and even a missing file all count. At
    --depth listen, so do the altered copies that near-duplicate-audio finds. The training row is dropped,
    never the held-out one. Audio that a dev set shares with a test set gives a warning, since tuning then
    flatters the test score.

    Train on the clean copy, and correct the split.
    """
    _note_unchecked(corpus, "leaked-audio")
    for leak in possible_leaks(corpus):
        message = f"Its audio is also {leak.where}, at {{other}}. {leak.advice}"
        yield matches(same_audio(corpus, leak.rows, leak.others), message, leak.only_warns)


@rule(CORPUS, WARNING, corpus_scope=True, needs=(needs.transcript,), compares_text=True)
def leaked_transcript(corpus: Corpus) -> Iterator[Matches]:
    """A training row has the transcript of a held-out row, with case, punctuation and variant letters aside.

    The model learns the test sentences by heart, and the error rate looks better than it is. On a closed
    vocabulary, such as digits, shared transcripts are normal, so the summary has one note instead.

    Split by sentence, or pass --drop leaked-transcript.
    """
    _note_unchecked(corpus, "leaked-transcript")
    train, held_out = _sides(corpus)
    key = corpus["text_key"]
    shared = matches(partners(key, train, key, held_out), "Its transcript is also held out, at {other}.")
    if len(shared.rows):
        rows = train & (key != 0)
        if is_closed_vocabulary(key[rows], corpus["characters"][rows]):
            corpus.notes.append(
                f"leaked-transcript: {len(shared.rows):,} training rows share a transcript with held-out"
                f" rows, as is normal in a closed vocabulary"
                f" ({count_distinct(key[rows]):,} distinct transcripts)."
            )
        else:
            yield shared


def _speakers(batch: Batch) -> needs.Lacks:
    yield _NO_SPEAKER, ~batch.has("speaker") & ~batch.with_role(None)


@rule(CORPUS, WARNING, corpus_scope=True, needs=(_speakers,))
def leaked_speaker(corpus: Corpus) -> Iterator[Matches]:
    """A training row has the speaker of a held-out row.

    The score then says little about voices that the model has not heard. A speaker whom a dev set shares
    with a test set is reported too, and those rows are never dropped.

    Split by speaker, or pass --drop leaked-speaker.
    """
    _note_unchecked(corpus, "leaked-speaker")
    train, held_out = _sides(corpus)
    key = corpus["speaker_key"]
    yield matches(partners(key, train, key, held_out), "Its speaker is also held out, at {other}.")
    for tuning, testing in corpus.held_out_pairs():
        message = "Its speaker is also in another held-out set, at {other}."
        yield matches(partners(key, tuning, key, testing), message, only_warns=True)


@rule(CORPUS, WARNING, corpus_scope=True, needs=(needs.signal,), compares_text=True, needs_partner=True)
def conflicting_transcripts(corpus: Corpus) -> Iterator[Matches]:
    """The same audio has different transcripts, case and punctuation aside.

    At most one of them is right, so each of the rows is reported.

    Listen and keep the right one, or pass --drop conflicting-transcripts to drop them all.
    """
    key, among = corpus.audio_key()
    text = corpus["text_key"]
    rows = np.flatnonzero(among & (text != 0))
    first = first_with_same(key, rows)
    differs = text[rows] != text[first]
    dissenter = np.full(len(key), -1)
    dissenter[first[differs][::-1]] = rows[differs][::-1]
    others = np.full(len(key), -1)
    others[rows] = np.where(differs, first, dissenter[first])
    yield matches(others, "Its audio has another transcript at {other}. Listen, and keep the right one.")


@rule(CORPUS, WARNING, corpus_scope=True, needs=(needs.signal,), needs_partner=True)
def duplicate_audio(corpus: Corpus) -> Iterator[Matches]:
    """A row has the same decoded samples as an earlier one.

    Copies give their clip more weight than the rest. A WAV and its FLAC copy match; speed-perturbed
    variants, empty audio and silence do not.

    --drop duplicate-audio keeps one copy: a held-out one if there is any, or else the first that no other
    rule drops.
    """
    key, among = corpus.audio_key()
    ranks = corpus.originals_first("duplicate-audio")
    yield repeats(key, among, "Its audio is the same as at {other}.", ranks)


def _within_input(corpus: Corpus, rows: Positions, *keys: Keys) -> Keys:
    """Makes one key from several, which keeps inputs and speed-perturbed variants apart."""
    return mix(corpus.input[rows].astype(np.uint64), *(key[rows] for key in (corpus["variant"], *keys)))


def _leave_unchecked(corpus: Corpus, rule_name: str, others: Positions, lacks_speaker: Mask) -> None:
    """Takes back the matches that only a speaker could confirm."""
    unknown = (others >= 0) & lacks_speaker
    corpus.unchecked.append((rule_name, _NO_SPEAKER, int(unknown.sum())))
    others[unknown] = -1


def _overlaps(corpus: Corpus, rows: Positions, tolerance: float) -> tuple[Positions, Positions]:
    """Pairs each row with the earlier one that ends last, where the two overlap."""
    group = groups(_within_input(corpus, rows, corpus["place"], corpus["speaker_key"]))[1]
    order = np.lexsort((corpus["start"][rows], group))
    rows, group = rows[order], group[order]
    start, end = (corpus[name][rows].astype(np.float64) for name in ("start", "end"))
    # All groups on one time line, each in a stretch of its own.
    last = furthest_so_far(group * (2 * LONGEST_SECONDS) + end)[:-1]
    shared = np.minimum(end[1:], end[last]) - start[1:]
    shorter = np.minimum((end - start)[1:], (end - start)[last])
    clash = (group[1:] == group[last]) & (shared > np.minimum(tolerance, shorter / 2))
    return rows[1:][clash], rows[last][clash]


@rule(CORPUS, WARNING, corpus_scope=True, threshold=0.5, needs_partner=True)
def overlapping_segments(corpus: Corpus) -> Iterator[Matches]:
    """Two segments of one speaker overlap, by more seconds than the threshold or by half of the shorter.

    Nobody says two things at once, so the times or the speakers are wrong, or the same speech is
    trained on twice. Both rows are reported. Segments of different speakers or channels may overlap.

    Correct the times, or pass --drop overlapping-segments to drop both.
    """
    among = corpus.standing & (corpus["place"] != 0) & (corpus["end"] > corpus["start"])
    rows = np.flatnonzero(among & corpus.is_span)
    if not len(rows):
        return
    # Copies of one span are duplicate-audio.
    span = (corpus[name].astype(np.float64).view(np.uint64) for name in ("start", "end"))
    rows = rows[are_first(_within_input(corpus, rows, corpus["place"], corpus["speaker_key"], *span))]
    later, earlier = _overlaps(corpus, rows, corpus.threshold("overlapping-segments"))
    others = np.full(len(among), -1)
    others[earlier[::-1]], others[later] = later[::-1], earlier
    _leave_unchecked(corpus, "overlapping-segments", others, corpus["speaker_key"] == 0)
    yield matches(others, "It overlaps another segment of its speaker, at {other}. Correct the times.")


@rule(CORPUS, WARNING, corpus_scope=True, needs=(needs.transcript,), compares_text=True)
def rolling_caption(corpus: Corpus) -> Iterator[Matches]:
    """A transcript starts by repeating the last words of the row before it.

    Automatic captions show each line twice as they scroll, and it was spoken once. A model that is trained on
    them learns to write words that it has not heard. The rule needs seven repeated words, or four if 2% of
    the input's rows repeat words, or three if a neighbouring row does.

    Remove the repeated words when you convert the captions, or pass --drop rolling-caption.
    """
    rows = np.flatnonzero(corpus["repeated_words"] >= _WORDS_IN_A_RUN)
    place, speaker, is_span = corpus["place"], corpus["speaker_key"], corpus.is_span
    is_cut = is_span[rows] & is_span[rows - 1]
    same_file = (place[rows] == place[rows - 1]) & (corpus["variant"][rows] == corpus["variant"][rows - 1])
    rows = rows[np.where(is_cut, same_file, speaker[rows] == speaker[rows - 1])]
    in_a_run = np.isin(rows - 1, rows) | np.isin(rows + 1, rows)
    inputs = corpus.input[rows]
    is_common = np.bincount(inputs)[inputs] >= _COMMON_SHARE * corpus.sizes[inputs]
    enough = np.select([in_a_run, is_common], [_WORDS_IN_A_RUN, _WORDS_IF_COMMON], _WORDS_ALONE)
    rows = rows[corpus["repeated_words"][rows] >= enough]
    rows = rows[~corpus.reported("overlapping-segments", "conflicting-transcripts")[rows]]
    message = "It starts with the last words of the row before, at {other}. Were they said twice?"
    yield Matches(rows, rows - 1, message)


def _recurring(corpus: Corpus, rows: Positions, source: Keys) -> Positions:
    """Finds, for each row whose text is on enough clips of one source, another of them, or -1."""
    others = np.full(len(corpus.standing), -1)
    first = firsts(_within_input(corpus, rows, corpus["text_key"], source))
    is_many = np.bincount(first)[first] >= max(corpus.threshold("repeated-transcript"), 2)
    last = np.zeros(len(rows), np.intp)
    last[first] = rows
    others[rows[is_many]] = np.where(rows == rows[first], last[first], rows[first])[is_many]
    return others


def _is_scripted(corpus: Corpus, found: Mask) -> Mask:
    """Marks the inputs whose speakers were asked to repeat sentences, as for voice commands."""
    rows, inputs = np.flatnonzero(found), len(corpus.contexts)
    sentences = rows[are_first(mix(corpus["text_key"][rows], corpus.input[rows].astype(np.uint64)))]
    repeated, distinct = (np.bincount(corpus.input[each], minlength=inputs) for each in (rows, sentences))
    return (2 * repeated > corpus.sizes) & (distinct >= _PROMPTS_OF_A_SCRIPT)


@rule(CORPUS, WARNING, corpus_scope=True, needs=(needs.transcript,), threshold=4, compares_text=True)
def repeated_transcript(corpus: Corpus) -> Iterator[Matches]:
    """One speaker or recording has the same sentence on at least as many different clips as the threshold.

    A recogniser that is stuck, or that hears only music, writes the same sentence again and again.
    Short phrases pass, and so do prompts that many speakers read and inputs that consist of
    repeated commands.

    Listen to a few, and pass --drop repeated-transcript if the sentence is not spoken.
    """
    rows = np.flatnonzero(corpus["is_sentence"] & corpus.standing)
    text = firsts(corpus["text_key"][rows])
    rows = rows[np.bincount(text)[text] >= corpus.threshold("repeated-transcript")]
    if not len(rows):
        return
    clip, is_known = corpus.audio_key()
    rows = rows[is_known[rows]]
    rows = rows[are_first(_within_input(corpus, rows, clip, corpus["text_key"]))]
    by_recording = _recurring(corpus, rows[corpus.is_span[rows]], corpus["place"])
    others = np.where(by_recording >= 0, by_recording, _recurring(corpus, rows, corpus["speaker_key"]))
    others[_is_scripted(corpus, others >= 0)[corpus.input]] = -1
    _leave_unchecked(corpus, "repeated-transcript", others, (by_recording < 0) & (corpus["speaker_key"] == 0))
    message = "Many clips of its speaker or recording have this sentence, as at {other}. Was it spoken?"
    yield matches(others, message)
