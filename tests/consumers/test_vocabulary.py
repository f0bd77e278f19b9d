"""The vocabulary that `alphabet` writes, in Hugging Face's tokenizer."""

from builders import cli, jsonl, read_only
from transformers import Wav2Vec2CTCTokenizer


def test_it_spells_every_fixed_transcript():
    texts = ["It’s a  Book!", "\u064a\u0643 \u06cc\u06a9 م\u06cc\u200cروم\u200c", 'a "b" \\ #1']
    jsonl("m.jsonl", [{"audio": f"{at}.wav", "text": text} for at, text in enumerate(texts)])
    cli("alphabet", "m.jsonl", "--unsafe-fixes", "-o", "vocab.json")
    tokenizer = Wav2Vec2CTCTokenizer("vocab.json")
    assert (len(tokenizer), tokenizer.pad_token_id) == (tokenizer.vocab_size, 0)
    rows = read_only("m.jsonl", unsafe_fixes=True, tokenizer="vocab.json").utterances
    assert rows.kept.all()
    for text, labels in zip(rows.transcript, rows.labels, strict=True):
        ids = tokenizer(text).input_ids
        assert (tokenizer.decode(ids, group_tokens=False), len(ids)) == (text, labels)
