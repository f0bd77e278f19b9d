"""The columns that --where sees: those of the report, then `source`, then the input's own."""

import functools
import threading
from collections.abc import Collection, Iterator, Mapping

import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.engine.batch import Batch
from corpuslint.errors import UsageError, did_you_mean
from corpuslint.exporting.query import Query, numbers_in
from corpuslint.formats.fields import AUDIO_NAMES, TEXT_NAMES, plain_name
from corpuslint.formats.roles import parts_of
from corpuslint.formats.writers.carrying import Values, as_texts
from corpuslint.outputs.schemas import UTTERANCES
from corpuslint.pipeline.carried import stated_columns
from corpuslint.report.files import ReportFiles
from corpuslint.schema.arrays import Array, Mask, by_name, flat, integers, nullable
from corpuslint.schema.wording import listed

_ALIASES = dict.fromkeys(TEXT_NAMES, "transcript") | dict.fromkeys(AUDIO_NAMES, "audio")
_ALWAYS = {*UTTERANCES.names, *_ALIASES, "source", "language"}


class Where:
    def __init__(self, query: Query, files: ReportFiles) -> None:
        self._query, self._files, self._lock = query, files, threading.Lock()

    def matches(self, batch: Batch, source: str) -> tuple[Mask, set[str]]:
        """Also returns the names of the input's own columns, if the query had to look at those."""

        @functools.cache
        def own() -> Values:
            stated = {
                plain_name(name): each for name, each in stated_columns(batch.input, batch.table).items()
            }
            return {f"original_{name}": stated[name] for name in stated.keys() & _ALWAYS} | stated

        with self._lock:
            names = [name for name in self._query.columns if name in UTTERANCES.names]
            columns = by_name(self._files.utterances_at(integers(batch["row"]), ["row", *{*names} - {"row"}]))
        columns |= {"source": pa.repeat(source, len(batch)), "language": batch["language"]}
        if "split" in columns:  # the rows of a test.csv state none
            columns["split"] = pc.coalesce(columns["split"], parts_of(batch.input, batch["split"]))
        for name in self._query.columns:
            if name not in columns:
                columns[name] = own().get(
                    name, batch[_ALIASES[name]] if name in _ALIASES else pa.nulls(len(batch))
                )
            elif columns[name].null_count and name in own():
                columns[name] = _filled(columns[name], own()[name])
        return self._query.matches(columns, len(batch)), set(own()) if own.cache_info().currsize else set()

    def notes(self, stated: Mapping[str, Collection[str]]) -> Iterator[str]:
        """Refuses a column that no input has. `stated` has the own columns of each source."""
        for name in (name for name in self._query.columns if name not in _ALWAYS):
            lacking = [source for source, names in stated.items() if name not in names]
            if len(lacking) == len(stated):
                known = sorted({*UTTERANCES.names, "source", "language"}.union(*stated.values()))
                hint = did_you_mean(name[:80], known) or " If it is a text, it needs quotes."
                raise UsageError(
                    f"--where: neither the report nor an input has a column '{name[:80]}'.{hint}"
                )
            if lacking:
                yield f"--where: the rows of {listed(lacking)} have no {name[:80]}."


def _filled(ours: Array, theirs: Array) -> Array:
    """Where the check has measured nothing, such as a `mismatch`, the input's value is meant."""
    if pa.types.is_nested(theirs.type):
        return ours
    texts = as_texts(flat(theirs))
    return pc.coalesce(ours, texts if ours.type == pa.string() else nullable(numbers_in(texts), pa.float64()))
