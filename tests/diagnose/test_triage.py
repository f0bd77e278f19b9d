import io
import json
import textwrap

import pytest
from builders import check, cli, clip, manifest, put

from corpuslint.diagnose.triage import triage

NOT_ENOUGH = (
    "Invalid argument: Not enough time for target transition sequence (required: 91, available: 49)0You can"
    " turn"
)
LOGS = {
    "data": [
        NOT_ENOUGH,
        "E The following files caused an infinite (or NaN) loss: /data/a.wav",
        "Epoch 0 | Training | Steps: 0 | Loss: 0.0\nFatal Python error: Segmentation fault",
        "#0 tensorflow::ctc::CTCLossCalculator::CalculateLoss",
        (
            'ValueError: Alphabet cannot encode transcript "Hi" while processing sample "/data/a.wav", check'
            " that"
        ),
        "Labels length is zero in batch 0",
        "AssertionError: Mono-channel audio required",
        "wave.Error: unknown format: 3",
        "ValueError: Unsupported sample width: 3",
        "wave.Error: file does not start with RIFF id",
        '  File "/usr/lib/python3.6/chunk.py", line 63, in __init__\n    raise EOFError\nEOFError',
        'WARNING: sample rate of sample "/data/a.wav" ( 8000 ) does not match FLAGS.audio_sample_rate.',
        "UnicodeDecodeError: 'utf-8' codec can't decode byte 0xef",
        "KeyError: 'wav_filename'",
        "ERROR (compute-mfcc-feats) Waveform and config sample Frequency mismatch: 8000 .vs 16000",
        "WARNING (Read():wave-reader.cc) Expected 64000 bytes of wave data, but read only 100",
        "WARNING (extract-segments) Segment ann-02 too short, skipping it.",
        "Not producing egs for utterance ann-02 because it is too short: 90 frames.",
        "espnet.nets.pytorch_backend.transformer.subsampling.TooShortUttError: has 5 frames",
        "ValueError: `mask_length` has to be smaller than `sequence_length`, but got `mask_length`: 10",
    ],
    "possibly-data": [
        (
            "ASSERTION_FAILED (natural-gradient-online.cc:368) Assertion failed: (tr_Xhat_XhatT =="
            " tr_Xhat_XhatT)"
        ),
        "RuntimeError: CUDA out of memory. Tried to allocate 2 GiB",
        "Epoch 0 | Training | Steps: 812 | Loss: 99\nSegmentation fault (core dumped)",
    ],
    "not-data": [
        "ValueError: Scorer initialization failed with error code 0x2005",
        "Cannot feed value of shape (8192,) for Tensor 'cudnn_lstm/bias:0', which has shape '(400,)'",
        (
            "Key cudnn_lstm/rnn/multi_rnn_cell/cell_0/cudnn_compatible_lstm_cell/bias/Adam not found in"
            " checkpoint"
        ),
        "FATAL Flags parsing error: Unknown command line flag 'utf8'",
        "No OpKernel was registered to support Op 'CudnnRNNCanonicalToParams' used by node",
        "failed to create cublas handle: CUBLAS_STATUS_ALLOC_FAILED",
    ],
}


def diagnose(text, report=None):
    return triage(io.BytesIO(text.encode()), report)


@pytest.mark.parametrize(
    ("verdict", "line"), [(verdict, line) for verdict, lines in LOGS.items() for line in lines]
)
def test_each_failure_gets_one_verdict_however_it_is_wrapped(verdict, line):
    log = f"OutOfRangeError: End of sequence\n{line}\nDuring handling of the above\n{line}"
    hard_wrapped = "\r\n".join(
        f"\x1b[31m{log[start : start + 13]}\x1b[0m" for start in range(0, len(log), 13)
    )
    for text in (log, textwrap.fill(log, 30), hard_wrapped):
        assert [each.verdict for each in diagnose(text)] == [verdict]


@pytest.mark.parametrize("before", [2**22 - 30, 2**22 - 2**15 - 30])
def test_a_failure_is_found_across_the_chunks_of_a_long_log(before):
    assert len(diagnose("x" * before + NOT_ENOUGH + "y" * 2**22)) == 1


def test_a_report_gives_the_guilty_rows():
    rows = [
        ("x/a b.wav", 16000, "a" * 91),
        ("y/a b.wav", 16000, "ab" * 45),
        ("c.wav", 300, "c"),
        ("d.wav", 48000, ""),
    ]
    check(manifest("m.csv", [(clip(name, count), text) for name, count, text in rows]))
    for log, expected in (
        (NOT_ENOUGH, [0]),
        ("The following files caused an infinite (or NaN) loss: /mnt/y/a b.wav,/mnt/c.wav\nEpoch 1", [1, 2]),
        ("Segmentation fault", [2]),
        ("Labels length is zero", [3]),
        ("CUDA out of memory", [3, 0, 1, 2]),
    ):
        assert [row["row"] for row in diagnose(log, "out")[0].rows] == expected
    (entry,) = json.loads(cli("triage", "-", "--report", "out", "--format", "json", input=NOT_ENOUGH).stdout)
    assert list(entry) == ["verdict", "cause", "advice", "rows"]
    assert entry["rows"] == [{"row": 0, "manifest": "m.csv", "line": 2, "id": "x/a b.wav"}]


def test_an_unknown_log_is_called_unknown():
    put("a.log", b"\xff\x00OutOfRangeError: End of sequence\nEOFError: Ran out of input")
    assert cli("triage", "a.log").stdout.startswith("unknown")
    assert json.loads(cli("triage", "a.log", "--format", "json").stdout) == []
