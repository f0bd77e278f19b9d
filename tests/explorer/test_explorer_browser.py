"""The explorer, worked in a real browser."""

from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import pytest
from browsing import FILE, chosen, click, listed, press, recorded, settled, with_warnings
from builders import SAMPLES, check, check_texts, clip, jsonl, manifest, read_csv, read_only, spoken
from playwright.sync_api import expect

pytestmark = pytest.mark.slow

HOSTILE = '<img src=x onerror="window.pwned=1"><script>window.pwned=1</script>\u202egnp'


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    return check(
        [SAMPLES / "en/train.csv", SAMPLES / "en/dev.csv"], tmp_path_factory.mktemp("en"), alphabet="en"
    )


def test_the_queue_is_worked_by_keyboard(visit):
    page = visit(with_warnings(6))
    page.click("#queue")
    assert listed(settled(page)) == [0, 1, 2, 3, 4, 5]
    press(page, "k", "d", "n", "e")
    page.keyboard.press("Control+a")
    page.keyboard.type("kind deed")
    press(page, "Enter")
    assert recorded() == {"0.wav": ("keep", ""), "1.wav": ("drop", ""), "3.wav": ("edit", "kind deed")}
    assert (listed(page), chosen(page)) == ([2, 4, 5], 4)
    press(page, "d")
    page.reload()
    press(settled(page), "u")
    assert (listed(page), chosen(page), len(recorded())) == ([2, 4, 5], 4, 3)
    page.click("#apply")
    expect(page.locator("#said")).to_contain_text("Kept 5 of 6 rows")
    assert [row["transcript"] for row in read_csv("out/clean/m.csv")][1:3] == [
        "word aaa [noise]",
        "kind deed",
    ]


@pytest.mark.parametrize("query", ["&row=48", "&row=48&decision=undecided"])
def test_deciding_misses_no_row_at_the_end_of_a_page(visit, query):
    page = visit(with_warnings(53), query)
    press(page, "d", "d", "d", "d")
    assert (sorted(recorded()), chosen(page)) == ([f"{row}.wav" for row in range(48, 52)], 52)


def test_a_held_key_decides_once_and_a_key_of_another_script_counts_by_its_place(visit):
    page = visit(with_warnings(4))
    for _ in range(3):
        page.keyboard.down("d")
    settled(page).dispatch_event("body", "keydown", {"key": "л", "code": "KeyK"})
    settled(page)
    assert recorded() == {"0.wav": ("drop", ""), "1.wav": ("keep", "")}


def test_a_row_with_an_error_cannot_be_kept_and_says_so(visit):
    page = visit(check_texts(["fine", "cät"], alphabet="en"))
    press(page, "k")
    assert "cannot be kept: out-of-alphabet" in page.inner_text("#said")
    assert (chosen(page), page.inner_text("#texts mark"), Path(FILE).exists()) == (1, "ä", False)


def test_one_rule_or_a_whole_filter_is_decided_by_mouse(visit):
    page = visit(with_warnings(3), "&rule=leftover-markup")
    page.click("#findings button")
    press(settled(page), "Space")  # it plays, and does not press that button again
    assert recorded() == {"0.wav": ("keep", "leftover-markup")}
    page.click("#open-all")
    expect(page.locator("#all-title")).to_contain_text("the 3 rows")
    page.check("[name=replace]")
    page.click("text=Drop all")
    expect(page.locator("#said")).to_have_text("Dropped 3 rows.")
    assert set(recorded().values()) == {("drop", "")}
    click(settled(page), "#undo")
    assert recorded() == {"0.wav": ("keep", "leftover-markup")}


def test_two_tabs_see_each_other_and_undo_their_own(visit):
    one = visit(with_warnings(3))
    other = visit(one.url.partition("&")[0], "&row=2")
    press(one, "k")
    press(other, "d")
    one.evaluate("dispatchEvent(new Event('focus'))")
    expect(one.locator("tbody .decision")).to_have_text(["keep", "drop"])
    press(one, "u")
    assert recorded() == {"2.wav": ("drop", "")}


def test_a_later_run_stops_the_key_and_shows_itself(visit):
    page = visit(check_texts(["one", "two"]))
    check_texts(["new", "one", "two"])
    typed = "document.body.dispatchEvent(new KeyboardEvent('keydown', {key: 'd', bubbles: true}))"
    page.evaluate(f"{typed}; {typed}")
    assert "replaced the report" in settled(page).inner_text("#said")
    assert listed(page) == [0, 1, 2]
    assert not Path(FILE).exists()


def test_the_view_is_in_the_url(visit, sample):
    page, frame = visit(sample), sample.utterances
    page.click("button.choice[name=kept]")
    page.click("th button[name=duration]")
    page.click("th[aria-sort] button[name=duration]")
    page.fill("#search", "THE")
    press(page, "Enter", "n")
    expected = frame[frame.kept & frame.transcript.str.contains("the")]
    expected = list(expected.sort_values("duration", ascending=False, kind="stable").row)
    again = visit(page.url)
    assert (listed(again), chosen(again), again.input_value("#search")) == (expected, expected[1], "THE")
    page.go_back()
    expect(page.locator("#total")).to_have_text(f"{frame.kept.sum()} rows")
    assert page.input_value("#search") == ""


def test_a_slow_server_is_asked_for_a_search_once(visit):
    page = visit(check_texts(["one", "two", "two more"]))
    page.evaluate("""() => {
      const quick = fetch;
      fetch = (...parts) => new Promise((go) => setTimeout(go, 300)).then(() => quick(...parts));
    }""")
    page.keyboard.press("n")
    page.fill("#search", "two")
    page.keyboard.press("Enter")
    press(page, "n")
    assert (listed(page), chosen(page)) == ([1, 2], 2)


def test_a_drag_across_a_histogram_filters(visit):
    seconds = [1, 2, 4.5, 5, 9]
    page = visit(
        check(manifest("m.csv", [(clip(f"{each}.wav", int(16000 * each)), "yes") for each in seconds]))
    )
    box = page.locator("[aria-label=duration] .chart").bounding_box()
    page.mouse.move(box["x"] + 0.3 * box["width"], box["y"] + 9)
    page.mouse.down()
    page.mouse.move(box["x"] + 0.7 * box["width"], box["y"] + 9)
    page.mouse.up()
    assert sorted(listed(settled(page))) == [2, 3]
    assert "duration" in parse_qs(urlsplit(page.url).query)
    page.select_option("#add-measure", "samples")
    page.fill("[name='samples low']", "80000")
    press(page, "Enter")
    assert listed(page) == [3]


def test_a_clip_plays_and_seeks_under_its_axes(visit):
    page = visit(check(spoken("m.csv", ["a long one"], 100 * 16000)))
    audio = page.locator("audio")
    press(page, "Space")
    expect(audio).to_have_js_property("duration", 100)
    expect(audio).to_have_js_property("paused", False)
    press(page, "Space")
    for picture, share in ((".spectrogram img", 0.8), (".wave", 0.3)):
        box = page.locator(picture).bounding_box()
        page.mouse.click(box["x"] + share * box["width"], box["y"] + 20)
        assert audio.evaluate("audio => audio.currentTime") == pytest.approx(100 * share, abs=1)
    press(page, "ArrowRight")
    assert audio.evaluate("audio => audio.currentTime") == pytest.approx(32, abs=1)
    assert page.locator(".times span").all_inner_texts() == [f"{each} s" for each in range(0, 101, 20)]
    assert page.locator(".pitches span").last.inner_text() == "8 kHz"
    assert page.locator(".wave canvas").count()


@pytest.fixture
def copies(visit):
    """A row beside its copy. Their players loop, so that no clip ends under a slow test."""
    rows = [(clip(name, 60 * 16000, seed=1), "yes") for name in ("a.wav", "b.wav")]
    page = visit(check(manifest("m.csv", rows)), "&rule=duplicate-audio&row=1")
    expect(page.locator("audio")).to_have_count(2)
    page.evaluate("addEventListener('play', ({target}) => (target.loop = true), true)")
    return page


def sounding(page):
    """Whether each player plays, once one of them has got under way."""
    page.wait_for_function(
        "() => [...document.querySelectorAll('audio')].some((each) => !each.paused && each.currentTime > 0)"
    )
    return page.locator("audio").evaluate_all("all => all.map((each) => !each.paused)")


def test_copies_play_side_by_side_and_one_at_a_time(copies):
    players = copies.locator("audio")
    assert players.first.bounding_box()["y"] == players.last.bounding_box()["y"]
    press(copies, "Space")
    assert sounding(copies) == [True, False]
    press(copies, "o")
    assert sounding(copies) == [False, True]
    players.first.evaluate("audio => audio.play()")  # as its own button does
    assert sounding(copies) == [True, False]


def test_of_two_copies_started_in_one_moment_the_later_plays(copies):
    typed = "key => document.body.dispatchEvent(new KeyboardEvent('keydown', {key, bubbles: true}))"
    copies.evaluate(f"[' ', 'o'].forEach({typed})")
    assert sounding(settled(copies)) == [False, True]


@pytest.mark.parametrize("arrivals", [(0, 1), (1, 0)])
def test_the_copy_asked_for_last_plays_whichever_is_decoded_first(copies, arrivals):
    copies.evaluate("""() => {
      const quick = fetch;
      window.held = [];
      fetch = async (...parts) => {
        if (`${parts[0]}`.includes("/waveform")) await new Promise((go) => held.push(go));
        return quick(...parts);
      };
    }""")
    copies.click("text=Go to this row")
    press(copies, "Space", "o")
    for drawn, player in enumerate(arrivals, 1):
        copies.evaluate(f"held[{player}]()")
        expect(copies.locator("audio")).to_have_count(drawn)
    assert sounding(copies) == [False, True]


def test_corpus_text_stays_text(visit):
    record = {
        "audio_filepath": HOSTILE,
        "duration": 1,
        "text": HOSTILE,
        "pred_text": HOSTILE + " x",
        "speaker": HOSTILE,
    }
    other = record | {"audio_filepath": "b.wav", "text": "ok مرحبا بالعالم", "speaker": "b"}
    page = visit(read_only(jsonl("<i>.json", [record, other]), alphabet="en"), "&row=0&sort=speaker")
    page.click("[aria-label=Speaker] .choice >> text=<img")
    page.fill("#search", "<script>")
    press(page, "Enter", "d")
    assert listed(page) == [0]
    assert page.evaluate("window.pwned") is None
    assert "<script>window.pwned=1</script>" in page.inner_text("#texts")
    assert "\u202e" not in page.inner_text("body")
    page.click("#reset")
    settled(page).click("tr[data-row='1']")
    expect(page.locator("#texts .transcript").first).to_have_css("direction", "rtl")


@pytest.mark.parametrize("scheme", ["light", "dark"])
@pytest.mark.parametrize("width", [360, 800, 1400])
def test_it_fits_the_screen_in_either_scheme(visit, sample, scheme, width):
    page = visit(sample, "&rule=leaked-audio", viewport={"width": width, "height": 800}, color_scheme=scheme)
    expect(page.locator("audio")).to_have_count(2)
    for selector in ("html", "#pane", "#scroller"):
        assert page.locator(selector).evaluate("each => each.scrollWidth <= each.clientWidth")
    red = page.evaluate("Number(getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0])")
    assert (red > 128) == (scheme == "light")


def test_the_keys_work_after_a_click_on_play_and_after_a_choice_in_a_menu(visit):
    page = visit(check(spoken("m.csv", ["a", "b", "c"], 60 * 16000)))
    audio = page.locator("audio")
    expect(audio).to_have_js_property("duration", 60)
    audio.click(position={"x": 22, "y": 17})
    expect(audio).to_have_js_property("paused", False)
    expect(audio).not_to_be_focused()
    press(page, "Space")
    expect(audio).to_have_js_property("paused", True)
    audio.click(position={"x": 300, "y": 17})  # on its time line
    expect(audio).not_to_be_focused()
    page.focus("[aria-label=Speed]")
    page.select_option("[aria-label=Speed]", "0.5")
    expect(page.locator("#scroller")).to_be_focused()
    press(page, "d")
    expect(audio).to_have_js_property("playbackRate", 0.5)
    for menu, choice in (("#sort", "id"), ("#add-measure", "samples")):
        page.focus(menu)
        page.select_option(menu, choice)
        expect(page.locator(menu)).not_to_be_focused()
        press(settled(page), "n")
        assert chosen(page) == 1
    assert list(recorded()) == ["m0.wav"]


@pytest.mark.parametrize(("latency", "pause"), [(0, 0), (0, 150), (100, 0), (100, 150)])
def test_both_limits_of_a_range_can_be_typed(visit, latency, pause):
    rows = [(clip(f"{each}.wav", 16000 * each), "yes") for each in (2, 4, 5)]
    page = visit(check(manifest("m.csv", rows)), latency=latency)
    page.click("[name='duration low']")
    for key in ("3", "Tab", "4", ".", "5", "Enter"):
        page.keyboard.press(key, delay=pause)
    assert (listed(settled(page)), parse_qs(urlsplit(page.url).query)["duration"]) == ([1], ["3..4.5"])
    page.go_back()
    expect(page.locator("[name='duration high']")).to_have_value("")
    assert page.input_value("[name='duration low']") == "3"


def test_back_clears_a_search_that_still_has_the_cursor(visit):
    page = visit(check_texts(["one", "two"]))
    page.click("#search")
    page.keyboard.type("two")
    expect(page.locator("#total")).to_have_text("1 row")
    settled(page).go_back()
    expect(page.locator("#total")).to_have_text("2 rows")
    assert page.input_value("#search") == ""


def test_a_measure_of_badness_sorts_the_worst_first(visit):
    heard = ["one two three", "ten ten ten", "one two ten"]
    records = [
        {"audio_filepath": f"{at}.wav", "duration": 1, "text": heard[0], "pred_text": text}
        for at, text in enumerate(heard)
    ]
    page = visit(read_only(jsonl("m.json", records)))
    page.select_option("#sort", "cer")
    assert listed(settled(page)) == [1, 2, 0]
    page.select_option("#sort", "mismatch")
    assert parse_qs(urlsplit(settled(page).url).query)["sort"] == ["-mismatch"]


def test_audio_that_has_changed_since_the_check_plays_as_it_is_with_a_warning(visit):
    page = visit(check(spoken("m.csv", ["a", "b"], 16000)))
    expect(page.locator("audio")).to_have_js_property("duration", 1)
    clip("m0.wav", 48000)
    press(page, "n")
    expect(page.locator("audio")).to_have_js_property("duration", 1)
    assert not page.locator(".caution").count()
    press(page, "p")
    expect(page.locator("audio")).to_have_js_property("duration", 3)
    assert "m0.wav has changed since the check" in page.inner_text(".caution")


@pytest.mark.parametrize("size", [(360, 640), (390, 844), (800, 600)])
def test_a_small_screen_shows_the_words_of_the_list_and_those_to_decide_on(visit, sample, size):
    page = visit(sample, "&sort=rms_db", viewport=dict(zip(("width", "height"), size, strict=True)))
    assert page.locator("tbody td").first.bounding_box()["width"] > 0.85 * min(size[0], 400)
    page.click("tbody tr >> nth=2")
    expect(settled(page).locator("audio").first).to_be_attached()
    in_sight = """(selector) => {
      const element = document.querySelector(selector);
      const box = element.getBoundingClientRect();
      return element.contains(document.elementFromPoint(box.left + 4, box.top + 4));
    }"""
    sights = set()
    for top in range(0, 1500, 20):
        page.evaluate("(top) => [window, pane].forEach((each) => each.scrollTo(0, top))", top)
        sights.add(tuple(page.evaluate(in_sight, each) for each in ("#drop", "#texts .transcript")))
    assert (True, True) in sights
    assert (True, False) not in sights
