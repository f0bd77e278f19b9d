"""The facts about each view of a recording: its format, its length, and whether damage reaches it."""

import math

from corpuslint.audio.containers.header import Damage, Header
from corpuslint.audio.effects import apply_effects
from corpuslint.audio.endings import excuse, slight_loss
from corpuslint.audio.recording import ask_soundfile, completed_header, header_of
from corpuslint.schema.facts import AudioFacts, AudioFault, Fault
from corpuslint.schema.jobs import Worker
from corpuslint.schema.locations import COMMAND, WHOLE, Job, View, job_of
from corpuslint.storage import expect_jobs, open_location
from corpuslint.storage.blob import Blob

HEADER_BYTES = 4096


class HeaderReader(Worker):
    def expect(self, items: list[str | Job]) -> None:
        expect_jobs(items, self._beat, HEADER_BYTES)

    def work(self, item: str | Job, held: Blob | None = None) -> list[AudioFacts]:
        job, header = job_of(item), None
        try:
            with held or open_location(job.location, self._beat, HEADER_BYTES) as blob:
                header = header_of(blob, job.decoding)
                return facts_by_header(blob, header, job)
        except AudioFault as problem:
            return [failure(header, problem, job)] * len(job.views)


def facts_by_header(blob: Blob, header: Header, job: Job) -> list[AudioFacts]:
    header = completed_header(blob, header)
    if header.damage and slight_loss(header, header.samples, header.damage):
        excuse(header, header.damage)  # only decoding can tell whether speech is cut
        header.damage = None
    if header.unusual:
        ask_soundfile(blob, header, header.samples, reads=False)
    damage = Damage(Fault.UNCHECKED, header.unsupported, 0) if header.unsupported else header.damage
    return [described(header, header.samples, damage, view, "header", job) for view in job.views]


def failure(header: Header | None, problem: AudioFault, job: Job) -> AudioFacts:
    return AudioFacts(
        container=header.container if header else None,
        codec=header.codec if header else None,
        soundfile_share=0.0 if problem.fault == Fault.UNCHECKED and not job.views[0].effects else None,
        fault=problem.fault.value,
        detail=problem.detail,
        cacheable=problem.cacheable and job.location.storage != COMMAND,
    )


def described(
    header: Header, samples: int | None, damage: Damage | None, view: View, checked: str, job: Job
) -> AudioFacts:
    assert header.sample_rate
    cacheable = job.location.storage != COMMAND
    if view == WHOLE[0] and samples and not damage:  # the usual case, spelt out for speed
        return AudioFacts(
            container=header.container, codec=header.codec, sample_rate=header.sample_rate,
            channels=header.channels, quirks=header.quirks, samples=samples, recording_samples=samples,
            source_start=0.0, source_end=samples / header.sample_rate, speed=1.0, audio_checked=checked,
            soundfile_share=header.soundfile_share, cacheable=cacheable,
        )  # fmt: skip
    try:
        out = apply_effects(header, math.inf if samples is None else samples, view)
    except AudioFault as problem:
        return failure(header, problem, job)
    first, last = out.bounds(view)
    fault, detail, fault_seconds = None, None, None
    if damage and (fault_seconds := _damaged_from(header, samples, damage, view)) is not None:
        fault, detail = damage.fault.value, damage.detail
    elif out.samples == 0:
        fault = Fault.EMPTY.value
        detail = "its command leaves no samples" if samples else "it has a header but no samples"
    if fault == Fault.UNCHECKED and checked == "decoded":
        checked, samples = "header", None  # only a part was decoded, so the length is unknown
    known = samples is not None
    return AudioFacts(
        container=out.container,
        codec=out.codec,
        sample_rate=out.sample_rate,
        channels=out.channels,
        quirks=out.quirks,
        samples=max(int(last) - first, 0) if known else None,
        recording_samples=int(out.samples) if known and not damage else None,
        source_start=out.source_seconds(first),
        source_end=out.source_seconds(last) if known else None,
        source_channel=out.source_channel,
        speed=out.speed,
        soundfile_share=out.soundfile_share if fault != Fault.UNCHECKED or view.effects else 0.0,
        audio_checked=checked,
        fault_seconds=fault_seconds,
        fault=fault,
        detail=detail,
        cacheable=cacheable,
    )


def _damaged_from(header: Header, samples: int | None, damage: Damage, view: View) -> float | None:
    """Returns the intact seconds of a view, if it reaches past the intact part of its recording."""
    assert header.sample_rate
    intact = (samples or 0) / header.sample_rate
    if damage.intact_seconds is not None:
        intact = min(intact, damage.intact_seconds)
    whole = apply_effects(header, math.inf, view)
    start, end = map(whole.source_seconds, whole.bounds(view))
    return max(intact - start, 0.0) / whole.speed if end > intact + 1e-9 else None
