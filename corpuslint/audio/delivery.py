"""The arithmetic of a command: what comes out for a given source, without running it."""

import functools
import math
from dataclasses import dataclass
from typing import Any

from corpuslint.audio.containers.header import Header
from corpuslint.audio.limits import FASTEST_SPEED, MOST_HOURS, require_plausible
from corpuslint.audio.programs import refusal
from corpuslint.schema import effects
from corpuslint.schema.facts import AudioFault, Fault, Quirk, format_name
from corpuslint.schema.locations import View

_WRITTEN_AS_WAV = {"pcm_s8": "pcm_u8", "pcm_s12": "pcm_s16", "pcm_s20": "pcm_s24"}
_MOST_GAIN = 1e9  # by which every sample is clipped
_LEADING_TAG, _STALE_DATA_SIZE = Quirk.LEADING_TAG.value, Quirk.STALE_DATA_SIZE.value
_refusal = functools.lru_cache(maxsize=64)(refusal)


@dataclass(slots=True)
class Delivery:
    """What the trainer receives, and where that lies in the source."""

    container: str
    codec: str | None
    sample_rate: int
    channels: int
    quirks: int
    samples: float  # infinite while the source's length is unknown
    source_channel: int | None = None
    source_offset: float = 0.0
    source_limit: float = math.inf
    speed: float = 1.0
    narrowest_rate: float = math.inf  # that the audio has passed through, as it now plays
    gain: float = 1.0
    normalized: bool = False  # then `gain` is the peak itself
    joined: bool = False
    tagged: bool = False
    has_length: bool = True  # in a FLAC header, from which flac takes the size that it writes
    soundfile_share: float = 1.0

    def scale(self, source_peak: float) -> float:
        return self.gain / source_peak if self.normalized and source_peak else self.gain

    def silences(self, source_peak: float) -> bool:
        scale = self.scale(source_peak)
        return scale != 1 and source_peak * scale < 0.5 / 32768

    def apply(self, step: effects.Step) -> None:
        match step:
            case effects.Opens():
                self._opens(step)
            case effects.Write():
                self._write(step.container, step.codec, step.rounding)
            case effects.Reads(containers, codec):
                self._reads(containers, codec)
            case effects.Needs(channels):
                self._needs(channels)
            case effects.Pick(channel):
                self._pick(channel)
            case effects.Channels(count):
                self.channels = count
            case effects.Rate(hertz):
                require_plausible(hertz, 1, "its command asks for")
                self.samples, self.sample_rate = self.samples * hertz / self.sample_rate, hertz
                self.narrowest_rate = min(self.narrowest_rate, hertz)
            case effects.Speed(factor):
                self._speed(factor)
            case effects.Narrow(divisor):
                self.narrowest_rate = min(self.narrowest_rate, self.sample_rate / divisor)
            case effects.Trim(start, end):
                self._trim(start, end)
            case effects.Gain(factor):
                self.gain = min(self.gain * factor, _MOST_GAIN)
            case effects.Normalize(peak):
                self.gain, self.normalized = peak, True
            case effects.Declared(hertz, channels):
                self._declared(hertz, channels)
            case effects.Round() if math.isfinite(self.samples):
                self.samples = math.floor(round(self.samples, 8) + 0.5)

    def _reads(self, containers: str, codec: str | None) -> None:
        if self.container not in containers.split() or codec not in (None, self.codec):
            raise AudioFault(
                Fault.UNREADABLE, f"its command cannot read {format_name(self.container, self.codec)}"
            )

    def _opens(self, step: effects.Opens) -> None:
        quirks = self.quirks | _LEADING_TAG * self.tagged
        if why := _refusal(step, self.container, self.codec, quirks, self.joined):
            raise AudioFault(Fault.UNREADABLE, f"{why}. Change its command, or convert the file")
        # Every program stops at a stale size, so that quirk lives on in what it writes.
        self.quirks &= _STALE_DATA_SIZE
        if step.program == "flac" and not self.has_length:
            self.quirks |= Quirk.ZERO_DATA_SIZE.value

    def _declared(self, hertz: int | None, channels: int | None) -> None:
        for what, declared, found in (
            ("rate", hertz, self.sample_rate),
            ("channel count", channels, self.channels),
        ):
            if declared not in (None, found):
                raise AudioFault(
                    Fault.UNREADABLE, f"its {what} is {found}, but its manifest counts on {declared}"
                )

    def _speed(self, factor: float) -> None:
        self.samples /= factor
        self.speed *= factor
        self.narrowest_rate *= factor
        if not 1 / FASTEST_SPEED < self.speed < FASTEST_SPEED:
            raise AudioFault(Fault.UNREADABLE, f"its command changes the speed over {FASTEST_SPEED} times")

    def _needs(self, channels: int) -> None:
        if channels > self.channels:
            raise AudioFault(Fault.UNREADABLE, f"its command selects channel {channels} of {self.channels}")

    def _pick(self, channel: int) -> None:
        self._needs(channel + 1)
        if self.channels > 1:
            self.source_channel = channel
        self.channels = 1

    def _trim(self, start: float, end: float | None) -> None:
        first = math.floor(start * self.sample_rate + 0.5)
        if end is not None:
            self.samples = min(self.samples, math.floor(end * self.sample_rate + 0.5))
            self.source_limit = min(self.source_limit, self.source_offset + end * self.speed)
        self.samples = max(self.samples - first, 0)
        self.source_offset += start * self.speed

    def _write(self, container: str, codec: str | None, rounding: str) -> None:
        kept = (
            self.codec
            if str(self.codec).startswith(("pcm_", "mulaw", "alaw", "ima_adpcm", "ms_adpcm", "gsm"))
            else "pcm_s16"
        )
        if codec == "signed":
            codec = {"pcm_s24": "pcm_s24", "pcm_s32": "pcm_s32", "pcm_f32": "pcm_s32"}.get(
                str(kept), "pcm_s16"
            )
        self.container, self.codec = container, codec or _WRITTEN_AS_WAV.get(str(kept), kept)
        self.joined, self.tagged, self.soundfile_share = False, False, 1.0
        if math.isfinite(self.samples):
            self.samples = math.ceil(self.samples) if rounding == "up" else math.floor(self.samples + 0.5)

    def bounds(self, view: View) -> tuple[int, float]:
        """The view's first and last sample, clipped to what there is."""
        rate, start = self.sample_rate, max(view.start or 0.0, 0.0)
        if view.length is not None:
            first = int(start * rate)
            return first, min(first + int(view.length * rate) if view.length else math.inf, self.samples)
        last = math.inf if view.end is None else math.floor(view.end * rate + 0.5)
        return math.floor(start * rate + 0.5), min(last, self.samples)

    def source_seconds(self, sample: float) -> float:
        return min(self.source_offset + sample / self.sample_rate * self.speed, self.source_limit)


def planned(header: Header, view: View, samples: float = 0) -> Delivery:
    """As `deliver` before the length is known. Most files of a corpus share the result, so change nothing."""
    return _planned(
        view, samples, header.container, header.codec, header.sample_rate, header.channels, header.quirks,
        header.joined, header.tagged, header.needs_ffmpeg,
    )  # fmt: skip


@functools.lru_cache(maxsize=64)
def _planned(
    view: View, samples: float, container: str, codec: str, rate: int, channels: int, *rest: Any
) -> Delivery:
    flags = dict(zip(("quirks", "joined", "tagged", "needs_ffmpeg"), rest, strict=True))
    return deliver(Header(container, codec, rate, channels, **flags), samples, view)


def deliver(header: Header, samples: float, view: View) -> Delivery:
    assert header.sample_rate and header.channels
    out = Delivery(
        header.container, header.codec, header.sample_rate, header.channels, header.quirks, samples
    )
    out.joined, out.tagged, out.soundfile_share = header.joined, header.tagged, header.soundfile_share
    out.has_length = header.container == "flac" and not header.needs_ffmpeg
    for step in effects.unpacked(view.effects):
        out.apply(step)
    if MOST_HOURS * 3600 * out.sample_rate < out.samples < math.inf:
        raise AudioFault(Fault.UNREADABLE, f"its command makes it last over {MOST_HOURS} hours")
    # A channel that does not exist is the segment's fault, and the rules say so.
    if view.channel is not None and view.channel < out.channels and out.channels > 1:
        out.source_channel = view.channel if header.channels > 1 else None
    return out
