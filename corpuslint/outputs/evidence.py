"""`evidence/`: all that judging needs, so that a run can be judged again without its audio."""

import dataclasses
import functools
import json
import shutil
from copy import deepcopy
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from corpuslint.errors import UsageError
from corpuslint.formats.reading import Input, Parsed
from corpuslint.outputs.names import ACCEPTED_FILE, MARKS_FILE
from corpuslint.outputs.schemas import ATTACHMENTS, BATCH, CONVERTED, DRAFTS, MEASURED_COLUMNS, ROW_COLUMNS
from corpuslint.outputs.spool import TEMPORARY, Spool
from corpuslint.outputs.upgrade import upgraded_evidence
from corpuslint.schema.arrays import Positions, by_name, conform, schema_of
from corpuslint.schema.columns import columns_of
from corpuslint.schema.decisions import Reviewed, Unapplied
from corpuslint.schema.plugins import all_analyses
from corpuslint.version import EVIDENCE_VERSION

UNAPPLIED = schema_of(columns_of(Unapplied))
_FURTHER_FILES = pa.schema({"path": pa.string(), "stamp": pa.uint64()})


class Extent(NamedTuple):
    """An extent says which rows of which input a batch holds. One without rows has whole files' problems."""

    number: int
    input: int
    first_row: int
    rows: int

    @property
    def span(self) -> slice:
        return slice(self.first_row, self.first_row + self.rows)

    def part_of(self, ascending: Positions) -> slice:
        """Returns where its own rows lie among these."""
        return slice(*np.searchsorted(ascending, [self.first_row, self.span.stop]))


class Evidence:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.inputs: list[Input] = []
        self.extents: list[Extent] = []
        self.settings: dict[str, Any] = {}
        # If the run had a file of them: its `path` and `digest`, and how many lines were for `elsewhere`.
        self.decisions: dict[str, Any] = {}
        self.working_directory = ""  # of the check, if that is known
        spool = functools.partial(Spool, folder, compressed=True)
        self.rows = spool("rows", schema_of(ROW_COLUMNS))
        self.problems = spool("faults", DRAFTS)
        self.further = spool("further", _FURTHER_FILES)  # beside their audio, those that rows use
        self.measured = spool("measured", schema_of(MEASURED_COLUMNS))
        self.analysed = {
            name: spool(analysis.file_name or name, schema_of(columns_of(analysis.stored)))
            for name, analysis in all_analyses().items()
        }
        self.unapplied = spool("unapplied", UNAPPLIED)  # one table, for all batches
        self.reviewed = spool("reviewed", schema_of(columns_of(Reviewed)))
        self.converted = spool("converted", CONVERTED)
        self.attached = {
            each.name: spool(each.name, schema_of(columns_of(each.kind.answer))) for each in ATTACHMENTS
        }

    @property
    def row_count(self) -> int:
        return self.extents[-1].span.stop if self.extents else 0

    def extent_of(self, row: int) -> Extent:
        return next(extent for extent in self.extents if row < extent.span.stop)

    def add(self, input: int, parsed: Parsed) -> None:
        if len(parsed.rows) or len(parsed.problems):
            extent = Extent(len(self.extents), input, self.row_count, len(parsed.rows))
            self.rows.write(extent.number, parsed.rows)
            if len(parsed.problems):
                self.problems.write(extent.number, parsed.problems)
            self.extents.append(extent)
            self.inputs[input].rows += extent.rows

    def table(self, extent: Extent) -> pa.Table:
        """Returns the rows with all that was measured. The columns that judging derives are still null."""
        columns = by_name(self.rows.read(extent.number))
        columns["row"] = np.arange(extent.first_row, extent.span.stop)
        for spool, prefix in [
            (self.measured, ""),
            *((self.analysed[name], "") for name, analysis in all_analyses().items() if analysis.by_row),
            (self.reviewed, ""),
            *((self.attached[each.name], each.prefix) for each in ATTACHMENTS),
        ]:
            if (stored := spool.get(extent.number)) is not None:
                columns |= {prefix + name: column for name, column in by_name(stored).items()}
        return conform(BATCH, extent.rows, columns)

    def corpus_tables(self) -> dict[str, pa.Table]:
        """Gives what each analysis has stored for the corpus as a whole."""
        tables = {
            name: self.analysed[name].get(0) for name, each in all_analyses().items() if not each.by_row
        }
        return {name: table for name, table in tables.items() if table is not None}

    def save(self) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        for left_by_a_killed_worker in self.folder.glob(f"*{TEMPORARY}"):
            left_by_a_killed_worker.unlink(missing_ok=True)
        description = {
            "evidence_version": EVIDENCE_VERSION,
            "sources": [dataclasses.asdict(input) for input in self.inputs],
            "pieces": self.extents,
            "settings": self.settings,
            "decisions": self.decisions,
            "working_directory": self.working_directory,
        }
        (self.folder / "run.json").write_text(json.dumps(description, indent=1, default=str), "utf-8")

    @classmethod
    def load(cls, folder: Path) -> "Evidence":
        try:
            description = json.loads((folder / "run.json").read_bytes())
            if description["evidence_version"] > EVIDENCE_VERSION:
                raise UsageError(f"{folder} was written by a newer corpuslint. Upgrade to open it.")
            evidence = cls(upgraded_evidence(folder) if description["evidence_version"] == 1 else folder)
            evidence.inputs = list(map(Input.from_stored, description["sources"]))
            evidence.extents = [Extent(*extent) for extent in description["pieces"]]
            evidence.settings = description["settings"]
            evidence.decisions = description.get("decisions", {})
            evidence.working_directory = description.get("working_directory", "")
        except (OSError, ValueError, KeyError, TypeError):
            raise UsageError(f"{folder} is missing or damaged. Run the check again.") from None
        return evidence

    def copied_to(self, folder: Path) -> "Evidence":
        shutil.copytree(
            self.folder,
            folder,
            copy_function=shutil.copyfile,
            ignore=shutil.ignore_patterns("outputs.json", "receipts", MARKS_FILE, ACCEPTED_FILE),
        )
        folder.chmod(0o755)
        copy = Evidence(folder)
        copy.inputs, copy.extents, copy.settings = deepcopy((self.inputs, self.extents, self.settings))
        copy.decisions, copy.working_directory = dict(self.decisions), self.working_directory
        return copy
