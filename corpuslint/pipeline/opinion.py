"""Part of measuring: the model of `--asr` hears the rows that it is asked about, and some that test it."""

from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.engine.opinion import flagged, tongues
from corpuslint.engine.workspace import Workspace
from corpuslint.measure.measurer import Measurer
from corpuslint.measure.models import Model
from corpuslint.measure.runner import LocalRunner, progress_bar
from corpuslint.measure.transcribing import Transcriber, keys_of_clips
from corpuslint.outputs.evidence import Extent
from corpuslint.schema.arrays import Mask, mask, only
from corpuslint.settings.options import Reading

_TRIALS = 20  # for each input, language and script


class _Choice(NamedTuple):
    """Of one batch."""

    asked: Mask
    tried: Mask


class _Candidate(NamedTuple):
    """The least are tried. The order follows from the samples, so a rerun finds them in the cache."""

    is_flagged: bool
    lot: int
    batch: int
    position: int


def transcriber_for(options: Reading, cache_folder: Path | None, workers: int) -> Transcriber | None:
    return Transcriber(Model(options.asr, workers), cache_folder) if options.asr else None


def ask_model(workspace: Workspace, transcriber: Transcriber, runner: LocalRunner) -> None:
    evidence, running = workspace.evidence, workspace.contexts[0].options.running
    choices = _choose(workspace)
    total = sum(int((asked | tried).sum()) for asked, tried in choices.values())
    if not total:
        return
    measurer = Measurer(runner, workspace.scratch, None, msgspec.structs.replace(running, no_progress=True))
    with progress_bar(total, "hearing", "rows", hidden=running.no_progress, delay=1) as bar:
        for extent, (asked, tried) in choices.items():
            if not (rows := asked | tried).any():
                continue
            table = evidence.table(extent)
            texts = transcriber.texts(table.filter(rows), measurer, workspace.scratch, bar.update)
            texts = texts.take(pa.array(np.cumsum(rows) - 1, mask=~rows))
            columns = {"asr_text": only(asked, texts), "asr_trial": only(tried, texts)}
            evidence.recognised.write_columns(extent.number, extent.rows, columns)
    transcriber.close()


def _choose(workspace: Workspace) -> dict[Extent, _Choice]:
    choices: dict[Extent, _Choice] = {}
    candidates: defaultdict[tuple[int, str], list[_Candidate]] = defaultdict(list)
    in_need: set[tuple[int, str]] = set()
    extents = workspace.evidence.extents
    for extent in (each for each in extents if each.rows):
        batch = workspace.as_measured(extent)
        audible = batch.has("peak") & batch.sound
        if batch.options.reading.asr_rows == "all":
            choices[extent] = _Choice(audible, batch.none())
            continue
        asked, tongue = audible & flagged(batch), tongues(batch)
        choices[extent] = _Choice(asked, batch.none())
        in_need |= {(extent.input, name) for name in pc.unique(tongue.filter(asked)).to_pylist()}
        is_fair = audible & batch.has("audio_hash") & batch.census.matches_any(str.isalpha)
        lots = keys_of_clips(batch.table)
        for name in pc.unique(tongue).to_pylist():
            rows = np.flatnonzero(is_fair & mask(pc.equal(tongue, name)))
            least = rows[np.lexsort((lots[rows], asked[rows]))[:_TRIALS]].tolist()
            new = [_Candidate(bool(asked[row]), int(lots[row]), extent.number, row) for row in least]
            candidates[extent.input, name] = sorted(candidates[extent.input, name] + new)[:_TRIALS]
    for group in in_need:
        # Flagged rows stand in only where there are no others.
        for each in [one for one in candidates[group] if not one.is_flagged] or candidates[group]:
            choices[extents[each.batch]].tried[each.position] = True
    return choices
