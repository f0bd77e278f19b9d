"""The stages that make evidence: reading the manifests, and measuring their audio and features."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from corpuslint.engine.batch import Batch, Context
from corpuslint.errors import UsageError
from corpuslint.execute.measuring import Answers, Measurer
from corpuslint.execute.tasks import REQUESTS
from corpuslint.fixes import as_measured
from corpuslint.formats import read_source
from corpuslint.formats.base import Faults, Source
from corpuslint.model.arrays import conform
from corpuslint.model.schema import FEATURES, ROWS, WARNING
from corpuslint.rules.audio import needs_own_clip
from corpuslint.stages.setup import Settings
from corpuslint.store.evidence import MEASURED, Evidence
from corpuslint.store.spool import Spool

AUDIO_REQUEST = {"path": "audio"} | {
    name: name for name in ("opener", "start", "end", "length", "channel", "effects")
}


def read_inputs(evidence: Evidence, sources: list[Source], settings: Settings) -> None:
    evidence.sources = sources
    for number, source in enumerate(sources):
        for part in read_source(source, settings.options.reading):
            evidence.add(number, *part)
        if not source.rows:
            faults = Faults(source.given)
            faults.add("empty-manifest", "It has no rows. Check the export that made it.", severity=WARNING)
            evidence.add(number, ROWS.empty_table(), faults.take())


def _requests(evidence: Evidence, columns: dict[str, str]) -> Iterator[pa.Table]:
    for piece in evidence.pieces:
        rows = evidence.rows.read(piece.number, list(columns.values()))
        yield conform(REQUESTS, piece.rows, {field: rows[name] for field, name in columns.items()})


def _store(answers: Answers, evidence: Evidence, spool: Spool, schema: pa.Schema) -> None:
    for piece in evidence.pieces:
        spool.write(piece.number, answers.of_rows(piece.first_row, piece.rows).select(schema.names))


def measure(evidence: Evidence, measurer: Measurer, depth: str) -> dict[str, int]:
    """Returns how many audio files were opened, and how many came from the cache."""
    if depth == "manifest":
        return {"decoded": 0, "cached": 0}
    for table, column, spool in (
        ("feats.scp", "features", evidence.features),
        ("cmvn.scp", "cmvn", evidence.cmvn),
    ):
        if any(source.format == "kaldi" and table in source.columns for source in evidence.sources):
            columns = {"path": column, "opener": f"{column}_opener"} | (
                {"effects": "features_range"} if column == "features" else {}
            )
            _store(measurer.answer("features", _requests(evidence, columns)), evidence, spool, FEATURES)
    answers = measurer.answer(depth, _requests(evidence, AUDIO_REQUEST))
    _store(answers, evidence, evidence.measured, MEASURED)
    return {"decoded": answers.opened if depth == "decode" else 0, "cached": answers.cached}


def refuse_inexpressible(evidence: Evidence, contexts: list[Context]) -> None:
    for piece in evidence.pieces:
        context = contexts[piece.source]
        if context.output_format not in (context.source.format, "kaldi") and not context.options.fixing.fix:
            batch = Batch(as_measured(evidence.table(piece), context), context)
            if (rows := needs_own_clip(batch)).any():
                raise UsageError(
                    f"{context.source.given}: {batch['id'][int(np.argmax(rows))]} is a segment, a channel or"
                    f" the output of a command, which a {context.output_format} manifest cannot express. Pass"
                    " --fix to cut such rows into clips."
                )
