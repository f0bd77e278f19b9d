"""Every name in names.toml still exists, with its type or signature. New names pass."""

import functools
import inspect
import json
import os
import re
import tomllib
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import toy_speech
from builders import (
    check,
    check_texts,
    cli,
    clip,
    jsonl,
    listed_rules,
    manifest,
    put,
    read_csv,
    read_only,
    spoken,
)
from stored_forms import every_form, made
from talkers import Said, checked, crowd, export, left_out
from toy_talks import subtitles, talk

import corpuslint
from corpuslint.formats.registry import all_formats
from corpuslint.segmenting import Reason

pytestmark = pytest.mark.slow

NAMES = tomllib.loads((Path(__file__).parent / "names.toml").read_text("utf-8"))
NOT_IN_A_FILE = ("run_commands", "scheduler", "allow_remote", "link")
HELD_OUT = "the cat is on a mat ok now"
QUICK = {"depth": "manifest", "no_html": True}


def assert_takes_the_same_calls(function, released):
    old = inspect.signature(eval(f"lambda {released[1:-1]}: None")).parameters.values()
    new = inspect.signature(function).parameters
    for place, was in enumerate(old):
        if was.kind == was.VAR_KEYWORD:
            continue  # each option has a test of its own
        now = new[was.name]
        assert was.default in (was.empty, now.default), was.name
        assert now.kind in (was.kind, now.POSITIONAL_OR_KEYWORD), was.name
        assert was.kind == was.KEYWORD_ONLY or list(new).index(was.name) == place, was.name
    added = [each for each in new.values() if each.name not in {was.name for was in old}]
    assert all(each.default is not each.empty or each.kind == each.VAR_KEYWORD for each in added)


def assert_has_members(owner, members):
    for name, released in members.items():
        if released.startswith("("):
            assert_takes_the_same_calls(getattr(owner, name), released)
        else:
            assert released in [kind.__name__ for kind in type(getattr(owner, name)).__mro__], name


def test_the_module():
    assert NAMES["module"].keys() <= set(corpuslint.__all__)
    assert_has_members(corpuslint, NAMES["module"])
    assert issubclass(corpuslint.CorpuslintError, Exception)
    for error in (corpuslint.UsageError, corpuslint.RunError, corpuslint.BrokenRuleError):
        assert issubclass(error, corpuslint.CorpuslintError)


def test_reports_and_comparisons():
    report = check_texts(["yes", ""])
    comparison = report.compare(report)
    assert (type(report), type(comparison)) == (corpuslint.Report, corpuslint.Comparison)
    assert_has_members(report, NAMES["Report"])
    assert_has_members(comparison, NAMES["Comparison"])


def test_export():
    names = NAMES["export"]
    # One recording has a voice of dev and one of test, and a row for training has the text of a held-out one.
    train = [*crowd(20), Said("ann", 900, start=0), Said("eve", 900, start=1), Said("s0", 901, 1, HELD_OUT)]
    dev, test = [Said("ann", 902)], [Said("eve", 903, 1, HELD_OUT)]
    report = checked(options={"depth": "header"}, train=train, dev=dev, test=test)
    result = export(report, split="dev=10", where="row != 1", hours=0.002)
    assert type(result) is corpuslint.Export
    assert_has_members(result, NAMES["Export"])
    assert set(names["files"]) <= set(os.listdir("set"))
    assert list(left_out(result)[0]) == names["left_out"]
    assert_shaped(result.summary, names["summary"], "summary")
    assert result.summary["left_out"].keys() == set(names["reasons"])
    assert result.summary["not_chosen"].keys() == set(names["not_chosen"])


def test_an_export_has_only_the_further_columns_that_the_input_states():
    corpuslint.check(spoken("m.csv", ["yes"]), no_progress=True, no_html=True).export("set")
    assert list(read_csv("set/train.csv")[0]) == NAMES["export"]["part"]


def test_segments():
    names, film = NAMES["segment"], talk(0, 12)
    film.save("film.wav")
    put("film.srt", subtitles(film.sentences))
    clip("both.wav", 32000, channels=2)
    put("m.csv", "path,text,speaker,language,split,channel\nboth.wav,yes,ann,en,dev,1\nabsent.wav,no,,,,0\n")
    result = corpuslint.segment(["film.srt", "m.csv"], no_progress=True)
    assert (type(result), result.directory.name) == (corpuslint.Segments, names["output"])
    assert_has_members(result, NAMES["Segments"])
    assert set(names["files"]) <= set(os.listdir(result.directory))
    assert (list(result.segments), list(result.left_out)) == (names["segments"], names["left_out"])
    assert_shaped(result.summary, names["summary"], "summary")
    assert set(names["reasons"]) <= set(Reason)


def test_segments_have_only_the_further_columns_that_the_input_states():
    result = corpuslint.segment(spoken("m.csv", ["yes", ""]), no_progress=True)
    assert list(result.segments) == ["id", "path", "start", "end", "text", "mismatch"]
    assert list(result.left_out) == ["path", "start", "end", "text", "reason"]


def test_listening():
    rows = read_csv(toy_speech.corpus("m.csv", 30))
    records = [{"path": row["wav_filename"], "text": row["transcript"], "language": "xx"} for row in rows]
    report = check(jsonl("m.jsonl", records), depth="listen", no_html=True)
    assert list(report.words(0)) == NAMES["listening"]["words"]
    assert_shaped(
        report.summary["by_input"]["m.jsonl"]["listening"], [NAMES["listening"]["model"]], "listening"
    )


@pytest.mark.parametrize("command", NAMES["commands"])
def test_commands_and_flags(command):
    result = cli(*command.split(), "--help")
    assert result.returncode == 0
    flags = {flag for pair in re.findall(r"^  (?:(-\w), )?(--[\w-]+)", result.stdout, re.M) for flag in pair}
    assert set(NAMES["commands"][command]) <= flags


@pytest.fixture
def corpus():
    put("tokens.txt", "<blank>\n<unk>\n<space>\na\n")
    put("lang/words.txt", "a 1\n")
    put("decisions.csv", "id,action\n")
    return spoken("m.csv", ["a"])


def as_toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {as_toml(each)}" for key, each in value.items()) + "}"
    return json.dumps(value)


def assert_in_force(report, name, value):
    if name in NAMES["settings"]:
        assert report.summary["settings"][name] == value
    assert report.directory.name == (value if name == "output" else "corpuslint-out")


OPTIONS = [
    *((name, value) for name, value in NAMES["options"].items() if name != "scheduler"),
    *((name, value) for name, values in NAMES["choices"].items() for value in values),
]


@pytest.mark.parametrize(("name", "value"), OPTIONS, ids=str)
def test_options_and_config_keys(corpus, name, value):
    assert_in_force(corpuslint.check(corpus, **QUICK | {name: value}), name, value)
    if name not in NOT_IN_A_FILE:
        put("corpuslint.toml", f"{name.replace('_', '-')} = {as_toml(value)}")
        others = {key: each for key, each in QUICK.items() if key != name}
        assert_in_force(corpuslint.check(corpus, **others), name, value)


def test_an_unknown_option_is_refused(corpus):
    """Or the test above would prove nothing."""
    with pytest.raises(corpuslint.UsageError, match="colour"):
        read_only(corpus, colour=True)
    put("corpuslint.toml", "colour = true")
    with pytest.raises(corpuslint.UsageError, match="colour"):
        read_only(corpus)


def test_the_config_may_be_in_pyproject(corpus):
    put("pyproject.toml", "[tool.corpuslint]\nmax-duration = 20")
    assert read_only(corpus).summary["settings"]["max_duration"] == 20


def test_the_scheduler_and_client_options(corpus):
    from distributed import Client, LocalCluster

    with (
        LocalCluster(n_workers=1, processes=False, dashboard_address="127.0.0.1:0") as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        for option in ({"scheduler": cluster.scheduler_address}, {"client": client}):
            assert read_only(corpus, **option).summary["total"]["utterances"] == 1


def test_rules_and_families(corpus):
    released = {rule: family for family, rules in NAMES["rules"].items() for rule in rules}
    assert released.items() <= listed_rules().items()
    for family, rules in NAMES["rules"].items():
        skipped = read_only(corpus, ignore=family).summary["skipped_rules"]
        assert set(rules) - {"dropped-by-review"} <= set(skipped)  # a decision always holds
    assert read_only(corpus, ignore="custom", select=list(released)).findings.empty


def test_profiles(corpus):
    listed = {line.split()[0] for line in cli("profiles").stdout.splitlines() if line.strip()}
    assert set(NAMES["profiles"]) <= listed
    for name in NAMES["profiles"]:
        assert read_only(corpus, profile=name).summary["by_input"]["m.csv"]["profile"] == name


@pytest.mark.parametrize("key", NAMES["profile_keys"])
def test_profile_keys(corpus, key):
    for value in NAMES["profile_keys"][key]:
        nested = functools.reduce(lambda inner, name: {name: inner}, reversed(key.split(".")), value)
        assert read_only(corpus, profile={"extends": "generic"} | nested).utterances.kept.all()


@pytest.mark.parametrize("name", NAMES["formats"])
def test_formats(name):
    given = put(*NAMES["formats"][name]).parts[0]
    assert read_only(given).summary["by_input"][given]["format"] == name


def test_every_format_is_pinned():
    pinned = {*NAMES["formats"], *NAMES["stored_forms"].values(), *NAMES["other_formats"]["names"]}
    assert pinned == all_formats().keys()


def test_formats_of_several_files():
    every_form([made(0, 16000, "yes", None, "wav")])
    inputs = read_only(list(NAMES["stored_forms"]), no_clean=True).summary["by_input"].values()
    assert [each["format"] for each in inputs] == list(NAMES["stored_forms"].values())


@pytest.mark.parametrize("table", NAMES["columns"])
def test_columns_keep_their_order_and_types(table):
    def spelt(kind):
        return f"list of {kind.value_type}" if pa.types.is_list(kind) else str(kind)

    report, released = check_texts(["yes", ""]), NAMES["columns"][table]
    schema = pq.read_schema(report.directory / f"{table}.parquet")
    kept = [(field.name, spelt(field.type)) for field in schema if field.name in released]
    assert kept == list(released.items())
    assert [name for name in getattr(report, table) if name in released] == list(released)


def assert_shaped(value, shape, where):
    shape = {"utterances": "int", "hours": "float"} if shape == "amount" else shape
    if isinstance(shape, str):
        assert type(value).__name__ in (shape, "int" if shape == "float" else None), where
        return
    assert type(value) is type(shape), where
    assert value, f"{where} is empty, so its shape goes unchecked"
    if isinstance(shape, list):
        value, shape = dict(enumerate(value)), {"*": shape[0]}
    for key in value if "*" in shape else shape:
        assert key in value, where
        assert_shaped(value[key], shape.get(key, shape.get("*")), f"{where}.{key}")


def test_summary_keys():
    put("lang/words.txt", "yes 1\n")
    # Two columns that could be the text give a note, and a dropped held-out row an alert.
    spoken("train.csv", ["yes", "No"])
    put("dev.csv", "path,text,sentence\ntrain0.wav,yes,yes\nabsent.wav,no,no\n")
    inputs = ["train.csv", "dev.csv", manifest("test.csv", [("train1.wav", "no")])]
    put("corpuslint-decisions.csv", "id,action\n")
    train_on = check(inputs[0]).summary["train_on"]
    check(inputs, alphabet="en", lang="lang", ignore="mojibake", baseline="out")
    summary = json.loads(Path("out/summary.json").read_bytes()) | {"train_on": train_on}
    for entry in summary["by_input"].values():
        entry["train_on"] = entry["train_on"] or ""  # null where there is nothing to train on
    assert_shaped(summary, NAMES["summary"], "summary")
    assert set(NAMES["settings"]) <= summary["settings"].keys()
