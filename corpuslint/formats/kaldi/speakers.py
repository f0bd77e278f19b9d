"""utt2spk and spk2utt, and the two orders that Kaldi needs to agree."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.formats.kaldi.tables import IdTable, first_descent, is_not_one_word
from corpuslint.formats.reading import Problems
from corpuslint.schema.arrays import flat, mask


def expanded(spk2utt: IdTable) -> IdTable:
    """spk2utt as an utt2spk."""
    listed = pc.ascii_split_whitespace(spk2utt.values)
    owners = pc.list_parent_indices(listed).to_numpy()
    table = IdTable(
        "utt2spk",
        spk2utt.file,
        listed.values,
        spk2utt.ids.take(owners),
        spk2utt.lines[owners],
        spk2utt.invalid,
    )
    if not (named := mask(pc.not_equal(table.ids, ""))).all():
        table.keep(np.flatnonzero(named))
    return table


def unswap(utt2spk: IdTable, utterances: pa.Array, problems: Problems) -> None:
    def known(ids: pa.Array) -> int:
        return pc.sum(pc.is_in(ids[:1000], utterances)).as_py() or 0

    if not utt2spk.ids.equals(utterances) and known(utt2spk.values) > 2 * known(utt2spk.ids):
        message = (
            "Its columns are swapped: each line gives the speaker, then the utterance. The clean dir swaps"
            " them back."
        )
        problems.add(
            "invalid-table",
            message,
            file=utt2spk.file,
            line=1,
            found="speaker utterance",
            expected="utterance speaker",
        )
        utt2spk.ids, utt2spk.values, utt2spk.gaps = utt2spk.values, utt2spk.ids, None


def _by_utterance(table: IdTable) -> IdTable:
    copy = IdTable(**vars(table))
    if first_descent(copy.ids) is not None:
        copy.keep(pc.sort_indices(copy.ids).to_numpy().astype(np.intp))
    return copy


def check_spk2utt(spk2utt: IdTable, utt2spk: IdTable, problems: Problems) -> None:
    listed = expanded(spk2utt)
    if listed.ids.equals(utt2spk.ids) and listed.values.equals(utt2spk.values):
        return
    rebuilt = "The clean dir rebuilds spk2utt."
    for table, other, where in ((listed, utt2spk, "utt2spk"), (utt2spk, listed, "spk2utt")):
        at = pc.index_in(table.ids, other.ids)
        differs = ~mask(pc.equal(other.values.take(at), table.values))
        # A line with a wrong field count has its own finding, and a differing speaker is named once.
        differs &= ~is_not_one_word(other.values.take(at) if table is listed else table.values)
        differs &= True if table is listed else ~mask(pc.is_valid(at))
        table.report(
            problems,
            "unmatched-id",
            differs,
            f"{{id}} belongs to {{value}} here, but not in {where}. {rebuilt}",
        )
    same_line = np.diff(listed.lines) == 0
    descends = (
        same_line & mask(pc.less_equal(listed.ids[1:], listed.ids[:-1])) if len(listed.ids) > 1 else same_line
    )
    if descends.any():
        at = int(np.argmax(descends)) + 1
        message = (
            f"{listed.ids[at]} follows {listed.ids[at - 1]} on this line, but Kaldi needs byte order."
            f" {rebuilt}"
        )
        problems.add("unsorted-table", message, file=spk2utt.file, line=int(listed.lines[at]))


def speaker_conflict(utt2spk: IdTable, problems: Problems) -> tuple[str, int] | None:
    """Why no valid dir has these ids, and the line that shows it."""
    table = _by_utterance(utt2spk)
    if not (single := ~is_not_one_word(table.values)).all():
        table.keep(np.flatnonzero(single))
    if (at := first_descent(table.values)) is not None:
        (first, second), (one, other) = (
            flat(column)[at - 1 : at + 1].to_pylist() for column in (table.ids, table.values)
        )
        message = (
            f"{first} sorts before {second}, but its speaker {one} sorts after {other}, and Kaldi needs both"
            " orders to agree. Rename the utterances to SPEAKER-..., with a dash after the speaker id."
        )
        return message, int(table.lines[at])
    if table.gaps is not None and (at := first_descent(table.gaps)) is not None:
        message = (
            "Tabs and spaces are mixed here, which upsets Kaldi's sort by speaker. The clean dir uses one"
            " space."
        )
        problems.add("invalid-table", message, file=table.file, line=int(table.lines[at]))
    return None
