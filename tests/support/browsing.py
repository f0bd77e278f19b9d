"""Working the explorer in a real browser."""

import contextlib

from builders import check_texts, read_csv
from playwright.sync_api import expect

FILE = "corpuslint-decisions.csv"
expect.set_options(timeout=60_000)


def settled(page):
    page.wait_for_selector("body[aria-busy=false]")
    return page


def press(page, *keys):
    """At the pace of a person who looks at each row."""
    for key in keys:
        page.keyboard.press(key)
        settled(page)


def click(page, selector):
    page.click(selector)
    return settled(page)


def write(page, text):
    """Into the editor, in place of what it holds."""
    press(page, "e", "Control+a")
    page.keyboard.type(text)


@contextlib.contextmanager
def visiting(browser, explore):
    """Any request to elsewhere, script error or breach of the page's policy fails the test."""
    pages, problems = [], []

    def visit(report, query="", latency=0, **options):
        url = report if isinstance(report, str) else explore(report).url
        pages.append(page := browser.new_page(**{"viewport": {"width": 1400, "height": 900}} | options))
        own = (url.partition("?")[0], "data:")  # the icons of the browser's own player
        page.on("request", lambda request: request.url.startswith(own) or problems.append(request.url))
        page.on("pageerror", problems.append)
        page.on("console", lambda said: _is_a_fault(said) and problems.append(said.text))
        page.goto(url + query)
        settled(page)
        if latency:
            network = page.context.new_cdp_session(page)
            network.send("Network.enable")
            conditions = {
                "offline": False,
                "latency": latency,
                "downloadThroughput": -1,
                "uploadThroughput": -1,
            }
            network.send("Network.emulateNetworkConditions", conditions)
        return page

    yield visit
    for page in pages:
        page.close()
    assert problems == []


def _is_a_fault(said):
    """A refusal by the server is logged too, and the tests look at what the page makes of it."""
    return said.type == "error" and not any(each in said.text for each in ("400", "409"))


def listed(page):
    return [
        int(row) for row in page.locator("tbody tr").evaluate_all("all => all.map(each => each.dataset.row)")
    ]


def chosen(page):
    return int(page.get_attribute("#row", "data-row"))


def said(page):
    return page.inner_text("#said").replace("\u2068", "").replace("\u2069", "")


def recorded():
    return {row["id"]: (row["action"], row["transcript"] or row["rule"]) for row in read_csv(FILE)}


def with_warnings(count):
    return check_texts([f"word {'a' * at} [noise]" for at in range(1, count + 1)])
