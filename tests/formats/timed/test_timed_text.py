"""Subtitles and annotations beside their recordings."""

from pathlib import Path

import pytest
import soundfile
from builders import check, clip, errors, everything_in, message, noise, put, read_csv, read_only, tool

from corpuslint import UsageError

SAID = [(0.5, 2.0, "the red boat"), (2.5, 4.0, "a warm stone"), (4.5, 6.0, "two old maps")]


def srt(cues=SAID):
    return "".join(
        f"{number}\n00:00:{start:06.3f} --> 00:00:{end:06.3f}\n".replace(".", ",") + f"{text}\n\n"
        for number, (start, end, text) in enumerate(cues, 1)
    )


def textgrid(tiers, is_short=False):
    """A tier of (time, mark) pairs is one of points."""
    fields = [("xmin", 0), ("xmax", 8), ("tiers?", "<exists>"), ("size", len(tiers))]
    for number, (name, entries) in enumerate(tiers.items(), 1):
        has_points = any(len(each) == 2 for each in entries)
        kind, word = ("TextTier", "points") if has_points else ("IntervalTier", "intervals")
        fields += [(f"item [{number}]:\nclass", f'"{kind}"'), ("name", f'"{name}"'), ("xmin", 0), ("xmax", 8)]
        fields.append((f"{word}: size", len(entries)))
        for place, (*times, label) in enumerate(entries, 1):
            first, *keys = ("number", "mark") if has_points else ("xmin", "xmax", "text")
            quoted = '"' + label.replace('"', '""') + '"'
            fields += zip([f"{word} [{place}]:\n{first}", *keys], [*times, quoted], strict=True)
    lines = (str(value) if is_short else f"{key} = {value} ".replace("? =", "?") for key, value in fields)
    return 'File type = "ooTextFile"\nObject class = "TextGrid"\n\n' + "\n".join(lines)


def eaf(tiers, media="", unaligned=()):
    """`tiers` are by their attributes. An annotation is (start, end, text), or (its parent, text)."""
    slots, body, number = {}, "", 0
    for attributes, annotations in tiers.items():
        body += f"<TIER {attributes}>\n"
        for *place, text in annotations:
            number += 1
            if len(place) == 2:
                one, other = (slots.setdefault(time, f"ts{len(slots)}") for time in place)
                tag, own = "ALIGNABLE_ANNOTATION", f'TIME_SLOT_REF1="{one}" TIME_SLOT_REF2="{other}"'
            else:
                tag, own = "REF_ANNOTATION", f'ANNOTATION_REF="{place[0]}"'
            body += (
                f'<ANNOTATION><{tag} ANNOTATION_ID="a{number}" {own}>'
                f"<ANNOTATION_VALUE>{text}</ANNOTATION_VALUE></{tag}></ANNOTATION>\n"
            )
        body += "</TIER>\n"
    order = "".join(
        f'<TIME_SLOT TIME_SLOT_ID="{name}"'
        + ("/>" if time in unaligned else f' TIME_VALUE="{time * 1000:.0f}"/>')
        for time, name in slots.items()
    )
    return (
        '<?xml version="1.0" encoding="UTF-8"?>\n<ANNOTATION_DOCUMENT>\n'
        f'<HEADER TIME_UNITS="milliseconds">{media}</HEADER>\n<TIME_ORDER>{order}</TIME_ORDER>\n'
        f"{body}</ANNOTATION_DOCUMENT>\n"
    )


def read(name, content, **options):
    put(name, content)
    put("talk.wav", b"")
    return read_only(name, **options)


def spans(report, *more):
    rows = report.utterances[["start", "end", "transcript", *more]].astype(object)
    return [tuple(row) for row in rows.where(rows.notna(), None).values]


def notes(report):
    return " ".join(report.summary["notes"])


FORMS = {
    "talk.srt": ("srt", srt()),
    "talk.vtt": ("vtt", "WEBVTT\n\n" + srt().replace(",", ".")),
    "talk.TextGrid": ("textgrid", textgrid({"Mary": [(0, 0.5, ""), *SAID]})),
    "talk.textgrid": ("textgrid", textgrid({"Mary": SAID}, is_short=True)),
    "talk.eaf": ("elan", eaf({'TIER_ID="default"': SAID})),
    "talk.stm": ("stm", "".join(f"talk 1 mary {start} {end} {text}\n" for start, end, text in SAID)),
}


@pytest.mark.parametrize("name", FORMS)
def test_each_form_is_read_as_windows_saves_it_and_under_any_name(name):
    format, text = FORMS[name]
    for path, content in ((name, text.replace("\n", "\r\n").encode("utf-16")), ("talk.txt", text)):
        report = read(path, content)
        assert spans(report) == SAID
        assert report.findings.empty
        assert report.summary["by_input"][path]["format"] == format
        lines = text.split("\n")
        assert all(
            words in lines[line - (format not in ("srt", "vtt"))]
            for line, words in zip(report.utterances.line, report.utterances.transcript, strict=True)
        )


def test_markup_and_comments_are_not_text():
    report = read(
        "talk.vtt",
        "WEBVTT - a talk\nKind: captions\n\nSTYLE\n::cue { color: red }\n\nintro\n"
        "00:00.500 --> 00:02.000 align:start\n<v.loud Mary Ann>the <i>red</i>\n<c.big>boat</c></v>\n\n"
        "NOTE checked from 00:01.000 to 00:02.000\nby ear\n\n"
        "second cue\n00:02.500 --> 00:04.000\n"
        "{\\an8}salt &amp; pepper<00:03.000> in<00:03.500> R&D\n1984\n \n"
        "NOTE more\n\n00:04.50 --> 00:06.000\n<v Ann>yes <v Bob>no\n\n"
        "00:06.000 --> 00:07.000\n<ruby>東京<rt>とうきょう</rt></ruby>へ\n行く\n",
    )
    assert spans(report, "speaker") == [
        (0.5, 2, "the red boat", "Mary Ann"),
        (2.5, 4, "salt & pepper in R&D 1984", None),
        (4.5, 6, "yes no", None),
        (6, 7, "東京へ行く", None),
    ]


def test_names_that_start_every_cue_are_speakers():
    cues = [(start, end, f"{name}: {text}") for (start, end, text), name in zip(SAID, "ABA", strict=True)]
    assert spans(read("talk.srt", srt(cues)), "speaker") == [
        (*each, name) for each, name in zip(SAID, "ABA", strict=True)
    ]
    assert spans(read("talk.srt", srt([cues[0], *SAID[1:]])))[0] == cues[0]
    labelled = read("talk.srt", srt([(0.5, 2, "[SPEAKER_00]: the red boat"), *SAID[1:]]))
    assert spans(labelled, "speaker")[0] == (*SAID[0], "SPEAKER_00")


def test_rolling_captions_give_each_line_once():
    cues = [
        (0.5, 2, " \nthe<00:00:01.000><c> red</c><00:00:01.500><c> boat</c>"),
        (2, 2.01, "the red boat\n "),
        (2.01, 3, "the red boat\nno"),
        (3, 3.01, "no\n "),
        (3.01, 4, "no\nno"),
        (4, 4.01, " \n "),
        (4.5, 6, " \ntwo<00:00:05.000><c> old maps</c>"),
    ]
    said = [(0.5, 2, "the red boat"), (2.01, 3, "no"), (3.01, 4, "no"), (4.5, 6, "two old maps")]
    report = read("talk.en.vtt", "WEBVTT\nKind: captions\n\n" + srt(cues).replace(",", "."))
    assert spans(report) == said
    assert "captions roll" in notes(report)
    assert spans(read("talk.srt", srt(cues).replace("\n \n", "\n\n"))) == said
    repeated = [(1, 2, "no"), (2, 3, "no"), (3, 4, "no")]
    assert spans(read("talk.srt", srt(repeated))) == repeated


@pytest.mark.parametrize("times", ["00:00:0x,500 --> 00:00:04,000\n", "00:00:02,500 -->\n", "later\n", ""])
@pytest.mark.parametrize("head", ["", "WEBVTT\n\n"])
def test_a_cue_with_broken_times_is_a_row_of_its_own(times, head):
    report = read("talk.srt", head + srt().replace("00:00:02,500 --> 00:00:04,000\n", times))
    assert errors(report) == [[], ["malformed-row"], []]
    assert spans(report)[::2] == SAID[::2]
    assert list(report.utterances.audio.notna()) == [True, False, True]


def test_subtitles_without_blank_lines_or_with_too_many_keep_their_words():
    assert spans(read("talk.srt", srt().replace("\n\n", "\n"))) == SAID
    assert spans(read("talk.srt", srt().replace("\n", "\n\n").replace("\n\n00:", "\n00:"))) == SAID
    assert spans(read("talk.srt", srt().replace("\n", "\n\n"))) == SAID
    assert spans(read("talk.srt", srt().replace("a warm", "a\n\nwarm"))) == SAID


WORDS = [(0.5, 1, "the"), (1, 1.5, "red"), (1.5, 2, "boat")]
PHONES = [(0.5, 0.7, "DH"), (0.7, 1, "AH"), (1, 2, "R")]
GERMAN = [(start, end, "ein rotes Boot") for start, end, _ in SAID]
REPLY = [(1.8, 2.4, "oh yes")]


@pytest.mark.parametrize(
    ("tiers", "wanted", "taken"),
    [
        ({"phones": PHONES, "words": [*WORDS, (2, 3, "sp")]}, None, {None: WORDS}),
        ({"words": WORDS, "utterance": SAID, "bell": [(1, "ding")]}, None, {None: SAID}),
        ({"MAU": PHONES, "KAN-MAU": WORDS, "ORT-MAU": WORDS}, None, {None: WORDS}),
        ({"words": WORDS, "phones": PHONES}, "Phones", {None: PHONES}),
        ({"A - words": WORDS, "A - phones": PHONES, "B - words": WORDS}, None, {"A": WORDS, "B": WORDS}),
        (
            {"A - words": WORDS, "A - phones": PHONES, "B - phones": REPLY},
            "phones",
            {"A": PHONES, "B": REPLY},
        ),
        (
            {"Mary": SAID, "Speaker 2": REPLY, "notes": [(6, 7, "door")], "Ann": []},
            None,
            {"Mary": SAID, "Speaker 2": REPLY},
        ),
        ({"Mary": SAID, "deu": GERMAN, "John": REPLY}, None, {"Mary": SAID, "John": REPLY}),
        ({"who": [(start, end, "Ann Lee") for start, end, _ in SAID], "Mary": SAID}, None, {"Mary": SAID}),
        ({"translation": GERMAN, "Mary": SAID}, None, {"Mary": SAID}),
        ({"Mary": SAID, "Ann": GERMAN, "John": REPLY}, "Ann,John", {"Ann": GERMAN, "John": REPLY}),
        ({"text": [(1e-05, 2, 'item [2] is "big"')]}, None, {None: [(1e-05, 2, 'item [2] is "big"')]}),
    ],
)
def test_the_tiers_that_hold_the_speech_are_taken(tiers, wanted, taken):
    report = read("talk.TextGrid", textgrid(tiers), text_column=wanted)
    expected = [(*cue, speaker) for speaker, cues in taken.items() for cue in cues]
    assert spans(report, "speaker") == sorted(expected, key=lambda each: each[0])


def test_the_summary_names_the_tiers_and_a_wrong_name_is_refused():
    text = textgrid({"words": WORDS, "phones": PHONES, "bell": [(1, "ding")]})
    assert "read the tier 'words', not 'phones'. --text-column chooses." in notes(read("talk.TextGrid", text))
    with pytest.raises(UsageError, match=r"no tier of intervals called 'bell'\. It has 'words', 'phones'"):
        read("talk.TextGrid", text, text_column="bell")


def test_elan_gives_each_participants_transcript_on_the_linked_recording():
    put("c/media/session 1.wav", b"")
    put("c/media/camera.mp4", b"")
    media = (
        '<MEDIA_DESCRIPTOR MEDIA_URL="file:///C:/x/camera.mp4" MIME_TYPE="video/mp4"/>'
        '<MEDIA_DESCRIPTOR MEDIA_URL="file:///C:/x/session%201.wav" MIME_TYPE="audio/x-wav"'
        ' TIME_ORIGIN="1000"/>'
    )
    tiers = {
        'TIER_ID="ref@A" PARTICIPANT="Ann"': [(0.5, 2, "story.001"), (2.5, 4, "story.002")],
        'TIER_ID="ft@A" PARENT_REF="ref@A" PARTICIPANT="Ann"': [("a1", "das Boot")],
        'TIER_ID="tx@A" PARENT_REF="ref@A" PARTICIPANT="Ann"': [
            ("a1", "the boat"),
            ("a2", "a"),
            ("a2", "stone"),
        ],
        'TIER_ID="B" PARTICIPANT="Bob"': [(0.5, 1, "oh"), (1, 2, "yes"), (6.5, 7, "when")],
        'TIER_ID="English" PARENT_REF="B" PARTICIPANT="Bob"': [("a7", "oh ja")],
    }
    put("c/story.eaf", eaf(tiers, media, unaligned=(1, 7)))
    for name in ("c", "c/story.eaf"):
        report = read_only(name)
        assert spans(report, "speaker")[:3] == [
            (1.5, 3, "the boat", "Ann"),
            (1.5, 3, "oh yes", "Bob"),
            (3.5, 5, "a stone", "Ann"),
        ]
        assert errors(report) == [[], [], [], ["malformed-row"]]
        assert set(report.utterances.audio.dropna()) == {str(Path("c/media/session 1.wav").resolve())}
    assert spans(read_only("c", text_column="ft")) == [(1.5, 3, "das Boot")]


def test_an_stm_file_names_recordings_channels_and_speakers():
    clip("dev/sph/call.wav", 64000, channels=2)
    clip("dev/sph/talk.wav", 64000)
    put(
        "dev/stm/all.stm",
        ';; LABEL "O" "Overall" "Overall"\n'
        "call A ann 0.5 2.0 <O,en,F> the(2) red boat\n"
        "call B bob 0.5 2.0 <O> a warm stone\n"
        "call A inter_segment_gap 2 3 <o,,unknown>\n"
        "talk 1 cy 0 1 <NA> IGNORE_TIME_SEGMENT_IN_SCORING\n"
        "talk 1 cy 1 3 <unk> old maps\n"
        "talk 1 cy soon 4 more\n"
        "gone 1 di 1 3 lost words\n",
    )
    report = check("dev/stm/all.stm")
    assert errors(report) == [[], [], [], ["malformed-row"], ["missing-audio"]]
    assert [(Path(row.pop("path")).name, *row.values()) for row in read_csv("out/clean/all.csv")] == [
        ("call.wav", "0.5", "2", "the red boat", "ann", "0"),
        ("call.wav", "0.5", "2", "a warm stone", "bob", "1"),
        ("talk.wav", "1", "3", "<unk> old maps", "cy", "0"),
    ]


def test_a_folder_accounts_for_every_file():
    for name in ("a.wav", "a.mp4", "b.MP3", "cut.wav", "bomb.wav", "empty.wav", "lone.mkv", "x/one.wav"):
        put(f"c/{name}", b"")
    for name in ("a.srt", "b.en-US.forced.srt", "y/one.srt", "x/two.srt"):
        put(f"c/{name}", srt(SAID[:1]))
    put("c/a.de.srt", srt(GERMAN))
    put("c/cut.TextGrid", textgrid({"Mary": SAID}, is_short=True)[:-20])
    put("c/bomb.eaf", '<!DOCTYPE a [<!ENTITY b "c">]><ANNOTATION_DOCUMENT/>')
    put("c/empty.vtt", "")
    report = read_only("c")
    assert dict(zip(report.utterances.id, errors(report), strict=True)) == {
        "a.wav": [],
        "b.MP3": [],
        "bomb.wav": ["malformed-row"],
        "cut.wav": ["malformed-row"],
        "empty.wav": ["missing-transcript"],
        "x/two.srt": ["missing-audio"],
        "y/one.srt": ["missing-audio"],
        "lone.mkv": ["missing-transcript"],
        "x/one.wav": ["missing-transcript"],
    }
    assert "left out 'a.de.srt'" in notes(report)
    assert "cut short" in report.findings.message[report.findings.file == "c/cut.TextGrid"].item()
    with pytest.raises(UsageError, match="cut short"):
        read_only("c/cut.TextGrid")


@pytest.mark.parametrize(("other", "own", "stated"), [("de", "en", "en"), ("deu", "eng", None)])
def test_of_two_languages_the_spoken_one_must_be_named(other, own, stated):
    put("c/talk.webm", b"")
    put(f"c/talk.{other}.srt", srt(GERMAN))
    put(f"c/talk.{own}.srt", srt())
    with pytest.raises(UsageError, match=f"'{other}', '{own}'"):
        read_only("c")
    assert spans(read_only("c", text_column=own)) == SAID
    assert {row.get("language") for row in read_csv("out/clean/c.csv")} == {stated}


def test_a_name_may_choose_a_file_or_a_tier():
    put("c/talk.wav", b"")
    put("c/talk.de.TextGrid", textgrid({"txt": GERMAN}))
    put("c/talk.en.TextGrid", textgrid({"txt": SAID}))
    assert spans(read_only("c", text_column="en")) == SAID
    Path("c/talk.en.TextGrid").unlink()
    assert spans(read_only("c", text_column="txt")) == GERMAN


def test_recordings_are_found_in_a_tree_of_their_own():
    for speaker in ("ann", "bob"):
        put(f"c/text/{speaker}/1.srt", srt())
        put(f"c/sound/{speaker}/1.flac", b"")
    for report in (read_only("c"), read_only("c/text", output="apart", audio_root="c/sound")):
        assert [Path(each).parent.name for each in report.utterances.audio] == ["ann"] * 3 + ["bob"] * 3
    Path("c/sound/ann/1.flac").unlink()
    assert errors(read_only("c")) == [["missing-audio"]] * 3 + [[]] * 3
    assert "--audio-root" in message(read_only("c/text"), "missing-audio")


def test_an_aligners_textgrids_leave_a_folder_of_clips_as_it_is():
    put("c/a.wav", b"")
    put("c/a.lab", "the red boat")
    put("c/a.TextGrid", textgrid({"words": WORDS}))
    report = read_only("c")
    assert list(report.utterances.transcript) == ["the red boat"]
    assert "a.TextGrid. --text-column textgrid" in notes(report)
    assert spans(read_only("c", text_column="textgrid")) == WORDS


@pytest.mark.parametrize("stem", ["talk", "talk.mp3"])
def test_whispers_output_is_read_by_its_cues(stem):
    put("c/talk.mp3", b"")
    put(f"c/{stem}.txt", "yes\nno\n")
    put(f"c/{stem}.srt", srt())
    report = read_only("c")
    assert spans(report) == SAID
    assert "--text-column txt" in notes(report)
    assert spans(read_only("c", text_column="txt")) == [(None, None, "yes no")]
    put(f"c/{stem}.srt", srt(SAID[:1]))
    assert spans(read_only("c")) == [(None, None, "yes no")]


def test_highlighted_words_and_turns_are_not_text():
    cues = [
        (0.5, 1, "<u>the</u> red boat"),
        (1, 1.1, "the red boat"),
        (1.1, 2, "the<u> red</u> boat"),
        (2, 3, "<i>no</i>"),
        (3, 4, "<i>no</i>"),
        (4, 5, "- Cold?\n<i>-Yes, it is</i>\n-5 or so - or less."),
    ]
    assert spans(read("talk.srt", srt(cues))) == [
        (0.5, 2, "the red boat"),
        (2, 3, "no"),
        (3, 4, "no"),
        (4, 5, "Cold? Yes, it is -5 or so - or less."),
    ]


def test_a_folder_of_texts_has_its_recordings_next_to_it():
    put("dev/sph/talk.sph", b"")
    put("dev/sph/other.sph", b"")
    put("dev/stm/talk.stm", "talk 1 al 0.5 2.0 <F0_M> the red (boat) (Al-Bo_2009-0.50-2.00-F0_M-S1)\n")
    report = read_only("dev/stm")
    assert spans(report) == [(0.5, 2, "the red (boat)")]
    assert errors(report) == [[]]


def test_the_copy_takes_fixes_is_read_again_and_can_be_cut():
    clip("c/train/talk.wav", 7 * 44100, rate=44100)
    clip("c/test/other.wav", 7 * 16000, seed=5)
    put("c/train/talk.srt", srt([(0.5, 2, 'Well, "Yes"'), *SAID[1:], (20, 21, "far too late")]))
    put("c/test/other.srt", srt([(1, 3, "held out words")]))
    before = everything_in("c")
    settings = {"profile": "deepspeech", "normalize": ["lower"]}
    report = check("c", fix=True, **settings)
    assert list(report.utterances.kept) == [True] * 4 + [False]
    again = check("out/clean/c.csv.splits/train.csv", "again", **settings)
    assert spans(again) == [(0.5, 2, 'well, "yes"'), *SAID[1:]]
    assert again.findings.empty
    assert read_only("c", output="plain").summary["train_on"] == ["clean/c.csv.splits/train.csv"]
    check("c/train/talk.srt", "cut", to="deepspeech", fix=True)
    clips = [Path("cut/clean", row["wav_filename"]) for row in read_csv("cut/clean/talk.csv")]
    assert [soundfile.info(path).duration for path in clips] == [1.5] * 3
    assert everything_in("c") == before


def test_a_video_is_a_recording():
    soundfile.write("sound.wav", noise(7 * 16000), 16000)
    for name in ("a.mp4", "b.mkv"):
        put(f"c/{Path(name).stem}.srt", srt())
        tool(
            "ffmpeg",
            "-f",
            "lavfi",
            "-i",
            "color=s=16x16:d=7:r=1",
            "-i",
            "sound.wav",
            "-c:v",
            "mpeg4",
            f"c/{name}",
        )
    report = check("c")
    assert errors(report) == [[]] * 6
    assert list(report.utterances.duration) == pytest.approx([1.5] * 6)
