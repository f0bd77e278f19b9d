"""report.html, in a real browser."""

import base64
import io
import re
import shlex
from pathlib import Path

import pytest
import soundfile
from builders import SAMPLES, check, check_texts, cli, clip, encoded, manifest, noise, put
from toy_speech import corpus, seconds_until_end_of, sentence, speech

from corpuslint.report.views.markup import marked

pytestmark = pytest.mark.slow

HOSTILE = '<script>window.pwned=1</script><img src=x onerror="window.pwned=1">\u202egnp'
ARABIC = "ok السَّلَام عليكم لأن"


@pytest.fixture
def visit(browser):
    page, problems = browser.new_page(), []
    page.on(
        "request", lambda request: request.url.startswith(("file:", "data:")) or problems.append(request.url)
    )
    page.on("pageerror", problems.append)
    page.on("console", lambda message: message.type == "error" and problems.append(message.text))

    def visit(report):
        page.goto((report.directory / "report.html").as_uri())
        return page

    yield visit
    page.close()
    assert problems == []


@pytest.fixture(scope="module")
def varied(tmp_path_factory):
    """The English sample, markup, and two very quiet clips: one of 9 s, and one that the alphabet drops."""
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("varied"))
        rows = [
            (clip("<i>.wav", 64000), HOSTILE),
            (put("long.wav", encoded(noise(9 * 16000) // 200)), "a long and quiet clip"),
            (put("short.wav", encoded(noise(32000, 1) // 200)), "déjà vu"),
        ]
        return check([SAMPLES / "en/train.csv", manifest("<b>.csv", rows)], alphabet="en", no_html=False)


@pytest.fixture
def page(visit, varied):
    return visit(varied)


def rules_shown(page):
    return page.locator(".rule:visible").evaluate_all("rules => rules.map(each => each.id)")


def test_corpus_text_stays_text_and_the_players_play(page):
    assert page.evaluate("window.pwned") is None
    text = page.inner_text("main")
    assert "<script>window.pwned=1</script>" in text
    assert "\u202e" not in text
    page.wait_for_function("() => [...document.querySelectorAll('audio')].every(each => each.duration > 0.2)")
    assert (
        page.locator("audio").count()
        == page.evaluate("[...document.images].filter(each => each.naturalWidth).length")
        > 3
    )


def test_search_and_filter_narrow_the_examples(page):
    page.select_option("#grade", "warning")
    assert "clipped-audio" in rules_shown(page)
    assert "missing-audio" not in rules_shown(page)
    page.select_option("#grade", "")
    page.fill("#search", "html PAGE")
    assert rules_shown(page) == ["unreadable-audio"]
    page.fill("#search", "quiet DEJA")
    assert rules_shown(page) == ["quiet-audio"]
    page.fill("#search", "no such words")
    assert "only a sample" in page.locator("#nothing:visible").inner_text()


def test_links_work_under_a_filter_and_back_restores_it(page):
    page.fill("#search", "html page")
    page.select_option("#grade", "error")
    page.click("a[href='#unreadable-audio']")
    assert rules_shown(page) == ["unreadable-audio"]
    page.click("a[href='#clipped-audio']")
    assert 0 < page.locator("#clipped-audio").bounding_box()["y"] < page.viewport_size["height"]
    for move in (page.go_back, page.reload, lambda: page.goto("about:blank") or page.go_back()):
        move()
        page.wait_for_function("() => document.getElementById('search')?.value === 'html page'")
        assert (rules_shown(page), page.input_value("#grade")) == (["unreadable-audio"], "error")


def test_each_example_says_what_became_of_its_row(page):
    def verdict(rule, id):
        return page.locator(f"#{rule} article", has_text=id).locator(".verdict").text_content()

    assert verdict("quiet-audio", "long.wav") == "kept"
    assert verdict("quiet-audio", "short.wav") == "dropped by another rule"
    assert verdict("out-of-alphabet", "short.wav") == "dropped"


def test_a_player_says_when_it_is_cut_short_and_stops_the_others(page):
    long, short = (page.locator("#quiet-audio article", has_text=id) for id in ("long.wav", "short.wav"))
    assert "the first 8 s of 9.00 s" in long.inner_text()
    assert "Cut short" not in short.inner_text()
    page.click("h1")  # a browser plays nothing before a gesture
    for example in (long, short):
        example.locator("audio").evaluate("audio => { audio.loop = true; return audio.play() }")
    assert [each.locator("audio").evaluate("audio => audio.paused") for each in (long, short)] == [
        True,
        False,
    ]


def test_two_players_started_in_one_moment_do_not_stop_each_other(page):
    page.click("h1")
    playing = page.locator("#quiet-audio audio").evaluate_all("""async (all) => {
      await Promise.allSettled(all.map((each) => Object.assign(each, { loop: true }).play()));
      return all.map((each) => !each.paused);
    }""")
    assert len(playing) > 1
    assert sum(playing) == 1


def test_nothing_overflows_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 740})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_the_page_calls_itself_a_sample_and_its_command_gives_the_rest(visit):
    page = visit(
        check_texts(["Ω"] * 30, alphabet="en", select="out-of-alphabet", output="Bo's $x", no_html=False)
    )
    assert "the worst 25 of 30 findings" in page.inner_text("#sample")
    assert shlex.split(page.inner_text("#sample code")) == [
        "corpuslint",
        "explore",
        str(Path("Bo's $x").resolve()),
    ]
    _, *arguments = shlex.split(page.inner_text(".rule code"))
    assert len(cli(*arguments, cwd="/").stdout.splitlines()) == 30


def test_show_more_keeps_the_focus(visit):
    page = visit(check_texts(["Ω"] * 5, alphabet="en", select="out-of-alphabet", no_html=False))
    page.focus("button")
    for label, shown in (("Show 2 more", 3), ("Show fewer", 5), ("Show 2 more", 3)):
        assert (page.inner_text(":focus"), page.locator("article:visible").count()) == (label, shown)
        page.keyboard.press("Enter")


def test_right_to_left_text_is_aligned_right_and_marks_leave_its_shape(visit):
    letters = put("letters.txt", "".join(f"{each}\n" for each in sorted(set(ARABIC) - set("أيّ"))))
    page = visit(check_texts([ARABIC], alphabet=letters, no_html=False))
    transcript = page.locator("#out-of-alphabet .transcript")
    extent = """(paragraph) => {
        const range = document.createRange();
        range.selectNodeContents(paragraph);
        const { left, right } = range.getBoundingClientRect();
        return [left, right];
    }"""
    with_marks, box = transcript.evaluate(extent), transcript.bounding_box()
    assert transcript.locator("mark").count() == 3
    assert with_marks[1] == pytest.approx(box["x"] + box["width"], abs=1)
    transcript.evaluate("paragraph => paragraph.textContent = paragraph.textContent")
    assert transcript.evaluate(extent) == pytest.approx(with_marks, abs=0.2)


@pytest.mark.parametrize(
    ("text", "faulty", "expected"),
    [
        ("kɔ\u0301n", "\u0301", "k[ɔ\u0301]n"),
        ("بلأن", "أ", "ب[لأ]ن"),
        ("بأن", "أ", "ب[أ]ن"),
        ("अक्षर", "ष", "अ[क्ष]र"),
        ("a\u200b\u0301b", "\u200b", "a[<U+200B>]\u0301b"),
    ],
)
def test_a_mark_takes_in_the_whole_of_a_ligature(text, faulty, expected):
    assert (
        "".join(f"[{run}]" if is_marked else run for run, is_marked in marked(text, (), {faulty})) == expected
    )


def test_decisions_and_the_baseline_are_on_the_page_and_in_a_notebook(visit):
    check_texts(["a", "b"], alphabet="en", output="old")
    put("corpuslint-decisions.csv", "id,action\n0.wav,drop\n")
    report = check_texts(["a", "b", "Ω"], alphabet="en", baseline="old", no_html=False)
    page = visit(report)
    for text in (page.inner_text("header"), report._repr_html_()):
        assert "1 row dropped" in text
        assert "1 new error" in text
    assert page.inner_text("h1") == "2 of 3 rows left out"
    assert "decision: drop" in page.inner_text("#dropped-by-review")


def test_the_size_does_not_grow_with_the_corpus():
    check_texts(["Ω" * 3000] * 2000, alphabet="en", no_html=False)
    assert Path("out/report.html").stat().st_size < 100_000


def test_a_row_that_is_dropped_for_its_text_can_be_heard(page):
    assert page.locator("#out-of-alphabet article").first.locator("audio").count() == 1


def test_a_player_takes_in_the_time_that_its_finding_names(visit):
    said = sentence(999, 50)
    text = " ".join(said.split()[:30])
    corpus("m.csv", 150, texts={1: text}, audio={1: speech(said)})
    page = visit(check("m.csv", depth="listen", select="mismatched-transcript", no_html=False))
    example, ends = page.locator("#mismatched-transcript article").first, seconds_until_end_of(text)
    start, stop = map(float, re.search(r"from (\S+) to (\S+) s", example.inner_text()).groups())
    assert (ends > 8, (start + stop) / 2) == (True, pytest.approx(ends, abs=0.5))
    source = example.locator("audio").get_attribute("src").partition(",")[2]
    played, _ = soundfile.read(io.BytesIO(base64.b64decode(source)), dtype="int16")
    at = speech(said).tobytes().find(played.tobytes()) / 2 / 16000
    assert at == pytest.approx(start, abs=0.06)


@pytest.mark.parametrize(("name", "start"), [("a.wav", 0), ("a.wav", 5), ("a.flac", 0), ("a.ogg", 0)])
def test_a_player_of_a_truncated_file_takes_in_the_cut(visit, name, start):
    soundfile.write(name, noise(30 * 16000), 16000)
    put(name, Path(name).read_bytes()[: Path(name).stat().st_size // 2])
    page = visit(check(put("m.csv", f"audio,text,start,end\n{name},yes,{start},29\n"), no_html=False))
    span = re.search(r"from (\S+) to (\S+) s", page.inner_text("#truncated-audio article"))
    assert float(span[2]) == pytest.approx(15 - start, abs=1)
    assert page.locator("#truncated-audio audio").count() == 1
