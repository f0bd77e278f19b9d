"""The aligner, on made-up speech whose words have known times and on published speech."""

import csv
import itertools

import numpy as np
import pytest
import soundfile
import soxr
from threadpoolctl import threadpool_limits
from toy_speech import RATE, sentence, speech
from toy_talks import talk

from corpuslint.segmenting import Durations, Passage, Reason, Recording
from corpuslint.segmenting.model import learn
from corpuslint.segmenting.pieces import segment
from corpuslint.segmenting.speech import SpeechExtractor

pytestmark = pytest.mark.slow

TALK = talk(0, 40)
OTHER = [f"{sentence(number).capitalize()}." for number in range(500, 1100)]
SENTENCES = [text for _, _, text in TALK.sentences]


def quietly():
    pass


def features(path, samples, rate=RATE):
    (extractor := SpeechExtractor(rate, 1)).add(np.ascontiguousarray(samples))
    path.write_bytes(extractor.finished(quietly).packed())
    return str(path)


@pytest.fixture(scope="module", autouse=True)
def one_thread():
    """The aligner runs so in a decoder child. More threads crawl when other tests have the cores."""
    with threadpool_limits(1):
        yield


@pytest.fixture(scope="module")
def heard(tmp_path_factory):
    return features(tmp_path_factory.mktemp("aligning") / "talk", TALK.samples)


@pytest.fixture(scope="module")
def model(heard):
    return learn([Recording(heard, [Passage(TALK.text)])], quietly)


@pytest.fixture
def cut(model, heard):
    def cut(text, longest=10, shortest=1, features=heard, model=model):
        passages = [Passage(text)] if isinstance(text, str) else text
        outcome = segment(model, Recording(features, passages), Durations(shortest, longest), quietly)
        written = "".join(each.text for each in passages)
        assert letters(each.text for each in outcome.pieces) == letters([written])
        spans = [each[:2] for each in outcome.pieces if each.start is not None]
        assert all(earlier[1] <= later[0] for earlier, later in itertools.pairwise(spans))
        assert all(shortest <= each.end - each.start <= longest for each in kept(outcome))
        return outcome

    return cut


def letters(texts):
    return sorted("".join("".join(texts).split()))


def kept(outcome):
    return [each for each in outcome.pieces if not each.reason]


def left_out(outcome, reason):
    return [each for each in outcome.pieces if each.reason == reason]


def words_kept(outcome, delay=0.0):
    """Counts them, once each segment is known to have exactly the words that are spoken in it."""
    for each in kept(outcome):
        assert each.text.split() == TALK.said_between(each.start - delay, each.end - delay)
    return sum(len(each.text.split()) for each in kept(outcome))


def test_segments_are_long_and_end_with_sentences_and_a_little_silence(cut):
    outcome = cut(TALK.text)
    assert words_kept(outcome) == len(TALK.words)
    starts, ends = (np.array([each[side] for each in TALK.sentences]) for side in (0, 1))
    for each in kept(outcome):
        assert 0.05 < (starts - each.start)[starts > each.start][0] < 0.4
        assert 0.05 < (each.end - ends)[ends < each.end][-1] < 0.6
        assert each.mismatch < 3
    assert np.mean([each.end - each.start for each in kept(outcome)]) > 7


def test_unwritten_speech_and_unspoken_text_cost_only_themselves(cut):
    unspoken = " ".join(OTHER[:6])
    outcome = cut(" ".join([*SENTENCES[3:12], unspoken, *SENTENCES[12:20], *SENTENCES[22:]]))
    assert words_kept(outcome) == 35 * 6
    assert [each.text for each in left_out(outcome, Reason.UNSPOKEN)] == [unspoken]
    expected = [(TALK.sentences[first][0], TALK.sentences[last][1]) for first, last in ((0, 2), (20, 21))]
    assert np.allclose([each[:2] for each in left_out(outcome, Reason.UNWRITTEN)], expected, atol=0.3)


def test_other_words_in_the_place_of_a_sentence_are_left_out_with_it(cut):
    outcome = cut(" ".join([*SENTENCES[:10], OTHER[0], *SENTENCES[11:]]))
    assert 37 * 6 <= words_kept(outcome) <= 39 * 6
    assert left_out(outcome, Reason.MISMATCHED)


def test_a_chapter_is_found_in_a_whole_book_and_after_a_long_preamble(cut, tmp_path):
    preamble = talk(2000, 30)
    heard = features(tmp_path / "late", np.concatenate([preamble.samples, TALK.samples]))
    outcome = cut(" ".join([*OTHER[:200], *SENTENCES[:20], *OTHER[200:], *SENTENCES[20:]]), features=heard)
    assert words_kept(outcome, preamble.seconds) >= 38 * 6


def test_the_text_of_another_recording_cannot_be_learnt_to_fit(cut, heard):
    text = " ".join(OTHER[:40])
    outcome = cut(text, model=learn([Recording(heard, [Passage(text)])], quietly))
    assert [each.reason for each in outcome.pieces] == [Reason.WRONG_TEXT]


def test_names_page_numbers_and_verse_numbers_are_in_no_segment(cut):
    lines = [
        f"{'ANNA' if place % 8 else 'BOB'}: {text}" if place % 4 == 0 else text
        for place, text in enumerate(SENTENCES)
    ]
    lines[5] = lines[5].replace(" ", "\n\n17\n\n", 1)
    lines[9:12] = (f"{number} {text}" for number, text in enumerate(lines[9:12], 21))
    outcome = cut("CHAPTER THE FOURTH\n\n" + "\n".join(lines), longest=30)
    assert words_kept(outcome) >= 38 * 6
    turns = {text.split()[0] for text in SENTENCES[::4]}
    assert turns <= {each.text.split()[0] for each in kept(outcome)}
    assert {"17", "21", "22", "23"} <= {each.text for each in left_out(outcome, Reason.UNSPOKEN)}


def test_most_long_words_that_the_text_drops_are_left_out(cut):
    dropped = [
        6 * line + max(range(1, 5), key=lambda at: len(SENTENCES[line].split()[at]))
        for line in range(0, 40, 2)
    ]
    outcome = cut(" ".join(word for place, (_, _, word) in enumerate(TALK.words) if place not in dropped))
    middles = [sum(TALK.words[place][:2]) / 2 for place in dropped]
    missed = [middle for middle in middles for each in kept(outcome) if each.start < middle < each.end]
    assert len(missed) < len(dropped) / 3


def test_a_spoken_number_stays_in_its_segment(cut):
    words = SENTENCES[7].split()
    longest = max(words[1:-1], key=len)
    outcome = cut(TALK.text.replace(SENTENCES[7], SENTENCES[7].replace(f" {longest} ", " 12 ", 1)))
    assert len(kept(outcome)) == len(outcome.pieces)


def test_cues_give_their_offset_and_drift_and_no_segment_has_two_speakers(cut):
    cues = [
        Passage(text, 1.03 * start + 5, "AB"[place // 3 % 2])
        for place, (start, _, text) in enumerate(TALK.sentences)
    ]
    outcome = cut(cues, longest=30)
    assert words_kept(outcome) == len(TALK.words)
    assert [each.passage for each in kept(outcome)] == list(range(0, 40, 3))
    assert outcome.timing.offset == pytest.approx(5, abs=0.1)
    assert outcome.timing.drift == pytest.approx(0.03, abs=0.002)


def test_speech_without_a_pause_or_too_little_of_it_says_so(cut, tmp_path):
    said = [SENTENCES[0], " ".join(SENTENCES[1:7]).replace(".", ""), *SENTENCES[7:12]]
    samples = np.concatenate([speech(each.lower().rstrip(".")) for each in said])
    outcome = cut(" ".join(said), longest=5, features=features(tmp_path / "breathless", samples))
    assert [each.text for each in left_out(outcome, Reason.NO_PAUSE)] == [said[1]]
    outcome = cut(
        [Passage(text, speaker=str(min(place, 1))) for place, text in enumerate(SENTENCES)], shortest=4
    )
    assert [each.text for each in left_out(outcome, Reason.TOO_SHORT)] == SENTENCES[:1]


def test_times_do_not_drift_at_a_rate_that_frames_do_not_divide(cut, tmp_path):
    heard = features(tmp_path / "odd", soxr.resample(TALK.samples, RATE, 11025), 11025)
    assert words_kept(cut(TALK.text, features=heard)) >= 38 * 6


@pytest.mark.parametrize(
    ("seconds", "text", "reasons"),
    [
        (0, "One two.", [Reason.UNSPOKEN]),
        (30, "One two.", [Reason.UNSPOKEN]),
        (None, "", [Reason.UNWRITTEN]),
        (None, "* * *", [Reason.UNWRITTEN, Reason.UNSPOKEN]),
    ],
)
def test_silence_and_texts_without_words(cut, heard, tmp_path, seconds, text, reasons):
    heard = heard if seconds is None else features(tmp_path / "silence", np.zeros(seconds * RATE, np.int16))
    assert [each.reason for each in cut(text, features=heard).pieces] == reasons


@pytest.mark.parametrize(("language", "space"), [("tr", " "), ("zh-CN", "")])
def test_a_few_minutes_of_many_voices_are_enough(cut, corpora, tmp_path, language, space):
    """Each clip is one sentence, so a segment of whole sentences must cover their clips and no others."""
    folder = corpora / "common-voice-6.1" / language
    rows = list(csv.DictReader((folder / "validated.tsv").read_text("utf-8").splitlines(), delimiter="\t"))[
        :45
    ]
    clips = [
        soxr.resample(*soundfile.read(folder / "clips" / row["path"], dtype="int16"), RATE) for row in rows
    ]
    ends = np.cumsum([len(each) / RATE for each in clips])
    middles = ends - np.diff(ends, prepend=0) / 2
    written = [row["sentence"] for place, row in enumerate(rows) if place not in (0, 1, 20)]
    recording = Recording(
        features(tmp_path / "joined", np.concatenate(clips)), [Passage(space.join(written))]
    )
    outcome = cut(recording.passages, 20, features=recording.features, model=learn([recording], quietly))
    right = [
        each
        for each in kept(outcome)
        if each.text
        == space.join(
            rows[at]["sentence"] for at in np.flatnonzero((each.start < middles) & (middles < each.end))
        )
    ]
    assert sum(len(each.text) for each in right) > 0.8 * len(space.join(written))
