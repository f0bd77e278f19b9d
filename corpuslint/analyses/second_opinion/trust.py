"""How well a recogniser knows some speech, and so what its disagreement with a transcript proves."""

from typing import NamedTuple

import numpy as np

from corpuslint.schema.arrays import Mask, Numbers

# It knows the language if this share of the rows have at most this error rate. The others may be wrong.
_AGREEING_SHARE, _AGREEING_RATE = 0.3, 0.2
# Its own errors are measured without the rows that are likelier another text, or far worse than the rest.
_RATE_OF_ANOTHER_TEXT, _ABOVE_TWICE_THE_MEDIAN = 0.6, 0.35
# Beyond the recogniser's own errors: a share of the characters, and so many standard deviations.
_CLEARING, _RAISING = (0.1, 2), (0.3, 4)
_MOST_CLEARED_CHARACTERS = 12  # a few words, however long the clip
_CONFIRMING_RATE = 0.3
_CHARACTERS_OF_A_SLIP = 20  # a short clip is misheard as a whole, as "two" is for "thank you"
_SHARE_OF_A_COPY = 0.95  # of the rows whose text has just the words of the transcript


class Opinions(NamedTuple):
    """Of some rows that were compared."""

    char_errors: Numbers
    reference_chars: Numbers
    flagged: Mask  # by listening
    has_no_speech: Mask  # by listening too
    asked: Mask  # the recogniser's text counts for the row
    tried: Mask  # the row was picked to test the recogniser
    repeats: Mask  # the text may be a copy of the transcript, or its source


class Verdicts(NamedTuple):
    cleared: Mask
    confirmed: Mask
    raised: Mask  # although listening did not flag it
    agrees: Mask
    settled: Mask  # it counts as checked, and listening has no more to say


def verdicts(
    rows: Opinions,
    own_rate: Numbers | float,
    slips: Numbers | float,
    is_copy: Mask | bool,
    leniency: float = 1.0,
) -> Verdicts:
    """For each row or for all, three figures of `Trust`. Where `own_rate` is NaN, there is no verdict."""
    errors, length = rows.char_errors, rows.reference_chars
    usual = own_rate * length
    passes = usual + np.minimum(_CLEARING[0] * length, _MOST_CLEARED_CHARACTERS) + _CLEARING[1] * usual**0.5
    slip = slips * _CHARACTERS_OF_A_SLIP
    fails = np.maximum(usual + _RAISING[0] * length + _RAISING[1] * usual**0.5, slip)
    is_high = errors >= _CONFIRMING_RATE * length
    # A copy agrees with any transcript, and a recogniser invents words where there is no speech.
    is_witness = rows.asked & ~np.isnan(usual) & ~np.asarray(is_copy)
    agrees = is_witness & ~rows.repeats & ~rows.has_no_speech & (errors <= passes) & ~is_high
    cleared = rows.flagged & agrees
    confirmed = rows.asked & rows.flagged & (errors > np.maximum(passes, slip)) & is_high
    raised = rows.asked & ~rows.flagged & (errors > leniency * fails)
    settled = cleared | confirmed | raised | (is_witness & ~rows.flagged)
    return Verdicts(cleared, confirmed, raised, agrees, settled)


class Trust(NamedTuple):
    """In one recogniser, for the rows of one input in one language and script."""

    tested: int
    median_rate: float
    own_rate: float  # of errors on sound rows. NaN if it does not know the language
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
    """Flagged rows are mostly wrong, so where only those were asked about, others were tried."""
    rows = Opinions(*map(np.concatenate, zip(*parts, strict=True)))
    tested = rows.tried if rows.tried.any() else rows.asked
    rates = (rows.char_errors / rows.reference_chars)[tested]
    own_rate, agreeing = np.nan, float(np.mean(rates <= _AGREEING_RATE))
    if agreeing >= _AGREEING_SHARE:
        likely = rates[rates <= _RATE_OF_ANOTHER_TEXT]
        own_rate = float(likely[likely <= 2 * np.median(likely) + _ABOVE_TWICE_THE_MEDIAN].mean())
    is_copy = bool(rows.repeats[tested].mean() >= _SHARE_OF_A_COPY)
    found = verdicts(rows, own_rate, 1 - agreeing, is_copy)
    counted = (rows.asked, found.cleared, found.confirmed, rows.flagged & rows.repeats)
    counts = (int(each.sum()) for each in counted)
    return Trust(len(rates), float(np.median(rates)), own_rate, 1 - agreeing, is_copy, *counts)
