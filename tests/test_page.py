"""report.html, in a real browser."""

import shutil
from pathlib import Path

import pytest
from builders import SAMPLES, check, check_texts, clip, manifest, tool
from playwright.sync_api import sync_playwright

HOSTILE = '<script>window.pwned=1</script><img src=x onerror="window.pwned=1">\u202egnp'


@pytest.fixture
def page():
    tool("chromium", "--version")
    check(
        [SAMPLES / "en/train.csv", manifest("<b>.csv", [(clip("<i>.wav", 64000), HOSTILE)])],
        alphabet="en",
        no_html=False,
    )
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-quic"]
        )
        page = browser.new_page()
        problems = []
        page.on(
            "request",
            lambda request: request.url.startswith(("file:", "data:")) or problems.append(request.url),
        )
        page.on("pageerror", problems.append)
        page.on("console", lambda message: message.type == "error" and problems.append(message.text))
        page.goto(Path("out/report.html").resolve().as_uri())
        yield page
        browser.close()
    assert problems == []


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
    def shown():
        return page.locator(".rule:visible").evaluate_all("rules => rules.map(each => each.id)")

    page.select_option("#grade", "warning")
    assert "clipped-audio" in shown()
    assert "missing-audio" not in shown()
    page.select_option("#grade", "")
    page.fill("#search", "html PAGE")
    assert shown() == ["unreadable-audio"]
    page.fill("#search", "no such words")
    assert page.is_visible("#nothing")


def test_nothing_overflows_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 740})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_the_size_does_not_grow_with_the_corpus():
    check_texts(["Ω" * 3000] * 2000, alphabet="en", no_html=False)
    assert Path("out/report.html").stat().st_size < 100_000
