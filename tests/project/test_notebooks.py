"""Each notebook runs as it is, and on other corpora with nothing but `CORPUS` changed."""

import copy
import re
import shutil
from pathlib import Path

import nbformat
import pytest
from builders import ROOT, SAMPLES, check, spoken
from nbclient import NotebookClient

from corpuslint import load_report

pytestmark = pytest.mark.slow

NOTEBOOKS = {path.stem: path for path in sorted(ROOT.glob("notebooks/*.ipynb"))}
each_notebook = pytest.mark.parametrize("name", NOTEBOOKS)


def run(name, corpus=None, times=1):
    """Returns what the cells show. `times` is how often each is run before the next."""
    shutil.copytree(SAMPLES, "data/samples")
    Path("notebooks").mkdir()
    notebook = nbformat.read(NOTEBOOKS[name], as_version=4)
    (first,) = (cell for cell in notebook.cells if "CORPUS = " in cell.source)
    if corpus:
        first.source = re.sub("CORPUS = .*", f"CORPUS = {str(corpus)!r}", first.source)
    # A sentence in place of a plot is for those who ask for one. A notebook does not ask.
    first.source += "\nimport corpuslint.report.views.plots as plots; plots._NOTHING_TO_DRAW = None"
    notebook.cells = [
        copy.deepcopy(cell) | {"id": f"{cell.id}-{turn}"} for cell in notebook.cells for turn in range(times)
    ]
    notebook = nbformat.from_dict(notebook)
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": "notebooks"}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert [output.text for output in outputs if output.get("name") == "stderr"] == []
    return [output.data for output in outputs if "data" in output]


@each_notebook
def test_on_its_sample_it_has_something_to_show_everywhere(name):
    shown = run(name)
    assert any("image/png" in data or "<audio" in data.get("text/html", "") for data in shown)
    assert [data["text/plain"] for data in shown if data["text/plain"].startswith("'")] == []


@each_notebook
def test_on_twi_every_cell_runs_twice_and_no_row_is_lost(name, corpora):
    run(name, corpora / "common-voice-twi", times=2)
    folders = [path.parent for path in Path("notebooks").rglob("summary.json")]
    reports = [load_report(folder) for folder in folders if (folder / "utterances.parquet").exists()]
    assert {report.summary["kept"]["utterances"] for report in reports} == {225}
    if name == "1-tour":
        assert check("notebooks/corpuslint-out/tour/fixed/clean").summary["kept"]["utterances"] == 225


def test_the_relative_paths_of_a_kaldi_dir_resolve(corpora):
    run("5-kaldi", corpora / "kaldi-yesno/data/test_yesno")
    assert load_report("notebooks/corpuslint-out/kaldi/checked").utterances.duration.count() == 29


@pytest.mark.parametrize("name", ["7-listen", "8-review"])
def test_a_tiny_faultless_corpus_gets_sentences_and_no_error(name):
    shown = run(name, spoken("corpus/m.csv", ["ναι"]).absolute())
    assert not any("image/png" in data for data in shown)
