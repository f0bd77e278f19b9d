"""The arithmetic of a command: what comes out for a given source, without running it.

What each program cannot read was measured with sox 14.4, flac 1.4 and FFmpeg 5.1.
"""

import functools
import math
from dataclasses import dataclass
from typing import Any

from corpuslint.audio.containers.header import FASTEST_SPEED, MOST_HOURS, Header, require_plausible
from corpuslint.schema import effects
from corpuslint.schema.effects import Opens
from corpuslint.schema.facts import AudioFault, Fault, Quirk, format_name
from corpuslint.schema.locations import View

_PCM = ("pcm_u8", "pcm_s8", "pcm_s16", "pcm_s24", "pcm_s32", "pcm_f32", "pcm_f64", "mulaw", "alaw")
_IN_WAV = (*_PCM, "pcm_s64", "ima_adpcm", "ms_adpcm", "gsm610")
# For each container that sox tells from its first bytes, the codecs that it takes.
_SOX_CODECS = {"wav": _IN_WAV, "rf64": _IN_WAV, "ogg": ("vorbis",), "flac": _PCM, "aiff": _PCM, "caf": _PCM}
_SOX_CODECS |= {"svx": ("pcm_s8",)}
_SOX_RECOGNISES = (*_SOX_CODECS, "sphere", "au", "voc", "wv", "amr", "avr", "paf", "ircam", "sox", "wve")
# The others it reads only under these types or extensions.
_SOX_NAMES = {"mp3": ("mp3", "mp2")} | {
    name: (name,) for name in ("w64", "htk", "pvf", "sds", "mat4", "mat5")
}
_FLAWS = {
    Quirk.ZERO_DATA_SIZE: "whose header declares no data",
    Quirk.WRONG_BYTE_RATE: "with a wrong byte rate",
    Quirk.PADDED_ODD_CHUNK: "with an odd-sized chunk before its data",
    Quirk.UNPADDED_ODD_CHUNK: "with an odd-sized chunk that lacks its pad byte",
    Quirk.DATA_BEFORE_FMT: "with its data before its fmt chunk",
    Quirk.LEADING_TAG: "that starts with an ID3 tag",
    Quirk.BIG_ENDIAN | Quirk.EXTENSIBLE: "that is both big-endian and extensible",
}
_REFUSED = {
    "sox": ~(Quirk.WRONG_BYTE_RATE | Quirk.PADDED_ODD_CHUNK),
    "wav-copy": Quirk.WRONG_BYTE_RATE | Quirk.PADDED_ODD_CHUNK | Quirk.DATA_BEFORE_FMT | Quirk.LEADING_TAG,
    "ffmpeg": Quirk.UNPADDED_ODD_CHUNK,
}

_WRITTEN_AS_WAV = {"pcm_s8": "pcm_u8", "pcm_s12": "pcm_s16", "pcm_s20": "pcm_s24"}
_MOST_GAIN = 1e9  # by which every sample is clipped
_LEADING_TAG, _STALE_DATA_SIZE = Quirk.LEADING_TAG.value, Quirk.STALE_DATA_SIZE.value


@functools.lru_cache(maxsize=64)
def refusal(step: Opens, container: str, codec: str | None, quirks: int, joined: bool) -> str | None:
    """Says why the program fails on such a file, or loses some of it."""
    program, kind = step.program, format_name(container, codec)
    quirks &= _refused(step, container)
    if flaw := next((text for flags, text in _FLAWS.items() if quirks & flags == flags), None):
        return f"{program} cannot read a file {flaw}"
    if joined and program != "ffmpeg":
        return f"{program} reads only the first of the streams that are joined in it"
    if program == "sox" and container in _SOX_NAMES:
        names = _SOX_NAMES[container]
        return None if step.kind in names else f"it is {kind}, which sox reads only after -t {names[0]}"
    return None if _decodes(step, container, codec) else f"{program} cannot read {kind}"


def _refused(step: Opens, container: str) -> int:
    refused = int(_REFUSED.get(step.program, 0)) & ~(Quirk.ZERO_DATA_SIZE.value * step.ignores_length)
    if step.program == "sox" and step.kind == container and container in ("flac", "wv"):
        return refused & ~Quirk.LEADING_TAG.value  # told the type, it leaves the tag to the codec's library
    return refused | Quirk.LEADING_TAG.value * ((step.program, container) == ("ffmpeg", "mp4"))


def _decodes(step: Opens, container: str, codec: str | None) -> bool:
    match step.program:
        case "sox":
            return container in _SOX_RECOGNISES and codec in _SOX_CODECS.get(container, (codec,))
        case "flac" if container == "ogg":
            return codec == "flac" and step.kind in ("oga", "ogg")
        case "flac":
            return container == "flac" and codec != "flac"  # which only frames without a header have
        case "wav-copy":
            return (container, codec) == ("wav", "pcm_s16")
    return True


@dataclass(slots=True)
class EffectOutput:
    """This is what the trainer receives, and where that lies in the source."""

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
        if why := refusal(step, self.container, self.codec, quirks, self.joined):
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
        """Returns the view's first and last sample, clipped to what there is."""
        rate, start = self.sample_rate, max(view.start or 0.0, 0.0)
        if view.length is not None:
            first = int(start * rate)
            return first, min(first + int(view.length * rate) if view.length else math.inf, self.samples)
        last = math.inf if view.end is None else math.floor(view.end * rate + 0.5)
        return math.floor(start * rate + 0.5), min(last, self.samples)

    def source_seconds(self, sample: float) -> float:
        return min(self.source_offset + sample / self.sample_rate * self.speed, self.source_limit)


def planned(header: Header, view: View, samples: float = 0) -> EffectOutput:
    """Applies the effects before the length is known. Many files share the result, so do not change it."""
    return _planned(
        view, samples, header.container, header.codec, header.sample_rate, header.channels, header.quirks,
        header.joined, header.tagged, header.needs_ffmpeg,
    )  # fmt: skip


@functools.lru_cache(maxsize=64)
def _planned(
    view: View, samples: float, container: str, codec: str, rate: int, channels: int, *rest: Any
) -> EffectOutput:
    flags = dict(zip(("quirks", "joined", "tagged", "needs_ffmpeg"), rest, strict=True))
    return apply_effects(Header(container, codec, rate, channels, **flags), samples, view)


def apply_effects(header: Header, samples: float, view: View) -> EffectOutput:
    assert header.sample_rate and header.channels
    out = EffectOutput(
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
