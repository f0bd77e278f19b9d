"""Corpora behind URLs, against an S3 server on loopback."""

import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from builders import (
    ORACLES,
    STRICT,
    about_files,
    check,
    cli,
    clip,
    data_dir,
    errors,
    everything_in,
    manifest,
    noise,
    oracle,
    put,
    read_csv,
    read_only,
    rules_by_row,
    spoken,
)
from s3_server import serving
from tars import as_bytes, played, samples, shard, unpacked

import corpuslint

pytestmark = pytest.mark.slow

INSIDE = {"speechbrain": "/train.csv", "lhotse_shar": "/shar"}
COMPARED = ["id", "transcript", "kept", "samples", "audio_hash"]


@pytest.fixture(scope="module")
def server():
    with serving() as bucket:
        yield bucket


@pytest.fixture
def bucket(server, monkeypatch):
    for name, value in server.environment.items():
        monkeypatch.setenv(name, value)
    server.empty()
    return server


@pytest.mark.parametrize("name", sorted(path.name for path in (ORACLES / "stores").iterdir()))
def test_each_form_gives_in_a_bucket_what_it_gives_on_a_disk(name, bucket):
    oracle(name)
    inside = INSIDE.get(name, "")
    here = check(name + inside, "here", profile=STRICT)
    there = check(bucket.upload(name) + inside, profile=STRICT)
    assert there.utterances[COMPARED].equals(here.utterances[COMPARED])
    assert list(there.findings.rule) == list(here.findings.rule)
    (entry,) = there.summary["by_input"].values()
    again = check(Path("out", entry["clean"]), "again", profile=STRICT, allow_remote=True).utterances
    assert list(again.audio_hash[again.kept]) == list(here.utterances.audio_hash[here.utterances.kept])


@pytest.mark.parametrize("ending", ["tar", "tar.gz"])
def test_each_byte_of_a_shard_is_fetched_once_and_a_rerun_fetches_none(ending, bucket):
    size = sum(shard(f"d/s-{n}.{ending}", samples(range(9 * n, 9 * n + 9))).stat().st_size for n in (0, 2))
    pattern = f"{bucket.upload('d')}/s-{{0..2}}.{ending}"
    report = check(pattern, no_clean=True)
    assert (report.utterances.kept.sum(), about_files(report)) == (18, [("missing-shard", "error")])
    assert bucket.sent(ending) == size
    assert len(bucket.requests) <= 8
    assert check(pattern, no_clean=True).summary["cached"] == 18
    assert bucket.sent(ending) == size
    assert list(played(report, "u20")) == list(noise(16000, 20))


def test_a_manifest_in_a_bucket_reaches_the_clips_beside_it(bucket):
    clip("d/a b.wav"), put("d/empty.wav", b""), clip("d/long.flac", 16000 * 200)
    manifest("d/m.csv", [(name, "yes") for name in ("a b.wav", "gone.wav", "empty.wav", "long.flac")])
    url = bucket.upload("d")
    report = check(f"{url}/m.csv", profile="generic")
    assert errors(report) == [[], ["missing-audio"], ["empty-audio"], []]
    assert [row["wav_filename"] for row in read_csv("out/clean/m.csv")] == [
        f"{url}/a b.wav",
        f"{url}/long.flac",
    ]
    assert bucket.sent("b.wav", ".flac", ".csv") == sum(map(len, everything_in("d").values()))


def test_a_fix_and_a_conversion_bring_the_audio_here(bucket):
    clip("d/a.wav", 48000, rate=48000), clip("d/b.wav")
    manifest("d/m.csv", [("a.wav", "yes"), ("b.wav", "no")])
    report = check(f"{bucket.upload('d')}/m.csv", fix=True, to="webdataset", profile=STRICT)
    assert list(report.utterances.samples) == [16000, 16000]
    assert dict(unpacked("out/clean/m/m-000000.tar"))["b.wav"] == Path("d/b.wav").read_bytes()


def test_a_url_in_a_manifest_is_opened_only_with_permission(bucket):
    clip("d/a.wav")
    url = f"{bucket.upload('d')}/a.wav"
    inputs = [put("m.csv", f"path,text\n{url},yes\n"), data_dir("data", {"a": url})]
    inputs.append(put("f.tsv", "s3://bucket/d\na.wav\t16000\n"))
    put("f.wrd", "yes\n")
    for input in inputs:
        assert rules_by_row(check(input)) == [["unchecked-audio"]]
    put("corpuslint.toml", "allow-remote = true")
    assert cli("check", "m.csv").returncode == 2
    assert not bucket.requests
    Path("corpuslint.toml").unlink()
    assert list(check("m.csv", allow_remote=True).utterances.samples) == [16000]
    put("typed.csv", "path,text\na.wav,yes\n/old/a.wav,no\n")
    typed = check("typed.csv", audio_root="s3://bucket/d", map_path=["/old=s3://bucket/d"])
    assert list(typed.utterances.samples) == [16000, 16000]


@pytest.mark.parametrize(("trouble", "method"), [(403, "HEAD"), (403, "GET"), (503, "GET"), ("drop", "GET")])
def test_a_failed_request_is_never_blamed_on_the_data(trouble, method, bucket):
    spoken("d/m.csv", ["yes", "no"])
    bucket.upload("d")
    # s3fs has long retries of its own for all but a refusal.
    url = "s3://bucket/d/m.csv" if trouble == 403 else f"{bucket.address}/bucket/d/m.csv"
    bucket.trouble = lambda asked, key, _: trouble if key == "d/m1.wav" and asked == method else None
    with pytest.raises(corpuslint.RunError, match=r"m1\.wav keeps failing.*no row was dropped"):
        check(url)
    failures = [trouble]
    bucket.trouble = lambda asked, key, _: failures.pop() if key == "d/m1.wav" and failures else None
    assert list(check(url).utterances.kept) == [True, True]


def test_a_refused_shard_or_listing_ends_the_run_without_a_finding(bucket):
    shard("d/s-0.tar", samples([0]))
    url = bucket.upload("d")
    for refused in ("d/s-0.tar", ""):
        bucket.trouble = lambda method, key, _, refused=refused: 403 if key == refused else None
        with pytest.raises(corpuslint.RunError, match="request failed"):
            check(url)


def texts_in(folder):
    for path, data in everything_in(folder).items():
        if path.suffix == ".parquet":
            yield str(pq.read_table(path).to_pydict())
        elif path.suffix == ".arrow":
            yield str(
                (pa.ipc.open_file if data.startswith(b"ARROW") else pa.ipc.open_stream)(data)
                .read_all()
                .to_pydict()
            )
        else:
            yield f"{path} {data.decode(errors='replace')}"


def test_no_password_or_signature_reaches_a_report(bucket):
    clip("d/a.wav", rate=8000), clip("d/b.wav"), shard("d/s.tar", samples([0]) + samples([1], text=""))
    bucket.upload("d")
    bucket.trouble = lambda method, key, query: None if "Signature=SECRET" in query else 403
    home = bucket.address.replace("://", "://me:SECRET@") + "/bucket/d"
    urls = [
        f"{home}/{name}?X-Amz-Signature=SECRET&X-Amz-Expires=60"
        for name in ("a.wav", "b.wav", "c.wav", "s.tar")
    ]
    put("m.csv", "path,text\n" + "".join(f"{url},yes\n" for url in urls[:3]) + f"{urls[0]},too,many\n")
    result = cli("check", "m.csv", urls[3], "--allow-remote", "--profile", STRICT, "-o", "out", "--no-clean")
    assert errors(corpuslint.load_report("out")) == [
        ["wrong-sample-rate"], [], ["missing-audio"], ["malformed-row"], [], ["empty-transcript"],
    ]  # fmt: skip
    assert not [text for text in (result.stdout, result.stderr, *texts_in("out")) if "SECRET" in text]
    check(["m.csv", urls[3]], allow_remote=True, profile=STRICT)
    assert [row["path"] for row in read_csv("out/clean/m.csv")] == [urls[1]]
    assert unpacked("out/clean/s.tar") == as_bytes(samples([0]))


@pytest.mark.parametrize(
    "url",
    ["http://host/my clip.wav?X-Amz-Signature=SECRET", "http://me:p@SECRET@host/a.wav",
     "http://me:p'SECRET@host/a.wav", "HTTP://me:SECRET@host/a.wav"],
)  # fmt: skip
def test_oddly_written_secrets_stay_out_of_the_report_and_in_the_copy(url):
    read_only(put("m.csv", f"path,text\n{url},yes\n"))
    assert [row["path"].lower() for row in read_csv("out/clean/m.csv")] == [url.lower()]
    Path("out/clean/m.csv").unlink()
    assert not [text for text in texts_in("out") if "SECRET" in text]


RUNS = [
    ["http://me:SECRET@host/a.wav"],
    ["http://host/a.wav", "http://me:OTHER@elsewhere/b.wav"],
    ["http://you:THIRD@host/a.wav"],
    ["http://host/a.wav"],
]


def check_urls(urls, name, output):
    return read_only(put(name, "path,text\n" + "".join(f"{url},yes\n" for url in urls)), output=output)


def paths_in(copy):
    return [row["path"] for row in read_csv(copy)]


def test_the_password_of_an_earlier_run_stays_out_of_the_copy():
    for urls in RUNS:
        report = check_urls(urls, "m.csv", "out")
        assert paths_in("out/clean/m.csv") == urls
        assert paths_in(report.rejudge("again").directory / "clean/m.csv") == urls


def test_each_report_keeps_the_passwords_of_its_own_run():
    reports = [check_urls(urls, f"{at}.csv", f"out{at}") for at, urls in enumerate(RUNS)]
    for at, (report, urls) in enumerate(zip(reports, RUNS, strict=True)):
        twice = report.rejudge().rejudge("again")
        assert paths_in(f"again/clean/{at}.csv") == urls
        assert [paths_in(each) for each in twice.write_clean("kept", "chosen")] == [urls]


def test_a_signature_opens_audio_for_its_own_run_and_report_alone(bucket, explore):
    clip("d/a.wav", 8000)
    bucket.upload("d")
    bucket.trouble = lambda method, key, query: None if "Signature=SECRET" in query else 403
    url = f"{bucket.address}/bucket/d/a.wav"
    signed = check(manifest("m.csv", [(f"{url}?X-Amz-Signature=SECRET", "yes")]), allow_remote=True)
    with pytest.raises(corpuslint.RunError, match="403"):
        check(manifest("bare.csv", [(url, "yes")]), "other", allow_remote=True)
    assert explore(signed, allow_remote=True).get("rows/0/waveform")["seconds"] == 0.5


def test_a_signed_manifest_serves_every_use_of_its_report(bucket):
    signed = f"{bucket.address}/bucket/d/{{}}?X-Amz-Signature=SECRET".format
    clip("d/a.wav", rate=8000), clip("d/b.wav")
    put("d/m.csv", f"path,text\n{signed('a.wav')},yes\n{signed('b.wav')},quiz\n")
    bucket.upload("d")
    bucket.trouble = lambda method, key, query: None if "Signature=SECRET" in query else 403
    report = check(signed("m.csv"), allow_remote=True, profile=STRICT, no_html=False)
    assert "<audio" in Path("out/report.html").read_text()
    assert [paths_in(each) for each in report.write_clean("kept", "chosen")] == [[signed("b.wav")]]
    assert "LETTER Q" in cli("alphabet", signed("m.csv")).stdout


def test_a_missing_package_is_named_with_its_extra():
    put("hidden/s3fs.py", "raise ImportError('no s3fs')")
    result = cli("check", "s3://bucket/d", env={"PYTHONPATH": ":".join(["hidden", *sys.path])})
    assert result.returncode == 2 and "s3fs (the `s3` extra)" in result.stderr


def test_what_is_not_in_a_bucket_is_a_usage_error(bucket):
    data_dir("data", {"a": "a.wav"})
    for url, words in (("s3://bucket/none.csv", "no file or folder"), (bucket.upload("data"), "from a disk")):
        with pytest.raises(corpuslint.UsageError, match=words):
            check(url)
