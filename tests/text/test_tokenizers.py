import itertools
import json
import sys

import pytest
import sentencepiece
from builders import check, check_texts, clip, errors, manifest, put

from corpuslint import UsageError

TEXTS = ["the cat sat", "the the cat", "a  cat", "the ДД cat"]


@pytest.fixture
def pieces():
    sentences = iter(["the cat sat on a mat", "a hat and the rat"] * 20)
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=sentences, model_prefix="bpe", model_type="bpe", vocab_size=30, minloglevel=2
    )
    return sentencepiece.SentencePieceProcessor(model_file="bpe.model")


def tokenizer_json(model, **more):
    document = {
        "version": "1.0",
        "model": model,
        "pre_tokenizer": {"type": "WhitespaceSplit"},
        "added_tokens": [],
    }
    put("tokenizer.json", json.dumps(document | more))


def counts(report):
    return list(zip(report.utterances.labels, report.utterances.frames_needed, strict=True))


def test_sentencepiece_counts_ids(pieces):
    report = check_texts(TEXTS, tokenizer="bpe.model")
    assert counts(report) == [
        (len(ids), len(ids) + sum(a == b for a, b in itertools.pairwise(ids))) for ids in pieces.encode(TEXTS)
    ]
    assert errors(report) == [[], [], [], ["out-of-alphabet"]]


def test_wenet_upper_cases_and_takes_each_chinese_character_for_a_token(pieces):
    found = check_texts(["the cat"], profile="wenet", tokenizer="bpe.model").findings
    assert "upper-cases the text" in found.message[found.rule == "out-of-alphabet"].item()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(["THE CAT SAT ON A MAT"] * 20),
        model_prefix="upper",
        model_type="bpe",
        vocab_size=16,
        minloglevel=2,
    )
    upper = sentencepiece.SentencePieceProcessor(model_file="upper.model")
    report = check_texts(["The cat", "你好 the cat 的"], profile="wenet", tokenizer="upper.model")
    assert errors(report) == [[], []]
    assert list(report.utterances.labels) == [len(upper.encode("THE CAT")) + han for han in (0, 3)]


def test_pieces_need_their_model_to_be_counted(pieces):
    listing = "".join(f"{pieces.id_to_piece(index)} {index}\n" for index in range(30))
    assert list(check_texts(TEXTS, tokenizer=put("tokens.txt", listing)).utterances.labels) == list(
        map(len, pieces.encode(TEXTS))
    )
    alone = check_texts(TEXTS, tokenizer=put("elsewhere/tokens.txt", listing))
    assert alone.utterances.labels.isna().all()
    assert errors(alone) == [[], [], [], ["out-of-alphabet"]]


def test_a_vocabulary_matches_longer_tokens_whole():
    put(
        "vocab.json",
        json.dumps({token: index for index, token in enumerate(["[PAD]", "[UNK]", "|", "a", "b", "ch"])}),
    )
    report = check_texts(["a  b", "a ch b", "aXY", "c", "a[PAD]"], tokenizer="vocab.json")
    assert counts(report)[:3] == [(4, 5), (3, 3), (3, 4)]
    assert errors(report) == [[], []] + [["out-of-alphabet"]] * 3


@pytest.mark.parametrize("listing", ["<blank> 0\n<unk> 1\n▁ 2\na 3\n", "<blank>\n<unk>\n<space>\na\n"])
def test_character_token_lists(listing):
    report = check_texts(["aa a", "b"], tokenizer=put("tokens.txt", listing))
    assert counts(report)[0] == (4, 5)
    assert errors(report) == [[], ["out-of-alphabet"]]


def test_whisper_takes_448_ids_with_its_special_ones():
    model = {"type": "WordLevel", "vocab": {"[UNK]": 0, "yes": 1}, "unk_token": "[UNK]"}
    truncation = {"max_length": 8, "strategy": "LongestFirst", "stride": 0, "direction": "Right"}
    tokenizer_json(model, truncation=truncation)
    report = check_texts(
        [" ".join(["yes"] * 443), " ".join(["yes"] * 444), "no"],
        tokenizer="tokenizer.json",
        profile="whisper",
    )
    assert errors(report) == [[], ["too-many-tokens"], ["out-of-alphabet"]]


def test_a_subword_profile_never_drops_on_a_character_count():
    manifest("m.csv", [(clip("a.wav"), "far more than thirteen characters")])
    report = check("m.csv", profile="nemo-fastconformer")
    assert report.utterances.kept[0]
    assert any("CTC was not fully checked" in entry["reason"] for entry in report.summary["unchecked"])
    assert errors(check("m.csv", profile="nemo-fastconformer", alphabet="en")) == [["ctc-infeasible"]]


def test_unusable_tokenizers_are_clear_errors(monkeypatch):
    for name, content in (("a.model", "junk"), ("a.json", "[]"), ("b.json", '{"model": {}}'), ("a.txt", "")):
        with pytest.raises(UsageError, match=name):
            check_texts(["a"], tokenizer=put(name, content))
    monkeypatch.setitem(sys.modules, "sentencepiece", None)
    with pytest.raises(UsageError, match=r"\[tokenizers\] extra"):
        check_texts(["a"], tokenizer="a.model")


def test_a_model_that_deletes_unknown_text_does_not_hide_it():
    model = {"type": "BPE", "vocab": {"a": 0}, "merges": [], "unk_token": None}
    tokenizer_json(model)
    assert errors(check_texts(["a a", "a Ж"], tokenizer="tokenizer.json")) == [[], ["out-of-alphabet"]]
