"""Published corpora, in the folder that CORPUSLINT_CORPORA names. The figures are from its README."""

import pytest
from builders import check, errors, manifest, read_only, rules_by_row

pytestmark = pytest.mark.slow

RUSSIAN = "deepspeech/data/smoke_test/russian_sample_data"


def counts(report):
    return {name: entry["utterances"] for name, entry in report.summary["by_rule"].items()}


@pytest.mark.parametrize(
    ("name", "options", "rows", "seconds", "facts"),
    [
        ("an4/manifest.csv", {"alphabet": "en"}, 130, 357, {}),
        ("fsdd/manifest.csv", {"sample_rate": 8000}, 300, 129, {}),
        ("librispeech-test-other/manifest.csv", {"profile": "generic", "alphabet": "en"}, 60, 450, {}),
        (f"{RUSSIAN}/ru.csv", {"alphabet": "ru"}, 1, 5.7, {"wrong-declared-value": 1}),
        (
            "common-voice-6.1/ar/validated.tsv",
            {},
            100,
            404,
            {"unnormalized-text": 12, "wrong-sample-rate": 32},
        ),
        ("common-voice-6.1/cv/validated.tsv", {}, 100, 464, {"mixed-script": 7, "wrong-sample-rate": 27}),
        ("common-voice-6.1/ja/validated.tsv", {}, 100, 422, {"quiet-audio": 1, "clipped-audio": 1}),
        ("common-voice-twi/validated.tsv", {}, 225, None, {}),
        ("common-voice-twi", {}, 225, None, {"empty-manifest": 0}),
        ("ljspeech/metadata.csv", {}, 8, 50, {}),
        ("ljspeech/metadata_mp3.csv", {}, 8, 50, {}),
        ("mixed-codecs/manifest.csv", {"profile": "generic"}, 6, 35, {}),
        ("kaldi-yesno/data/test_yesno", {"sample_rate": 8000}, 29, 177, {"invalid-table": 0}),
    ],
)
def test_sound_corpora_lose_no_row(corpora, name, options, rows, seconds, facts):
    report = check(corpora / name, **options)
    assert report.summary["kept"]["utterances"] == report.summary["total"]["utterances"] == rows
    assert seconds is None or report.utterances.duration.sum() == pytest.approx(seconds, abs=1)
    assert facts.items() <= counts(report).items()
    assert counts(report).get("implausible-speech-rate", 0) <= 0.02 * rows


@pytest.mark.parametrize(
    ("name", "rows", "facts"),
    [
        ("common-voice-tsv-only/ru/dev.tsv", 7242, {}),
        ("common-voice-tsv-only/ps/train.tsv", 1609, {}),
        ("common-voice-tsv-only/6.1-sample/as/validated.tsv", 100, {"unnormalized-text": 39}),
        ("common-voice-tsv-only/6.1-sample/pa-IN/validated.tsv", 100, {"unnormalized-text": 17}),
        ("common-voice-tsv-only/6.1-sample/kab/validated.tsv", 100, {"mixed-script": 6}),
        *(
            (f"common-voice-tsv-only/6.1-sample/{code}/validated.tsv", 100, {})
            for code in ("pl", "or", "ru", "th", "zh-CN")
        ),
        ("nemo-manifests/an4/train_manifest.json", 948, {}),
        ("nemo-manifests/librispeech/librispeech_manifest_test.json", 2620, {}),
        ("nemo-manifests/cv-corpus-5.1-2020-06-22/ru/dev.json", 7242, {}),
    ],
)
def test_manifests_without_audio_read_whole(corpora, name, rows, facts):
    report = read_only(corpora / name)
    assert (report.summary["errors"], report.summary["kept"]["utterances"]) == (0, rows)
    assert facts.items() <= counts(report).items()
    assert not report.utterances.transcript.str.contains('""[^"]').any() or "nemo" in name
    assert counts(report).get("implausible-speech-rate", 0) <= 0.02 * rows


def test_known_faults_are_explained(corpora):
    assert (
        check(corpora / "librispeech-lfs-pointers/manifest.csv")
        .findings.message.str.contains("Git LFS pointer")
        .tolist()
        == [True] * 15
    )
    findings = check(
        [corpora / f"deepspeech-user-csv/clips/{name}.csv" for name in ("train", "dev", "test")]
    ).findings
    leaks = findings[findings.rule == "leaked-audio"]
    assert leaks.severity.value_counts().to_dict() == {"error": 43, "warning": 2}  # dev shares 2 with test
    assert errors(check(corpora / "lhotse/test/fixtures/mini_librispeech2")) == [["invalid-segment"], [], []]
    assert (
        counts(
            check(
                corpora / "librispeech-test-other/manifest.csv", profile="nemo-fastconformer", alphabet="en"
            )
        )["ctc-infeasible"]
        == 29
    )
    assert (
        check(corpora / "an4/test_manifest.json")
        .summary["alerts"][0]
        .endswith(f"/an4={(corpora / 'an4').resolve()}")
    )


def test_format_samples_are_never_called_corrupt_when_valid(corpora):
    folders = (corpora / f"formats-{name}" for name in ("containers", "flac", "scipy-wav"))
    files = sorted(
        path for each in folders for path in each.rglob("*") if path.is_file() and "LICENSE" not in path.name
    )
    report = check(
        manifest("m.csv", [(path, "a") for path in files]),
        profile="generic",
        select="missing-audio,empty-audio,unreadable-audio,truncated-audio",
    )
    faulty = {
        path.stem.removeprefix("test-44100Hz-le-1ch-4bytes-")
        for path, rules in zip(files, rules_by_row(report), strict=True)
        if rules
    }
    assert faulty == {"early-eof", "early-eof-no-data", "incomplete-chunk"}


def test_common_voice_goes_straight_to_training(corpora):
    report = check(corpora / "common-voice-twi/test.tsv", unsafe_fixes=True, to="deepspeech")
    again = check("out/clean/test.csv", "again")
    assert (again.summary["errors"], again.summary["kept"]) == (0, report.summary["kept"])
    assert report.utterances.kept.all()
