"""The output plan says which kept rows go to which copy, and the one driver follows it."""

import json
from pathlib import Path

import pytest
from builders import check, clip, put
from split_corpora import TARGETS

from corpuslint.formats.plan import Output, plan_outputs
from corpuslint.formats.reading import Input
from corpuslint.formats.registry import all_formats
from corpuslint.formats.writers.exporter import UniqueIds

pytestmark = pytest.mark.slow


def test_each_split_in_a_column_gets_an_output_unless_the_format_keeps_them_apart():
    mixed = Input(
        "m.csv", "/m.csv", "m.csv", format="deepspeech", roles_by_split=True, splits=["dev", "train"]
    )
    plain = Input("t.csv", "/t.csv", "t.csv", format="deepspeech")
    assert list(plan_outputs({0: mixed, 2: plain}, None)) == [
        Output("m.csv", "deepspeech", (0,), False),
        Output("m.csv.splits/dev.csv", "deepspeech", (0,), False, "dev"),
        Output("m.csv.splits/train.csv", "deepspeech", (0,), False, "train"),
        Output("t.csv", "deepspeech", (2,), False),
    ]
    assert list(plan_outputs({0: mixed}, "webdataset")) == [Output("m.csv", "webdataset", (0,), True)]


def test_no_id_is_handed_out_twice():
    ids = UniqueIds()
    assert [ids.take(wish) for wish in ("a", "a-2", "a", "a", "a-3")] == ["a", "a-2", "a-3", "a-4", "a-3-2"]


def two_inputs():
    """Both have an a.wav for training, and a b.wav for testing. Only the second states an age."""
    for seed, (folder, header, age) in enumerate((("one", "", ""), ("two", ",age", ",30"))):
        clip(f"{folder}/a.wav", seed=seed)
        clip(f"{folder}/b.wav", seed=seed + 2)
        rows = f"a.wav,{folder} red boat,train{age}\nb.wav,{folder} old map,test{age}\n"
        put(f"{folder}/m.csv", f"path,text,split{header}\n{rows}")
    return ["one/m.csv", "two/m.csv"]


def merging(monkeypatch, to, splits):
    suffix = all_formats()[to].suffix
    outputs = [Output(f"{split or 'all'}{suffix}", to, (0, 1), True, split) for split in splits]
    monkeypatch.setattr("corpuslint.pipeline.clean.plan_outputs", lambda *_: outputs)
    return [f"out/clean/{output.name}" for output in outputs]


@pytest.mark.parametrize("to", TARGETS)
def test_an_output_may_draw_on_several_inputs(monkeypatch, to):
    with monkeypatch.context() as patch:
        (merged,) = merging(patch, to, [None])
        summary = check(two_inputs(), to=to).summary
    assert [f"out/{each['clean']}" for each in summary["by_input"].values()] == [merged] * 2
    again = check(merged, "again").utterances
    assert sorted(again.transcript) == ["one old map", "one red boat", "two old map", "two red boat"]
    assert again.id.is_unique
    assert again.kept.all()


def test_an_output_may_hold_one_split_of_several_inputs(monkeypatch):
    _, train = merging(monkeypatch, "nemo", [None, "train"])
    summary = check(two_inputs(), to="nemo").summary
    records = list(map(json.loads, Path(train).read_text().splitlines()))
    assert [(each["text"], each.get("age")) for each in records] == [
        ("one red boat", None),
        ("two red boat", "30"),
    ]
    assert [f"out/{path}" for path in summary["train_on"]] == [train]
