"""A corpus from a stranger cannot make a run write or delete outside its own folder."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from builders import check, cli, clip, command, everything_in, manifest, put, spoken

from corpuslint import UsageError

pytestmark = pytest.mark.slow


@pytest.fixture
def home(tmp_path, monkeypatch):
    """Another corpus's report, with files of the user's. The working directory is a download beside it."""
    check(spoken("mine/m.csv", ["a"]), "home")
    put("home/.staging/thesis.txt", "years of work")
    spoken("download/m.csv", ["b"])
    monkeypatch.chdir("download")
    before = everything_in(tmp_path / "home")
    yield tmp_path / "home"
    assert everything_in(tmp_path / "home") == before


@pytest.mark.parametrize(
    "config", ['output = "../home"', 'output = "../home"\ntrain = ["../mine/m.csv"]', 'output = "link"', ""]
)
def test_an_output_dir_that_no_flag_chose_must_be_new_or_its_own(home, config):
    put("corpuslint.toml", config)
    for name in ("link", "corpuslint-out"):
        os.symlink(home, name)
    result = cli("check", "m.csv")
    assert result.returncode == 2
    assert "outside the working directory" in result.stderr
    assert ("corpuslint.toml" in result.stderr) == bool(config)
    assert cli("check", "m.csv", "--output", "out").returncode == 0


def test_a_place_outside_serves_again_for_the_same_input(home):
    put("corpuslint.toml", 'output = "../reports"\ncache-dir = "../cache"')
    assert [check("m.csv", None).summary["cached"] for _ in range(2)] == [0, 1]
    shutil.rmtree("../reports/evidence")
    assert check("m.csv", None).summary["cached"] == 1
    with pytest.raises(UsageError, match="not this input's report"):
        check(spoken("other.csv", ["c"]), None)


@pytest.mark.parametrize("place", ["../home", "../home/.cache"])
def test_another_cache_dir_is_left_alone(home, place):
    put("corpuslint.toml", f'cache-dir = "{place}"')
    assert f"{place} was not used" in check("m.csv").summary["notes"][1]
    assert check("m.csv").summary["cached"] == 1


@pytest.mark.parametrize(
    "link",
    [
        ".cache",
        "audio",
        *(f"audio/{first:02x}" for first in (0, 255)),
        "clean",
        "evidence",
        ".corpuslint-staging",
    ],
)
def test_no_link_is_followed_out_of_the_output_dir(home, link):
    Path("out", link).parent.mkdir(parents=True)
    os.symlink(home, f"out/{link}")
    with pytest.raises(UsageError, match=link):
        check(manifest("m.csv", [(clip("a.flac"), "a")]), fix=True)


def test_a_lock_that_is_a_link_leaves_its_target_alone(home):
    os.mkdir("out")
    os.symlink(home / "summary.json", "out/.corpuslint-lock")
    assert cli("check", "m.csv", "-o", "out").returncode in (0, 2)


@pytest.mark.parametrize("has_ledger", [True, False])
def test_a_forged_report_gets_nothing_deleted(home, has_ledger):
    names = ["../home/summary.json", str(home), "clean/link/summary.json", "clean/../../m.csv", "clean/link"]
    if has_ledger:
        put("out/evidence/outputs.json", json.dumps(names))
    summary = {"corpuslint_version": "1", "by_input": {name: {"clean": name} for name in names}}
    put("out/summary.json" if not has_ledger else "out/clean/x", json.dumps(summary))
    os.makedirs("out/clean", exist_ok=True)
    os.symlink(home, "out/clean/link")
    assert check("m.csv").findings.empty
    assert Path("m.csv").exists()


def test_files_with_names_that_any_tool_uses_stay():
    theirs = {
        put(f"out/{name}", "theirs"): b"theirs" for name in (".staging/a", ".lock", ".cache/a", "audio/a")
    }
    check(manifest("m.csv", [(clip("a.flac"), "a")]), fix=True)
    assert theirs.items() <= everything_in("out").items()


@pytest.mark.parametrize(
    ("name", "content", "is_named"),
    [
        ("corpuslint.toml", "speed = 1.1", True),
        ("pyproject.toml", "[tool.corpuslint]\nspeed = 1.1", True),
        ("pyproject.toml", "[project]", False),
    ],
)
def test_the_config_file_is_named(name, content, is_named):
    put(name, content)
    spoken("m.csv", ["a"])
    assert (name in cli("check", "m.csv").stdout) == is_named
    assert (name in cli("check", "absent.csv").stderr) == is_named


@pytest.mark.parametrize("locked", [".", "corpuslint-out", "corpuslint-out/.cache", "corpuslint-out/clean"])
def test_a_read_only_folder_is_told_to_write_elsewhere(tmp_path, locked):
    spoken("corpus/m.csv", ["a"])
    Path("corpus", locked).mkdir(parents=True, exist_ok=True)
    Path("corpus", locked).chmod(0o555)
    as_a_user = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []

    def run(*flags):
        arguments = [*as_a_user, *command("check", "m.csv", *flags)]
        return subprocess.run(arguments, cwd="corpus", capture_output=True, text=True)

    result = run()
    assert result.returncode == 2
    assert "permission denied" in result.stderr and "--output" in result.stderr
    assert run("--output", tmp_path / "out").returncode == 0


def test_a_tilde_in_a_config_file_is_the_home_folder(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path / "me"))
    put("corpuslint.toml", 'output = "~/report"')
    assert cli("check", manifest("m.csv", [("a.wav", "a")]), "--depth", "manifest").returncode == 0
    assert (tmp_path / "me/report/summary.json").is_file()
