"""What a clip's mel bands say of its noise, its silences and its ends, with no model and no text."""

import math
from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import NDArray

from corpuslint.analyses.alignment import FRAMES_A_SECOND
from corpuslint.analyses.alignment.mfcc import Floats, Powers
from corpuslint.schema.columns import Public

_VOICE = slice(1, 25)  # about 150 to 4,000 Hz, so that neither hum nor a telephone's band matters
_VOICE_BANDS = _VOICE.stop - _VOICE.start
_RIPPLES = np.cos(np.pi * np.outer(np.arange(_VOICE_BANDS) + 0.5, np.arange(_VOICE_BANDS)) / _VOICE_BANDS)
# The ripples across the bands that give a spectrum its tilt, its formants, and its single partials.
_TILT, _FORMANTS, _PARTIALS = (
    (_RIPPLES[:, each] / _VOICE_BANDS).astype("f4") for each in (slice(1, 4), slice(1, 8), slice(10, None))
)
_DB = 10 / math.log(10)

# Silence lies so far below the loudest sound, or less far if it is close to the clip's floor.
_SURELY_SILENT_DB, _MAYBE_SILENT_DB, _NEAR_THE_FLOOR_DB = 35, 15, 10
_SHORTEST_SOUND = 4  # frames. A click does not end a silence
_LONGEST_PAUSE, _KEPT_OF_A_SILENCE = 3 * FRAMES_A_SECOND, 15
_LEAD_IN = 9  # frames

_SHARE_IN_PAUSES = 0.15
_LOWEST_SNR_DB, _HIGHEST_SNR_DB = -20, 60
_SWING_IN_NOISE_DB, _UNEVENNESS_OF_NOISE_DB = 5.5, 1

_JUDGED_AT_ONCE = 20 * FRAMES_A_SECOND  # so that minutes of music hide no sentence

_LAST_SOUND, _SYLLABLE = 3, 8  # frames
_CLEAR_OF_THE_FLOOR_DB, _NO_SOUND_DB = 10, -20.0


class Condition(NamedTuple):
    snr_db: Annotated[
        float | None, Public("The level of the speech over that of the rest, at `--depth listen`.")
    ] = None
    speech_odds: Annotated[float | None, "The logarithm of the odds that someone speaks."] = None
    silence_start: Annotated[float | None, "Where its longest silence starts, in seconds."] = None
    silence_seconds: Annotated[float | None, "How long that lasts."] = None
    start_db: Annotated[float | None, "The level of its first moment, where that of its speech is 0."] = None
    end_db: Annotated[float | None, "The same for its last syllable and moment."] = None
    has_lead_in: Annotated[bool | None, "Whether it starts with a pause, as no trimmed clip does."] = None


def condition_of(powers: Powers, speed: float) -> Condition:
    """Measures a clip that is played at this speed."""
    silences = _silences(_decibels(_sums(powers[:, _VOICE])))
    lengths = silences[:, 1] - silences[:, 0]
    start, stop = (silences[lengths.argmax()] / (FRAMES_A_SECOND * speed)).tolist()
    # No length of silence may change what is said of the rest.
    for first, last in silences[lengths > _LONGEST_PAUSE][::-1]:
        powers = np.delete(powers, slice(first + _KEPT_OF_A_SILENCE, last - _KEPT_OF_A_SILENCE), axis=0)
    totals, voice = _sums(powers), powers[:, _VOICE]
    snr, has_lead_in = _snr_db(totals), bool(lengths[0] >= _LEAD_IN)
    parts = math.ceil(len(voice) / _JUDGED_AT_ONCE)
    return Condition(
        round(min(snr if has_lead_in else snr + _hidden_db(voice, totals), _HIGHEST_SNR_DB), 1),
        round(max(_speech_odds(part, snr) for part in np.array_split(voice, parts)), 2),
        round(start, 2),
        round(stop - start, 2),
        *_ends_db(powers[:, 1:], totals),
        has_lead_in,
    )


def _decibels(powers: Floats) -> Floats:
    return 10 * np.log10(powers)


# These three take a fraction of the time of `np.sum`, `np.mean` and `np.quantile`.
def _sums(rows: Floats) -> Floats:
    return rows @ np.ones(rows.shape[-1], np.float32)


def _means(rows: Floats) -> Floats:
    return _sums(rows) / rows.shape[-1]


def _quantile(values: Floats, share: float) -> float:
    place = int(share * len(values))
    return float(np.partition(values, place)[place])


def _silences(levels: Floats) -> NDArray[np.intp]:
    """Gives the first frame of each silence and the one after its last. Within a sound they are empty."""
    count = len(levels) + 1 - _SHORTEST_SOUND
    held = np.minimum.reduce([levels[each : each + count] for each in range(_SHORTEST_SOUND)])
    top, near_the_floor = held.max(), _quantile(levels, 0.25) + _NEAR_THE_FLOOR_DB
    sounds = np.flatnonzero(held > min(max(near_the_floor, top - _SURELY_SILENT_DB), top - _MAYBE_SILENT_DB))
    bounds = np.concatenate([[-_SHORTEST_SOUND], sounds, [len(levels)]])
    return np.array([bounds[:-1] + _SHORTEST_SOUND, bounds[1:]]).T


def _snr_db(totals: Floats) -> float:
    """Takes the quietest frames for pauses, and what they hold for noise that goes on under the speech."""
    ratio = float(_means(totals)) / _quantile(totals, _SHARE_IN_PAUSES) - 1
    return _DB * math.log(max(ratio, 10 ** (_LOWEST_SNR_DB / 10)))


def _log_spectra(voice: Floats, own_floor: float, common_floor: float) -> Floats:
    """Hides what lies under these shares of each band's mean power, and of that of all bands."""
    means = _means(voice.T)
    return np.log(voice + (own_floor * means + common_floor * _means(means)))


def _change(shapes: Floats, frames: int) -> float:
    """Gives the mean squared distance between spectra that lie so many frames apart."""
    frames = min(frames, len(shapes) - 1)
    steps = shapes[frames:] - shapes[:-frames]
    return float(np.vdot(steps, steps)) / len(steps)


def _hidden_db(voice: Floats, totals: Floats) -> float:
    """Makes up for a lack of pauses, which shows in two ways.

    The spectrum swings more widely between syllables than noise would let it, and the quietest frames lie
    on no even floor.
    """
    swing = _DB * math.sqrt(2 * _change(_log_spectra(voice, 0.003, 0.0003) @ _TILT, _SYLLABLE))
    unevenness = _DB * math.log(_quantile(totals, _SHARE_IN_PAUSES) / _quantile(totals, 0.02))
    return 3 * max(min(swing - _SWING_IN_NOISE_DB, unevenness - _UNEVENNESS_OF_NOISE_DB), 0)


def _speech_odds(voice: Floats, snr_db: float) -> float:
    """Weighs what tells a voice from noise and music, in the loud parts of the spectrum that outlast both.

    The weights are those of a logistic regression. docs/methods.md says on what.
    """
    spectra = _log_spectra(voice, 1, 0.1)
    formants, partials, steps = spectra @ _FORMANTS, spectra @ _PARTIALS, spectra[1:] - spectra[:-1]
    # Formants glide, so they move more in 80 ms than in 20. Noise flickers as much in either.
    gliding = math.log(max(_change(formants, 4) - _change(formants, 1), 0) + 0.001)
    # What is struck or plucked starts at once, and fades slowly.
    striking = float(np.vdot(steps, abs(steps)) / (np.vdot(steps, steps) + 1e-5 * steps.size))
    # A melody moves single partials, and holds them for longer than a syllable.
    melody = math.log(max(_change(partials, 16) - _change(partials, 4), 0) + 0.005)
    pauses = min(max(snr_db, 10), 25)
    brevity = FRAMES_A_SECOND / len(voice)  # one syllable proves little
    return 15.4 + 7.5 * gliding - 15.2 * striking - 2.6 * melody + 0.08 * pauses + 3.9 * brevity


def _ends_db(powers: Powers, totals: Floats) -> tuple[float, float]:
    """Gives the level at each end. A word that ends by itself fades, and one may start at once."""
    spectrum = _means(powers[totals > _means(totals) / 3].T)
    # Half whitened, so that a fricative counts nearly as a vowel does.
    weights = (spectrum + 0.003 * _means(spectrum)) ** np.float32(-0.5)
    levels = _decibels(powers @ (weights / (weights @ spectrum)))
    clear = _quantile(levels, 0.1) + _CLEAR_OF_THE_FLOOR_DB
    start, end = float(levels[0]), float(levels[-1] + levels[-_SYLLABLE:].max()) / 2
    return (
        round(start if start > clear else min(start, _NO_SOUND_DB), 1),
        round(end if levels[-_LAST_SOUND:].max() > clear else min(end, _NO_SOUND_DB), 1),
    )
