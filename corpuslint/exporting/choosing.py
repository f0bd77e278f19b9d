"""Which rows go into which part: the split, and the sample of --hours."""

from typing import NamedTuple

import numpy as np

from corpuslint.errors import UsageError
from corpuslint.exporting.duplicates import Duplicates
from corpuslint.exporting.groups import FREE, OUT, Parts, link_of, outranked
from corpuslint.exporting.history import History, State, unmoved
from corpuslint.exporting.pool import Pool, lots, sums_before
from corpuslint.exporting.request import Request, Shares, written
from corpuslint.exporting.sources import Sources
from corpuslint.exporting.split_notes import ANEW, SplitNotes
from corpuslint.exporting.splitting import (
    STARVED,
    Split,
    Splitter,
    held_out_sentences,
    of_closed_vocabularies,
)
from corpuslint.formats.reading import TRAIN, Input
from corpuslint.formats.roles import DEV, TEST, names_of_parts, purpose_of, role_of
from corpuslint.report.views.words import duration
from corpuslint.schema.arrays import Mask, Numbers, Positions
from corpuslint.schema.keys import firsts, mix
from corpuslint.schema.wording import count, listed

TIED, SENTENCE = "tied-to-another-part", "held-out-sentence"
_MOST_STRATA = 1000  # beyond that, the column of languages holds something else
_NEARLY_ALL = 0.8  # if so much of a source has warnings, they are no reason to pass it over


class Layout(NamedTuple):
    """The parts of a dataset: training, the held-out ones with test last, then any that are neither."""

    names: list[str]
    held_out: int  # how many of them are
    given: list[dict[str, int]]  # for each input, the part of each of its splits
    earlier: Parts  # for each part of the last export to the same place, and then FREE


def layout_of(inputs: list[Input], shares: Shares, earlier: list[str]) -> Layout:
    """A split whose name says nothing stays apart, as in `check`, unless there is nothing else."""
    is_alone = len({split for each in inputs for split in each.splits or [""]}) < 2
    is_alone &= not any(each.role for each in inputs)
    asked = [name for name in [*shares, *earlier] if name != TRAIN]

    def part_for(name: str) -> str:
        purpose = purpose_of(name)
        if name in shares or not purpose:
            return name
        return next((each for each in asked if purpose_of(each) == purpose), purpose)

    given = [
        {name: TRAIN if is_alone and not role_of(name) else part_for(name) for name in names_of_parts(each)}
        for each in inputs
    ]
    stated = [part for each in given for part in each.values()]
    held = dict.fromkeys([*map(part_for, asked), *filter(role_of, stated)])
    held_out = sorted(
        held.keys() - {TRAIN}, key=lambda name: ([None, DEV, TEST].index(purpose_of(name)), name)
    )
    names = list(dict.fromkeys([TRAIN, *held_out, *stated]))
    numbers = [{name: names.index(part) for name, part in each.items()} for each in given]
    renumbered = np.array([*map(names.index, map(part_for, earlier)), FREE], np.int16)
    return Layout(names, len(held_out), numbers, renumbered)


class Choice(NamedTuple):
    parts: Parts  # negative for a row that is not exported
    left_out: dict[str, Mask]  # by reason
    unsampled: Mask
    notes: list[str]
    state: State
    history: History


class Chooser:
    def __init__(self, pool: Pool, sources: Sources, layout: Layout, request: Request) -> None:
        self._sources, self._layout, self._request = sources, layout, request
        unknown = ~(pool.seconds > 0)
        times = [each for each in (request.split or {}).values() if each.is_time]
        if unknown.all() and (times or request.hours):
            raise UsageError(
                "The check measured no audio, so the hours are unknown. Check at --depth header."
            )
        self._notes = list[str]()
        if unknown.any() and (request.split or request.hours):
            how = "the shares are of rows" if unknown.all() else "each counted as one of the median length"
            self._notes.append(f"{count(unknown.sum(), 'row')} had no known length, so {how}.")
        usual = 1.0 if unknown.all() else np.median(pool.seconds[~unknown])
        pool = pool._replace(seconds=np.where(unknown, usual, pool.seconds))
        self._pool = pool.with_copies_as_one_recording()
        self._is_timed = not unknown.all()
        self._corpus = np.array(sources.corpus)[pool.input]
        self._strata = np.unique(mix(pool.language, self._corpus), return_inverse=True)[1]
        self._strata = self._corpus if self._strata.max() >= _MOST_STRATA else self._strata

    def choose(self, is_warned: Mask, state: State, history: History, duplicates: Duplicates) -> Choice:
        layout, shares = self._layout, self._request.split
        names, parts = layout.names[: layout.held_out + 1], self._pool.given.copy()
        inside, for_text = parts <= layout.held_out, np.zeros(len(parts), bool)
        history = history._replace(part=layout.earlier[history.part], earlier=layout.earlier[history.earlier])
        if shares:
            # A first split has to take its rows from training.
            history = history if state.split else history.narrowed(history.part > 0)
            parts[inside], for_text[inside], history = self._split(shares, names, inside, history, duplicates)
            self._guard_others(parts, inside, duplicates)
            state = State(split=written(shares), parts=names)
        elif state.parts or parts[inside].any():
            parts[inside], history = unmoved(self._pool.narrowed(inside), history)
            state = State(parts=names)
            if moved := int((parts != self._pool.given).sum()):
                self._notes.append(
                    f"The inputs have moved {count(moved, 'row')} between training and a held-out part since"
                    f" the earlier export here. Those are held out as before, or else left out. {ANEW}"
                )
        left_out = {TIED: (parts == OUT) & ~for_text, SENTENCE: for_text}
        unsampled = np.zeros(len(parts), bool)
        if (seconds := self._request.training_seconds) and (training := parts == 0).any():
            pool, seed = self._pool.narrowed(training), self._request.seed
            unsampled[training] = ~_sample(pool, self._strata[training], is_warned[training], seconds, seed)
            if pool.seconds.sum() < seconds:
                self._notes.append(
                    "The sample has all the training rows, which are only"
                    f" {duration(pool.seconds.sum() / 3600)}."
                )
        return Choice(np.where(unsampled, FREE, parts), left_out, unsampled, self._notes, state, history)

    def _split(
        self, shares: Shares, names: list[str], inside: Mask, history: History, duplicates: Duplicates
    ) -> tuple[Parts, Mask, History]:
        """Also returns the rows that are left out for their text."""
        layout, parts = self._layout, self._pool.given
        if not (parts == 0).any():
            present = listed([layout.names[each] for each in np.unique(parts)])
            raise UsageError(
                f"There is nothing to split: no chosen row is for training, and all are of {present}. To"
                " split an input anew, check it with --train."
            )
        pool, corpus, strata = self._pool.narrowed(inside), self._corpus[inside], self._strata[inside]
        is_closed = of_closed_vocabularies(pool, corpus)
        targets = self._targets(shares, names, pool)

        def split_after(history: History) -> Split:
            worded = pool._replace(text=pool.text * ~is_closed)  # or a digit might be heard only in test
            return Splitter(worded, strata, history, duplicates, self._request.seed).split(targets)

        # Where the last export comes out again, it is repeated, so that the card keeps its bytes.
        split = split_after(history.undone())
        if len(history.part) and not split.history.equals(history):
            split = split_after(history)
        was_training = split.earlier == 0
        if pool.seconds[split.parts == 0].sum() < STARVED * pool.seconds[was_training].sum():
            raise UsageError(
                f"Most training rows of the earlier export in {self._request.output} are now held out, or"
                f" share a speaker, a recording or audio with rows that are. {ANEW}"
            )
        sentences = held_out_sentences(pool, corpus, is_closed, split.parts)
        final = np.where(sentences.left_out, OUT, split.parts)
        notes = SplitNotes(pool, corpus, self._sources.corpora, names, split, self._is_timed)
        self._notes += notes.sentences(sentences, final, strata, shares, targets)
        return final, sentences.left_out, split.history

    def _guard_others(self, parts: Parts, inside: Mask, duplicates: Duplicates) -> None:
        """People train on splits such as `other` too, so those lose what they share with a held-out part."""
        if inside.all():
            return
        pool, as_training = self._pool, np.where(inside, parts, 0)
        apart = listed([self._layout.names[each] for each in np.unique(parts[~inside])])
        ties = (pool.speaker, pool.recording, pool.hash, duplicates.audio_keys(pool.identity))
        links = [link_of(each) for each in ties]
        parts[~inside & outranked(links, as_training)] = OUT
        self._notes.append(
            f"The inputs' other splits stay apart, without the speakers and audio that are held out: {apart}."
        )

    def _targets(self, shares: Shares, names: list[str], pool: Pool) -> Numbers:
        """The shares are of the hours that are in no part but those which --split names."""
        is_named = np.array([name == TRAIN or name in shares for name in names])
        total = pool.seconds[is_named[pool.given]].sum()
        targets = np.array([shares[name].of(total) if name in shares else 0 for name in names], float)
        targets[0] = total - targets[1:].sum()
        if targets[0] <= 0:
            held_out, all = (duration(each / 3600) for each in (targets[1:].sum(), total))
            raise UsageError(f"--split holds out {held_out}, and there are only {all} in all.")
        return targets


def _sample(pool: Pool, strata: Positions, is_warned: Mask, seconds: float, seed: int) -> Mask:
    """Takes from each source and language in proportion, and within it from each speaker in turn.

    A smaller sample of the same rows and seed is a part of a larger one.
    """
    totals = np.bincount(strata, pool.seconds)[strata]
    waits = is_warned & (np.bincount(strata, pool.seconds * is_warned)[strata] < _NEARLY_ALL * totals)
    chance = lots(mix(pool.identity, pool.stem), seed)
    voices = firsts(mix(pool.speaker * pool.has_speaker, 2 * strata + is_warned))
    lot = 2 * strata + waits
    before = sums_before(pool.seconds, lot, is_warned, sums_before(pool.seconds, voices, chance), chance)
    order = np.lexsort((chance, before / np.bincount(lot, pool.seconds)[lot], waits))
    chosen = np.zeros(len(order), bool)
    chosen[order] = np.cumsum(pool.seconds[order]) - pool.seconds[order] / 2 <= seconds
    chosen[order[:1]] = True
    return chosen
