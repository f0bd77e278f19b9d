"""The baseline of segments_ctc.py, which runs it in a venv of its own: `ctc_aligner.py JOBS ANSWERS STORE`.

A job is some clips to be joined, and the utterances to find in them. wav2vec2 hears each clip by itself, as
in its training. That is slow, so STORE keeps its posteriors and the CPU time that they took.
"""

import functools
import json
import sys
import time
from pathlib import Path

import ctc_segmentation as ctc
import numpy as np
import soundfile
import torch
from transformers import Wav2Vec2ForCTC, Wav2Vec2Processor

MODEL = "facebook/wav2vec2-base-960h"
FRAME_SECONDS = 0.02

torch.set_num_threads(1)
processor = Wav2Vec2Processor.from_pretrained(MODEL)
network = functools.cache(Wav2Vec2ForCTC.from_pretrained)


def heard(clip: Path, store: Path) -> tuple[np.ndarray, float]:
    if not (stored := store / f"{clip.stem}.npz").exists():
        model, start = network(MODEL), time.process_time()
        samples, rate = soundfile.read(clip, dtype="float32")
        with torch.inference_mode():
            logits = model(processor(samples, sampling_rate=rate, return_tensors="pt").input_values).logits
        store.mkdir(exist_ok=True)
        np.savez(stored, posteriors=logits[0].log_softmax(-1).numpy(), seconds=time.process_time() - start)
    with np.load(stored) as file:
        return file["posteriors"], float(file["seconds"])


def answer(job: dict, store: Path) -> dict:
    """Gives each utterance's start, end and confidence, the times of its words, and the CPU time."""
    parts, costs = zip(*(heard(Path(clip), store) for clip in job["clips"]), strict=True)
    start, seconds = time.process_time(), np.cumsum([soundfile.info(clip).duration for clip in job["clips"]])
    # The network gives a frame or so less than a clip lasts, and that must not add up.
    lengths = np.diff(np.round(seconds / FRAME_SECONDS).astype(int), prepend=0)
    parts = [
        np.pad(part, ((0, length - len(part)), (0, 0)), "edge")
        for part, length in zip(parts, lengths, strict=True)
    ]
    config = ctc.CtcSegmentationParameters(
        char_list=processor.tokenizer.convert_ids_to_tokens(list(range(parts[0].shape[1]))),
        index_duration=FRAME_SECONDS,
        blank_transition_cost_zero=job["skips"],
    )
    tokens = [np.array(processor.tokenizer(text.upper()).input_ids) for text in job["texts"]]
    truth, firsts = ctc.prepare_token_list(config, tokens)
    timings, fits, _ = ctc.ctc_segmentation(config, np.vstack(parts), truth)
    spans = ctc.determine_utterance_segments(config, firsts, fits, timings, job["texts"])
    is_letter = np.isin(
        truth[:, 0], [-1, config.blank, processor.tokenizer.word_delimiter_token_id], invert=True
    )
    edges = np.flatnonzero(np.diff(is_letter)).reshape(-1, 2) + np.array([1, 0])
    return {
        "spans": np.array(spans).tolist(),
        "words": (timings[edges] + np.array([0, FRAME_SECONDS])).tolist(),
        "seconds": sum(costs) + time.process_time() - start,
    }


if __name__ == "__main__":
    jobs, answers, store = map(Path, sys.argv[1:])
    answers.write_text(json.dumps([answer(job, store) for job in json.loads(jobs.read_text())]))
