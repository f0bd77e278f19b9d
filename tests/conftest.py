import contextlib
import gc
import os
import shutil
from collections import Counter
from pathlib import Path

import pytest
from builders import ROOT, tool
from explorers import exploring
from hypothesis import HealthCheck, settings
from warm_children import close_spare, keep_warm

from corpuslint import tuning

settings.register_profile(
    "quick",
    derandomize=True,
    deadline=None,
    max_examples=40,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")

NO_CORPORA = "CORPUSLINT_CORPORA does not name the folder of published corpora"

# These folders test the decoder processes and what they remember, so each check there starts its own.
COLD = ("measure", "storage")

collect_ignore = ["consumers"]  # they need the extra of that name, and run when their folder is named


def pytest_configure():
    # Without bytecode, each of some thousand processes would spend a second on compiling the package.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    tuning.choose_library_settings()  # for the processes that the tests start
    tuning.collect_garbage_seldom()
    folder = os.environ.get("CORPUSLINT_CORPORA")
    if folder and not (ROOT / folder).is_dir():
        raise pytest.UsageError(f"CORPUSLINT_CORPORA names {ROOT / folder}, which is not a folder.")


def pytest_collection_finish():
    gc.freeze()  # or each full collection would search all the tests and their libraries


@pytest.hookimpl(wrapper=True, optionalhook=True)
def pytest_xdist_auto_num_workers():
    """Some tests mostly wait, for a browser or before they try a server again."""
    return (yield) + 1


def skip_reason(report):
    return report.longrepr[2].removeprefix("Skipped: ")


def failed_if_skipped_in_ci(report):
    """CI installs every tool, but a plain clone has no published corpora."""
    is_skipped = report.skipped and not hasattr(report, "wasxfail")
    if is_skipped and os.environ.get("CORPUSLINT_REQUIRE_TOOLS") and skip_reason(report) != NO_CORPORA:
        report.outcome = "failed"
        report.longrepr = f"CORPUSLINT_REQUIRE_TOOLS allows no skips: {skip_reason(report)}"
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return failed_if_skipped_in_ci((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    return failed_if_skipped_in_ci((yield))


def pytest_terminal_summary(terminalreporter):
    reasons = Counter(map(skip_reason, terminalreporter.stats.get("skipped", [])))
    if reasons:
        terminalreporter.section(f"{reasons.total()} skipped, so this run is incomplete", yellow=True)
        for reason, count in reasons.most_common():
            terminalreporter.line(f"{count} skipped: {reason}")


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def _with_a_warm_child(request, monkeypatch):
    if request.path.parent.name in COLD:
        close_spare()
    else:
        keep_warm(monkeypatch)


@pytest.fixture
def corpora():
    folder = os.environ.get("CORPUSLINT_CORPORA")
    if not folder:
        pytest.skip(NO_CORPORA)
    return ROOT / folder


@pytest.fixture
def sabotage(monkeypatch):
    """Makes decoder children fail on files with telling names: see support/faults/sitecustomize.py."""
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent / "support/faults"))


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    # The shell opens a page four times as fast, having no window to draw.
    program = shutil.which("chromium-headless-shell") or "chromium"
    tool(program, "--version")
    with sync_playwright() as playwright:
        flags = ["--disable-quic", "--disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup,InitialWebUI"]
        browser = playwright.chromium.launch(executable_path=shutil.which(program), args=flags)
        yield browser
        browser.close()


@pytest.fixture
def explore():
    """Starts an explorer of a report, and gives a client of it."""
    with contextlib.ExitStack() as stack:
        yield lambda report, **options: stack.enter_context(exploring(report, **options))


@pytest.fixture
def visit(browser, explore):
    """Opens the explorer of a report, or a URL of one, in a new tab."""
    from browsing import visiting

    with visiting(browser, explore) as visit:
        yield visit
