"""wav.scp commands against the real programs, and segments against Kaldi's tolerances."""

import io
import time
from pathlib import Path

import psutil
import pytest
import soundfile
from builders import check, clip, data_dir, encoded, errors, message, noise, put, rules_by_row, table, tool
from kaldi_validator import is_valid

pytestmark = pytest.mark.slow

COMMANDS = [
    "cat mono.wav |",
    "flac -c -d -s mono.flac |",
    "flac --silent -dc 'with space.flac'|",
    "flac -cds mono.flac | sox -t wav - -t wav - speed 0.9 |",
    "flac -cds mono.flac | sox -t wav - -t wav - speed 1.1 | sox --vol 0.7 -t wav - -t wav - |",
    "sox -t flac mono.flac -r 8k -b 16 -c 1 -e signed -t wav - |",
    "sox stereo.wav -t wav - |",
    "sox stereo.wav -t wavpcm - remix 2 rate 16000 |",
    "sox stereo.wav -r 16000 -c 1 -t wav - speed 1.1 |",
    "sox stereo.wav -t wav - channels 1 trim 0.25 =1.5 |",
    "sox stereo.wav -t wav - trim 0.3 0.77 speed 0.9 |",
    "sox mono.wav -t wav - trim 1.01 |",
    "sox mono.wav -r 8000 -t wav - downsample |",
    "sox mono.wav -t wav - downsample 2 |",
    "sox deep.wav -t wav - |",
    "sox deep.wav -b16 -t wav - |",
    "sox deep.wav -e signed -t wav - |",
    "sox mulaw.wav -t wav - |",
    "sox mulaw.wav -e signed-integer -t wav - |",
    "sox mulaw.wav -b 16 -t wav - |",
    "sox mono.sph -t wav - |",
    "sox mono.ogg -t wav - |",
    "sox -t raw -r 8000 -e signed -b 16 -c 1 mono.raw -t wav - |",
    "ffmpeg -v 8 -i stereo.wav -f wav -acodec pcm_s16le -|",
    "ffmpeg -i stereo.wav -ar 16000 -ac 1 -f wav pipe:1 |",
    "ffmpeg -nostdin -i mono.flac -ar 22050 -f wav - |",
    "ffmpeg -i deep.wav -ss 0.5 -t 1 -f wav - |",
    "ffmpeg -i mono.opus -f wav - |",
    "ffmpeg -i mono.mp3 -ar 8000 -f wav - |",
]
CODECS = {"PCM_16": "pcm_s16", "PCM_24": "pcm_s24", "ULAW": "mulaw"}


def test_commands_give_what_the_real_programs_give():
    for program, flag in (("sox", "--version"), ("flac", "--version"), ("ffmpeg", "-version")):
        tool(program, flag)
    mono = noise(33_333)
    for name in ("mono.wav", "mono.flac", "with space.flac", "mono.ogg", "mono.mp3"):
        clip(name, 33_333)
    clip("stereo.wav", 90_001, rate=44100, channels=2)
    for name, kind in {
        "deep.wav": ("WAV", "PCM_24"),
        "mulaw.wav": ("WAV", "ULAW"),
        "mono.sph": ("NIST",),
        "mono.opus": ("OGG", "OPUS"),
    }.items():
        put(name, encoded(mono, 16000, *kind))
    put("mono.raw", mono.tobytes())
    rows = check(data_dir("d", {f"u{index:02}": value for index, value in enumerate(COMMANDS)})).utterances
    real, ours = {}, {}
    for value, row in zip(COMMANDS, rows.itertuples(), strict=True):
        with soundfile.SoundFile(io.BytesIO(tool("sh", "-c", value[:-1]))) as file:
            real[value] = (file.samplerate, file.channels, CODECS[file.subtype], len(file.read()), "decoded")
        ours[value] = (row.sample_rate, row.channels, row.codec, row.samples, row.audio_checked)
    assert ours == real


def test_sph2pipe_and_archives_need_no_program():
    put("call.sph", encoded(noise(8000, channels=2), 8000, "NIST", "ULAW"))
    first, second = encoded(noise(4000), 8000), encoded(noise(6000), 8000)
    put("w.ark", b"a " + first + b"b " + second)
    audio = {
        "a": "/opt/sph2pipe -f wav -p -c 2 call.sph |",
        "b": "sph2pipe -f wav -c 1 call.sph |",
        "c": "w.ark:2",
        "d": f"wav-copy w.ark:{len(first) + 4} - |",
        "e": "flac -cd call.sph |",
        "f": "sox absent.wav -t wav - |",
    }
    report = check(data_dir("d", audio), sample_rate=8000)
    assert list(report.utterances.samples[:4]) == [8000, 8000, 4000, 6000]
    assert errors(report) == [[], ["wrong-audio-format"], [], [], ["unreadable-audio"], ["missing-audio"]]


HOSTILE = [
    "touch pwned |",
    "cat a.wav; touch pwned |",
    "cat $(touch pwned) |",
    "cat `touch pwned` |",
    "cat a.wav > pwned |",
    "cat a.wav && touch pwned |",
    "cat a.* |",
    "sox '|touch pwned' -t wav - |",
    "sox a.wav -t wav - reverb |",
    "ffmpeg -i concat:a.wav -f wav - |",
    "cat a.wav | wav-reverberate --duration=9 - - |",
]


def test_nothing_is_executed_without_the_flag():
    clip("a.wav")
    report = check(
        data_dir("d", {f"u{index:02}": value for index, value in enumerate(HOSTILE)}), fix=True, no_html=False
    )
    assert [[rule for rule in rules if rule != "duplicate-audio"] for rules in rules_by_row(report)] == [
        ["unchecked-audio"]
    ] * len(HOSTILE)
    assert "Nothing to play" in report.show(0)._repr_html_()
    assert not Path("pwned").exists()
    assert list(table("out/clean/d/wav.scp").values()) == HOSTILE


def test_declared_durations_stand_in_and_say_so():
    folder = data_dir(
        "d",
        {"r": "make-audio |"},
        {"a": "r 0 1", "b": "r 1 3.6", "c": "r 1 1.2"},
        reco2dur={"r": 3},
        text={"a": "a", "b": "b", "c": "ab" * 10},
    )
    report = check(folder)
    assert errors(report) == [[], ["invalid-segment"], ["ctc-infeasible"]]
    assert "declared" in message(report, "invalid-segment")
    assert "declared" in message(report, "ctc-infeasible")
    assert report.utterances.duration.isna().all()


def test_run_commands_ends_a_stalled_group_and_caches_nothing():
    clip("a.wav")
    audio = {"a": "cat a.w*v |", "b": "sleep 613 & sleep 613 |", "c": "echo oops >&2; false |", "d": "yes |"}
    report = check(data_dir("d", audio), run_commands=True, timeout=1)
    assert errors(report) == [[]] + [["unreadable-audio"]] * 3
    assert "oops" in report.findings.message[1]
    time.sleep(0.2)
    assert not [each for each in psutil.process_iter(["cmdline"]) if each.info["cmdline"] == ["sleep", "613"]]
    clip("a.wav", 9000)
    assert check(data_dir("d", {"a": audio["a"]}), run_commands=True).utterances.samples[0] == 9000


def test_segments_have_kaldis_tolerances():
    cases = {
        "0 1": (16000, None),
        "1.00003 1.99997": (32000 - 16000, None),
        "2 3.005": (16000, None),
        "2 3.5": (16000, None),
        "2 3.51": (16000, "invalid-segment"),
        "3 3.4": (0, "invalid-segment"),
        "1 1.1": (1600, "too-short"),
        "1 1.11": (1760, None),
        "2.95 3.2": (800, "too-short"),
        "1 -1": (32000, None),
    }
    segments = {f"u{index}": f"r {times}" for index, times in enumerate(cases)}
    segments |= {
        f"v{index}": f"r {times}" for index, times in enumerate(["-1 1", "2 1", "0 1 1", "0 x", "0"])
    }
    report = check(data_dir("d", {"r": clip("r.wav", 48000)}, segments))
    assert list(report.utterances.samples[:10]) == [samples for samples, _ in cases.values()]
    assert (
        errors(report) == [[rule] if rule else [] for _, rule in cases.values()] + [["invalid-segment"]] * 5
    )
    assert table("out/clean/d/segments")["u9"] == "r 1 3"


@pytest.mark.parametrize("kind", [("WAV",), ("FLAC",), ("OGG",), ("MP3",)])
def test_a_damaged_tail_or_a_silence_costs_only_its_segments(kind):
    samples = noise(60 * 16000)
    samples[9 * 16000 : 16 * 16000] = 0
    data = encoded(samples, 16000, *kind)
    put("r", data[: len(data) * 2 // 3])
    segments = {"a": "r 0 5", "b": "r 10 15", "c": "r 34 38", "d": "r 38 50", "e": "r 55 60"}
    report = check(data_dir("d", {"r": "r"}, segments), profile="generic")
    assert errors(report) == [[], ["silent-audio"], [], ["truncated-audio"], ["truncated-audio"]]
    assert report.summary["decoded"] == 1


def test_a_segment_measures_as_the_same_samples_in_a_file_of_their_own():
    samples = noise(700_000, channels=2)
    put("r.flac", encoded(samples, format="FLAC"))
    put("part.wav", encoded(samples[160_000:640_000, 1]))
    rows = check(
        data_dir("d", {"r": "flac -cds r.flac |", "p": "part.wav"}, {"a": "r 10 40 1", "b": "p 0 30"})
    ).utterances
    columns = ["audio_hash", "peak", "rms_db", "bandwidth_hz"]
    assert list(rows.loc[0, columns]) == list(rows.loc[1, columns])


def test_each_channel_becomes_a_recording():
    samples = noise(32000, channels=2)
    put("r.wav", encoded(samples))
    folder = data_dir(
        "d",
        {"r": "r.wav"},
        {"a": "r 0 1 0", "b": "r 1 2 1", "c": "r 0 2"},
        reco2dur={"r": 2},
        reco2file_and_channel={"r": "r A"},
    )
    assert errors(check(folder)) == [[], [], ["wrong-channel-count"]]
    assert is_valid("out/clean/d")
    assert table("out/clean/d/segments") == {"a": "r-ch0 0 1", "b": "r-ch1 1 2"}
    assert check("out/clean/d", "again").findings.empty
    piped = tool("sh", "-c", table("out/clean/d/wav.scp")["r-ch1"][:-1]) if tool("sox", "--version") else b""
    assert (soundfile.read(io.BytesIO(piped), dtype="int16")[0] == samples[:, 1]).all()


def test_mapped_paths_are_written_into_commands():
    clip("new place/a.flac")
    check(data_dir("d", {"a": "flac -cds /old/a.flac |"}), map_path={"/old": "new place"})
    assert table("out/clean/d/wav.scp") == {"a": f"flac -cds '{Path('new place/a.flac').resolve()}' |"}


@pytest.mark.parametrize(
    "effects",
    [
        "--vol 0.1 a.wav -t wav -",
        "a.wav -t wav - gain -6",
        "a.wav -t wav - norm -3",
        "a.wav -r 8000 -t wav - | sox -t wav - -r 16000 -t wav -",
    ],
)
def test_level_and_band_follow_the_command_into_the_report_and_the_clips(effects):
    clip("a.wav")
    tool("sox", "--version")
    real = soundfile.read(io.BytesIO(tool("sh", "-c", f"sox {effects}")))[0]
    folder = data_dir("d", {"a": f"sox {effects} |"})
    reported, converted = check(folder).utterances, check(folder, to="deepspeech", fix=True).utterances
    assert soundfile.read(converted.audio[0])[0].std() == pytest.approx(real.std(), rel=0.02)
    for rows in (reported, converted):
        assert ("upsampled-audio" in rows.rules[0]) == ("8000" in effects)
        assert "8000" in effects or rows.peak[0] == pytest.approx(abs(real).max(), rel=0.01)


def test_commands_that_give_kaldi_nothing_usable():
    clip("a.flac")
    put("left.wav", encoded(noise(channels=2) * [0, 1] / 32768))
    put("deep.wav", encoded(noise(), subtype="PCM_24"))
    put("adpcm.wav", encoded(noise(), subtype="IMA_ADPCM"))
    cases = {
        "sox a.flac -t wav - vol 0 |": "silent-audio",
        "left.wav": "silent-audio",
        "cat a.flac | sox -t wav - -t wav - |": "unreadable-audio",
        "wav-copy deep.wav - | sox -t wav - -b 16 -t wav - |": "unreadable-audio",
        "sox left.wav -t wav - remix 1,3 |": "unreadable-audio",
        "sox adpcm.wav -t wav - |": "wrong-audio-format",
    }
    assert errors(check(data_dir("d", dict(zip("abcdef", cases, strict=True))))) == [
        [rule] for rule in cases.values()
    ]


def test_the_clean_dir_keeps_every_entry_usable():
    audio = {"r": clip("r.wav", channels=2), "r-ch0": f"./{clip('-a.wav')}", "x": "tool /old/x.wav |"}
    report = check(
        data_dir("d", audio, {"a": "r 0 1 0", "b": "r-ch0 0 1", "c": "x 0 -1"}), map_path="/old=/new"
    )
    assert table("out/clean/d/wav.scp") == {
        "r-ch_0": "sox r.wav -t wav - remix 1 |",
        "r-ch0": "./-a.wav",
        "x": "tool /new/x.wav |",
    }
    assert "still end at -1" in report.summary["notes"][-1]
