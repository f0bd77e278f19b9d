"""The data card, read back through a Markdown parser. The figures follow from how each input was built."""

import itertools
import json
import shutil
from collections import Counter
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tars
from builders import ROOT, check, clip, data_dir, jsonl, put, read_only
from markdown_it import MarkdownIt

from corpuslint import UsageError
from corpuslint.report.views.card import data_card

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])


class Card:
    """`text` is what a reader sees, and `tables` has each section's tables as lists of rows."""

    def __init__(self, folder="out"):
        self.source, self.tables, self.kinds, texts = data_card(Path(folder)), {}, set(), []
        tokens = PARSER.parse(self.source)
        for before, token in itertools.pairwise(tokens):
            self.kinds |= {token.type, *(child.type for child in token.children or ())}
            text = "".join(child.content for child in token.children or ())
            texts.append(text)
            if before.type == "heading_open":
                section = self.tables[text] = []
            elif token.type == "table_open":
                section.append([])
            elif token.type == "tr_open":
                section[-1].append([])
            elif before.type in ("th_open", "td_open"):
                section[-1][-1].append(text)
        self.text = " ".join(filter(None, texts))

    def table(self, section, column):
        """The section's first table with that column, by the first cell of each row."""
        header, *rows = next(each for each in self.tables[section] if column in each[0])
        return {row[0]: dict(zip(header, row, strict=True)) for row in rows}

    def column(self, section, column):
        return {name: row[column] for name, row in self.table(section, column).items()}

    def rows_by(self, trait):
        return {name: int(row["Rows"]) for name, row in self.table("Demographics", trait).items()}


def records(*each):
    return [{"audio": f"{number}.wav", "text": "yes"} | own for number, own in enumerate(each)]


def test_the_figures_are_those_of_the_kept_rows(monkeypatch):
    monkeypatch.setattr("corpuslint.schema.rows._BATCH_ROWS", 2)
    train = [("ann", 6, "The cat sat."), ("ann", 3, "the dog"), ("bob", 2, "a cat"), ("cy", 1, "THE end")]
    train += [("dee", 4, ""), ("dee", None, "never heard")]
    for name, rows in (("train", train), ("test", [("eve", 2, "one cat, one end")])):
        for number, (_, seconds, _) in enumerate(rows):
            if seconds:
                clip(f"{name}{number}.wav", 16000 * seconds)
        jsonl(
            f"{name}.jsonl",
            [
                {"audio": f"{name}{number}.wav", "speaker": speaker, "text": text}
                for number, (speaker, _, text) in enumerate(rows)
            ],
        )
    check([Path("train.jsonl").resolve(), Path("test.jsonl").resolve()], ignore="rare-character")
    card = Card()

    assert "5 rows (14.0 s, 4 speakers) are kept, of 7 rows" in card.text
    assert card.tables["Size"][0][1:] == [
        ["train.jsonl", "train", "4", "12.0 s", "3", "2"],
        ["test.jsonl", "held-out", "1", "2.0 s", "1", "0"],
        ["All", "–", "5", "14.0 s", "4", "2"],
    ]
    assert card.tables["Speakers"][0][1] == ["train.jsonl", "3", "1.0 s", "2.0 s", "9.0 s", "75.0%", "1"]
    lengths = card.table("Durations", "Median")["train.jsonl"]
    assert [lengths[each] for each in ("Shortest", "Median", "Longest", "Mean")] == [
        "1.00", "2.50", "6.00", "3.00"
    ]  # fmt: skip
    assert card.column("Durations", "Rows") == {
        "1 to under 2": "1",
        "2 to under 5": "3",
        "5 to under 10": "1",
    }
    assert card.column("Audio", "Share") == {"16,000 Hz": "100.0%"}
    assert card.tables["Vocabulary"][0][1:3] == [
        ["train.jsonl", "9", "6", "4", "–"],
        ["test.jsonl", "4", "3", "2", "50.0%"],
    ]
    assert card.column("Vocabulary", "Median")["test.jsonl"] == "8.0"  # 16 characters in 2 s
    assert card.column("What was dropped", "Audio") == {
        "empty-transcript": "4.0 s",
        "missing-audio": "not measured",
    }
    assert "out-of-alphabet" in card.column("What went unchecked", "Rules")["no --alphabet was given"]
    assert "switched off: rare-character" in card.text
    assert [each for each in (str(Path.cwd()), "eve ", "train0") if each in card.source] == []


GENDERS = ["f", "f", "m", None]


def as_tsv():
    lines = [f"{number}.wav\tyes\t{gender or ''}\n" for number, gender in enumerate(GENDERS)]
    return put("m.tsv", "path\tsentence\tSex\n" + "".join(lines))


def as_json_lines():
    return jsonl("m.jsonl", records(*({"meta": {"gender": each}} if each else {} for each in GENDERS)))


def as_data_dir():
    genders = {f"u{number}": each for number, each in enumerate(GENDERS[:3])}
    return data_dir("d", {name: f"{name}.wav" for name in genders}, spk2gender=genders)


def as_shard():
    stated = [(f"u{number}.json", json.dumps({"gender": each})) for number, each in enumerate(GENDERS)]
    return tars.shard("a.tar", sorted(tars.samples(range(4)) + stated, key=lambda member: member[0]))


def as_class_labels():
    features = {"gender": {"_type": "ClassLabel", "names": ["m", "f"]}}
    audio = [{"bytes": tars.sound(number), "path": f"{number}.wav"} for number in range(4)]
    table = pa.table({"audio": audio, "text": ["yes"] * 4, "gender": [1, 1, 0, -1]})
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    pq.write_table(table.replace_schema_metadata(metadata), "a.parquet")
    return "a.parquet"


def as_cuts():
    """The last cut has two speakers who differ."""

    def cut(name, genders):
        span = {"start": 0, "duration": 1, "channel": 0}
        source = {"type": "file", "channels": [0], "source": f"{name}.wav"}
        recording = {"id": name, "sources": [source], "sampling_rate": 16000, "num_samples": 16000}
        spoken = [
            span | {"id": name + each, "recording_id": name, "text": "yes", "gender": each}
            for each in genders
        ]
        parts = {"supervisions": spoken, "recording": recording | {"duration": 1}}
        return span | parts | {"id": name, "type": "MonoCut"}

    return jsonl("cuts.jsonl", [cut(f"c{number}", each or "fm") for number, each in enumerate(GENDERS)])


@pytest.mark.parametrize("build", [as_tsv, as_json_lines, as_data_dir, as_shard, as_class_labels, as_cuts])
def test_demographics_come_from_any_form_and_outlive_the_input(build):
    path = Path(build())
    read_only(path)
    shutil.rmtree(path) if path.is_dir() else path.unlink()
    assert Card().rows_by("Gender") == {"f": 2, "m": 1} | ({} if build is as_data_dir else {"not stated": 1})


def test_years_become_decades_and_rare_values_are_pooled():
    ages = [21, 29.5, "34", "teens"] + [None] * 11
    read_only(jsonl("m.jsonl", records(*({"age": age, "accent": f"a{at}"} for at, age in enumerate(ages)))))
    card = Card()
    assert card.rows_by("Age") == {"20–29": 2, "30–39": 1, "teens": 1, "not stated": 11}
    assert (len(card.rows_by("Accent")), card.rows_by("Accent")["3 others"]) == (13, 3)


def test_each_split_of_one_input_has_its_line():
    read_only(jsonl("m.jsonl", records({"split": "train"}, {"split": "test"}, {"split": "train"})))
    assert Card().column("Size", "Rows") == {
        "m.jsonl, split train": "2",
        "m.jsonl, split test": "1",
        "All": "3",
    }


def test_a_script_without_spaces_is_counted_in_characters():
    read_only(jsonl("m.jsonl", records({"text": "我爱我家。"}, {"text": "我用Python"})))
    card = Card()
    assert card.column("Vocabulary", "Words") == {"m.jsonl": "1"}
    assert list(card.table("Vocabulary", "Characters")["m.jsonl"].values())[1:] == ["6", "4", "3"]


def test_corpus_text_stays_text():
    values = ["<img src=x>", "a | b", "a \\| b", "`x`", "[a](http://b.example)", "**b**", "# a\n\u202eb"]
    read_only(jsonl("<b>*m*|.jsonl", records(*({"accent": each, "text": f"x{each}x"} for each in values))))
    card = Card()
    assert set(card.rows_by("Accent")) == {*values[:-1], "# a<U+000A><U+202E>b"}
    assert list(card.table("Size", "Rows")) == ["<b>*m*|.jsonl"]
    assert not card.kinds & {"html_inline", "html_block", "link_open", "image", "em_open"}


def test_decisions_and_the_baseline_are_named_without_their_folders():
    read_only(as_tsv(), output="last-week")
    decisions = put("private/ours.csv", "id,action\n0.wav,drop\n").resolve()
    read_only(as_tsv(), decisions=decisions, baseline=Path("last-week").resolve())
    card = Card()
    assert "Decisions in ours.csv: 1 row dropped. Against the baseline last-week: nothing new." in card.text
    assert card.column("What was dropped", "Rows") == {"dropped-by-review": "1"}
    assert card.rows_by("Gender") == {"f": 1, "m": 1, "not stated": 1}


def test_what_was_not_measured_is_not_given_as_zero():
    read_only(jsonl("m.jsonl", records({"duration": 2}, {"duration": 3})))
    card = Card()
    assert card.column("Size", "Audio") == {"m.jsonl": "not measured"}
    assert "By what the inputs declare, that is 5.0 s" in card.text


@pytest.mark.parametrize(("rows", "said"), [([], "has no rows"), ([{"text": ""}], "No row is kept, of 1")])
def test_a_corpus_with_nothing_kept_has_a_card(rows, said):
    read_only(jsonl("m.jsonl", records(*rows)))
    assert said in Card().text


def test_without_the_evidence_only_the_demographics_are_unknown():
    read_only(as_tsv())
    shutil.rmtree("out/evidence")
    card = Card()
    assert (card.tables["Demographics"], card.column("Vocabulary", "Words")) == ([], {"m.tsv": "4"})
    assert "missing or damaged" in card.text
    put("out/utterances.parquet", "junk")
    with pytest.raises(UsageError, match="damaged"):
        Card()


@pytest.mark.parametrize(
    "folder", sorted(ROOT.glob("tests/released/v*/reports/*")), ids=lambda path: path.name
)
def test_a_released_report_has_a_card(folder):
    rows = pq.read_table(folder / "utterances.parquet").to_pandas().query("kept")
    *_, whole = Card(folder).table("Size", "Rows").values()
    assert (whole["Rows"], whole["Audio"].removeprefix("at least ")) == (
        str(len(rows)),
        f"{rows.duration.sum():.1f} s",
    )


def test_a_common_voice_release_has_the_demographics_of_its_table(corpora):
    path = corpora / "common-voice-twi/validated.tsv"
    header, *rows = (line.split("\t") for line in path.read_text("utf-8").splitlines())
    read_only(path)
    for trait in ("age", "gender"):
        assert Card().rows_by(trait.title()) == Counter(
            row[header.index(trait)] or "not stated" for row in rows
        )
