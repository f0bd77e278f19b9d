"""A recogniser's text beside each transcript, how well it knows such speech, and so what it settles."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.analyses.alignment import Misfit
from corpuslint.analyses.alignment.audio_rules import audio_explains
from corpuslint.analyses.alignment.rules import flagged, words_flagged
from corpuslint.analyses.second_opinion import Scores
from corpuslint.analyses.second_opinion.agreement import Agreement, agreement
from corpuslint.analyses.second_opinion.differences import differences, words_of
from corpuslint.engine.batch import Batch
from corpuslint.engine.context import Context
from corpuslint.schema.arrays import Array, Mask, Numbers, flat, integers, is_blank, mask, only, present
from corpuslint.schema.keys import rows_by_group
from corpuslint.text.scripts import rows_by_script

# It knows the language if this share of the rows have at most this error rate. The others may be wrong.
_AGREEING_SHARE, _AGREEING_RATE = 0.3, 0.2
# Its own errors are measured without the rows that are likelier another text, or far worse than the rest.
_RATE_OF_ANOTHER_TEXT, _ABOVE_TWICE_THE_MEDIAN = 0.6, 0.35
# Beyond the recogniser's own errors: a share of the characters, and so many standard deviations.
_CLEARING, _RAISING = (0.1, 2), (0.3, 4)
_MOST_CLEARED_CHARACTERS = 12  # a few words, however long the clip
_CONFIRMING_RATE = 0.3
_CHARACTERS_OF_A_SLIP = 20  # a short clip is misheard as a whole, as "two" is for "thank you"
_MOST_RESPELT_SHARE = 0.2  # of the letters of a word, where a text without scores is to vouch for it
_SHARE_OF_A_COPY = 0.95  # of the rows whose text has just the words of the transcript

RULE, WORDS_RULE = "mismatched-transcript", "mismatched-words"
STATED = "pred_text"
_OF_MODEL, _OF_STATED = "", "stated_"  # how their columns start
_LONGEST_PREDICTION = 1 << 17  # bytes. Comparing takes the product of both lengths


class Opinions(NamedTuple):
    """These are a recogniser's opinions of some rows that were compared."""

    char_errors: Numbers
    reference_chars: Numbers
    flagged: Mask  # by listening, as a whole
    doubted: Mask  # by listening, as a whole or in a stretch
    has_no_speech: Mask  # by listening too
    asked: Mask  # the recogniser's text counts for the row
    tried: Mask  # the row was picked to test the recogniser
    repeats: Mask  # the text may be a copy of the transcript, or its source
    objects: Mask  # to a stretch, by its scores
    supports: Mask  # every word of the transcript, and has no speech beyond it


class Verdicts(NamedTuple):
    cleared: Mask
    confirmed: Mask
    raised: Mask  # although listening did not flag it
    agrees: Mask
    is_witness: Mask  # it was asked, and is believed
    settled: Mask  # it counts as checked, and listening has no more to say


def verdicts(
    rows: Opinions,
    own_rate: Numbers | float,
    slips: Numbers | float,
    is_copy: Mask | bool,
    leniency: float = 1.0,
) -> Verdicts:
    """Judges rows by three figures of `Trust`, each per row or for all. A NaN `own_rate` gives no verdict."""
    errors, length = rows.char_errors, rows.reference_chars
    usual = own_rate * length
    passes = usual + np.minimum(_CLEARING[0] * length, _MOST_CLEARED_CHARACTERS) + _CLEARING[1] * usual**0.5
    slip = slips * _CHARACTERS_OF_A_SLIP
    fails = np.maximum(usual + _RAISING[0] * length + _RAISING[1] * usual**0.5, slip)
    is_high = errors >= _CONFIRMING_RATE * length
    # A copy agrees with any transcript, and a recogniser invents words where there is no speech.
    is_witness = rows.asked & ~np.isnan(usual) & ~np.asarray(is_copy)
    agrees = is_witness & ~rows.repeats & ~rows.has_no_speech & (errors <= passes) & ~is_high
    cleared = rows.doubted & agrees & rows.supports & ~rows.objects
    confirmed = rows.asked & rows.flagged & (errors > np.maximum(passes, slip)) & is_high
    raised = rows.asked & ~rows.flagged & (errors > leniency * fails)
    settled = cleared | confirmed | raised | (is_witness & ~rows.flagged)
    return Verdicts(cleared, confirmed, raised, agrees, is_witness, settled)


class Trust(NamedTuple):
    """This is the trust in one recogniser, for the rows of one input in one language and script."""

    tested: int
    median_rate: float
    own_rate: float  # of errors on correct rows. NaN if it does not know the language
    slips: float  # the share of rows that it does not agree with
    is_copy: bool  # nearly all of its texts repeat the transcripts
    asked: int
    cleared: int
    confirmed: int
    repeated: int  # flagged rows that it leaves so, since it only repeats them

    @property
    def is_earned(self) -> bool:
        return not np.isnan(self.own_rate)


def trust_from(parts: list[Opinions]) -> Trust:
    """Measures the trust. Flagged rows are mostly wrong, so if only those were asked, it uses the trials."""
    rows = Opinions(*map(np.concatenate, zip(*parts, strict=True)))
    tested = rows.tried if rows.tried.any() else rows.asked
    rates = (rows.char_errors / rows.reference_chars)[tested]
    own_rate, agreeing = np.nan, float(np.mean(rates <= _AGREEING_RATE))
    if agreeing >= _AGREEING_SHARE:
        likely = rates[rates <= _RATE_OF_ANOTHER_TEXT]
        own_rate = float(likely[likely <= 2 * np.median(likely) + _ABOVE_TWICE_THE_MEDIAN].mean())
    is_copy = bool(rows.repeats[tested].mean() >= _SHARE_OF_A_COPY)
    found = verdicts(rows, own_rate, 1 - agreeing, is_copy)
    confirmed = found.confirmed | (found.is_witness & rows.doubted & rows.objects)
    counted = (rows.asked, found.cleared, confirmed, rows.doubted & rows.repeats)
    counts = (int(each.sum()) for each in counted)
    return Trust(len(rates), float(np.median(rates)), own_rate, 1 - agreeing, is_copy, *counts)


def language_groups(batch: Batch) -> Array:
    """Names each row's language and script, since a recogniser may know one and not another."""
    by_script = rows_by_script(batch.census)
    names = sorted(by_script, key="Latin".__eq__)  # every other script has Latin words mixed in
    first = np.argmax([*map(by_script.__getitem__, names), ~batch.none()], axis=0)
    scripts = pa.array([f"{name} script" for name in (*names, "no")]).take(first)
    return pc.coalesce(pc.binary_join_element_wise(flat(batch["language"]), scripts, " in "), scripts)


def _compared(batch: Batch, transcripts: Array, texts: Array) -> Agreement:
    """Compares the texts with the transcripts, with NaN where a row lacks either."""
    figures, texts = np.full((3, len(batch)), np.nan), flat(texts)
    is_fit = present(transcripts) & ~batch.oversized & present(texts) & ~batch.has("translated_into")
    rows = np.flatnonzero(is_fit & (integers(pc.binary_length(texts)) <= _LONGEST_PREDICTION))
    if len(rows):
        figures[:, rows] = agreement(transcripts.take(rows).to_pylist(), texts.take(rows).to_pylist())
    return Agreement(*figures)


def _objects(batch: Batch) -> Mask:
    return batch.number("asr_mismatch") > batch.threshold(WORDS_RULE)


def doubted(batch: Batch) -> Mask:
    """Marks the rows whose text listening has flagged, by either rule."""
    return flagged(batch) | words_flagged(batch)


def _current_scores(batch: Batch) -> dict[str, Array]:
    """Voids the scores of rows whose words an edit or a fix has changed since."""
    texts, scored = batch["transcript"], batch["asr_scored"]
    is_current = mask(pc.equal(texts, scored))
    for row, text in batch.texts(~is_current & present(scored) & present(texts) & ~batch.oversized):
        is_current[row] = words_of(text)[1] == words_of(scored[row].as_py())[1]
    return {name: only(is_current, batch[name]) for name in Scores._fields}


def _has_the_words(batch: Batch, column: str, among: Mask) -> Mask:
    """Marks the rows in which a text without scores at most respells words that listening did not blame."""
    rows = batch.none()
    for row, text in batch.texts(among & doubted(batch)):
        blamed = {
            word
            for name in ("stretch_text", "unspoken")
            for word in words_of(batch[name][row].as_py() or "")[1]
        }
        rows[row] = all(
            each.distance <= _MOST_RESPELT_SHARE
            and len(each.written.spoken) == len(each.heard.spoken)
            and blamed.isdisjoint(words_of(each.written.quoted)[1])
            for each in differences(text, batch[column][row].as_py())
        )
    return rows


def with_opinion(batch: Batch) -> Batch:
    """Compares both the model's text and `pred_text`, so that a model that fails hides nothing."""
    if all(is_blank(batch[name]) for name in ("asr_text", "asr_trial", "pred_text")):
        return batch
    model = _compared(batch, batch["transcript"], pc.coalesce(batch["asr_text"], batch["asr_trial"]))
    stated, as_read = (
        _compared(batch, batch[name], batch["pred_text"]) for name in ("transcript", "original_transcript")
    )
    scores = _current_scores(batch)
    is_unscored = batch.has("asr_text") & ~present(scores["asr_supports"]) & (model.reference_chars > 0)
    columns = scores | {
        "asr_supports": mask(scores["asr_supports"]) | _has_the_words(batch, "asr_text", is_unscored),
        "stated_asr_supports": _has_the_words(batch, "pred_text", stated.reference_chars > 0),
        "heard": pc.coalesce(batch["asr_text"], batch["pred_text"]),
        "cer": np.where(batch.has("asr_text"), model.cer, stated.cer),
        "stated_cer": stated.cer,
        "repeats_transcript": (stated.char_errors == 0) | (as_read.char_errors == 0),
    }
    language = language_groups(batch)
    for prefix, name, found in (
        (_OF_MODEL, batch.options.reading.asr or "", model),
        (_OF_STATED, STATED, stated),
    ):
        columns |= {
            f"{prefix}char_errors": found.char_errors,
            f"{prefix}reference_chars": found.reference_chars,
            f"{prefix}asr_group": only(
                found.reference_chars > 0, pc.binary_join_element_wise(name, language, " on ")
            ),
        }
    return batch.changed(columns)


def _opinions(batch: Batch, prefix: str) -> Opinions:
    is_doubted, by_model = doubted(batch), batch.has("asr_text")
    if prefix == _OF_MODEL:
        asked, tried, repeats = by_model, batch.has("asr_trial"), batch.none()
    else:
        asked = batch.has("pred_text") & ~(by_model & is_doubted)
        tried, repeats = batch.none(), mask(batch["repeats_transcript"])
    char_errors = batch.number(f"{prefix}char_errors")
    reference_chars = batch.number(f"{prefix}reference_chars")
    has_no_speech = batch.equals("misfit", Misfit.NO_SPEECH)
    objects = _objects(batch) & (prefix == _OF_MODEL)
    supports = mask(batch[f"{prefix}asr_supports"])
    return Opinions(
        char_errors,
        reference_chars,
        flagged(batch),
        is_doubted,
        has_no_speech,
        asked,
        tried,
        repeats,
        objects,
        supports,
    )


def opinions_by_group(batch: Batch) -> dict[str, Opinions]:
    """Groups a batch's opinions, to be merged with those of the input's other batches."""
    found: dict[str, Opinions] = {}
    for prefix in (each for each in (_OF_MODEL, _OF_STATED) if not is_blank(batch[f"{each}asr_group"])):
        opinions = _opinions(batch, prefix)
        rows = np.flatnonzero(batch.has(f"{prefix}asr_group") & (opinions.asked | opinions.tried))
        coded = pc.dictionary_encode(flat(batch[f"{prefix}asr_group"].take(rows)))
        parts = (rows[each] for each in rows_by_group(coded.indices.to_numpy(), len(coded.dictionary)))
        for name, part in zip(coded.dictionary.to_pylist(), parts, strict=True):
            found[name] = Opinions._make(column[part] for column in opinions)
    return found


def trust_in(context: Context) -> dict[str, Trust]:
    """Gives the trust in each recogniser, language and script of an input."""
    return context.norms.of_analyses.get("second_opinion", {})


def _verdicts(batch: Batch, prefix: str) -> Verdicts:
    """Judges a batch. A threshold above the default makes it harder for a recogniser to object alone."""
    leniency = batch.threshold(RULE) / (batch.policy.rules[RULE].threshold or 1)
    trust = trust_in(batch.context)
    places = pc.index_in(batch[f"{prefix}asr_group"], pa.array(trust, pa.string()))
    figures = np.array(
        [*((each.own_rate, each.slips, each.is_copy) for each in trust.values()), (np.nan,) * 3]
    )
    own_rates, slips, is_copy = figures[integers(places, len(trust))].T
    return verdicts(_opinions(batch, prefix), own_rates, slips, is_copy == 1, max(leniency, 1))


def objections(batch: Batch) -> tuple[Mask, Mask]:
    """Marks the rows that the model finds wrong, and those that `pred_text` does unless the model agrees."""
    model, stated = _verdicts(batch, _OF_MODEL), _verdicts(batch, _OF_STATED)
    by_model = model.confirmed | model.raised
    return by_model, (stated.confirmed | stated.raised) & ~by_model & ~model.agrees


def word_objections(batch: Batch) -> Mask:
    """Marks the rows in which the model objects to a stretch that no fault of the audio explains."""
    if not (rows := _objects(batch)).any():
        return rows
    words = integers(pc.binary_length(batch["asr_word_scores"])) // np.float16().itemsize
    at_start, at_end = batch.number("asr_first_word") == 0, batch.number("asr_end_word") == words
    return (
        rows & _verdicts(batch, _OF_MODEL).is_witness & ~audio_explains(batch, WORDS_RULE, at_start, at_end)
    )


def decides(batch: Batch, rule: str) -> Mask:
    """Marks the rows whose verdict the second opinion settles. Where it is in doubt, listening's stands."""
    if is_blank(batch["heard"]):
        return batch.none()
    model, stated = _verdicts(batch, _OF_MODEL), _verdicts(batch, _OF_STATED)
    if rule == RULE:
        return model.settled | stated.settled
    passes = model.is_witness & batch.has("asr_mismatch") & ~_objects(batch)
    return model.cleared | stated.cleared | word_objections(batch) | (passes & ~words_flagged(batch))
