"""--to huggingface: a folder as `push_to_hub` lays it out, with each clip's bytes in Parquet shards."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from corpuslint.formats.columnar.shard import CLIPS_AT_ONCE, PIECE_BYTES
from corpuslint.formats.embedding import CLIP_COLUMNS, clips_of
from corpuslint.formats.huggingface.cards import DEFAULT_CONFIG, README, Card
from corpuslint.formats.roles import parts_of
from corpuslint.formats.room import require_room
from corpuslint.formats.writing import Destination, Writer, Written
from corpuslint.model.arrays import numbers

_SHARD_BYTES = 500_000_000  # as `datasets` cuts them
_FEATURES = {"id": "string", "audio": "audio", "text": "string", "speaker_id": "string"}
_STORED_FEATURES = {
    name: {"_type": "Audio"} if kind == "audio" else {"dtype": kind, "_type": "Value"}
    for name, kind in _FEATURES.items()
}
_AUDIO = pa.struct({"bytes": pa.binary(), "path": pa.string()})
_SCHEMA = pa.schema(
    {name: _AUDIO if kind == "audio" else pa.string() for name, kind in _FEATURES.items()},
    metadata={"huggingface": json.dumps({"info": {"features": _STORED_FEATURES}})},
)


class ExportWriter(Writer):
    def __init__(self, destination: Destination) -> None:
        super().__init__(destination)
        self._splits: dict[str, list[pa.Table]] = defaultdict(list)
        self._bytes = 0.0
        self._uses: dict[str, int] = {}  # of each id

    def render(self, rows: pa.Table) -> tuple[dict[str, pa.Table], float]:
        splits = parts_of(self.input, rows["split"])
        as_wav = 2 * numbers(rows["samples"]) * numbers(rows["channels"])
        sizes = np.where(np.isnan(stored := numbers(rows["file_size"])), as_wav, stored)
        rows = rows.select([*CLIP_COLUMNS, "id", "explicit_id", "transcript", "speaker"])
        parts = {name: rows.filter(pc.equal(splits, name)) for name in pc.unique(splits).to_pylist()}
        return parts, float(np.nansum(sizes))

    def append(self, rendered: tuple[dict[str, pa.Table], float]) -> None:
        self._bytes += rendered[1]
        for name, rows in rendered[0].items():
            self._splits[name].append(rows)

    def close(self) -> Written:
        if not self._splits:
            return Written(False, ("no row is left, so it has no clean copy.",))
        folder = self.destination.staged
        require_room(self._bytes, folder)
        (folder / "data").mkdir(parents=True)
        splits = [self._write_split(name, tables, folder / "data") for name, tables in self._splits.items()]
        info = {
            "features": [{"name": name, "dtype": kind} for name, kind in _FEATURES.items()],
            "splits": splits,
            "download_size": sum(path.stat().st_size for path in (folder / "data").iterdir()),
            "dataset_size": sum(split["num_bytes"] for split in splits),
        }
        patterns = [{"split": name, "path": f"data/{name}-*"} for name in self._splits]
        header = {"dataset_info": info, "configs": [{"config_name": DEFAULT_CONFIG, "data_files": patterns}]}
        (folder / README).write_bytes(Card(header, "").encoded())
        return Written(has_splits_apart=True)

    def _write_split(self, name: str, tables: list[pa.Table], folder: Path) -> dict[str, Any]:
        groups, shards, size = self._row_groups(tables), list[Path](), 0
        group = next(groups, None)
        while group is not None:
            shards.append(folder / f"{name}-{len(shards):05}")
            full = size + _SHARD_BYTES
            with pq.ParquetWriter(shards[-1], _SCHEMA, use_dictionary=["speaker_id"]) as writer:
                while group is not None and size < full:
                    writer.write_table(group)
                    size, group = size + group.nbytes, next(groups, None)
        for shard in shards:
            shard.rename(f"{shard}-of-{len(shards):05}.parquet")
        return {"name": name, "num_bytes": size, "num_examples": sum(map(len, tables))}

    def _row_groups(self, tables: list[pa.Table]) -> Iterator[pa.Table]:
        records, size = list[dict[str, Any]](), 0
        for rows in tables:
            labels = rows.select(["id", "explicit_id", "transcript", "speaker"]).to_pylist()
            for row, clip in zip(labels, clips_of(rows), strict=True):
                id = self._unique(row["explicit_id"] or row["id"])
                stem = re.sub(r"[^\w.-]", "_", id).removesuffix(f".{clip.extension}").lstrip(".")[-200:]
                audio = {"bytes": clip.data, "path": f"{stem}.{clip.extension}"}
                records.append(
                    {"id": id, "audio": audio, "text": row["transcript"] or "", "speaker_id": row["speaker"]}
                )
                if (size := size + len(clip.data)) > PIECE_BYTES or len(records) == CLIPS_AT_ONCE:
                    yield pa.Table.from_pylist(records, _SCHEMA)
                    records, size = [], 0
        if records:
            yield pa.Table.from_pylist(records, _SCHEMA)

    def _unique(self, id: str) -> str:
        """The spans of one file have its path as their id."""
        name = id
        while name in self._uses:
            self._uses[id] += 1
            name = f"{id}-{self._uses[id]}"
        self._uses[name] = 1
        return name
