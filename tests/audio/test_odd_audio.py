"""Unusual files are kept and damaged ones dropped. Soundfile and Kaldi say what their trainers get."""

import re
from pathlib import Path

import numpy as np
import pytest
import soundfile
from builders import check, data_dir, encoded, errors, jsonl, manifest, message, noise, put, table, tool
from odd_audio import SIGNAL, damaged_files, seconds_of, sound_files

pytestmark = pytest.mark.slow

PADDING = 0.15  # seconds that a lossy codec may add or a decoder leave out


def listed(files):
    return manifest("m.csv", [(put(name, data), "a") for name, data in files.items()])


def by_name(files, values):
    return dict(zip(files, values, strict=True))


def test_every_sound_file_is_kept_with_its_whole_length():
    files = sound_files()
    report = check(listed(files), profile="generic", ignore="corpus")
    assert by_name(files, errors(report)) == {name: [] for name in files}
    assert by_name(files, report.utterances.duration) == {
        name: pytest.approx(seconds_of(name), abs=PADDING * (1 + name.startswith("twice"))) for name in files
    }
    warned = report.findings.id[report.findings.rule == "unfinished-header"]
    assert sorted(Path(name).name for name in warned) == ["gstreamer.wav", "stale.wav", "twice.wav"]


def test_every_damaged_file_is_dropped_with_one_error():
    files = damaged_files()
    found = by_name(files, errors(check(listed(files), profile="generic", ignore="corpus")))
    allowed = (["truncated-audio"], ["unreadable-audio"])
    assert {name: rules for name, rules in found.items() if rules not in allowed} == {}


@pytest.mark.parametrize("extension", ["flac", "oga"])
def test_a_cut_flac_is_said_to_hold_what_ffmpeg_gets_from_it(extension):
    put("long.wav", encoded(noise(20 * 16000)))
    tool("ffmpeg", "-i", "long.wav", f"long.{extension}")
    data = Path(f"long.{extension}").read_bytes()
    report = check(listed({f"cut.{extension}": data[: len(data) * 2 // 3]}), profile="generic")
    held = len(tool("ffmpeg", "-i", f"cut.{extension}", "-f", "s16le", "-")) / 32000
    said = re.findall(r"([\d.]+) s\b", message(report, "truncated-audio"))[-1]
    assert 12 < held < 14
    assert float(said) == pytest.approx(held, abs=0.1)


def read_like_nemo(path, seconds, offset=0):
    try:
        with soundfile.SoundFile(path) as file:
            if offset:
                file.seek(int(offset * file.samplerate))
            return file.read(int(seconds * file.samplerate))
    except soundfile.LibsndfileError:
        return np.empty(0)


def test_nemo_keeps_what_soundfile_reads_whole_and_fix_converts_the_rest():
    files = sound_files()
    loads = {
        name: len(read_like_nemo(put(name, data), 99)) / 16000 > seconds_of(name) - PADDING
        for name, data in files.items()
    }
    assert not any(loads[name] for name in ("piped.flac", "plain.oga", "untagged.mp3", "twice.flac"))
    path, options = listed(files), {"profile": "nemo-conformer", "ignore": "corpus"}
    report = check(path, **options)
    assert by_name(files, report.utterances.kept) == loads
    assert "mp3/mp3" not in "".join(report.findings.message)

    fixed = check(path, fix=True, to="nemo", **options).utterances
    assert fixed.kept.all()
    assert by_name(files, fixed.original_audio.isna()) == loads
    for name, audio in by_name(files, fixed.audio).items():
        samples = read_like_nemo(audio, 99)
        assert len(samples) / 16000 > seconds_of(name) - PADDING, name
        assert samples.std() == pytest.approx(SIGNAL.std() / 32768, rel=0.4), name
    assert check("out/clean/m.jsonl", "again", **options).utterances.kept.all()


def test_joined_files_do_not_look_passed_when_only_headers_are_read():
    path = listed({name: sound_files()[name] for name in ("twice.flac", "twice.ogg", "plain.wav")})
    unchecked = check(path, profile="nemo-conformer", depth="header").summary["unchecked"]
    assert {"rule": "wrong-audio-format", "reason": "--depth header skips it", "utterances": 2} in unchecked


def test_an_offset_needs_a_file_in_which_soundfile_can_seek():
    kinds = [(subtype, offset) for subtype in ("GSM610", "G721_32", "IMA_ADPCM") for offset in (0, 1)]
    rows = [
        {"audio_filepath": str(put(f"{subtype}.wav", encoded(SIGNAL, subtype=subtype))), "offset": offset}
        for subtype, offset in kinds
    ]
    path = jsonl("m.json", [row | {"duration": 1, "text": "a"} for row in rows])
    loads = [len(read_like_nemo(row["audio_filepath"], 1, row["offset"])) == 16000 for row in rows]
    assert not all(loads)
    assert list(check(path, profile="nemo-conformer").utterances.kept) == loads
    fixed = check(path, profile="nemo-conformer", fix=True).utterances
    for audio, (_, offset) in zip(fixed.audio, kinds, strict=True):
        assert len(read_like_nemo(audio, 1, offset)) == 16000


def seconds_by_kaldi(scp):
    lines = tool("wav-to-duration", "--read-entire-file", f"scp,p:{scp}", "ark,t:-").decode().splitlines()
    return {name: float(seconds) for name, seconds in map(str.split, lines)}


def test_a_wav_scp_entry_is_kept_if_kaldi_gets_all_of_its_audio():
    for program in ("sox", "flac"):
        tool(program, "--version")
    entries = {}
    for name, data in sound_files().items():
        put(name, data)
        entries[f"sox {name} -b 16 -e signed -t wav - |"] = name
        if name.endswith(".wav"):
            entries |= {name: name, f"sox --ignore-length {name} -b 16 -e signed -t wav - |": name}
        if name.endswith((".flac", ".oga")):
            entries[f"flac -cds {name} |"] = name
        if name.startswith("id3v2") or name in ("stale.wav", "unpadded.wav", "twice.ogg"):
            entries[f"ffmpeg -nostdin -v 8 -i {name} -f wav - |"] = name
    entries["sox -t mp3 mp3-named.wav -b 16 -t wav - |"] = "mp3-named.wav"
    folder = data_dir("d", {f"u{index:03}": value for index, value in enumerate(entries)})
    real = seconds_by_kaldi("d/wav.scp")
    rows = check(folder, ignore="corpus").utterances
    whole = [
        real.get(id, 0) > seconds_of(name) - PADDING
        for id, name in zip(rows.id, entries.values(), strict=True)
    ]
    assert by_name(entries, rows.kept) == by_name(entries, whole)
    for value, row in by_name(entries, rows.itertuples()).items():
        slack = PADDING if "mp3" in value or "twice" in value else 0.005  # decoders differ in their padding
        assert not row.kept or row.duration == pytest.approx(real[row.id], abs=slack), value


def test_fix_makes_every_plain_entry_readable_to_kaldi():
    files = sound_files()
    folder = data_dir("d", {name: put(name, data) for name, data in files.items()})
    assert check(folder, fix=True, ignore="corpus").utterances.kept.all()
    real = seconds_by_kaldi("out/clean/d/wav.scp")
    assert [name for name in files if real.get(name, 0) < seconds_of(name) - PADDING] == []


def test_a_segment_that_ends_at_minus_one_must_be_long_enough_for_kaldi():
    starts = {f"u{index}": start for index, start in enumerate((2.85, 2.895, 2.9, 2.901, 2.95))}
    segments = {name: f"r {start} -1" for name, start in starts.items()}
    report = check(data_dir("d", {"r": put("r.wav", encoded(SIGNAL))}, segments))

    def extracted(folder):
        tool("extract-segments", f"scp:{folder}/wav.scp", f"{folder}/segments", "ark,scp:cut.ark,cut.scp")
        return sorted(table("cut.scp"))

    assert errors(report) == [[], [], ["too-short"], ["too-short"], ["too-short"]]
    assert extracted("out/clean/d") == ["u0", "u1"]


def test_a_declared_length_stands_in_for_an_end_of_minus_one():
    folder = data_dir("d", {"r": "make-audio |"}, {"a": "r 2 -1", "b": "r 2.95 -1"}, reco2dur={"r": 3})
    assert errors(check(folder)) == [[], ["too-short"]]


def test_the_published_odd_files_are_what_their_names_say(corpora):
    paths = sorted((corpora / "formats-odd").iterdir())
    rows = check(
        manifest("m.csv", [(path, "a") for path in paths]), profile="generic", ignore="corpus"
    ).utterances
    assert by_name(paths, rows.kept) == {path: not path.name.startswith("bad") for path in paths}
    assert (rows.duration[rows.kept] > 3.74).all()
