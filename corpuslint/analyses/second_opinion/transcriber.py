"""What a model hears in some rows, and how it scores their texts. The cache knows a clip with its text.

The decoder processes write the clips as WAV files, a few at a time. The model runs in this process.
"""

import contextlib
import functools
import importlib.metadata
import importlib.util
import itertools
import os
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from corpuslint.analyses.second_opinion import Scores
from corpuslint.analyses.second_opinion.pauses import chunks_of
from corpuslint.analyses.second_opinion.scoring import Hearing, joined, scores
from corpuslint.errors import RunError, UsageError, first_line
from corpuslint.measure.measurer import Measurer
from corpuslint.measure.tasks import REQUESTS
from corpuslint.measure.versions import analysis_version
from corpuslint.outputs.cache import CACHE_KEYS, Cache
from corpuslint.schema.arrays import Array, Keys, by_name, conform, flat, numbers, present, schema_of
from corpuslint.schema.columns import columns_of
from corpuslint.schema.jobs import CONVERTING
from corpuslint.schema.keys import groups, keys_of, mix, split_into_runs
from corpuslint.schema.locations import AUDIO_JOB
from corpuslint.settings.models import model_folder, quiet_hub

if TYPE_CHECKING:
    from corpuslint.analyses.second_opinion.recognisers import Audio, Recogniser

_PACKAGES = ("torch", "transformers")

_SCHEMA = pa.schema([*CACHE_KEYS, pa.field("text", pa.string()), *schema_of(columns_of(Scores))])
_LOADED = 0  # the key of an entry that says only that this model could be loaded
_LONGEST_PIECE_SECONDS = 30  # Whisper's window. The memory of a CTC model grows with the square of it
_PIECES_AT_ONCE = 8
_MOST_SCORED_PIECES = 16  # memory holds what the model made of each
# Of the WAV files that wait on disk, which is also the most that an interrupted run loses.
_ROWS_AT_ONCE, _SECONDS_AT_ONCE = 256, 1800

Answer = dict[str, Any]  # what was heard as `text`, and the fields of `Scores`


class Model:
    """A model is loaded on first use. `version` changes with anything that would change its output."""

    def __init__(self, name: str, threads: int) -> None:
        if absent := [each for each in _PACKAGES if not importlib.util.find_spec(each)]:
            raise UsageError(
                f"--asr needs {' and '.join(absent)} (the `asr` extra). Run: pip install {' '.join(absent)}"
            )
        self.name, self._threads = os.path.expanduser(name), threads
        self.version = f"{self._revision()}, transformers {importlib.metadata.version('transformers')}"

    def _revision(self) -> str:
        if os.path.isdir(self.name):
            if not Path(self.name, "config.json").is_file():
                raise UsageError(f"--asr: {self.name} has no config.json, so it is no Hugging Face model.")
            found = ((path.name, path.stat()) for path in sorted(Path(self.name).iterdir()) if path.is_file())
            return str([(name, status.st_size, status.st_mtime_ns) for name, status in found])
        if os.path.exists(self.name) or self.name.startswith(("/", ".")):
            raise UsageError(f"--asr: {self.name} is not a folder. Name the folder that has config.json.")
        return model_folder(self.name, "--asr").name

    @functools.cached_property
    def _recogniser(self) -> "Recogniser":
        try:
            from corpuslint.analyses.second_opinion import recognisers

            with quiet_hub():
                return recognisers.load(self.name)
        except Exception as error:  # these libraries raise every kind
            raise UsageError(f"--asr: {self.name} cannot be loaded: {first_line(error)}.") from error

    def load(self) -> int:
        """Returns the sample rate that it hears at."""
        return self._recogniser.rate

    def hear(self, clips: list["Audio"], language: str | None) -> list[list[Hearing]]:
        return self._recogniser.hear(clips, language)

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        recogniser = self._recogniser
        try:
            with recogniser.running(self._threads):
                yield
        except Exception as error:
            raise RunError(
                f"The model {self.name} failed: {first_line(error)}. That says nothing about the data."
                " What it has heard so far is in the cache."
            ) from error


def keys_of_clips(rows: pa.Table) -> Keys:
    """Keys clips by their samples, so a clip that is moved or renamed is not transcribed again."""
    samples = flat(pc.fill_null(rows["audio_hash"], 0)).to_numpy()
    how = rows.select(["sample_rate", "samples", "channels", "effects", "language"])
    return mix(keys_of(len(rows), how.columns), samples)


def _answer(transcript: str | None, hearings: Iterator[Hearing]) -> Answer:
    first = list(itertools.islice(hearings, _MOST_SCORED_PIECES))
    rest = [each.text for each in hearings]
    scored = scores(transcript, first) if transcript and not rest else Scores()
    return {"text": joined([*(each.text for each in first), *rest])} | scored._asdict()


class Transcriber:
    """Making one loads the model, unless the cache shows that it loads, so a bad one fails at once."""

    def __init__(self, model: Model, cache_folder: Path | None) -> None:
        self._model = model
        code = analysis_version("second_opinion")
        name = f"heard.{xxhash.xxh32_hexdigest(model.name.encode(errors='replace'))}"
        self._cache = Cache(cache_folder, name, f"{model.version}, {code}", _SCHEMA) if cache_folder else None
        self._known = [self._cache.load() if self._cache else _SCHEMA.empty_table()]
        if not len(self._known[0]):
            model.load()
            self._keep(np.array([_LOADED], np.uint64), [{"text": ""}])

    def _keep(self, keys: Keys, answers: list[Answer]) -> None:
        columns = by_name(pa.Table.from_pylist(answers, _SCHEMA))
        table = conform(_SCHEMA, len(keys), columns | {"unit": keys, "key": keys, "cacheable": True})
        self._known.append(table)
        if self._cache:
            self._cache.add(table)

    def _look_up(self, keys: Keys) -> pa.Table:
        known = pa.concat_tables(self._known)
        return known.take(pc.index_in(pa.array(keys), flat(known["key"])))

    def answers(
        self, rows: pa.Table, texts: Array, measurer: Measurer, scratch: Path, done: Callable[[int], object]
    ) -> pa.Table:
        """Transcribes rows of the evidence and scores their texts, unless the audio cannot be converted."""
        keys = mix(keys_of_clips(rows), keys_of(len(rows), [texts]))
        missed = np.flatnonzero(~present(self._look_up(keys)["text"]))
        new = missed[groups(keys[missed])[0]]
        done(len(rows) - len(new))
        seconds = np.cumsum((numbers(rows["samples"]) / numbers(rows["sample_rate"]))[new])
        turns = seconds // _SECONDS_AT_ONCE + np.arange(len(new)) // _ROWS_AT_ONCE
        for some in split_into_runs(new, turns):
            with self._as_wav(rows.take(some), measurer, scratch) as paths, self._model.running():
                own, heard = texts.take(some).to_pylist(), {}
                for place, hearings in self._hear(paths, rows["language"].take(some).to_pylist()):
                    heard[place] = _answer(own[place], hearings)
                    done(1)
            self._keep(keys[some[list(heard)]], list(heard.values()))
        return self._look_up(keys)

    @contextlib.contextmanager
    def _as_wav(self, rows: pa.Table, measurer: Measurer, scratch: Path) -> Iterator[dict[int, str]]:
        with tempfile.TemporaryDirectory(dir=scratch, ignore_cleanup_errors=True) as folder:
            Path(folder).chmod(0o755)  # cluster workers write there
            paths = [f"{folder}/{place}.wav" for place in range(len(rows))]
            columns = {field: by_name(rows)[name] for field, name in AUDIO_JOB.items()}
            targets = {"wav_path": paths, "wav_rate": self._model.load(), "first_channel": False}
            answers = measurer.answer(CONVERTING, [conform(REQUESTS, len(rows), columns | targets)])
            failed = present(answers.table["fault"])
            yield {place: path for place, path in enumerate(paths) if not failed[place]}

    def _hear(
        self, paths: dict[int, str], languages: list[str | None]
    ) -> Iterator[tuple[int, Iterator[Hearing]]]:
        for place, own in itertools.groupby(self._pieces(paths, languages), lambda pair: pair[0]):
            yield place, (hearing for _, hearings in own for hearing in hearings)

    def _pieces(
        self, paths: dict[int, str], languages: list[str | None]
    ) -> Iterator[tuple[int, list[Hearing]]]:
        for language in dict.fromkeys(languages):
            waiting = (
                (place, piece)
                for place, path in paths.items()
                if languages[place] == language
                for piece in chunks_of(path, _LONGEST_PIECE_SECONDS)
            )
            while batch := list(itertools.islice(waiting, _PIECES_AT_ONCE)):
                places, clips = zip(*batch, strict=True)
                yield from zip(places, self._model.hear(list(clips), language), strict=True)

    def close(self) -> None:
        if self._cache:
            self._cache.compact()
