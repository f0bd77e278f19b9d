"""Each word's times and score: as a frame, and in the explorer, the page and a notebook."""

import contextlib
import itertools
import shutil
from pathlib import Path

import numpy as np
import pytest
from browsing import press, settled
from builders import check, check_texts
from playwright.sync_api import expect
from toy_speech import corpus, seconds_until_end_of, sentence, speech

from corpuslint import UsageError, load_report
from corpuslint.outputs.evidence import Evidence

pytestmark = pytest.mark.slow

LONG = " ".join(map(sentence, range(100, 125)))
# Each row's text, and its words as start, end and score. The first has the speech of `LONG`.
PLANTED = {
    0: (LONG, [(0.4 * at, 0.4 * at + 0.3, 9 * (at == 120)) for at in range(150)]),
    1: (
        "<b>ka</b> «lo» mi-nu",
        [(0.1, 0.2, np.nan), (0.2, 0.5, 0), (0.5, 0.5, np.nan), (0.6, 1, 5), (1, 1.2, 3), (1.2, 1.4, 0)],
    ),
    2: ("ka lo mi nu", [(0.2, 0.5, 0), *[(0.5, 0.5, 6)] * 3]),
    3: ("سلام بر دنیا", [(0.2, 0.5, 0), (0.6, 1, 4), (1, 1.4, 0)]),
    4: ("你好，世界", [(0.1, 0.3, 0), (0.3, 0.5, 0), (1, 1.2, 0), (1.2, 1.4, 0)]),
}
UNWRITTEN = {"stretch_start": 0.56, "stretch_end": 0.96, "stretch_text": "", "word_mismatch": 7}


def listen(*arguments, **options):
    return check(*arguments, depth="listen", **options)


@pytest.fixture(scope="module")
def listened(tmp_path_factory):
    with contextlib.chdir(tmp_path_factory.mktemp("listened")):
        texts = {row: text for row, (text, _) in PLANTED.items()}
        texts |= {7: f"[noise] {sentence(7)}", 8: "1984", 9: ""}
        audio = {0: np.concatenate([speech(sentence(row)) for row in range(100, 125)])}
        return listen(corpus("m.csv", 40, texts=texts, audio=audio))


@pytest.fixture(scope="module")
def planted(listened, tmp_path_factory):
    """It has the figures of `PLANTED`, whatever the model made of those rows, and flags no other."""
    folder = shutil.copytree(listened.directory, listened.directory.with_name("planted"))
    evidence = Evidence.load(folder / "evidence")
    rows = evidence.measured.read(0).to_pylist()
    for row in rows:
        row |= {"mismatch": row["mismatch"] and 0, "word_mismatch": row["mismatch"] and 0}
    for row, (_, words) in PLANTED.items():
        figures = np.array(words)
        rows[row] |= {
            "mismatch": 50 - row if row in (0, 1, 4) else 0,
            "misfit": "nowhere",
            "unheard": None,
            "word_mismatch": np.nanmax(figures[:, 2]),
            "word_frames": (50 * figures[:, :2]).round().astype("<u2").tobytes(),
            "word_scores": figures[:, 2].astype("<f2").tobytes(),
            "stretch_text": "some",
        } | (UNWRITTEN if row == 4 else {})
    evidence.measured.write_columns(0, len(rows), {name: [row[name] for row in rows] for name in rows[0]})
    return load_report(folder).rejudge(folder.with_name("shown"), no_html=False)


def test_words_lie_where_they_were_spoken(listened):
    words, said = listened.words(20), sentence(20).split()
    assert list(words.columns) == ["row", "word", "start", "end", "mismatch"]
    assert (list(words.word), set(words.row)) == (said, {20})
    ends = [seconds_until_end_of(" ".join(said[: at + 1])) for at in range(len(said))]
    assert list(words.end) == pytest.approx(ends, abs=0.1)
    assert list(words.start) == pytest.approx(
        [end - 0.07 * len(word) for end, word in zip(ends, said, strict=True)], abs=0.1
    )


def test_rows_are_named_as_for_a_decision(planted):
    rows = planted.utterances
    assert list(planted.words([3, rows.id[2], 3]).row) == [3] * 3 + [2] * 4
    assert planted.words(rows.row == 2).values.tolist()[:2] == [
        [2, "ka", 0.2, 0.5, 0],
        [2, "lo", 0.5, 0.5, 6],
    ]
    assert planted.words(rows).equals(planted.words())
    assert planted.words([]).dtypes.equals(planted.words().dtypes)
    for absent in (40, -1, "nobody"):
        with pytest.raises(UsageError, match="No row has"):
            planted.words(absent)


def test_what_listening_does_not_know_is_nan(listened):
    for words in (listened.words([8, 9]), check_texts(["1984"]).words()):
        assert list(words.word) == ["1984"] and words[["start", "end", "mismatch"]].isna().all(axis=None)
    listened.decide(20, "edit", transcript=sentence(21), decisions="d.csv")
    edited = listened.rejudge(decisions="d.csv").words(20)
    assert list(edited.word) == sentence(21).split() and edited.start.isna().all()


def test_words_keep_their_times_through_a_later_fix(listened):
    first, *rest = sentence(7).split()
    before = listened.words(7)
    after = listened.rejudge(fix=True, replacements={f"[noise] {first}": first, rest[-1]: "x y z"}).words(7)
    assert list(after.word) == [first, *rest[:-1], "x", "y", "z"]
    assert list(after.start[:5]) == list(before.start[1:6]) and after.start[5:].isna().all()


def test_a_released_report_has_times_and_no_scores():
    words = load_report(Path(__file__).parents[1] / "released/v2/reports/listening").words(0)
    assert list(words.word) == sentence(0).split()
    assert (words.end > words.start).all() and words.mismatch.isna().all()


def test_the_threshold_says_which_words_are_doubtful(planted, explore):
    def doubtful(report):
        return [each["text"] for each in explore(report).get("rows/1")["words"] if each["doubtful"]]

    assert doubtful(planted) == ["</b>", "lo"]
    assert planted.plot("word_mismatch")._repr_png_().startswith(b"\x89PNG")


def played(audio, act):
    """Returns from where to where an action plays."""
    audio.evaluate(
        """audio => { window.played = new Promise((done) => {
            let from;
            audio.addEventListener("seeking", () => (from = audio.currentTime), { once: true });
            audio.addEventListener("pause", () => done([from, audio.currentTime]), { once: true });
        }) }"""
    )
    act()
    return audio.evaluate("() => window.played")


def assert_plays(audio, act, start, end):
    first, last = played(audio, act)
    assert first == pytest.approx(start, abs=0.1) and end <= last < end + 0.6


def shown_labels(holder):
    """Returns their texts, once it is sure that none covers another."""
    labels = holder.locator(".words bdi:visible")
    boxes = labels.evaluate_all("all => all.map((each) => each.getBoundingClientRect().toJSON())")
    boxes.sort(key=lambda box: (box["top"], box["left"]))
    assert all(a["right"] <= b["left"] or a["bottom"] <= b["top"] for a, b in itertools.pairwise(boxes))
    return labels.all_text_contents()


def test_the_explorer_marks_plays_and_zooms(planted, visit):
    page = visit(planted, "&sort=row&row=0")
    audio, wrong = page.locator("audio"), LONG.split()[120]
    page.wait_for_selector(".timeline .hint")
    assert page.locator("#texts mark").all_inner_texts() == shown_labels(page) == [wrong]
    expect(page.locator("#texts mark")).to_be_in_viewport()
    assert_plays(audio, lambda: press(page, "w"), 48, 48.3)
    press(page, "+", "+", "+", "+")
    assert shown_labels(page) == LONG.split()
    expect(page.locator(".words bdi.doubtful")).to_be_in_viewport()
    expect(page.locator(".spectrogram img")).to_have_js_property("naturalWidth", 8000)
    press(page, "n", "n")
    page.wait_for_selector(".words bdi.unspoken")
    assert shown_labels(page) == ["ka", "lo mi nu"]
    press(page, "n")
    page.wait_for_selector(".words bdi.spoken.doubtful")
    assert_plays(audio, page.locator("#texts mark").click, 0.6, 1)
    page.focus("#texts mark")
    press(page, "ArrowRight")  # which is backwards here
    assert_plays(audio, lambda: press(page, "Enter"), 0.2, 0.5)
    page.select_option("#sort", "word_mismatch")
    assert "sort=-word_mismatch" in settled(page).url


def test_the_page_and_a_notebook_mark_and_play(planted, browser):
    page, problems = browser.new_page(), []
    page.on("pageerror", problems.append)
    page.goto((planted.directory / "report.html").as_uri())
    long, tagged, chinese = page.locator("#mismatched-transcript article").all()
    assert long.locator("mark").all_inner_texts() == [LONG.split()[120]]
    assert tagged.locator(".transcript").inner_text() == PLANTED[1][0] and not tagged.locator("b").count()
    assert_plays(chinese.locator("audio"), chinese.locator("mark").click, 0.56, 0.96)
    page.set_content("".join(planted.show(row)._repr_html_() for row in (1, 4)))
    tagged, chinese = page.locator(".corpuslint").all()
    expect(chinese.locator(".timeline")).to_have_count(1)
    assert chinese.locator(".word").all_text_contents() == ["你", "好", "", "世", "界"]
    assert shown_labels(tagged) == ["<b>", "ka", "</b>", "lo", "mi", "nu"]
    assert_plays(tagged.locator("audio"), lambda: tagged.locator("mark.spoken").press("Space"), 0.6, 1)
    tagged.get_by_label("Zoom in").click()
    assert tagged.locator(".timeline").evaluate("view => view.scrollWidth > 1.5 * view.clientWidth")
    page.close()
    assert problems == []
