"""Whole files in a legacy encoding, and stray bytes in a UTF-8 one."""

import csv
from pathlib import Path

import pytest
from builders import about_files, errors, message, put, read_only

from corpuslint import UsageError

WHOLE_FILE = [("invalid-encoding", "error")]
RUSSIAN = "Доброе утро, страна|Сегодня хорошая погода|Мы идём гулять в парк|Позвони мне вечером"
JAPANESE = "今日はいい天気ですね|ソフトを表示する|駅まで歩いて行きます|明日また会いましょう"
LEGACY = [
    ("cp1251", RUSSIAN),
    (
        "koi8-r",
        f"{RUSSIAN}|На столе лежала старая книга|Он пошёл в магазин|Никто не знал ответа на этот вопрос",
    ),
    ("cp866", RUSSIAN),
    ("cp1251", "Україна це моя рідна земля|їжак біжить до лісу"),
    ("cp1251", "я їду до києва|це моє місто|вона співає пісню|ми йдемо додому"),
    ("cp1252", "wait – what|plain|plain|plain|plain|plain|then – nothing"),
    ("cp1252", "it cost £5 in those days|plain|plain|plain|plain|plain|and then it was £9"),
    ("cp1250", "Az előadás későn kezdődött|Gyönyörű idő van ma|A tűz gyorsan terjedt|Ő is velünk jön"),
    ("cp1250", "Dziękuję za świetną książkę|Idę już do szkoły|Może pójdziemy później|To był miły dzień"),
    ("cp1254", "Bugün hava çok güzel|Işığı kapatır mısın|Öğretmen sınıfa girdi|İstanbul’a gidiyoruz"),
    ("cp1257", "Šodien ir ļoti jauks laiks|Mēs ejam uz mājām|Viņa lasa grāmatu|Kā tev klājas šorīt"),
    ("cp1257", "Täna on väga ilus päev|Mõned õunad on küpsed|Ma sõidan tööle bussiga|Šokolaad on laual"),
    ("cp1252", "Die Straße führt zum Fluss|Schöne Grüße aus München|Wir müssen früh los|Das wäre schön"),
    ("cp1252", "it’s a fine day|plain|plain|plain|we don’t know|plain|plain|she said “hello” to me"),
    ("cp1253", "καλημέρα σε όλους τους φίλους μας|σήμερα ο καιρός είναι καλός"),
    ("cp1255", "בוקר טוב לכולם|היום מזג האוויר יפה|אנחנו הולכים לבית הספר"),
    ("cp1256", "صباح الخير يا أصدقائي|الطقس جميل اليوم|نحن ذاهبون إلى المدرسة"),
    ("cp874", "วันนี้อากาศดีมาก|เราจะไปโรงเรียน|ขอบคุณมากครับ"),
    ("gb18030", "今天天气很好|我们一起去公园散步|这是一本很有趣的书|他在学校工作"),
    ("big5", "今天天氣很好|我們一起去公園散步|這是一本很有趣的書"),
    ("euc-kr", "안녕하세요 오늘 날씨가 좋습니다|우리 함께 공원에 갑시다"),
    ("shift_jis", JAPANESE),
    ("euc-jp", JAPANESE),
]


def listed(texts):
    return "path\ttext\n" + "".join(f"/{index}.wav\t{text}\n" for index, text in enumerate(texts))


@pytest.mark.parametrize(("encoding", "sentences"), LEGACY, ids=[encoding for encoding, _ in LEGACY])
def test_a_legacy_file_is_read_reported_once_and_copied_as_utf8(encoding, sentences):
    texts = sentences.split("|")
    report = read_only(put("m.tsv", listed(texts).encode(encoding)))
    assert list(report.utterances.transcript) == texts
    assert about_files(report) == WHOLE_FILE
    assert texts[0][:20] in message(report, "invalid-encoding")
    assert Path("out/clean/m.tsv").read_text("utf-8") == listed(texts)


@pytest.mark.parametrize(
    ("encoding", "sentences"),
    [each for each in LEGACY if each[1].upper() != each[1] and "plain" not in each[1]],
    ids=lambda value: value[:8],
)
def test_capitals_stop_the_run_and_are_shown_as_they_may_read(encoding, sentences):
    texts = sentences.upper().split("|") * 25
    path = put("m.tsv", listed(texts).encode(encoding))
    with pytest.raises(UsageError, match="--encoding") as stop:
        read_only(path)
    shown = [line.split(None, 1) for line in str(stop.value).splitlines()[1:]]
    right = [name for name, reading in shown if reading.strip("'") in sentences.upper()]
    assert list(read_only(path, encoding=right[0]).utterances.transcript) == texts


CAPITALS = RUSSIAN.upper().split("|")


@pytest.mark.parametrize(
    ("input", "files"),
    [
        ("m.jsonl", {"m.jsonl": [f'{{"audio": "a.wav", "text": "{text}"}}' for text in CAPITALS]}),
        ("d", {"d/text": [f"u{at} {text}" for at, text in enumerate(CAPITALS)], "d/wav.scp": ["u0 a.wav"]}),
        ("m.tsv", {"m.tsv": ["/audio", *["a.wav\t16000"] * 4], "m.wrd": CAPITALS}),
    ],
)
def test_every_reader_stops_at_capitals(input, files):
    for name, lines in files.items():
        put(name, "\n".join(lines).encode("cp1251"))
    with pytest.raises(UsageError, match=r"(?s)--encoding.*cp1251"):
        read_only(input)


def test_greek_capitals_are_not_taken_for_small_russian_letters():
    texts = ["ΚΑΛΗΜΕΡΑ ΣΕ ΟΛΟΥΣ ΤΟΥΣ ΦΙΛΟΥΣ ΜΑΣ", "ΣΗΜΕΡΑ Ο ΚΑΙΡΟΣ ΕΙΝΑΙ ΚΑΛΟΣ", "ΤΟ ΑΡΧΕΙΟ ΔΕΝ ΕΙΝΑΙ ΕΔΩ"]
    with pytest.raises(UsageError, match="--encoding"):
        read_only(put("m.tsv", listed(texts * 30).encode("cp1253")))


def test_long_paths_do_not_make_prose_doubtful():
    texts = RUSSIAN.split("|")
    lines = [f"/{'data/corpus/' * 20}{at}.wav|{text}\n" for at, text in enumerate(texts)]
    assert list(read_only(put("m.txt", "".join(lines).encode("cp1251"))).utterances.transcript) == texts


def test_the_flag_overrides_the_detector():
    put("m.tsv", listed(RUSSIAN.split("|")).encode("cp1251"))
    report = read_only("m.tsv", encoding="koi8-r")
    assert report.utterances.transcript[0] == "Доброе утро, страна".encode("cp1251").decode("koi8-r")


@pytest.mark.parametrize(
    ("others", "stray"),
    [
        ("это обычная строка", "привет всем".encode("cp1251")),
        ("schöne Grüße", b"caf\xe9"),
        ("plain words", "привет всем".encode("cp1251")),
        ("plain words", b"abc \x81 def \x8d"),
        ("plain words", b"cut \xff off"),
    ],
)
def test_a_few_bad_rows_in_a_utf8_file_are_those_rows_findings(others, stray):
    content = listed([others] * 20 + ["STRAY"] * 3).encode().replace(b"STRAY", stray)
    report = read_only(put("m.tsv", content))
    assert about_files(report) == []
    assert errors(report) == [[]] * 20 + [["invalid-encoding"]] * 3


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_a_wide_file_reads_as_its_twin(encoding):
    texts = JAPANESE.split("|")
    assert list(read_only(put("m.tsv", listed(texts).encode(encoding))).utterances.transcript) == texts


def test_the_flag_settles_the_byte_order_of_a_wide_file():
    texts = ["วันนี้อากาศดีมากเราจะไปโรงเรียน"] * 4
    report = read_only(put("m.tsv", listed(texts).encode("utf-16-le")), encoding="utf-16-le")
    assert list(report.utterances.transcript) == texts


@pytest.mark.parametrize(
    ("folder", "encoding"),
    [
        *(("common-voice-6.1/ru", encoding) for encoding in ("cp1251", "koi8-r")),
        *(("common-voice-6.1/ja", encoding) for encoding in ("cp932", "euc-jp")),
        *(("common-voice-tsv-only/6.1-sample/pl", encoding) for encoding in ("cp1250", "iso8859-2")),
        ("common-voice-6.1/ar", "cp1256"),
        ("common-voice-6.1/de", "cp1252"),
        ("common-voice-6.1/pt", "cp1252"),
        ("common-voice-6.1/th", "cp874"),
        ("common-voice-6.1/tr", "cp1254"),
        ("common-voice-6.1/zh-CN", "gb18030"),
    ],
)
def test_real_sentences_in_a_legacy_encoding(corpora, folder, encoding):
    with open(corpora / folder / "validated.tsv", encoding="utf-8") as file:
        sentences = [row["sentence"] for row in csv.DictReader(file, delimiter="\t")]
    texts = [
        text
        for text in sentences
        if text.encode(encoding, "ignore").decode(encoding) == text and '"' not in text
    ]
    assert len(texts) > 10
    assert list(read_only(put("m.tsv", listed(texts).encode(encoding))).utterances.transcript) == texts
