"""The docs say what the product does: their `sh` and `python` blocks run, in order, beside the samples."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from builders import ROOT, SAMPLES, check_texts, cli

from corpuslint.cli.check import command
from corpuslint.formats import FORMATS
from corpuslint.model.schema import FINDINGS, UTTERANCES
from corpuslint.settings.builtin import profile_names
from corpuslint.settings.profile import load_profile

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def text_of(name):
    return (ROOT / "docs" / name).read_text("utf-8")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "(?:sh|python)")], ids=lambda page: page.stem
)
def test_the_examples_run(page):
    shutil.copytree(SAMPLES, "data/samples")
    for block in blocks(page, "toml"):
        Path(re.match(r"# (\S+)", block)[1]).write_text(block, "utf-8")
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    for line in "".join(blocks(page, "sh")).replace("\\\n", "").splitlines():
        result = subprocess.run(line, shell=True, capture_output=True, text=True, env=environment)
        assert result.returncode in (0, 1), (line, result.stderr)
        assert "Traceback" not in result.stderr
    subprocess.run([sys.executable, "-c", "\n".join(blocks(page, "python"))], check=True)


def test_the_rule_reference_is_current():
    assert text_of("rules.md") == cli("rules", "--markdown").stdout, (
        "run: corpuslint rules --markdown > docs/rules.md"
    )


def test_every_name_is_documented():
    flags = [option.opts[-1] for option in command.params if option.name != "inputs"]
    stored = [*UTTERANCES.names, *FINDINGS.names, *check_texts(["a"]).summary]
    for page, names in (
        ("cli.md", flags),
        ("report.md", stored),
        ("profiles.md", profile_names()),
        ("formats.md", FORMATS),
    ):
        assert [
            name for name in names if not re.search(rf"`(-o, )?{re.escape(name)}[` ]", text_of(page))
        ] == []
    for name in profile_names():
        assert load_profile(name).document.get("checked_against", "") in text_of("profiles.md")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\(([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
