"""No result depends on how the rows fall into batches."""

import gzip
import shutil

import pandas as pd
import pytest
from batch_sizes import assert_independent
from builders import SAMPLES, clip, data_dir, jsonl, manifest, put
from feature_archives import archive, features
from hypothesis import given, settings
from hypothesis import strategies as st

pytestmark = pytest.mark.slow

TEXTS = ["yes", "Yes", "yes ", "no  way", "", "a\u200bb", "дa", 'say "two\nlines"', "cafÃ©", "null", "A, b!"]
SIZES = st.integers(1, 4)
OPTIONS = st.fixed_dictionaries(
    {"alphabet": st.sampled_from(["en", None]), "unsafe_fixes": st.booleans(), "workers": st.integers(1, 3)}
)


def rows_of(*columns):
    return st.lists(st.tuples(*map(st.sampled_from, columns)), min_size=2, max_size=9)


@settings(max_examples=20)
@given(*[rows_of(["a.wav", "b.wav", "c\\d.wav", " e.wav", "/f.wav", ""], TEXTS)] * 2, SIZES, OPTIONS)
def test_manifests_with_leaks_and_duplicates(train, dev, size, options):
    inputs = [manifest("train.csv", train), put("dev.csv.gz", gzip.compress(manifest("x", dev).read_bytes()))]
    assert_independent(inputs, size, depth="manifest", drop="duplicate-audio", **options)


@settings(max_examples=20)
@given(rows_of(["a.wav", "b.wav"], [None, None, 0, 2, "x"], [None, 1, 2.5], TEXTS), SIZES, OPTIONS)
def test_spans_in_json_lines(rows, size, options):
    keys = ("audio_filepath", "offset", "duration", "text")
    records = [
        {key: value for key, value in zip(keys, row, strict=True) if value is not None} for row in rows
    ]
    assert_independent(jsonl("m.json", records), size, depth="manifest", **options)


@settings(max_examples=20)
@given(
    rows_of(["here.wav", "gone.wav", "/far.wav"], ["", "0", "1", "May"], ["", "2", "x"], ["1", "2"]), SIZES
)
def test_spans_and_roots_in_a_table(rows, size):
    put("corpus/here.wav", "")
    put("root/other.wav", "")
    put("corpus/m.csv", "path,start,end,id,text\n" + "".join(",".join(row) + ",yes\n" for row in rows))
    put("corpus/m.tsv", "client_id\tpath\tsentence\n" + "".join(f"s\t{row[0]}\tyes\n" for row in rows))
    assert_independent(["corpus/m.csv", "corpus/m.tsv"], size, depth="manifest")


@settings(max_examples=20)
@given(rows_of("st", "rq", ["0 1", "1 -1", "2 1", "0 1 1"], ["yes", "Yes", "<s>", "a\tb"]), SIZES, OPTIONS)
def test_data_dirs(rows, size, options):
    shutil.rmtree("d", ignore_errors=True)
    by_id = {f"{row[0]}-{index}": row for index, row in enumerate(rows)}
    folder = data_dir(
        "d",
        {"r": "r.wav", "q": "sox q.wav -t wav - speed 0.9 |"},
        {name: f"{row[1]} {row[2]}" for name, row in by_id.items()},
        utt2spk={name: row[0] for name, row in by_id.items()},
        utt2lang=dict.fromkeys(list(by_id)[1:], "en"),
        spk2gender={"s": "m", "t": "f"},
    )
    put(folder / "text", "".join(f"{name} {row[3]}\n" for name, row in by_id.items()))
    assert_independent(folder, size, depth="manifest", **options)


CAPTIONS = [
    "we sat by the",
    "we sat by the old red boat",
    "the old red boat and ate",
    "тихий дом",
    "Işık",
    "...",
]


@settings(max_examples=20)
@given(rows_of("rq", range(4), "st", CAPTIONS), SIZES, st.sampled_from(["", "lower,punctuation"]))
def test_rules_about_neighbours_and_the_whole_input(rows, size, steps):
    keys = ("audio_filepath", "offset", "speaker", "text")
    rows += [("z", 9 + 2 * at, "s", text) for at, text in enumerate(CAPTIONS[:3])]
    records = [dict(zip(keys, row, strict=True), duration=2) for row in rows]
    options = {"normalize": steps, "threshold": {"repeated-transcript": 2}}
    assert_independent(jsonl("m.json", records), size, depth="manifest", **options)
    assert "rolling-caption" in set(pd.read_parquet("out/findings.parquet").rule)


@pytest.mark.parametrize("options", [{}, {"unsafe_fixes": True}, {"fix": True, "to": "nemo"}], ids=str)
def test_the_samples_with_their_audio(options):
    inputs = [SAMPLES / name for name in ("en/train.csv", "en/dev.csv", "ru/train.csv", "kaldi/data/train")]
    assert_independent(inputs, 3, alphabet="en", **options)


def test_a_speakers_statistics_are_reported_once():
    entries = archive("f.ark", {f"s-{index}": features() for index in range(5)})
    folder = data_dir(
        "d",
        {name: clip(f"{name}.wav") for name in entries},
        feats_scp=entries,
        cmvn_scp=archive("c.ark", {"s": features(3)}),
        utt2spk=dict.fromkeys(entries, "s"),
    )
    assert_independent(folder, 2)
    assert list(pd.read_parquet("out/findings.parquet").rule) == ["unreadable-features"]
