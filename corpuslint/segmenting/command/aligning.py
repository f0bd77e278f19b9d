"""Having the children decode each source once, learn each language, and cut each source.

Every answer goes into the cache as its task ends, so a run that is stopped loses little.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from corpuslint.errors import RunError
from corpuslint.measure.measurer import Measurer, plan_tasks
from corpuslint.measure.tasks import REQUESTS
from corpuslint.measure.versions import analysis_version, code_digest, worker_version
from corpuslint.schema.arrays import conform
from corpuslint.schema.facts import AudioFacts
from corpuslint.schema.jobs import JobKind
from corpuslint.schema.keys import keys
from corpuslint.segmenting import Durations
from corpuslint.segmenting.command import ALIGNING, EXTRACTING, LEARNING, RecordingToCut
from corpuslint.segmenting.command.cache import FileCache, key_of, store, stored
from corpuslint.segmenting.command.rows import reason_of
from corpuslint.segmenting.command.sources import Extracted, Source, Sources

_BYTES_A_SECOND = 32_000  # tasks are planned by size, and the work is that on so much WAV in any format
_ALIGNER = ("segmenting/*.py", "segmenting/seed.npz", "text/*.py")


def align(sources: Sources, measurer: Measurer, cache: FileCache, durations: Durations) -> dict[str, int]:
    """Fills in each source's `audio` and `pieces`. Returns how much was done that the cache lacked."""
    taught = [each for sample in sources.samples for each in sample if not each.is_cut]
    decoded = _decode([each for each in (*sources.to_cut, *taught) if not each.audio.reason], measurer, cache)
    version = worker_version(ALIGNING), analysis_version("alignment"), code_digest(_ALIGNER)
    to_learn, to_cut = dict[Path, tuple[object, float]](), dict[Path, tuple[object, float]]()
    for members, sample in zip(sources.languages, sources.samples, strict=True):
        if not (members := [each for each in members if not each.audio.reason]):
            continue
        sample = [each for each in sample if not each.audio.reason]
        sample += members[: not any(each.is_cut for each in sample)]
        model = cache.place(members[0].unit, "model", version, [each.key for each in sample])
        if not stored(model):
            to_learn[model] = [str(each.recording) for each in sample], np.inf
        for each in members:
            each.pieces = cache.place(each.unit, "pieces", model.name, each.key, durations)
            if not stored(each.pieces):
                task = RecordingToCut(str(each.recording), str(model), durations, sample == [each])
                to_cut[each.pieces] = task, each.seconds
    _carry_out(LEARNING, to_learn, measurer)
    _carry_out(ALIGNING, to_cut, measurer)
    return {"decoded": decoded, "learnt": len(to_learn), "aligned": len(to_cut)}


def _ask(
    kind: JobKind,
    requests: pa.Table,
    seconds: list[float],
    measurer: Measurer,
    keep: Callable[[int, Any], None],
) -> None:
    """`keep` gets the place of each request, and its answer. The requests of one file are one job."""
    if not seconds:
        return
    sizes = np.minimum(np.array(seconds, float) * _BYTES_A_SECOND, 1e12)
    plan = plan_tasks(keys(requests["path"]), sizes, measurer.workers)

    def keep_all(number: int, answers: pa.Table) -> None:
        for place, answer in zip(plan[number].tolist(), answers.to_pylist(), strict=True):
            keep(place, kind.answer(**answer))

    measurer.ask_each(kind, requests, keep_all, plan)


def _decode(sources: list[Source], measurer: Measurer, cache: FileCache) -> int:
    notes = {each.features: cache.place(each.unit, "extracted", each.features.name) for each in sources}
    known = {features: _extracted_earlier(features, note) for features, note in notes.items()}
    new = list({each.features: each for each in sources if not known[each.features]}.values())

    def keep(place: int, facts: AudioFacts) -> None:
        features = new[place].features
        seconds = facts.samples / facts.sample_rate if facts.samples and facts.sample_rate else None
        if facts.fault:
            audio = Extracted(facts.source_start or 0, seconds, 0, reason_of(facts.fault), facts.detail)
        else:
            audio = Extracted(facts.source_start or 0, seconds, features.stat().st_size)
        known[features] = audio
        if facts.cacheable:
            store(notes[features], msgspec.msgpack.encode(audio))

    records = [each.request | {"wav_path": str(each.features)} for each in new]
    _ask(EXTRACTING, pa.Table.from_pylist(records, REQUESTS), [each.seconds for each in new], measurer, keep)
    for each in sources:
        each.audio = known[each.features] or each.audio
    return len({each.request["path"] for each in new})


def _extracted_earlier(features: Path, note: Path) -> Extracted | None:
    audio = msgspec.msgpack.decode(data, type=Extracted) if (data := stored(note)) else None
    is_whole = audio and (audio.reason or (features.is_file() and features.stat().st_size == audio.size))
    return audio if is_whole else None


def _carry_out(kind: JobKind, tasks: dict[Path, tuple[object, float]], measurer: Measurer) -> None:
    """`tasks` has each with the seconds of its audio, by the file that is to get its answer."""
    targets = list(tasks)
    paths = [str(measurer.scratch / f"task-{key_of(each.name):x}") for each in targets]
    for path, (task, _) in zip(paths, tasks.values(), strict=True):
        Path(path).write_bytes(msgspec.msgpack.encode(task))

    def keep(place: int, answer: Any) -> None:
        if answer.fault:
            raise RunError(
                f"{kind.activity.capitalize()} failed: {answer.detail}. That says nothing about the data."
            )
        store(targets[place], answer.data)

    requests = conform(REQUESTS, len(paths), {"path": paths})
    _ask(kind, requests, [seconds for _, seconds in tasks.values()], measurer, keep)
