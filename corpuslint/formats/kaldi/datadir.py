"""All the tables of a data dir, matched by id, with the faults that lie between them."""

import copy
import os

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.errors import UsageError
from corpuslint.formats.kaldi.tables import (
    RECORDING,
    SPEAKER,
    UTTERANCE,
    IdTable,
    check_order,
    check_values,
    first_descent,
    is_not_one_word,
    keyed_by,
    read_table,
    split_first,
)
from corpuslint.formats.reading import Input, Problems
from corpuslint.schema.arrays import Mask, Positions, fill, flat, mask, present
from corpuslint.settings.options import Reading

CARRIED = ("frame_shift", "conf")
DERIVED = ("utt2dur", "reco2dur", "utt2num_frames")
# Without a line in one of these, an utterance cannot be trained on. Features count only without audio.
_ESSENTIAL = ("text", "utt2spk", "segments", "wav.scp", "feats.scp")


class DataDir:
    def __init__(self, input: Input, options: Reading, problems: Problems) -> None:
        self._input, self._problems = input, problems
        self.tables = self._read_tables(options)
        optional = {"text": options.no_text, "feats.scp": "wav.scp" in self.tables}
        self.essential = [name for name in _ESSENTIAL if name in self.tables and not optional.get(name)]
        self.conflict: tuple[str, int] | None = None
        self._settle_speakers()
        self.absent = self._absent_tables(options)
        self.ids = self._utterance_ids()
        # For each table, every utterance's position in it.
        self.positions: dict[str, pa.Array] = {}
        self._match(UTTERANCE, self.ids)
        self.recordings = self.ids
        if "segments" in self.tables:
            self.recordings = split_first(self.tables["segments"].values)[0].take(self.positions["segments"])
        self._match(RECORDING, self.recordings)
        if "utt2spk" in self.tables:
            self._match(SPEAKER, self.values("utt2spk", 0, len(self.ids)))

    def path_of(self, name: str) -> str:
        return os.path.join(self._input.given, name)

    def values(self, name: str, start: int, count: int) -> pa.Array:
        if name not in self.positions:
            return pa.nulls(count, pa.string())
        table = self.tables[name]
        if table.ids is self.ids:
            return table.values.slice(start, count)
        return table.values.take(self.positions[name].slice(start, count))

    def lines(self, name: str, start: int, count: int) -> pa.Array:
        if name not in self.positions:
            return pa.nulls(count, pa.int32())
        return pa.array(self.tables[name].lines).take(self.positions[name].slice(start, count))

    def _read_tables(self, options: Reading) -> dict[str, IdTable]:
        try:
            names = sorted(os.listdir(self._input.path))
        except OSError as error:
            raise UsageError(f"Cannot read {self._input.given}: {error.strerror}.") from None
        files = [name for name in names if os.path.isfile(os.path.join(self._input.path, name))]
        tables = {}
        for name in filter(keyed_by, files):
            # --no-text skips a text that is there, but the clean dir still gets its lines.
            problems = Problems("") if name == "text" and options.no_text else self._problems
            table = read_table(self._input, name, options, problems)
            if name != "utt2spk":
                check_order(table, problems)
            is_spare = problems is not self._problems or (name == "feats.scp" and "wav.scp" in files)
            if is_spare or name not in _ESSENTIAL:
                check_values(table, problems)
            if len(table.ids) or name not in ("text", "utt2spk", "spk2utt", "wav.scp"):
                tables[name] = table
        unknown = (name for name in files if not keyed_by(name) and name not in CARRIED)
        others = [name for name in unknown if name.isprintable() and name[0] != "."]
        if others:
            self._input.notes.append(f"{self._input.given}: not checked or copied: {', '.join(others[:8])}.")
        return tables

    def _settle_speakers(self) -> None:
        utt2spk, spk2utt = self.tables.get("utt2spk"), self.tables.pop("spk2utt", None)
        if utt2spk:
            if other := next(filter(None, map(self.tables.get, ("text", "segments", "wav.scp"))), None):
                _unswap(utt2spk, other.ids, self._problems)
            check_order(utt2spk, self._problems)
        if utt2spk and spk2utt:
            _check_spk2utt(spk2utt, utt2spk, self._problems)
        elif utt2spk:
            self._report_absent("spk2utt", "The clean dir rebuilds it from utt2spk.")
        elif spk2utt:
            self._report_absent("utt2spk", "The clean dir rebuilds it from spk2utt.")
            utt2spk = self.tables["utt2spk"] = _expanded(spk2utt)
            check_order(utt2spk, Problems(""))
            self.essential.append("utt2spk")
        if utt2spk:
            self.conflict = _speaker_conflict(utt2spk, self._problems)
            utt2spk.gaps = None

    def _report_absent(self, name: str, remedy: str) -> None:
        state = "is empty" if os.path.exists(os.path.join(self._input.path, name)) else "is missing"
        self._problems.add("invalid-table", f"{name} {state}. {remedy}", file=self.path_of(name))

    def _absent_tables(self, options: Reading) -> list[str]:
        """Returns the needed tables that nothing can stand in for."""
        absent = []
        if "utt2spk" not in self.tables:
            self._report_absent("utt2spk", "If the speakers are unknown, make each utterance its own.")
            absent.append("utt2spk")
        if "text" not in self.tables and not options.no_text:
            self._report_absent("text", "Pass --no-text if the dir has no transcripts.")
            absent.append("text")
        if "wav.scp" not in self.tables and not options.no_wav:
            self._report_absent("wav.scp", "Pass --no-wav if the dir has features only.")
            absent += [] if "feats.scp" in self.tables else ["wav.scp"]
        elif "wav.scp" not in self.tables and "segments" in self.tables:
            self._report_absent(
                "wav.scp", "Kaldi allows no segments without it, so the clean dir leaves them out."
            )
        return absent

    def _kind(self, name: str) -> str | None:
        kind = keyed_by(name)
        return UTTERANCE if kind == RECORDING and "segments" not in self.tables else kind

    def _utterance_ids(self) -> pa.Array:
        """Returns the ids in the order of `text`, and then those that only other tables have."""
        ids = pa.array([], pa.string())
        for name in self.essential:
            table = self.tables[name]
            if self._kind(name) == UTTERANCE and not len(ids):
                ids = table.ids
            elif self._kind(name) == UTTERANCE and not table.ids.equals(ids):
                ids = pa.concat_arrays([ids, table.ids.filter(pc.invert(pc.is_in(table.ids, ids)))])
        return ids

    def _match(self, kind: str, keys: pa.Array) -> None:
        for name, table in self.tables.items():
            if self._kind(name) != kind:
                continue
            if table.ids is not keys and table.ids.equals(keys):
                table.ids = keys  # one copy serves all
            positions = self.positions[name] = table.positions_of(keys)
            if name == "text" and name not in self.essential:
                continue
            used = np.zeros(len(table.ids), bool)
            used[pc.drop_null(positions).to_numpy()] = True
            user = "no segment uses" if kind == RECORDING else "the other tables lack"
            message = f"It lists the {kind} {{id}}, which {user}. The clean dir leaves it out."
            table.report(self._problems, "unmatched-id", ~used, message)
            if name not in self.essential and positions.null_count:
                lacking = pc.unique(keys.filter(~present(positions) & present(keys) & self._is_whole(kind)))
                remedy = "rebuilds the table if it can" if name in DERIVED else "leaves the table out"
                message = fill(f"It has no line for the {kind} {{id}}. The clean dir {remedy}.", id=lacking)
                place = {"file": table.file, "line": _lines_for(lacking, table)}
                self._problems.add_many("unmatched-id", len(lacking), message, found=lacking, **place)

    def _is_whole(self, kind: str) -> Mask:
        """Leaves out what is no speaker's id, but the value of a broken utt2spk line."""
        if kind != SPEAKER:
            return np.ones(len(self.ids), bool)
        return ~is_not_one_word(self.values("utt2spk", 0, len(self.ids)))


def _lines_for(lacking: pa.Array, table: IdTable) -> Positions:
    """Returns where each of these ids belongs in the table, once that is sorted."""
    order = pc.sort_indices(pa.concat_arrays([lacking, table.ids])).to_numpy()
    is_lacking = order < len(lacking)
    lines = np.empty(len(lacking), np.intp)
    lines[order[is_lacking]] = np.cumsum(~is_lacking)[is_lacking] + 1
    return lines


def _expanded(spk2utt: IdTable) -> IdTable:
    """Turns spk2utt into an utt2spk."""
    listed = pc.ascii_split_whitespace(spk2utt.values)
    owners = pc.list_parent_indices(listed).to_numpy()
    speakers, lines = spk2utt.ids.take(owners), spk2utt.lines[owners]
    table = IdTable("utt2spk", spk2utt.file, listed.values, speakers, lines, spk2utt.invalid)
    if not (named := mask(pc.not_equal(table.ids, ""))).all():
        table.keep(np.flatnonzero(named))
    return table


def _unswap(utt2spk: IdTable, utterances: pa.Array, problems: Problems) -> None:
    def known(ids: pa.Array) -> int:
        return pc.sum(pc.is_in(ids[:1000], utterances)).as_py() or 0

    if not utt2spk.ids.equals(utterances) and known(utt2spk.values) > 2 * known(utt2spk.ids):
        message = (
            "Its columns are swapped: each line gives the speaker, then the utterance. The clean dir swaps"
            " them back."
        )
        orders = {"found": "speaker utterance", "expected": "utterance speaker"}
        problems.add("invalid-table", message, file=utt2spk.file, line=1, **orders)
        utt2spk.ids, utt2spk.values, utt2spk.gaps = utt2spk.values, utt2spk.ids, None


def _check_spk2utt(spk2utt: IdTable, utt2spk: IdTable, problems: Problems) -> None:
    listed = _expanded(spk2utt)
    if listed.ids.equals(utt2spk.ids) and listed.values.equals(utt2spk.values):
        return
    rebuilt = "The clean dir rebuilds spk2utt."
    for table, other, where in ((listed, utt2spk, "utt2spk"), (utt2spk, listed, "spk2utt")):
        at = pc.index_in(table.ids, other.ids)
        differs = ~mask(pc.equal(other.values.take(at), table.values))
        # A line with a wrong field count has its own finding, and a differing speaker is named once.
        differs &= ~is_not_one_word(other.values.take(at) if table is listed else table.values)
        if table is utt2spk:
            differs &= ~present(at)
        message = f"{{id}} belongs to {{value}} here, but not in {where}. {rebuilt}"
        table.report(problems, "unmatched-id", differs, message)
    descends = (np.diff(listed.lines) == 0) & mask(pc.less_equal(listed.ids[1:], listed.ids[:-1]))
    if descends.any():
        at = int(np.argmax(descends)) + 1
        message = (
            f"{listed.ids[at]} follows {listed.ids[at - 1]} on this line, but Kaldi needs byte order."
            f" {rebuilt}"
        )
        problems.add("unsorted-table", message, file=spk2utt.file, line=int(listed.lines[at]))


def _speaker_conflict(utt2spk: IdTable, problems: Problems) -> tuple[str, int] | None:
    """Returns why no valid dir has these ids, and the line that shows it."""
    table = copy.copy(utt2spk)
    if first_descent(table.ids) is not None:
        table.keep(pc.sort_indices(table.ids).to_numpy().astype(np.intp))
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
