"""Installed away from the checkout, it has its profiles, alphabets and templates."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from builders import ROOT, SAMPLES, tool

pytestmark = pytest.mark.slow


def from_wheel():
    subprocess.run([sys.executable, "-m", "build", "--outdir", "dist", ROOT], check=True, capture_output=True)
    return next(Path("dist").glob("*.whl"))


def from_git():
    if not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    tool("git", "--version")
    return f"git+{ROOT.as_uri()}"


@pytest.mark.parametrize("source", [from_wheel, from_git])
def test_an_installed_copy_runs(source):
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "--no-deps", "--target", "site", source()],
        check=True,
        capture_output=True,
    )
    run = f"corpuslint.check({str(SAMPLES / 'ru/train.csv')!r}, alphabet='ru')"
    code = f"import corpuslint; print({run}.summary['total']['utterances'], corpuslint.__file__)"
    result = subprocess.run(
        [sys.executable, "-c", code],
        env=os.environ | {"PYTHONPATH": "site"},
        check=True,
        capture_output=True,
        text=True,
    )
    assert result.stdout == f"16 {Path('site/corpuslint/__init__.py').absolute()}\n"
    assert Path("corpuslint-out/report.html").exists()
    served = [
        path for name in ("static", "templates") for path in ROOT.glob(f"corpuslint/explorer/{name}/**/*.*")
    ]
    assert served
    assert [path for path in served if not Path("site", path.relative_to(ROOT)).exists()] == []
