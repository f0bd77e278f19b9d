"""Letters with two forms, across inputs; and the vocabulary that fits the fixed text."""

import json
from pathlib import Path

from builders import check_texts, cli, jsonl, message, put, read_only, rules_by_row


def texts(name, *transcripts, **more):
    records = ({"audio": f"{name}{at}.wav", "text": text, **more} for at, text in enumerate(transcripts))
    return jsonl(f"{name}.jsonl", records)


def test_a_variant_hides_no_leak():
    pairs = {
        "\u06cc\u06a9 روز خوب": "\u064a\u0643 روز خوب",
        "م\u06cc\u200cروم به خانه": "م\u06ccروم به خانه",
        "\u0218i \u021bara mea": "\u015fi \u0163ara mea",
        "这个门开了": "這個門開了",
    }
    report = read_only([texts("train", *pairs, "这个门关了"), texts("test", *pairs.values())])
    assert ["leaked-transcript" in rules for rules in rules_by_row(report)[:5]] == [True] * 4 + [False]


def test_inputs_are_compared_only_within_a_language():
    inputs = [
        texts("turkish", "çalı\u015fıyor", "\u015fu da \u015fey"),
        texts("romanian", "\u0219i \u021bară", "a\u0219a"),
        texts("more", "\u015fi \u021bară"),
        texts("mainland", "这个门开了", language="zh-CN"),
        texts("taiwan", "這邊", language="zh-TW"),
    ]
    findings = read_only(inputs).findings
    assert list(findings.file[findings.rule == "variant-letter"]) == ["more.jsonl"]
    put("both.jsonl", "".join(Path(name).read_text() for name in inputs[3:]))
    assert read_only("both.jsonl").findings.empty


def test_a_replacement_overrules_the_commoner_form():
    report = check_texts(
        ["\u015fi a\u015fa", "\u0219ase"], unsafe_fixes=True, replacements={"\u015f": "\u0219"}
    )
    assert list(report.utterances.transcript) == ["\u0219i a\u0219a", "\u0219ase"]


def test_a_non_joiner_that_the_labels_lack_is_not_called_spoken():
    report = check_texts(["می\u200cروم"], alphabet=put("a.txt", "\n".join(" میرو")), unsafe_fixes=True)
    assert "is silent" in message(report, "out-of-alphabet")


def test_the_vocabulary_fits_the_text_as_it_is_fixed():
    texts("m", "Ёж \u015fi\u200b", "мoре \u0219 \u0219")
    put("corpuslint.toml", 'tokenizer = "vocab.json"\n[replacements]\n"Ё" = "Е"\n')
    assert (
        cli("alphabet", "m.jsonl", "--unsafe-fixes", "--normalize", "lower", "-o", "vocab.json").returncode
        == 0
    )
    vocabulary = json.loads(Path("vocab.json").read_bytes())
    assert list(vocabulary) == ["<pad>", "<s>", "</s>", "<unk>", "|", *sorted(set("еж\u0219iморе"))]
    report = read_only("m.jsonl", unsafe_fixes=True, normalize=["lower"])
    assert list(report.utterances.transcript) == ["еж \u0219i", "море \u0219 \u0219"]
    assert report.summary["errors"] == 0


def test_hong_kongs_characters_are_not_simplified_and_arabic_keeps_its_kaf():
    sound = ["佢哋喺度食嘢", "呢個係邊個", "你睇吓着衫脱鞋", "في المدينة \u0643تاب", "إلى المدرسة"]
    report = read_only(texts("m", *sound, "\u06a9تاب إلى"), unsafe_fixes=True)
    assert list(report.utterances.transcript) == [*sound, "\u0643تاب إلى"]


def test_a_translation_has_the_letters_of_its_own_language():
    said = [("ro", "\u0219i \u021bară a\u0219a \u0219ase"), ("tr", "çalı\u015fıyor")]
    records = (
        {"audio_filepath": f"{to}.wav", "duration": 3, "text": text, "source_lang": "ro", "target_lang": to}
        for to, text in said
    )
    assert "variant-letter" not in set(read_only(jsonl("m.jsonl", records)).findings.rule)


def test_qwens_prefix_names_the_language_and_has_no_letters():
    texts("m", "language Chinese<asr_text>这个门开了", "language Cantonese<asr_text>這邊")
    assert "variant-letter" not in set(read_only("m.jsonl").findings.rule)
    assert cli("alphabet", "m.jsonl", "-o", "vocab.json").returncode == 0
    assert list(json.loads(Path("vocab.json").read_bytes()))[5:] == sorted("这个门开了這邊")
