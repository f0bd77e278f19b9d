"""What becomes of each kept row: its part, or why it is in none."""

import codecs
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.errors import UsageError
from corpuslint.exporting.choosing import Choice
from corpuslint.exporting.groups import OUT
from corpuslint.exporting.pool import Pool
from corpuslint.formats.writers.base import as_lines
from corpuslint.outputs.names import UNEXPORTED_FILE
from corpuslint.pipeline.write import safe_cell
from corpuslint.report.files import ReportFiles
from corpuslint.schema.arrays import Mask, Positions, as_text, integers, mask_at
from corpuslint.schema.rows import batch_rows

_COLUMNS = ["row", "manifest", "line", "id", "transcript"]


class Outcomes:
    def __init__(self, pool: Pool, files: ReportFiles, format: str) -> None:
        self.pool, self._files, self._format = pool, files, format
        self.parts = pool.given.copy()
        self.not_chosen: dict[str, Mask] = {}  # by flag
        self.left_out: dict[str, Mask] = {}  # by reason
        self.examples: dict[str, str] = {}  # of the reasons that are rules

    def remaining(self) -> Mask:
        """Refuses to go on with no row."""
        if (rows := self.parts >= 0).any():
            return rows
        for example in self.examples.values():
            raise UsageError(f"--to {self._format} can hold none of the rows. {example}")
        raise UsageError("No row is left to export." if self.left_out else "No kept row matches --where.")

    def _remove(self, reasons: dict[str, Mask], reason: str, rows: Mask) -> None:
        if (rows := rows & (self.parts >= 0)).any():
            reasons[reason] = reasons.get(reason, False) | rows
            self.parts[rows] = OUT

    def pass_over(self, flag: str, rows: Mask) -> None:
        self._remove(self.not_chosen, flag, rows)

    def refuse(self, unfit: pa.Table) -> None:
        """Leaves out the rows that the format cannot hold."""
        for rule in pc.unique(unfit["rule"]).to_pylist():
            own = unfit.filter(pc.equal(unfit["rule"], rule))
            rows = integers(own["row"])
            self._remove(self.left_out, rule, mask_at(len(self.parts), np.searchsorted(self.pool.row, rows)))
            (first,) = self._files.utterances_at(rows[:1], ["manifest", "line"]).to_pylist()
            self.examples.setdefault(rule, f"{first['manifest']}:{first['line']}: {own['message'][0]}")

    def follow(self, choice: Choice, among: Positions) -> None:
        for reason, rows in choice.left_out.items():
            self._remove(self.left_out, reason, mask_at(len(self.parts), among[rows]))
        self.pass_over("--hours", mask_at(len(self.parts), among[choice.unsampled]))
        self.parts[among] = choice.parts

    def write_left_out(self, folder: Path) -> None:
        if not self.left_out:
            return
        with (folder / UNEXPORTED_FILE).open("wb") as file:
            file.write(codecs.BOM_UTF8 + "\t".join([*_COLUMNS, "reason\n"]).encode())  # the mark is for Excel
            for reason, where in self.left_out.items():
                rows = self.pool.row[where]
                for start in range(0, len(rows), batch_rows()):
                    table = self._files.utterances_at(rows[start : start + batch_rows()], _COLUMNS)
                    cells = (
                        safe_cell(each) if each.type == pa.string() else pc.fill_null(as_text(each), "")
                        for each in table.columns
                    )
                    file.write(as_lines("\t", *cells, pa.repeat(reason, len(table))))
