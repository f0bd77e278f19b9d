"""Reviewing in a real browser, in haste and beside other programs: nothing is lost, and nothing unmeant."""

from pathlib import Path

import pytest
from browsing import FILE, chosen, click, listed, press, recorded, said, settled, with_warnings, write
from builders import check, check_texts, clip, manifest, put, read_csv, spoken
from explorers import exploring
from playwright.sync_api import expect

pytestmark = pytest.mark.slow

QUEUE = "&decision=unsettled"
DROPPED, KEPT = ("drop", ""), ("keep", "")
BROKEN = "id,action\n<<<<<<< HEAD\n"
at_any_speed = pytest.mark.parametrize("latency", [0, 100])


def double_click(page, selector, pause):
    box = page.locator(selector).bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    for count in (1, 2):
        page.mouse.down(click_count=count)
        page.mouse.up(click_count=count)
        page.wait_for_timeout(pause)
    settled(page)


def come_back(page):
    page.evaluate("dispatchEvent(new Event('focus'))")
    return settled(page)


def decide_all(page, button, replace=False):
    click(page, "#open-all")
    if replace:
        page.check("[name=replace]")
    return click(page, f"text={button}")


@at_any_speed
@pytest.mark.parametrize("pause", [0, 480])
def test_a_double_click_decides_once(visit, latency, pause):
    page = visit(with_warnings(4), QUEUE, latency)
    write(page, "mended")
    double_click(page, "#editor .primary", pause)
    double_click(page, "#drop", pause)
    assert (recorded(), chosen(page)) == ({"0.wav": ("edit", "mended"), "1.wav": DROPPED}, 2)
    double_click(page, "#undo", pause)
    click(page, "#apply")
    assert [row["transcript"] for row in read_csv("out/clean/m.csv")][:2] == ["mended", "word aa [noise]"]


@at_any_speed
def test_a_second_tap_or_key_decides_nothing_about_the_next_row(visit, latency):
    page = visit(with_warnings(5), QUEUE, latency)
    # Once while the request is under way, and once in the moment that the next row appears.
    page.evaluate("""() => {
      const tap = () => drop.click();
      new MutationObserver(tap).observe(row, { attributeFilter: ["data-row"] });
      tap();
      document.body.dispatchEvent(new KeyboardEvent("keydown", { key: "k", bubbles: true }));
    }""")
    assert said(settled(page)) == "Dropped 0.wav. A press came before the row could be seen, and did nothing."
    assert (recorded(), chosen(page)) == ({"0.wav": DROPPED}, 1)


def test_a_key_that_comes_while_the_next_row_loads_decides_on_neither(visit):
    page = visit(with_warnings(3), latency=100)
    page.keyboard.type("nd")
    assert (chosen(settled(page)), Path(FILE).exists()) == (1, False)


@at_any_speed
@pytest.mark.parametrize("elsewhere", [".wave", ".spectrogram img", "audio", "#facts", "#autoplay"])
def test_typing_goes_on_in_the_editor_after_a_click_elsewhere(visit, latency, elsewhere):
    page = visit(check(spoken("m.csv", ["first", "one", "third", "fourth"])), latency=latency)
    press(page, "k", "e")
    page.locator(elsewhere).click(position={"x": 12 if elsewhere == "#autoplay" else 22, "y": 10})
    page.wait_for_timeout(50)
    page.keyboard.type(" hundred ducks")
    assert (page.input_value("#new-text"), recorded()) == ("one hundred ducks", {"m0.wav": KEPT})
    press(page, "Enter")
    assert recorded() == {"m0.wav": KEPT, "m1.wav": ("edit", "one hundred ducks")}


@at_any_speed
@pytest.mark.parametrize("slip", ["tr[data-row='2']", "#next", "#reverse"])
def test_unsaved_text_holds_its_row_on_the_screen(visit, latency, slip):
    page = visit(with_warnings(4), latency=latency)
    press(page, "k")
    write(page, "one")
    page.click(slip)
    page.keyboard.type(" hundred")
    press(settled(page), "Enter")
    assert recorded() == {"0.wav": KEPT, "1.wav": ("edit", "one hundred")}


def test_an_open_edit_follows_its_row_into_the_report_of_a_later_check(visit):
    rows = [(f"{name}.wav", name) for name in "abc"]
    page = visit(check(manifest("m.csv", rows[1:]), depth="manifest"))
    write(page, "one")
    check(manifest("m.csv", rows), depth="manifest")
    come_back(page).keyboard.type(" hundred")
    press(page, "Enter")
    assert recorded() == {"b.wav": ("edit", "one hundred")}


@at_any_speed
def test_words_that_no_field_takes_are_not_carried_out(visit, latency):
    page = visit(with_warnings(4), latency=latency)
    write(page, "mended")
    press(page, "Enter")
    page.keyboard.type("hundred ducks")
    assert (recorded(), chosen(settled(page))) == ({"0.wav": ("edit", "mended")}, 1)
    assert page.is_hidden("#editor")


def test_what_is_typed_for_a_row_stays_with_that_row(visit):
    page = visit(
        check(manifest("m.csv", [("a.wav", "one"), ("a.wav", "two")]), depth="manifest"), "&sort=row"
    )
    page.fill("#note", "a cough")
    press(page, "Enter")
    write(page, "won")
    page.reload()
    press(settled(page), "n", "e")
    assert (page.input_value("#new-text"), page.input_value("#note")) == ("two", "")
    press(page, "Escape", "p", "e", "Enter")
    assert [(row["transcript"], row["note"]) for row in read_csv(FILE)] == [("won", "a cough")]


def test_on_a_phone_the_buttons_stay_in_place_from_row_to_row(visit):
    page = visit(check_texts(["short", "long " * 40]), "&sort=row", viewport={"width": 360, "height": 640})
    before = page.locator("#next").bounding_box()
    assert before["y"] == page.locator("#keep").bounding_box()["y"]
    assert click(page, "#next").locator("#next").bounding_box() == before


def test_letters_decide_nothing_while_the_editor_is_opening(visit):
    page = visit(with_warnings(4), latency=100)
    press(page, "k")
    page.keyboard.type("nedudck")
    expect(settled(page).locator("#new-text")).to_be_focused()
    assert (recorded(), chosen(page)) == ({"0.wav": KEPT}, 2)
    assert page.input_value("#new-text") == "word aaa [noise]dudck"
    assert all(page.is_disabled(each) for each in ("#keep", "#drop", "#undo", "#findings button"))


def test_typed_text_outlasts_a_failed_save_and_a_reload(visit):
    page = visit(with_warnings(2))
    write(page, "dear")
    put(FILE, BROKEN)
    press(page, "Enter")
    assert "merge conflict" in said(page)
    click(page, "#edit")
    press(page, "e")
    assert page.input_value("#new-text") == "deare"
    Path(FILE).unlink()
    page.reload()
    assert "deare" in settled(page).inner_text("#texts")
    press(page, "e", "Enter")
    assert recorded() == {"0.wav": ("edit", "deare")}


def test_typed_text_stays_when_the_server_is_out_of_reach(visit):
    page = visit(with_warnings(2))
    write(page, "dear")
    page.evaluate("() => { window.working = fetch; fetch = () => Promise.reject(new TypeError()) }")
    press(page, "Enter")
    assert (page.input_value("#new-text:visible"), "does not answer" in said(page)) == ("dear", True)
    page.evaluate("() => { fetch = working }")
    press(page, "Enter")
    assert recorded() == {"0.wav": ("edit", "dear")}


def test_a_failed_undo_can_be_tried_again(visit):
    page = visit(with_warnings(3))
    press(page, "k", "d")
    whole = Path(FILE).read_bytes()
    put(FILE, BROKEN)
    press(page, "u")
    put(FILE, whole)
    press(page, "u")
    assert (recorded(), said(page)) == ({"0.wav": KEPT}, "Undid the drop of 1.wav.")


def test_an_undo_that_is_refused_says_so_before_the_one_before_it_is_tried(visit):
    report = with_warnings(3)
    page = visit(report)
    press(page, "k", "d")
    report.decide(1, "edit", transcript="theirs")
    press(come_back(page), "u")
    assert said(page) == "Could not undo the drop of 1.wav. The row has been decided anew since."
    press(page, "u")
    assert recorded() == {"1.wav": ("edit", "theirs")}


def test_a_bulk_action_touches_only_undecided_rows(visit):
    page = visit(with_warnings(5))
    write(page, "mended")
    page.fill("#note", "heard twice")
    press(page, "Enter", "Enter", "d", "k")
    mine = recorded()
    assert (
        said(decide_all(page, "Keep all")) == "Kept 2 rows. Left alone, for having another decision: 2 rows."
    )
    assert recorded() == mine | {"3.wav": KEPT, "4.wav": KEPT}
    press(page, "u")
    decide_all(page, "Drop all")
    assert recorded() == mine | {"3.wav": DROPPED, "4.wav": DROPPED}
    assert read_csv(FILE)[0]["note"] == "heard twice"
    assert click(page, "#open-all").is_disabled("text=Clear all")


def test_a_bulk_action_is_undone_after_a_check_and_a_restart(visit):
    with exploring(with_warnings(3)) as client:
        page = visit(client.url)
        write(page, "mended")
        press(page, "Enter")
        decide_all(page, "Drop all", replace=True)
        assert set(recorded().values()) == {DROPPED}
        page.close()
    page = visit(
        check(
            manifest("m.csv", [(f"{at}.wav", f"word {'a' * (at + 1)} [noise]") for at in (2, 1, 0)]),
            depth="manifest",
        )
    )
    press(page, "u")
    assert (said(page), recorded()) == ("Undid the drop of 3 rows.", {"0.wav": ("edit", "mended")})
    click(click(page, "#open-history"), "#history article:has-text('an undo') button")
    assert set(recorded().values()) == {DROPPED}


def test_a_row_shows_the_decisions_that_it_has_lost_and_gets_one_back(visit):
    page = visit(with_warnings(2))
    write(page, "mended")
    press(page, "Enter", "p", "d", "p")
    assert "mended" in page.inner_text("#earlier-decisions")
    click(page, "#earlier-decisions button")
    assert recorded() == {"0.wav": ("edit", "mended")}


@at_any_speed
def test_of_two_windows_on_one_row_the_later_is_refused_and_shown_why(visit, latency):
    one = visit(with_warnings(3), QUEUE, latency)
    other = visit(one.url, latency=latency)
    write(one, "mended")
    press(one, "Enter")
    press(other, "d")
    assert (recorded(), chosen(other)) == ({"0.wav": ("edit", "mended")}, 0)
    assert "has changed since it was shown" in said(other)
    assert "mended" in other.inner_text("#texts")
    press(other, "n")
    assert chosen(other) == 1


@pytest.mark.parametrize("wait", [0, 1200])
def test_a_change_that_is_shown_unasked_is_not_replaced_by_the_first_click(visit, wait):
    report = with_warnings(2)
    page = visit(report, latency=100)
    report.decide(0, "edit", transcript="mended")
    page.evaluate("dispatchEvent(new Event('focus'))")
    page.wait_for_timeout(wait)
    assert "changed" in said(click(page, "#drop"))
    assert recorded() == {"0.wav": ("edit", "mended")}
    click(page, "#drop")
    assert recorded() == {"0.wav": DROPPED}


def test_an_edit_over_somebody_elses_is_refused_once_and_keeps_its_text(visit):
    report = with_warnings(2)
    page = visit(report)
    write(page, "mine")
    report.decide(0, "edit", transcript="theirs")
    come_back(page).keyboard.press("Enter")
    expect(page.locator("#said")).to_contain_text("has changed since it was shown")
    press(page, "Enter")  # too soon to have read that
    assert (recorded(), page.input_value("#new-text")) == ({"0.wav": ("edit", "theirs")}, "mine")
    press(page, "Enter")
    assert recorded() == {"0.wav": ("edit", "mine")}


@pytest.mark.parametrize("answer", ["#restore-erased", "#decline-erased"])
def test_what_a_spreadsheet_has_erased_is_offered_back(visit, answer):
    page = visit(with_warnings(5), QUEUE)
    press(page, "k")
    opened = Path(FILE).read_text("utf-8-sig")
    write(page, "mended")
    press(page, "Enter", "d")
    put(FILE, (opened + "4.wav,drop\n").replace(",", ";"))
    expect(page.locator("#offer")).to_contain_text("about 2 rows")
    press(settled(page), "k")  # going on does not lose the offer
    click(page, answer)
    back = {"1.wav": ("edit", "mended"), "2.wav": DROPPED} if answer == "#restore-erased" else {}
    assert recorded() == {"0.wav": KEPT, "3.wav": KEPT, "4.wav": DROPPED} | back
    page.reload()
    assert settled(page).is_hidden("#offer")


def test_a_row_stays_in_the_queue_until_each_finding_is_settled(visit):
    page = visit(check_texts(["a  <i>b</i>", "c <i>d</i>"]))
    click(click(page, "#queue"), "article:has-text('stray-whitespace') button")
    assert (listed(page), said(page)) == (
        [0, 1],
        "Accepted stray-whitespace on 0.wav. It still has leftover-markup.",
    )
    click(page, "article:has-text('leftover-markup') button")
    assert listed(page) == [1]


def test_an_edit_that_does_not_mend_its_row_says_so_at_once(visit):
    page = visit(check_texts(["route 66", "déjà", "fine"], alphabet="en", select="out-of-alphabet"), QUEUE)
    first = chosen(page)
    write(page, "röute")
    press(page, "Enter")
    assert "does not mend it: it has out-of-alphabet" in said(page)
    assert (sorted(listed(page)), chosen(page)) == ([0, 1], first)
    assert "U+00F6" in page.inner_text("#findings")
    press(page, "k")
    assert "cannot be kept" in said(page)
    write(page, "route")
    press(page, "Enter")
    assert listed(page) == [chosen(page)] == [1 - first]


def test_a_kept_row_is_back_in_the_queue_with_a_new_finding(visit):
    rows = [(clip(f"{name}.wav"), f"{name} [noise]") for name in "abc"]
    page = visit(check(manifest("train.csv", rows)), QUEUE)
    press(page, "k", "k", "k")
    assert listed(page) == []
    check(["train.csv", manifest("test.csv", [("a.wav", "other"), (clip("d.wav"), "b [noise]")])])
    assert listed(come_back(page)) == [0, 1, 4]
    shown = click(page, "tr[data-row='1']").locator("#findings summary").all_inner_texts()
    assert shown == ["leaked-transcript warning", "leftover-markup warning, settled"]
