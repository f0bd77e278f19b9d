"""The docs say what the product does: their examples run, in order, and print what the page shows.

In a `console` block, `...` stands for anything, and a command exits with 0 unless its comment says otherwise.
"""

import doctest
import os
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from builders import ROOT, SAMPLES, check_texts, cli, code_blocks

from corpuslint.cli.check import check_command as command
from corpuslint.cli.export import export_command
from corpuslint.formats.registry import all_formats
from corpuslint.settings.builtin import profile_names
from corpuslint.settings.profile import load_profile

pytestmark = pytest.mark.slow

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)


def text_of(name):
    return (ROOT / "docs" / name).read_text("utf-8")


def name_of(page):
    return "index" if page == ROOT / "docs/README.md" else page.stem


def pages_with(language):
    return [pytest.param(page, id=name_of(page)) for page in PAGES if code_blocks(page, language)]


@pytest.mark.parametrize("page", pages_with("console"))
def test_commands_print_what_the_page_shows(page, request):
    shutil.copytree(SAMPLES, "data/samples")
    for block in code_blocks(page, "toml"):
        Path(re.match(r"# (\S+)", block)[1]).write_text(block, "utf-8")
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    for line, shown in COMMAND.findall("".join(code_blocks(page, "console"))):
        # Fetched last, so that the examples on the samples run even where the published corpora are absent.
        if "tw" in line.split() and not Path("tw").exists():
            shutil.copytree(request.getfixturevalue("corpora") / "common-voice-twi", "tw")
        result = subprocess.run(line, shell=True, capture_output=True, encoding="utf-8", env=environment)
        assert result.returncode == line.endswith("# exits with 1"), (line, result.stderr)
        assert shown.strip(".\n") or not result.stdout, f"{line}: show some of its output"
        assert doctest.OutputChecker().check_output(shown, result.stdout, doctest.ELLIPSIS), result.stdout


@pytest.mark.parametrize("page", pages_with("pycon"))
def test_python_prints_what_the_page_shows(page):
    shutil.copytree(SAMPLES, "data/samples")
    result = doctest.testfile(str(page), module_relative=False, encoding="utf-8")
    assert (result.failed, result.attempted > 0) == (0, True)


def test_no_example_escapes_those_tests():
    assert pages_with("sh") == []
    assert [page.id for page in pages_with("python")] == ["architecture"]  # test_seams.py runs those


def test_the_generated_parts_are_current():
    for path, text in runpy.run_path(str(ROOT / "docs/generate.py"))["pages"]().items():
        assert path.read_text("utf-8") == text, "run: python docs/generate.py"
    assert text_of("rules.md") == cli("rules", "--markdown").stdout


def test_every_name_is_documented():
    flags = [option.opts[-1] for option in command.params if option.name != "inputs"]
    report = check_texts(["a"])
    for page, names in (
        ("cli.md", [*flags, *(option.opts[-1] for option in export_command.params[1:])]),
        ("report.md", [*report.utterances, *report.findings, *report.summary]),
        ("profiles.md", profile_names()),
        ("formats.md", all_formats()),
    ):
        assert [
            name for name in names if not re.search(rf"`(-o, )?{re.escape(name)}[` ]", text_of(page))
        ] == []
    for name in profile_names():
        assert load_profile(name).document.get("checked_against", "") in text_of("profiles.md")


@pytest.mark.parametrize("command", [command, export_command])
def test_the_help_names_every_target_of_to(command):
    (flag,) = (option for option in command.params if option.name == "to")
    assert [
        name for name, each in all_formats().items() if (each.suffix is not None) != (name in flag.help)
    ] == []


def anchors_of(page):
    prose = re.sub(r"^```.*?^```", "", page.read_text("utf-8"), flags=re.MULTILINE | re.DOTALL)
    headings = re.findall(r"^#+ (.*)", prose, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md", ROOT / "CONTRIBUTING.md"], ids=name_of)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors_of(target), f"{path}#{anchor}"


def test_the_index_lists_every_page():
    listed = re.findall(r"\]\(([^)]+)\)", text_of("README.md"))
    assert sorted([*listed, "README.md"]) == sorted(page.name for page in ROOT.glob("docs/*.md"))


def test_the_examples_of_normalising_are_true():
    examples = dict(
        re.findall(r"^\| `(.+)` \| `(.+)` \| [A-Z`].*\. \|$", text_of("cleaning.md"), re.MULTILINE)
    )
    assert len(examples) > 5
    normalised = check_texts(examples, normalize="punctuation").utterances.transcript
    assert list(normalised) == list(examples.values())
