"""From a job to a Measurement for each of its views."""

import functools
import math
from typing import Any

from corpuslint.audio.containers.header import Damage, Header
from corpuslint.audio.delivery import Delivery, deliver
from corpuslint.audio.recording import decode, header_of, open_recording, parse_opener, probe
from corpuslint.model.facts import WHOLE, AudioFault, Fault, Job, Measurement, View
from corpuslint.probes.level import SILENCE_DB, Meter, Spectra
from corpuslint.sources.blob import BUFFER_BYTES, Heartbeat

_HEADER_BYTES = 4096
_NO_SIGNAL = (None,) * 8
# A Measurement's fields up to `cacheable`, the meter that will have the rest, and its command.
_Draft = tuple[tuple[Any, ...], Meter | None, Delivery | None]


class AudioMeasurer:
    def __init__(self, beat: Heartbeat, depth: str) -> None:
        self._beat = beat
        self._decode = depth == "decode"
        self._spectra = Spectra()
        self._make_meter = functools.partial(Meter, self._spectra)

    def work(self, job: Job) -> list[_Draft]:
        opener = parse_opener(job.opener)
        cacheable, header = opener.shell is None, None
        try:
            with open_recording(job, self._beat, BUFFER_BYTES if self._decode else _HEADER_BYTES) as blob:
                header = header_of(blob, opener)
                if header.unsupported or not self._decode:
                    return _by_header(probe(blob, header), job, cacheable)
                decoded = decode(blob, header, job.views, self._make_meter)
        except AudioFault as problem:
            return [(_failure(header, problem, cacheable and problem.cacheable), None, None)] * len(job.views)
        drafts: list[_Draft] = []
        for view, meter in zip(job.views, decoded.sinks, strict=True):
            facts = _describe(decoded.header, decoded.samples, decoded.damage, view, "decoded", cacheable)
            changed = view.effects and not facts[_FAULT]
            drafts.append((facts, meter, deliver(decoded.header, decoded.samples, view) if changed else None))
        return drafts

    def finish(self, drafts: list[list[_Draft]]) -> list[list[tuple[Any, ...]]]:
        self._spectra.flush()
        return [[_completed(*draft) for draft in views] for views in drafts]


def _by_header(header: Header, job: Job, cacheable: bool) -> list[_Draft]:
    damage = Damage(Fault.UNCHECKED, header.unsupported, 0) if header.unsupported else header.damage
    return [
        (_describe(header, header.samples, damage, view, "header", cacheable), None, None)
        for view in job.views
    ]


def _completed(facts: tuple[Any, ...], meter: Meter | None, delivery: Delivery | None) -> tuple[Any, ...]:
    if meter is None or facts[_FAULT]:
        return facts + _NO_SIGNAL
    fields: tuple[Any, ...] = (*facts, *meter.figures, meter.bandwidth_hz)
    return _as_delivered(Measurement(*fields), delivery) if delivery else fields


def _as_delivered(source: Measurement, delivery: Delivery) -> Measurement:
    """The level and band after a command. The hash stays the source's, so that leaks still match."""
    if source.peak is None or source.rms_db is None:
        return source
    scale = delivery.scale(source.peak)
    silenced = scale != 1 and source.peak * scale < 0.5 / 32768
    return source._replace(
        peak=min(source.peak * scale, max(source.peak, 1.0)),
        rms_db=min(source.rms_db + 20 * math.log10(scale), 0.0) if scale else SILENCE_DB,
        constant=source.constant or silenced,
        audio_hash=None if silenced else source.audio_hash,
        bandwidth_hz=source.bandwidth_hz
        and min(source.bandwidth_hz * delivery.speed, delivery.narrowest_rate / 2),
    )


_FAULT = Measurement._fields.index("fault")
_FACTS = Measurement._fields.index("cacheable") + 1


def _failure(header: Header | None, problem: AudioFault, cacheable: bool) -> tuple[Any, ...]:
    known = Measurement(fault=problem.fault.value, detail=problem.detail, cacheable=cacheable)
    if header:
        known = known._replace(container=header.container, codec=header.codec)
    return known[:_FACTS]


def _describe(
    header: Header, samples: int | None, damage: Damage | None, view: View, checked: str, cacheable: bool
) -> tuple[Any, ...]:
    assert header.sample_rate
    if view == WHOLE[0] and samples and not damage:  # the usual case, spelt out for speed
        return (
            header.container, header.codec, header.sample_rate, header.channels, header.quirks, samples,
            samples, 0.0, samples / header.sample_rate, None, 1.0, checked, None, None, cacheable,
        )  # fmt: skip
    try:
        out = deliver(header, math.inf if samples is None else samples, view)
    except AudioFault as problem:
        return _failure(header, problem, cacheable)
    first, last = out.bounds(view)
    fault, detail = None, None
    if damage and _is_touched(header, samples, damage, view):
        fault, detail = damage.fault.value, damage.detail
    elif out.samples == 0:
        fault = Fault.EMPTY.value
        detail = "its command leaves no samples" if samples else "it has a header but no samples"
    if fault == Fault.UNCHECKED and checked == "decoded":
        checked, samples = "header", None  # only a part was decoded, so the length is unknown
    known = samples is not None
    return Measurement(
        out.container, out.codec, out.sample_rate, out.channels, out.quirks,
        samples=max(int(last) - first, 0) if known else None,
        recording_samples=int(out.samples) if known and not damage else None,
        source_start=out.source_seconds(first),
        source_end=out.source_seconds(last) if known else None,
        source_channel=out.source_channel,
        speed=out.speed,
        audio_checked=checked, fault=fault, detail=detail, cacheable=cacheable,
    )[:_FACTS]  # fmt: skip


def _is_touched(header: Header, samples: int | None, damage: Damage, view: View) -> bool:
    """Whether the view reaches past the sound part of a damaged recording."""
    assert header.sample_rate
    sound = (samples or 0) / header.sample_rate
    if damage.sound_seconds is not None:
        sound = min(sound, damage.sound_seconds)
    intact = deliver(header, math.inf, view)
    return intact.source_seconds(intact.bounds(view)[1]) > sound + 1e-9
