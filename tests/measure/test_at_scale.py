"""The parts that make a large run quick give what the plain way would."""

import itertools
import os
import threading
import time
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from builders import check, chunk, clip, data_dir, fmt, manifest, noise, put, riff
from builders import encoded as encoded_audio
from hypothesis import given
from hypothesis import strategies as st

from corpuslint.errors import UsageError
from corpuslint.formats.commands.interpreter import interpret
from corpuslint.formats.paths import resolved
from corpuslint.formats.textfile import MAX_RECORD_BYTES, TextFile
from corpuslint.measure.decoding import Decoder, WavRun
from corpuslint.measure.results import ColumnGroup, Lookup
from corpuslint.measure.tasks import answer_schema, table_of
from corpuslint.outputs.cache import CACHE_KEYS, Cache
from corpuslint.pipeline.measure import audio_job_kind
from corpuslint.probes.bandwidth import _mean_power
from corpuslint.schema.columns import Column
from corpuslint.schema.effects import packed
from corpuslint.schema.keys import count_distinct, firsts, positions_in
from corpuslint.schema.locations import Job, Location, View
from corpuslint.schema.rows import batch_rows
from corpuslint.storage.ahead import Ahead

ANSWERS = answer_schema(audio_job_kind("decode"))
KEYS = st.lists(st.sampled_from([0, 1, 2, 3, 5, 2**63, 2**64 - 1]), max_size=12)


@given(KEYS, KEYS)
def test_matching_keys(known, wanted):
    arrays = np.array(known, np.uint64), np.array(wanted, np.uint64)
    assert list(positions_in(*arrays)) == [known.index(key) if key in known else -1 for key in wanted]
    assert list(firsts(arrays[0])) == list(map(known.index, known))
    assert count_distinct(arrays[0]) == len(set(known))


def test_a_large_manifest_comes_in_full_batches_with_true_line_numbers():
    lines = [f"{number:0120}" for number in range(1, 110_001)]
    blocks = list(TextFile(str(put("m.csv", "\n".join(lines))), "m.csv").blocks())
    assert [line for block in blocks for line in block.texts.to_pylist()] == lines
    assert all(block.first == int(block.texts[0].as_py()) for block in blocks)
    assert {len(block.texts) for block in blocks[:2]} == {batch_rows()}

    lines[70_000] = "x" * (MAX_RECORD_BYTES + 1)
    with pytest.raises(UsageError, match=r"m\.csv:70001: this line is over"):
        list(TextFile(str(put("m.csv", "\n".join(lines))), "m.csv").blocks())


@given(
    st.lists(st.lists(st.sampled_from(["a", ".", "", ".b", "c."]), max_size=3).map("/".join), min_size=1),
    st.sampled_from(["/corpus", "/.hidden"]),
)
def test_every_relative_path_is_tidied(folders, root):
    paths = [f"{folder}/x.wav".lstrip("/") for folder in folders]
    found = resolved(pa.array([*paths, None]), root)[0].to_pylist()
    assert found == [*(os.path.normpath(f"{root}/{path}") for path in paths), None]


@pytest.mark.parametrize("size", [256, 512, 1024])
def test_the_spectrum_of_white_noise_is_its_variance(size):
    frames = np.random.default_rng(0).normal(0, 3000, (16, 8, size)).astype(np.float32)
    assert _mean_power(frames).mean() == pytest.approx(3000**2, rel=0.03)


def test_a_compacted_cache_keeps_the_newest_of_each_unit():
    cache = Cache(Path("cache"), "name", "1", CACHE_KEYS)
    for run in range(40):
        cache.add(pa.table([[run % 7, 100 + run], [run, run], [True, True]], schema=CACHE_KEYS))
    cache.compact()
    kept = Cache(Path("cache"), "name", "1", CACHE_KEYS).load().to_pydict()
    expected = {run % 7: run for run in range(40)} | {100 + run: run for run in range(40)}
    assert sorted(zip(kept["unit"], kept["key"], strict=True)) == sorted(expected.items())
    assert len(list(Path("cache").iterdir())) == 1


def test_caches_whose_files_came_in_other_orders_are_searched_once():
    columns = (Column("value", "int64", "Anything."),)
    parts, wanted = [[7, 3], [5], [9, 1]], [1, 2, 3, 5, 9]
    find, keys = Lookup(np.ones(len(wanted), bool)), np.array(wanted, np.uint64)
    with mock.patch("corpuslint.measure.results.positions_in", wraps=positions_in) as search:
        for factor, order in enumerate(itertools.permutations(parts), 1):
            group = ColumnGroup("name", columns, "1", folder := Path(f"cache{factor}"))
            for second, part in enumerate(order):
                earlier, own = set(folder.glob("*")), np.array(part, np.uint64)
                group.add({"unit": own, "key": own, "cacheable": own > 0, "value": np.array(part) * factor})
                os.utime(*set(folder.glob("*")) - earlier, (second, second))
            assert looked_up(group, keys, find) == {0: factor, 2: 3 * factor, 3: 5 * factor, 4: 9 * factor}
    assert search.call_count == 1


def looked_up(group, keys, find):
    """By row."""
    sent = {}

    def send(table, sources, rows):
        sent.update(zip(rows, table["value"].take(sources).to_pylist(), strict=True))

    assert list(np.flatnonzero(group.look_up(keys, find, send))) == sorted(sent)
    return sent


def test_quick_calls_start_no_thread():
    ahead = Ahead(lambda key: threading.current_thread(), slow=60)
    ahead.expect(range(50))
    assert set(map(ahead, range(50))) == {threading.current_thread()}


def test_slow_calls_overlap_and_keep_their_answers_and_errors():
    asked, together = [], threading.Barrier(10, timeout=60)

    def ask(key):
        asked.append(key)
        time.sleep(0.001)
        if 20 <= key < 30:
            together.wait()  # only ten calls at once get past this
        if key == 40:
            raise OSError(key)
        return -key

    ahead = Ahead(ask, slow=0.0001)
    ahead.expect(range(50))
    assert [ahead(key) for key in range(40)] == [-key for key in range(40)]
    with pytest.raises(OSError, match="40"):
        ahead(40)
    assert [ahead(key) for key in range(41, 50)] == [-key for key in range(41, 50)]
    assert sorted(asked) == list(range(50))


def test_slow_calls_are_answered_where_no_thread_may_start(monkeypatch):
    monkeypatch.setattr(threading.Thread, "start", mock.Mock(side_effect=RuntimeError))
    ahead = Ahead(str, slow=0)
    ahead.expect(range(50))
    assert list(map(ahead, range(50))) == list(map(str, range(50)))


@pytest.mark.parametrize("depth", ["header", "decode"])
def test_a_slow_mount_gives_the_same_report(sabotage, monkeypatch, depth):
    names = [clip(f"{index}.wav", 4000 + index) for index in range(90)]
    names[50:50] = [
        "absent.wav",
        put("junk.wav", "<html>"),
        clip("denied.wav"),
        clip("long.wav", 600_000),
        "7.wav",
    ]
    local = check(manifest("m.csv", [(name, "a") for name in names]), "local", depth=depth)
    monkeypatch.setenv("ROUND_TRIP", "0.002")
    slow = check("m.csv", depth=depth)
    assert "Thread" in Path("threads.log").read_text()
    assert list(slow.utterances.samples[:50]) == list(range(4000, 4050))
    pd.testing.assert_frame_equal(slow.utterances, local.utterances)
    pd.testing.assert_frame_equal(slow.findings, local.findings)


def test_answers_reach_their_rows_from_a_partial_cache_in_another_order(sabotage, monkeypatch):
    monkeypatch.setattr("corpuslint.schema.rows._BATCH_ROWS", 4)
    audio = {f"r{index}": clip(f"r{index}.wav", 48000) for index in range(5)}
    spans = {f"u{row:02}": (f"r{row * 3 % 5}", 1 + row % 7 / 4) for row in range(40)}
    segments = {id: f"{recording} 0 {end}" for id, (recording, end) in spans.items()}
    check(
        data_dir("some", audio, {f"x{99 - at}": each for at, each in enumerate(list(segments.values())[::3])})
    )
    Path("opened.log").unlink()
    report = check(data_dir("all", audio, segments))
    assert list(report.utterances.samples) == [16000 * end for _, end in spans.values()]
    assert sorted(Path("opened.log").read_text().split()) == sorted(map(str, audio.values()))
    pd.testing.assert_frame_equal(report.utterances, check("all", "fresh").utterances)


def odd_ones_among_alike():
    """Files whose headers begin alike, as a run wants them, though some are not what they seem."""
    listed = chunk(b"LIST", b"INFOISFT" + bytes(18))
    for extra in ((), (listed,)):

        def wav(samples, extra=extra, **options):
            return riff(fmt(), *extra, chunk(b"data", samples.tobytes()), **options)

        loud = (noise(9000) * 10.0).clip(-32768, 32767).astype(np.int16)
        narrow = np.repeat(noise(4500), 2)
        yield from (wav(noise(length, length)) for length in (9000, 1, 511, 4096, 4097, 0, 600_000, 9001))
        yield from map(wav, (loud, narrow, np.full(9000, 7, np.int16), noise(9000) // 999))
        yield from (wav(loud)[:-100], wav(loud) + wav(narrow), wav(loud, size=0), wav(loud) + b"TAG" * 50)
        yield from (encoded_audio(loud, 8000), encoded_audio(noise(9000, channels=2)), wav(noise(8000)))


@pytest.mark.parametrize(
    "command",
    [None, "sox {} -t wav - speed 0.9 |", "sox {} -t wav - vol 3 |", "ffmpeg -i {} -ar 8000 -f wav - |"],
)
def test_a_run_of_wav_files_measures_as_each_clip_alone_would(monkeypatch, command):
    paths = [str(put(f"{at}.wav", data)) for at, data in enumerate(odd_ones_among_alike())] * 8
    view = View(effects=command and packed(interpret(command.format("a.wav")).steps))
    items = [Job(Location(path), views=(view,)) for path in paths] if command else paths

    def measured():
        decoder = Decoder(lambda: None, *audio_job_kind("decode").probes)
        pending = list(map(decoder.work, items))
        return table_of(ANSWERS, decoder.finish(pending)), sum(isinstance(each, WavRun) for each in pending)

    answers, in_a_run = measured()
    monkeypatch.setattr("corpuslint.measure.decoding._MOST_RUNS", 0)
    assert measured() == (answers, 0)
    assert in_a_run > 40
