"""What Lhotse loads for a cut or a supervision: a view of one file, a mix, or something unknown."""

import functools
from typing import NamedTuple

from corpuslint.formats.commands import Opaque, interpret
from corpuslint.formats.json_records import Malformed
from corpuslint.formats.lhotse.records import (
    IN_SHARD,
    PIPE,
    SAME_SECONDS,
    TOLERANCE,
    Cut,
    Recording,
    Source,
    Transform,
    audible,
    samples_in,
    seconds_of,
)
from corpuslint.schema import effects
from corpuslint.schema.effects import Excerpt, Mix, Track
from corpuslint.schema.locations import Decoding, View

_AS_IT_SAYS = Decoding()
_MOST_CHANNELS = 1024


class CutAudio(NamedTuple):
    """The audio of a cut. Its `path` is as written, and for a mix it is that of the speech."""

    path: str | None = None
    start: float | None = None  # None for a whole recording
    end: float | None = None
    channel: int | None = None
    effects: str | None = None
    command: str | None = None
    byte_offset: int | None = None
    decoding: Decoding = _AS_IT_SAYS
    mix: Mix | None = None
    unknown: str | None = None  # why it cannot be checked


class _Unknown(Exception):
    pass


def invalid_segment(message: str) -> Malformed:
    return Malformed(message, "invalid-segment")


def require_own_audio(recording: Recording) -> None:
    if any(source.type == IN_SHARD for source in recording.sources):
        raise Malformed("Its audio is in a Shar tar, and none lies beside this file.", "missing-audio")


def audio_of_cut(cut: Cut) -> CutAudio:
    if cut.tracks:
        return _mixed(cut)
    seconds = seconds_of(cut)
    if cut.recording:
        require_own_audio(cut.recording)
        return audio_of_span(cut.recording, cut.channel, cut.start, seconds)
    if cut.sampling_rate:
        _require_forwards(0, seconds)
        return CutAudio(
            mix=Mix(int(cut.sampling_rate), samples_in(seconds, cut.sampling_rate), 1, [], TOLERANCE)
        )
    return CutAudio(unknown="its cut has no recording, and features are not opened")


def audio_in_shard(cut: Cut) -> CutAudio:
    """Returns the view of the member that holds its recording. It has no `path`."""
    assert cut.recording
    cut.recording.sources[0].type, cut.recording.sources[0].source = IN_SHARD, ""
    return audio_of_span(cut.recording, cut.channel, cut.start, seconds_of(cut))


def audio_of_span(recording: Recording, channel: int | list[int], start: float, seconds: float) -> CutAudio:
    _require_forwards(start, seconds)
    rate, sources = int(recording.sampling_rate), recording.sources
    is_whole = start == 0 and abs(seconds - recording.duration) <= SAME_SECONDS
    span = (start, (samples_in(start, rate) + samples_in(seconds, rate)) / rate)
    wanted = {channel} if isinstance(channel, int) else set(channel)
    if len(sources) == 1 and wanted == set(sources[0].channels):
        return _of_source(sources[0], recording, None if is_whole else span, None)
    picked = [(each, at) for each in sources for at, name in enumerate(each.channels) if name in wanted]
    if lacking := wanted - {source.channels[at] for source, at in picked}:
        raise invalid_segment(f"It names channel {min(lacking)}, which its recording does not have.")
    if len(picked) > _MOST_CHANNELS:
        raise invalid_segment(f"It has over {_MOST_CHANNELS} channels.")
    parts = [_of_source(each, recording, span, at if len(each.channels) > 1 else None) for each, at in picked]
    if len(parts) == 1:
        return parts[0]
    count = samples_in(seconds, rate)
    try:
        tracks = [_track(part, count, into=at) for at, part in enumerate(parts)]
    except _Unknown as why:
        return CutAudio(parts[0].path, unknown=str(why))
    return CutAudio(parts[0].path, mix=Mix(rate, count, len(parts), tracks, TOLERANCE))


def _require_forwards(start: float, seconds: float) -> None:
    if start < 0 or seconds <= 0:
        raise invalid_segment(f"It starts at {start:g} s and lasts {seconds:g} s. Correct the times.")


def _of_source(
    source: Source, recording: Recording, span: tuple[float, float] | None, channel: int | None
) -> CutAudio:
    start, end = span or (None, None)
    steps: list[effects.Step] = []
    if source.type == "command":
        audio = _of_command(source.source)._replace(start=start, end=end, channel=channel)
        steps += effects.unpacked(audio.effects)
    elif source.source.startswith(PIPE):
        return CutAudio(unknown="its source is a pipe, which is not run")
    elif source.type in ("file", "url", IN_SHARD):
        if not source.source and source.type != IN_SHARD:
            raise Malformed("Its recording names no audio file. Fill in the source.")
        audio = CutAudio(source.source or None, start, end, channel)
    else:
        return CutAudio(unknown=f"its source is of the type '{source.type[:40]}', which is not opened")
    if channel is None and len(source.channels) > 1:
        steps.append(effects.Declared(None, len(source.channels)))
    try:
        steps += [step for each in recording.transforms or () for step in _steps_of(each)]
    except _Unknown as why:
        return audio._replace(unknown=str(why))
    return audio._replace(effects=effects.packed(steps)) if steps else audio


@functools.lru_cache(maxsize=1 << 12)  # the cuts of a recording are mostly neighbours
def _of_command(command: str) -> CutAudio:
    """With its pipe, a command is what wav.scp would hold."""
    try:
        chain = interpret(value := f"{command.strip()} |")
    except Opaque:
        return CutAudio(command=value)
    steps = effects.packed(chain.steps)
    return CutAudio(
        chain.source, effects=steps, command=value, byte_offset=chain.offset, decoding=chain.decoding
    )


def _unknown_transform(transform: Transform) -> str:
    return f"what its transform {transform.name[:40]} does to the audio is not known"


def _steps_of(transform: Transform) -> list[effects.Step]:
    match transform.name, transform.kwargs:
        case "Speed", {"factor": int(factor) | float(factor)} if 0 < factor < 1e9:
            return [effects.Speed(float(factor)), effects.Round()]
        case "Volume", {"factor": int(factor) | float(factor)} if 0 <= factor < 1e9:
            return [effects.Gain(float(factor))]
        case "Resample", {"source_sampling_rate": int(old), "target_sampling_rate": int(new)} if (
            0 < old < 1e9 and 0 < new < 1e9
        ):
            return [effects.Declared(int(old), None), effects.Rate(int(new)), effects.Round()]
    raise _Unknown(_unknown_transform(transform))


def _track(audio: CutAudio, samples: int, into: int | None = None) -> Track:
    if audio.unknown:
        raise _Unknown(audio.unknown)
    if audio.mix:
        return Track(samples, mix=audio.mix if audio.mix.tracks else None, into=into)
    if not audio.path:
        raise _Unknown("one of its tracks is no file, but comes from a shard or from a command for a shell")
    view = View(audio.start, audio.end, channel=audio.channel, effects=audio.effects)
    return Track(samples, excerpt=Excerpt(audio.path, audio.byte_offset, audio.decoding, view), into=into)


def _mixed(cut: Cut) -> CutAudio:
    written = cut.tracks or []
    if min(track.offset for track in written) < 0:
        raise invalid_segment("One of its tracks has a negative offset. Correct it.")
    parts = [audio_of_cut(track.cut) for track in written]
    by_speech = sorted(zip(written, parts, strict=True), key=lambda pair: not pair[0].cut.supervisions)
    path = next((part.path for _, part in by_speech if part.path), None)
    try:
        if cut.transforms:
            raise _Unknown(_unknown_transform(cut.transforms[0]))
        tracks = [_track(part, 0) for part in parts]
    except _Unknown as why:
        return CutAudio(path, unknown=str(why))
    rates, widths = zip(
        *(_layout(track.cut, part) for track, part in zip(written, parts, strict=True)), strict=True
    )
    if len(set(rates)) > 1 or len({*widths} - {1}) > 1:
        raise Malformed("Its tracks differ in sample rate or in channels, so Lhotse cannot mix them.")
    all_are_audible = audible(written) is written
    for track, each in zip(tracks, written, strict=True):
        track.samples, track.offset = (
            samples_in(time, rates[0]) for time in (seconds_of(each.cut), each.offset)
        )
        track.snr, track.is_reference = each.snr, each.is_snr_reference
        track.is_muted = each.mute and not all_are_audible
    if not any(track.is_reference for track in tracks):
        unscaled = (track for track in tracks if track.snr is None and (track.excerpt or track.mix))
        next(unscaled, tracks[0]).is_reference = True
    return CutAudio(
        path, mix=Mix(rates[0], samples_in(seconds_of(cut), rates[0]), max(widths), tracks, TOLERANCE)
    )


def _layout(cut: Cut, audio: CutAudio) -> tuple[int, int]:
    """Returns the rate and the channel count of a track that is known."""
    if audio.mix:
        return audio.mix.rate, audio.mix.channels
    assert cut.recording
    return int(cut.recording.sampling_rate), 1 if isinstance(cut.channel, int) else len(set(cut.channel))
