"""WAV files with alike headers are read together, and measure as they would alone."""

import numpy as np
import pytest
from builders import chunk, fmt, noise, put, riff
from builders import encoded as encoded_audio

from corpuslint.formats.commands import interpret
from corpuslint.measure.decoding import Decoder, WavRun
from corpuslint.measure.tasks import answer_schema, table_of
from corpuslint.pipeline.measure import audio_job_kind
from corpuslint.schema.effects import packed
from corpuslint.schema.locations import Job, Location, View

ANSWERS = answer_schema(audio_job_kind("decode"))


def odd_ones_among_alike():
    """Files whose headers begin alike, as a run wants them, though some are not what they seem."""
    listed = chunk(b"LIST", b"INFOISFT" + bytes(18))
    for extra in ((), (listed,)):

        def wav(samples, extra=extra, **options):
            return riff(fmt(), *extra, chunk(b"data", samples.tobytes()), **options)

        loud = (noise(9000) * 10.0).clip(-32768, 32767).astype(np.int16)
        narrow = np.repeat(noise(4500), 2)
        yield from (wav(noise(length, length)) for length in (9000, 1, 511, 4096, 4097, 0, 600_000, 9001))
        yield from map(wav, (loud, narrow, np.full(9000, 7, np.int16), noise(9000) // 999))
        yield from (wav(loud)[:-100], wav(loud) + wav(narrow), wav(loud, size=0), wav(loud) + b"TAG" * 50)
        yield from (encoded_audio(loud, 8000), encoded_audio(noise(9000, channels=2)), wav(noise(8000)))


@pytest.mark.parametrize(
    "command",
    [None, "sox {} -t wav - speed 0.9 |", "sox {} -t wav - vol 3 |", "ffmpeg -i {} -ar 8000 -f wav - |"],
)
def test_a_run_of_wav_files_measures_as_each_clip_alone_would(monkeypatch, command):
    paths = [str(put(f"{at}.wav", data)) for at, data in enumerate(odd_ones_among_alike())] * 8
    view = View(effects=command and packed(interpret(command.format("a.wav")).steps))
    items = [Job(Location(path), views=(view,)) for path in paths] if command else paths

    def measured():
        decoder = Decoder(lambda: None, *audio_job_kind("decode").probes)
        pending = list(map(decoder.work, items))
        return table_of(ANSWERS, decoder.finish(pending)), sum(isinstance(each, WavRun) for each in pending)

    answers, in_a_run = measured()
    monkeypatch.setattr("corpuslint.measure.decoding._MOST_RUNS", 0)
    assert measured() == (answers, 0)
    assert in_a_run > 40
