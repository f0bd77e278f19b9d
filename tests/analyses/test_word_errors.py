"""Single words that are wrong, missing or extra, planted in speech whose words and times are known."""

import contextlib
import re

import numpy as np
import pytest
import soxr
from builders import check, cli, encoded, manifest, put, read_csv
from toy_speech import corpus, seconds_until_end_of, sentence, speech

import corpuslint

pytestmark = pytest.mark.slow

WORDS, WHOLE = "mismatched-words", "mismatched-transcript"
SAID = ["kamo", "lunipa", "reto", "sakilu", "mopa", "niresa", "tuke", "palomi", "rino", "kesatu"]
ODD = "sisusi"


def text(*words):
    return " ".join(words)


def listen(inputs, output="out", **options):
    return check(inputs, output, **{"depth": "listen", "select": "listening"} | options)


def found(report, rule=WORDS):
    return report.findings[report.findings.rule == rule].astype({"row": int}).set_index("row")


def times(message):
    return [float(each) for each in re.search(r"at ([\d.]+)-([\d.]+) s", message).groups()]


def span(first, stop):
    """The seconds at which these words of SAID are spoken."""
    return [seconds_until_end_of(text(*SAID[:first], "")), seconds_until_end_of(text(*SAID[:stop]))]


WRONG = {
    "wrong": text(*SAID[:3], ODD, *SAID[4:]),
    "missing": text(*SAID[:5], *SAID[6:]),
    "extra": text(*SAID[:4], ODD, *SAID[4:]),
    "no middle": text(*SAID[:2], *SAID[8:]),
    "soon after the start": text(*SAID[:2], *SAID[5:]),
    "two apart": text(SAID[0], ODD, *SAID[2:7], ODD, *SAID[8:]),
    "in a phrase": "".join([*SAID[:3], ODD, *SAID[4:]]),
    "missing from a phrase": "".join([*SAID[:3], *SAID[4:]]),
}
SOUND = {
    "right": text(*SAID),
    "number": text(*SAID[:3], "42", *SAID[4:]),
    "tags": text("[noise]", *SAID[:3], "<unk>", *SAID[4:]),
    "name": text(*SAID[:3], "Sekulo", *SAID[4:]),
    "other script": text(*SAID[:3], "секуло", *SAID[4:]),
    "phrase with pauses": "".join(SAID),
}
ROW = {name: row for row, name in enumerate(WRONG | SOUND)}


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    with contextlib.chdir(tmp_path_factory.mktemp("words")):
        audio = {row: speech(text(*SAID), seed=row) for row in ROW.values()}
        for row in (row for name, row in ROW.items() if "phrase" in name):
            audio[row] = speech((" " * 12).join(["".join(SAID[:6]), "".join(SAID[6:])]), seed=row)
        return listen(corpus("m.csv", 70, texts=dict(enumerate((WRONG | SOUND).values())), audio=audio))


def test_the_rows_with_wrong_words_are_flagged_once_and_no_others(planted):
    assert list(zip(planted.findings.row, planted.findings.rule, strict=True)) == [
        (ROW[name], WORDS) for name in WRONG
    ]
    scores = planted.utterances.word_mismatch
    assert list(scores.index[scores > 3]) == [ROW[name] for name in WRONG]


def test_a_finding_names_the_words_and_their_times(planted):
    findings = found(planted)
    wrong, missing, extra, middle = (findings.loc[ROW[name]] for name in list(WRONG)[:4])
    assert (wrong.found, extra.found, missing.found, middle.found) == (ODD, ODD, "", "")
    assert wrong.message.startswith(f"'{ODD}' does not fit the speech at")
    assert times(wrong.message) == pytest.approx(span(3, 4), abs=0.15)
    assert "may not be spoken" in extra.message
    assert f"after '{text(*SAID[3:5])}', has no text" in missing.message
    assert times(missing.message) == pytest.approx(span(5, 6), abs=0.15)
    assert times(middle.message) == pytest.approx(span(2, 8), abs=0.15)


def test_only_the_wrong_words_are_doubted_and_the_others_keep_their_times(planted):
    words = planted.words([ROW[name] for name in ("wrong", "extra", "no middle", "two apart")])
    assert list(words.word[words.mismatch > 3]) == [ODD] * 4
    for word in words[words.word != ODD].itertuples():
        place = SAID.index(word.word)
        assert [word.start, word.end] == pytest.approx(span(place, place + 1), abs=0.15), word


def test_a_number_has_times_but_no_score(planted):
    (number,) = planted.words([ROW["number"]]).query("word == '42'").itertuples()
    assert np.isnan(number.mismatch)
    assert [number.start, number.end] == pytest.approx(span(3, 4), abs=0.15)


@pytest.mark.parametrize("options", [{"ignore": WORDS}, {"drop": WHOLE}, {"threshold": {WORDS: 1000}}])
def test_a_text_without_its_middle_is_not_lost_between_the_two_rules(planted, options):
    again = planted.rejudge(**options)
    assert "worst at 1." in found(again, WHOLE).message[ROW["no middle"]]
    assert ROW["no middle"] not in found(again).index


def test_a_row_that_is_kept_by_a_decision_is_not_dropped_by_the_other_rule():
    both = {"drop": [WHOLE, WORDS]}
    report = listen(corpus("m.csv", texts={4: sentence(900)}), **both)
    assert (list(report.findings.rule), report.utterances.kept[4]) == ([WHOLE], False)
    report.decide(4, "keep")
    assert listen("m.csv", **both).utterances.kept.all()


def test_a_slower_copy_does_not_vouch_for_a_wrong_word():
    said = {row: sentence(row % 20) for row in range(60)}
    audio = {row: soxr.resample(speech(each), 10, 9 + row // 20) for row, each in said.items()}
    texts = {row: f"{ODD} {each.partition(' ')[2]}" if row % 20 == 3 else each for row, each in said.items()}
    assert flagged_rows(listen(corpus("m.csv", 60, texts=texts, audio=audio))) == {3, 23, 43}


def test_dropping_wrong_words_drops_those_rows(planted):
    rows = planted.rejudge(drop=WORDS).utterances
    assert list(rows.index[~rows.kept]) == [ROW[name] for name in WRONG]


def test_the_summary_says_how_many_planted_words_were_caught(planted):
    (model,) = planted.summary["by_input"]["m.csv"]["listening"]
    counts = model["planted_words"]
    assert model["kind"] == "gaussians" and 40 < counts["planted"] < 70
    share = counts["caught"] / counts["planted"]
    assert share > 0.8 and f"and {share:.0%} of those with one wrong" in " ".join(planted.summary["notes"])


def misworded(row, count):
    words = sentence(row, count).split()
    longest = max(range(1, count - 1), key=lambda place: len(words[place]))
    other = max(sentence(900 + row).split(), key=len)
    words[longest : longest + 1] = ([other], [], [words[longest], other])[row % 3]
    return text(*words)


def long_corpus(rows, count, is_wrong):
    for row in range(rows):
        put(f"{row}.wav", encoded(speech(sentence(row, count))))
    texts = [misworded(row, count) if is_wrong(row) else sentence(row, count) for row in range(rows)]
    return manifest("m.csv", [(f"{row}.wav", each) for row, each in enumerate(texts)])


def flagged_rows(report):
    return set(found(report).index) | set(found(report, WHOLE).index)


def test_a_corpus_in_which_most_rows_are_a_little_wrong_is_not_excused():
    wrong = {row for row in range(60) if row % 5}
    flagged = flagged_rows(listen(long_corpus(60, 14, wrong.__contains__)))
    assert flagged <= wrong and len(flagged) >= 0.9 * len(wrong)


def test_networks_learn_from_enough_speech_and_only_once():
    wrong = set(range(0, 200, 10))
    long_corpus(200, 20, wrong.__contains__)
    arguments = "check", "m.csv", "--depth", "listen", "--select", "listening", "--workers", "2", "-o", "out"
    assert "learning words: 100%" in cli(*arguments).stderr
    first = corpuslint.load_report("out")
    assert first.summary["by_input"]["m.csv"]["listening"][0]["kind"] == "network"
    caught = flagged_rows(first)
    assert 0 in caught <= wrong and len(caught) >= 0.9 * len(wrong)
    scores = first.utterances.word_mismatch

    rows = [(row["wav_filename"], row["transcript"]) for row in read_csv("m.csv")]
    manifest("m.csv", [(rows[0][0], sentence(0, 20)), *rows[1:]])
    assert "learning" not in cli(*arguments).stderr
    again = corpuslint.load_report("out")
    assert (flagged_rows(again), again.summary["decoded"]) == (caught - {0}, 1)
    assert again.utterances.word_mismatch[1:].equals(scores[1:])
