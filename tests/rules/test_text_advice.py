"""A finding about text names what stands in the way, and the flags that it names make it go."""

import re

import pytest
from builders import check_long_texts, check_texts, cli, jsonl, manifest, put, read_only

from corpuslint.engine.rule import built_in_rules

pytestmark = pytest.mark.slow

LEVELS = [{}, {"fix": True}, {"unsafe_fixes": True}, {"normalize": "lower"}]
# A transcript, and the alphabet if there is one. Some flag mends each.
MENDABLE = [
    *((text, None) for text in (" a", "a ", "a  b", "a\tb", "a\u200bb", "it\x92s", "e\u0301", "\ufb01n")),
    *((text, None) for text in ("cafÃ©", "мoлоко")),
    *((text, "en") for text in ("Yes", "it’s", "yes!", "Yes, sir", "It’s “so”", "\ufb01n", "a\xa0B,")),
    *((text, "ru") for text in ("мои\u0306", "Мои\u0306!", "мoлоко", "Мoлоко.")),
    ("yes, sir", " EIRSY"),
    ("好，好。", "好"),
]
HOPELESS = [
    *((text, None) for text in ("a\ue000b", "\u200b", "жwж")),
    *((text, "en") for text in ("Top 5", "You & me.", "...", "Pel·les", "(Laughs) yes", "привет")),
    ("e\u0301", " e\u0301"),
    ("a,b", "ab"),
]


def labels(alphabet):
    return {"alphabet": alphabet if alphabet in ("en", "ru", None) else put("a.txt", "\n".join(alphabet))}


def open_findings(report):
    findings = report.findings
    return findings[~findings.fixed & findings.row.notna()]


def flags_in(message):
    named = re.findall(r"--([a-z-]+)(?: ((?:lower|upper|punctuation)[a-z,]*))?", message)
    return {name.replace("-", "_"): steps or True for name, steps in named}


@pytest.mark.parametrize(("text", "alphabet"), MENDABLE + HOPELESS, ids=ascii)
def test_the_flags_that_a_finding_names_make_it_go(text, alphabet):
    first = check_texts([text], **labels(alphabet))
    assert len(open_findings(first))
    for level in LEVELS:
        for finding in open_findings(first.rejudge(**level) if level else first).itertuples():
            flags = flags_in(finding.message)
            assert bool(flags) == ((text, alphabet) in MENDABLE), (level, finding.message)
            if flags:
                assert not flags.items() <= level.items(), finding.message
                if "normalize" in flags.keys() & level.keys() and "upper" not in flags["normalize"]:
                    flags["normalize"] += "," + level["normalize"]
                assert finding.rule not in set(open_findings(first.rejudge(**level | flags)).rule), (
                    finding.message
                )


@pytest.mark.parametrize(("level", "blamed"), [("fix", ",1"), ("unsafe_fixes", "1")])
def test_under_fixes_only_what_they_cannot_mend_is_blamed(level, blamed):
    report = check_texts(["When Church Yards, 1"], alphabet="en", **{level: True})
    (message,) = report.findings.message
    assert re.findall(r"'(.)' \([^)]*\) at column", message) == list(blamed)
    assert "No fix removes '1'" in message
    assert [each["character"] for each in report.summary["missing_characters"]] == list(blamed)


def test_without_fixes_the_advice_still_names_the_digit():
    (message,) = check_texts(["When Church Yards Yawn Loud 1"], alphabet="en").findings.message
    assert "No fix removes '1'" in message


def spans(*rows):
    return [
        {"audio_filepath": path, "offset": offset, "duration": 2, "text": text, "speaker": "s"}
        for path, offset, text in rows
    ]


# For each rule whose remedy is to drop: training rows that it finds, beside a held-out row.
DROPPABLE = {
    "leaked-transcript": spans(("a.wav", 0, "held out")),
    "leaked-speaker": spans(("a.wav", 0, "yes")),
    "conflicting-transcripts": spans(("a.wav", 0, "yes"), ("a.wav", 0, "no")),
    "duplicate-audio": spans(("a.wav", 0, "yes"), ("a.wav", 0, "yes")),
    "overlapping-segments": spans(("a.wav", 0, "yes"), ("a.wav", 1, "no")),
    "rolling-caption": spans(("a.wav", 0, "we left the old port"), ("a.wav", 2, "left the old port at dawn")),
    "repeated-transcript": spans(*(("a.wav", 2 * at, "thank you for watching") for at in range(4))),
}


# test_near_duplicates.py does the same for near-duplicate-audio, which needs audio.
@pytest.mark.parametrize(
    "rule",
    [
        name
        for name, each in built_in_rules().items()
        if f"--drop {name}" in each.remedy and each.family == "corpus" and not name.startswith("near")
    ],
)
def test_dropping_leaves_a_copy_without_the_finding(rule):
    inputs = [jsonl("train.json", DROPPABLE[rule]), jsonl("dev.json", spans(("dev.wav", 0, "held out")))]
    assert rule in read_only(inputs).summary["by_rule"]
    assert read_only(inputs, drop=rule).summary["dropped"]["utterances"]
    assert (
        rule
        not in read_only(["out/clean/train.json", "out/clean/dev.json"], output="again").summary["by_rule"]
    )


@pytest.mark.parametrize(
    ("rule", "texts", "options"),
    [
        ("leftover-markup", ["a &amp; a"], {"replacements": {"&amp;": "and"}}),
        ("special-token", ["a|"], {"replacements": {"|": "a"}, "tokenizer": "tokens.txt"}),
        ("rare-character", ["a" * 2000, "ß"], {"replacements": {"ß": "aa"}}),
        ("unwanted-spelling", ["ёж"], {"replacements": {"ё": "е"}}),
    ],
)
def test_replacements_mend_what_their_remedy_says(rule, texts, options):
    put("tokens.txt", "<unk>\n|\na\n")
    assert "replacements" in built_in_rules()[rule].remedy
    assert rule in set(check_texts(texts, **options).findings.rule)
    assert open_findings(check_texts(texts, fix=True, **options)).empty


def test_the_other_remedies():
    assert check_texts([""], ignore="empty-transcript").findings.empty
    assert check_long_texts(["a" * 500_001], threshold={"oversized-transcript": 1e6}).findings.empty
    put("t.csv", "path,transcript,said\na.wav,,yes\nb.wav,,no\n")
    assert "--text-column" in read_only("t.csv").summary["alerts"][0]
    assert read_only("t.csv", text_column="said").findings.empty
    manifest("m.csv", [("a.wav", "ab")])
    assert "faulty-alphabet" in read_only("m.csv", alphabet=put("a.txt", "\ufeffa\nb\n")).summary["by_rule"]
    cli("alphabet", "m.csv", "-o", "a.txt")
    assert read_only("m.csv", alphabet="a.txt").findings.empty


def test_advice_keeps_the_steps_that_were_given():
    (said,) = open_findings(check_texts(["Yes, sir."], alphabet="en", normalize="lower")).message
    assert said.endswith("--normalize lower,punctuation fixes it.")
