"""A model for each language group, from the cache if its sample is nearly the same, or else learnt anew."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import msgspec
import numpy as np
import pyarrow as pa
import xxhash

from corpuslint.analyses.alignment import OFFSETS, THRESHOLD, Sampled, SkipReason, TrainedModel
from corpuslint.analyses.alignment.language_groups import LanguageGroup
from corpuslint.analyses.alignment.references import References
from corpuslint.analyses.alignment.training import ModelCache, Training
from corpuslint.engine.workspace import Workspace
from corpuslint.formats.reading import Input
from corpuslint.measure.measurer import Measurer
from corpuslint.schema.arrays import Keys, Numbers, Positions, integers, present
from corpuslint.schema.jobs import JobKind
from corpuslint.schema.keys import keys, mix, ranks_in_groups, ranks_in_runs, rows_by_group
from corpuslint.schema.wording import count

_SAMPLING = JobKind("sample", "sampling", f"{__package__}.jobs:Sampler", Sampled)

_PERCENTILES = np.arange(0.5, 100)
_WEAK, _FEWEST_PLANTED = 0.8, 15

_SAMPLE_CHARACTERS, _SAMPLE_ROWS = 220_000, 4000  # about four hours
_ROWS_AT_ONCE = 3 * _SAMPLE_ROWS  # of the samples of several languages, whose features are held in memory
_ROWS_FROM_A_RECORDING = 24  # each is decoded whole, so few are drawn
_ROWS_FROM_EACH_INPUT = 20  # so that the voices of a small one are heard too
_FEWEST_ROWS = 20


def _record(inputs: list[Input], group: LanguageGroup, rows: int, learnt: TrainedModel) -> None:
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
        "kind": "network" if learnt.is_network else "gaussians",
        "planted_words": {"planted": learnt.words_planted, "caught": learnt.words_caught},
    }
    own = [inputs[number] for number in sorted(group.inputs)]
    for input in own:
        input.listening.append(entry)
    others = f" and {count(len(own) - 1, 'more input')}" if len(own) > 1 else ""
    amount = f"{learnt.seconds / 60:.0f} min" if learnt.seconds >= 120 else f"{learnt.seconds:.0f} s"
    amount = f"{learnt.seconds / 3600:.1f} h" if learnt.seconds >= 5400 else amount
    start = f"{own[0].given}{others}: listening learnt from {amount} of {group.name}"
    if learnt.model:
        own[0].notes.append(f"{start}. {_self_test(learnt, shuffled, rows)}")
    else:
        own[0].notes.append(
            f"{start}, but cannot tell true texts from shuffled ones. There is too little speech, the script"
            " says too little of the sounds, or most transcripts are wrong."
        )


def _self_test(learnt: TrainedModel, shuffled: Numbers, rows: int) -> str:
    caught = float((shuffled > THRESHOLD).mean())
    said = f"In a self-test, it flagged {caught:.0%} of clips that were given another row's whole text"
    if learnt.words_planted >= _FEWEST_PLANTED:
        caught = min(caught, words := learnt.words_caught / learnt.words_planted)
        said += f", and {words:.0%} of those with one wrong, missing or extra word of four letters or more"
    advice = " More speech would help." if caught < _WEAK and rows < 2 * learnt.clips else ""
    return f"{said}. Real errors are often smaller, and more of those pass.{advice}"


class Outcome(NamedTuple):
    path: str | None
    skip_reason: str | None


def learn_models(
    workspace: Workspace,
    references: References,
    language_groups: list[LanguageGroup],
    group_of_row: Positions,
    training: Training,
) -> list[Outcome]:
    own_rows = rows_by_group(group_of_row, len(language_groups))
    samples = {
        number: _sample(references, rows) for number, rows in enumerate(own_rows) if len(rows) >= _FEWEST_ROWS
    }
    learnt = _learnt(references, samples, training)
    outcomes = []
    for number, (group, rows) in enumerate(zip(language_groups, own_rows, strict=True)):
        own = learnt.get(number, TrainedModel())
        _record(workspace.evidence.inputs, group, len(rows), own)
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
    turns = ranks_in_runs(references.recordings[rows]) // _ROWS_FROM_A_RECORDING
    rows = rows[np.argsort(turns, kind="stable")]
    first_of_each = np.minimum(ranks_in_groups(references.inputs_of(rows)), _ROWS_FROM_EACH_INPUT)
    rows = rows[np.argsort(first_of_each, kind="stable")[:_SAMPLE_ROWS]]
    enough = np.searchsorted(np.cumsum(references.characters[rows]), _SAMPLE_CHARACTERS)
    return np.sort(rows[: max(int(enough) + 1, 3 * _FEWEST_ROWS)])


def _learnt(
    references: References, samples: dict[int, Positions], training: Training
) -> dict[int, TrainedModel]:
    measurer = training.measurer
    cache = ModelCache(measurer.cache_folder)
    learnt: dict[int, TrainedModel] = {}
    pending: dict[int, tuple[Keys, str]] = {}
    for number, rows, clips in _described(references, samples, measurer):
        texts = references.texts_at(rows, np.zeros_like(rows))
        utterances = mix(integers(clips["speech_key"]), keys(texts))
        if known := cache.like(utterances, references.inputs_of(rows)):
            learnt[number] = known
            continue
        around = references.texts_at(np.repeat(rows, len(OFFSETS)), np.tile(OFFSETS, len(rows))).to_pylist()
        neighbours = [around[start : start + len(OFFSETS)] for start in range(0, len(around), len(OFFSETS))]
        speech = (memoryview(each.as_buffer()) for each in clips["speech"])  # so that it is not copied
        examples = list(zip(speech, texts.to_pylist(), neighbours, strict=True))  # each is an `Example`
        (path := measurer.scratch / f"examples-{number}").write_bytes(msgspec.msgpack.encode(examples))
        pending[number] = utterances, str(path)
    cache.forget_old()
    for number, model in training.models({number: path for number, (_, path) in pending.items()}):
        learnt[number] = model
        cache.add(pending[number][0], model)
    return learnt


def _described(
    references: References, samples: dict[int, Positions], measurer: Measurer
) -> Iterator[tuple[int, Positions, pa.Table]]:
    """Yields each sample's rows that can be aligned, with their features."""
    ends = dict(zip(samples, np.cumsum(list(map(len, samples.values()))), strict=True))
    for _, numbers in itertools.groupby(samples, lambda number: ends[number] // _ROWS_AT_ONCE):
        some = {number: samples[number] for number in numbers}
        table = measurer.answer(
            _SAMPLING, [references.requests_at(np.concatenate(list(some.values())))]
        ).table
        for number, rows in some.items():
            clips, table = table[: len(rows)], table[len(rows) :]
            yield number, rows[present(clips["speech"])], clips.filter(present(clips["speech"]))
