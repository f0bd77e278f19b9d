"""Aligning all that lies between each two anchors, and how sure each word and each pause is."""

import itertools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from corpuslint.analyses.alignment.aligner import misfit_of
from corpuslint.analyses.alignment.gaussians import Gaussians
from corpuslint.analyses.alignment.mfcc import Floats
from corpuslint.analyses.alignment.states import Indices, Mask
from corpuslint.schema.arrays import Positions
from corpuslint.segmenting.anchors import Anchor
from corpuslint.segmenting.gaps import GAP, GappedLattice
from corpuslint.segmenting.transcript import Reading, Transcript

# Only so much is aligned on each side of an anchor. What lies further would have had anchors of its own.
_REACH_FRAMES, _REACH_STATES = 3000, 2000
_FEWEST_FRAMES = 3  # of a gap and its two pauses


class Alignment(NamedTuple):
    path: Indices  # the state at each frame, or GAP
    gains: Floats  # what each frame adds to the score
    is_speech: Mask
    in_word: Mask
    cut_margins: Floats  # for a segment that ends at each frame, and for one that starts there
    starts: Indices  # the first frame of each word
    ends: Indices  # the frame after its last. It is the same if the word is not spoken
    word_margins: Floats  # how much worse it would be to skip each

    def misfit(self, start: int, end: int) -> float:
        return misfit_of(float(self.gains[start:end].sum()), int(self.is_speech[start:end].sum()))


def align(
    model: Gaussians,
    reading: Reading,
    anchors: Sequence[Anchor],
    price: float,
    beat: Callable[[], None],
    *,
    to_cut: bool = True,
) -> Alignment:
    """Leaves `cut_margins` at 0 unless it is `to_cut`."""
    transcript, loud = reading.transcript, reading.speech.loud
    path, gains = np.full(len(loud), GAP, np.int32), np.zeros(len(loud), np.float32)
    is_speech, cut_margins = loud.copy(), np.zeros((len(loud), 2), np.float32)
    word_margins = np.zeros(len(transcript), np.float32)
    points = [Anchor(0, 0), *anchors, Anchor(len(loud), len(transcript))] if anchors else []
    for left, right in itertools.pairwise(points):
        frames, words = _within_reach(left, right, transcript)
        if len(frames) < _FEWEST_FRAMES or not len(words):
            continue
        beat()
        lattice = GappedLattice(model, reading.speech.heard_by(model, frames), transcript, words, price)
        own, gains[frames] = lattice.best
        path[frames], is_speech[frames] = np.where(own == GAP, GAP, lattice.states[own]), lattice.is_speech
        word_margins[words] = lattice.word_margins()
        if to_cut:
            cut_margins[frames] = lattice.cut_margins()
    in_word = (path != GAP) & ~transcript.states.is_pause[path]
    spoken = np.flatnonzero(in_word)
    counts = np.searchsorted(path[spoken], transcript.pauses)  # of the frames of words before each boundary
    ends = np.append(0, spoken + 1)[counts[1:]]
    starts = np.where(np.diff(counts) > 0, np.append(spoken, 0)[counts[:-1]], ends)
    return Alignment(path, gains, is_speech, in_word, cut_margins, starts, ends, word_margins)


def _within_reach(left: Anchor, right: Anchor, transcript: Transcript) -> tuple[Positions, Positions]:
    def near_an_end(places: NDArray, reach: int) -> Mask:
        return (places < places[:1] + reach) | (places > places[-1:] - reach)

    frames, words = np.arange(left.frame, right.frame), np.arange(left.boundary, right.boundary)
    is_near = near_an_end(frames, _REACH_FRAMES), near_an_end(transcript.pauses[words], _REACH_STATES)
    return frames[is_near[0]], words[is_near[1]]
