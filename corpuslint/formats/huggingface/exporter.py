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
from corpuslint.formats.huggingface.cards import DEFAULT_CONFIG, README, Card
from corpuslint.formats.roles import parts_of
from corpuslint.formats.writers.base import Destination, Writer, Written
from corpuslint.formats.writers.carrying import OTHERS, carried_columns
from corpuslint.formats.writers.clips import CLIP_COLUMNS, clips_of
from corpuslint.formats.writers.disk import require_room
from corpuslint.schema.arrays import numbers

_SHARD_BYTES = 500_000_000  # as `datasets` cuts them
_AUDIO = pa.struct({"bytes": pa.binary(), "path": pa.string()})
_OWN = {"id": pa.string(), "audio": _AUDIO, "text": pa.string(), "speaker_id": pa.string()}
_LABELS = ["id", "explicit_id", "transcript", "speaker"]


def _dtype(kind: pa.DataType) -> str:
    return "float64" if kind == pa.float64() else str(kind)


def _stored_feature(kind: pa.DataType) -> Any:
    """As `datasets` describes a column in a shard."""
    if kind == _AUDIO:
        return {"_type": "Audio"}
    if pa.types.is_struct(kind):
        return {field.name: _stored_feature(field.type) for field in kind}
    return (
        [_stored_feature(kind.value_type)]
        if pa.types.is_list(kind)
        else {"dtype": _dtype(kind), "_type": "Value"}
    )


def _card_feature(kind: pa.DataType) -> dict[str, Any]:
    """As it does in a card."""
    if kind == _AUDIO:
        return {"dtype": "audio"}
    if pa.types.is_struct(kind):
        return {"struct": [{"name": field.name, **_card_feature(field.type)} for field in kind]}
    return {"list": _card_feature(kind.value_type)} if pa.types.is_list(kind) else {"dtype": _dtype(kind)}


class ExportWriter(Writer):
    def __init__(self, destination: Destination) -> None:
        super().__init__(destination)
        self._splits: dict[str, list[pa.Table]] = defaultdict(list)
        self._bytes = 0.0
        kinds = _OWN | {each.name: each.type for each in destination.carried}
        features = {name: _stored_feature(kind) for name, kind in kinds.items()}
        self._schema = pa.schema(
            kinds, metadata={"huggingface": json.dumps({"info": {"features": features}})}
        )
        self._uses: dict[str, int] = {}  # of each id

    def render(self, rows: pa.Table) -> tuple[dict[str, pa.Table], float]:
        splits = parts_of(self.input, rows["split"])
        as_wav = 2 * numbers(rows["samples"]) * numbers(rows["channels"])
        sizes = np.where(np.isnan(stored := numbers(rows["file_size"])), as_wav, stored)
        rows = rows.select([*CLIP_COLUMNS, *_LABELS, *[OTHERS] * bool(self.destination.carried)])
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
            "features": [{"name": field.name, **_card_feature(field.type)} for field in self._schema],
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
            with pq.ParquetWriter(shards[-1], self._schema, use_dictionary=["speaker_id"]) as writer:
                while group is not None and size < full:
                    writer.write_table(group)
                    size, group = size + group.nbytes, next(groups, None)
        for shard in shards:
            shard.rename(f"{shard}-of-{len(shards):05}.parquet")
        return {"name": name, "num_bytes": size, "num_examples": sum(map(len, tables))}

    def _row_groups(self, tables: list[pa.Table]) -> Iterator[pa.Table]:
        records, size = list[dict[str, Any]](), 0
        for rows in tables:
            others = pa.table(carried_columns(rows)).to_pylist() or [{}] * len(rows)
            for row, carried, clip in zip(
                rows.select(_LABELS).to_pylist(), others, clips_of(rows), strict=True
            ):
                id = self._unique(row["explicit_id"] or row["id"])
                stem = re.sub(r"[^\w.-]", "_", id).removesuffix(f".{clip.extension}").lstrip(".")[-200:]
                audio = {"bytes": clip.data, "path": f"{stem}.{clip.extension}"}
                own = {"id": row["explicit_id"] or id, "audio": audio, "text": row["transcript"] or ""}
                records.append(own | {"speaker_id": row["speaker"]} | carried)
                if (size := size + len(clip.data)) > PIECE_BYTES or len(records) == CLIPS_AT_ONCE:
                    yield pa.Table.from_pylist(records, self._schema)
                    records, size = [], 0
        if records:
            yield pa.Table.from_pylist(records, self._schema)

    def _unique(self, id: str) -> str:
        """The spans of one file have its path as their id."""
        name = id
        while name in self._uses:
            self._uses[id] += 1
            name = f"{id}-{self._uses[id]}"
        self._uses[name] = 1
        return name
