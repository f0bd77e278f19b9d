"""Writes the inputs and reports in the folder that is its argument. See README.md before running it."""

import os
import shutil
import struct
import sys
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "support"))
import toy_speech
from builders import check, clip, data_dir, encoded, jsonl, manifest, noise, put
from stored_forms import every_form, made

from corpuslint import load_report

# Reports hold absolute paths, and this one says nothing of the machine.
MADE_IN = Path("/tmp/corpus")
SHORT = 4000
# A shard is known by its size and time, and git keeps no times.
MODIFIED = 1_700_000_000


def run(name, inputs, **options):
    for path in Path().rglob("*"):
        if "reports" not in path.parts:
            os.utime(path, (MODIFIED, MODIFIED))
    return check(inputs, f"reports/{name}", no_cache=True, **options)


def deepspeech():
    put("ds/alphabet.txt", "".join(f"{each}\n" for each in " abcdefghijklmnopqrstuvwxyzдао") + "a\n")
    for seed, name in enumerate(["sound", "spaced", "mixed", "capital", "crowded", "dev", "shared"]):
        clip(f"ds/clips/{name}.wav", SHORT, seed)
    clip("ds/clips/longer.wav", 2 * SHORT, 7)
    clip("ds/clips/slow.wav", SHORT, 8, rate=8000)
    put("ds/clips/cut.wav", encoded(noise(SHORT))[:2000])
    put("ds/clips/quiet.wav", encoded(noise(SHORT, 9) // 100))
    train = {
        "sound": "yes",
        "spaced": "a  b",
        "mixed": "дa",
        "capital": "say Hi",
        "crowded": "far too many letters",
        "longer": "go on",
        "slow": "slow",
        "cut": "cut",
        "quiet": "hush",
        "absent": "gone",
        "shared": "leak",
    }
    for name, rows in (("train", train), ("dev", {"dev": "yes", "shared": "leak"})):
        manifest(f"ds/{name}.csv", [(f"clips/{key}.wav", text) for key, text in rows.items()])
    put("ds/train.csv", Path("ds/train.csv").read_text("utf-8") + "clips/sound.wav,1,one,too many\n")
    return ["ds/train.csv", "ds/dev.csv"], {"alphabet": "ds/alphabet.txt"}


def archive(path, contents):
    data, entries = b"", {}
    for name, content in contents.items():
        data += f"{name} ".encode()
        entries[name] = f"{path}:{len(data)}"
        data += content
    put(Path("recipe", path), data)
    return entries


def matrix(rows, columns, value=1.0):
    values = np.full((rows, columns), value, "<f4")
    return b"\0BFM " + struct.pack("<bibi", 4, rows, 4, columns) + values.tobytes()


def kaldi():
    clip("recipe/audio/plain.wav", 3 * SHORT, 10)
    clip("recipe/audio/fast.wav", 2 * SHORT, 11)
    clip("recipe/audio/wide.flac", 2 * SHORT, 12, rate=22050)
    put("recipe/audio/bare.raw", noise(SHORT, 13).tobytes())
    audio = {
        "ark": archive("audio/wav.ark", {"ark": encoded(noise(SHORT, 14))})["ark"],
        "ffmpeg": "ffmpeg -i audio/wide.flac -ar 16000 -ac 1 -f wav - |",
        "plain": "audio/plain.wav",
        "raw": "sox -t raw -r 16000 -e signed -b 16 -c 1 audio/bare.raw -t wav - |",
        "shell": "make-audio --seed 1 |",
        "speed": "sox audio/fast.wav -t wav - speed 1.1 |",
    }
    segments = {f"ann-{name}": f"{name} 0 0.25" for name in audio} | {
        "bob-late": "plain 2 2.25",
        "bob-longer": "plain 0.25 0.75",
        "bob-nan": "speed 0.2 0.45",
    }
    # 0.25 s is 23 frames.
    features = {name: matrix(23, 3) for name in segments}
    features |= {"bob-longer": matrix(48, 3), "bob-nan": matrix(23, 3, np.nan)}
    data_dir(
        "recipe/data/train",
        audio,
        segments,
        text={name: name[4:] for name in segments},
        utt2spk={name: name[:3] for name in segments},
        feats_scp=archive("mfcc/feats.ark", features),
        cmvn_scp=archive("mfcc/cmvn.ark", dict.fromkeys(["ann", "bob"], matrix(2, 4))),
    )
    return ["recipe/data/train"], {}


def fixed():
    rows = [
        (clip("fix/sound.wav", SHORT, 20), "yes"),
        (clip("fix/stereo.wav", SHORT, 21, channels=2), "Two"),
        (clip("fix/fast.flac", 4 * SHORT, 22, rate=32000), " it’s  so"),
        (clip("fix/hidden.wav", SHORT, 23), "a\u200bb"),
        (clip("fix/digit.wav", SHORT, 24), "4 u"),
    ]
    manifest("fix/all.csv", [(path.name, text) for path, text in rows])
    put("fix/all.csv", Path("fix/all.csv").read_text("utf-8").replace("sound.wav,8044", "sound.wav,1"))
    return ["fix/all.csv"], {"alphabet": "en", "fix": True}


def nemo():
    clip("nemo/talk.wav", 4 * SHORT, 30)
    spans = [(0, 0.25, "one"), (0.25, 0.5, "two"), (0.75, 0.25, ""), (0, 0.25, "won"), (3, 0.25, "late")]
    jsonl(
        "nemo/spans.json",
        [{"audio_filepath": "talk.wav", "offset": at, "duration": length, "text": text, "lang": "en"}
         for at, length, text in spans],
    )  # fmt: skip
    return ["nemo/spans.json"], {"profile": "nemo-quartznet"}


def listening():
    """Row 1 has another's text, row 3 half of its own, and row 5 was heard otherwise. Row 40 is row 7."""
    texts = {1: toy_speech.sentence(900), 3: " ".join(toy_speech.sentence(3).split()[:3])}
    records = []
    for row in range(41):
        said = toy_speech.sentence(7 if row == 40 else row)
        samples = toy_speech.speech(said) // (2 if row == 40 else 1)
        put(f"heard/{row}.ogg", encoded(samples, format="OGG"))
        heard = toy_speech.sentence(901) if row == 5 else said
        records.append({"path": f"{row}.ogg", "text": texts.get(row, said), "pred_text": heard})
    return [jsonl("heard/all.jsonl", records)], {"depth": "listen"}


def shards():
    rows = [made(0, SHORT, "yes", None, "flac"), made(1, SHORT, "", None, "flac")]
    rows += [made(2, SHORT, "a  b", None, "flac"), made(3, SHORT, "no", "rate", "flac")]
    os.mkdir("forms")
    os.chdir("forms")
    every_form(rows)
    os.chdir("..")
    kept = ["wds", "nemo", "shar", "wenet", "hf.parquet", "hf.arrow"]
    for path in Path("forms").iterdir():
        if path.name not in kept:
            shutil.rmtree(path) if path.is_dir() else path.unlink()
    inputs = [f"forms/{name}".replace("wenet", "wenet/data.list") for name in kept]
    return inputs, {"profile": "wav2vec2", "fix": True, "ignore": "duplicate-audio,duplicate-id"}


def decided():
    """It has a drop, an edit and a keep, and the first report as its baseline."""
    inputs, options = ["ds/train.csv", "ds/dev.csv"], {"alphabet": "ds/alphabet.txt"}
    report, file = load_report("reports/deepspeech"), "ds/decisions.csv"
    report.decide("clips/longer.wav", "drop", note="a cough", decisions=file)
    report.decide("clips/capital.wav", "edit", transcript="say hi", decisions=file)
    report.decide("clips/quiet.wav", "keep", decisions=file)
    return inputs, options | {"decisions": file, "baseline": "reports/deepspeech"}


def main(target):
    if target.exists():
        sys.exit(f"{target} exists, and released reports are never made again.")
    MADE_IN.mkdir()
    try:
        os.chdir(MADE_IN)
        for make in (deepspeech, kaldi, fixed, nemo, listening, shards, decided):
            inputs, options = make()
            run(make.__name__, inputs, **options)
        shutil.copytree(MADE_IN, target)
    finally:
        shutil.rmtree(MADE_IN)


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute())
