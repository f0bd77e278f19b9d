"""A model for each tongue: from the cache if its sample is nearly the same, and otherwise learnt anew."""

from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
import pyarrow as pa
import xxhash

from corpuslint.engine.workspace import Workspace
from corpuslint.errors import RunError
from corpuslint.measure.measurer import Measurer
from corpuslint.measure.tasks import REQUESTS
from corpuslint.measure.versions import job_version
from corpuslint.outputs.models import ModelCache
from corpuslint.pipeline.listen.claims import Claims
from corpuslint.pipeline.listen.notes import record
from corpuslint.pipeline.listen.tongues import Tongue
from corpuslint.schema.arrays import Keys, Positions, conform, integers, present
from corpuslint.schema.jobs import LEARNING, SAMPLING
from corpuslint.schema.keys import keys, mix
from corpuslint.schema.listening import OFFSETS, Example, Learnt, Unheard

_SAMPLE_CHARACTERS, _SAMPLE_ROWS = 50_000, 2000  # about an hour
_ROWS_FROM_A_RECORDING = 24  # each is decoded whole, so few are drawn
_ROWS_FROM_EACH_INPUT = 20  # so that the voices of a small one are heard too
_FEWEST_ROWS = 20


class Outcome(NamedTuple):
    path: str | None
    unheard: str | None


def learn_models(
    workspace: Workspace,
    claims: Claims,
    tongues: list[Tongue],
    tongue_of_row: Positions,
    measurer: Measurer,
    cache_folder: Path | None,
) -> list[Outcome]:
    order = np.argsort(tongue_of_row, kind="stable")
    own_rows = np.split(order, np.searchsorted(tongue_of_row[order], np.arange(len(tongues))))[1:]
    samples = {
        number: _sample(claims, rows) for number, rows in enumerate(own_rows) if len(rows) >= _FEWEST_ROWS
    }
    learnt = _learnt(
        claims, samples, measurer, workspace.scratch, ModelCache(cache_folder, job_version(LEARNING))
    )
    outcomes = []
    for number, (tongue, rows) in enumerate(zip(tongues, own_rows, strict=True)):
        own = learnt.get(number, Learnt())
        record(workspace.evidence.inputs, tongue, len(rows), own)
        if own.model:
            path = workspace.scratch / f"model-{xxhash.xxh3_64_hexdigest(own.model)}"
            path.write_bytes(own.model)
            outcomes.append(Outcome(str(path), None))
        else:
            too_few = Unheard.UNSUITABLE if own.unsuitable else Unheard.TOO_LITTLE
            outcomes.append(Outcome(None, (too_few if own.fitting is None else Unheard.NOT_LEARNT).value))
    return outcomes


def _sample(claims: Claims, rows: Positions) -> Positions:
    """The rows with the least lots, so that editing a few rows changes only as much of the sample."""
    rows = rows[np.lexsort((claims.lots[rows], claims.recordings[rows]))]
    rows = rows[np.argsort(_turns(claims.recordings[rows]) // _ROWS_FROM_A_RECORDING, kind="stable")]
    first_of_each = np.minimum(_turns(claims.inputs_of(rows)), _ROWS_FROM_EACH_INPUT)
    rows = rows[np.argsort(first_of_each, kind="stable")[:_SAMPLE_ROWS]]
    enough = np.searchsorted(np.cumsum(claims.characters[rows]), _SAMPLE_CHARACTERS)
    return np.sort(rows[: max(int(enough) + 1, 3 * _FEWEST_ROWS)])


def _turns(key: np.ndarray) -> Positions:
    """For each, how many before it have its key."""
    order, turns = np.argsort(key, kind="stable"), np.empty(len(key), np.intp)
    turns[order] = np.arange(len(key)) - np.searchsorted(key[order], key[order])
    return turns


def _learnt(
    claims: Claims, samples: dict[int, Positions], measurer: Measurer, scratch: Path, cache: ModelCache
) -> dict[int, Learnt]:
    if not samples:
        return {}
    answers = measurer.answer(SAMPLING, [claims.requests_at(np.concatenate(list(samples.values())))])
    learnt: dict[int, Learnt] = {}
    pending: list[tuple[int, Keys, Path]] = []
    end = 0
    for number, rows in samples.items():
        clips = answers.table[end : (end := end + len(rows))]
        rows, clips = rows[present(clips["speech"])], clips.filter(present(clips["speech"]))
        texts = claims.texts_at(rows, np.zeros_like(rows))
        lessons = mix(integers(clips["speech_key"]), keys(texts))
        if known := cache.like(lessons, claims.inputs_of(rows)):
            learnt[number] = known
            continue
        around = claims.texts_at(np.repeat(rows, len(OFFSETS)), np.tile(OFFSETS, len(rows))).to_pylist()
        neighbours = [around[start : start + len(OFFSETS)] for start in range(0, len(around), len(OFFSETS))]
        examples = list(map(Example, clips["speech"].to_pylist(), texts.to_pylist(), neighbours))
        (path := scratch / f"examples-{number}").write_bytes(msgspec.msgpack.encode(examples))
        pending.append((number, lessons, path))

    def keep(place: int, answer: pa.Table) -> None:
        number, lessons, _ = pending[place]
        own = learnt[number] = Learnt(**answer.to_pylist()[0])
        if own.fault:
            raise RunError(f"Learning to listen failed: {own.detail}. That says nothing about the data.")
        cache.add(lessons, own)

    cache.forget_old()
    paths = [str(path) for _, _, path in pending]
    measurer.ask_each(LEARNING, conform(REQUESTS, len(paths), {"path": paths}), keep)
    return learnt
