"""Parquet and Arrow files as Polars, DuckDB, Spark and Omnilingual ASR write them."""

import io
import os
from pathlib import Path

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import soundfile
from builders import about_files, check, cli, clip, encoded, errors, message, noise, put, read_only
from datasets_built import shard, stored, utterances, wav

from corpuslint import RunError, UsageError

pytestmark = pytest.mark.slow


def three_rows(first):
    """The first needs a fix, and the second is dropped."""
    words = [["a word that does not fit in a view"]] * 3
    return utterances(range(first, first + 3), text=[" yes", "", "no"], speaker=list("aab"), words=words)


def by_polars(method, **options):
    def write(table, path):
        frame = pl.from_arrow(table).with_columns(pl.col("speaker", "text").cast(pl.Categorical))
        getattr(frame, method)(path, **options)

    return write


def by_duckdb(version):
    def write(table, path):
        columns = "uuid() AS id, * EXCLUDE id, '{\"a\": 1}'::JSON AS notes"
        duckdb.from_arrow(table).query(
            "t", f"COPY (SELECT {columns} FROM t) TO '{path}' (PARQUET_VERSION {version})"
        )

    return write


DELTAS = {"text": "DELTA_BYTE_ARRAY", "id": "DELTA_LENGTH_BYTE_ARRAY", "audio.bytes": "DELTA_BYTE_ARRAY"}
WRITERS = {
    "delta.parquet": lambda table, path: shard(path, table, use_dictionary=False, column_encoding=DELTAS),
    "duckdb-one.parquet": by_duckdb("V1"),
    "duckdb-two.parquet": by_duckdb("V2"),
    "polars-large.arrow": by_polars("write_ipc", compat_level=pl.CompatLevel.oldest()),
    "polars-lz4.arrow": by_polars("write_ipc", compression="lz4"),
    "polars-stream.arrow": by_polars("write_ipc_stream"),
    "polars-zstd.arrow": by_polars("write_ipc", compression="zstd"),
    "polars.arrow": by_polars("write_ipc"),
    "polars.parquet": by_polars("write_parquet"),
    "spark.parquet": lambda table, path: shard(
        path, table.append_column("at", pa.array([1, 2, 3], pa.timestamp("ns"))), flavor="spark"
    ),
}


def test_each_writers_file_is_read_and_its_copy_keeps_the_types():
    os.mkdir("set")
    for number, (name, write) in enumerate(WRITERS.items()):
        write(three_rows(3 * number), f"set/{name}")
    report = check("set", fix=True)
    rows = report.utterances
    assert (errors(report), about_files(report)) == ([[], ["empty-transcript"], []] * len(WRITERS), [])
    assert list(rows.samples - 8000) == list(range(3 * len(WRITERS)))
    assert list(rows.speaker) == list("aab") * len(WRITERS)
    for number, name in enumerate(WRITERS):
        path = f"out/clean/set/{name}"
        old, new = stored(f"set/{name}"), stored(path)
        first, _, last = old.to_pylist()
        assert (new.to_pylist(), new.schema) == ([first | {"text": "yes"}, last], old.schema), name
        assert rows.id[3 * number] == str(first["id"])
        assert wav(3 * number + 1) not in Path(path).read_bytes()
    assert pl.read_ipc("out/clean/set/polars.arrow").schema == pl.read_ipc("set/polars.arrow").schema
    assert duckdb.sql("SELECT id, notes FROM 'out/clean/set/duckdb-two.parquet'").types == ["UUID", "JSON"]
    assert "int96" in str(pq.ParquetFile("out/clean/set/spark.parquet").schema)


def test_the_pieces_of_a_large_batch_hold_only_their_own_clips_and_share_their_categories(monkeypatch):
    monkeypatch.setattr("corpuslint.formats.huggingface.shards.CLIPS_AT_ONCE", 2)
    texts = [*"abcdefghijklmnopqrs", ""]
    by_polars("write_ipc")(
        utterances(range(20), text=[f" {each}" for each in texts], speaker=texts), "a.arrow"
    )
    read_only("a.arrow", fix=True)
    assert pl.read_ipc("out/clean/a.arrow")["text"].to_list() == texts[:-1]
    assert os.path.getsize("out/clean/a.arrow") < os.path.getsize("a.arrow")


def test_an_arrow_file_without_its_footer_is_cut():
    pl.from_arrow(utterances([0])).write_ipc("a.arrow")
    shard("b.arrow", utterances([1]), is_file=True)
    report = read_only([put(name, Path(name).read_bytes()[:-20]) for name in ("a.arrow", "b.arrow")])
    assert list(report.utterances.id) == ["u1"]
    assert report.findings.message.str.contains("ends before its last rows").sum() == 2


@pytest.mark.parametrize("name", ["a.arrow", "a.parquet", "metadata.parquet"])
def test_what_pyarrow_has_not_implemented_is_no_fault_of_the_data(name):
    frame = pl.from_arrow(utterances([0], file_name=["a.wav"])).with_columns(wide=pl.lit(1, pl.Int128))
    (frame.write_ipc if name == "a.arrow" else frame.write_parquet)(name)
    with pytest.raises(RunError, match=f"{name} uses something that pyarrow .* cannot read"):
        read_only(name)


def test_a_page_whose_checksum_fails_is_damaged():
    table = utterances(range(6), text=[f"word {number}" for number in "abcdef"])
    data = bytearray(shard("a.parquet", table, 2, compression="none", write_page_checksum=True).read_bytes())
    data[data.index(wav(0)) + 1000] ^= 1
    data[data.index(b"word c")] ^= 1
    report = check(put("a.parquet", data))
    assert (errors(report), about_files(report)) == (
        [["damaged-shard"]] * 2 + [[]] * 2,
        [("damaged-shard", "error")],
    )
    assert "CRC" in message(report, "damaged-shard")
    assert stored("out/clean/a.parquet")["id"].to_pylist() == ["u4", "u5"]
    put("b.parquet", Path("out/clean/a.parquet").read_bytes().replace(b"word e", b"word x"))
    assert "CRC" in message(read_only("b.parquet"), "damaged-shard")


def test_the_metadata_of_an_audio_folder_may_be_delta_encoded_and_has_its_checksums_read():
    table = pa.table({"file_name": [clip("set/a.wav").name], "text": ["word"]})
    options = {"compression": "none", "use_dictionary": False, "write_statistics": False}
    path = shard(
        "set/metadata.parquet", table, write_page_checksum=True, column_encoding="DELTA_BYTE_ARRAY", **options
    )
    assert list(read_only("set").utterances.transcript) == ["word"]
    put(path, path.read_bytes().replace(b"word", b"ward"))
    with pytest.raises(UsageError, match="CRC"):
        read_only("set")


@pytest.mark.parametrize("name", ["a.parquet", "a.arrow"])
def test_bad_text_in_a_nested_column_costs_only_its_row(name):
    words = pa.array([[b"a"], [b"b\xff"], [b"c"]]).view(pa.list_(pa.string()))
    assert errors(read_only(shard(name, utterances(range(3), words=words)))) == [[], ["invalid-encoding"], []]


def test_integer_samples_have_the_scale_that_holds_them():
    wide = noise(24000).astype(np.int64)
    kinds = {"a": wide, "b": (wide << 16).astype(np.int32), "c": (wide >> 8).astype(np.int8)}
    kinds["d"] = ((wide >> 8) + 128).astype(np.uint8)
    for name, samples in kinds.items():
        cells = pa.StructArray.from_arrays([pa.array([samples]), [48000]], ["array", "sampling_rate"])
        shard(f"set/{name}.parquet", pa.table({"audio": cells, "text": [name]}))
    options = {"ignore": ["duplicate-audio", "conflicting-transcripts"]}
    assert list(check("set", **options).utterances.rms_db) == pytest.approx(
        [20 * np.log10(3000 / 32768)] * 4, abs=0.2
    )
    converted = check("set", profile="deepspeech", fix=True, **options).utterances
    copied = check("out/clean/set", "again", **options).utterances
    assert list(copied.sample_rate) == [16000] * 4
    assert list(copied.rms_db) == pytest.approx(list(converted.rms_db), abs=0.2)


def test_partition_folders_give_the_split_the_speaker_and_no_missing_shard():
    task = "8a1c52f0-1111-4222-8333-0123456789ab.c000.snappy.parquet"
    names = [f"test/speaker=A%3AB/part-00001-{task}", *(f"train/speaker=C/part.{n}.parquet" for n in (0, 2))]
    for number, name in enumerate(names):
        shard(f"set/split={name}", utterances([number]))
    put("set/_SUCCESS", "")
    report = read_only("set")
    assert list(zip(report.utterances.split, report.utterances.speaker, strict=True)) == [
        ("test", "A:B"), ("train", "C"), ("train", "C"),
    ]  # fmt: skip
    assert (about_files(report), report.summary["train_on"]) == ([], ["clean/set/split=train/speaker=C"])


def test_omnilinguals_layout_is_kept_with_true_sizes():
    def row(number, corpus="mls", split="train", rate=16000, **changes):
        samples = noise((16000 + number) * rate // 16000, number)
        data = np.frombuffer(encoded(samples, rate, "FLAC"), np.int8)
        folders = {"corpus": corpus, "split": split, "language": "deu_Latn"}
        return (
            {"text": "abcdefg"[number], "audio_bytes": data, "audio_size": len(samples)} | folders | changes
        )

    rows = [row(0, "fleurs"), row(1, split="dev"), row(2, rate=48000), row(3, audio_size=5)]
    rows += [row(4, audio_bytes=None), row(5, text=""), row(6)]
    pq.write_to_dataset(pa.Table.from_pylist(rows), "set/version=0", ["corpus", "split", "language"])
    report = check("set", profile="deepspeech", alphabet=put("a.txt", "\n".join("abcdefg")), fix=True)
    assert errors(report) == [[], [], [], [], ["missing-audio"], ["empty-transcript"], []]
    assert list(report.findings.row[report.findings.rule == "wrong-declared-value"]) == [3]
    copy = pq.ParquetDataset("out/clean/set/version=0").read()  # as its loader opens it
    assert copy.schema == pq.ParquetDataset("set/version=0").schema
    assert [
        (each["split"], each["audio_size"], soundfile.info(io.BytesIO(np.int8(each["audio_bytes"]))).frames)
        for each in copy.to_pylist()
    ] == [(rows[number]["split"], 16000 + number, 16000 + number) for number in (0, 1, 2, 3, 6)]
    assert read_only("set").summary["train_on"] == ["clean/set/version=0"]
    assert "deu_Latn" in cli("report", "out", "--format", "markdown").stdout
    assert "clean/set/version=0" not in read_only([], train=["set"]).summary["train_on"]


def test_the_checksums_of_a_heavy_column_that_no_rule_needs_are_read():
    features = [os.urandom(5000) for _ in range(4)]
    path = shard(
        "a.parquet", utterances(range(4), features=features), 2, compression="none", write_page_checksum=True
    )
    path.write_bytes(path.read_bytes().replace(features[1][99:120], bytes(21)))
    assert about_files(check(path)) == [("damaged-shard", "error")]
    assert stored("out/clean/a.parquet")["features"].to_pylist() == features[2:]
