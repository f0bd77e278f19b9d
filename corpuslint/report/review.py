"""Recording decisions about the rows of a finished report, in the right file, and applying them."""

import contextlib
import operator
import os
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import xxhash

from corpuslint.decisions.applying import Decisions
from corpuslint.decisions.file import MAX_CELL, Cells, Decision, Sheet, one_line, with_warnings
from corpuslint.decisions.history import RESTORE, WITHDRAW, meaning
from corpuslint.decisions.matching import Finder
from corpuslint.decisions.rows import Subjects
from corpuslint.decisions.updating import Outcome, Outdated, Recorder, State, with_remarks
from corpuslint.engine.rule import FAMILIES
from corpuslint.errors import UsageError, did_you_mean
from corpuslint.outputs.evidence import Evidence
from corpuslint.outputs.names import EVIDENCE
from corpuslint.outputs.places import is_inside
from corpuslint.outputs.reports import summary_stamp
from corpuslint.report.outlook import Foreseen, Outlook
from corpuslint.report.whatif import apply_decisions
from corpuslint.rules import all_rules
from corpuslint.schema.decisions import ACTIONS, CANNOT_KEEP, DECISIONS_FILE, DROP, EDIT, EVERY_WARNING, KEEP
from corpuslint.settings.config import decisions_read_in

MOST_ROWS_AT_ONCE = 100_000


class DecisionsFile(NamedTuple):
    path: Path
    caution: str = ""  # if running the check again would not read it


def decisions_file(folder: Path, evidence: Evidence, given: str | None) -> DecisionsFile:
    """Chooses the user's file, else the run's if it is still there, else the one that a check would read."""
    used = evidence.decisions.get("path", "")
    if given or os.path.isfile(used):
        return DecisionsFile(_usable(given or used, None if given else "."))
    folder = Path(os.path.realpath(folder))
    home = _directory_of_check(folder, evidence)
    # Nobody runs a check inside its output dir, but decisions that were recorded there must not vanish.
    is_in_output = is_inside(os.path.realpath("."), folder) and not os.path.exists(DECISIONS_FILE)
    start = home if is_in_output else Path()
    path = _usable(decisions_read_in(start), start)
    if os.path.samefile(start, home):
        return DecisionsFile(path)
    return DecisionsFile(path, f"A check in {home} reads these decisions only with --decisions {path}.")


def refuse_unapplied(folder: Path, evidence: Evidence) -> None:
    """Refuses a report that a check would no longer give, because of decisions that were made since."""
    used = evidence.decisions.get("path") or decisions_read_in(_directory_of_check(folder, evidence))
    if os.path.isfile(used):
        now = Decisions.read(used, evidence.settings["options"].get("encoding"))
        if not _is_applied(evidence, now.digest, now.sheet):
            raise UsageError(
                f"{used} has decisions that this report lacks. Apply them, or run the check again."
            )


def _is_applied(evidence: Evidence, digest: str, sheet: Sheet) -> bool:
    if applied := evidence.decisions.get("digest"):
        return bool(applied == digest)
    return not any(entry.decision for entry in sheet.entries)


def _directory_of_check(folder: Path, evidence: Evidence) -> Path:
    stated, output = evidence.working_directory, Path(evidence.settings["options"].get("output") or "/")
    has_moved = not stated or os.path.realpath(stated / output) != str(folder)
    if has_moved and not output.is_absolute() and folder.parts[-len(output.parts) :] == output.parts:
        return folder.parents[len(output.parts) - 1]
    return Path(stated) if os.path.isdir(stated) else folder.parent


def _usable(name: str, home: Path | str | None) -> Path:
    """Checks that decisions can be recorded in a file. Without a `home`, the user has named it."""
    path = Path(os.path.realpath(name))
    if not path.parent.is_dir() or (path.exists() and not path.is_file()):
        raise UsageError(f"Decisions cannot be recorded in {name}. Name a file in a folder that exists.")
    # A report or a config file may be a stranger's. A file with anything else in it is refused on reading.
    if home is not None and not is_inside(path, home) and not (path.exists() and path.stat().st_size):
        raise UsageError(f"{path} is outside the working directory. To record there, pass it as --decisions.")
    return path


class Seen(NamedTuple):
    """This is what a person had before them. A decision is refused if that is no longer so."""

    row: str | None = None  # the `stamp` of the one row
    digest: str | None = None  # of the whole file
    tab: str = ""


def stamp(state: State, row: int, findings: list[Foreseen]) -> str:
    shown = sorted(map(repr, meaning(state.lines_of(row)))), sorted({each.rule for each in findings})
    return xxhash.xxh3_64_hexdigest(repr(shown).encode())


class Review:
    """A review records decisions about one report, which only `apply` may replace."""

    def __init__(self, folder: Path, decisions: str | None = None, rules: Iterable[Any] = ()) -> None:
        self._folder, self._custom = folder, tuple(rules)
        self._rules = all_rules(self._custom)
        self._load()
        self.path, self.caution = decisions_file(folder, self.evidence, decisions)
        self._names = {*self._rules, *self.evidence.settings["rules"], *FAMILIES}
        self._finder = Finder(Subjects(self.evidence))
        self.recorder = Recorder(self.path, self._finder, self._names)

    def _load(self) -> None:
        self._stamp = summary_stamp(self._folder)
        self.evidence = Evidence.load(self._folder / EVIDENCE)
        self.outlook = Outlook(self._folder, self.evidence, self._rules, self._custom)

    def state(self) -> State:
        if summary_stamp(self._folder) != self._stamp:
            raise UsageError(f"A later run has replaced the report in {self._folder}. Load it again.")
        return self.recorder.state()

    def prepare(self) -> None:
        """Does now what would slow the first decision down."""
        self._finder.subjects.called([""])
        self.outlook.prepare()

    def is_applied(self, state: State) -> bool:
        """Tells whether the report was made with the file as it is now."""
        return _is_applied(self.evidence, state.digest, state.sheet)

    @contextlib.contextmanager
    def _changing(self, rows: Collection[int], seen: Seen) -> Iterator[State]:
        with self.recorder.lock:
            self.state()
            with self.recorder.changing() as state:
                if seen.digest not in (None, state.digest):
                    raise Outdated("The decisions have changed since they were shown, so nothing was done.")
                for row, findings in self.outlook.of_rows(
                    state.settled, () if seen.row is None else rows
                ).items():
                    if stamp(state, row, findings) != seen.row:
                        raise Outdated(
                            "The row has changed since it was shown, so nothing was done. This is how it"
                            " stands now."
                        )
                yield state

    def record(
        self,
        rows: Iterable[int],
        action: str,
        *,
        transcript: str | None = None,
        rule: str | None = None,
        note: str | None = None,
        replace: bool = True,
        seen: Seen = Seen(),  # noqa: B008
    ) -> Outcome:
        """Records a decision. Without `replace` decided rows are left alone, but a keep adds to a keep."""
        cells, wanted = self._cells(action, transcript, rule, note), self._existing(rows)
        with self._changing(wanted, seen) as state:
            standing = _standing(state, wanted)
            others = (
                set()
                if replace
                else {row for row in wanted if _is_decided(state, row, standing[row], action)}
            )
            keys = self._finder.cells_of(wanted - others)
            findings = self.outlook.of_rows(state.settled, keys if action == KEEP else ())
            refused = dict.fromkeys(
                wanted - others - keys.keys(), "The row has no id, so a decision could not find it."
            )
            refused |= self._refusals(keys, cells, findings)
            lines = {}
            for row in sorted(keys.keys() - refused.keys()):
                new, found = keys[row] | cells, findings.get(row, [])
                if not replace and standing[row]:  # it is kept already, perhaps for only some warnings
                    if all(each.is_settled for each in found):
                        continue
                    if any(each.note for _, each in standing[row]):
                        new.pop("note", None)
                lines[row] = self._lines(new, standing[row], state.lines_of(row), found)
            left_alone = sum(not _says(standing[row], cells) for row in others)
            return Outcome(self.recorder.write(state, lines, action, tab=seen.tab), refused, left_alone)

    def withdraw(self, rows: Iterable[int], seen: Seen) -> Outcome:
        with self._changing(wanted := self._existing(rows), seen) as state:
            lines = {row: list[Cells]() for row in wanted if state.lines_of(row)}
            return Outcome(self.recorder.write(state, lines, WITHDRAW, tab=seen.tab), {})

    def restore(self, row: int, change: str, seen: Seen) -> Outcome:
        """Gives a row the lines that this change took from it."""
        with self._changing(self._existing([row]), seen) as state:
            if not (step := self.recorder.as_noted().step_of(row, change)):
                raise UsageError("That change is not in the row's history.")
            return Outcome(self.recorder.put_back(state, {row: step.before}, RESTORE, tab=seen.tab), {})

    def apply(self) -> None:
        """Replaces the report and its clean copies. The rows keep their numbers."""
        with self.recorder.lock:
            shown = os.path.relpath(self.path) if is_inside(self.path, ".") else str(self.path)
            apply_decisions(self._folder, shown if self.state().digest else os.devnull, self._custom)
            self._load()

    def _cells(self, action: str, transcript: str | None, rule: str | None, note: str | None) -> Cells:
        if action not in ACTIONS:
            raise UsageError(f"The action must be keep, drop or edit, not {action!r}.")
        cells = {"action": action, "transcript": transcript, "rule": rule, "note": note}
        for name, value in cells.items():
            if value is not None and (not isinstance(value, str) or len(value) > MAX_CELL):
                raise UsageError(f"The {name} must be a text of at most {MAX_CELL:,} characters.")
        texts = {name: text for name, value in cells.items() if (text := one_line(value or ""))}
        if (action == EDIT) != ("transcript" in texts):
            raise UsageError("An edit needs the new transcript, and no other action takes one.")
        if rule and rule not in self._names:
            raise UsageError(f"There is no rule called '{rule}'.{did_you_mean(rule, self._names)}")
        return texts

    def _existing(self, rows: Iterable[int]) -> set[int]:
        wanted, total = set(map(operator.index, rows)), self.evidence.row_count
        if len(wanted) > MOST_ROWS_AT_ONCE:
            raise UsageError(
                f"{len(wanted):,} rows are over the limit of {MOST_ROWS_AT_ONCE:,} for one decision. For so"
                " many, use --drop or --ignore with their rule."
            )
        if outside := [row for row in wanted if not 0 <= row < total]:
            raise UsageError(f"There is no row {min(outside)}: the report has {total:,}, counted from 0.")
        return wanted

    def _refusals(
        self, keys: dict[int, Cells], cells: Cells, findings: dict[int, list[Foreseen]]
    ) -> dict[int, str]:
        if cells["action"] == EDIT:
            subjects = self._finder.subjects.at(keys).items()
            return {row: why for row, each in subjects if (why := each.against_edit(cells["transcript"]))}
        return {
            row: CANNOT_KEEP.format(id=keys[row]["id"], rule=each.rule)
            for row, own in findings.items()
            for each in reversed(own)
            if not each.acceptable and cells.get("rule", each.rule) == each.rule
        }

    def _lines(
        self, new: Cells, standing: list[tuple[Cells, Decision]], had: list[Cells], findings: list[Foreseen]
    ) -> list[Cells]:
        """Returns a row's lines after a decision. A keep is about the edited text, so it leaves an edit."""
        edits = [cells for cells, each in standing if each.action == EDIT]
        keeps = [(cells, each) for cells, each in standing if each.action == KEEP]
        if new["action"] == DROP:
            return [with_remarks(new, had)]
        if new["action"] == EDIT:
            names = sorted(
                {name for _, each in keeps for name in each.accepts() if self._is_about_audio(name)}
            )
            lasting = [keeps[-1][0] | {"rule": " ".join(names)}] if names else []
            return [*lasting, with_remarks(new, had)]
        if "rule" in new:
            others = edits + [cells for cells, each in keeps if each.rules != (new["rule"],)]
            return [*others, with_remarks(new, (cells for cells in had if cells not in others))]
        names = [each.rule for each in findings] + [name for _, each in keeps for name in each.accepts()]
        new = new if EVERY_WARNING in names else with_warnings(new, names)
        return [*edits, with_remarks(new, (cells for cells in had if cells not in edits))]

    def _is_about_audio(self, name: str) -> bool:
        """Tells whether a rule reads no text, so that having accepted it outlasts an edit."""
        rules = [rule for rule in self._rules.values() if name in (rule.name, rule.family)]
        return bool(rules) and not any(rule.may_read_text for rule in rules)


def _standing(state: State, rows: Iterable[int]) -> dict[int, list[tuple[Cells, Decision]]]:
    """Returns each row's lines that have an effect."""
    unapplied = {each.line for each in state.settled.unapplied}
    return {
        row: [
            (each.cells, each.decision)
            for each in state.entries_of(row)
            if each.decision and each.line not in unapplied
        ]
        for row in rows
    }


def _is_decided(state: State, row: int, standing: list[tuple[Cells, Decision]], action: str) -> bool:
    """Tells whether a row is decided. An edit counts even without effect, since it is somebody's work."""
    has_edit = any(each.decision and each.decision.transcript for each in state.entries_of(row))
    return has_edit or any(action != KEEP or each.action != KEEP for _, each in standing)


def _says(standing: list[tuple[Cells, Decision]], cells: Cells) -> bool:
    """Tells whether the row has this very decision already."""
    wanted = cells["action"], cells.get("transcript", "")
    return any((each.action, each.transcript) == wanted for _, each in standing)
