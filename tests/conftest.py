import os
from pathlib import Path

import pytest
from builders import ROOT
from hypothesis import HealthCheck, settings

settings.register_profile(
    "quick",
    derandomize=True,
    deadline=None,
    max_examples=40,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def corpora():
    folder = os.environ.get("CORPUSLINT_CORPORA")
    if not folder:
        pytest.skip("CORPUSLINT_CORPORA does not name the folder of real corpora")
    return ROOT / folder


@pytest.fixture
def sabotage(monkeypatch):
    """Makes decoder children fail on files with telling names: see faults/sitecustomize.py."""
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent / "faults"))
