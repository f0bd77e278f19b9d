"""The rules that use the confirmed pairs. A clip is known by the hash of its samples."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from corpuslint.engine import needs
from corpuslint.engine.batch import Batch
from corpuslint.engine.corpus import Corpus, Matches, matches, repeats
from corpuslint.engine.rule import rule
from corpuslint.rules.corpus import CORPUS, duplicate_audio, leaked_audio, possible_leaks, same_audio
from corpuslint.schema.arrays import Keys, Mask, Numbers, Positions, integers, mask, numbers
from corpuslint.schema.findings import WARNING
from corpuslint.schema.keys import components, mix, positions_in

_NOTICED_SECONDS = 0.01


class ConfirmedPairs:
    def __init__(self, pairs: pa.Table) -> None:
        """Keeps each of the pairs, which have the columns of DuplicatePair, in both directions."""
        first, second, delay = integers(pairs["first"]), integers(pairs["second"]), numbers(pairs["delay"])
        self._own, self._other = np.append(first, second), np.append(second, first)
        self._delays = np.append(delay, -delay)

    def __len__(self) -> int:
        return len(self._own) // 2

    def groups(self, hashes: Keys) -> Keys:
        """Returns a key that clips share if pairs link them, or 0 for a clip that has no duplicate."""
        clips = pc.unique(pa.array(self._own)).to_numpy()
        roots = components(len(clips), positions_in(clips, self._own), positions_in(clips, self._other))
        return np.append(clips[roots], np.uint64(0))[positions_in(clips, hashes)]

    def partners(self, hashes: Keys, among: Mask, others: Mask) -> Positions:
        """Finds for each row `among` the first of `others` that it was itself confirmed against, or -1."""
        rows = np.flatnonzero(others)
        partner = np.append(rows, -1)[positions_in(hashes[rows], self._other)]
        pairs = np.flatnonzero(partner >= 0)
        pairs = pairs[np.argsort(partner[pairs], kind="stable")]
        return np.where(among, np.append(partner[pairs], -1)[positions_in(self._own[pairs], hashes)], -1)

    def delays(self, own: Keys, other: Keys) -> Numbers:
        """Returns how many seconds later the sound comes in `other`. NaN where the two were not compared."""
        return np.append(self._delays, np.nan)[positions_in(mix(self._own, self._other), mix(own, other))]


def confirmed_pairs(tables: Mapping[str, pa.Table]) -> ConfirmedPairs | None:
    return ConfirmedPairs(tables["near_duplicates"]) if "near_duplicates" in tables else None


def _with_delays(corpus: Corpus, pairs: ConfirmedPairs, found: Matches, advice: str) -> Iterator[Matches]:
    """Ends each message, with where the sound lies if the two rows differ in that."""
    delay = pairs.delays(*(corpus["source_hash"][rows] for rows in (found.others, found.rows)))
    is_later, is_earlier = delay >= _NOTICED_SECONDS, delay <= -_NOTICED_SECONDS
    for rows, ending in (
        (is_later, ", and the same sound comes {seconds:2} s later here"),
        (is_earlier, ", and the same sound comes {seconds:2} s earlier here"),
        (~is_later & ~is_earlier, ""),
    ):
        message = f"{found.message}{ending}. {advice}"
        yield found._replace(
            message=message, values={"seconds": np.abs(delay), "at": np.fmax(delay, 0)}
        ).narrowed(rows)


@leaked_audio.also
def _leaked_as_a_near_duplicate(corpus: Corpus) -> Iterator[Matches]:
    if not (pairs := confirmed_pairs(corpus.tables)):
        return
    for rows, others, where, advice, only_warns in possible_leaks(corpus):
        originals = pairs.partners(
            corpus["source_hash"], rows & (same_audio(corpus, rows, others) < 0), others
        )
        found = matches(originals, f"Its audio is an altered copy of what is {where} at {{other}}")
        yield from _with_delays(corpus, pairs, found._replace(only_warns=only_warns), advice)


def _landmarks(batch: Batch) -> needs.Lacks:
    yield (
        "the audio is too short or too plain to fingerprint",
        ~batch.has("fingerprint") & ~mask(batch["constant"]),
    )


@rule(
    CORPUS,
    WARNING,
    corpus_scope=True,
    needs=(needs.listening, _landmarks),
    needs_partner=True,
    after=duplicate_audio,
)
def near_duplicate_audio(corpus: Corpus) -> Iterator[Matches]:
    """A row's audio is a recoded, resampled, rescaled, trimmed or padded copy of another's.

    Copies give their clip more weight than the rest. Each pair is confirmed on its waveforms, so two
    readings of one text do not match, nor do clips that only share a jingle. Neither do speed-perturbed
    variants, or others that an input declares of one file. Exact copies are duplicate-audio.

    --drop near-duplicate-audio keeps the first that survives the other rules, or the held-out one.
    """
    if not (pairs := confirmed_pairs(corpus.tables)):
        return
    group = pairs.groups(corpus["source_hash"])
    found = repeats(
        mix(group, corpus["variant"]),
        (group != 0) & corpus.standing,
        "Its audio is an altered copy of that at {other}",
        corpus.originals_first("near-duplicate-audio"),
    )

    def same(values: NDArray[Any]) -> Mask:
        return values[found.rows] == values[found.others]

    is_exact = same(corpus["source_hash"]) | same(corpus["hash"])
    is_declared = same(corpus.input) & same(corpus["file"]) & ~same(corpus["effects"])
    yield from _with_delays(corpus, pairs, found.narrowed(~is_exact & ~is_declared), "Keep one of them.")
