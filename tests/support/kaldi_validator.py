"""What validate_data_dir.sh --no-feats accepts. The tests hold it to that script's own verdicts."""

import itertools
import re
from pathlib import Path

BY_UTTERANCE = (
    "text",
    "segments",
    "feats.scp",
    "vad.scp",
    "utt2dur",
    "utt2num_frames",
    "utt2lang",
    "utt2uniq",
    "utt2warp",
)
BY_RECORDING = ("wav.scp", "reco2dur", "reco2file_and_channel")
BY_SPEAKER = ("spk2utt", "cmvn.scp", "spk2gender", "spk2warp")
VALUES = {
    "utt2spk": lambda fields: len(fields) == 1,
    "segments": lambda fields: len(fields) == 3 and number(fields[2]) > number(fields[1]),
    "wav.scp": lambda fields: not fields or not fields[0].startswith(b"~"),
    "utt2num_frames": lambda fields: fields[0].isdigit() and int(fields[0]) > 0,
    "spk2gender": lambda fields: fields in ([b"m"], [b"f"]),
    "reco2file_and_channel": lambda fields: len(fields) == 2 and fields[1] in (b"A", b"B", b"1"),
    **dict.fromkeys(("utt2dur", "reco2dur"), lambda fields: len(fields) == 1 and number(fields[0]) > 0),
    **dict.fromkeys(("utt2warp", "spk2warp"), lambda fields: 0.5 < number(fields[0]) < 1.5),
}


def number(field):
    return float(re.match(rb"-?[\d.]+", field)[0])


def is_valid(folder):
    raw = {
        path.name: path.read_bytes()
        for path in Path(folder).iterdir()
        if path.name in ("utt2spk", *BY_UTTERANCE, *BY_RECORDING, *BY_SPEAKER)
    }
    if not all(raw.get(name) for name in ("utt2spk", "spk2utt", "text", "wav.scp")):
        return False
    if (
        not all(data.endswith(b"\n") for data in raw.values())
        or re.search(rb"\r|(?<!\w)(</?s>|#0)(?!\w)", raw["text"])
        or b"\r" in raw["utt2spk"]
    ):
        return False
    rows = {name: [line.split() or [b""] for line in data.split(b"\n")[:-1]] for name, data in raw.items()}
    ids = {name: [row[0] for row in lines] for name, lines in rows.items()}
    if not all(a < b for keys in ids.values() for a, b in itertools.pairwise(keys)):
        return False
    if not all(test(row[1:]) for name, test in VALUES.items() for row in rows.get(name, [])):
        return False
    after_id = [re.sub(rb"^\S+", b"", line) for line in raw["utt2spk"].splitlines()]
    recordings = sorted({row[1] for row in rows["segments"]}) if "segments" in rows else ids["utt2spk"]
    wanted = (
        dict.fromkeys(BY_UTTERANCE, ids["utt2spk"])
        | dict.fromkeys(BY_RECORDING, recordings)
        | dict.fromkeys(BY_SPEAKER, ids["spk2utt"])
    )
    return (
        after_id == sorted(after_id)
        and [[utterance, row[0]] for row in rows["spk2utt"] for utterance in row[1:]] == rows["utt2spk"]
        and all(ids[name] == keys for name, keys in wanted.items() if name in ids)
    )
