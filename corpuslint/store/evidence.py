"""`evidence/`: all that judging needs, so that a run can be judged again without its audio."""

import dataclasses
import json
import shutil
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from corpuslint.errors import UsageError
from corpuslint.formats.base import Source
from corpuslint.model.arrays import with_columns
from corpuslint.model.schema import FAULTS, FEATURES, MEASUREMENTS, ROWS
from corpuslint.store.spool import Spool
from corpuslint.version import EVIDENCE_VERSION

_SIZE = pa.field("file_size", pa.int64())
MEASURED = MEASUREMENTS.append(_SIZE)
CONVERTED = pa.schema([pa.field("audio", pa.string()), *MEASURED])


class Piece(NamedTuple):
    """One batch of one input. A batch without rows carries faults of whole files."""

    number: int
    source: int
    first_row: int
    rows: int


class Evidence:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.sources: list[Source] = []
        self.pieces: list[Piece] = []
        self.settings: dict[str, Any] = {}
        self.rows = Spool(folder, "rows", ROWS, compressed=True)
        self.faults = Spool(folder, "faults", FAULTS, compressed=True)
        self.measured = Spool(folder, "measured", MEASURED, compressed=True)
        self.features = Spool(folder, "features", FEATURES, compressed=True)
        self.cmvn = Spool(folder, "cmvn", FEATURES, compressed=True)
        self.converted = Spool(folder, "converted", CONVERTED, compressed=True)

    @property
    def row_count(self) -> int:
        return self.pieces[-1].first_row + self.pieces[-1].rows if self.pieces else 0

    def add(self, source: int, rows: pa.Table, faults: pa.Table) -> None:
        if len(rows) or len(faults):
            piece = Piece(len(self.pieces), source, self.row_count, len(rows))
            self.rows.write(piece.number, rows)
            if len(faults):
                self.faults.write(piece.number, faults)
            self.pieces.append(piece)
            self.sources[source].rows += len(rows)

    def faults_of(self, piece: Piece) -> pa.Table:
        return self.faults.read(piece.number) if self.faults.has(piece.number) else FAULTS.empty_table()

    def table(self, piece: Piece) -> pa.Table:
        """The rows with their measurements; those of features have a prefix."""
        columns: dict[str, Any] = {
            "row": pa.array(range(piece.first_row, piece.first_row + piece.rows), pa.int64())
        }
        for spool, schema, prefix in (
            (self.measured, MEASURED, ""),
            (self.features, FEATURES, "feature_"),
            (self.cmvn, FEATURES, "cmvn_"),
        ):
            stored = spool.read(piece.number) if spool.has(piece.number) else None
            for field in schema:
                columns[prefix + field.name] = (
                    stored[field.name] if stored else pa.nulls(piece.rows, field.type)
                )
        return with_columns(self.rows.read(piece.number), columns)

    def save(self) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        description = {
            "evidence_version": EVIDENCE_VERSION,
            "sources": [dataclasses.asdict(source) for source in self.sources],
            "pieces": self.pieces,
            "settings": self.settings,
        }
        (self.folder / "run.json").write_text(json.dumps(description, indent=1, default=str), "utf-8")

    @classmethod
    def load(cls, folder: Path) -> "Evidence":
        evidence = cls(folder)
        try:
            description = json.loads((folder / "run.json").read_bytes())
            if description["evidence_version"] > EVIDENCE_VERSION:
                raise UsageError(f"{folder} was written by a newer corpuslint. Upgrade to open it.")
            evidence.sources = [Source(**source) for source in description["sources"]]
            evidence.pieces = [Piece(*piece) for piece in description["pieces"]]
            evidence.settings = description["settings"]
        except (OSError, ValueError, KeyError, TypeError):
            raise UsageError(f"{folder} is missing or damaged. Run the check again.") from None
        return evidence

    def copied_to(self, folder: Path) -> "Evidence":
        shutil.copytree(
            self.folder, folder, copy_function=shutil.copyfile, ignore=shutil.ignore_patterns("outputs.json")
        )
        folder.chmod(0o755)
        return Evidence.load(folder)
