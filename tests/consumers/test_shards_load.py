"""webdataset, `datasets` and NeMo load every sample of a clean copy of tar shards."""

import io
from pathlib import Path

import pytest
import soundfile
from builders import STRICT, check, clip, data_dir, oracle
from tars import samples, shard, sound

webdataset = pytest.importorskip("webdataset")
datasets = pytest.importorskip("datasets")


def to_train_on(report):
    (entry,) = report.summary["by_input"].values()
    return f"out/{entry['train_on']}"


def kept(report):
    return report.utterances[report.utterances.kept][["samples", "transcript"]].values.tolist()


def loaded(shards, audio):
    for sample in webdataset.WebDataset(shards, shardshuffle=False).decode():
        text = sample["txt"] if "txt" in sample else sample["json"]["text"]
        yield [len(soundfile.read(io.BytesIO(sample[audio]))[0]), text]


@pytest.mark.parametrize(("name", "audio"), [("webdataset", "flac"), ("webdataset_mp3_json", "mp3")])
def test_webdataset_and_datasets_load_a_copy(name, audio):
    oracle(name)
    report = check(name, profile=STRICT, unsafe_fixes=audio == "flac")
    assert list(loaded(to_train_on(report), audio)) == kept(report)
    assert len(datasets.load_dataset(f"out/clean/{name}", cache_dir="hf")["train"]) == len(kept(report))


def test_a_copy_of_damaged_and_scattered_shards():
    shard("d/s-0.tar.gz", samples([0, 1])[::2] + samples([0, 1])[1::2])
    shard("d/s-2.tar.gz", [*samples([2]), ("lone.wav", sound(3))], ended=False)
    assert list(loaded(to_train_on(check("d")), "wav")) == [[16000, "yes"]] * 3


def test_the_shards_in_a_wenet_list():
    oracle("wenet_shards")
    report = check("wenet_shards", profile=STRICT)
    assert list(loaded(Path(to_train_on(report)).read_text().splitlines(), "wav")) == kept(report)


def test_a_conversion_of_segments():
    clip("talk.wav", 48000)
    data_dir("train", {"talk": "talk.wav"}, {"a.1": "talk 0 1", "a.2": "talk 1 2.5"})
    report = check("train", to="webdataset", profile=STRICT)
    assert list(loaded(to_train_on(report), "wav")) == [[16000, "yes"], [24000, "yes"]]


def test_nemo_loads_a_tarred_copy():
    audio_to_text = pytest.importorskip("nemo.collections.asr.data.audio_to_text")
    oracle("nemo_tarred")
    report = check("nemo_tarred", profile=STRICT, unsafe_fixes=True)
    labels = list(" abcdefghijklmnopqrstuvwxyz")
    dataset = audio_to_text.TarredAudioToCharDataset(
        "out/clean/nemo_tarred/audio_{0..3}.tar", to_train_on(report), labels, 16000
    )
    heard = [[int(length), "".join(labels[at] for at in tokens)] for _, length, tokens, _ in dataset]
    assert heard == kept(report)
