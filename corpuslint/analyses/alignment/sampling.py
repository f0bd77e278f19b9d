"""A model for each language group, from the cache if its sample is nearly the same, or else learnt anew."""

from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
import pyarrow as pa
import xxhash

from corpuslint.analyses.alignment import OFFSETS, THRESHOLD, Example, Sampled, SkipReason, TrainedModel
from corpuslint.analyses.alignment.language_groups import LanguageGroup
from corpuslint.analyses.alignment.references import References
from corpuslint.engine.workspace import Workspace
from corpuslint.errors import RunError
from corpuslint.formats.reading import Input
from corpuslint.measure.measurer import Measurer
from corpuslint.measure.tasks import REQUESTS
from corpuslint.measure.versions import job_version
from corpuslint.outputs.cache import Cache
from corpuslint.schema.arrays import Keys, Positions, conform, from_tuples, integers, present, schema_of
from corpuslint.schema.columns import columns_of
from corpuslint.schema.jobs import JobKind
from corpuslint.schema.keys import keys, mix
from corpuslint.schema.wording import count

SAMPLING = JobKind("sample", "sampling", f"{__package__}.jobs:Sampler", Sampled)
TRAINING = JobKind("learn", "learning", f"{__package__}.jobs:Trainer", TrainedModel, unit="models")

_SAME_SAMPLE = 0.9  # a new model would mean scoring every row again
_SCHEMA = schema_of(columns_of(TrainedModel)).append(pa.field("sample", pa.large_binary()))
_MOST_KEPT = 16  # beside those of this run

_PERCENTILES = np.arange(0.5, 100)
_WEAK = 0.8

_SAMPLE_CHARACTERS, _SAMPLE_ROWS = 50_000, 2000  # about an hour
_ROWS_FROM_A_RECORDING = 24  # each is decoded whole, so few are drawn
_ROWS_FROM_EACH_INPUT = 20  # so that the voices of a small one are heard too
_FEWEST_ROWS = 20


class ModelCache:
    def __init__(self, folder: Path | None, version: str) -> None:
        self._cache = Cache(folder, "models", version, _SCHEMA) if folder else None
        self._known = self._cache.load() if self._cache else _SCHEMA.empty_table()
        self._used: set[int] = set()

    def like(self, sample: Keys, inputs: Positions) -> TrainedModel | None:
        """Finds the newest model that saw most of a sample and some of each input. A failure needs all."""
        for place in reversed(range(len(self._known))):
            theirs = np.frombuffer(self._known["sample"][place].as_py(), np.uint64)
            needed = _SAME_SAMPLE if self._known["model"][place].is_valid else 1
            is_known = np.isin(sample, theirs)
            knows_each = np.isin(inputs, inputs[is_known]).all()
            if knows_each and is_known.sum() >= needed * max(len(sample), len(theirs)):
                self._used.add(place)
                return TrainedModel(*(self._known[name][place].as_py() for name in TrainedModel._fields))
        return None

    def forget_old(self) -> None:
        if self._cache:
            self._cache.remove(
                place for place in range(len(self._known) - _MOST_KEPT) if place not in self._used
            )

    def add(self, sample: Keys, learnt: TrainedModel) -> None:
        if self._cache:
            self._cache.add(from_tuples(_SCHEMA, [(*learnt, sample.tobytes())]))


def record(inputs: list[Input], group: LanguageGroup, rows: int, learnt: TrainedModel) -> None:
    """Records the outcome of training in each input of the group, for the summary."""
    if learnt.fitting is None:
        return
    shuffled = np.frombuffer(learnt.shuffled or b"", np.float32).astype(float)
    entry = {
        "language": group.language or None,
        "script": group.script,
        "sample": {"utterances": learnt.clips, "hours": learnt.seconds / 3600},
        "trusted": bool(learnt.model),
        "shuffled_mismatch": np.percentile(shuffled, _PERCENTILES).round(2).tolist() if learnt.model else [],
    }
    own = [inputs[number] for number in sorted(group.inputs)]
    for input in own:
        input.listening.append(entry)
    others = f" and {count(len(own) - 1, 'more input')}" if len(own) > 1 else ""
    amount = f"{learnt.seconds / 60:.0f} min" if learnt.seconds >= 120 else f"{learnt.seconds:.0f} s"
    start = f"{own[0].given}{others}: listening learnt from {amount} of {group.name}"
    if learnt.model:
        caught = float((shuffled > THRESHOLD).mean())
        weak = " More speech would help." if caught < _WEAK and rows < 2 * learnt.clips else ""
        own[0].notes.append(
            f"{start}. In a self-test, it flagged {caught:.0%} of clips that were given another row's whole"
            f" text. That does not measure smaller errors, and most of those pass.{weak}"
        )
    else:
        own[0].notes.append(
            f"{start}, but cannot tell true texts from shuffled ones. There is too little speech, the script"
            " says too little of the sounds, or most transcripts are wrong."
        )


class Outcome(NamedTuple):
    path: str | None
    skip_reason: str | None


def learn_models(
    workspace: Workspace,
    references: References,
    language_groups: list[LanguageGroup],
    group_of_row: Positions,
    measurer: Measurer,
) -> list[Outcome]:
    order = np.argsort(group_of_row, kind="stable")
    own_rows = np.split(order, np.searchsorted(group_of_row[order], np.arange(len(language_groups))))[1:]
    samples = {
        number: _sample(references, rows) for number, rows in enumerate(own_rows) if len(rows) >= _FEWEST_ROWS
    }
    learnt = _learnt(
        references,
        samples,
        measurer,
        workspace.scratch,
        ModelCache(measurer.cache_folder, job_version(TRAINING)),
    )
    outcomes = []
    for number, (group, rows) in enumerate(zip(language_groups, own_rows, strict=True)):
        own = learnt.get(number, TrainedModel())
        record(workspace.evidence.inputs, group, len(rows), own)
        if own.model:
            path = workspace.scratch / f"model-{xxhash.xxh3_64_hexdigest(own.model)}"
            path.write_bytes(own.model)
            outcomes.append(Outcome(str(path), None))
        else:
            too_few = SkipReason.UNSUITABLE if own.unsuitable else SkipReason.TOO_LITTLE
            outcomes.append(Outcome(None, (too_few if own.fitting is None else SkipReason.NOT_LEARNT).value))
    return outcomes


def _sample(references: References, rows: Positions) -> Positions:
    """Samples the rows with the lowest keys, so editing a few rows changes only as much of the sample."""
    rows = rows[np.lexsort((references.sample_keys[rows], references.recordings[rows]))]
    rows = rows[np.argsort(_turns(references.recordings[rows]) // _ROWS_FROM_A_RECORDING, kind="stable")]
    first_of_each = np.minimum(_turns(references.inputs_of(rows)), _ROWS_FROM_EACH_INPUT)
    rows = rows[np.argsort(first_of_each, kind="stable")[:_SAMPLE_ROWS]]
    enough = np.searchsorted(np.cumsum(references.characters[rows]), _SAMPLE_CHARACTERS)
    return np.sort(rows[: max(int(enough) + 1, 3 * _FEWEST_ROWS)])


def _turns(key: np.ndarray) -> Positions:
    """Counts, for each key, the equal keys before it."""
    order, turns = np.argsort(key, kind="stable"), np.empty(len(key), np.intp)
    turns[order] = np.arange(len(key)) - np.searchsorted(key[order], key[order])
    return turns


def _learnt(
    references: References,
    samples: dict[int, Positions],
    measurer: Measurer,
    scratch: Path,
    cache: ModelCache,
) -> dict[int, TrainedModel]:
    if not samples:
        return {}
    answers = measurer.answer(SAMPLING, [references.requests_at(np.concatenate(list(samples.values())))])
    learnt: dict[int, TrainedModel] = {}
    pending: list[tuple[int, Keys, Path]] = []
    end = 0
    for number, rows in samples.items():
        clips = answers.table[end : (end := end + len(rows))]
        rows, clips = rows[present(clips["speech"])], clips.filter(present(clips["speech"]))
        texts = references.texts_at(rows, np.zeros_like(rows))
        utterances = mix(integers(clips["speech_key"]), keys(texts))
        if known := cache.like(utterances, references.inputs_of(rows)):
            learnt[number] = known
            continue
        around = references.texts_at(np.repeat(rows, len(OFFSETS)), np.tile(OFFSETS, len(rows))).to_pylist()
        neighbours = [around[start : start + len(OFFSETS)] for start in range(0, len(around), len(OFFSETS))]
        examples = list(map(Example, clips["speech"].to_pylist(), texts.to_pylist(), neighbours))
        (path := scratch / f"examples-{number}").write_bytes(msgspec.msgpack.encode(examples))
        pending.append((number, utterances, path))

    def keep(place: int, answer: pa.Table) -> None:
        number, utterances, _ = pending[place]
        own = learnt[number] = TrainedModel(**answer.to_pylist()[0])
        if own.fault:
            raise RunError(f"Learning to listen failed: {own.detail}. That says nothing about the data.")
        cache.add(utterances, own)

    cache.forget_old()
    paths = [str(path) for _, _, path in pending]
    measurer.ask_each(TRAINING, conform(REQUESTS, len(paths), {"path": paths}), keep)
    return learnt
