from pathlib import Path

import numpy as np
import pytest
from builders import about_files, check, clip, data_dir, errors, put, rules_by_row, table, tool
from feature_archives import archive, features

pytestmark = pytest.mark.slow


def features_only(entries, **tables):
    return data_dir("d", entries, wav_scp=None, feats_scp=entries, **tables)


def test_a_nan_costs_its_utterance_and_the_statistics_but_not_the_speaker():
    spoilt = features()
    spoilt[5, 5] = np.nan
    entries = archive("f.ark", {"s-1": features(), "s-2": spoilt})
    stats = archive("c.ark", {"s": np.full((2, 14), np.nan)})
    report = check(
        data_dir(
            "d",
            {name: clip(f"{name}.wav") for name in entries},
            feats_scp=entries,
            cmvn_scp=stats,
            utt2spk=dict.fromkeys(entries, "s"),
        )
    )
    assert errors(report) == [[], ["non-finite-features"]]
    assert about_files(report) == [("non-finite-features", "error")]
    assert not Path("out/clean/d/cmvn.scp").exists()
    assert any("steps/compute_cmvn_stats.sh" in note for note in report.summary["notes"])


def test_entries_are_read_with_their_ranges():
    entries = archive(
        "f.ark", {"a": features(), "b": features(4), "c": features(columns=40), "z": features()}
    )
    put("f.ark", Path("f.ark").read_bytes()[:-10])
    put("t.ark", "t  [\n" + "  " + "1 " * 13 + "\n  " + "2 " * 12 + "inf ]\n")
    whole = entries["a"]
    entries |= {
        "d": whole + "[0:9]",
        "e": whole + "[90:100,0:12]",
        "f": whole + "[0:101]",
        "g": whole + "[:,0:13]",
        "h": "f.ark:5",
        "t": "t.ark:2",
        "u": "copy-feats x - |",
    }
    report = check(features_only(entries, text=dict.fromkeys(entries, "seven")), no_wav=True)
    assert dict(zip(report.utterances.id, rules_by_row(report), strict=True)) == {
        "a": [],
        "b": ["ctc-infeasible"],
        "d": [],
        "e": [],
        "t": ["ctc-infeasible", "non-finite-features"],
        "u": ["unchecked-audio"],
        **{name: ["unreadable-features"] for name in "cfghz"},
    }
    assert list(report.utterances.frames[[0, 3, 4]]) == [98, 10, 8]


def test_frame_counts_must_agree_with_the_table_and_the_audio():
    entries = archive("f.ark", {"a": features(), "b": features(), "c": features(50)})
    folder = data_dir(
        "d",
        {name: clip(f"{name}.wav") for name in entries},
        feats_scp=entries,
        utt2num_frames={"a": 98, "b": 97, "c": 50},
    )
    assert rules_by_row(check(folder)) == [[], ["wrong-declared-value"], ["wrong-declared-value"]]
    assert table("out/clean/d/utt2num_frames")["b"] == "98"


@pytest.mark.parametrize(
    "method",
    [
        "",
        "--compress=true",
        "--compress=true --compression-method=3",
        "--compress=true --compression-method=5",
        "text",
    ],
)
def test_archives_written_by_kaldi(method):
    archive("f.ark", {"a": features(), "b": features(5)})
    flags, target = ([], "ark,t,scp") if method == "text" else (method.split(), "ark,scp")
    tool("copy-feats", *flags, "ark:f.ark", f"{target}:k.ark,k.scp")
    tool("compute-cmvn-stats", "scp:k.scp", "ark,scp:c.ark,c.scp")
    report = check(features_only(table("k.scp"), cmvn_scp=table("c.scp")), no_wav=True)
    assert report.findings.empty
    assert list(report.utterances.frames) == [98, 5]
    put("k.ark", Path("k.ark").read_bytes()[:-8])
    assert errors(check("d", no_wav=True)) == [[], ["unreadable-features"]]
