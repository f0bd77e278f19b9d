"""One merged and split corpus loads in the real tool of each format, and Whisper trains on it."""

import contextlib
import math
import os
from pathlib import Path

import datasets
import kaldi_validator
import lhotse
import librosa
import pandas as pd
import pytest
import torch
import transformers
import webdataset
from builders import check, read_csv
from exported import FORMATS, sound
from mixed_corpus import RATE, mixed_corpus, without_prefix
from nemo.collections.asr.parts.preprocessing.segment import AudioSegment
from nemo.collections.common.parts.preprocessing.manifest import item_iter

PARTS = {"train": 50, "dev": 25, "test": 25}


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    """Gives the report, the truth about each text, and the part that a table has it in."""
    with contextlib.chdir(tmp_path_factory.mktemp("corpus")):
        inputs, truths = mixed_corpus()
        report = check(inputs, no_clean=True)
        paths = export(report, "csv").parts
    return report, truths, {row["text"]: part for part, path in paths.items() for row in read_csv(path)}


def export(report, to, **options):
    return report.export(to, to, split=PARTS, workers=1, no_progress=True, **options)


def seconds(samples, rate):
    return len(samples) / rate


def by_pandas(path):
    for row in pd.read_csv(path).fillna({"start": 0, "end": 0}).itertuples():
        yield row.text, seconds(**sound(path.parent / row.path, row.start, row.end))


def by_deepspeech(path):
    for row in read_csv(path):
        audio = path.parent / row["wav_filename"]
        assert int(row["wav_filesize"]) == os.path.getsize(audio)
        yield row["transcript"], seconds(**sound(audio))


def by_kaldi(path):
    assert kaldi_validator.is_valid(path)
    recordings, supervisions, _ = lhotse.load_kaldi_data_dir(path, RATE)
    for each in supervisions:
        samples = recordings[each.recording_id].load_audio(offset=each.start, duration=each.duration)
        yield each.text, seconds(samples[0], RATE)


def by_nemo(path):
    for item in item_iter(str(path)):
        audio = AudioSegment.from_file(
            item["audio_file"], offset=item["offset"] or 0, duration=item["duration"]
        )
        yield item["text"], audio.duration


def by_lhotse(path):
    lhotse.validate(cuts := lhotse.load_manifest(path), read_data=True)
    return ((cut.supervisions[0].text, seconds(cut.load_audio()[0], cut.sampling_rate)) for cut in cuts)


def by_webdataset(path):
    for sample in webdataset.WebDataset(str(path), shardshuffle=False):
        (audio,) = (sample[ending] for ending in ("wav", "flac", "mp3") if ending in sample)
        yield sample["txt"].decode(), seconds(**sound(audio))


def loaded_parts(dataset, to):
    """Gives the text and the seconds of each row, by part."""
    if to == "huggingface":
        return {
            part: [(row["text"], row["audio"].get_all_samples().duration_seconds) for row in rows]
            for part, rows in datasets.load_dataset(str(dataset.directory), cache_dir="hf").items()
        }
    if to == "qwen3-asr":  # as its fine-tuning script does
        files = {part: str(path) for part, path in dataset.parts.items()}
        return {
            part: [
                (without_prefix(row["text"]), seconds(*librosa.load(row["audio"], sr=None))) for row in rows
            ]
            for part, rows in datasets.load_dataset("json", data_files=files, cache_dir="hf").items()
        }
    load = {
        "csv": by_pandas, "deepspeech": by_deepspeech, "kaldi": by_kaldi, "nemo": by_nemo,
        "lhotse": by_lhotse, "webdataset": by_webdataset,
    }[to]  # fmt: skip
    return {part: list(load(Path(path))) for part, path in dataset.parts.items()}


@pytest.mark.parametrize("to", FORMATS)
def test_each_part_loads_with_its_own_rows(corpus, to, monkeypatch):
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    report, truths, part_of = corpus
    dataset = export(report, to)
    parts = loaded_parts(dataset, to)
    assert parts.keys() == PARTS.keys()
    assert sum(map(len, parts.values())) == len(truths)
    for part, rows in parts.items():
        expected = {text: truth.seconds for text, truth in truths.items() if part_of[text] == part}
        assert dict(rows) == pytest.approx(expected, abs=0.002)
        assert len(rows) == dataset.summary["parts"][part]["utterances"]


def test_whisper_takes_a_training_step(corpus):
    dataset = export(corpus[0], "huggingface", sample_rate=RATE)
    rows = datasets.load_dataset(str(dataset.directory), split="train[:2]", cache_dir="hf")
    processor = transformers.WhisperProcessor.from_pretrained("openai/whisper-tiny")
    model = transformers.WhisperForConditionalGeneration.from_pretrained("openai/whisper-tiny").train()
    audio = [row["audio"]["array"] for row in rows]
    features = processor.feature_extractor(audio, sampling_rate=RATE, return_tensors="pt").input_features
    tokens = processor.tokenizer(list(rows["text"]), padding=True, return_tensors="pt")
    labels = tokens.input_ids.masked_fill(tokens.attention_mask == 0, -100)[:, 1:]
    weights = model.model.encoder.conv1.weight
    before = weights.detach().clone()
    loss = model(input_features=features, labels=labels).loss
    loss.backward()
    torch.optim.SGD(model.parameters(), lr=1e-3).step()
    assert math.isfinite(loss.item())
    assert weights.isfinite().all() and not weights.equal(before)
