"""A dataset that an earlier release has split keeps its parts: see README.md."""

import shutil
from pathlib import Path

import pytest
from builders import check, read_csv
from talkers import Said, export, places, table

pytestmark = pytest.mark.slow

PARTS = ("train", "dev", "test")


@pytest.fixture(params=sorted(Path(__file__).parent.glob("export-v*")), ids=lambda path: path.name)
def released(request):
    """Gives the rows of each part."""
    shutil.copytree(request.param, ".", dirs_exist_ok=True)
    return rows_in("set")


def rows_in(folder):
    return {part: read_csv(f"{folder}/{part}.csv") for part in PARTS}


def test_the_same_options_give_the_same_rows_and_ids(released):
    export(check("all.csv"), "anew", split="train=60,dev=20,test=20", seed=7)
    assert rows_in("anew") == released


def test_its_record_outweighs_another_seed(released):
    report = check("all.csv")
    export(report, "anew", split="train=60,dev=20,test=20", seed=8)
    assert rows_in("anew") != released
    export(report, "set", seed=8)
    assert rows_in("set") == released


def test_its_record_places_new_rows_of_speakers_whose_old_rows_are_gone(released):
    expected = {row["speaker"]: {part} for part, rows in released.items() for row in rows}
    later = table("later.csv", [Said(speaker, 100 + at) for at, speaker in enumerate(expected)])
    assert places(export(check(later), "set", seed=8), "speaker") == expected
