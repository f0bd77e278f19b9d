"""Teaching a network to tell each frame's own state from random ones, first by a teacher's alignments."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import autograd.numpy as anp
import numpy as np
from autograd import grad
from autograd.extend import notrace_primitive
from numpy.typing import NDArray

from corpuslint.analyses.alignment import FRAMES_A_SECOND
from corpuslint.analyses.alignment.acoustic_model import AcousticModel, duration_effects, summed
from corpuslint.analyses.alignment.aligner import lattice_of
from corpuslint.analyses.alignment.mfcc import BANDS, Floats
from corpuslint.analyses.alignment.model import judge_of
from corpuslint.analyses.alignment.network import (
    PLAIN_TRAITS,
    VECTOR,
    Network,
    Weights,
    frame_vectors,
    keys_of,
    rows_of,
    state_vectors,
)
from corpuslint.analyses.alignment.states import Indices, Mask
from corpuslint.analyses.alignment.utterances import Utterance
from corpuslint.audio.kernels import kernel

_STEPS_FOR_AN_HOUR, _MOST_STEPS = 850, 1100  # they grow with the root of the hours
_REALIGNING = (0.3, 0.6)  # after these shares of the steps
_PIECES, _FRAMES_OF_A_PIECE, _RIVALS = 24, 96, 256  # in one step
_WORST_SHARE = 0.1  # of the clips, which are left out as their texts may be wrong
_MOST_KEYS = 40_000  # they make up most of a model's size
_SILENCE_KEPT = 10  # frames at each end of a clip

_RATE, _MOMENTUM, _DECAY = 0.05, 0.9, 0.05
_WARMING, _COOLING = 0.05, 0.8  # shares of the steps
_EMBEDDING_RATE, _EMBEDDING_DAMPING = 0.1, 10.0
# The fine traits are hidden so often, so that the plain ones learn to do without them in an unseen word.
_RUNS_HIDDEN, _WORD_HIDDEN = 0.3, 0.5
_WARP, _MASKED_BANDS, _TILT = 0.05, 4, 0.03  # as other voices and microphones would differ


class _Lessons(NamedTuple):
    """These are the frames to learn from, joined."""

    bands: NDArray[np.float16]
    states: Indices  # each frame's, counted through all clips
    is_known: Mask  # false where a number or a tag is spoken
    durations: Floats


def _lessons(
    utterances: Sequence[Utterance], models: Sequence[AcousticModel], beat: Callable[[], None]
) -> _Lessons:
    scores, paths = [], []
    for each in utterances:
        model = judge_of(models, each.speech)
        lattice = lattice_of(model, model.frame_terms(each.speech), each.states)[0]
        scores.append(lattice.score / each.speech.loud.sum())
        paths.append(lattice.path())
        beat()
    weights = np.float32(1) * (scores >= np.quantile(scores, _WORST_SHARE))
    lengths = np.array([len(each.states) for each in utterances])
    paths = [path + start for path, start in zip(paths, np.cumsum(lengths) - lengths, strict=True)]
    traits, is_pause, is_unknown = (
        np.concatenate([getattr(each.states, name) for each in utterances])
        for name in ("traits", "is_pause", "is_unknown")
    )
    bands, states = [], []
    for each, path, weight in zip(utterances, paths, weights, strict=True):
        if weight and len(spoken := np.flatnonzero(~is_pause[path])):
            kept = slice(max(spoken[0] - _SILENCE_KEPT, 0), spoken[-1] + _SILENCE_KEPT)
            bands.append(each.speech.bands[kept])
            states.append(path[kept])
    joined = np.concatenate(states)
    frames = np.bincount(joined, minlength=len(traits)).astype(np.float32) * ~is_pause
    durations = duration_effects(traits, np.repeat(weights, lengths) * ~is_pause, frames)
    return _Lessons(np.concatenate(bands), joined, ~is_unknown[joined], durations)


def _varied(pieces: Floats, dice: np.random.Generator) -> Floats:
    """Stretches, masks and tilts the spectrum of each piece."""
    bands, each = np.arange(BANDS), (len(pieces), 1, 1)
    sources = np.minimum(bands * dice.uniform(1 - _WARP, 1 + _WARP, each), BANDS - 1)
    mixing = np.maximum(1 - abs(bands[:, None] - sources), 0)
    mixing *= (bands - dice.integers(BANDS, size=each)) % BANDS >= dice.integers(_MASKED_BANDS + 1, size=each)
    tilts = _TILT * dice.standard_normal((len(pieces), 1, BANDS), np.float32).cumsum(axis=2)
    return pieces @ mixing.astype(np.float32) + tilts


_largest = notrace_primitive(lambda fits, own: np.maximum(fits.max(axis=1), own))


def _loss(learnt: tuple[list[Floats], list[Floats], Floats], bands: Floats, counts: Floats) -> float:
    """Gives the cross-entropy of each frame's own state, which come first, among itself and the rivals."""
    speech_weights, text_weights, embedded = learnt
    frames, states = frame_vectors(speech_weights, bands), state_vectors(text_weights, embedded)
    own_states, rivals = anp.split(states, [len(bands)])
    own, fits = anp.sum(frames * own_states, axis=1), frames @ rivals.T
    top = _largest(fits, own)
    return counts @ (anp.log(anp.exp(own - top) + anp.sum(anp.exp(fits - top[:, None]), axis=1)) - own)


def _orthogonal(matrix: Floats) -> Floats:
    """Evens out the singular values by Newton-Schulz steps, as Muon does. Adam needs twice the time."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonal(matrix.T).T
    matrix = matrix / (np.linalg.norm(matrix) + 1e-9)
    for _ in range(4):
        gram = matrix @ matrix.T
        matrix = 3.4445 * matrix + (2.0315 * gram @ gram - 4.775 * gram) @ matrix
    return matrix


@kernel("void(float32[:, ::1], float32[::1], int32[:, ::1], float32[:, ::1], float32)")
def _adagrad(embeddings: Floats, squares: Floats, rows: Indices, gradients: Floats, rate: float) -> None:
    """Moves only the rows that a step has used, each by its own history. Row 0 stays zero."""
    for state in range(len(rows)):
        gradient, square = gradients[state], np.float32(0)
        for each in gradient:
            square += each * each
        for row in rows[state]:
            if row:
                squares[row] += square
                embedding, step = embeddings[row], rate / np.sqrt(squares[row])
                for i in range(len(gradient)):
                    embedding[i] -= step * gradient[i]


class _Learner:
    def __init__(self, utterances: Sequence[Utterance]) -> None:
        self._dice = np.random.default_rng(0)
        keys = np.concatenate([keys_of(each.states) for each in utterances])
        distinct, counts = np.unique(keys, return_counts=True)
        rarest = np.sort(counts)[-_MOST_KEYS:][0] if len(counts) > _MOST_KEYS else 1
        self._known = distinct[counts > rarest]  # what comes once could only be learnt by heart
        self._rows = rows_of(keys, self._known)
        self._hidden = np.full(keys.shape[1], _RUNS_HIDDEN)
        self._hidden[:PLAIN_TRAITS], self._hidden[-1] = 0, _WORD_HIDDEN
        self._embeddings = np.zeros((len(self._known) + 1, VECTOR), np.float32)
        phones = np.setdiff1d(self._rows[:, :2], 0)
        self._embeddings[phones] = 0.1 * self._dice.standard_normal((len(phones), VECTOR))
        self._squares = np.full(len(self._embeddings), _EMBEDDING_DAMPING, np.float32)
        self._weights = Weights.random(self._dice)
        self._layers = [*self._weights.speech, *self._weights.text]
        self._momenta = list(map(np.zeros_like, self._layers))

    def step(self, lessons: _Lessons, pace: float) -> None:
        dice = self._dice
        starts = dice.integers(len(lessons.states), size=(_PIECES, 1))
        frames = (starts + np.arange(_FRAMES_OF_A_PIECE)) % len(lessons.states)
        bands = _varied(lessons.bands[frames].astype(np.float32), dice).reshape(-1, BANDS)
        rows = self._rows[np.append(lessons.states[frames], dice.choice(lessons.states, _RIVALS))]
        rows *= dice.random((len(rows), 1)) >= self._hidden
        counts = lessons.is_known[frames.ravel()].astype(np.float32)
        speech, text, embedded = grad(_loss)((*self._weights, summed(self._embeddings, rows)), bands, counts)
        _adagrad(self._embeddings, self._squares, rows, embedded, _EMBEDDING_RATE * min(2 * pace, 1))
        for layer, momentum, gradient in zip(self._layers, self._momenta, [*speech, *text], strict=True):
            momentum[:] = _MOMENTUM * momentum + gradient
            layer -= _RATE * pace * (_orthogonal(gradient + _MOMENTUM * momentum) + _DECAY * layer)

    def network(self, lessons: _Lessons) -> Network:
        drawn = self._rows[self._dice.choice(lessons.states[lessons.is_known], _RIVALS)]
        any_states = state_vectors(self._weights.text, summed(self._embeddings, drawn))
        return Network(self._weights, self._known, self._embeddings, lessons.durations, any_states)


def _paces(steps: int) -> Iterator[float]:
    for step in range(steps):
        yield min((step + 1) / steps / _WARMING, (1 - step / steps) / _COOLING, 1)


def train_network(
    utterances: Sequence[Utterance],
    teachers: Sequence[AcousticModel],
    progress: Callable[[float], None],
) -> Network:
    """Trains for a number of steps that depends on the speech alone, and tells the share that is done."""
    learner, lessons = _Learner(utterances), _lessons(utterances, teachers, lambda: progress(0))
    hours = len(lessons.states) / FRAMES_A_SECOND / 3600
    steps = min(round(_STEPS_FOR_AN_HOUR * hours**0.5), _MOST_STEPS)
    for step, pace in enumerate(_paces(steps)):
        if step in (round(share * steps) for share in _REALIGNING):
            lessons = _lessons(utterances, [learner.network(lessons)], lambda: progress(0))
        learner.step(lessons, pace)
        progress((step + 1) / steps)
    return learner.network(lessons)
