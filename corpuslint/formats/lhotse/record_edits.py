"""Changing a record so that it says what was measured and what --fix did. Other fields stay."""

import bisect
import difflib
import itertools
import re

import msgspec

from corpuslint.formats.json_records import Record
from corpuslint.formats.lhotse.reader import in_spoken_order
from corpuslint.formats.lhotse.records import SAME_SECONDS, Cut, audible_supervisions, samples_in
from corpuslint.formats.reading import SLACK_SECONDS
from corpuslint.formats.writers.edits import EDITS, Edit

_WORD = re.compile(r"\S+")


# What the edits read of a row. `is_stale` is the writer's own.
USED = (EDITS, "start", "channels", "sample_rate", "samples", "recording_samples", "is_stale")


def file_recording(name: str, path: str, rate: int, samples: int, channels: list[int]) -> Record:
    return {
        "id": name,
        "sources": [{"type": "file", "channels": channels, "source": path}],
        "sampling_rate": rate,
        "num_samples": samples,
        "duration": samples / rate,
        "channel_ids": channels,
    }


def _listed(channel: int | list[int]) -> list[int]:
    return channel if isinstance(channel, list) else [channel]


def _supervisions(cut: Record) -> list[Record]:
    """Returns them in the order of `audible_supervisions`."""
    if tracks := cut.get("tracks"):
        audible = [track for track in tracks if not track.get("mute")] or tracks
        return [each for track in audible for each in _supervisions(track["cut"])]
    return cut.get("supervisions", [])


def edited_cut(cut: Record, row: Record) -> Record:
    supervisions, edit = _supervisions(cut), Edit.of(row)
    if edit.text is not None and (order := in_spoken_order(msgspec.convert(cut, Cut))):
        spoken = [supervisions[at] for at in order]
        for each, text in zip(spoken, shared_out([each["text"] for each in spoken], edit.text), strict=True):
            each["text"] = text
    _trim_supervisions(cut)
    if edit.audio:
        cut = _with_converted_audio(cut, supervisions, edit.audio, row)
    elif row["is_stale"]:
        _restate(cut["recording"], row)
    else:
        return cut
    was = cut["duration"]
    _retime(cut, cut["recording"], row)
    for each in supervisions if cut["duration"] != was else ():
        covers_all = each["start"] == 0 and abs(each["duration"] - was) <= SAME_SECONDS
        if covers_all or each["start"] < cut["duration"] < each["start"] + each["duration"]:
            each["duration"] = round(cut["duration"] - each["start"], 8)
    if cut["duration"] != was:
        cut.pop("features", None)
    return cut


def _trim_supervisions(cut: Record) -> None:
    for track in cut.get("tracks") or ():
        _trim_supervisions(track["cut"])
    for each in cut.get("supervisions", ()) if not cut.get("tracks") else ():
        start, end = max(each["start"], 0), min(each["start"] + each["duration"], cut["duration"])
        if 0 < round(end - start, 8) < each["duration"] - SAME_SECONDS:
            each |= {"start": start, "duration": round(end - start, 8)}


def _with_converted_audio(cut: Record, supervisions: list[Record], wav: str, row: Record) -> Record:
    """It is one mono file now, with any transforms applied. The features were those of the old audio."""
    if is_mix := bool(cut.get("tracks")) or "recording" not in cut:
        for each, (start, _) in zip(
            supervisions, audible_supervisions(msgspec.convert(cut, Cut)), strict=True
        ):
            each["start"] = round(start, 8)
        customs = (track["cut"].get("custom") for track in reversed(cut.get("tracks", [])))
        custom = {key: value for each in (*customs, cut.get("custom")) for key, value in (each or {}).items()}
        seconds = row["samples"] / row["sample_rate"]
        cut = {"id": cut["id"], "duration": seconds, "supervisions": supervisions} | (
            {"custom": custom} if custom else {}
        )
    channel = min(_listed(cut.get("channel", 0)))
    name = cut["id"] if is_mix or (row["start"] is None and cut.get("start")) else cut["recording"]["id"]
    recording = file_recording(name, wav, row["sample_rate"], row["recording_samples"], [channel])
    for each in supervisions:
        each |= {"recording_id": name, "channel": channel}
    cut.pop("features", None)
    return cut | {"start": row["start"] or 0.0, "channel": channel, "recording": recording, "type": "MonoCut"}


def edit_pair(supervision: Record, recording: Record, row: Record) -> Record:
    """Changes the supervision, and returns its recording."""
    edit = Edit.of(row)
    if edit.text is not None:
        supervision["text"] = edit.text
    if edit.audio:
        name, channels = recording["id"], _listed(supervision.get("channel", 0))
        if len(channels) > 1 and row["start"] is None:  # this clip is all that was mixed
            name, supervision["start"] = f"{name}-{supervision['id']}", 0.0
        elif sum(len(source["channels"]) for source in recording["sources"]) > 1:
            name = f"{name}-ch{'+'.join(map(str, channels))}"
        supervision |= {"recording_id": name, "channel": min(channels)}
        recording = file_recording(
            name, edit.audio, row["sample_rate"], row["recording_samples"], [min(channels)]
        )
    elif row["is_stale"]:
        _restate(recording, row)
    if edit.audio or row["is_stale"]:
        _retime(supervision, recording, row)
    return recording


def _restate(recording: Record, row: Record) -> None:
    rate, samples = row["sample_rate"], row["recording_samples"]
    declared = (recording["duration"], recording["num_samples"] / recording["sampling_rate"])
    is_near = all(abs(each - samples / rate) <= SLACK_SECONDS for each in declared)
    if rate != recording["sampling_rate"] or not is_near:
        recording |= {"sampling_rate": rate, "num_samples": samples, "duration": samples / rate}
    source, *others = recording["sources"]
    if not others and source["channels"] == [0] and row["channels"] > 1:
        source["channels"] = recording["channel_ids"] = list(range(row["channels"]))


def _retime(span: Record, recording: Record, row: Record) -> None:
    """A cut or a supervision gets the length that was measured, and never ends after its recording."""
    rate, room = row["sample_rate"], recording["duration"] - span.get("start", 0)
    if samples_in(span["duration"], rate) != row["samples"] or span["duration"] > room + SAME_SECONDS:
        span["duration"] = round(row["samples"] / rate, 8)


def _letters(word: str) -> str:
    return "".join(filter(str.isalnum, word.casefold()))


def shared_out(texts: list[str], fixed: str) -> list[str]:
    """`fixed` was made from the texts joined by spaces. Every word of it goes to exactly one of them."""
    if len(texts) == 1:
        return [fixed]
    words = list(_WORD.finditer(fixed))
    old = [[_letters(word) for word in text.split()] for text in texts]
    before, after = list(itertools.chain(*old)), [_letters(word[0]) for word in words]
    ends = list(itertools.accumulate(map(len, old)))[:-1]
    if before != after:
        changes = difflib.SequenceMatcher(None, before, after).get_opcodes()
        starts = [change[1] for change in changes]
        for at, end in enumerate(ends):
            _, first, last, new_first, new_last = changes[bisect.bisect_right(starts, end) - 1]
            ends[at] = new_first + _same_share(before[first:last], end - first, after[new_first:new_last])
    bounds = itertools.pairwise(itertools.accumulate([0, *ends, len(words)], max))
    return [
        fixed[words[first].start() : words[last - 1].end()] if last > first else "" for first, last in bounds
    ]


def _same_share(before: list[str], count: int, after: list[str]) -> int:
    """Returns how many words of `after` hold the share of letters that the first `count` of `before` do."""
    if len(before) == len(after):
        return count
    share = sum(map(len, before[:count])) / max(sum(map(len, before)), 1)
    letters = list(itertools.accumulate(map(len, after), initial=0))
    return min(range(len(letters)), key=lambda at: abs(letters[at] - share * letters[-1]))
