"""Which rows the explorer lists. The expected ones come from pandas, or from how the corpus was built."""

import os
import shutil
import unicodedata
from pathlib import Path

import datasets_built
import numpy as np
import pyarrow as pa
import pytest
import tars
from builders import (
    ORACLES,
    SAMPLES,
    check,
    check_texts,
    clip,
    data_dir,
    encoded,
    jsonl,
    manifest,
    noise,
    oracle,
    put,
    read_only,
)
from explorers import exploring
from hypothesis import given
from hypothesis import strategies as st
from lhotse_records import cut, recording, saved

from corpuslint import load_report
from corpuslint.explorer.search import folded, folded_column
from corpuslint.explorer.text import differences

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    """The English sample, and more than a page of rows by twelve speakers."""
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("views"))
        records = [
            {
                "audio": str(clip(f"{at}.wav", 8000 + 400 * (at * 7 % 60))),
                "text": "no",
                "speaker": f"s{at % 12}'",
            }
            for at in range(60)
        ]
        report = check(
            [SAMPLES / "en/train.csv", SAMPLES / "en/dev.csv", jsonl("m.jsonl", records)], alphabet="en"
        )
        with exploring(report) as client:
            yield client, report


@pytest.mark.parametrize(
    ("view", "query"),
    [
        ({}, "row >= 0"),
        ({"verdict": "dropped"}, "not kept"),
        ({"input": "m.jsonl"}, "manifest == 'm.jsonl'"),
        ({"speaker": ["s1'", "s11'"]}, """speaker in ["s1'", "s11'"]"""),
        ({"duration": "1..1.5"}, "1 <= duration <= 1.5"),
        ({"duration": "1..<1.5"}, "1 <= duration < 1.5"),
        ({"rms_db": "..-21", "verdict": "kept"}, "rms_db <= -21 and kept"),
        ({"sample_rate": "16001.."}, "sample_rate > 16000"),
        ({"severity": "none"}, "rules.str.len() == 0"),
    ],
)
def test_a_filter_gives_the_rows_that_pandas_does(served, view, query):
    client, report = served
    expected = list(report.utterances.query(query).row)
    assert expected
    assert client.rows(sort="row", **view) == expected
    assert client.get("rows", **view)["total"] == len(expected)


def test_a_rule_and_a_severity_describe_the_same_finding(served):
    client, report = served
    for (rule, severity), own in report.findings.dropna(subset="row").groupby(["rule", "severity"]):
        assert client.rows(rule=rule, severity=severity, sort="row") == sorted(set(own.row))
    assert client.rows(rule="leaked-transcript", severity="error") == []


def test_every_column_sorts_both_ways_with_unmeasured_rows_last(served):
    client, report = served
    frame = report.utterances.assign(rules=report.utterances.rules.map(tuple))
    assert list(client.get("report")["columns"]) == list(frame)
    for column in frame:
        for sign in ("", "-"):
            expected = frame.assign(key=frame[column].rank(method="dense", ascending=not sign))
            assert client.rows(sort=sign + column) == list(expected.sort_values(["key", "row"]).row), column


def test_the_worst_rows_come_first(explore):
    def clipped(name, samples):
        return put(name, encoded(np.concatenate([np.full(samples, 32767, np.int16), noise(16000, samples)])))

    paths = [
        clip("sound.wav"),
        clipped("a.wav", 100),
        "gone.wav",
        clipped("b.wav", 900),
        clipped("c.wav", 300),
    ]
    client = explore(check(manifest("m.csv", [(path, "yes") for path in paths])))
    assert client.rows() == [2, 3, 4, 1, 0]


def test_a_count_or_a_bar_says_how_many_rows_a_click_on_it_gives(served):
    client, report = served
    facets = client.get("facets", verdict="kept")
    for name, counts in facets["counts"].items():
        for value, _, rows in counts:
            assert client.get("rows", **{"verdict": "kept", name: value})["total"] == rows
    bars, kept = facets["histograms"]["duration"], report.utterances.query("kept")
    assert bars["kept"] == np.histogram(kept.duration, [0, *bars["edges"][1:-1], 99])[0].tolist()


def test_a_speaker_who_is_not_listed_can_be_found(served):
    client, _ = served
    assert "s9'" not in [value for value, *_ in client.get("facets")["counts"]["speaker"]]
    assert client.get("values/speaker", part="S9")["counts"] == [["s9'", "s9'", 5]]


TEXTS = {
    "Déjà Vu": ["deja", "DÉJÀ vu", unicodedata.normalize("NFD", "déjà"), '"a vu"'],
    unicodedata.normalize("NFD", "Tiếng Việt đẹp"): ["viet dep", "VIỆT"],
    "Ёлка в лесу": ["елка", "ЛЕСУ ёлка"],
    "die Straße": ["STRASSE"],
    "IŞIK İstanbul": ["ışık", "istanbul"],
    "ΟΔΌΣ": ["οδος"],
    "السَّلَام": ["السلام"],
    "ＡＢＣ 東京": ["abc", "京"],
    "100% o'clock_; DROP TABLE folded": ["%", "_", "o'clock", "; drop table"],
}


def test_a_search_ignores_case_unicode_form_and_diacritics_and_stays_text(explore):
    client = explore(check_texts(list(TEXTS)))
    for row, queries in enumerate(TEXTS.values()):
        assert [client.rows(q=query) for query in queries] == [[row]] * len(queries)
    assert client.rows(q="3.WAV") == [3]
    assert [client.rows(q=query) for query in ("' OR 1=1 --", ".*", '"vu deja"', "\\")] == [[]] * 4


@given(st.lists(st.text(), min_size=1))
def test_a_column_folds_as_its_texts_do(texts):
    assert folded_column(pa.array(texts, pa.string())).to_pylist() == list(map(folded, texts))


@pytest.mark.parametrize(
    ("view", "cause"),
    [
        ({"sort": 'row"; DROP VIEW findings; --'}, "no column"),
        ({"duration": "long"}, "written like"),
        ({"duration": "nan..1"}, "written like"),
        ({"severity": "bad"}, "one of error, warning"),
        ({"from": "-1"}, "number of rows"),
        ({"q": "a" * 501}, "up to 500"),
    ],
)
def test_a_mistyped_url_names_its_fault(served, view, cause):
    assert cause in served[0].get("rows", **view)["error"]


def test_both_rows_of_a_leak_name_each_other(served):
    client, report = served
    leaked, held_out = report.utterances.query("id == 'clips/en_24.wav'").row
    for one, other in ((leaked, held_out), (held_out, leaked)):
        partners = client.get(f"rows/{one}")["partners"]
        assert [(each["row"], each["why"]) for each in partners] == [(other, "leaked-audio")]


def test_a_row_has_its_marks_and_what_was_heard(explore):
    record = {
        "audio_filepath": "a.wav",
        "duration": 2,
        "text": "the cät sat",
        "pred_text": "The bat sat down.",
    }
    row = explore(read_only(jsonl("m.json", [record]), alphabet="en")).get("rows/0")
    assert row["runs"] == [["the c", False], ["ä", True], ["t sat", False]]
    assert [(text.strip(), side) for text, side in row["heard"] if side != "same"] == [
        ("cät", "written"),
        ("bat", "heard"),
        ("down.", "heard"),
    ]
    assert not row["kept"]
    assert row["findings"][0]["rule"] == "out-of-alphabet"


def test_a_script_without_spaces_is_compared_by_letter():
    assert differences("東京です", "東北です") == [
        ("東", "same"),
        ("京", "written"),
        ("北", "heard"),
        ("です", "same"),
    ]


def test_a_report_opens_under_any_name_and_without_its_evidence(explore):
    check(manifest("m.csv", [(clip("a.wav"), "yes"), ("gone.wav", "no")]))
    shutil.copytree("out", odd := Path("it's [a]*", "kept=x"), ignore=shutil.ignore_patterns("evidence"))
    client = explore(load_report(odd))
    assert client.rows() == [1, 0]
    assert client.get("rows/1")["findings"][0]["rule"] == "missing-audio"
    assert "evidence" in client.get("report")["problem"]
    assert "evidence" in client.decide(0, "drop")["error"]


def test_a_report_without_rows_opens(explore):
    client = explore(check(manifest("m.csv", [])))
    assert (client.rows(q="a"), client.rows(sort="id"), client.get("facets")["histograms"]) == ([], [], {})


def test_a_phrase_may_stand_in_any_quotes(explore):
    client = explore(check_texts(["the red fox", "red, the fox", "say “when” twice", "it's 'cos"]))
    for query in (
        "“red fox”",
        "„red fox“",
        "« red fox »",
        "‘red fox’",
        "「red fox」",
        "‘red fox’ ‘the’",
        '"red fox',
    ):
        assert client.rows(q=query) == [0], query
    assert (client.rows(q='say "when"'), client.rows(q="it’s 'cos")) == ([2], [3])


@pytest.mark.parametrize("store", sorted(path.name for path in (ORACLES / "stores").iterdir()))
def test_a_row_of_any_store_is_found_by_the_name_and_the_path_of_its_audio(explore, store):
    oracle(store)
    report = check(f"{store}/train.csv" if store == "speechbrain" else store, profile="generic")
    client, rows = explore(report), report.utterances.dropna(subset="audio")
    for path in set(rows.audio):
        own = set(rows.row[rows.audio == path])
        assert own <= set(client.rows(q=Path(path).name))
        assert own == set(client.rows(q=path)) == set(client.rows(q=f"./{os.path.relpath(path)}"))
    places = [client.get(f"rows/{row}")["place"] for row in report.utterances.row]
    assert len(set(places)) == len(places)


def test_a_row_is_found_by_its_recording_or_its_member(explore):
    audio = {name: str(clip(f"Ünï/other/{at}.wav", 64000)) for at, name in enumerate(["tapeA", "tapeB"])}
    spans = {"u1": "tapeA 0 1", "u2": "tapeB 0 1"}
    heard = [recording(path, f"reel{name[-1]}é") for name, path in audio.items()]
    inputs = [
        data_dir("d", audio, spans, text={"u1": "yes", "u2": "the other"}),
        saved("cuts.jsonl", [cut(f"c{at}", each) for at, each in enumerate(heard)]),
        datasets_built.shard("p.parquet", datasets_built.utterances([7], id=["x"])),
        tars.shard("t.tar", tars.samples([8])),
    ]
    client = explore(check(inputs))
    found = {
        "TAPEB": [1],
        "reelAé": [2],
        "u7.wav": [4],
        "other": [1],
        "uni/other/1": [1, 3],
        "uni": [0, 1, 2, 3],
    }
    assert {query: client.rows(q=query, sort="row") for query in found} == found
    assert client.rows(q=f"{client.get('rows/5')['id']}.wav") == [5]


def test_a_row_names_its_shard_and_warns_if_that_has_changed(explore):
    paths = [tars.shard(f"set/train-00{at}.tar", tars.samples([at])) for at in range(2)]
    client = explore(check("set"))
    assert [client.get(f"rows/{row}")["place"] for row in range(2)] == [f"{path}:1" for path in paths]
    tars.shard(paths[1], tars.samples([5]))
    assert ["has changed" in client.get(f"rows/{row}/waveform")["caution"] for row in range(2)] == [
        False,
        True,
    ]
