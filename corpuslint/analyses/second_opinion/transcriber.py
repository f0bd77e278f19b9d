"""What a model hears in some rows. Each clip is heard once, and only if the cache lacks it.

The decoder processes write the clips as WAV files, a few at a time. The model runs in this process.
"""

import contextlib
import functools
import importlib.metadata
import importlib.util
import itertools
import os
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from corpuslint.analyses.second_opinion.pauses import chunks_of
from corpuslint.errors import RunError, UsageError, first_line
from corpuslint.measure.measurer import Measurer
from corpuslint.measure.tasks import REQUESTS
from corpuslint.measure.versions import analysis_version
from corpuslint.outputs.cache import CACHE_KEYS, Cache
from corpuslint.schema.arrays import Keys, by_name, conform, flat, numbers, present
from corpuslint.schema.jobs import CONVERTING
from corpuslint.schema.keys import groups, keys_of, mix
from corpuslint.schema.locations import AUDIO_JOB
from corpuslint.settings.models import model_folder, quiet_hub

if TYPE_CHECKING:
    from corpuslint.analyses.second_opinion.recognisers import Audio, Recogniser

_PACKAGES = ("torch", "transformers")

_SCHEMA = CACHE_KEYS.append(pa.field("text", pa.string()))
_LOADED = 0  # the key of an entry that says only that this model could be loaded
_LONGEST_PIECE_SECONDS = 30  # Whisper's window. The memory of a CTC model grows with the square of it
_PIECES_AT_ONCE = 8
# Of the WAV files that wait on disk, which is also the most that an interrupted run loses.
_ROWS_AT_ONCE, _SECONDS_AT_ONCE = 256, 1800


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

    def transcribe(self, clips: list["Audio"], language: str | None) -> list[str]:
        recogniser = self._recogniser
        try:
            return recogniser.transcribe(clips, language, self._threads)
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
            self._keep(np.array([_LOADED], np.uint64), [""])

    def _keep(self, keys: Keys, texts: list[str]) -> None:
        table = conform(_SCHEMA, len(keys), {"unit": keys, "key": keys, "cacheable": True, "text": texts})
        self._known.append(table)
        if self._cache:
            self._cache.add(table)

    def _look_up(self, keys: Keys) -> pa.Array:
        known = pa.concat_tables(self._known)
        return flat(known["text"].take(pc.index_in(pa.array(keys), flat(known["key"]))))

    def texts(
        self, rows: pa.Table, measurer: Measurer, scratch: Path, done: Callable[[int], object]
    ) -> pa.Array:
        """Transcribes rows of the evidence, with null where the audio cannot be converted."""
        keys = keys_of_clips(rows)
        missed = np.flatnonzero(~present(self._look_up(keys)))
        new = missed[groups(keys[missed])[0]]
        done(len(rows) - len(new))
        seconds = np.cumsum((numbers(rows["samples"]) / numbers(rows["sample_rate"]))[new])
        turns = seconds // _SECONDS_AT_ONCE + np.arange(len(new)) // _ROWS_AT_ONCE
        for some in np.split(new, np.flatnonzero(np.diff(turns)) + 1) if len(new) else ():
            with self._as_wav(rows.take(some), measurer, scratch) as paths:
                heard = self._hear(paths, rows["language"].take(some).to_pylist(), done)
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
        self, paths: dict[int, str], languages: list[str | None], done: Callable[[int], object]
    ) -> dict[int, str]:
        texts: defaultdict[int, list[str]] = defaultdict(list)
        for language in dict.fromkeys(languages):
            waiting = (
                (place, piece)
                for place, path in paths.items()
                if languages[place] == language
                for piece in chunks_of(path, _LONGEST_PIECE_SECONDS)
            )
            while batch := list(itertools.islice(waiting, _PIECES_AT_ONCE)):
                before, clips = len(texts), [piece for _, piece in batch]
                for (place, _), text in zip(batch, self._model.transcribe(clips, language), strict=True):
                    texts[place].append(text)
                done(len(texts) - before)
        return {place: " ".join(filter(None, each)) for place, each in texts.items()}

    def close(self) -> None:
        if self._cache:
            self._cache.compact()
