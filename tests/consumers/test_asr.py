"""The second opinion with real models, on real speech."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile
import transformers
from builders import check, clip, encoded, jsonl, message, noise, put, read_csv
from huggingface_hub import snapshot_download
from safetensors.torch import save_file

from corpuslint import UsageError
from corpuslint.analyses.alignment import THRESHOLD
from corpuslint.analyses.second_opinion import recognisers

RULE = "mismatched-transcript"
WHISPER, WAV2VEC2 = "openai/whisper-tiny", "facebook/wav2vec2-base-960h"
ALL = {"asr_rows": "all", "depth": "decode"}


def found(report):
    return report.findings.row[report.findings.rule == RULE].astype(int).tolist()


@pytest.fixture
def english(corpora):
    """Read sentences, the shortest first."""
    folder = corpora / "librispeech-test-other"
    rows = sorted(read_csv(folder / "manifest.csv"), key=lambda row: len(row["transcript"]))
    return [{"path": str(folder / row["wav_filename"]), "text": row["transcript"]} for row in rows[6:]]


@pytest.fixture
def russian(corpora):
    folder = corpora / "common-voice-6.1/ru"
    header, *rows = (line.split("\t") for line in (folder / "validated.tsv").read_text("utf-8").splitlines())
    path, text = header.index("path"), header.index("sentence")
    return [
        {"path": str(folder / "clips" / row[path]), "text": row[text], "locale": "ru"} for row in rows[:4]
    ]


@pytest.mark.parametrize("model", [WHISPER, WAV2VEC2])
def test_another_rows_text_is_found_and_a_rerun_loads_no_model(model, english):
    rows = english[:6]
    rows[2] = rows[2] | {"text": english[7]["text"]}
    first, second, *rest = rows[3]["text"].split()
    rows[3] = rows[3] | {"text": " ".join([first, second, "jumping", *rest])}
    rows[5] = rows[5] | {"text": f"“{rows[5]['text'].title().replace(' ', ', ', 1)}!”"}
    report = check(jsonl("m.jsonl", rows), asr=model, **ALL)
    assert found(report) == [2]
    assert f"According to {model}, the speech is '{report.utterances.heard[2]}'" in message(report, RULE)
    assert report.utterances.cer.median() < 0.2
    (objection,) = report.findings[report.findings.rule == "mismatched-words"].itertuples()
    assert objection.row == 3 and "jumping" in objection.found
    rerun = f"corpuslint.check('m.jsonl', 'out', asr={model!r}, **{ALL}).summary['by_rule'][{RULE!r}]"
    code = f"import corpuslint, sys; print({rerun}['warnings'], 'torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "1 False\n"


def test_what_listening_flags_is_heard_and_confirmed(corpora):
    folder = corpora / "an4"
    rows = [
        {"path": str(folder / row["wav_filename"]), "text": row["transcript"]}
        for row in read_csv(folder / "manifest.csv")
    ]
    wrong = [number for number, row in enumerate(rows) if len(row["text"]) > 30][:4]
    for number in wrong:
        rows[number]["text"] = "many people walked along the quiet harbour"
    report = check(jsonl("m.jsonl", rows), asr=WAV2VEC2)
    heard = report.utterances.heard.notna()
    assert list(heard) == list(report.utterances[["mismatch", "word_mismatch"]].max(axis=1) > THRESHOLD)
    quoting = report.findings[report.findings.message.str.contains(WAV2VEC2)]
    assert set(wrong) <= set(quoting.row)


def test_a_clip_of_over_30_seconds_is_heard_to_its_end(english):
    clips = [soundfile.read(row["path"], dtype="int16")[0] for row in english[:12]]
    assert sum(map(len, clips)) > 35 * 16000
    path = put("long.wav", encoded(np.concatenate(clips)))
    row = {"path": str(path), "text": " ".join(row["text"] for row in english[:12])}
    report = check(jsonl("m.jsonl", [row]), asr=WHISPER, **ALL)
    assert report.utterances.cer[0] < 0.2
    assert english[11]["text"].split()[-1] in report.utterances.heard[0][-40:].lower()


def test_an_english_model_says_nothing_about_russian(russian):
    report = check(jsonl("m.jsonl", russian), asr=WAV2VEC2, **ALL)
    assert (found(report), report.utterances.heard.notna().all()) == ([], True)
    assert f"{WAV2VEC2} on ru in Cyrillic script was not used for 4 rows" in report.summary["notes"][0]
    assert RULE in [each["rule"] for each in report.summary["unchecked"]]


def test_whisper_is_told_the_language(russian):
    rows = [*russian[:2], russian[0] | {"locale": "en-GB"}]
    heard = check(jsonl("m.jsonl", rows), asr=WHISPER, **ALL).utterances
    assert heard.cer[:2].max() < 0.3
    assert heard.heard[2].isascii()


def tiny_wav2vec2(kind):
    """With random weights, in the folder `model`."""
    sizes = {"hidden_size": 16, "num_attention_heads": 1, "num_hidden_layers": 1, "conv_dim": [8] * 7}
    kind(transformers.Wav2Vec2Config(**sizes)).save_pretrained("model")
    transformers.AutoProcessor.from_pretrained(WAV2VEC2).save_pretrained("model")


def test_a_folder_is_a_model_and_any_length_is_heard():
    tiny_wav2vec2(transformers.Wav2Vec2ForCTC)
    rows = [{"path": str(put("a.wav", encoded(np.arange(50, dtype=np.int16)))), "text": "a"}]
    assert check(jsonl("m.jsonl", rows), asr="model", **ALL).utterances.heard.notna().all()


def with_own_code():
    put("model/own.py", "open('ran', 'w')")
    put("model/config.json", json.dumps({"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}))


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: put("model", "a file"), "is not a folder"),
        (lambda: put("model/notes.txt", ""), "has no config.json"),
        (lambda: put("model/config.json", "{"), "cannot be loaded"),
        (lambda: transformers.BertConfig().save_pretrained("model"), "neither CTC nor Whisper"),
        (lambda: transformers.WhisperConfig().save_pretrained("model"), "cannot be loaded"),
        (lambda: tiny_wav2vec2(transformers.Wav2Vec2Model), "was not trained to transcribe"),
        (with_own_code, "cannot be loaded"),
    ],
)
def test_an_unusable_model_is_refused_before_any_input_is_read(make, words):
    make()
    with pytest.raises(UsageError, match=words):
        check(put("m.csv", "no,known,columns\n"), asr="model")
    assert not Path("ran").exists()


def test_whisper_without_its_generation_config_is_still_told_the_language(russian):
    shutil.copytree(snapshot_download(WHISPER, allow_patterns=["*.json", "*.txt", "*.safetensors"]), "model")
    Path("model/generation_config.json").unlink()
    rows = [russian[0], russian[1] | {"locale": "rus_Cyrl"}, russian[2] | {"locale": None}]
    assert check(jsonl("m.jsonl", rows), asr="model", **ALL).utterances.cer.max() < 0.4


@pytest.fixture
def dictated(monkeypatch):
    """Makes Whisper write the text that a function gives for the seconds of a clip, token by token."""
    recogniser = recognisers.load(WHISPER)
    model, tokenizer, generate = recogniser._model, recogniser._tokenizer, recogniser._model.generate
    model.config.max_target_positions = 128  # so that a short text has too many tokens

    def transcribe(seconds, text_for):
        def dictating(**inputs):
            texts = [text_for(round(int(frames) / 100)) for frames in inputs["attention_mask"].sum(1)]
            wanted = [tokenizer.encode(text, add_special_tokens=False) for text in texts]

            def allowed(row, so_far):
                return wanted[row][len(so_far) - 4 :][:1] or [tokenizer.eos_token_id]

            return generate(**inputs, prefix_allowed_tokens_fn=allowed)

        monkeypatch.setattr(model, "generate", dictating)
        clip = noise(seconds * 16000).astype(np.float32) / 32768
        clip[len(clip) // 2 - 2000 : len(clip) // 2 + 2000] = 0
        with recogniser.running(1):
            return " ".join(each.text for each in recogniser.hear([clip], "ka")[0])

    return transcribe


def test_a_script_of_many_tokens_is_written_whole_and_a_loop_is_cut(dictated):
    def georgian(seconds):
        return " ".join(["გამარჯობა"] * 2 * seconds)

    assert dictated(2, georgian) == georgian(2)
    assert dictated(4, georgian) == georgian(4)
    assert len(dictated(1, lambda _: "again " * 400)) < 100


def test_mms_hears_each_row_with_the_adapter_of_its_language():
    """Each adapter's head writes one letter, whatever it hears."""
    letters = {"eng": "e", "deu": "d", "cmn-script_simplified": "z"}
    sizes = {"hidden_size": 16, "num_attention_heads": 1, "num_hidden_layers": 1, "conv_dim": [8] * 7}
    config = transformers.Wav2Vec2Config(**sizes, vocab_size=4, adapter_attn_dim=4, do_stable_layer_norm=True)
    model = transformers.Wav2Vec2ForCTC(config)
    model.lm_head.bias.data[3] = 100
    model.save_pretrained("model")
    for code in letters:
        own = {
            name: each for name, each in model.state_dict().items() if "adapter" in name or "lm_head" in name
        }
        save_file(own, f"model/adapter.{code}.safetensors")
    vocabulary = {code: {"<pad>": 0, "<unk>": 1, "|": 2, letter: 3} for code, letter in letters.items()}
    path = put("vocab.json", json.dumps(vocabulary))
    transformers.Wav2Vec2CTCTokenizer(
        path, target_lang="eng", bos_token=None, eos_token=None
    ).save_pretrained("model")
    transformers.Wav2Vec2FeatureExtractor().save_pretrained("model")
    rows = [
        {"path": str(clip(f"{at}.wav")), "text": "a", "language": language}
        for at, language in enumerate(["de", "zh-CN", "xx", "German", "en"])
    ]
    assert "".join(check(jsonl("m.jsonl", rows), asr="model", **ALL).utterances.heard) == "dzede"
