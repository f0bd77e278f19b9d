"""Anchors: the moments at which it is beyond doubt which word starts.

Each window of speech is tried against a tile of the text, and against the same words in reverse order. Only
the right tile fits far better forwards, however good or bad the model is.
"""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from corpuslint.analyses.alignment.gaussians import Gaussians
from corpuslint.schema.arrays import Positions
from corpuslint.segmenting.gaps import GAP, GappedLattice
from corpuslint.segmenting.transcript import Reading

_WINDOW = 600  # loud frames
_SHARE_OF_SILENCE = 0.2  # so that no window is endless
_FEWEST_LOUD_FRAMES = 15
_TILE, _HOP, _LEAD = 1000, 600, 150  # states. A tile starts so many before the place that is expected
_STATES_OF_A_FRAME = 0.8  # of a loud one, about
_PRICE = 0.33  # of a frame in a gap
_SAMPLED = 5  # one frame and one state in so many show how widely the fits vary
_USUAL_TILES, _WIDE_TILES, _FREE_TILES, _FREE_SEARCHES = 3, 16, 300, 2
_GOOD_FIT = 4.0  # one odd sound may fit far better, and says no more
_AROUND = 75  # frames on each side of an anchor, which must fit well
_DOUBT_OF_MORE_TILES = 0.1  # the best of many wrong ones fits better


class Anchor(NamedTuple):
    frame: int
    boundary: int


class _Match(NamedTuple):
    anchor: Anchor
    evidence: float  # in deviations of what chance gives, about
    first: int  # the states at which the stretch that fits starts and ends
    last: int


def anchors_of(model: Gaussians, reading: Reading, doubt: float, beat: Callable[[], None]) -> list[Anchor]:
    """Finds anchors in rising order. `doubt` is the evidence that each needs."""
    loud, states = reading.speech.loud, len(reading.transcript.states)
    if not (len(reading.transcript) and loud.any()):
        return []
    passed = np.cumsum(np.where(loud, 1, _SHARE_OF_SILENCE))
    shares = np.linspace(0, passed[-1], max(round(passed[-1] / _WINDOW), 1), endpoint=False)
    windows = [
        np.arange(start, end)
        for start, end in itertools.pairwise([*np.searchsorted(passed, shares), len(loud)])
        if loud[start:end].sum() >= _FEWEST_LOUD_FRAMES
    ]

    def match(window: Positions, places: Sequence[int]) -> _Match | None:
        needed = doubt * (1 + _DOUBT_OF_MORE_TILES * math.log(len(places)))
        return _first_match(model, reading, window, places, needed, beat)

    guide, matches = _guide(reading), []
    place, since, lost = 0, 0, 0  # the end of the last match in the text and in time, and the windows since
    tiles = states // _HOP + 2
    credit = _FREE_TILES + _FREE_SEARCHES * tiles  # it keeps the time linear however often the place is lost
    for number, window in enumerate(windows):
        # The search widens at ever longer intervals, so a long stretch without text costs little.
        is_due = lost.bit_count() == 1 or number == len(windows) - 1
        wide = min(_WIDE_TILES * lost**2, tiles) * is_due
        wide *= wide <= credit
        count = max(2 * (lost & -lost) or _USUAL_TILES, wide)  # the first is 2, 4, 2, 8, 2, 4, 2, 16...
        guessed = place + guide(window[0]) - guide(since)
        places = list(itertools.islice(_places(place, guessed, states), count))
        if not (found := match(window, places)):
            lost, credit = lost + 1, credit - wide
            continue
        matches.append(found)
        place, since, earlier = found.last, window[-1], found
        for before in windows[number - lost : number][::-1]:  # those may have been sought too near
            if not (then := match(before, [earlier.first + 2 * _LEAD - _TILE])):
                break
            matches.append(earlier := then)
        lost, credit = 0, credit + 1
    return _heaviest_chain(sorted(matches))


def _guide(reading: Reading) -> Callable[[int], int]:
    """Guesses the state at a frame: from the cues' times, or else from how much has been said."""
    speech, transcript = reading
    if len(timed := np.flatnonzero(np.isfinite(transcript.passage_times))) > 1:
        frames = np.maximum.accumulate(transcript.passage_times[timed]) / speech.frame_seconds
        states = transcript.pauses[transcript.passage_bounds[timed]]
        return lambda frame: int(np.interp(frame, frames, states))
    said = np.cumsum(speech.loud)
    return lambda frame: int(_STATES_OF_A_FRAME * said[frame])


def _places(place: int, guessed: int, states: int) -> Iterator[int]:
    """Yields where to look, the likeliest first."""
    yield place
    if guessed - place > _HOP and guessed < states:
        yield guessed
    ahead, behind = range(place + _HOP, states, _HOP), range(place - _HOP, -_HOP, -_HOP)
    turns = itertools.zip_longest(ahead[::2], ahead[1::2], behind)
    yield from (each for turn in turns for each in turn if each is not None)


def _first_match(
    model: Gaussians,
    reading: Reading,
    window: Positions,
    places: Sequence[int],
    needed: float,
    beat: Callable[[], None],
) -> _Match | None:
    """Tries the tile at each place in turn, until one has more evidence than is needed."""
    heard, transcript, best = reading.speech.heard_by(model, window), reading.transcript, -math.inf

    def lattice_of(words: Positions) -> GappedLattice:
        beat()
        lattice = GappedLattice(model, heard, transcript, words, _PRICE)
        lattice.tolls[[0, -1]] = 0  # the window may lie anywhere in the tile
        return lattice

    for place in places:
        start = max(min(place - _LEAD, len(transcript.states) - _TILE), 0)
        first, last = np.searchsorted(transcript.pauses, [start, start + _TILE], "right") - 1
        words = np.arange(first, min(max(last, first + 1), len(transcript)))
        if (lattice := lattice_of(words)).score <= best:
            continue
        best = lattice.score
        loud = np.flatnonzero(heard.loud)
        chance = lattice.fits[loud[::_SAMPLED], ::_SAMPLED].std() * math.sqrt(len(loud))
        evidence = (best - lattice_of(words[::-1]).score) / chance
        if evidence > needed and (found := _anchored(lattice, window, words, evidence)):
            return found
    return None


def _anchored(lattice: GappedLattice, window: Positions, words: Positions, evidence: float) -> _Match | None:
    """Puts the anchor where the words around fit best, and not at a pause, which may become a cut."""
    path, gains = lattice.best
    runs = np.cumsum(path == GAP)  # a phrase that comes twice in the text may make a short one
    is_best = (runs == np.bincount(runs, gains * (path != GAP)).argmax()) & (path != GAP)
    spoken = np.flatnonzero(is_best & ~np.isin(path, lattice.pauses))
    word = np.searchsorted(lattice.pauses, path[spoken]) - 1
    if not len(starts := np.flatnonzero(np.diff(word)) + 1):
        return None
    sums = np.append(0, np.cumsum(np.minimum(gains[spoken], _GOOD_FIT)))
    before, after = (
        side * (sums[(starts + side * _AROUND).clip(0, len(spoken))] - sums[starts]) for side in (-1, 1)
    )
    chosen = starts[(np.minimum(before, after) - np.diff(spoken)[starts - 1]).argmax()]
    anchor = Anchor(int(window[spoken[chosen]]), int(words[word[chosen]]))
    return _Match(anchor, evidence, *lattice.states[path[spoken[[0, -1]]]].tolist())


def _heaviest_chain(matches: list[_Match]) -> list[Anchor]:
    """Keeps those that agree on the order of the text. `matches` are in the order of time."""
    boundaries = np.array([each.anchor.boundary for each in matches])
    totals, earlier = np.zeros(len(matches) + 1), [0]
    for place, each in enumerate(matches):
        may_precede = np.append(True, boundaries[:place] < boundaries[place])
        earlier.append(int((totals[: place + 1] * may_precede).argmax()))
        totals[place + 1] = totals[earlier[-1]] + each.evidence
    chain, place = [], int(totals.argmax())
    while place:
        chain.append(matches[place - 1].anchor)
        place = earlier[place]
    return chain[::-1]
