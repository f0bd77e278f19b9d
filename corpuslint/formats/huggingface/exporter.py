"""--to huggingface, in the layout that `push_to_hub` gives."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from corpuslint.formats.huggingface.cards import DEFAULT_CONFIG, README, Card
from corpuslint.formats.huggingface.shards import CLIPS_AT_ONCE, PIECE_BYTES, VALUES_IN_A_PAGE
from corpuslint.formats.writers.base import Destination, Written
from corpuslint.formats.writers.carrying import OTHERS
from corpuslint.formats.writers.exporter import ShardExporter, with_clips

_SHARD_BYTES = 500_000_000  # as `datasets` cuts them
_AUDIO = pa.struct({"bytes": pa.binary(), "path": pa.string()})
_OWN = {"id": pa.string(), "audio": _AUDIO, "text": pa.string(), "speaker_id": pa.string()}


def _dtype(kind: pa.DataType) -> str:
    return "float64" if kind == pa.float64() else str(kind)


def _stored_feature(kind: pa.DataType) -> Any:
    """Describes a column as `datasets` does in a shard."""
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
    """Describes a column as `datasets` does in a card."""
    if kind == _AUDIO:
        return {"dtype": "audio"}
    if pa.types.is_struct(kind):
        return {"struct": [{"name": field.name, **_card_feature(field.type)} for field in kind]}
    return {"list": _card_feature(kind.value_type)} if pa.types.is_list(kind) else {"dtype": _dtype(kind)}


class DatasetExporter(ShardExporter):
    used = ("id", "explicit_id", "transcript", "speaker")

    def __init__(self, destination: Destination) -> None:
        super().__init__(destination)
        kinds = _OWN | {each.name: each.type for each in destination.carried}
        features = {name: _stored_feature(kind) for name, kind in kinds.items()}
        self._schema = pa.schema(
            kinds, metadata={"huggingface": json.dumps({"info": {"features": features}})}
        )

    def write(self, splits: dict[str, pa.Table]) -> Written:
        folder = self.destination.staged
        (folder / "data").mkdir(parents=True)
        sizes = [self._write_split(name, rows, folder / "data") for name, rows in splits.items()]
        info = {
            "features": [{"name": field.name, **_card_feature(field.type)} for field in self._schema],
            "splits": sizes,
            "download_size": sum(path.stat().st_size for path in (folder / "data").iterdir()),
            "dataset_size": sum(split["num_bytes"] for split in sizes),
        }
        patterns = [{"split": name, "path": f"data/{name}-*"} for name in splits]
        header = {"dataset_info": info, "configs": [{"config_name": DEFAULT_CONFIG, "data_files": patterns}]}
        (folder / README).write_bytes(Card(header, "").encoded())
        return Written(has_splits_apart=True)

    def _write_split(self, name: str, rows: pa.Table, folder: Path) -> dict[str, Any]:
        groups, shards, size = self._row_groups(rows), list[Path](), 0
        group = next(groups, None)
        while group is not None:
            shards.append(folder / f"{name}-{len(shards):05}")
            full = size + _SHARD_BYTES
            options = {"use_dictionary": ["speaker_id"], "write_batch_size": VALUES_IN_A_PAGE}
            with pq.ParquetWriter(shards[-1], self._schema, **options) as writer:
                while group is not None and size < full:
                    writer.write_table(group)
                    size, group = size + group.nbytes, next(groups, None)
        for shard in shards:
            shard.rename(f"{shard}-of-{len(shards):05}.parquet")
        return {"name": name, "num_bytes": size, "num_examples": len(rows)}

    def _row_groups(self, rows: pa.Table) -> Iterator[pa.Table]:
        records, size = list[dict[str, Any]](), 0
        for row, clip in with_clips(rows):
            id = self.ids.take(row["explicit_id"] or row["id"])  # the spans of one file share its path
            stem = re.sub(r"[^\w.-]", "_", id).removesuffix(f".{clip.extension}").lstrip(".")[-200:]
            audio = {"bytes": clip.data, "path": f"{stem}.{clip.extension}"}
            own = {"id": row["explicit_id"] or id, "audio": audio, "text": row["transcript"] or ""}
            records.append(own | {"speaker_id": row["speaker"]} | row.get(OTHERS, {}))
            if (size := size + len(clip.data)) > PIECE_BYTES or len(records) == CLIPS_AT_ONCE:
                yield pa.Table.from_pylist(records, self._schema)
                records, size = [], 0
        if records:
            yield pa.Table.from_pylist(records, self._schema)
