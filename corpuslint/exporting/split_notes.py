"""What a split cost, and what it could not do and why. It goes by the outcome, and not by what was tried."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from corpuslint.exporting.dealing import TOLERANCE
from corpuslint.exporting.groups import FREE, OUT, Parts, link_of, outranked
from corpuslint.exporting.pool import Pool
from corpuslint.exporting.request import Shares
from corpuslint.exporting.splitting import Sentences, Shared, Split
from corpuslint.report.views.words import duration, share
from corpuslint.schema.arrays import Keys, Mask, Numbers, Positions
from corpuslint.schema.keys import count_distinct
from corpuslint.schema.wording import count, listed

ANEW = "Export to a new folder to split anew."


class SplitNotes(NamedTuple):
    pool: Pool
    corpus: Positions
    corpora: list[str]
    names: list[str]  # of the parts
    split: Split
    is_timed: bool

    def sentences(
        self, texts: Sentences, parts: Parts, strata: Positions, shares: Shares, targets: Numbers
    ) -> Iterator[str]:
        """`parts` are without the rows that were left out for their text."""
        yield from self._sharing(parts)
        yield from self._unnamed()
        yield from self._shares(parts, shares, targets)
        yield from self._absences(parts, strata, targets)
        yield from self._ties()
        yield from self._texts(texts)

    def _amount(self, rows: Mask) -> str:
        hours = f" ({duration(self.pool.seconds[rows].sum() / 3600)})" * self.is_timed
        return count(rows.sum(), "row") + hours

    def _sources(self, rows: Mask) -> str:
        return listed([self.corpora[each] for each in np.unique(self.corpus[rows])])

    def _why_shared(self, keys: Keys, noun: str, what: Shared) -> str:
        if what not in self.split.shared:
            return "the earlier export here had to"
        if (distinct := count_distinct(keys)) < len(self.names):
            verb = "is" if distinct == 1 else "are"
            return f"there {verb} only {count(distinct, noun)} for {len(self.names)} parts"
        if (self.pool.given > 0).any():
            return f"the rows that the inputs hold out leave too few other {noun}s"
        return f"speakers, recordings and copies of audio tie nearly all {noun}s together"

    def _sharing(self, parts: Parts) -> Iterator[str]:
        pool = self.pool
        speakers, recordings = (
            count_distinct(keys[outranked([link_of(keys)], parts)]) for keys in (pool.speaker, pool.recording)
        )
        if speakers:
            why = self._why_shared(pool.speaker[pool.has_speaker], "speaker", Shared.SPEAKERS)
            how = "segment" if recordings else "recording"
            yield (
                f"The parts share {count(speakers, 'speaker')}, because {why}. Their rows were split by"
                f" {how} instead, so the scores say little about new voices."
            )
        if recordings:
            why = self._why_shared(pool.recording, "recording", Shared.RECORDINGS)
            yield f"The parts share {count(recordings, 'recording')}, because {why}. Their segments differ."

    def _unnamed(self) -> Iterator[str]:
        if (unnamed := ~self.pool.has_speaker & (self.pool.given == 0)).any():
            yield (
                f"No speaker is named for {count(unnamed.sum(), 'row')} of {self._sources(unnamed)}. They"
                " were split by recording and audio alone, so one voice may be in several parts. A speaker"
                " column prevents that."
            )

    def _shares(self, parts: Parts, shares: Shares, targets: Numbers) -> Iterator[str]:
        pool, earlier = self.pool, self.split.earlier
        got = np.bincount(parts[parts >= 0], pool.seconds[parts >= 0], len(targets))
        total = got[targets > 0].sum()
        if others := [name for at, name in enumerate(self.names) if got[at] and not targets[at]]:
            yield f"Held-out rows stay held out, so beyond the shares there is also {listed(others)}."
        misses, is_overfull = [], False
        for at in np.flatnonzero(targets).tolist():
            name, wanted = self.names[at], shares.get(self.names[at])
            is_time = bool(at and wanted and wanted.is_time)
            aim = targets[at] if is_time else targets[at] * total / targets.sum()
            if abs(got[at] - aim) > TOLERANCE * aim:
                has, due = (
                    duration(each / 3600) if is_time else share(each, total) for each in (got[at], aim)
                )
                misses.append(f"{name} has {has if got[at] else 'no rows'} in place of {due}")
                is_overfull |= bool(at and got[at] > aim and (pool.given == at).any())
        if not misses:
            return
        if is_overfull:
            why = "Rows that were held out stay held out. To split an input anew, check it with --train."
        elif (earlier != FREE).any():
            why = f"No row moves from where the earlier export here had it. {ANEW}"
        else:
            why = "No split was found that comes closer and keeps each speaker and recording in one part."
        yield f"The shares are missed: {listed(misses)}. {why}"

    def _absences(self, parts: Parts, strata: Positions, targets: Numbers) -> Iterator[str]:
        lacks, was_free = [], self.pool.given == 0
        for at in np.flatnonzero(targets).tolist():
            absent = (np.bincount(strata, parts == at) == 0)[strata] & was_free
            whole = (np.bincount(self.corpus, parts == at) == 0)[self.corpus] & was_free
            what = [f"no rows of {self._sources(whole)}"] * bool(whole.any())
            if (some := absent & ~whole).any():
                what.append(f"not every language of {self._sources(some)}")
            lacks += [f"{self.names[at]} has {' and '.join(what)}"] * bool(what and (parts == at).any())
        if lacks:
            why = "Too few of its speakers or recordings are small enough for that."
            why = f"No row moves. {ANEW}" if (self.split.earlier != FREE).all() else why
            yield f"A source is missing from a part: {'; '.join(lacks)}. {why}"

    def _ties(self) -> Iterator[str]:
        split = self.split
        if (moved := (self.pool.given > 0) & (split.parts > 0) & (split.parts != self.pool.given)).any():
            yield (
                f"{self._amount(moved)} went to another held-out part, which has their speaker or their"
                " audio."
            )
        if (joined := split.is_tied & (split.parts > 0) & (split.earlier == FREE)).any():
            yield (
                f"{self._amount(joined)} joined the held-out rows whose speaker, recording or audio they"
                " share."
            )
        if (out := split.parts == OUT).any():
            yield (
                f"{self._amount(out)} had to be left out, or two parts would have shared a speaker, a"
                " recording or audio." + f" {ANEW}" * bool((split.earlier != FREE).any())
            )
        if earlier := int(((split.earlier != FREE) & (split.parts >= 0)).sum()):
            yield f"The earlier export here settled the part of {count(earlier, 'row')}, whatever the seed."

    def _texts(self, texts: Sentences) -> Iterator[str]:
        training = self.pool.seconds[self.split.parts == 0].sum()

        def cost(rows: Mask) -> str:
            return f"{self._amount(rows)}, or {share(self.pool.seconds[rows].sum(), training)} of training"

        if texts.left_out.any():
            yield f"Held-out sentences were kept out of training. That cost {cost(texts.left_out)}."
        if texts.too_dear.any():
            yield (
                f"Training still has held-out sentences of {self._sources(texts.too_dear)}. Leaving them out"
                f" would cost {cost(texts.too_dear)}."
            )
        if texts.closed.any():
            yield (
                f"The parts share the transcripts of {self._sources(texts.closed)}, as is normal in a closed"
                " vocabulary."
            )
