"""No two parts share a speaker, a recording or audio, and what cannot be done is said."""

import os
import shutil
from collections import Counter
from pathlib import Path
from random import Random

import pytest
import soundfile
from builders import SAMPLES, check, clip, data_dir, everything_in, put
from hypothesis import given, settings
from hypothesis import strategies as st
from talkers import (
    Said,
    checked,
    crowd,
    export,
    left_out,
    notes,
    parts_in,
    places,
    shared,
    sizes,
    table,
    words,
)

from corpuslint import UsageError

pytestmark = pytest.mark.slow

SPLIT = "train=80,dev=10,test=10"


def random_source(random, number):
    """Speakers' names recur in other sources. Some clips are copies, and some rows are spans of a talk."""
    names = [f"s{random.randrange(60)}" if number < 2 else "" for _ in range(random.randint(10, 16))]
    rows = []
    for name in names:
        for _ in range(random.choice([1, 1, 2, 4])):
            sound = random.randrange(1, 9) if random.random() < 0.08 else 100 * (number + 1) + len(rows)
            rows.append(Said(name, sound, 0.3 + sound % 5 / 10, words(1000 * number + len(rows))))
    return rows + [Said(random.choice(names), 50 + number, 0.5, start=start) for start in range(3)]


@settings(max_examples=6)
@given(seed=st.integers(0, 10**6), held_out=st.booleans())
def test_a_check_of_the_parts_finds_no_error_and_no_leak(seed, held_out, tmp_path_factory):
    folder, random = tmp_path_factory.mktemp("corpus"), Random(seed)
    paths = [table(folder / f"{number}.csv", random_source(random, number)) for number in range(3)]
    paths += [table(folder / "test.csv", [Said("s1", 900), Said("t", 901)])] * held_out
    report = check(paths, folder / "out", no_clean=True)
    dataset = export(report, folder / "set", split=SPLIT, seed=random.randrange(100))
    again = check(list(dataset.parts.values()), folder / "again", no_clean=True)

    assert list(dataset.parts) == ["train", "dev", "test"]
    assert again.summary["errors"] == 0
    assert not {"leaked-audio", "leaked-speaker"} & set(again.summary["by_rule"])
    assert shared(dataset, "speaker") == shared(dataset, "path") == shared(dataset, "n") == []
    assert sum(sizes(dataset).values()) + len(left_out(dataset)) == report.summary["kept"]["utterances"]
    assert not held_out or places(dataset)["900"] == places(dataset)["901"] == {"test"}
    assert len(places(dataset, "id")) == sum(sizes(dataset).values())


def test_each_part_has_its_share_many_speakers_and_every_source_and_language():
    stars = [Said(f"star{at % 3}", 1000 + at, more={"language": "en"}) for at in range(60)]
    few = crowd(6, 1, 2000, "f", more={"lang": "fr"}) + crowd(6, 1, 2100, "d", more={"lang": "de"})
    dataset = export(checked(big=stars + crowd(48, 1, more={"language": "en"}), few=few), split=SPLIT)
    assert sizes(dataset) == {"train": 96, "dev": 12, "test": 12}
    for name in ("dev", "test"):
        rows = parts_in(dataset)[name]
        assert len({row["speaker"] for row in rows}) == 12
        assert {(row["source"], row["language"]) for row in rows} == {
            ("big.csv", "en"),
            ("few.csv", "fr"),
            ("few.csv", "de"),
        }
    assert dataset.summary["notes"] == []


def test_a_name_is_one_speaker_in_any_input_and_spelling():
    names = "Ann Lee|ann_lee;0019|19;7|7.0;O'Brien|obrien;Bo.|bo;x|sp0.9-x;1-23|1_23;12-3|12.3;8|'8;É|e\u0301"
    pairs = [each.split("|") for each in names.split(";")]
    ours, theirs = ([Said(pair[side], 100 * side + at) for at, pair in enumerate(pairs)] for side in (0, 1))
    dataset = export(checked(a=ours, b=theirs), split="train=40,dev=30,test=30")
    where = places(dataset)
    assert [where[str(at)] for at in range(10)] == [where[str(100 + at)] for at in range(10)]
    assert sizes(dataset) == {"train": 8, "dev": 6, "test": 6}
    assert [part["speakers"] for part in dataset.summary["parts"].values()] == [4, 3, 3]


def test_a_recording_is_one_through_a_link_and_in_a_copy():
    table("a/a.csv", [Said(f"a{at}", at, start=0) for at in range(5)])
    os.symlink("a", "link")
    shutil.copytree("a", "copy")
    for folder, start in (("link", 1), ("copy", 2)):
        table(f"{folder}/{folder}.csv", [Said(f"{folder}{at}", at, start=start) for at in range(5)])
    report = check(["a/a.csv", "link/link.csv", "copy/copy.csv"], no_clean=True)
    where = places(export(report, split="train=60,dev=20,test=20"))
    assert all(
        where[f"{1000 * at}"] == where[f"{1000 * at + 1}"] == where[f"{1000 * at + 2}"] for at in range(5)
    )


def test_a_dropped_copy_still_shows_that_two_names_are_one_speaker():
    theirs = [Said(f"b{at // 2}", at + 100 * (at % 2)) for at in range(20)]
    dataset = export(checked(options={"drop": "duplicate-audio"}, a=crowd(10), b=theirs), split=SPLIT)
    where = places(dataset, "speaker")
    assert [where[f"s{at}"] for at in range(10)] == [where[f"b{at}"] for at in range(10)]
    assert sizes(dataset) == {"train": 24, "dev": 3, "test": 3}


def with_altered_copies(text_of, text_of_copy):
    """Speaker b3 has a trimmed, quieter mp3 of the one clip of a3."""
    rows = ["path,text,speaker"]
    for at, path in enumerate(sorted((SAMPLES / "listen/clips").iterdir())[:8]):
        samples, rate = soundfile.read(path)
        soundfile.write(f"{at}.wav", samples, rate)
        soundfile.write(f"{at}.mp3", 0.5 * samples[rate // 10 :], rate)
        rows += [f"{at}.wav,{text_of(at)},a{at}", f"{at}.mp3,{text_of_copy(at)},b{at}"]
    return put("all.csv", "\n".join(rows))


def assert_copies_are_with_originals(dataset):
    where = places(dataset, "speaker")
    assert [where[f"a{number}"] for number in range(8)] == [where[f"b{number}"] for number in range(8)]
    assert len(dataset.parts) == 3


@pytest.mark.parametrize("depth", ["decode", "listen"])
def test_altered_copies_stay_with_their_originals(depth):
    report = check(with_altered_copies(words, lambda at: words(10 + at)), depth=depth, no_clean=True)
    before = everything_in("out")
    dataset = export(report, split="train=50,dev=25,test=25")
    assert_copies_are_with_originals(dataset)
    assert (dataset.summary["caveats"], everything_in("out")) == ([], before)


def test_a_large_corpus_is_searched_where_clips_share_a_text(monkeypatch):
    monkeypatch.setattr("corpuslint.exporting.duplicates._MOST_ROWS_SEARCHED", 10)
    report = check(with_altered_copies(lambda _: "yes", lambda _: "Yes."), no_clean=True)
    dataset = export(report, split="train=50,dev=25,test=25")
    assert_copies_are_with_originals(dataset)
    assert "only among clips that share a text" in dataset.summary["caveats"][0]
    searched = []
    monkeypatch.setattr(
        "corpuslint.exporting.duplicates.search_afterwards", lambda *given: searched.append(given)
    )
    export(checked("other", plain=crowd(6)), "second", split="train=50,test=50")
    assert not searched


def test_the_search_for_altered_copies_runs_no_command():
    piped = f"touch {Path('ran').absolute()}; cat {clip('b.wav').resolve()} |"
    report = check(data_dir("d", {"a": clip("a.wav").resolve(), "b": piped}), run_commands=True)
    Path("ran").unlink()
    dataset = export(report, "kaldi", split="train=50,test=50")
    assert "Not searched for altered copies: 1 clip," in dataset.summary["caveats"][0]
    assert not Path("ran").exists()


def test_held_out_rows_stay_so_and_their_speakers_join_them():
    report = checked(
        train=crowd(20),
        valid=[Said("v", 100), Said("both", 101)],
        test=[Said("s0", 102), Said("both", 103)],
        invalidated=[Said(name, at, more={"split": "invalidated"}) for at, name in ((104, "i"), (105, "v"))],
    )
    dataset = export(report, split="train=80,test=20")
    where = {name: part for name, (part,) in places(dataset).items()}
    assert [where[each] for each in ("100", "101", "102", "103", "0", "1")] == ["dev", *["test"] * 5]
    assert (where["104"], "105" in where) == ("invalidated", False)
    assert sum(sizes(dataset).values()) == 45
    for said in (
        "there is also dev",
        "2 rows (1.0 s) joined",
        "1 row (0.5 s) went to another",
        "invalidated.",
    ):
        assert said in notes(dataset)

    merged = export(report, "merged")
    assert sizes(merged) == {"train": 40, "dev": 2, "test": 2, "invalidated": 2}
    assert "had the speaker of a held-out row. --split" in merged.summary["caveats"][0]
    with pytest.raises(UsageError, match="all are of test"):
        export(report, "none", split=SPLIT, where="source == 'test.csv'")


def test_a_web_of_conversations_does_not_follow_one_held_out_speaker():
    calls = [Said(f"s{at + side}", at, start=side) for at in range(12) for side in (0, 1)]
    dataset = export(checked(calls=calls, test=[Said("s6", 100)]), split="train=95,test=5")
    assert sizes(dataset) == {"train": 22, "test": 1}
    assert [row["reason"] for row in left_out(dataset)] == ["tied-to-another-part"] * 2


def test_a_host_is_left_out_of_the_shows_that_are_held_out():
    shows = [
        Said("host" if turn == 0 else f"g{show}", show, start=turn) for show in range(10) for turn in range(5)
    ]
    dataset = export(checked(shows=shows), split="train=84,dev=8,test=8")
    assert sizes(dataset) == {"train": 40, "dev": 4, "test": 4}
    assert shared(dataset, "speaker") == shared(dataset, "path") == []


@pytest.mark.parametrize(
    ("rows", "apart", "said"),
    [
        ([Said("ann", at) for at in range(20)], "path", "share 1 speaker, because there is only 1 speaker"),
        ([Said("", at) for at in range(20)], "path", "No speaker is named for 20 rows of a.csv"),
        ([Said(f"s{at // 2}", 1, start=at) for at in range(20)], "speaker", "there is only 1 recording"),
        # Neighbours overlap by a half, in pairs.
        (
            [Said("ann", 1, 3, start=at // 2 * 6 + at % 2, more={"pair": at // 2}) for at in range(20)],
            "pair",
            "split by segment",
        ),
    ],
)
def test_what_cannot_be_kept_apart_is_said(rows, apart, said):
    dataset = export(checked(a=rows), split=SPLIT)
    assert (sizes(dataset), shared(dataset, apart)) == ({"train": 16, "dev": 2, "test": 2}, [])
    assert said in notes(dataset)


def test_a_test_set_of_new_voices_stays_so_where_dev_must_share_them():
    train = [Said("ann", at) for at in range(19)]
    dataset = export(checked(train=train, test=[Said("bob", 100)]), split=SPLIT)
    assert places(dataset, "speaker") == {"ann": {"train", "dev"}, "bob": {"test"}}
    grown = export(checked(train=[*train, *crowd(1, 4, 200)], test=[Said("bob", 100)], b=[Said("bob", 101)]))
    assert places(grown, "speaker")["bob"] == {"test"}


def test_three_speakers_miss_the_shares_and_leak_nothing():
    rows = [Said(name, at) for at, name in enumerate("aaaaabbbcc")]
    dataset = export(checked(a=rows), split=SPLIT)
    assert (places(dataset, "speaker")["a"], shared(dataset, "speaker")) == ({"train"}, [])
    assert "The shares are missed: train has 50.0% in place of 80.0%" in notes(dataset)


def test_held_out_sentences_leave_training_where_that_is_cheap():
    sentence = "the cat is on a mat ok now"
    cheap = [Said("s0", 100, 1, sentence), *crowd(30, 1, prefix="c", seconds=1)]
    digits = [Said(f"d{at // 4}", 200 + at, 0.1, "no" if at % 2 else "si") for at in range(40)]
    prompts = [
        Said(f"p{at // 2}", 300 + at, 1, f"we all read this line {at % 2 * 'x'}".strip()) for at in range(20)
    ]
    report = checked(
        cheap=cheap, digits=digits, prompts=prompts, cheap_test=[Said("t", 101, 1, sentence.upper())]
    )
    dataset = export(report, split="train=80,test=20")
    assert "100" not in places(dataset)
    assert sum(sizes(dataset).values()) == 91
    assert Counter(row["reason"] for row in left_out(dataset)) == {"held-out-sentence": 1}
    for said in (
        "kept out of training. That cost 1 row (1.0 s)",
        "still has held-out sentences of prompts.csv",
        "transcripts of digits.csv, as is normal in a closed vocabulary",
    ):
        assert said in notes(dataset)


def test_the_readings_of_a_sentence_stay_together_where_that_costs_nothing():
    rows = [Said("", at, 1, f"sentence number {words(at // 2)} here") for at in range(40)]
    dataset = export(checked(a=rows), split=SPLIT)
    assert (sizes(dataset), shared(dataset, "text")) == ({"train": 32, "dev": 4, "test": 4}, [])


def test_each_word_of_a_closed_vocabulary_is_trained_on():
    dataset = export(checked(a=[Said("", at, text=words(at % 10)) for at in range(50)]), split=SPLIT)
    assert all("train" in parts for parts in places(dataset, "text").values())


def test_a_growing_corpus_moves_no_row_and_changes_no_id():
    first = export(checked(a=crowd(20)), split=SPLIT)
    before, ids = places(first), {row["n"]: row["id"] for rows in parts_in(first).values() for row in rows}
    by_part = {part: name for name, (part,) in places(first, "speaker").items()}
    absent = next(row for row in crowd(20) if row.speaker == by_part["dev"])
    trained = next(row for row in crowd(20) if row.speaker == by_part["train"])
    rest = [row for row in reversed(crowd(20)) if row.speaker != absent.speaker]
    bridge = [Said(by_part["train"], 500, start=0), Said(by_part["test"], 500, start=1)]
    new = [*crowd(30, 2, 100, "n"), Said(absent.speaker, 400), *bridge]
    # The old clips move too, and a new test set takes one that was trained on.
    paths = [table("new/0.csv", new), table("moved/a.csv", rest), table("moved/test.csv", [trained])]
    second = export(check(paths, no_clean=True, ignore="leaked-audio"), seed=7)
    after = places(second)

    assert {n: after[n] for n in before if n in after} == {n: before[n] for n in before if n in after}
    assert set(before) - set(after) == {str(each) for each in (absent.sound, absent.sound + 1)}
    assert after["400"] == {"dev"}
    assert shared(second, "speaker") == shared(second, "path") == []
    assert all(
        row["id"] == ids.get(row["n"], row["id"]) for rows in parts_in(second).values() for row in rows
    )
    assert [row["manifest"] for row in left_out(second)] == ["new/0.csv", "moved/test.csv"]
    assert all(8 <= sizes(second)[part] <= 12 for part in ("dev", "test"))
    assert "had --split train=80,dev=10,test=10, so this one has too" in notes(second)

    # The rows that were away come back to their part.
    shutil.rmtree("out")
    assert places(export(checked(a=crowd(20)), split="train=50,dev=25,test=25")) == before


def test_a_lone_speaker_stays_shared_when_others_arrive():
    alone = [Said("ann", at) for at in range(20)]
    before = places(export(checked(a=alone), split=SPLIT))
    grown = export(checked(a=alone, b=crowd(20, 1, 100)), split=SPLIT)
    assert {n: places(grown)[n] for n in before} == before
    assert (shared(grown, "speaker"), sizes(grown)) == (["ann"], {"train": 32, "dev": 4, "test": 4})
    assert "the earlier export here had to. Their rows" in notes(grown)


@pytest.mark.parametrize("start", [None, 0], ids=["clips", "one talk"])
def test_no_row_moves_when_more_is_known_or_the_corpus_is_cut_anew(start):
    def placed(path="a.csv", seconds=0.5, languages=("en",), **options):
        rows = [
            Said("", at, seconds) if start is None else Said("", 1, seconds, start=at) for at in range(20)
        ]
        rows = [row._replace(more={"lang": languages[at % len(languages)]}) for at, row in enumerate(rows)]
        return places(export(check(table(path, rows), no_clean=True, **options), split=SPLIT))

    before = placed(depth="header")
    assert placed(depth="header", languages=("en", "fr", "de")) == before
    assert placed("moved/a.csv") == before
    assert placed("anew/a.csv", 0.6) == before


def test_an_export_that_would_lose_most_of_training_is_refused():
    export(checked(a=[Said("", at) for at in range(20)]), split=SPLIT)
    with pytest.raises(UsageError, match="Most training rows of the earlier export in set"):
        export(checked(a=[Said("ann", at) for at in range(20)]))


def test_a_new_release_with_other_splits_moves_no_row():
    a, b, c, d, e = crowd(5, 1)
    export(checked(train=[a, b], test=[c, d]))
    report = checked(train=[a, c, e], test=[b, d])
    dataset = export(report)
    assert places(dataset) == {"0": {"train"}, "4": {"train"}, "2": {"test"}, "3": {"test"}}
    assert [row["id"] for row in left_out(dataset)] == ["test-s1-1.wav"]
    assert "moved 2 rows" in notes(dataset)
    written = everything_in("set")
    export(report)
    assert everything_in("set") == written

    split = export(report, split="dev=20,test=60")
    assert sizes(split) == {"train": 1, "dev": 1, "test": 3}
    assert places(split)["2"] == {"test"}
    assert "had no --split" in notes(split)


def test_a_new_release_with_recoded_audio_and_other_splits_moves_no_row():
    def release(first_sound):
        return [
            Said(f"s{at}", first_sound + at, text=words(at), more={"id": name})
            for at, name in enumerate("abcd")
        ]

    a, b, c, d = release(0)
    export(checked(train=[a, b], test=[c, d]))
    a, b, c, d = release(100)
    dataset = export(checked(train=[a, c], test=[b, d]))
    assert places(dataset) == {"100": {"train"}, "102": {"test"}, "103": {"test"}}
    assert [row["id"] for row in left_out(dataset)] == ["test-s1-101.wav"]


def test_clips_too_short_for_a_fingerprint_are_split_all_the_same():
    dataset = export(checked(tiny=crowd(4, seconds=0.1, text="a")), split="train=50,test=50")
    assert (sizes(dataset), dataset.summary["caveats"]) == ({"train": 4, "test": 4}, [])
