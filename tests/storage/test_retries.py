"""A server's slip is tried again, ends the run if it lasts, and is never taken for the data or cached."""

import itertools
import time
from email.utils import formatdate
from pathlib import Path

import datasets_built
import pytest
import tars
import web_server as web
from builders import (
    ORACLES,
    STRICT,
    check,
    cli,
    clip,
    errors,
    everything_in,
    manifest,
    oracle,
    put,
    read_csv,
    spoken,
    while_judging,
)

from corpuslint import RunError, UsageError
from corpuslint.schema.locations import REMOTE, Location
from corpuslint.storage import open_location

pytestmark = pytest.mark.slow

SLIPS = {
    "cut": web.cut,
    "cut whole": web.cut_whole,
    "page": web.page,
    "untyped page": web.untyped_page,
    "page of the same size": web.page_of_the_same_size,
    "wrong range": web.wrong_range,
    "503": web.refusal(503),
    "404": web.refusal(404),
}
COMPARED = ["id", "transcript", "kept", "samples", "audio_hash"]
STORES = sorted(path.name for path in (ORACLES / "stores").iterdir())
INSIDE = {"speechbrain": "/train.csv", "lhotse_shar": "/shar"}


def corpus(name):
    """Two sound rows of 8,000 and 8,001 samples. Returns the input, and the file that holds the audio."""
    if name == "d/m.csv":
        manifest(name, [(clip(f"d/{n}.wav", 8000 + n).name, "yes") for n in range(2)])
        return name, "1.wav"
    if name.endswith(".parquet"):
        datasets_built.shard(name, datasets_built.utterances(range(2)), 1)
    else:
        tars.shard(
            name,
            [each for n in range(2) for each in ((f"{n}.wav", tars.sound(n, 8000 + n)), (f"{n}.txt", "a"))],
        )
    return name, name


def is_whole(report):
    return list(report.utterances.samples[report.utterances.kept]) == [8000, 8001]


@pytest.mark.parametrize("slip", SLIPS)
@pytest.mark.parametrize("name", ["d/m.csv", "d/s.tar", "d/a.parquet"])
def test_one_slip_costs_no_row(site, name, slip):
    input, audio = corpus(name)
    site.slips(SLIPS[slip], audio, times=1)
    assert is_whole(check(f"{site.url}/{input}"))
    assert site.count(audio) > 1


@pytest.mark.parametrize(
    ("name", "slip", "depth"),
    [
        ("d/m.csv", "cut whole", "decode"),
        ("d/m.csv", "page", "decode"),
        ("d/m.csv", "untyped page", "header"),
        ("d/m.csv", "404", "decode"),
        ("d/s.tar.gz", "cut", "decode"),
    ],
)
def test_a_lasting_slip_ends_the_run_and_is_not_cached(site, name, slip, depth):
    input, audio = corpus(name)
    site.slips(SLIPS[slip], audio)
    with pytest.raises(RunError, match=f"{audio} keeps failing.*no row was dropped"):
        check(f"{site.url}/{input}", depth=depth)
    site.mend()
    assert is_whole(check(f"{site.url}/{input}", depth=depth))


@pytest.mark.parametrize("habit", [web.capped, web.without_ranges])
@pytest.mark.parametrize("name", ["d/m.csv", "d/s.tar", "d/a.parquet"])
def test_a_server_may_cap_or_ignore_every_range(site, name, habit):
    input, audio = corpus(name)
    site.slips(habit, audio)
    report = check(f"{site.url}/{input}", to="webdataset")
    assert is_whole(report)
    copies = [str(each) for each in Path("out/clean").rglob("*.tar")]
    assert list(check(copies, "again").utterances.audio_hash) == list(
        check(input, "here").utterances.audio_hash
    )


@pytest.mark.parametrize("slip", [web.page, web.refusal(503), web.refusal(405), web.refusal(200)])
@pytest.mark.parametrize("file", ["m.csv", "1.wav"])
def test_a_slip_about_the_size_costs_no_row(site, file, slip):
    corpus("d/m.csv")
    site.slips(slip, file, times=2, methods=("HEAD", "GET") if slip is web.page else ("HEAD",))
    report = check(f"{site.url}/d/m.csv")
    assert is_whole(report)
    assert "wrong-declared-value" not in set(report.findings.rule)


@pytest.mark.parametrize(
    ("start", "slip", "method"),
    [("s3:/", web.page, "HEAD")]
    + [
        (start, slip, "GET")
        for start in ("s3:/", "hf://datasets/org")
        for slip in (web.cut, web.page, web.capped)
    ],
)
def test_one_slip_of_a_bucket_or_the_hub_costs_no_row(site, start, slip, method):
    corpus("d/m.csv")
    site.slips(slip, "1.wav", times=1, methods=(method,))
    assert is_whole(check(f"{start}/d/m.csv"))
    assert site.count("1.wav", method) == site.count("0.wav", method) + 1


def test_what_is_really_wrong_on_the_server_is_still_found_with_three_requests_for_a_clip(site):
    put("d/page.wav", web.PAGE), put("d/empty.wav", b"")
    put("d/cut.wav", clip("d/a.wav").read_bytes()[:9000])
    manifest("d/m.csv", [(f"{name}.wav", "yes") for name in ("a", "page", "empty", "cut", "gone")])
    expected = [[], ["unreadable-audio"], ["empty-audio"], ["truncated-audio"], ["missing-audio"]]
    assert errors(check(f"{site.url}/d/m.csv")) == expected
    assert (site.count("a.wav", "HEAD"), site.count("a.wav")) == (2, 1)


def test_a_failure_that_a_decoder_swallows_still_ends_the_run(site, pauses):
    clip("a.wav")
    with (
        pytest.raises(RunError),
        open_location(Location(f"{site.url}/a.wav", REMOTE), lambda: None, 64) as blob,
    ):
        site.slips(web.refusal(503))
        with pytest.raises(RunError):
            blob.read(1000, 10)
        site.mend()


@pytest.mark.parametrize("slip", ["503", "cut", "page"])
def test_one_slip_on_a_manifest_is_tried_again(site, pauses, slip):
    spoken("m.csv", ["yes", "no"])
    site.slips(SLIPS[slip], "m.csv", times=1)
    assert list(check(f"{site.url}/m.csv", depth="manifest").utterances.transcript) == ["yes", "no"]


@pytest.mark.parametrize(("start", "listing"), [("{}", "/d/"), ("hf://datasets/org", "/tree/main")])
def test_one_slip_on_a_listing_is_tried_again(site, pauses, start, listing):
    corpus("d/s.tar")
    site.slips(web.refusal(503), listing, times=2)
    assert is_whole(check(start.format(site.url) + "/d"))
    assert len(pauses) == 2


def test_one_slip_while_a_shard_is_copied_is_tried_again(site, pauses):
    corpus("d/s.tar")
    check(f"{site.url}/d/s.tar", no_clean=True)
    site.slips(web.cut, "s.tar", times=1)
    check(f"{site.url}/d/s.tar")
    assert (tars.unpacked("out/clean/s.tar"), len(pauses)) == (tars.unpacked("d/s.tar"), 1)


@pytest.mark.parametrize("start", ["{}", "hf://datasets/org", "s3:/", "gs:/"])
@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_is_honoured(site, pauses, start, as_date):
    corpus("d/m.csv")

    def throttled(*_):
        return web.Answer(
            429, {"Retry-After": formatdate(time.time() + 41, usegmt=True) if as_date else "40"}
        )

    # gcsfs asks for an object's details in two ways at once, and drops the slower request.
    site.slips(throttled, "/download/storage/v1/b/d/o/m.csv" if start == "gs:/" else "m.csv", times=1)
    check(start.format(site.url) + "/d/m.csv", depth="manifest")
    assert pauses == [pytest.approx(41, abs=1)]


def test_a_wait_of_hours_ends_the_run_at_once(site, pauses):
    corpus("d/m.csv")
    site.slips(web.refusal(503, Retry_After="7200"), "m.csv")
    with pytest.raises(RunError, match="asks to wait 7,200 s"):
        check(f"{site.url}/d/m.csv")
    assert not pauses


def test_waiting_as_told_is_no_stall_of_the_decoder(site):
    corpus("d/m.csv")
    site.slips(web.refusal(429, Retry_After="2"), "1.wav", times=1)
    assert is_whole(check(f"{site.url}/d/m.csv", timeout=1))
    assert (site.count("0.wav"), site.count("1.wav")) == (1, 2)


@pytest.mark.parametrize(
    ("start", "stalled"),
    [
        ("{}", "m.csv"),
        ("{}", "1.wav"),
        ("s3:/", "m.csv"),
        ("gs:/", "/download/storage/v1/b/d/o/m.csv"),
        ("hf://datasets/org", "m.csv"),
        ("hf://datasets/org", "/tree/main"),
    ],
)
def test_a_silent_server_is_given_up_after_the_timeout(site, start, stalled):
    corpus("d/m.csv")
    site.slips(web.stall, stalled)
    result = cli("check", start.format(site.url) + "/d/m.csv", "--timeout", "1", "-o", "out")
    assert result.returncode == 2 and "silent for 1 s" in " ".join(result.stderr.split())
    assert site.count(stalled) == 2


@pytest.mark.parametrize(
    ("status", "code", "denied", "words"),
    [
        (401, "RepoNotFound", "", "private or does not exist"),
        (404, "RepoNotFound", "", "private or does not exist"),
        (403, "GatedRepo", ".wav", "gated"),
        (404, "RevisionNotFound", "", "404"),
    ],
)
def test_a_denied_repository_is_no_missing_audio(site, status, code, denied, words):
    clip("d/a.wav")
    put("m.csv", "path,text\nhf://datasets/org/d/a.wav,yes\nhf://datasets/org/d/gone/b.wav,no\n")
    site.slips(web.refusal(status, X_Error_Code=code), denied)
    with pytest.raises(RunError, match=words):
        check("m.csv", allow_remote=True)
    site.mend()
    assert errors(check("m.csv", allow_remote=True)) == [[], ["missing-audio"]]


@pytest.mark.parametrize("start", ["{}", "s3:/", "hf://datasets/org"])
def test_a_clip_that_changes_on_a_server_ends_the_run(site, start):
    spoken("d/clips/m.csv", ["yes", "no"])
    with pytest.raises(RunError, match=r"m1\.wav has changed during the run"):
        check(f"{start.format(site.url)}/d/clips/m.csv", rules=while_judging(lambda: clip("d/clips/m1.wav")))


def test_the_hub_is_asked_once_for_a_folder_and_again_in_the_next_run(site):
    spoken("d/clips/m.csv", ["yes", "no"])
    assert check("hf://datasets/org/d/clips/m.csv").utterances.kept.all()
    assert site.count("/tree/main/clips") == 4  # by this process and the decoder's, first and last
    spoken("d/clips/m.csv", ["yes", "no", "maybe"])
    assert list(check("hf://datasets/org/d/clips/m.csv").utterances.kept) == [True] * 3


@pytest.mark.parametrize(("name", "start"), list(zip(STORES, itertools.cycle(["{}", "hf://datasets/org"]))))
def test_each_form_gives_on_a_server_what_it_gives_on_a_disk(site, name, start):
    oracle(name)
    input = name + INSIDE.get(name, "")
    here = check(input, "here", profile=STRICT)
    there = check(f"{start.format(site.url)}/{input}", profile=STRICT)
    assert there.utterances[COMPARED].equals(here.utterances[COMPARED])
    assert list(there.findings.rule) == list(here.findings.rule)


@pytest.mark.parametrize("input", ["d/m.csv", "d"])
def test_a_name_may_hold_what_a_url_reserves(site, input):
    names = ["a#1", "what?", "100%", "a%20b", "a b"]
    for number, name in enumerate(names):
        clip(f"d/{name}.wav", 8000 + number), put(f"d/{name}.txt", "yes")
    manifest("d/m.csv", [(f"{name}.wav", "yes") for name in names])
    rows = check(f"{site.url}/{input}").utterances
    assert sorted(rows.samples[rows.kept]) == list(range(8000, 8005))
    assert check(f"out/clean/{Path(input).name}", "again", allow_remote=True).utterances.kept.sum() == 5


def test_shards_that_no_index_page_names_are_not_called_absent(site):
    oracle("nemo_tarred")
    site.lists = False
    with pytest.raises(UsageError, match="index page"):
        check(f"{site.url}/nemo_tarred/tarred_audio_manifest.json")


def test_no_working_file_holds_a_signature(site):
    clip("a.wav")
    put("m.csv", f"path,text\n{site.url}/a.wav?sig=SECRET,yes\n")
    during = {}

    def look(answer, whole):
        during.update(everything_in("out"))
        return answer

    site.slips(look, "a.wav")
    assert check("m.csv", allow_remote=True).utterances.kept.all()
    assert during and not [path for path, data in during.items() if b"SECRET" in data]
    assert read_csv("out/clean/m.csv")[0]["path"].endswith("SECRET")
