"""Rules about speech or words that one input has twice, as segmenters and machine transcripts leave them."""

from collections.abc import Iterator

import numpy as np

from corpuslint.engine import needs
from corpuslint.engine.corpus import LONGEST_SECONDS, Corpus, Matches, furthest_so_far, matches
from corpuslint.engine.rule import rule
from corpuslint.rules.corpus import CORPUS
from corpuslint.schema.arrays import Keys, Mask, Positions
from corpuslint.schema.findings import WARNING
from corpuslint.schema.keys import are_first, firsts, groups, mix

_NO_SPEAKER = "the manifest names no speaker"
# A speaker may pick up a few words again. Fewer are enough where the neighbouring rows do the same,
# or where this share of the input does.
_WORDS_ALONE, _WORDS_IF_COMMON, _WORDS_IN_A_RUN = 7, 4, 3
_COMMON_SHARE = 0.02
_PROMPTS_OF_A_SCRIPT = 5


def _within_input(corpus: Corpus, rows: Positions, *keys: Keys) -> Keys:
    """Makes one key from several, which keeps inputs and speed-perturbed variants apart."""
    return mix(corpus.input[rows].astype(np.uint64), *(key[rows] for key in (corpus["variant"], *keys)))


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
    unknown = (others >= 0) & (corpus["speaker_key"] == 0)
    corpus.unchecked.append(("overlapping-segments", _NO_SPEAKER, int(unknown.sum())))
    others[unknown] = -1
    yield matches(others, "It overlaps another segment of its speaker, at {other}. Correct the times.")


@rule(CORPUS, WARNING, corpus_scope=True, needs=(needs.transcript,), compares_text=True)
def rolling_caption(corpus: Corpus) -> Iterator[Matches]:
    """A transcript starts by repeating the last words of the row before it.

    Automatic captions show each line twice as they scroll, and it was spoken once. A model that is
    trained on them learns to write words that it has not heard. Three words are enough where the
    neighbouring rows do the same, four where a fiftieth of the input does, and seven elsewhere.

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
    yield Matches(
        rows, rows - 1, "It starts with the last words of the row before, at {other}. Were they said twice?"
    )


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
    """One sentence is on many different clips of one speaker or recording: as many as the threshold.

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
    unknown = (others >= 0) & (by_recording < 0) & (corpus["speaker_key"] == 0)
    corpus.unchecked.append(("repeated-transcript", _NO_SPEAKER, int(unknown.sum())))
    others[unknown] = -1
    yield matches(
        others, "Many clips of its speaker or recording have this sentence, as at {other}. Was it spoken?"
    )
