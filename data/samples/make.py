"""Make the sample corpora: synthetic speech from espeak-ng, mostly sound, with planted faults.

Run `python data/samples/make.py` with espeak-ng installed. planted.csv lists what each fault should give.
"""

import csv
import io
import json
import re
import shutil
import subprocess
import tarfile
import textwrap
import unicodedata
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pysubs2
import soundfile
import soxr
import yaml
from numpy.typing import NDArray

HERE = Path(__file__).parent
RATE = 16000
Audio = NDArray[np.float64]

ENGLISH = (
    "open the window", "the bread is warm", "call me at noon", "we missed the bus", "bring a red pen",
    "the dog is asleep", "turn left here", "it may rain today", "she plays the flute", "shut the gate",
    "the soup needs salt", "my boots are wet", "light the stove", "he lost his keys", "count the chairs",
    "the lake is frozen", "pass the butter", "feed the hens", "the road is closed", "water the roses",
    "sweep the porch", "the tea is ready", "mend the fence", "pick some plums", "wind the clock",
    "the moon is full", "fold the map", "ring the bell",
)  # fmt: skip
RUSSIAN = (
    "открой окно", "хлеб ещё тёплый", "позвони мне днём", "поезд уже ушёл", "собака спит", "поверни налево",
    "завтра будет дождь", "закрой ворота", "чай уже готов", "он потерял ключи", "озеро замёрзло",
    "передай масло", "дорога закрыта", "полей цветы", "заведи часы", "мой новый дом",
)  # fmt: skip
KALDI = {
    "ann": ("the ferry is late", "buy fresh eggs", "lock the shed"),
    "bob": ("the hill is steep", "dry the cups", "stack the wood"),
}
ANNOUNCEMENT = "This recording is in the public domain. It is read for you by a machine, with no rehearsal."
HEADING = "CHAPTER IV"
STORY = (
    "The ferry left the island at seven, as it did on every working day. Martha stood at the rail with a"
    " basket of eggs, and watched the harbour grow small behind her. Nobody else had come on deck. The wind"
    " was cold, and it smelled of salt and engine oil.",
    "Halfway across the sound, the engine coughed twice and stopped. The captain climbed down from the"
    " bridge, wiped his hands on a rag, and asked whether anyone had a piece of wire. A farmer searched his"
    " pockets. A teacher offered the spring from her pencil case, but it was far too thin.",
    "Older maps show a second landing on the northern shore, which was given up after the great storm. Its"
    " stones were later used to build the school.",
    "Martha looked at the handle of her basket. It was bound with good copper wire, which her father had"
    " twisted there many years before. She put the eggs into her hat, one by one, and began to unwind it."
    " Would it be long enough? The captain measured it against his arm, nodded, and went below.",
    "For a quarter of an hour they heard nothing but gulls and hammering. Then the deck began to tremble,"
    " black smoke rose from the funnel, and the farmer cheered so loudly that his dog hid under a bench."
    " They reached the mainland just as the market opened.",
    "She sold every egg before noon, and bought a new basket with the money. From that day on, the captain"
    " would never take her fare. He kept a roll of wire beside the wheel, though he did not need it again.",
)
UNSPOKEN = STORY[2]
INTERVIEW = (
    "Good morning, and welcome to the garden.|Today we are talking about bees.|How many hives do you keep?",
    "I have twelve at the moment.|Most of them stand behind the orchard,|where the hedge keeps off the wind.",
    "What is the first job of the spring?",
    "I wait for a warm afternoon,|and then I lift each lid and look for the queen.|If she is laying well,"
    " I leave them in peace.|If the food has run low, I give them sugar and water.",
    "Does the honey taste the same every year?",
    "No, it never does.|After a dry summer it is dark and strong,|because the bees fly up to the heather."
    "|Last year it was pale, and tasted of clover.",
    "What would you say to somebody who wants to begin?",
    "Find a neighbour who has done it for years.|Watch for a whole season before you buy anything."
    "|Move slowly, and do not be ashamed to wear gloves.",
    "Thank you very much for showing us around.|Next week we visit a mill that still grinds flour.",
)
LATE_SECONDS = 3
VOICES = ("f1", "f2", "f4", "f5", "m1", "m2", "m4", "m5", "m6")

planted: list[tuple[str, str, str]] = []
noise = np.random.default_rng(0)


def speak(text: str, voice: str) -> Audio:
    wav = subprocess.run(
        ["espeak-ng", "-v", voice, "-z", "--stdout", text], capture_output=True, check=True
    ).stdout
    samples, rate = soundfile.read(io.BytesIO(wav))
    speech = np.pad(0.6 * soxr.resample(samples, rate, RATE), RATE // 16)
    return speech + noise.normal(0, 0.001, len(speech))  # a room is never digitally silent


def wav_bytes(samples: Audio, rate: int = RATE, subtype: str = "PCM_16") -> bytes:
    file = io.BytesIO()
    soundfile.write(file, samples, rate, subtype, format="WAV")
    return file.getvalue()


def through_telephone(samples: Audio) -> Audio:
    return soxr.resample(soxr.resample(samples, RATE, 8000), 8000, RATE)


# By position in the list of sentences: the rule that should fire, and how the fault is made.
AudioFaults = dict[int, tuple[str, Callable[[Audio], bytes | None]]]
TextFaults = dict[int, tuple[str, Callable[[str], str]]]
ENGLISH_AUDIO: AudioFaults = {
    2: ("truncated-audio", lambda samples: wav_bytes(samples)[: len(samples)]),
    5: ("wrong-sample-rate", lambda samples: wav_bytes(soxr.resample(samples, RATE, 22050), 22050)),
    7: ("unreadable-audio", lambda _: b"<!doctype html><html><h1>404 Not Found</h1></html>\n"),
    9: ("wrong-channel-count", lambda samples: wav_bytes(np.stack([samples, samples / 2], axis=1))),
    11: ("upsampled-audio", lambda samples: wav_bytes(through_telephone(samples))),
    13: ("missing-audio", lambda _: None),
    15: ("clipped-audio", lambda samples: wav_bytes(np.clip(6 * samples, -1, 1))),
    17: ("silent-audio", lambda samples: wav_bytes(0 * samples)),
}
ENGLISH_TEXT: TextFaults = {
    3: ("out-of-alphabet", str.capitalize),
    19: (
        "ctc-infeasible",
        lambda text: f"{text} and then weed the beds and rake the leaves and sweep the path by the door",
    ),
}
RUSSIAN_AUDIO: AudioFaults = {4: ("too-short", lambda samples: wav_bytes(samples[4000:4300]))}
RUSSIAN_TEXT: TextFaults = {
    2: ("mojibake", lambda text: text.encode().decode("cp1251")),
    7: ("mixed-script", lambda text: text.replace("о", "o", 1)),
    9: ("invisible-character", lambda text: text.replace(" ", " \u200b", 1)),
    12: ("out-of-alphabet", lambda text: text.capitalize() + "!"),
    15: ("unnormalized-text", lambda text: unicodedata.normalize("NFD", text)),
}


def clips(
    language: str, sentences: tuple[str, ...], audio_faults: AudioFaults, text_faults: TextFaults
) -> list[list[object]]:
    (HERE / language / "clips").mkdir(parents=True)
    rows: list[list[object]] = []
    for index, sentence in enumerate(sentences):
        name = f"clips/{language}_{index:02}.wav"
        data = audio_faults.get(index, ("", wav_bytes))[1](speak(sentence, language))
        if data is not None:
            (HERE / language / name).write_bytes(data)
        rows.append([name, len(data or b""), text_faults.get(index, ("", str))[1](sentence)])
        planted.extend(
            (language, name, faults[index][0]) for faults in (audio_faults, text_faults) if index in faults
        )
    return rows


def write_csv(
    path: Path, header: tuple[str, ...], rows: list[list[object]] | list[tuple[str, str, str]]
) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([header, *rows])


def make_kaldi() -> None:
    (HERE / "kaldi/audio").mkdir(parents=True)
    tables: dict[str, list[str]] = {
        name: [] for name in ("text", "segments", "utt2spk", "spk2utt", "wav.scp")
    }
    for (speaker, sentences), voice in zip(KALDI.items(), ("en+f3", "en+m3"), strict=True):
        parts = [speak(sentence, voice) for sentence in sentences]
        ends = np.cumsum([len(part) for part in parts]) / RATE
        ids = [f"{speaker}-{index + 1}" for index in range(len(parts))]
        for name, sentence, start, end in zip(ids, sentences, [0, *ends], ends, strict=False):
            tables["text"].append(f"{name} {sentence}")
            tables["utt2spk"].append(f"{name} {speaker}")
            tables["segments"].append(f"{name} {speaker}_day1 {start:.2f} {end + 2 * (name == 'bob-3'):.2f}")
        tables["spk2utt"].append(" ".join([speaker, *ids]))
        soundfile.write(HERE / f"kaldi/audio/{speaker}.flac", np.concatenate(parts), RATE, "PCM_16")
        tables["wav.scp"].append(f"{speaker}_day1 flac -c -d -s audio/{speaker}.flac |")
    tables["text"][1] += " </s>"
    tables["utt2spk"].reverse()
    planted.extend(
        [
            ("kaldi", "bob-3", "invalid-segment"),
            ("kaldi", "ann-2", "reserved-symbol"),
            ("kaldi", "", "unsorted-table"),
        ]
    )
    (HERE / "kaldi/data/train").mkdir(parents=True)
    for name, lines in tables.items():
        (HERE / "kaldi/data/train" / name).write_text("".join(f"{line}\n" for line in lines), "utf-8")


def make_dataset(english: list[list[object]]) -> None:
    """Some of the English clips again, as `push_to_hub` lays a dataset out."""
    shards = {
        "train-00000-of-00002": (0, 1, 2, 4),
        "train-00001-of-00002": (5, 6, 8, 10),
        "test-00000-of-00001": (26, 27),
    }
    text = {"dtype": "string", "_type": "Value"}
    features = {"id": text, "audio": {"sampling_rate": RATE, "_type": "Audio"}, "text": text}
    (HERE / "hf/data").mkdir(parents=True)
    for name, indices in shards.items():
        paths = [HERE / "en" / str(english[index][0]) for index in indices]
        columns = {
            "id": [path.stem for path in paths],
            "audio": [{"bytes": path.read_bytes(), "path": path.name} for path in paths],
            "text": [english[index][2] for index in indices],
        }
        table = pa.table(columns, metadata={"huggingface": json.dumps({"info": {"features": features}})})
        pq.write_table(table, HERE / f"hf/data/{name}.parquet", compression="zstd")
        planted.extend(("hf", f"en_{at:02}", ENGLISH_AUDIO[at][0]) for at in indices if at in ENGLISH_AUDIO)
    rows = {"train": 8, "test": 2}
    header = {
        "configs": [
            {
                "config_name": "default",
                "data_files": [{"split": each, "path": f"data/{each}-*"} for each in rows],
            }
        ],
        "dataset_info": {"splits": [{"name": each, "num_examples": rows[each]} for each in rows]},
    }
    card = f"---\n{yaml.safe_dump(header, sort_keys=False)}---\nSynthetic speech from espeak-ng.\n"
    (HERE / "hf/README.md").write_text(card, "utf-8")


def make_shards(english: list[list[object]]) -> None:
    """And again, as a WebDataset."""
    (HERE / "shards").mkdir()
    for number, indices in enumerate(((0, 1, 2, 4), (5, 6, 8, 10))):
        with tarfile.open(HERE / f"shards/train-{number:03}.tar", "w") as tar:
            for at in indices:
                audio, text = (HERE / "en" / str(english[at][0])).read_bytes(), str(english[at][2]).encode()
                for ending, data in (("wav", audio), ("txt", text)):
                    member = tarfile.TarInfo(f"en_{at:02}.{ending}")
                    member.size = len(data)
                    tar.addfile(member, io.BytesIO(data))
        planted.extend(
            ("shards", f"en_{at:02}", ENGLISH_AUDIO[at][0]) for at in indices if at in ENGLISH_AUDIO
        )


def make_listening() -> None:
    """Enough speech to learn from, in sound files. Only listening finds what is wrong."""
    (HERE / "listen/clips").mkdir(parents=True)
    pairs = [(one, ENGLISH[(at + step) % len(ENGLISH)]) for step in (5, 11) for at, one in enumerate(ENGLISH)]
    said = [f"{one} and {other}" for one, other in pairs]
    names = [f"clips/{index:02}.ogg" for index in range(len(said))]
    for index, (name, sentence) in enumerate(zip(names, said, strict=True)):
        samples = speak(sentence, f"en+{('m3', 'm2', 'm1')[index % 3]}")
        soundfile.write(HERE / "listen" / name, samples, RATE, "OPUS", compression_level=0.93)
    wrong = {4: said[20], 13: pairs[13][0], 27: f"{said[27]} before the shop closes"}
    shifted = {index: said[index + 1] for index in range(40, 45)}
    misworded = {33: said[33].replace("asleep", "hammering"), 36: said[36].replace("water ", "")}
    texts = dict(enumerate(said)) | wrong | misworded | shifted
    write_csv(HERE / "listen/train.csv", ("path", "text"), [[names[at], text] for at, text in texts.items()])
    planted.extend(("listen", names[at], "mismatched-transcript") for at in wrong | shifted)
    planted.extend(("listen", names[at], "shifted-transcripts") for at in shifted)
    planted.extend(("listen", names[at], "mismatched-words") for at in misworded)


def with_pause(text: str, voice: str, seconds: float) -> Audio:
    return np.concatenate([speak(text, voice), noise.normal(0, 0.001, int(seconds * RATE))])


def write_opus(path: Path, samples: Audio) -> None:
    soundfile.write(path, samples, RATE, "OPUS", compression_level=0.97)


def make_book() -> None:
    """A recording to segment. Its text lacks the announcement, and has a heading and a paragraph too many."""
    (HERE / "book").mkdir()
    said = re.split(r"(?<=[.?]) ", " ".join([ANNOUNCEMENT, *(each for each in STORY if each != UNSPOKEN)]))
    write_opus(HERE / "book/ferry.ogg", np.concatenate([with_pause(each, "en+m3", 0.5) for each in said]))
    paragraphs = [textwrap.fill(each, 80) for each in (HEADING, *STORY)]
    (HERE / "book/ferry.txt").write_text("\n\n".join(paragraphs) + "\n", "utf-8")


def make_interview() -> None:
    """Two voices take turns, and their subtitles are late."""
    (HERE / "interview").mkdir()
    parts, cues = [], pysubs2.SSAFile()
    for number, turn in enumerate(INTERVIEW):
        name, voice = (("Ann", "en+f3"), ("Bob", "en+m3"))[number % 2]
        for line in turn.split("|"):
            start = 1000 * LATE_SECONDS + sum(map(len, parts)) * 1000 // RATE
            parts.append(with_pause(line, voice, 0.4))
            cues.append(
                pysubs2.SSAEvent(start, start + len(parts[-1]) * 1000 // RATE - 400, f"{name}: {line}")
            )
    write_opus(HERE / "interview/bees.ogg", np.concatenate(parts))
    cues.save(str(HERE / "interview/bees.srt"))


def make_voices() -> None:
    """Enough speakers to split. Each reads a few phrases that no other does."""
    (HERE / "voices/clips").mkdir(parents=True)
    phrases = [each for each in re.split(r"[,.?] ?", " ".join(STORY).lower()) if 3 <= len(each.split()) <= 12]
    rows = []
    for number, phrase in enumerate(phrases[: 4 * len(VOICES)]):
        rows.append((f"clips/{number:02}.ogg", phrase, voice := VOICES[number // 4]))
        write_opus(HERE / "voices" / rows[-1][0], speak(phrase, f"en+{voice}"))
    write_csv(HERE / "voices/clips.csv", ("path", "text", "speaker"), rows)


def main() -> None:
    for folder in ("en", "ru", "kaldi", "hf", "shards", "listen", "book", "interview", "voices"):
        shutil.rmtree(HERE / folder, ignore_errors=True)
    header = ("wav_filename", "wav_filesize", "transcript")
    english = clips("en", ENGLISH, ENGLISH_AUDIO, ENGLISH_TEXT)
    write_csv(HERE / "en/train.csv", header, english[:25])
    write_csv(HERE / "en/dev.csv", header, english[24:])
    planted.append(("en", str(english[24][0]), "leaked-audio"))
    write_csv(HERE / "ru/train.csv", header, clips("ru", RUSSIAN, RUSSIAN_AUDIO, RUSSIAN_TEXT))
    make_kaldi()
    make_dataset(english)
    make_shards(english)
    make_listening()
    make_book()
    make_interview()
    make_voices()
    write_csv(HERE / "planted.csv", ("corpus", "id", "rule"), planted)


if __name__ == "__main__":
    main()
