"""Answers from the cache reach the rows that asked for them."""

import itertools
import os
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from builders import check, clip, data_dir

from corpuslint.measure.results import ColumnGroup, Lookup
from corpuslint.outputs.cache import CACHE_KEYS, Cache
from corpuslint.schema.columns import Column
from corpuslint.schema.keys import positions_in

pytestmark = pytest.mark.slow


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
