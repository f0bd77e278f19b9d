"""A corpus's rows in other stored forms. Each is built once, and then found again."""

import csv
import functools
import gzip
import io
import itertools
import json
import os
import shutil
import tarfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
from corpora import RATE, Corpus

CLIPS_IN_SHARD, CLIPS_IN_GROUP = 3000, 100  # 500 MB, cut as `datasets` cuts it
_WAV_HEADER_BYTES = 44
_ROWS_TO_A_FAULT = 100


class Clip(NamedTuple):
    path: Path
    size: int
    text: str


def _form(write: Callable[[Path, list[Clip]], None]) -> Callable[..., Path]:
    """With `is_faulty`, one row in a hundred has no text, so that no shard can be copied as it is."""

    @functools.wraps(write)
    def built(corpus: Corpus, is_faulty: bool = False) -> Path:
        folder = Path(f"{corpus.folder}-{write.__name__}{'-faulty' * is_faulty}")
        if not folder.exists():
            with corpus.csv.open() as file:
                clips = [
                    Clip(
                        corpus.folder / path,
                        int(size),
                        text if row % _ROWS_TO_A_FAULT or not is_faulty else "",
                    )
                    for row, (path, size, text) in enumerate(itertools.islice(csv.reader(file), 1, None))
                ]
            shutil.rmtree(draft := folder.with_name("draft"), ignore_errors=True)
            draft.mkdir()
            write(draft, clips)
            draft.rename(folder)
        return next(folder.glob("manifest.*"), folder)

    return built


def _shards(clips: list[Clip]) -> Iterator[tuple[int, list[Clip]]]:
    return enumerate(clips[start : start + CLIPS_IN_SHARD] for start in range(0, len(clips), CLIPS_IN_SHARD))


@_form
def beside_texts(folder: Path, clips: list[Clip]) -> None:
    for clip in clips:
        (path := folder / clip.path.parent.name / clip.path.name).parent.mkdir(exist_ok=True)
        os.link(clip.path, path)
        path.with_suffix(".txt").write_text(clip.text)


@_form
def parquet_of_paths(folder: Path, clips: list[Clip]) -> None:
    columns = {"path": [str(clip.path) for clip in clips], "text": [clip.text for clip in clips]}
    pq.write_table(pa.table(columns), folder / "manifest.parquet")


@_form
def parquet_of_audio(folder: Path, clips: list[Clip]) -> None:
    (folder / "data").mkdir()
    count = -(-len(clips) // CLIPS_IN_SHARD)
    for number, own in _shards(clips):
        audio = [{"bytes": clip.path.read_bytes(), "path": clip.path.name} for clip in own]
        table = pa.table({"audio": audio, "text": [clip.text for clip in own]})
        pq.write_table(table, folder / f"data/train-{number:05}-of-{count:05}.parquet", CLIPS_IN_GROUP)


@_form
def tars(folder: Path, clips: list[Clip]) -> None:
    for number, own in _shards(clips):
        with tarfile.open(folder / f"train-{number:06}.tar", "w") as tar:
            for clip in own:
                for ending, data in (("wav", clip.path.read_bytes()), ("txt", clip.text.encode())):
                    member = tarfile.TarInfo(f"{clip.path.stem}.{ending}")
                    member.size = len(data)
                    tar.addfile(member, io.BytesIO(data))


@_form
def cuts(folder: Path, clips: list[Clip]) -> None:
    with gzip.open(folder / "manifest.jsonl.gz", "wt") as file:
        for clip in clips:
            name, samples = clip.path.stem, (clip.size - _WAV_HEADER_BYTES) // 2
            span = {"id": name, "start": 0, "duration": samples / RATE, "channel": 0}
            recording = {
                "id": name,
                "sources": [{"type": "file", "channels": [0], "source": str(clip.path)}],
                "sampling_rate": RATE,
                "num_samples": samples,
                "duration": samples / RATE,
                "channel_ids": [0],
            }
            said = span | {"recording_id": name, "text": clip.text, "speaker": clip.path.parent.name}
            cut = span | {"supervisions": [said], "recording": recording, "type": "MonoCut"}
            print(json.dumps(cut), file=file)


@_form
def workbook(folder: Path, clips: list[Clip]) -> None:
    sheet = (book := openpyxl.Workbook(write_only=True)).create_sheet()
    for row in (("path", "text"), *((str(clip.path), clip.text) for clip in clips)):
        sheet.append(row)
    book.save(folder / "manifest.xlsx")
