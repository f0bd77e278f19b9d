"""Looking in each stretch of mismatched rows for runs whose audio fits the texts of their neighbours."""

from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa

from corpuslint.analyses.alignment import OFFSETS, THRESHOLD
from corpuslint.analyses.alignment.references import References
from corpuslint.formats.registry import all_formats
from corpuslint.measure.measurer import Measurer
from corpuslint.outputs.evidence import Evidence
from corpuslint.schema.arrays import Array, Mask, Numbers, Positions, integers, numbers, with_columns
from corpuslint.schema.jobs import DECODING
from corpuslint.schema.rows import batch_rows

_SHORTEST_RUN = 3
_LONGEST_GAP = 2  # of rows inside a run that do not show it
_ROWS_FOR_EACH_TRIED, _MOST_TRIED = 8, 2000  # with every offset, in one stretch
_CLEARLY_BETTER = 0.5 * THRESHOLD
_MATCHING = DECODING._replace(activity="shifts", probes=("alignment",))

_Run = tuple[int, int, int]  # the first row, the last row and the offset
_Score = Callable[[Positions, Positions], Numbers]


def find_shifts(
    evidence: Evidence, references: References, measurer: Measurer, models: Callable[[Positions], Array]
) -> dict[str, Positions]:
    """Gives, for every row, the stored columns that describe its run. `shift` is 0 outside of one."""
    stored = (evidence.measured.read(extent.number, ["mismatch"])["mismatch"] for extent in evidence.extents)
    own = np.concatenate([np.empty(0), *map(numbers, stored)])

    def score(rows: Positions, offsets: Positions) -> Numbers:
        """Returns each row's `mismatch` with the text at that offset, where it is clearly the better one."""

        def requests() -> Iterator[pa.Table]:
            for start in range(0, len(rows), batch_rows()):
                part = slice(start, start + batch_rows())
                reference = {
                    "text": references.texts_at(rows[part], offsets[part]),
                    "model": models(rows[part]),
                }
                yield with_columns(references.requests_at(rows[part]), reference)

        found = numbers(measurer.answer(_MATCHING, requests()).table["mismatch"])
        return np.where(found < np.minimum(THRESHOLD, own[rows] - _CLEARLY_BETTER), found, np.inf)

    columns = {
        name: np.zeros(len(own), np.intp) for name in ("shift", "shift_rows", "shift_first", "shift_last")
    }
    stretches = list(_stretches(own > THRESHOLD, references))
    if runs := list(_runs(*_best_offsets(stretches, score), references)) if stretches else []:
        lines = _lines(evidence)
        for first, last, offset in _widened(runs, own > THRESHOLD):
            for name, value in zip(
                columns, (offset, last + 1 - first, lines[first], lines[last]), strict=True
            ):
                columns[name][first : last + 1] = value
    return columns


def _close_together(rows: Positions, references: References) -> list[Positions]:
    apart = (np.diff(rows) > _LONGEST_GAP + 1) | (np.diff(references.inputs_of(rows)) != 0)
    return [each for each in np.split(rows, np.flatnonzero(apart) + 1) if len(each) >= _SHORTEST_RUN]


def _stretches(flagged: Mask, references: References) -> Iterator[Positions]:
    """Yields the stretches with three flagged rows running, which chance seldom gives."""
    for rows in _close_together(np.flatnonzero(flagged), references):
        if (rows[_SHORTEST_RUN - 1 :] - rows[: 1 - _SHORTEST_RUN] < _SHORTEST_RUN).any():
            yield rows


def _best_offsets(stretches: list[Positions], score: _Score) -> tuple[Positions, Positions]:
    """Finds the rows that fit another text, and its offset. A few try every offset, and the rest theirs."""
    tried = []
    for rows in stretches:
        count = min(len(rows) // _ROWS_FOR_EACH_TRIED + _SHORTEST_RUN, _MOST_TRIED)
        tried.append(rows[np.unique(((np.arange(count) + 0.5) * len(rows) / count).astype(int))])
    scouts, hints = _best(
        np.repeat(np.concatenate(tried), len(OFFSETS)), np.tile(OFFSETS, sum(map(len, tried))), score
    )
    pairs = [np.empty((2, 0), np.intp)]
    for rows in stretches:
        low, high = np.searchsorted(scouts, [rows[0], rows[-1] + 1])
        every = np.arange(rows[0], rows[-1] + 1)
        nearest = np.searchsorted(scouts, every) + np.arange(-2, 2)[:, None]
        pairs += [np.array([every, hints[np.clip(each, low, high - 1)]]) for each in nearest if high > low]
    rows, offsets = np.unique(np.hstack(pairs), axis=1)
    return _best(rows, offsets, score)


def _best(rows: Positions, offsets: Positions, score: _Score) -> tuple[Positions, Positions]:
    if not len(rows):
        return rows, offsets
    scores = score(rows, offsets)
    order = np.lexsort((abs(offsets), scores, rows))
    best = order[np.unique(rows[order], return_index=True)[1]]
    best = best[np.isfinite(scores[best])]
    return rows[best], offsets[best]


def _runs(rows: Positions, offsets: Positions, references: References) -> Iterator[_Run]:
    for offset in np.unique(offsets).tolist():
        for run in _close_together(rows[offsets == offset], references):
            if 2 * len(run) > run[-1] + 1 - run[0]:
                yield int(run[0]), int(run[-1]), offset


def _widened(runs: list[_Run], flagged: Mask) -> Iterator[_Run]:
    """Widens each run by the rows that hold its outermost texts, and whose own were lost."""
    is_free = flagged.copy()
    for first, last, _ in runs:
        is_free[first : last + 1] = False
    for first, last, offset in runs:
        beyond = (
            is_free[last + 1 : last + 1 + offset]
            if offset > 0
            else is_free[max(first + offset, 0) : first][::-1]
        )
        more = int(np.cumprod(beyond).sum())
        yield (first, last + more, offset) if offset > 0 else (first - more, last, offset)


def _lines(evidence: Evidence) -> Positions:
    lines = []
    for extent in evidence.extents:
        input = evidence.inputs[extent.input]
        lines.append(
            integers(
                all_formats()[input.format].lines_of(input, evidence.rows.read(extent.number), "transcript")
            )
        )
    return np.concatenate(lines)
