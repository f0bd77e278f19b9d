"""`segment` on recordings whose words have known times: what it keeps, what it says, and what it caches."""

import io
import json
import os
import shlex
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
import soundfile
from builders import check, cli, data_dir, encoded, errors, everything_in, jsonl, message, put, read_csv
from toy_speech import RATE, sentence, speech
from toy_talks import segment, subtitles, talk

from corpuslint.segmenting.command import aligning

pytestmark = pytest.mark.slow

BOOK, FILM, OTHER = talk(0, 24), talk(100, 20), talk(200, 10)
LATE, DRIFT, LONGEST = 4.0, 0.02, 8
HEADING = "=Chapter seventy-seven, in which nobody speaks a word of this"
TEXTS = {
    "book": f"{HEADING}\r\n\r\n" + "\r\n".join(text for _, _, text in BOOK.sentences),
    "other": talk(300, 10).text,
    "halved": OTHER.text,
    "torn": OTHER.text,
    "page": "What a web page would have said.",
    "clip": sentence(400),
    "blip": "a",
}
TABLES = ("segments.csv", "left-out.csv")


def recordings(folder):
    for name, text in TEXTS.items():
        put(f"{folder}/{name}.txt", text)
    for name, each in (("book", BOOK), ("film", FILM), ("other", OTHER), ("untold", OTHER)):
        each.save(f"{folder}/{name}.wav")
    put(f"{folder}/halved.wav", encoded(OTHER.samples)[:500_000])
    put(f"{folder}/torn.wav", encoded(OTHER.samples, format="FLAC")[:200_000])  # its header is sound
    put(f"{folder}/page.wav", "<html>" * 99)
    for name in ("clip", "blip"):
        put(f"{folder}/{name}.wav", encoded(speech(TEXTS[name])))
    cues = [
        (start * (1 + DRIFT) + LATE, end * (1 + DRIFT) + LATE, text) for start, end, text in FILM.sentences
    ]
    cues[7] = (None, *cues[7][1:])
    cues[2:4] = cues[3], cues[2]
    assert cues[-1][0] > FILM.seconds
    put(f"{folder}/film.srt", subtitles(cues))


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("segmenting")
    recordings(folder / "recordings")
    before = everything_in(folder / "recordings")
    result = segment(folder / "recordings", folder / "cut", max_duration=LONGEST)
    assert everything_in(folder / "recordings") == before
    return result


@pytest.fixture
def again(first_run):
    """Runs on the same recordings with a copy of the cache, and gives what had to be done anew."""
    shutil.copytree(first_run.directory, "cut")

    def run(**options):
        result = segment(first_run.directory.parent / "recordings", **{"max_duration": LONGEST} | options)
        return tuple(result.summary["work"].values())

    return run


def rows_of(frame, name):
    return frame[frame.path.str.endswith(f"/{name}.wav")]


def but_for_paths(folder):
    tables = [read_csv(Path(folder, name)) for name in TABLES]
    return [[row | {"path": os.path.basename(row["path"])} for row in table] for table in tables]


def assert_right(segments, spoken, offset=0, share=0.8):
    for row in segments.itertuples():
        assert row.text.split() == spoken.said_between(row.start - offset, row.end - offset)
    assert len(" ".join(segments.text).split()) >= share * len(spoken.words)


@pytest.mark.parametrize(("name", "spoken"), [("book", BOOK), ("film", FILM)])
def test_a_segment_has_exactly_the_words_that_are_spoken_in_it(first_run, name, spoken):
    segments = rows_of(first_run.segments, name)
    assert_right(segments, spoken)
    assert (segments.end - segments.start).between(1, LONGEST).all()
    assert list(segments.id) == [f"{name}-{round(1000 * start):08}" for start in segments.start]
    assert segments.mismatch.notna().all()


def test_every_word_is_in_one_of_the_two_tables(first_run):
    written = Counter(" ".join([*TEXTS.values(), FILM.text]).split())
    assert Counter(" ".join([*first_run.segments.text, *first_run.left_out.text]).split()) == written
    summary = first_run.summary
    assert summary["total"]["words"] == written.total()
    assert summary["kept"]["words"] == len(" ".join(first_run.segments.text).split())
    seconds = (first_run.left_out.end - first_run.left_out.start).groupby(first_run.left_out.reason).sum()
    hours = {reason: amount["hours"] for reason, amount in summary["left_out"].items()}
    assert hours == pytest.approx((seconds / 3600).to_dict(), abs=1e-6)


def test_what_cannot_be_used_costs_only_itself(first_run):
    reasons = {
        "other": "wrong-text",
        "halved": "truncated-audio",
        "torn": "truncated-audio",
        "page": "unreadable-audio",
        "blip": "too-short",
    }
    for name, reason in (reasons | {"untold": "missing-transcript"}).items():
        assert rows_of(first_run.segments, name).empty
        assert rows_of(first_run.left_out, name)[["text", "reason"]].values.tolist() == [
            [TEXTS.get(name, ""), reason]
        ]
    lost = first_run.summary["lost"]
    assert lost.keys() == {"wrong-text", "truncated-audio", "unreadable-audio", "missing-transcript"}
    assert [os.path.basename(name) for name in lost["wrong-text"]["named"]] == ["other.wav"]
    assert first_run.summary["exit_status"] == 1


def test_a_row_that_fits_passes_through(first_run):
    (row,) = (row for row in read_csv(first_run.path) if row["id"] == "clip")
    seconds = str(len(speech(TEXTS["clip"])) / RATE)
    assert list(row.values()) == ["clip", "../recordings/clip.wav", "0", seconds, TEXTS["clip"], ""]


def test_what_is_left_out_stays_text_in_a_spreadsheet(first_run):
    assert f"'{HEADING}" in [row["text"] for row in read_csv(first_run.left_out_path)]
    assert HEADING in list(first_run.left_out.text)


def test_the_offset_and_drift_of_subtitles_are_reported(first_run):
    (timing,) = first_run.summary["cue_timing"]
    assert (timing["offset"], timing["drift"]) == (
        pytest.approx(LATE, abs=0.1),
        pytest.approx(DRIFT, abs=0.002),
    )
    assert "film.srt: Its cues are 4.0 s late at the start and 5." in repr(first_run)


def test_the_clips_that_a_trainer_gets(first_run):
    report = check(first_run.path, profile="whisper", to="huggingface", max_duration=LONGEST, min_duration=1)
    assert report.utterances.kept.all() and report.summary["exit_status"] == 0
    assert "invalid-segment" not in set(report.findings.rule)
    rows = pq.read_table(sorted(Path("out/clean").rglob("*.parquet"))).to_pylist()
    assert [(row["id"], row["text"]) for row in rows] == list(
        zip(first_run.segments.id, first_run.segments.text, strict=True)
    )
    for row, own in zip(rows, rows_of(first_run.segments, "book").itertuples(), strict=False):
        clip = soundfile.read(io.BytesIO(row["audio"]["bytes"]), dtype="int16")[0]
        assert np.array_equal(clip, BOOK.samples[round(own.start * RATE) : round(own.end * RATE)])


def test_check_advises_it_where_it_helps():
    OTHER.save("talk.wav")
    put("talk.srt", subtitles([(start - 0.15, end - 0.02, text) for start, end, text in OTHER.sentences]))
    options = {"depth": "listen", "select": "cut-off-speech,too-long"}
    before = check("talk.srt", max_duration=2, **options)
    assert message(before, "too-long").endswith("Cut it with `corpuslint segment --max-duration 2`.")
    assert "`corpuslint segment`" in message(before, "cut-off-speech")
    after = check(segment("talk.srt", max_duration=5).path, max_duration=5, **options)
    assert after.findings.empty and len(after.utterances) >= 5


def test_the_command_line_and_its_next_command(first_run):
    """The config file is that of a check of other inputs."""
    put("corpuslint.toml", 'output = "report"\nmax-duration = 2\nheld-out = ["dev.csv"]\nprofile = "generic"')
    shutil.copytree(first_run.directory, "my cut")
    inputs = first_run.directory.parent / "recordings"
    result = cli(
        "segment", inputs, "-o", "my cut", "--max-duration", LONGEST, "--workers", 1, "--no-progress"
    )
    assert (result.returncode, result.stderr) == (1, "")
    assert "other.wav: wrong-text: None of its text was found" in result.stdout
    command = shlex.split(result.stdout.splitlines()[-1].removeprefix("Next: "))
    assert command == ["corpuslint", "check", "my cut/segments.csv", "--max-duration", str(LONGEST)]
    assert but_for_paths("my cut") == but_for_paths(first_run.directory)
    assert json.loads(Path("my cut/summary.json").read_text())["work"]["decoded"] == 0


def test_the_cache(first_run, again, sabotage):
    assert again() == (0, 0, 0)
    assert not Path("opened.log").exists()
    assert again(max_duration=12) == (0, 0, 3)
    cached = sorted(Path("cut/.cache/segment").iterdir())
    assert len(cached) == len(list((first_run.directory / ".cache/segment").iterdir()))
    for ending in (".npz", ".pieces"):
        os.truncate(max(Path("cut/.cache/segment").glob(f"*{ending}"), key=os.path.getsize), 99)
    assert again(max_duration=12) == (1, 0, 1)


def test_an_edited_text_decodes_nothing_and_stale_features_go():
    BOOK.save("talks/a.wav")
    put("talks/a.txt", BOOK.text)
    put("talks/b.txt", sentence(400))
    put("talks/b.wav", encoded(speech(sentence(400))))
    assert segment("talks").summary["exit_status"] == 0
    put("talks/a.txt", BOOK.text.upper())
    for path in Path("talks").glob("b.*"):
        path.unlink()
    result = segment("talks/a.txt")
    assert result.summary["work"] == {"decoded": 0, "learnt": 1, "aligned": 1}
    assert result.segments.text.str.isupper().all()
    assert sorted(path.suffix for path in Path("cut/.cache/segment").iterdir()) == [
        ".extracted",
        ".model",
        ".npz",
        ".pieces",
    ]


def test_a_stopped_run_resumes_and_leaves_the_last_tables_whole(first_run, again, monkeypatch):
    before, real = [Path("cut", name).read_bytes() for name in TABLES], aligning.store

    def store_and_stop(path, data):
        real(path, data)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(aligning, "store", store_and_stop)
        again(max_duration=12)
    assert [Path("cut", name).read_bytes() for name in TABLES] == before
    assert again(max_duration=12) == (0, 0, 2)


def test_a_cluster_and_small_batches_give_the_same(first_run, monkeypatch):
    from distributed import Client, LocalCluster

    monkeypatch.setattr("corpuslint.schema.rows._BATCH_ROWS", 3)
    with (
        LocalCluster(
            n_workers=1, threads_per_worker=2, processes=False, dashboard_address="127.0.0.1:0"
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        result = segment(
            first_run.directory.parent / "recordings", max_duration=LONGEST, client=client, no_cache=True
        )
    assert but_for_paths("cut") == but_for_paths(first_run.directory)
    assert result.summary | {"next": ""} == first_run.summary | {"next": ""}
    assert sorted(os.listdir("cut")) == sorted([*TABLES, "summary.json"])


def test_long_rows_are_cut_inside_their_own_span_and_channel():
    lead = 3.3333
    right = np.concatenate([OTHER.samples[: round(lead * RATE)], BOOK.samples, OTHER.samples])
    put("call.wav", encoded(np.stack([np.resize(FILM.samples, len(right)), right], axis=1)))
    start, end, said = FILM.sentences[0]
    put(
        "calls.csv",
        "path,start,end,channel,text,speaker,lang\n"
        f"call.wav,{lead},{lead + BOOK.seconds},1,{BOOK.text},ann,xx\n"
        f"call.wav,{start},{end},0,{said},bob,xx\n"
        "call.wav,900,930,0,Past the end.,bob,xx\n",
    )
    stereo = {"talk": "sox call.wav -t wav - remix 1 |"}
    data_dir("data/test", stereo, {"talk-1": f"talk 0 {FILM.seconds}"}, text={"talk-1": FILM.text})
    result = segment(["calls.csv", "data/test"], max_duration=LONGEST)
    assert list(result.segments)[6:] == ["speaker", "language", "split", "channel"]
    ann, bob, unpacked = (
        result.segments[result.segments.speaker == name] for name in ("ann", "bob", "talk-1")
    )
    assert_right(ann, BOOK, lead)
    assert ann.start.min() >= lead and ann.end.max() <= lead + BOOK.seconds
    assert set(map(tuple, ann[["language", "split", "channel"]].values)) == {("xx", "train", 1)}
    assert bob[["start", "end", "text", "channel"]].values.tolist() == [[start, round(end, 6), said, 0]]
    assert result.left_out.set_index("text").reason["Past the end."] == "invalid-segment"
    assert_right(unpacked, FILM)
    (path,) = set(unpacked.path)
    assert np.array_equal(soundfile.read(result.directory / path, dtype="int16")[0], FILM.samples)
    assert set(unpacked.split) == {"test"}
    assert not any(errors(check(result.path, max_duration=LONGEST, ignore="corpus")))


def test_a_book_that_is_left_out_keeps_every_word_in_cells_that_a_spreadsheet_holds():
    words = [f"слово{number}" for number in range(80_000)]
    put("talks/book.txt", "\n".join(words))
    put("talks/book.mp3", "<html>" * 99)
    jsonl("m.jsonl", [{"audio": "absent.wav", "text": "字" * 40_000}])
    cells = [row["text"] for row in read_csv(segment(["talks", "m.jsonl"]).left_out_path)]
    assert max(map(len, cells)) < 32_767
    assert " ".join(cell for cell in cells if "字" not in cell).split() == words
    assert "".join(cells).count("字") == 40_000
