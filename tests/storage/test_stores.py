"""What a check asks of the Hub, of GCS and of a web server, through their real clients."""

import shutil
from pathlib import Path

import pyarrow as pa
import pytest
import tars
import web_server as web
from builders import about_files, check, clip, errors, manifest, put, read_csv, read_only
from datasets_built import card, config, shard, stored, utterances

from corpuslint import RunError

pytestmark = pytest.mark.slow

HUB, GCS = "hf://datasets/org", "gs:/"


def audio_folder(names):
    for number, name in enumerate(names):
        clip(f"d/train/{name}", 8000 + number)
    put(
        "d/train/metadata.csv", "file_name,text\n" + "".join(f"{name},yes\n" for name in [*names, "gone.wav"])
    )


@pytest.mark.parametrize("start", [HUB, GCS])
def test_a_folder_of_clips_with_odd_names_is_fetched_once_with_its_copy(site, start):
    names = ["a#1.wav", "what?.wav", "100%.wav", "a%20b.wav", "me@2.wav", *(f"{n}.wav" for n in range(40))]
    audio_folder(names)
    site.page_length = 1000  # as on the Hub
    report = check(f"{start}/d", workers=2)
    assert errors(report) == [[]] * len(names) + [["missing-audio"]]
    copies = [
        Path("out/clean/d/train", row["file_name"]) for row in read_csv("out/clean/d/train/metadata.csv")
    ]
    assert [each.read_bytes() for each in copies] == [Path("d/train", name).read_bytes() for name in names]
    fetches = [each.path for each in site.requests if "/resolve/" in each.path or "/download/" in each.path]
    assert len(fetches) == len(set(fetches)) == len(names) + 1
    assert sum("/api/" in each.path for each in site.requests) <= 8
    assert len({process for process, _ in site.connections()}) > 1  # so the decoders were watched too


def test_shards_are_fetched_once_with_their_copy_and_a_second_check_sees_a_new_one(site):
    paths = [
        shard("d/a.parquet", utterances(range(20), empty=[3]), 5),
        shard("d/b.arrow", utterances(range(20, 40), empty=[23]), 5, is_file=True, compression="lz4"),
        tars.shard("d/more/c.tar", tars.samples(range(40, 60))),
    ]
    check([f"{HUB}/d", f"{HUB}/d/more"])
    assert site.sent < 1.02 * sum(path.stat().st_size for path in paths)
    assert [len(stored(f"out/clean/{path}")) for path in paths[:2]] == [19, 19]
    shard("d/new.parquet", utterances([60]))
    assert len(read_only(f"{HUB}/d").utterances) == 41


def test_what_would_fill_the_disk_is_fetched_again(site, monkeypatch):
    size = shard("a.parquet", utterances(range(20))).stat().st_size
    usage = shutil.disk_usage(".")
    free = iter([1000 * usage.free])  # as if the rest had been taken since the run began
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=next(free, usage.free)))
    check(f"{site.url}/a.parquet")
    assert (len(stored("out/clean/a.parquet")), round(site.sent / size)) == (20, 2)


@pytest.mark.parametrize(("room", "times"), [(100, 1), (1.5, 2)])
def test_a_shard_that_is_listened_to_played_and_copied_is_fetched_at_most_twice(
    site, monkeypatch, room, times
):
    rows = utterances(range(20))
    size = shard("a.parquet", pa.concat_tables([rows, rows[:3]])).stat().st_size  # duplicates get players
    usage = shutil.disk_usage(".")

    def with_little_room(_):
        kept = sum(path.stat().st_size for path in Path("out").glob("*/*/fetched/*/*"))
        return usage._replace(free=int(room * size) - kept)

    monkeypatch.setattr(shutil, "disk_usage", with_little_room)
    monkeypatch.setattr("corpuslint.formats.writers.disk._SPARE_BYTES", 0)
    check(f"{site.url}/a.parquet", depth="listen", no_html=times > 1)
    assert len(stored("out/clean/a.parquet")) >= 20
    assert round(site.sent / size) == times
    assert times > 1 or "data:audio/wav" in Path("out/report.html").read_text()


def test_an_arrow_file_behind_a_signed_url_is_read_by_its_footer(site, monkeypatch):
    shard("a.arrow", utterances([0]), is_file=True)
    queries, usual = set(), web._Handler._usual
    monkeypatch.setattr(web._Handler, "_usual", lambda *given: queries.add(given[2]) or usual(*given))
    assert (len(read_only(f"{site.url}/a.arrow?sig=SECRET").utterances), queries) == (1, {"sig=SECRET"})


def test_the_hubs_rate_limit_is_waited_out(site, pauses):
    manifest("d/m.csv", [("a.wav", "yes")])
    site.slips(web.refusal(429, RateLimit='"api";r=0;t=290'), "/tree/main", times=1)
    read_only(f"{HUB}/d/m.csv")
    assert pauses == [pytest.approx(290, abs=1)]


@pytest.mark.parametrize("status", [401, 403, 503])
def test_a_bucket_that_refuses_has_no_missing_file_and_gcsfs_adds_no_attempts(site, pauses, caplog, status):
    put("d/m.csv", "")
    site.slips(web.refusal(status))
    with pytest.raises(RunError, match=r"m\.csv keeps failing"):
        check("gs://d/m.csv")
    assert (len(pauses), caplog.text) == (4, "")
    assert site.count("m.csv") <= 10  # gcsfs may ask twice, to tell a file from a folder


def three_shards():
    for number in range(3):
        shard(f"d/data/train-0000{number}-of-00003.parquet", utterances([number]))


@pytest.mark.parametrize("index", [web.refusal(403), web.refusal(404), web.page])
def test_shards_that_are_there_are_not_absent_for_want_of_an_index_page(site, pauses, index):
    three_shards()
    site.slips(index, "/data/")
    report = read_only(f"{site.url}/d/data/train-0000{{0..1}}-of-00003.parquet")
    assert (len(report.utterances), about_files(report)) == (2, [])


def test_a_shard_that_the_index_page_leaves_out_is_read(site):
    three_shards()
    card("d", configs=[config(test="data/train-*")])
    site.unlisted = ["train-00001-of-00003.parquet", "README.md"]
    report = read_only(f"{site.url}/d")
    assert (list(report.utterances.id), about_files(report)) == (["u0", "u1", "u2"], [])
    assert set(report.utterances.split) == {"test"}


def test_a_name_that_looks_like_a_query_is_a_name(site):
    clip("d/watch?v=a-1.wav"), clip("d/a.wav")
    manifest("d/m.csv", [("watch?v=a-1.wav", "yes"), ("a.wav?v=b.wav", "no")])
    assert errors(check(f"{site.url}/d/m.csv")) == [[], []]
