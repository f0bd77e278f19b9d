"""The arithmetic of a wav.scp command: what comes out for a given source, without running it."""

import functools
import json
import math
from dataclasses import dataclass
from typing import Any

from corpuslint.audio.containers.header import Header
from corpuslint.model.facts import AudioFault, Fault, View

# Steps, as [name, *arguments]:
#   rate HZ, speed F, narrow N    resample; play faster at the same rate; keep one Nth of the band
#   trim START END                in seconds; END may be null
#   pick N, channels N, needs N   keep one channel; mix down or duplicate; fail with fewer channels
#   reads CONTAINERS CODEC        fail on any other input
#   gain F, normalize PEAK
#   write CONTAINER CODEC ROUNDING
#       ends a stage. A null CODEC keeps the source's, and "signed" keeps its width.
Step = list[Any]

_WRITTEN_AS_WAV = {"pcm_s8": "pcm_u8", "pcm_s12": "pcm_s16", "pcm_s20": "pcm_s24"}


def encode_steps(steps: list[Step]) -> str | None:
    return json.dumps(steps, separators=(",", ":")) if steps else None


@functools.lru_cache(maxsize=1024)
def _decode_steps(effects: str | None) -> list[Step]:
    return json.loads(effects) if effects else []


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

    def scale(self, source_peak: float) -> float:
        return self.gain / source_peak if self.normalized and source_peak else self.gain

    def reads(self, containers: str, codec: str | None) -> None:
        if self.container not in containers.split() or codec not in (None, self.codec):
            raise AudioFault(Fault.UNREADABLE, f"its command cannot read {self.container}/{self.codec}")

    def needs(self, channels: int) -> None:
        if channels > self.channels:
            raise AudioFault(Fault.UNREADABLE, f"its command selects channel {channels} of {self.channels}")

    def pick(self, channel: int) -> None:
        self.needs(channel + 1)
        if self.channels > 1:
            self.source_channel = channel
        self.channels = 1

    def trim(self, start: float, end: float | None) -> None:
        first = math.floor(start * self.sample_rate + 0.5)
        if end is not None:
            self.samples = min(self.samples, math.floor(end * self.sample_rate + 0.5))
            self.source_limit = min(self.source_limit, self.source_offset + end * self.speed)
        self.samples = max(self.samples - first, 0)
        self.source_offset += start * self.speed

    def write(self, container: str, codec: str | None, rounding: str) -> None:
        kept = (
            self.codec
            if str(self.codec).startswith(("pcm_", "mulaw", "alaw", "ima_adpcm", "ms_adpcm", "gsm"))
            else "pcm_s16"
        )
        if codec == "signed":
            codec = {"pcm_s24": "pcm_s24", "pcm_s32": "pcm_s32", "pcm_f32": "pcm_s32"}.get(
                str(kept), "pcm_s16"
            )
        self.container, self.codec, self.quirks = container, codec or _WRITTEN_AS_WAV.get(str(kept), kept), 0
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


def deliver(header: Header, samples: float, view: View) -> Delivery:
    assert header.sample_rate and header.channels
    out = Delivery(
        header.container, header.codec, header.sample_rate, header.channels, header.quirks, samples
    )
    for name, *arguments in _decode_steps(view.effects):
        if name == "rate":
            out.samples = out.samples * arguments[0] / out.sample_rate
            out.sample_rate = arguments[0]
            out.narrowest_rate = min(out.narrowest_rate, out.sample_rate)
        elif name == "narrow":
            out.narrowest_rate = min(out.narrowest_rate, out.sample_rate / arguments[0])
        elif name == "gain":
            out.gain *= arguments[0]
        elif name == "normalize":
            out.gain, out.normalized = arguments[0], True
        elif name == "speed":
            out.samples /= arguments[0]
            out.speed *= arguments[0]
            out.narrowest_rate *= arguments[0]
        elif name == "channels":
            out.channels = arguments[0]
        else:
            getattr(out, name)(*arguments)
    # A channel that does not exist is the segment's fault, and the rules say so.
    if view.channel is not None and view.channel < out.channels and out.channels > 1:
        out.source_channel = view.channel if header.channels > 1 else None
    return out
