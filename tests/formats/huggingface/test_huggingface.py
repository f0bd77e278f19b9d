"""Datasets in Parquet and Arrow files: their layouts, their faults and their copies."""

import filecmp
import io
import json
import os
import random
import shutil
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import soundfile
from builders import (
    STRICT,
    about_files,
    check,
    cli,
    clip,
    encoded,
    errors,
    everything_in,
    jsonl,
    message,
    noise,
    oracle,
    put,
    read_only,
    spoken,
)
from datasets_built import (
    card,
    config,
    header_of,
    names_in,
    shard,
    sizes,
    stored,
    two_languages,
    utterances,
    wav,
)

from corpuslint import RunError, UsageError

pytestmark = pytest.mark.slow

each_kind = pytest.mark.parametrize("name", ["a.parquet", "a.arrow"])


def skim(inputs, output="out", **options):
    """Headers tell which cell a row got, and a child that reads only those starts sooner."""
    return check(inputs, output, depth="header", **options)


def numbers_of(report):
    """Of the kept rows, by their lengths."""
    return list(report.utterances.samples[report.utterances.kept] - 8000)


@pytest.mark.parametrize(
    ("fixture", "input"),
    [
        ("hf_parquet", "hf_parquet"),
        ("hf_parquet", "hf_parquet/data/*.parquet"),
        ("hf_parquet", "hf_parquet/data/train-{00000..00002}-of-00003.parquet"),
        ("hf_arrow", "hf_arrow/"),
    ],
)
def test_what_datasets_wrote_gets_its_true_verdicts_and_a_sound_copy(fixture, input):
    truth = oracle(fixture)
    before = everything_in(fixture)
    report = check(input, profile=STRICT)
    rows, kept = report.utterances, [row for row in truth if not row["faulty"]]
    assert list(zip(rows.id, rows.transcript, rows.kept, strict=True)) == [
        (row["id"], row["text"], not row["faulty"]) for row in truth
    ]
    assert (set(rows.split), set(rows.speaker), about_files(report)) == ({"train"}, {"spk1", "spk2"}, [])
    (entry,) = report.summary["by_input"].values()
    again = skim(f"out/{entry['clean']}", "again", profile=STRICT)
    assert again.findings.empty
    assert list(again.utterances.samples) == [int(row["samples"]) for row in kept]
    assert everything_in(fixture) == before


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.parquet", {}),
        ("a.parquet", {"compression": "none", "use_dictionary": False, "write_statistics": False}),
        (
            "a.parquet",
            {
                "compression": "zstd",
                "data_page_version": "2.0",
                "write_batch_size": 2,
                "data_page_size": 20_000,
            },
        ),
        ("a.parquet", {"compression": "gzip", "dictionary_pagesize_limit": 1, "write_batch_size": 1}),
        ("a.parquet", {"compression": "lz4", "write_statistics": False}),
        (
            "a.parquet",
            {"use_dictionary": False, "column_encoding": {"audio.bytes": "DELTA_LENGTH_BYTE_ARRAY"}},
        ),
        ("a.arrow", {}),
        ("a.arrow", {"is_file": True}),
        ("a.arrow", {"is_file": True, "compression": "lz4"}),
    ],
    ids=str,
)
def test_however_it_is_stored_the_copy_has_the_kept_rows_unchanged(name, options):
    extra = {
        "tags": [[f"t{number}"] * (number % 4) for number in range(7)],
        "kind": pa.array(list("ababaab")).dictionary_encode(),
        "picture": [None, *[bytes([number]) for number in range(6)]],
        "when": pa.array(range(7), pa.timestamp("ms", "UTC")),
    }
    table = utterances([0, 1, 2, 3, 4, 1, 6], empty=[2, 6], **extra).set_column(0, "id", [list("abcdefg")])
    cells = table["audio"].to_pylist()
    cells[3] = None
    table = table.set_column(1, "audio", [cells]).replace_schema_metadata({"note": "mine"})
    report = skim(shard(name, table, 6, **options), ignore=["duplicate-audio"])
    assert numbers_of(report) == [0, 1, 4, 1]
    assert errors(report)[3] == ["missing-audio"]
    copy = stored(f"out/clean/{name}")
    assert copy.to_pylist() == stored(name).take([0, 1, 4, 5]).to_pylist()
    assert copy.schema.equals(stored(name).schema, check_metadata=True)


@pytest.mark.parametrize("compression", ["snappy", "zstd", "none"])
def test_a_page_of_many_megabytes(compression):
    clips = [encoded(noise(300_000 + number, number) // 4 ** (number % 7)) for number in range(17)]
    clips.append(clips[0])
    table = pa.table({"audio": clips, "text": ["", *["yes"] * 17]})
    report = check(shard("a.parquet", table, compression=compression), ignore=["duplicate-audio"])
    assert list(report.utterances.samples) == [300_000 + number for number in (*range(17), 0)]
    assert stored("out/clean/a.parquet")["audio"].to_pylist() == clips[1:]


@each_kind
def test_cells_that_name_a_file_beside_cells_that_hold_one(name):
    clip("set/clips/b.wav", 8001)
    cells = [{"bytes": wav(0), "path": "/gone/a.wav"}, {"path": "clips/b.wav"}, {"path": "clips/c.wav"}, {}]
    shard(f"set/data/{name}", pa.table({"audio": cells, "text": ["yes"] * 4}))
    report = skim("set")
    assert errors(report) == [[], [], ["missing-audio"], ["missing-audio"]]
    assert list(report.utterances.id) == ["/gone/a.wav", "clips/b.wav", "clips/c.wav", f"{name}:4"]
    assert stored(f"out/clean/set/data/{name}")["audio"].to_pylist() == [
        cells[0],
        {"bytes": None, "path": os.path.abspath("set/clips/b.wav")},
    ]


@each_kind
def test_nested_columns_are_read_and_fixed_in_place(name):
    rows = [
        {
            "sample": {"speech": {"bytes": data, "path": "a.flac"}, "mic": 7},
            "meta": {"id": id, "Sentence": text, "duration": seconds},
            "speaker": {"id": 12},
            "path": "/stale/a.flac",
        }
        for id, data, text, seconds in (
            ("a", encoded(noise(24000), 48000, "FLAC"), " a  b", 0.5),
            ("b", encoded(noise(8000, 1), 16000, "FLAC"), "c", 9.0),
        )
    ]
    report = check(shard(name, pa.Table.from_pylist(rows)), profile=STRICT, fix=True)
    assert (list(report.utterances.id), set(report.utterances.speaker)) == (["a", "b"], {"12"})
    first, second = stored(f"out/clean/{name}").to_pylist()
    converted = first["sample"].pop("speech")
    info = soundfile.info(io.BytesIO(converted["bytes"]))
    assert (converted["path"], info.format, info.samplerate, info.frames) == ("a.wav", "WAV", 16000, 8000)
    assert first == rows[0] | {"sample": {"mic": 7}, "meta": rows[0]["meta"] | {"Sentence": "a b"}}
    assert second == rows[1] | {"meta": rows[1]["meta"] | {"duration": 0.5}}


@each_kind
def test_decoded_samples_in_place_of_bytes(name):
    cells = [
        {"array": (noise(count, count) / 32768).tolist(), "sampling_rate": rate, "path": None}
        for count, rate in ((8000, 16000), (24003, 48000))
    ]
    report = check(shard(name, pa.table({"audio": cells, "text": ["a", "b"]})), profile=STRICT, fix=True)
    assert numbers_of(report) == [0, 1]
    first, second = stored(f"out/clean/{name}")["audio"].to_pylist()
    assert (first, len(second["array"]), second["sampling_rate"]) == (cells[0], 8001, 16000)


@each_kind
def test_large_types_views_and_categories_take_a_fix(name):
    table = pa.table(
        {
            "wav": pa.array([wav(0), wav(1), wav(2)], pa.large_binary()),
            "text": pa.array([" a", "", "b"]).dictionary_encode(),
            "speaker": pa.array(
                ["x", "y", "z"], pa.string_view() if name == "a.arrow" else pa.large_string()
            ),
        }
    )
    check(shard(name, table, 1), fix=True)
    copy = stored(f"out/clean/{name}")
    assert copy.to_pydict() == {"wav": [wav(0), wav(2)], "text": ["a", "b"], "speaker": ["x", "z"]}
    assert copy.schema == table.schema


def test_an_image_is_not_taken_for_the_audio_and_a_flag_chooses_among_clips():
    cells = {
        name: [{"bytes": wav(number), "path": None}] for number, name in enumerate(("cover", "one", "two"))
    }
    features = {"cover": {"_type": "Image"}, "one": {"_type": "Audio"}, "two": {"_type": "Audio"}}
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    shard("a.parquet", pa.table(cells | {"text": ["a"]}, metadata=metadata))
    report = skim("a.parquet")
    assert numbers_of(report) == [1]
    assert "read 'one', not 'two'" in report.summary["notes"][0]
    assert numbers_of(skim("a.parquet", audio_column="two")) == [2]


@pytest.mark.parametrize(
    ("columns", "words"),
    [
        ({"audio": [b"x"], "txet": ["a"]}, "no transcript column.*--text-column 'txet'"),
        ({"audio": [b"x"], "text": [["a"]]}, "'text' holds list"),
        ({"audio": [[b"x"]], "text": ["a"]}, "'audio' holds list"),
        ({"label": [1], "text": ["a"]}, "no audio column"),
    ],
)
def test_columns_that_cannot_be_used_are_named(columns, words):
    with pytest.raises(UsageError, match=words):
        read_only(shard("a.parquet", pa.table(columns)))


def test_start_and_end_do_not_cut_a_cell_and_are_not_passed_over():
    report = skim(shard("a.parquet", utterances([0], start=[61.0], end=[61.5])))
    assert (numbers_of(report), about_files(report)) == ([0], [("unread-column", "warning")])


def test_bad_text_costs_only_its_row_and_a_repeated_id_none():
    texts = pa.array([b"a", b"b\xff", b"c"]).view(pa.string())
    shard("set/train-0.parquet", utterances([0, 1, 2], text=texts))
    shard("set/train-1.parquet", utterances([3], id=["u0"]))
    report = skim("set")
    assert errors(report) == [[], ["invalid-encoding"], [], []]
    assert list(report.findings.rule) == ["invalid-encoding", "duplicate-id"]
    assert list(zip(report.findings.file, report.findings.line, strict=True)) == [
        ("set/train-0.parquet", 2),
        ("set/train-1.parquet", 1),
    ]


def test_configs_splits_and_a_card_made_true():
    two_languages()
    report = skim("set")
    assert about_files(report) == []
    assert list(report.utterances.split) == ["train"] * 5 + ["test", "train", "test"]
    assert names_in("out/clean/set") == [
        "README.md",
        "de/train-00000-of-00001.parquet",
        "en/test-00000-of-00001.parquet",
        "en/train-00000-of-00002.parquet",
        "en/train-00001-of-00002.parquet",
        "words/train.parquet",
    ]
    assert filecmp.cmp("set/en/train-00000-of-00003.parquet", "out/clean/set/en/train-00000-of-00002.parquet")
    header = header_of("out/clean/set")
    assert {
        info["config_name"]: {split["name"]: split["num_examples"] for split in info["splits"]}
        for info in header["dataset_info"]
    } == {"en": {"train": 3, "test": 1}, "de": {"train": 1}, "all": {"train": 4}, "words": {"train": 2}}
    assert header["dataset_info"][1]["download_size"] == os.path.getsize(
        "set/de/train-00000-of-00001.parquet"
    )
    assert header["license"] == "cc0-1.0"
    assert Path("out/clean/set/README.md").read_text().endswith("---\n# A corpus\n")
    assert skim("out/clean/set", "again").summary["errors"] == 0


def test_a_sound_dataset_is_copied_byte_for_byte():
    shard("set/data/train-00000-of-00001.parquet", utterances([0]))
    card("set", dataset_info=sizes(train=1), configs=[config(train="data/train-*")])
    skim("set")
    assert list(everything_in("out/clean/set").values()) == list(everything_in("set").values())


def test_splits_go_by_names_without_a_card_and_give_the_roles():
    shard("set/clean/train.100/0000.parquet", utterances([0]))
    shard("set/clean/dev/0000.parquet", utterances([0]))
    shard("set/speaker-205.parquet", utterances([1], empty=[1]))
    shard("set/speaker-310.parquet", utterances([2]))
    report = check("set")
    assert list(report.utterances.split.fillna("")) == ["validation", "train", "", ""]
    assert "leaked-audio" in report.summary["by_rule"]
    assert "speaker-310.parquet" in names_in("out/clean/set")


def test_a_saved_dataset_loses_an_empty_split_and_ignores_its_caches():
    oracle("hf_arrow")
    shard("hf_arrow/train/cache-0123.arrow", utterances([0]))
    shard("hf_arrow/test/data-00000-of-00001.arrow", utterances([1], empty=[1]))
    put("hf_arrow/test/state.json", '{"_data_files": [{"filename": "data-00000-of-00001.arrow"}]}')
    put("hf_arrow/dataset_dict.json", '{"splits": ["train", "test", "dev"]}')
    put("hf_arrow/train/dataset_info.json", '{"splits": {"train": {"name": "train", "num_examples": 9}}}')
    report = check("hf_arrow", profile=STRICT)
    assert len(report.utterances) == 9
    assert sorted(about_files(report)) == [("missing-shard", "error"), ("stale-metadata", "warning")]

    def read(name, folder="out/clean/hf_arrow"):
        return json.loads(Path(folder, name).read_bytes())

    assert read("dataset_dict.json") == {"splits": ["train"]}
    assert read("train/dataset_info.json")["splits"]["train"]["num_examples"] == 4
    assert read("train/state.json")["_fingerprint"] != read("train/state.json", "hf_arrow")["_fingerprint"]
    assert not os.path.exists("out/clean/hf_arrow/test")


@pytest.mark.parametrize(
    ("damage", "rule", "words"),
    [
        (lambda path: path.write_bytes(path.read_bytes()[:-100]), "damaged-shard", "no footer"),
        (lambda path: path.write_bytes(b""), "damaged-shard", "it is empty"),
        (
            lambda path: path.write_text("version https://git-lfs.github.com/spec/v1"),
            "damaged-shard",
            "Git LFS",
        ),
        (lambda path: shard(path, pa.table({"audio": [b"x"]})), "damaged-shard", "lacks the columns"),
        (Path.unlink, "missing-shard", "does not exist"),
    ],
)
def test_a_lost_shard_is_one_finding_and_the_others_are_judged(damage, rule, words):
    paths = [
        shard(f"set/data/train-0000{number}-of-00003.parquet", utterances([number])) for number in range(3)
    ]
    card("set", dataset_info=sizes(train=3))
    damage(paths[1])
    report = skim("set")
    assert list(zip(report.findings.rule, report.findings.file, strict=True)) == [(rule, str(paths[1]))]
    assert words in message(report, rule)
    again = skim("out/clean/set", "again")
    assert (numbers_of(again), len(again.findings)) == ([0, 2], 0)


def test_a_footer_that_arrow_would_abort_on():
    data = shard("a.parquet", pa.table({"audio": [b"x"], "text": ["a"]})).read_bytes()
    footer = len(data) - 8 - pq.read_metadata("a.parquet").serialized_size
    # A required column has no levels, so the footer's count of them no longer fits.
    optional = b"\x25\x02\x18\x04text"
    put("a.parquet", data[:footer] + data[footer:].replace(optional, b"\x25\x00" + optional[2:], 1))
    assert "damaged-shard" in cli("check", "a.parquet", "--depth", "manifest", "--no-html").stdout


def test_a_lone_file_without_its_footer_is_a_finding():
    report = skim(put("a.parquet", shard("a.parquet", utterances([0])).read_bytes()[:9000]))
    assert ("damaged-shard", "error") in about_files(report)


@pytest.mark.parametrize("column", ["audio.bytes", "text", "extra"])
def test_a_damaged_row_group_costs_only_its_rows(column):
    path = shard("a.parquet", utterances(range(6), extra=list(range(6))), 2)
    group = pq.read_metadata(path).row_group(1)
    (chunk,) = (each for each in map(group.column, range(group.num_columns)) if each.path_in_schema == column)
    with path.open("r+b") as file:
        file.seek(chunk.dictionary_page_offset)
        file.write(b"\xff" * 20)
    report = skim(path)
    assert (set(report.findings.rule), set(report.findings.file)) == ({"damaged-shard"}, {"a.parquet"})
    assert numbers_of(report) == [0, 1, 4, 5]
    assert stored("out/clean/a.parquet")["id"].to_pylist() == ["u0", "u1", "u4", "u5"]


@pytest.mark.parametrize("write_statistics", [True, False])
def test_a_damaged_page_costs_no_row_before_it(write_statistics):
    pages = {"use_dictionary": False, "compression": "none", "write_batch_size": 1, "data_page_size": 1}
    path = shard("a.parquet", utterances(range(8)), 4, write_statistics=write_statistics, **pages)
    data = path.read_bytes()
    length = data.index(wav(2)) - 4  # of that clip, in front of its bytes
    put(path, data[:length] + b"\xff\xff\xff\x7f" + data[length + 4 :])
    report = skim(path)
    assert errors(report) == [[], [], ["damaged-shard"], ["damaged-shard"], [], [], [], []]
    assert stored("out/clean/a.parquet")["id"].to_pylist() == ["u0", "u1", "u4", "u5", "u6", "u7"]


@pytest.mark.parametrize(("lost", "left"), [(8, [0, 1, 2]), (5000, [0, 1])])
def test_an_arrow_stream_that_was_cut(lost, left):
    report = skim(put("a.arrow", shard("a.arrow", utterances(range(3)), 1).read_bytes()[:-lost]))
    assert (about_files(report), numbers_of(report)) == ([("damaged-shard", "error")], left)
    assert skim("out/clean/a.arrow", "again").findings.empty


@each_kind
def test_no_damage_to_a_files_structure_ends_the_run(name):
    sound = shard(
        name, pa.table({"audio": [{"bytes": b"x", "path": "a"}] * 4, "text": list("abcd")}), 2
    ).read_bytes()
    chance = random.Random(0)
    for number in range(1, 150):
        data = bytearray(sound)
        data[chance.randrange(len(data))] = chance.randrange(256)
        put(f"set/{number}-{name}", data)
    put(f"set/0-{name}", sound)
    assert "damaged-shard" in skim("set").summary["by_rule"]


def test_a_second_run_takes_the_cache_and_a_player_gets_the_cell():
    shard("set/a.parquet", utterances([0, 1], audio=[wav(0), wav(1, 8000)]))
    shard("set/b.arrow", utterances([2, 3], audio=[wav(2), wav(3, 8000)]))
    assert check("set").summary["decoded"] == 4
    report = check("set", no_html=False, profile=STRICT)
    assert (report.summary["decoded"], report.summary["cached"]) == (0, 4)
    assert Path("out/report.html").read_text("utf-8").count("<audio") == 2
    shard("set/a.parquet", utterances([4, 5]))
    assert numbers_of(check("set", profile=STRICT)) == [4, 5, 2]


def test_a_copy_that_the_disk_cannot_hold_is_refused(monkeypatch):
    shard("a.parquet", utterances([0, 1], empty=[1]))
    usage = shutil.disk_usage(".")
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=0))
    with pytest.raises(RunError, match="--no-clean"):
        skim("a.parquet")


def test_to_huggingface_holds_whole_files_as_they_are_and_cuts_spans():
    data = clip("a.flac", 32000).read_bytes()
    records = [
        {"audio": "a.flac", "text": "one", "offset": 0, "duration": 0.5, "split": "train"},
        {"audio": "a.flac", "text": "two", "offset": 1, "duration": 0.75, "split": "train"},
        {"audio": clip("b.flac").name, "text": "three", "split": "../dev"},
    ]
    report = check(jsonl("m.jsonl", records), to="huggingface")
    assert report.summary["by_input"]["m.jsonl"]["clean"] == "clean/m"
    again = check("out/clean/m", "again")
    rows = again.utterances
    assert again.findings.empty
    assert list(zip(rows.split, rows.transcript, rows.samples, strict=True)) == [
        ("train", "one", 8000),
        ("train", "two", 12000),
        ("../dev", "three", 16000),
    ]
    (cell,) = stored("out/clean/m/data/dev-00000-of-00001.parquet")["audio"].to_pylist()
    assert cell == {"bytes": Path("b.flac").read_bytes(), "path": "b.flac"}
    assert Path("a.flac").read_bytes() == data


def test_to_huggingface_starts_a_new_shard_when_one_is_full(monkeypatch):
    monkeypatch.setattr("corpuslint.formats.huggingface.exporter._SHARD_BYTES", 1)
    monkeypatch.setattr("corpuslint.formats.huggingface.exporter.CLIPS_AT_ONCE", 2)
    skim(spoken("test.csv", list("abc")), to="huggingface")
    shards = sorted(Path("out/clean/test/data").iterdir())
    assert [(path.name, len(stored(path))) for path in shards] == [
        ("test-00000-of-00002.parquet", 2),
        ("test-00001-of-00002.parquet", 1),
    ]


def test_a_manifest_can_point_at_cells_only_as_clips_of_their_own():
    shard("a.parquet", utterances([0, 1]))
    with pytest.raises(UsageError, match="inside a shard"):
        check("a.parquet", to="nemo")
    check("a.parquet", to="nemo", fix=True)
    assert numbers_of(check("out/clean/a.jsonl", "again")) == [0, 1]


def test_a_table_of_paths_and_spans_keeps_its_types():
    clip("set/a.wav", 32000)
    columns = {
        "Path": ["a.wav", "b.wav", "a.wav"],
        "text": ["x", "y", " z"],
        "start": [0.0, 0, 1],
        "end": [0.5, 1, 2],
    }
    report = check(shard("set/m.parquet", pa.table(columns)), fix=True)
    assert report.summary["by_input"]["set/m.parquet"]["format"] == "parquet"
    assert numbers_of(report) == [0, 8000]
    assert stored("out/clean/m.parquet").to_pydict() == {
        "Path": ["../../set/a.wav"] * 2,
        "text": ["x", "z"],
        "start": [0.0, 1.0],
        "end": [0.5, 2.0],
    }


def test_one_long_text_on_many_rows_is_refused_before_it_is_spelled_out():
    texts = pa.DictionaryArray.from_arrays(pa.array([0] * 2000), pa.array(["a" * 1_000_000]))
    shard("m.parquet", pa.table({"path": ["a.wav"] * 2000, "text": texts}), store_schema=False)
    with pytest.raises(UsageError, match="over 1 GiB of text"):
        read_only("m.parquet")


def test_a_text_manifest_is_read_as_one_whatever_its_name():
    assert list(skim(spoken("m.parquet", ["a"])).utterances.kept) == [True]


def test_the_shards_of_one_glob_are_copied_into_one_folder():
    names = ["test-00000-of-00001.parquet", "train-00000-of-00002.parquet", "train-00001-of-00002.parquet"]
    for number, name in enumerate(names):
        shard(f"data/{name}", utterances([number]))
    read_only("data/*.parquet")
    assert names_in("out/clean/data") == names


def test_a_stored_report_writes_any_choice_of_rows_in_small_batches(monkeypatch):
    monkeypatch.setattr("corpuslint.schema.rows._BATCH_ROWS", 2)
    shard("set/data/train-00000-of-00001.parquet", utterances(range(7), text=[*"abc", " d", *"efg"]), 3)
    card("set", dataset_info=sizes(train=7))
    report = read_only("set", fix=True)
    report.write_clean(report.utterances.id.isin(["u0", "u3", "u6"]), "chosen")
    assert stored("chosen/set/data/train-00000-of-00001.parquet")["text"].to_pylist() == list("adg")
    assert header_of("chosen/set")["dataset_info"]["splits"][0]["num_examples"] == 3
