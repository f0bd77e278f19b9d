"""A mix as the bytes of a WAV file, so that it is measured, converted and played like any other."""

import contextlib
import math
from collections.abc import Iterator

import numpy as np
import soundfile
import soxr

from corpuslint.audio.containers.header import Header
from corpuslint.audio.decoders import Block
from corpuslint.audio.effects import apply_effects
from corpuslint.audio.facts import HEADER_BYTES, described, facts_by_header
from corpuslint.audio.recording import decode, header_of, source_span
from corpuslint.schema.effects import Excerpt, Mix, Track, unpacked_mix
from corpuslint.schema.facts import AudioFacts, AudioFault, Fault
from corpuslint.schema.locations import REMOTE, Job, Location
from corpuslint.schema.urls import is_url
from corpuslint.storage import open_location
from corpuslint.storage.blob import BUFFER_BYTES, Blob, Heartbeat, float_wav_header

MOST_SAMPLES = 1 << 25  # over all channels, as a mix is rendered in memory
_MOST_DB = 300


def open_blob(location: Location, beat: Heartbeat, prefetch: int) -> Blob:
    mix = unpacked_mix(str(location.address))
    mixer = _Mixer(location.path, beat)
    mixer.check_headers(mix)
    return _MixBlob(mix, mixer, beat)


class _MixBlob(Blob):
    """The mix is rendered on demand, so nothing is decoded for a reader that stops after the header."""

    __slots__ = ("_bytes", "_mix", "_mixer")

    def __init__(self, mix: Mix, mixer: "_Mixer", beat: Heartbeat) -> None:
        size = np.float32().itemsize * mix.channels * mix.samples
        head = float_wav_header(mix.rate, mix.channels, size)
        super().__init__(memoryview(head), len(head) + size, beat)
        self._mix, self._mixer, self._bytes = mix, mixer, b""

    def fetch(self, position: int, count: int) -> bytes:
        self._bytes = self._bytes or bytes(self.head) + self._mixer.render(self._mix).tobytes()
        return self._bytes[position : position + count]


class _Collector:
    def __init__(self, position: int, header: Header, channels: int) -> None:
        self.blocks: list[Block] = [np.empty((0, channels), np.float32)]

    def add(self, block: Block) -> None:
        scale = np.float32(32768 if block.itemsize == 2 else 1)
        self.blocks.append(block.reshape(-1, self.blocks[0].shape[1]) / scale)

    def close(self) -> None:
        pass


class _Mixer:
    """The mixer raises the fault of any track as that of the whole mix."""

    def __init__(self, named_path: str | None, beat: Heartbeat) -> None:
        self._named_path, self._beat = named_path, beat

    @contextlib.contextmanager
    def _opened(self, excerpt: Excerpt, prefetch: int) -> Iterator[tuple[Blob, Header, Job]]:
        location = Location(excerpt.path, REMOTE if is_url(excerpt.path) else None, excerpt.byte_offset)
        job = Job(location, excerpt.decoding, (excerpt.view,))
        try:
            if "\0" in excerpt.path:
                raise AudioFault(Fault.MISSING, "the path holds a NUL character")
            with open_location(job.location, self._beat, prefetch) as blob:
                yield blob, header_of(blob, job.decoding), job
        except AudioFault as problem:
            if excerpt.path == self._named_path:
                raise
            detail = f"it is mixed with {excerpt.path}, and there {problem.detail}"
            raise AudioFault(problem.fault, detail, problem.cacheable) from None

    def check_headers(self, mix: Mix) -> None:
        if max(mix.samples, *(track.samples for track in mix.tracks), 0) * mix.channels > MOST_SAMPLES:
            raise AudioFault(Fault.UNCHECKED, f"it mixes over {MOST_SAMPLES:,} samples, the limit for a mix")
        for track in mix.tracks:
            if track.mix:
                self.check_headers(track.mix)
            elif track.excerpt:
                with self._opened(track.excerpt, HEADER_BYTES) as opened:
                    _require_fit(facts_by_header(*opened)[0], track, mix)

    def render(self, mix: Mix) -> Block:
        """Renders the mix, with one row for each sample and one column for each channel."""
        mixed = np.zeros((mix.samples, mix.channels), np.float32)
        reference = next((track for track in mix.tracks if track.is_reference), None)
        is_scaled = any(track.snr is not None for track in mix.tracks)
        of_reference = self._samples(reference, mix) if reference and is_scaled else None
        with np.errstate(all="ignore"):  # samples that are not finite are for the rules to report
            energy = 0.0 if of_reference is None else _energy(of_reference)
            for track in (track for track in mix.tracks if not track.is_muted):
                is_known = track is reference and of_reference is not None
                samples = of_reference if is_known else self._samples(track, mix)
                assert samples is not None
                if track.snr is not None and energy > 0 and (own := _energy(samples)) > 0:
                    below = min(max(track.snr, -_MOST_DB), _MOST_DB)
                    samples = samples * np.float32(math.sqrt(energy * 10 ** (-below / 10) / own))
                channels = slice(None) if track.into is None else slice(track.into, track.into + 1)
                target = mixed[track.offset : track.offset + len(samples), channels]
                target += samples[: len(target)]
        return mixed

    def _samples(self, track: Track, mix: Mix) -> Block:
        if track.mix:
            return self.render(track.mix)
        if not track.excerpt:
            return np.empty((0, 1), np.float32)
        view = track.excerpt.view
        with self._opened(track.excerpt, BUFFER_BYTES) as (blob, header, job):
            if (samples := _sought(blob, header, job)) is None:
                decoded = decode(blob, header, job.views, _Collector)
                header, samples = decoded.header, np.concatenate(decoded.sinks[0].blocks)
                _require_fit(
                    described(header, decoded.samples, decoded.damage, view, "decoded", job), track, mix
                )
            output = apply_effects(header, 0, view)
        assert header.sample_rate
        if samples.shape[1] > 1 and (output.channels != samples.shape[1] or view.channel is not None):
            samples = samples.mean(axis=1, keepdims=True)
        if (rate := header.sample_rate * output.speed) != mix.rate:
            samples = soxr.resample(samples, rate, mix.rate)
        return samples[: track.samples] * np.float32(output.scale(float(np.abs(samples).max(initial=0))))


def _energy(samples: Block) -> float:
    return float(np.square(samples, dtype=np.float64).mean()) if len(samples) else 0.0


def _sought(blob: Blob, header: Header, job: Job) -> Block | None:
    """Seeks to a short span of a long, intact file. Many mixes share one, so it is not decoded for each."""
    if (
        header.damage
        or header.unusual
        or header.needs_ffmpeg
        or not header.samples
        or header.container == "raw"
    ):
        return None
    first, last, channel = source_span(header, job.views[0])
    if not 0 < last - first < header.samples / 2:
        return None
    count = int(min(last, header.samples)) - first
    with contextlib.suppress(soundfile.LibsndfileError), soundfile.SoundFile(blob.for_decoder()) as file:
        file.seek(first)
        if len(samples := file.read(count, "float32", always_2d=True)) == count:
            return samples if channel is None else samples[:, channel : channel + 1]
    return None  # decoding all of it says what is wrong


def _require_fit(facts: AudioFacts, track: Track, mix: Mix) -> None:
    assert track.excerpt
    if facts.fault:
        raise AudioFault(Fault(facts.fault), str(facts.detail), facts.cacheable)
    channel, channels = track.excerpt.view.channel, facts.channels or 1
    if facts.sample_rate != mix.rate:
        problem = f"it is at {facts.sample_rate} Hz, but is declared at {mix.rate} Hz"
    elif channel is not None and channel >= channels:
        problem = f"it has no channel {channel}, counting from 0"
    elif channel is None and channels not in (1, mix.channels if track.into is None else 1):
        problem = f"it has {channels} channels, which is not what is declared"
    elif facts.samples is not None and abs(facts.samples - track.samples) > mix.slack * mix.rate:
        problem = (
            f"it gives {facts.samples / mix.rate:.2f} s, but {track.samples / mix.rate:.2f} s are declared"
        )
    else:
        return
    raise AudioFault(Fault.UNREADABLE, f"{problem}, so it cannot be mixed")
